import pytest

from netkit.core.facts import Picture
from netkit.engine.analysis.observing import Observers
from netkit.engine.dispatch import Dispatcher, choose
from netkit.games.hpw.codec import encode
from netkit.message import Endpoint, Packet
from netkit.output.inspector.dashboard import Dashboard, EndpointColours, draw_board
from netkit.tools.watch.state import WatchState
from tests.support.captures import CLIENT, SERVER, decode, frames_in
from tests.support.needs import CAPTURES, outside_files


def state_of(messages):
    observers = Observers(choose([]).protocols)
    state = WatchState(buttons=observers.buttons)
    for message in messages:
        state.add(message, observers.facts(message), message.packet.time)
    return state


def hpw_state(*traffic):
    packets = [
        Packet(1, time, Endpoint(src), Endpoint(SERVER), payload) for time, src, payload in traffic
    ]
    return state_of(Dispatcher(choose([])).decode(packets))


def drawn(state, now, width=80, height=22, **options):
    return Dashboard(state, now, EndpointColours()).lines(width, height, **options)


def text(state, now):
    return "\n".join(line.plain for line in drawn(state, now))


@pytest.mark.parametrize(
    "path", [*sorted(CAPTURES.glob("*-game.pcap")), *outside_files("recordings/snake/*.pcap")]
)
def test_it_fills_any_size_exactly(path):
    messages = decode(frames_in(path))[0]
    state, now = state_of(messages), messages[-1].packet.time
    for width, height in ((80, 24), (200, 60), (47, 10), (20, 5), (1, 1)):
        assert [line.cell_len for line in drawn(state, now, width, height)] == [width] * height


def test_with_no_names_the_addresses_come_first():
    state = hpw_state((0, CLIENT, encode("connected")))
    lines = text(state, 0).splitlines()
    assert [line.split()[0] for line in lines[:2]] == ["Address", CLIENT]


def test_it_can_be_drawn_in_ascii():
    messages = decode(frames_in(CAPTURES / "snake-game.pcap"))[0]
    lines = drawn(state_of(messages), messages[-1].packet.time, ascii_only=True)
    assert all(line.plain.isascii() for line in lines)


def test_a_key_is_lit_while_held_and_long_enough_to_be_seen():
    state = hpw_state(
        (1.000, CLIENT, encode("buttons", frame=1, keys=["bomb"])),
        (1.004, CLIENT, encode("buttons", frame=3, keys=["left"])),
        (1.008, CLIENT, encode("buttons", frame=2, keys=["up"])),
    )
    lit = [
        [key for key in ("BOMB", "LEFT", "UP") if key in text(state, now)]
        for now in (1.1, 1.5, 2.5)
    ]
    assert lit == [["BOMB", "LEFT"], ["LEFT"], []]


def test_a_crowd_is_cut_short_and_names_and_problems_stay_text():
    crowd = [
        (1, f"10.0.1.{n}:1", encode("client_info", nickname=f"[/{n}]\x1b[2J\n界"))
        for n in range(30)
    ]
    shown = text(hpw_state(*crowd, (1, "10.0.1.1:1", b"\x09")), 1)
    assert r"[/0]\x1b[2J\n界" in shown
    assert "and 23 more" in shown
    assert "cannot hold a tag and a checksum" in shown


def test_nine_players_fit_a_small_screen():
    hosts = [f"10.0.1.{n}:1" for n in range(8)]
    traffic = [(1, host, encode("client_info", nickname=f"p{host[7]}")) for host in hosts]
    traffic += [(1, host, encode("buttons", keys=["up"])) for host in (*hosts, SERVER)]
    shown = text(hpw_state(*traffic), 1)
    assert shown.count(" client ") == 8
    assert shown.count(" UP ") == 9
    assert "more" not in shown


@pytest.mark.parametrize(
    ("name", "text"), [("hpw", "Host opened a lobby"), ("snake", "Master is hosting")]
)
def test_a_host_is_named_from_its_first_event(name, text):
    state, messages = state_of([]), decode(frames_in(CAPTURES / f"{name}-game.pcap"))[0]
    observers = Observers(choose([]).protocols)
    events = [event for m in messages[:50] for event in state.add(m, observers.facts(m), 0)]
    assert next(event.text for event in events if event.kind == "host").startswith(text)


@pytest.mark.parametrize(("farewell", "loss"), [("connected", 75), ("disconnect", 50)])
def test_pings_to_a_server_that_has_left_are_not_loss(farewell, loss):
    asks = [(n / 2, CLIENT, SERVER, encode("ping", time=n, resend=True)) for n in range(4)]
    traffic = [(0, CLIENT, SERVER, encode("client_info")), *asks[:2]]
    traffic += [(0.6, SERVER, CLIENT, p) for p in (encode("ping", time=1), encode(farewell))]
    packets = [Packet(1, t, Endpoint(a), Endpoint(b), p) for t, a, b, p in (*traffic, *asks[2:])]
    state = state_of(Dispatcher(choose([])).decode(packets))
    assert state.health(state.participants.find(CLIENT), 4).loss_percent == loss


def test_the_board_has_two_cells_to_a_character():
    picture = Picture(4, 4, items=[(3, 3)], pieces={"a": [(0, 0), (1, 0), (1, 1)]})
    lines = draw_board(picture, {"a": "blue"}, 4, 2, ascii_only=False)
    assert [line.plain for line in lines] == ["▀█  ", "   ▄"]
    assert str(lines[0].spans[1].style) == "blue"


@pytest.mark.parametrize(
    ("columns", "rows", "width"), [(100, 30, 100), (100, 29, 50), (40, 17, 34)]
)
def test_the_board_shrinks_to_fit(columns, rows, width):
    lines = draw_board(Picture(100, 60, [], {}), {}, columns, rows, ascii_only=False)
    assert len(lines[0]) == width
