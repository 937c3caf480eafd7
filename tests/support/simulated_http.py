"""An HTTP server node and its clients on a simulated network, with no sockets and no sleeping.

Socket.IO goes straight to a WebSocket, and the server's side of the MQTT broker is not shown.
"""

import json
from dataclasses import dataclass, field
from itertools import count

from netkit import registry
from netkit.conformance.judge import CheckOptions
from netkit.core import commands
from netkit.core.node import NEVER, Call
from netkit.core.session import Peer
from netkit.core.steps import Task
from netkit.engine.runner import Monitor
from netkit.errors import NegativeAnswerError
from netkit.message import Endpoint, Packet, Stream
from netkit.net.transports import Traffic
from netkit.wire.mqtt import topic_matches
from tests.support.web import DOWN, UP, engine_socket, frame, http, mqtt, verdicts

SERVER, BROKER = Endpoint("10.0.0.1:80"), Endpoint("10.0.0.1:1883")
_ROUND_TRIP = 0.002
_TIMEOUT = 10
_TERMS = {"upgrades": [], "pingInterval": 25_000, "pingTimeout": 5000}


@dataclass
class _Link:
    node: object
    client: Endpoint
    server: Endpoint
    streams: dict = field(default_factory=lambda: {way: Stream(way) for way in (UP, DOWN)})
    next_ping: float = NEVER
    topics: list = field(default_factory=list)
    will: object = None

    @property
    def id(self):
        return f"player-{self.client.port}".ljust(20, "x")


