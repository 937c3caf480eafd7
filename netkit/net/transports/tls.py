"""TLS for clients: whom they trust, what they show, and a socket that encrypts."""

import errno
import socket
import ssl
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import NoReturn

from netkit.errors import UsageError
from netkit.message import Endpoint
from netkit.net.tcp import READ_SIZE, TcpSocket
from netkit.net.transports import Address, TlsOptions
from netkit.net.udp import Datagram

# From OpenSSL's x509_vfy.h; Python does not export them.
_CURES = {
    9: "check this machine's clock",  # not yet valid
    10: "renew it",  # expired
    62: "use the name that it is for",
    64: "use the name that it is for",
}
_CERTIFICATE_ALERTS = (
    "SSLV3_ALERT_BAD_CERTIFICATE",
    "SSLV3_ALERT_CERTIFICATE_EXPIRED",
    "SSLV3_ALERT_CERTIFICATE_REVOKED",
    "SSLV3_ALERT_CERTIFICATE_UNKNOWN",
    "SSLV3_ALERT_UNSUPPORTED_CERTIFICATE",
    "TLSV1_ALERT_UNKNOWN_CA",
)
_NO_CERTIFICATE = "it wants a client certificate; give one with --cert and --key"
_ALERTS = {
    **dict.fromkeys(_CERTIFICATE_ALERTS, "it does not accept the client certificate"),
    "TLSV13_ALERT_CERTIFICATE_REQUIRED": _NO_CERTIFICATE,
    "SSLV3_ALERT_HANDSHAKE_FAILURE": f"it refused the TLS handshake; perhaps {_NO_CERTIFICATE}",
    "TLSV1_ALERT_PROTOCOL_VERSION": "it speaks neither TLS 1.2 nor 1.3",
    "UNSUPPORTED_PROTOCOL": "it speaks neither TLS 1.2 nor 1.3",
    "TLSV1_ALERT_NO_APPLICATION_PROTOCOL": "it does not speak this protocol over TLS (ALPN)",
}
DROPPED = f"it dropped the connection after the TLS handshake; perhaps {_NO_CERTIFICATE}"
_PERHAPS_PLAIN = "if the server is plain, use the scheme without TLS"


