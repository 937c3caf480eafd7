"""Live checks of servers with planted faults, at the real timers, on a simulated network."""

from collections import Counter

import pytest

from netkit.core.node import NEVER
from netkit.games.duxit import server
from netkit.games.duxit.check import scenario
from netkit.games.duxit.model import SECONDS, SHUFFLE_TIME, Phase
from netkit.games.duxit.server import DuxitServer, Room
from tests.support.simulated_http import HttpNetwork, findings_in, withdrawn


class RealRoom(Room):
    """As in the real server, no timer is cancelled, and skips end a discussion at once."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._timers, self._jitter = [], self._rng.random

    def _enter(self, phase, now, seconds=None):
        ending = super()._enter(phase, now, seconds)
        if seconds == SHUFFLE_TIME:
            self._timers.append((now + SHUFFLE_TIME, None))
        if seconds in (None, SHUFFLE_TIME):
            self._timers.append((now + SECONDS[phase] + 0.05 * self._jitter(), phase))
        self._rearm()
        return ending

    def expire(self, now):
        self._timers.sort(key=lambda timer: timer[0])
        _, phase = self._timers.pop(0)
        if phase is None:
            cards = [seat.card for seat in self.seats.values()]
            ending = Room._enter(self, self.phase, now, SECONDS[Phase.DISCUSSION] - SHUFFLE_TIME)
            self.broadcast("get all decisions", {"cards": cards, **ending})
        elif phase == self.phase:
            self._are_cards_shown = True
            super().expire(now)
        self._rearm()

    def _end_discussion_if_skipped(self, now):
        self._are_cards_shown = True
        super()._end_discussion_if_skipped(now)

    def _rearm(self):
        self.deadline = min((time for time, _ in self._timers), default=NEVER)


def sending(kind, change, *, after=0, seat=None):
    """`change` gives what is sent in place of an event: to one seat or all, after its first few."""

    def plant(network, monkeypatch):
        backend, deliver, sent = network.server, network.server._deliver, Counter()

        def faulty(to, event, argument):
            sent[to, event] += 1
            is_chosen = seat is None or list(backend._room_of[to].seats).index(to) == seat
            is_hit = event == kind and sent[to, event] > after and is_chosen
            for each in change(event, argument) if is_hit else [(event, argument)]:
                deliver(to, *each)

        backend._deliver = faulty

    return plant


def nothing(event, argument):
    return []


def having(**values):
    return lambda event, argument: [(event, argument | values)]


def wrong_bonus(event, argument):
    rows = [r | {"bonusScore": 7} if r["votedCardID"] is None else r for r in argument["players"]]
    return [(event, argument | {"players": rows})]


def handling(kind, fault):
    def plant(network, monkeypatch):
        handle = Room.handle

        def faulty(room, seat, event, argument, now):
            if event == kind:
                fault(room, seat, argument)
            handle(room, seat, event, argument, now)

        monkeypatch.setattr(Room, "handle", faulty)

    return plant


def two_skips_suffice(room, seat, argument):
    if any(each.has_skipped for each in room.seats.values() if each is not seat):
        for each in room.seats.values():
            each.has_skipped = True


def takes_a_second_card(room, seat, argument):
    if room.phase == Phase.GUESSER and argument["cardID"] in seat.hand:
        seat.card = None


def takes_any_card(room, seat, argument):
    if room.phase == Phase.GUESSER and not seat.card and argument["cardID"] not in seat.hand:
        seat.hand.append(argument["cardID"])


def stops_pinging(network, monkeypatch):
    network.pings_until = network.now + 40


def seats_five(network, monkeypatch):
    admit = network.server._admit
    network.server._admit = lambda who, room: (room and len(room.seats) == 5) or admit(who, room)


FAULTS = {
    "S-21: to one player, late": [sending("end vote result", nothing, after=1, seat=1)],
    "S-20: twice": [sending("end vote", lambda *event: [event] * 2)],
    "S-18: to one player": [sending("get all decisions", nothing, after=2, seat=2)],
    "S-14: late": [sending("teller decision", nothing, after=1)],
    "ST-04: an exit instead": [
        sending("game terminated", lambda *_: [("exit player", {"socketID": "x"})])
    ],
    "C-11: two skips of three": [handling("skip player", two_skips_suffice)],
    "DIFF-15: a second card": [handling("send guesser decision", takes_a_second_card)],
    "IO-04: late": [stops_pinging],
    "S-01: the sixth": [seats_five],
    "S-12 SC-01: past a bad endTime": [
        sending("get round data", having(endTime=5)),
        sending("end vote", wrong_bonus, after=1),
    ],
    "S-01 S-05 SC-01: past a bad lobby and a stray event": [
        sending("enter room", having(score=None)),
        sending("end discussion", lambda *event: [event, ("all ready", {})]),
        sending("end vote", wrong_bonus, after=1),
    ],
    "DIFF-15 CARD-02: past another room's cheat": [
        handling("send guesser decision", takes_any_card),
        handling("skip player", lambda room, seat, argument: seat.hand.sort()),
    ],
}


def network_of(seed=0, **options):
    return HttpNetwork("duxit", DuxitServer(seed=seed, **options))


def test_the_reference_server_keeps_every_rule_that_is_tried(monkeypatch):
    monkeypatch.setattr(scenario, "TIME_LIMIT", 700)
    network = network_of()
    outcomes = network.check()
    untried = {f"DIFF-{n:02}" for n in (1, 2, 3, 4, 12)} | {"IO-07", "END-02"}
    assert {rule[3:] for rule, each in outcomes.items() if each.verdict != "pass"} == untried
    assert findings_in(outcomes) == set()
    assert network.scenario.shortfalls == []


def test_a_check_leaves_no_room_open():
    network = network_of()
    network.check()
    assert network.server._rooms == {}


@pytest.mark.parametrize("seed", range(3))
def test_the_real_servers_timers_and_early_skips_are_found_in_every_run(monkeypatch, seed):
    monkeypatch.setattr(server, "Room", RealRoom)
    network = network_of(seed)
    assert findings_in(network.check()) == {"DX-T-02", "DX-T-03", "DX-T-04", "DX-DIFF-13"}
    assert withdrawn(network, parts=3) == set()


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_found_and_nothing_else_is_blamed(monkeypatch, name):
    network = network_of()
    for plant in FAULTS[name]:
        plant(network, monkeypatch)
    assert findings_in(network.check()) == {f"DX-{rule}" for rule in name.partition(":")[0].split()}


def test_a_timer_that_is_scaled_too_short_is_skipped_for_that_reason(monkeypatch):
    monkeypatch.setattr(scenario, "TIME_LIMIT", 2)
    assert "too short to judge" in network_of(time_scale=0.02).check()["DX-T-05"].detail
