"""TLS secrets, from text in the format of SSLKEYLOGFILE (RFC 9850)."""

import re
from collections import OrderedDict

MAX_SECRETS = 500_000
"""The latest are kept. A connection has at most five."""

_ENTRY = (
    rb"(CLIENT_RANDOM|CLIENT_EARLY_TRAFFIC_SECRET|(?:CLIENT|SERVER)_(?:HANDSHAKE_TRAFFIC_SECRET"
    rb"|TRAFFIC_SECRET_0))[ \t]+([0-9A-F]{64})[ \t]+((?:[0-9A-F]{32}){2,3})(?![0-9A-F])"
)


class TlsSecrets:
    def __init__(self) -> None:
        self.is_given = False
        """Whether there is a key log at all, though it may be empty."""
        self.has_embedded = False
        self.forgotten = 0
        self._secrets: OrderedDict[bytes, bytes] = OrderedDict()

    def embed(self, text: bytes) -> None:
        """Add the lines that a capture itself holds."""
        self.is_given = self.has_embedded = True
        self._add(text)

    def get(self, label: bytes, client_random: bytes) -> bytes | None:
        return self._secrets.get(label + client_random)

    def put(self, label: bytes, client_random: bytes, secret: bytes) -> None:
        self._secrets[label + client_random] = secret
        if len(self._secrets) > MAX_SECRETS:
            self._secrets.popitem(last=False)
            self.forgotten += 1

    def refresh(self) -> bool:
        """Look for secrets that have been logged since. False if there can be none."""
        return False

    def _add(self, text: bytes) -> None:
        # The format is ASCII, so UTF-16 differs only by its zeros.
        for label, random, secret in re.findall(_ENTRY, text.replace(b"\0", b"").upper()):
            self.put(label, bytes.fromhex(random.decode()), bytes.fromhex(secret.decode()))
