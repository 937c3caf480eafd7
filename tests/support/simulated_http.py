"""An HTTP server node and its clients on a simulated network, with no sockets and no sleeping."""

from netkit import registry
from netkit.core.commands import HttpRequest
from netkit.core.node import Call
from netkit.core.steps import Task
from netkit.engine.runner import Monitor
from netkit.message import Endpoint, Packet, Stream
from netkit.net.transports import Traffic
from tests.support.web import http

SERVER = Endpoint("10.0.0.1:80")
_ROUND_TRIP = 0.002


class HttpNetwork:
    """Each request and response is written out as bytes and decoded, as on a real connection."""

    def __init__(self, game, server):
        self.now, self.server = 1_700_000_000.0, server
        self.nodes, self.messages = [], []
        self._monitor = Monitor(registry.find(game), SERVER.port)

    def add(self, node):
        self.nodes.append(node)
        return node

    def run(self, steps):
        """The result of a session's steps."""
        task = Task(steps)
        self.run_until(lambda: task.is_done, task)
        return task.result()

    def run_until(self, is_done, *tasks):
        for _ in range(100_000):
            deadline = min(each.advance(self.now) for each in (*self.nodes, *tasks))
            calls = [(n, a) for n in self.nodes for a in n.take_actions() if isinstance(a, Call)]
            for node, call in calls:
                if isinstance(call.command, HttpRequest):
                    call.result = self._exchange(node, call.command)
                call.is_done = True
            if is_done():
                return
            self.now = self.now if calls else max(self.now, deadline)
        raise AssertionError("it never ends")

    def _exchange(self, node, request):
        client = Endpoint.of("10.0.0.2", 1024 + len(self.messages))
        headers = {name.lower(): value for name, value in request.headers.items()}
        line = f"{request.method} {request.path} HTTP/1.1"
        self._pass(node, client, SERVER, http(line, request.body, headers))
        self.now += _ROUND_TRIP
        asked = HttpRequest(request.method, request.path, headers, request.body)
        response = self.server.answer(asked, self.now)
        head = {"content_type": response.content_type}
        self._pass(node, SERVER, client, http(f"HTTP/1.1 {response.status} X", response.body, head))
        return response

    def _pass(self, node, src, dst, data):
        packet = Packet(None, self.now, src, dst, data, stream=Stream(from_client=dst == SERVER))
        for message in self._monitor.feed(Traffic(packet, outgoing=dst == SERVER)):
            self.messages.append(message)
            node.on_message(message, is_incoming=src == SERVER)
