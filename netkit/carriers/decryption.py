"""What the TLS connections of one capture share."""

from collections.abc import Callable
from dataclasses import dataclass, field

from netkit.core.tls_secrets import TlsSecrets


@dataclass(frozen=True)
class Decryption:
    keys: TlsSecrets = field(default_factory=TlsSecrets)
    count: Callable[[str, str, int], None] = lambda *_: None
    """Counts something that is left unread, given its noun, the reason and its frame."""
    is_live: bool = False

    @property
    def may_get_keys(self) -> bool:
        """Whether a key that is missing now is worth waiting for."""
        return self.keys.has_embedded or (self.is_live and self.keys.is_given)
