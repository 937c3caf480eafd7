"""A network and a clock for nodes, with no sockets and no sleeping."""

import heapq
import itertools
from random import Random
from typing import NamedTuple

from netkit.core.node import Call, Event
from netkit.message import Endpoint


class Sent(NamedTuple):
    time: float
    src: Endpoint
    dst: Endpoint
    payload: bytes


class Network:
    def __init__(self, seed=0, loss=0.0, duplication=0.0, delay=0.001, jitter=0.0, outages=()):
        """`outages` says, by source and destination, between which times nothing gets through."""
        self.now = 0.0
        self.nodes = {}
        self.log = []
        self.arrivals = []
        self.events = []
        self._random = Random(seed)
        self._loss, self._duplication, self._delay, self._jitter = loss, duplication, delay, jitter
        self.is_lost = lambda sent: False
        self._outages = dict(outages)
        self._in_flight = []
        self._order = itertools.count()

    def add(self, address, node):
        self.nodes[Endpoint(address)] = node
        return node

    def inject(self, src, dst, payload):
        """Send from an address that need have no node."""
        sent = Sent(self.now, Endpoint(src), Endpoint(dst), payload)
        self.log.append(sent)
        since, until = self._outages.get((src, dst), (0, 0))
        if since < self.now < until:
            return
        for _ in range(1 + (self._random.random() < self._duplication)):
            if self._random.random() >= self._loss and not self.is_lost(sent):
                arrival = self.now + self._delay + self._random.random() * self._jitter
                heapq.heappush(self._in_flight, (arrival, next(self._order), sent))

    def run(self, seconds, until=lambda: False):
        end = self.now + seconds
        for _ in range(1_000_000):
            deadlines = [
                node.advance(self.now) for node in list(self.nodes.values()) if not node.finished
            ]
            self._collect()
            if until() or self.now >= end:
                return
            arrivals = [arrival for arrival, _, _ in self._in_flight[:1]]
            self.now = max(self.now, min([end, *deadlines, *arrivals]))
            while self._in_flight and self._in_flight[0][0] <= self.now:
                self._deliver(heapq.heappop(self._in_flight)[2])
        raise AssertionError("a node keeps asking to be woken without time passing")

    def events_of(self, kind):
        return [event for event in self.events if event.kind == kind]

    def _deliver(self, sent):
        self.arrivals.append(sent._replace(time=self.now))
        if node := self.nodes.get(sent.dst):
            if not node.finished:
                node.receive(sent.payload, sent.src, self.now)
        elif sent.dst.is_group:
            for node in self.nodes.values():
                if not node.finished:
                    node.overhear(sent.payload, sent.src, self.now)
        self._collect()

    def _collect(self):
        for address, node in self.nodes.items():
            for action in node.take_actions():
                if isinstance(action, Event):
                    self.events.append(action)
                else:
                    self.inject(address, action.to, action.payload)


def commands_of(node):
    """Take a node's actions, and return the commands among them."""
    return [action.command for action in node.take_actions() if isinstance(action, Call)]
