"""Scripted peers on real sockets."""

import socket
import threading
import time

from netkit.core.node import NEVER, Node, Send
from netkit.message import Endpoint
from tests.support.hosts import address_of


class Responder(Node):
    """Answers each datagram with whatever `answer(payload)` returns: (delay, payload) pairs."""

    def __init__(self, answer):
        super().__init__()
        self._answer = answer
        self._due = []
        self.received = []

    def receive(self, payload, source, now):
        self.received.append(payload)
        self._due += [(now + delay, reply, source) for delay, reply in self._answer(payload)]

    def advance(self, now):
        for _, reply, source in (entry for entry in self._due if entry[0] <= now):
            self.send(reply, source)
        self._due = [entry for entry in self._due if entry[0] > now]
        return min((entry[0] for entry in self._due), default=NEVER)


def run_node(host, node, address="127.0.0.1", port=0):
    """Run a node in a thread until the test ends. It multicasts only from its own address."""
    sock = host.socket(address, port)
    if ":" not in address:
        sock.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, socket.inet_aton(address))
    stopped = threading.Event()

    def loop():
        while not stopped.is_set():
            deadline = node.advance(time.perf_counter())
            for action in node.take_actions():
                if isinstance(action, Send):
                    sock.sendto(action.payload, (action.to.host, action.to.port))
            sock.settimeout(min(max(deadline - time.perf_counter(), 0.0005), 0.05))
            try:
                payload, source = sock.recvfrom(65536)
            except TimeoutError:
                continue
            node.receive(payload, Endpoint.of(*source[:2]), time.perf_counter())

    thread = threading.Thread(target=loop, daemon=True)
    thread.start()
    host.callback(thread.join)
    host.callback(stopped.set)
    return address_of(sock)
