"""An HTTP client, through aiohttp. WebSocket and Socket.IO share its cookies and connections."""

import asyncio
from abc import abstractmethod
from base64 import b64encode
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any
from urllib.parse import quote

import aiohttp
from aiohttp.client_proto import ResponseHandler
from yarl import URL

from netkit import __version__
from netkit.core.commands import HttpRequest, HttpResponse
from netkit.errors import NegativeAnswerError, UsageError, refused_path
from netkit.net.failures import CLOSED, UnreachableError
from netkit.net.transports import Address
from netkit.net.transports.dialer import Dialer
from netkit.net.transports.library import LibraryClient, LibraryTransport

HANDSHAKE_TIME = 10.0
_RESPONSE_TIME = 30.0
_LARGEST_BODY = 16 * 2**20
_URL_MARKS = "!#$%&'()*+,/:;=?@[]~"


class _Connector(aiohttp.BaseConnector):
    """Sends every request to the dialer's address, even one that is redirected elsewhere."""

    def __init__(self, dialer: Dialer) -> None:
        super().__init__()
        self._dialer = dialer

    async def _create_connection(self, *_: Any, **__: Any) -> ResponseHandler:
        try:
            return await self._dialer.connect(ResponseHandler(asyncio.get_running_loop()))
        except UnreachableError as error:
            raise aiohttp.ClientConnectionError from error


class HttpClient(LibraryClient):
    def __init__(self, transport: LibraryTransport, server: Address | None = None) -> None:
        super().__init__(transport)
        server = server or transport.address
        self.dialer = transport.dialer(server)
        self.origin = f"{'https' if server.is_tls else 'http'}://{server.authority}"
        headers = {"Host": server.authority, "User-Agent": f"netkit/{__version__}"}
        headers["Accept-Encoding"] = "gzip"
        if server.username is not None:
            login = f"{server.username}:{server.password or ''}".encode()
            headers["Authorization"] = f"Basic {b64encode(login).decode()}"
        self.session = aiohttp.ClientSession(
            connector=_Connector(self.dialer),
            headers=headers,
            cookie_jar=aiohttp.CookieJar(unsafe=True),  # which lets an IP address set cookies
            skip_auto_headers=("Content-Type",),
        )

    async def do(self, command: HttpRequest) -> HttpResponse:
        async with (
            explaining_errors(_RESPONSE_TIME),
            self.session.request(
                command.method,
                self.url(command.path),
                headers=command.headers,
                data=command.body or None,
                allow_redirects=False,
                auto_decompress=command.wants_body,
            ) as response,
        ):
            body = bytearray()
            while chunk := await response.content.readany():
                if command.wants_body and len(body) < _LARGEST_BODY:
                    body += chunk
            return HttpResponse(response.status, bytes(body), response.content_type)

    async def close(self, seconds: float) -> None:
        await self.session.close()

    def url(self, path: str) -> URL:
        return URL(self.origin + quote(path, safe=_URL_MARKS), encoded=True)


class OverHttpClient(LibraryClient):
    """A client that shares the node's HTTP cookies and connections."""

    def __init__(self, transport: LibraryTransport) -> None:
        super().__init__(transport)
        self._http = transport.client(HttpClient)
        self.dialer = self._http.dialer

    @abstractmethod
    async def _say_goodbye(self) -> None: ...

    async def close(self, seconds: float) -> None:
        await super().close(seconds)
        with suppress(NegativeAnswerError):
            async with explaining_errors(seconds):
                await self._say_goodbye()


@asynccontextmanager
async def explaining_errors(timeout: float) -> AsyncIterator[None]:
    """Limit a block's time, and put aiohttp's errors in the user's terms."""
    try:
        async with asyncio.timeout(timeout):
            yield
    except TimeoutError:
        raise NegativeAnswerError(f"no whole answer in {timeout:g} s") from None
    except aiohttp.WSServerHandshakeError as error:
        refusal = refused_path(error.status, error.request_info.url.raw_path)
        raise NegativeAnswerError(f"it refused a WebSocket, with {refusal}") from None
    except aiohttp.ClientResponseError:
        raise NegativeAnswerError("the answer is not HTTP") from None
    except (aiohttp.ClientError, OSError):
        raise NegativeAnswerError(CLOSED) from None
    except ValueError as error:
        raise UsageError(f"that cannot be sent: {error}") from None
