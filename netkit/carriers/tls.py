"""TLS, which is named but not decrypted."""

from netkit.carriers.layered import LayeredProtocol
from netkit.shape import Vocabulary


class Tls(LayeredProtocol):
    name = bedrock = "tls"

    def vocabulary(self) -> Vocabulary:
        return Vocabulary(("encrypted",), ())