class HttpNetwork:
    """Each message is written out as bytes and decoded, as on a real connection.

    A server whose `answer` returns None leaves the request unanswered.
    """

    def __init__(self, game, server):
        self.now, self.server, self.pings_until = 1_700_000_000.0, server, NEVER
        self.nodes, self.messages = [], []
        self._protocol = registry.find(game)
        self._monitor = Monitor(self._protocol, SERVER.port)
        self._links, self._ports, self._frames = {}, count(1024), count(1)

    def add(self, node):
        self.nodes.append(node)
        return node

    def run(self, steps):
        """The result of a session's steps."""
        task = Task(steps)
        self.run_until(lambda: task.is_done, task)
        return task.result()

    def start_check(self, **options):
        self.scenario = self.add(self._protocol.scenario(Peer(SERVER), CheckOptions(**options)))
        self.scenario.add_node = lambda make_node: self.add(make_node(None))
        return self.scenario

    def check(self, **options):
        """The verdicts of a live check on the server, by rule."""
        scenario = self.start_check(**options)
        self.run_until(lambda: scenario.finished)
        found = [each for each in verdicts(self.messages, **options) if each.subject == SERVER]
        return {each.rule: each for each in found + scenario.extra_verdicts}

    def run_until(self, is_done, *tasks):
        for _ in range(100_000):
            seen = len(self.messages)
            deadline = min(each.advance(self.now) for each in (self.server, *self.nodes, *tasks))
            self._flush_server()
            calls = [(n, a) for n in self.nodes for a in n.take_actions() if isinstance(a, Call)]
            for node, call in calls:
                self.now += _ROUND_TRIP / 2
                self._carry_out(node, call)
                self._flush_server()
                call.is_done = True
            deadline = min([deadline, *map(self._ping, self._links.values())])
            if is_done():
                return
            if not calls and seen == len(self.messages):
                self.now = max(self.now, deadline)
        raise AssertionError("it never ends")

    def _carry_out(self, node, call):
        match command := call.command:
            case commands.HttpRequest():
                call.result = self._exchange(node, command)
                if call.result is None:
                    self.now += _TIMEOUT
                    call.error = NegativeAnswerError("no answer")
            case commands.OpenEngineIo():
                link = self._links[node] = self._connect(node, SERVER)
                opening = "0" + json.dumps({"sid": str(link.client.port), **_TERMS})
                self._pass(link, *engine_socket(4), frame(DOWN, opening))
                link.next_ping = self.now + 25
            case commands.SocketIoPacket():
                self._socketio(self._links[node], command)
            case commands.MqttCommand():
                self._mqtt(node, command)
            case commands.Close() if node in self._links:
                link = self._links.pop(node)
                if link.server == SERVER:
                    self._pass(link, frame(UP, "41"))
                    self.server.on_departure(link.id, self.now)
                elif link.will:
                    self._publish(link.will)

    def _exchange(self, node, request):
        link = self._connect(node, SERVER)
        headers = {name.lower(): value for name, value in request.headers.items()}
        self._pass(
            link, (UP, http(f"{request.method} {request.path} HTTP/1.1", request.body, headers))
        )
        self.now += _ROUND_TRIP / 2
        asked = commands.HttpRequest(request.method, request.path, headers, request.body)
        if "EIO=" in request.path:
            code = 2 if request.method == "POST" else int("sid=" in request.path)
            response = commands.HttpResponse(400, json.dumps({"code": code}).encode())
        elif (response := self.server.answer(asked, self.now)) is None:
            return None
        head = {"content_type": response.content_type, **self.server.headers}
        self._pass(link, (DOWN, http(f"HTTP/1.1 {response.status} X", response.body, head)))
        return response

    def _socketio(self, link, packet):
        if packet.type == "event":
            self._pass(link, frame(UP, f"42{packet.ack_id or ''}{json.dumps(packet.data)}"))
            self.server.on_event(link.id, packet.data[0], packet.data[1:], self.now)
        elif packet.namespace == "/":
            self._pass(link, frame(UP, "40"), frame(DOWN, "40" + json.dumps({"sid": link.id})))
        else:
            refusal = f'44{packet.namespace},{{"message":"Invalid namespace"}}'
            self._pass(link, frame(UP, f"40{packet.namespace},"), frame(DOWN, refusal))

    def _ping(self, link):
        if link.next_ping <= self.now < self.pings_until:
            self._pass(link, frame(DOWN, "2"), frame(UP, "3"))
            link.next_ping = self.now + 25
        return link.next_ping if link.next_ping > self.now else NEVER

    def _mqtt(self, node, command):
        if node not in self._links:
            self._links[node] = self._connect(node, BROKER)
            login = mqtt(UP, 0x10, "MQTT", b"\x04\x02\x00\x3c", "me"), mqtt(DOWN, 0x20, bytes(2))
            self._pass(self._links[node], *login)
        link = self._links[node]
        match command:
            case commands.OpenMqtt():
                link.will = command.will
            case commands.Subscribe():
                link.topics.append(command.topic)
                granted = mqtt(DOWN, 0x90, b"\0\1\2")
                self._pass(link, mqtt(UP, 0x82, b"\0\1", command.topic, b"\2"), granted)
            case commands.PingBroker():
                self._pass(link, mqtt(UP, 0xC0), mqtt(DOWN, 0xD0))
            case commands.Publish():
                self._pass(link, _published(UP, command))
                self._publish(command)

    def _publish(self, message):
        for link in self._links.values():
            if any(topic_matches(each, message.topic) for each in link.topics):
                self._pass(link, _published(DOWN, message))
        if any(topic_matches(each, message.topic) for each in self.server.topics):
            self.server.on_publish(message.topic, message.payload, self.now)

    def _flush_server(self):
        for call in (each for each in self.server.take_actions() if isinstance(each, Call)):
            if isinstance(command := call.command, commands.Publish):
                self._publish(command)
                continue
            for link in (each for each in self._links.values() if each.id == command.to):
                self._pass(link, frame(DOWN, "42" + json.dumps([command.event, command.argument])))

    def _connect(self, node, server):
        return _Link(node, Endpoint.of("10.0.0.2", next(self._ports)), server)

    def _pass(self, link, *turns):
        for way, data in turns:
            ends = (link.client, link.server) if way == UP else (link.server, link.client)
            packet = Packet(next(self._frames), self.now, *ends, data, stream=link.streams[way])
            for message in self._monitor.feed(Traffic(packet, outgoing=way == UP)):
                self.messages.append(message)
                link.node.on_message(message, is_incoming=way == DOWN)


def _published(way, message):
    packet_id = b"\0\1" if message.qos else b""
    return mqtt(way, 0x30 | message.qos << 1, message.topic, packet_id, message.payload)


def findings_in(outcomes):
    return {rule for rule, each in outcomes.items() if each.verdict in ("fail", "warn")}


def withdrawn(network, parts=4):
    """The findings on a first part of the traffic that the whole of it lacks."""

    def found(messages):
        return findings_in({v.rule: v for v in verdicts(messages) if v.subject == SERVER})

    ends = (len(network.messages) * part // parts for part in range(1, parts))
    return set().union(*(found(network.messages[:end]) for end in ends)) - found(network.messages)
