"""Engine.IO 3 and 4, the transport of Socket.IO. It is only decoded."""

from netkit.carriers.layered import LayeredProtocol
from netkit.shape import ANY, NUMBER, TEXT, Vocabulary, object_of

SESSION_HEADER = {"session": TEXT, "via": TEXT}


class EngineIo(LayeredProtocol):
    name = "engineio"
    carriers = ("http", "websocket")

    def vocabulary(self) -> Vocabulary:
        types = ("open", "close", "ping", "pong", "message", "upgrade", "noop", "refusal")
        terms = {"sid": TEXT, "upgrades": ANY, "pingInterval": NUMBER, "pingTimeout": NUMBER}
        fields = object_of(data=ANY, data_hex=TEXT, code=NUMBER, **terms)
        return Vocabulary(types, (fields,), object_of(**SESSION_HEADER))
