"""MQTT connections, on TCP or on a WebSocket."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from netkit.carriers.messages import HEARTBEAT, OPENING, CarrierMessage, Connection
from netkit.carriers.stream_decoder import DuplexDecoder, StreamDecoder, WholeReader
from netkit.message import CaptureProblem, Fields, Message, Packet, Undecoded, counted
from netkit.wire.mqtt import Dialect, MqttParser, MqttUnit, frame_end, payload_of, topic_of
from netkit.wire.parsing import MAX_MESSAGE, Parser, is_whole_frames
from netkit.wire.secrets.text import may_hold_secrets
from netkit.wire.text import json_field

REFUSALS = {
    **dict.fromkeys((1, 132), "unsupported protocol version"),
    **dict.fromkeys((2, 133), "client id refused"),
    **dict.fromkeys((3, 136), "server unavailable"),
    **dict.fromkeys((4, 134), "bad user name or password"),
    **dict.fromkeys((5, 135), "not authorised"),
}

_REQUESTS = ("publish", "subscribe", "unsubscribe")
_REPLIES = ("puback", "pubrec", "suback", "unsuback")
_HARMLESS_BYTES_OF_CONNECT = 12
_LONGEST_SHOWN = 1024
_TERMS = [[f"QoS {qos}{end}" for qos in range(3)] for end in ("", ", retained")]

_may_hold_secrets = lru_cache(maxsize=1024)(may_hold_secrets)  # the same few topics recur


class MqttMessage(CarrierMessage):
    protocol = "mqtt"

    def fields(self) -> Fields:
        self.content |= json_field(self.content.get("payload", ""))
        return super().fields()

    @property
    def holds_text(self) -> bool:  # type: ignore[override]
        return bool(json_field(self.content.get("payload", "")))

    def inner(self) -> Sequence[Packet]:
        if self.type != "publish":
            return ()
        return self.payload_packets(None if self.length > MAX_MESSAGE else payload_of(self.content))

    def means_empty_payload(self, *, is_routed: bool, is_certain: bool) -> bool:
        """An empty publish that is retained only clears its topic."""
        return (is_routed or is_certain) and not self.content["retain"]

    def exchange_key(self) -> tuple[int, bool] | None:
        if self.type in ("connect", "connack"):
            return OPENING, self.type == "connect"
        if self.type in ("pingreq", "pingresp"):
            return HEARTBEAT, self.type == "pingreq"
        if "packet_id" in self.content and self.type in _REQUESTS + _REPLIES:
            return self.content["packet_id"], self.type in _REQUESTS
        return None

    def details(self) -> Fields:
        if self.type != "publish":
            return super().details()
        terms = {name: self.content[name] for name in ("qos", "retain")}
        return {"topic": topic_of(self.content), **terms, **super().details()}

    @property
    def refusal(self) -> str | None:
        reasons = self.content.get("reasons") or [self.content.get("reason", 0)]
        return REFUSALS.get(max(reasons), f"reason {max(reasons)}") if max(reasons) >= 128 else None

    def describe(self) -> str:
        content = self.content
        match self.type:
            case "publish":
                text = content.get("payload")
                if text is None:
                    text = counted(len(content["payload_hex"]) // 2, "byte")
                topic = content["topic"] or topic_of(content)
                terms = _TERMS[content["retain"]][content["qos"]]
                shown = self.excerpt(topic) if _may_hold_secrets(topic[:_LONGEST_SHOWN]) else topic
                return f"publish {shown} ({terms}) {self.excerpt(text)}"
            case "connect":
                name = self.excerpt(content["client_id"])
                line = f'connect as "{name}", MQTT {content["version"]}'
                will = content.get("will")
                return f"{line}, with a will on {self.excerpt(will['topic'])}" if will else line
            case "connack":
                refusal = REFUSALS.get(content["reason"], f"refused, {content['reason']}")
                return f"connack: {refusal if content['reason'] else 'accepted'}"
            case "subscribe":
                wanted = (f"{s['topic']} (QoS {s['qos']})" for s in content["subscriptions"])
                return f"subscribe {self.excerpt(', '.join(wanted))}"
        if len(content) == 1 and "packet_id" in content:
            return f"{self.type} {content['packet_id']}"
        return super().describe()

    def summary(self) -> str:
        text = CarrierMessage.summary(self)  # super() is slow
        return text + guess_remark(self) if self.header else text


def guess_remark(message: CarrierMessage) -> str:
    """The end of a summary, if the MQTT version is a guess."""
    guess = message.header and message.header.get("guess")
    return f" ({guess} is a guess)" if guess else ""


def duplex_decoder(connection: Connection, *, synced: bool) -> DuplexDecoder:
    dialect = Dialect()
    client, server = (_MqttStream(connection, side, synced, dialect) for side in (True, False))
    return _MqttDuplex(client, server)


def is_publication(data: bytes) -> bool:
    """Whether bytes from the middle of an unknown stream can only be MQTT."""
    units = _whole_units(data, Dialect())
    topic = units[0][1].get("topic", "") if units else ""
    return len(topic) > 2 and topic.isprintable()


def _whole_units(data: bytes, dialect: Dialect) -> list[MqttUnit]:
    """The units in `data`, or none unless all are well formed."""
    try:
        is_whole = is_whole_frames(data, frame_end)
        units = [unit for unit, _ in MqttParser(dialect).feed(data)] if is_whole else []
    except ValueError:
        return []
    is_flawless = all(isinstance(each, CaptureProblem) for unit in units for each in unit[2])
    return units if is_flawless else []


class _MqttDuplex(DuplexDecoder):
    def whole_reader(self, packet: Packet) -> WholeReader:
        return (self._request if packet.src == self.connection.client else self._reply).read_whole


@dataclass(eq=False)
class _MqttStream(StreamDecoder[MqttUnit]):
    name = "mqtt"
    dialect: Dialect

    def _new_parser(self, *, from_start: bool) -> Parser[MqttUnit]:
        return MqttParser(self.dialect, from_start=from_start)

    def _begins_message(self, data: bytes) -> bool:
        return bool(_whole_units(data, Dialect(self.dialect.has_properties)))

    def _masked(self, data: bytes) -> bytes:
        if self.from_client and data.startswith(b"\x10"):
            return data[:_HARMLESS_BYTES_OF_CONNECT].ljust(len(data), b"*")
        return super()._masked(data)

    def _message(self, unit: MqttUnit, packet: Packet, size: int) -> Message:
        kind, content, problems, guessed_version = unit
        if problems and kind in Undecoded.TYPES:
            return self.undecoded(packet, kind, problems[0])
        message = MqttMessage(packet, self.connection, kind, content, size, problems)
        if guessed_version is not None:
            message.header = {"guess": f"MQTT {guessed_version}"}
        if kind == "connect":
            self.connection.opening = message
        return message
