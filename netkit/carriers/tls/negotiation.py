"""What a connection's hellos have agreed on, and the keys that follow from it."""

from __future__ import annotations

from contextlib import suppress
from hashlib import sha256
from typing import TYPE_CHECKING

from netkit.wire.tls import handshake
from netkit.wire.tls.names import TLS_1_2, TLS_1_3, readable_suite, suite_name, version_name
from netkit.wire.tls.opener import Epoch

if TYPE_CHECKING:
    from netkit.core.tls_secrets import TlsSecrets
    from netkit.message import Fields
    from netkit.wire.tls.ciphers import RecordKey

MISSED_HANDSHAKE = "the capture lacks its handshake; start capturing before the client connects"

_LABELS = {
    True: {
        Epoch.EARLY_DATA: b"CLIENT_EARLY_TRAFFIC_SECRET",
        Epoch.HANDSHAKE: b"CLIENT_HANDSHAKE_TRAFFIC_SECRET",
        Epoch.APPLICATION: b"CLIENT_TRAFFIC_SECRET_0",
    },
    False: {
        Epoch.HANDSHAKE: b"SERVER_HANDSHAKE_TRAFFIC_SECRET",
        Epoch.APPLICATION: b"SERVER_TRAFFIC_SECRET_0",
    },
}
_MASTER_SECRET = b"CLIENT_RANDOM"
_MASTER_SECRET_SIZE = 48
_SESSION = b"SESSION"
"""netkit's own label, for a master secret under the id or the ticket that resumes it."""


class Negotiation:
    def __init__(self, key_log: TlsSecrets) -> None:
        self._key_log = key_log
        self.client: handshake.ClientHello | None = None
        self.server: handshake.ServerHello | None = None
        self.alpn = ""
        self.accepts_early_data: bool | None = None
        self._ticket = b""

    def read(self, kind: int, body: bytes, *, from_client: bool) -> None:
        """Learn from a handshake message. One that is malformed counts as missed."""
        with suppress(ValueError):
            match kind, from_client:
                case handshake.CLIENT_HELLO, True:
                    self.client = handshake.client_hello(body)
                case handshake.SERVER_HELLO, False:
                    self.server = hello = handshake.server_hello(body)
                    self.alpn = "".join(hello.extensions.protocols[:1])
                    if hello.is_retry_request or not self.is_tls13:
                        self.accepts_early_data = False
                case handshake.ENCRYPTED_EXTENSIONS, False:
                    extensions = handshake.encrypted_extensions(body)
                    self.alpn = "".join(extensions.protocols[:1])
                    self.accepts_early_data = extensions.has_early_data
                case handshake.NEW_SESSION_TICKET, False if not self.is_tls13:
                    self._ticket = handshake.session_ticket(body)

    @property
    def is_tls13(self) -> bool:
        return self.server is not None and self.server.version == TLS_1_3

    @property
    def offers_early_data(self) -> bool:
        return self.client is not None and self.client.extensions.has_early_data

    def details(self) -> Fields:
        """As much as is known. TLS 1.3 encrypts the server's choice of protocol."""
        client, server = self.client, self.server
        details = {
            "server_name": client and client.extensions.server_name,
            "version": server and version_name(server.version),
            "cipher": server and suite_name(server.suite),
            "alpn": self.alpn,
            "alpn_offered": client and client.extensions.protocols,
        }
        return {name: value for name, value in details.items() if value}

    def header(self) -> Fields:
        """The details that each message inside the connection has."""
        details = self.details()
        names = {"server_name": "server_name", "alpn": "alpn", "version": "tls_version"}
        return {names[name]: value for name, value in details.items() if name in names}

    def obstacle(self) -> str | None:
        """Why the connection cannot be decrypted even with keys, if that is so."""
        if self.client is None or self.server is None:
            return MISSED_HANDSHAKE
        if self.server.version not in (TLS_1_2, TLS_1_3):
            return f"its version is {version_name(self.server.version)}; netkit reads 1.2 and 1.3"
        if readable_suite(self.server.suite) is None:
            cipher = suite_name(self.server.suite)
            return f"its cipher is {cipher}; netkit reads AES-GCM and ChaCha20-Poly1305"
        return "it is compressed" if self.server.is_compressed else None

    def keys(self, *, from_client: bool) -> dict[Epoch, RecordKey]:
        """The keys of one direction that the log has by now. There must be no `obstacle`."""
        keys = self._logged_keys(from_client)
        if Epoch.APPLICATION not in keys and self._key_log.refresh():
            return self._logged_keys(from_client)
        return keys

    def _logged_keys(self, from_client: bool) -> dict[Epoch, RecordKey]:
        client, server = self.client, self.server
        suite = server and readable_suite(server.suite)
        assert client and server and suite  # noqa: PT018
        if self.is_tls13:
            labels = _LABELS[from_client].items()
            found = {epoch: self._key_log.get(label, client.random) for epoch, label in labels}
        else:
            found = {Epoch.APPLICATION: self._master_secret(client, server)}
        # One that is too short is on a line that is still being written.
        size = suite.hash_size if self.is_tls13 else _MASTER_SECRET_SIZE
        secrets = {epoch: each for epoch, each in found.items() if each and len(each) == size}
        if not secrets:
            return {}
        from netkit.wire.tls.ciphers import Tls12Key, Tls13Key

        if self.is_tls13:
            return {epoch: Tls13Key(suite, secret) for epoch, secret in secrets.items()}
        randoms, secret = server.random + client.random, secrets[Epoch.APPLICATION]
        return {Epoch.APPLICATION: Tls12Key(suite, secret, randoms, is_client=from_client)}

    def _master_secret(
        self, client: handshake.ClientHello, server: handshake.ServerHello
    ) -> bytes | None:
        """The logged secret, or the resumed session's, for which some libraries log none."""
        log = self._key_log
        secret = log.get(_MASTER_SECRET, client.random)
        if secret is None and client.session_id and client.session_id == server.session_id:
            secret = log.get(_SESSION, _name(client.extensions.ticket or client.session_id))
        for name in filter(None, (server.session_id, self._ticket)):
            if secret is not None:
                log.put(_SESSION, _name(name), secret)
        return secret


def _name(ticket: bytes) -> bytes:
    return sha256(ticket).digest()
