"""Judging Duxit's use of Engine.IO and Socket.IO."""

from math import inf
from typing import NamedTuple

from netkit.carriers.checking import http_of
from netkit.carriers.messages import CarrierMessage, EngineIoSession
from netkit.conformance.forms import NUMBER, TEXT, Form, one_of, quoted
from netkit.core.cache import LruCache
from netkit.games.duxit.check.state import DuxitCheckState
from netkit.games.duxit.codec import NAMES

_TERMS: Form = {"sid": TEXT, "upgrades": [TEXT], "pingInterval": NUMBER, "pingTimeout": NUMBER}
_PING_SLACK = 3.0


class _Heartbeat(NamedTuple):
    since: CarrierMessage | None
    """The handshake or the latest pong, or None while no ping is owed."""
    period: float


def is_on_websocket(message: CarrierMessage) -> bool:
    return message.protocol == "websocket" or (message.header or {}).get("via") == "websocket"


class SocketIoRules:
    def __init__(self, check: DuxitCheckState) -> None:
        self._check = check
        self._heartbeats: LruCache[EngineIoSession, _Heartbeat] = LruCache(4096)

    def observe(self, message: CarrierMessage) -> None:
        if message.protocol == "engineio":
            self._engine(message)
        elif message.type in ("connect", "connect_error"):
            self._connection(message)
        elif message.from_client:
            return
        elif message.type == "ack":
            self._check.broken("DX-IO-08", [message], "none", "an acknowledgement")
        elif message.type == "event" and str(message.content["event"]) not in NAMES:
            seen = f"the event {quoted(message.content['event'])}"
            self._check.broken("DX-IO-09", [message], "only Duxit's events", seen)

    def require_ping(self, message: CarrierMessage, session: EngineIoSession) -> None:
        """Judge an overdue ping, now that the session's socket is seen to be still open."""
        since, period = self._heartbeats.get(session, 0) or (None, 0.0)
        is_timed = is_on_websocket(message) and message.connection.is_whole
        if since and is_timed and (gap := message.time - since.time) > period + _PING_SLACK:
            seen = f"no ping for {gap:.1f} s"
            self._check.broken("DX-IO-04", [since, message], f"one after {period:g} s", seen)
            self._heartbeats.put(session, _Heartbeat(None, period), 0)

    def event(self, message: CarrierMessage) -> bool:
        content = message.carrier.content if message.carrier else {}
        arguments, ack_id = content["args"], content["ack_id"]
        is_usual = len(arguments) == 1 and isinstance(arguments[0], dict)
        what = quoted(arguments) if ack_id is None else "a request for an acknowledgement"
        seen = f"'{message.type}' with {what}"
        self._check.require("DX-IO-08", is_usual and ack_id is None, [message], "one object", seen)
        return is_usual

    def _engine(self, message: CarrierMessage) -> None:
        check, session, data = self._check, message.session, message.content.get("data")
        if message.type == "refusal" or session is None:
            self._refusal(message)
            return
        heartbeat = self._heartbeats.get(session, 0)
        if message.from_client:
            if message.type == "pong" and heartbeat:
                self._heartbeats.put(session, _Heartbeat(message, heartbeat.period), 0)
            elif message.type == "ping" and data == "probe":
                check.await_answer("DX-IO-02", message)
            return
        if (message.header or {}).get("via") == "polling" and message.connection.is_whole:
            seen = (
                f"a polling body in revision {session.revision}"
                if message.type != "malformed"
                else message.problems[-1]
            )
            is_good = session.revision == 4 and message.type != "malformed"
            check.require("DX-IO-07", is_good, [message], "revision 4", seen)
        if message.type == "open":
            self._handshake(message, session)
        elif message.type == "pong":
            check.require("DX-IO-02", data == "probe", [message], "3probe", f"3{data} to a probe")
        elif message.type == "ping" and heartbeat:
            since, period = heartbeat
            self._heartbeats.put(session, _Heartbeat(None, period), 0)
            if since and message.connection.is_whole:
                # A polling client may collect its ping late.
                latest = period + _PING_SLACK if is_on_websocket(message) else inf
                gap = message.time - since.time
                is_good, seen = period - _PING_SLACK <= gap <= latest, f"a ping after {gap:.1f} s"
                check.require("DX-IO-04", is_good, [since, message], f"{period:g} s", seen)

    def _handshake(self, message: CarrierMessage, session: EngineIoSession) -> None:
        check, terms = self._check, message.content
        check.kept("DX-IO-02")
        if not is_on_websocket(message) and http_of(message).query.get("transport") != "polling":
            check.broken("DX-IO-06", [message], "400", "a session opened for an unknown transport")
        if not check.require_form("DX-IO-01", message, terms, _TERMS):
            return
        self._heartbeats.put(session, _Heartbeat(message, terms["pingInterval"] / 1000), 0)
        if (message.header or {})["via"] == "polling" and "websocket" not in terms["upgrades"]:
            check.broken(
                "DX-IO-01", [message], "websocket", f"the upgrades {quoted(terms['upgrades'])}"
            )
        if (pings := [terms["pingInterval"], terms["pingTimeout"]]) != [25000, 5000]:
            check.broken(
                "DX-IO-01", [message], "25000 and 5000", f"pings at {quoted(pings)} ms", "SHOULD"
            )

    def _refusal(self, message: CarrierMessage) -> None:
        response = http_of(message)
        query, method, status = response.query, response.unit.method, response.unit.status
        if query.get("transport") not in ("polling", "websocket"):
            codes = [0]
        elif "sid" in query:
            codes = [1, 3]  # 3 is for a request that is wrong for a session that does exist
            if status != 400 or "code" not in message.content:
                return  # a session that is closing fails in many ways
        elif method != "GET":
            codes = [2]
        else:
            request = response.request.unit.headers if response.request else {}
            is_proper = query.get("EIO") == "4" and (query["transport"] == "websocket") == (
                "upgrade" in request
            )
            if is_proper and status != 503:
                self._check.broken(
                    "DX-IO-02",
                    [response],
                    "a session",
                    f"status {status} for a handshake by {query['transport']}",
                )
            return
        form: Form = {"status": one_of(400), "code": one_of(*codes)}
        self._check.require_form("DX-IO-06", message, message.content | {"status": status}, form)

    def _connection(self, message: CarrierMessage) -> None:
        check, data = self._check, message.content.get("data")
        namespace = message.content["namespace"]
        if message.from_client:
            rule = "DX-IO-03" if namespace == "/" else "DX-IO-05"
            check.await_answer(rule, message, (message.session, namespace))
            return
        check.note_answer((message.session, namespace))
        seen = f"{message.type} {quoted(data)} for the namespace {namespace}"
        answer = data if isinstance(data, dict) else {}
        if namespace != "/":
            is_refused = (
                message.type == "connect_error" and answer.get("message") == "Invalid namespace"
            )
            check.require("DX-IO-05", is_refused, [message], "'Invalid namespace'", seen)
        elif message.session is not None:
            is_good = isinstance(answer.get("sid"), str) and answer["sid"] != message.session.id
            check.require("DX-IO-03", is_good, [message], "a new sid", seen)