@cache
def tls_context(options: TlsOptions, alpn: tuple[str, ...]) -> ssl.SSLContext:
    """The context for these options. Raises UsageError if one of their files is of no use."""
    try:
        context = ssl.create_default_context(cafile=options.ca_file)
    except OSError as error:
        reason = (
            "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        )
        raise UsageError(f"cannot use --ca-file {options.ca_file}: {reason}") from None
    if options.insecure:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if options.cert is not None:
        _load_certificate(context, options.cert, options.key)
    if alpn:
        context.set_alpn_protocols(alpn)
    return context


def _load_certificate(context: ssl.SSLContext, cert: str, key: str | None) -> None:
    def refuse(reason: str | None) -> NoReturn:
        files = f"--cert {cert}" + (f" with --key {key}" if key else "")
        raise UsageError(f"cannot use {files}: {reason}") from None

    def password() -> NoReturn:  # or OpenSSL would ask on the terminal
        refuse("the key is encrypted; `openssl pkey -in FILE -out plain.pem` decrypts it")

    try:
        context.load_cert_chain(cert, key, password)
    except ssl.SSLError as error:
        if error.reason in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
            refuse("the key is not that certificate's")
        if error.reason == "EE_KEY_TOO_SMALL":
            refuse("the key is too short for OpenSSL")
        refuse("give a PEM certificate, and its PEM key in the same file or with --key")
    except OSError as error:
        refuse(error.strerror)


def explained(error: OSError, *, in_handshake: bool) -> OSError:
    """An error of a TLS connection, in the user's terms."""
    if isinstance(error, ssl.SSLCertVerificationError):
        cure = _CURES.get(error.verify_code, "trust its issuer with --ca-file")
        advice = f"{cure}, or skip the check with --insecure"
        return OSError(f"its certificate is not accepted ({error.verify_message}); {advice}")
    reason = getattr(error, "reason", None)
    if reason in _ALERTS:
        return OSError(_ALERTS[reason])
    detail = f" ({reason.lower().replace('_', ' ')})" if reason else ""
    if in_handshake and isinstance(error, ssl.SSLError | ConnectionResetError | BrokenPipeError):
        return OSError(f"the TLS handshake failed{detail}; {_PERHAPS_PLAIN}")
    return OSError(f"TLS failed{detail}") if isinstance(error, ssl.SSLError) else error


class TlsSocket(TcpSocket):
    """A TCP connection that sends and receives the plain text of TLS."""

    def __init__(self, address: Address) -> None:
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = tls_context(address.tls, address.alpn).wrap_bio(
            self._incoming, self._outgoing, server_hostname=address.name or address.endpoint.host
        )
        self._has_finished_sending = False
        super().__init__(address.endpoint, is_hurried=address.is_hurried)

    def timeout_error(self) -> OSError:
        if self.is_connected and not self.is_ready:
            return OSError(f"no answer to the TLS handshake; {_PERHAPS_PLAIN}")
        return super().timeout_error()

    def _shake_hands(self) -> bool:
        try:
            for chunk in super()._read():
                self._incoming.write(chunk)
            try:
                self._tls.do_handshake()
            except ssl.SSLWantReadError:
                if self.is_closed:
                    raise ConnectionResetError from None
                return False
            finally:
                self._flush_quietly()
        except OSError as error:
            raise explained(error, in_handshake=True) from None
        self.backlog += self._decrypt()  # what came with the last of the handshake
        return True

    @property
    def was_reset(self) -> bool:
        # Our close_notify may cross the peer's own close, and nothing is lost by that.
        return self._was_reset if self._has_finished_sending else super().was_reset

    @property
    def has_unread(self) -> bool:
        return super().has_unread or self.is_closed

    def send(self, payload: bytes, to: Endpoint) -> None:
        try:
            self._tls.write(payload)
            self._flush()
        except OSError as error:
            self.backlog += self._read()  # an alert may say why
            cause = OSError(errno.EPIPE, "") if isinstance(error, ssl.SSLError) else error
            raise self.failure or cause from None

    def receive(self) -> Iterator[Datagram]:
        chunks = super().receive()
        self._flush_quietly()  # TLS may owe an answer of its own
        return chunks

    def finish_sending(self) -> None:
        self._was_reset = self.was_reset
        self._notify_close()
        super().finish_sending()

    def close(self) -> None:
        self._notify_close()
        super().close()

    def _notify_close(self) -> None:
        if self.is_ready and not self._has_finished_sending:
            self._has_finished_sending = True
            with suppress(ssl.SSLError):  # it would go on to wait for the peer's
                self._tls.unwrap()
            with suppress(OSError):
                self.raw.send(self._outgoing.read())

    def _flush(self) -> None:
        while self._outgoing.pending:
            super().send(self._outgoing.read(), self.peer)

    def _flush_quietly(self) -> None:
        with suppress(OSError):  # reading will tell what became of the connection
            self._flush()

    def _read(self) -> Iterator[bytes]:
        for chunk in super()._read():
            self._incoming.write(chunk)
            plain = list(self._decrypt())
            if not plain and sys.platform == "linux":
                # Or a server's first reply waits, behind its session tickets, for a delayed ACK.
                self.raw.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
            yield from plain

    def _decrypt(self) -> Iterator[bytes]:
        try:
            while chunk := self._tls.read(READ_SIZE):
                yield chunk
        except ssl.SSLWantReadError:
            return
        except ssl.SSLZeroReturnError:
            pass
        except ssl.SSLError as error:
            self.failure = self.failure or explained(error, in_handshake=False)
        self.is_closed = True
