"""`scenario.pcapng.gz` is `netkit check --write` of `netkit serve duxit --time-scale 0.2`."""

from pathlib import Path
from random import Random

import pytest

from netkit.games.duxit import model
from netkit.games.duxit.check.rules import RULES
from tests.support.captures import decode, frames_in
from tests.support.needs import CAPTURES
from tests.support.web import DOWN, UP, Log, at, findings, read, request, response, verdicts

SCENARIO = Path(__file__).with_name("scenario.pcapng.gz")
REAL_GAME, STALE_TIMER = CAPTURES / "duxit-game.pcap", CAPTURES / "duxit-stale-timer.pcap"


def changed(kind, change=None, nth=0, way=DOWN, **values):
    return lambda log: log.edit(log.all(kind, way)[nth], change, **values)


def without(kind, **content):
    return lambda log: log.drop(log.all(kind, **content))


def late(kind, nth=0):
    return lambda log: log.delay(log.all(kind)[nth], 2)


def answered(cause, event, to=None, **content):
    """The sender, or whoever `to` picks of those in its room, is told something at once."""

    def tamper(log):
        asked = cause(log)
        listener = asked.session if to is None else to(log, asked)
        like = log.first("enter room", where=lambda m: m.session is listener)
        log.add(
            asked, like, event, **{k: v(asked) if callable(v) else v for k, v in content.items()}
        )

    return tamper


def sent(kind, nth=0, **content):
    return lambda log: log.all(kind, UP, **content)[nth]


def a_neighbour(log, asked):
    room = log.first("join player", UP, lambda m: m.session is asked.session).content["roomID"]
    return log.first(
        "enter room", roomID=room, where=lambda m: m.session is not asked.session
    ).session


def the_first_player(log, asked):
    return log.first("enter room").session


def own_id(message):
    return message.session.socket_ids["/"]


def rest(code, now):
    """The last answer with that CODE says something else."""

    def tamper(log):
        answers = log.all(
            "rooms", CODE=code, where=lambda m: len(m.header["path"]) == len("/rooms/ABCDE")
        )
        edited = log.edit(answers[0 if code == 2 else -1], CODE=now, MESSAGE="no")
        edited.carrier = at(edited.carrier, edited.time)
        edited.carrier.unit = type(edited.carrier.unit)(
            **vars(edited.carrier.unit) | {"status": 403}
        )

    return tamper


def in_results(change, is_wanted=lambda row, own: True):
    """Alters a row of every result."""

    def tamper(log):
        for message in log.all("end vote"):
            own = own_id(message)
            log.edit(
                message,
                lambda c, own=own: [change(r, c) for r in c["players"] if is_wanted(r, own)],
            )

    return tamper


def is_teller(row, own):
    return row["votedCardID"] is None


def is_guesser(row, own):
    return row["votedCardID"] is not None


def is_own_guess(row, own):
    return row["socketID"] == own and row["votedCardID"] is not None


def vote_for_the_third(row, content):
    cards = {each["submittedCardID"] for each in content["players"]}
    row["votedCardID"] = (cards - {row["submittedCardID"], row["votedCardID"]}).pop()


def with_two_arguments(log):
    edited = log.edit(log.first("all ready"))
    edited.carrier = at(edited.carrier, edited.time)
    edited.carrier.content = edited.carrier.content | {"args": [{}, {}]}


def second_hand(change):
    def tamper(log):
        first = log.first("get round data")
        second = log.all("get round data", where=lambda m: m.session is first.session)[1]
        log.edit(second, lambda content: change(content, first.content))

    return tamper


def hint_at_once(cause):
    def tamper(log):
        false_hint = cause(log)
        log.drop(log.all("send teller decision", UP, lambda m: 0 < m.time - false_hint.time < 1))
        answered(
            lambda _: false_hint,
            "teller decision",
            a_neighbour,
            topic="x",
            endTime=log.first("teller decision").content["endTime"],
        )(log)

    return tamper


def card_before_the_hint(log):
    cheat = log.first("update player", UP, nickname="late").session
    return log.first("send guesser decision", UP, lambda m: m.session is cheat)


def no_word_of_departure(log):
    last = log.all("exit player")[0]
    log.delay(log.first("rooms", UP, lambda m: m.time > last.time), 3)
    log.drop(log.all("exit player"))


def early_rematch(log):
    end = log.first("game end")
    log.add(end, end, "all ready")


def vote_after_cards(log):
    end = log.first("end discussion")
    shown = log.first("get all decisions", where=lambda m: m.session is end.session)
    log.drop([shown])
    log.add(end, shown)


def late_joiner_enters(log):
    join = log.all(
        "join player",
        UP,
        lambda m: not log.all("enter room", where=lambda e: e.session is m.session),
    )[-1]
    like = log.first("connect", where=lambda m: m.session is join.session)
    entry = log.add(join, log.first("enter room"), roomID=join.content["roomID"])
    entry.session, entry.connection, entry.packet.src, entry.packet.dst = (
        like.session,
        like.connection,
        like.packet.src,
        like.packet.dst,
    )


TAMPERINGS = {
    "IO-01": changed("open", upgrades=[]),
    "IO-02": changed("pong", data="other"),
    "IO-03": changed("connect", data={}),
    "IO-04": lambda log: log.edit_all(log.all("open"), pingInterval=10_000),
    "IO-05": changed("connect_error", data={"message": "no"}),
    "IO-06": changed("refusal", code=5),
    "IO-07": lambda log: log.extend(
        read(
            [
                request("GET", "/?EIO=4"),
                response(b'12:0{"sid":"s"}'),
                request("GET", "/rooms"),
                response({"CODE": 1, "MESSAGE": ""}, 403),
            ]
        )
    ),
    "IO-08": with_two_arguments,
    "IO-09": lambda log: log.add(
        log.first("connect"), log.first("connect"), "event", event="error", namespace="/"
    ),
    "HTTP-01": lambda log: log.edit(
        log.first("rooms", where=lambda m: "roomID" in m.content), roomID="abc"
    ),
    "HTTP-02": rest(None, 3),
    "HTTP-03": changed("rooms", CODE=2),
    "HTTP-04": rest(2, 3),
    "HTTP-05": rest(3, 2),
    "HTTP-06": rest(1, 3),
    "C-01": answered(
        sent("send chat", message="from outside"),
        "send chat",
        the_first_player,
        message="from outside",
        nickname="x",
    ),
    "C-02": answered(
        sent("update player", nickname="late"),
        "update player",
        nickname="late",
        color="",
        socketID=own_id,
    ),
    "C-03": answered(
        sent("ready player", bReady=False), "ready player", a_neighbour, playerID=own_id
    ),
    "C-04": answered(
        sent("send chat", message="hello"), "send chat", message="hello", nickname="x"
    ),
    "C-05": answered(sent("send duck move"), "get duck move", x=1, y=2, playerID=own_id),
    "C-06": answered(sent("player connect voice"), "another voice connected", socketID=own_id),
    "C-07": answered(sent("player disconnect voice"), "voice disconnected", socketID=own_id),
    "C-08": changed("send teller picking", way=UP, cardID="7"),
    "C-09": hint_at_once(sent("send teller decision", topic="")),
    "C-10": answered(
        card_before_the_hint, "guesser select card", cardID=lambda m: m.content["cardID"]
    ),
    "C-11": lambda log: log.drop(log.all("skip player", UP)[:1]),
    "C-12": in_results(lambda row, _: row.update(votedCardID=9998), is_own_guess),
    "S-01": lambda log: log.edit(log.all("enter room")[-1], lambda c: c["players"].reverse()),
    "S-02": without("update player", score=0),
    "S-03": without("update player", nickname="netkit"),
    "S-04": without("ready player", bReady=False),
    "S-05": answered(sent("skip player"), "all ready"),
    "S-06": answered(sent("send duck move"), "game start aborted"),
    "S-07": no_word_of_departure,
    "S-08": without("send chat"),
    "S-09": without("get duck move"),
    "S-10": without("another voice connected"),
    "S-11": without("voice disconnected"),
    "S-12": changed("get round data", endTime=12345),
    "S-13": without("get teller picking"),
    "S-14": lambda log: log.edit_all(log.all("teller decision"), topic="another"),
    "S-15": changed("teller select card", cardID=9999),
    "S-16": changed("guesser select card", cardID=7777),
    "S-17": changed("other guesser decision", playerID=None),
    "S-18": changed("get all decisions", lambda c: c["cards"].pop()),
    "S-19": without("end discussion"),
    "S-20": changed("end vote", lambda c: c["players"].pop()),
    "S-21": changed("end vote result", round=0),
    "S-22": changed("game end", winnerID=1),
    "S-23": answered(sent("send duck move"), "game terminated"),
    "ST-01": answered(sent("send duck move"), "all ready"),
    "ST-02": without("game start aborted"),
    "ST-03": late_joiner_enters,
    "ST-04": without("game terminated"),
    "ST-05": early_rematch,
    "T-01": late("get round data"),
    "T-02": lambda log: log.drop(log.all("send teller decision", UP)),
    "T-03": lambda log: log.drop(log.all("send guesser decision", UP)),
    "T-04": late("get all decisions"),
    "T-05": late("end vote"),
    "T-06": late("end vote result"),
    "T-07": late("game end"),
    "T-08": changed("end vote", endTime="2001-01-01T00:00:00.000Z"),
    "CARD-01": lambda log: log.edit_all(log.all("get round data")[:12], cards=[1, 2, 3, 4, 5, 6]),
    "CARD-02": second_hand(lambda now, before: now["cards"].reverse()),
    "CARD-03": second_hand(lambda now, before: now.update(tellerID=before["tellerID"])),
    "CARD-04": changed("get all decisions", cards=[1, 2, 3]),
    "VOTE-01": in_results(lambda row, _: row.update(votedCardID=1), is_teller),
    "VOTE-02": in_results(vote_for_the_third, is_own_guess),
    "VOTE-03": in_results(lambda row, _: row.update(votedCardID=None), is_own_guess),
    "SC-01": in_results(lambda row, _: row.update(bonusScore=1), is_teller),
    "SC-02": in_results(lambda row, _: row.update(correctScore=2), is_guesser),
    "SC-03": in_results(lambda row, _: row.update(bonusScore=9), is_guesser),
    "END-01": in_results(lambda row, _: row.update(bonusScore=30)),
    "END-03": changed("game end", winnerID="somebody else"),
    "DIFF-13": vote_after_cards,
    "DIFF-14": hint_at_once(sent("send teller decision", topic="not mine to give")),
    "DIFF-15": answered(
        sent("send guesser decision", cardID=9999), "guesser select card", cardID=9999
    ),
    "DIFF-16": in_results(lambda row, _: row.update(votedCardID=9999), is_own_guess),
    "DIFF-17": answered(
        sent("send chat", message={"not": "text"}),
        "send chat",
        a_neighbour,
        message={"not": "text"},
        nickname="",
    ),
    "DIFF-19": lambda log: log.edit_all(log.all("end vote result", round=1)[-3:], round=12),
    "DIFF-20": lambda log: log.edit(
        log.first("rooms", where=lambda m: len(m.header["path"]) > 20), CODE=2
    ),
}
OF_THE_REAL_SERVER = {f"DX-DIFF-{number:02}" for number in (1, 2, 3, 4, 11, 12)}


def test_the_reference_server_keeps_every_rule_that_the_scenario_tries():
    outcomes = {
        each.rule: each.verdict
        for each in verdicts(Log(SCENARIO))
        if each.subject.endswith(":3000")
    }
    untried = {rule for rule, outcome in outcomes.items() if outcome != "pass"}
    assert untried == OF_THE_REAL_SERVER | {"DX-END-02", "DX-DIFF-13"}
    assert set(outcomes.values()) == {"pass", "skip"}


def broken(log):
    return {(v.rule, v.subject) for v in verdicts(log) if v.verdict in ("fail", "warn")}


@pytest.fixture(scope="module")
def broken_before():
    """The scenario's own clients break some rules on purpose."""
    return broken(Log(SCENARIO))


@pytest.mark.parametrize("rule", TAMPERINGS)
def test_a_broken_rule_is_found(rule, broken_before):
    log = Log(SCENARIO)
    TAMPERINGS[rule](log)
    assert f"DX-{rule}" in {rule for rule, _ in broken(log) - broken_before}


def chat_leaks(log):
    said = log.first("send chat", UP, message="hello")
    room = log.first("enter room", where=lambda m: m.session is said.session).content["roomID"]
    outsider = log.first("enter room", where=lambda m: m.content["roomID"] != room)
    log.add(said, outsider, "send chat", message="hello", nickname="x")


def wrong_topic(log):
    log.edit_all(log.all("teller decision", topic="Something round"), topic="another")


def own_vote_counts(log):
    for vote in log.all("vote card", UP, cardID=9999):
        result = log.first(
            "end vote", where=lambda m, v=vote: m.session is v.session and m.time > v.time
        )
        own = own_id(vote)
        rows = [
            row | {"votedCardID": row["submittedCardID"]} if row["socketID"] == own else row
            for row in result.content["players"]
        ]
        log.edit(result, players=rows)


@pytest.mark.parametrize(
    ("tamper", "rule"),
    [
        (chat_leaks, "DX-S-08"),
        (wrong_topic, "DX-S-14"),
        (changed("teller decision", cardID=5), "DX-S-14"),
        (own_vote_counts, "DX-VOTE-02"),
    ],
)
def test_one_bug_is_blamed_on_one_rule(tamper, rule):
    log = Log(SCENARIO)
    before = findings(log)
    tamper(log)
    assert {each for each in findings(log) - before if "-SC-" not in each} == {rule}


def outcome(log, rule):
    return next(v.verdict for v in verdicts(log) if v.rule == rule and v.subject.endswith(":3000"))


def test_an_event_still_owed_to_a_player_who_is_not_seen_again_is_not_a_pass():
    log = Log(SCENARIO)
    owed = log.first("send chat")
    log.drop([m for m in log[log.index(owed) :] if m.session is owed.session])
    assert outcome(log, "DX-S-08") == "skip"


def test_the_code_of_a_room_with_players_is_not_given_out_again():
    log = Log(SCENARIO)
    created = log.all("rooms", where=lambda m: "roomID" in m.content)
    log.edit(created[-1], roomID=log.first("enter room").content["roomID"])
    assert outcome(log, "DX-HTTP-01") == "fail"


def test_a_handshake_by_an_unknown_transport_must_not_succeed():
    asking = request("GET", "/rooms"), response({"CODE": 1, "MESSAGE": ""}, 403)
    opening = request("GET", "/?EIO=4&transport=none"), response(b'0{"sid":"s"}')
    assert "DX-IO-06" in findings(read([*asking, *opening]))


def test_a_later_gap_withdraws_no_finding_on_a_messages_form():
    asking = request("GET", "/rooms"), response({"CODE": 1, "MESSAGE": ""}, 403)
    creating = request("POST", "/rooms"), response({"roomID": "abc"})
    assert "DX-HTTP-01" in findings(read([*asking, *creating, (DOWN, 100), *asking]))


def test_a_game_must_end_with_its_deck(monkeypatch):
    monkeypatch.setattr(model, "DECK_SIZE", 24)
    assert "DX-END-02" in findings(Log(SCENARIO))


def test_the_real_server_differs_from_its_document():
    assert findings(Log(REAL_GAME)) == {"DX-DIFF-11"}
    assert findings(Log(STALE_TIMER)) == {"DX-T-02", "DX-T-03", "DX-DIFF-11"}
    assert findings(Log(STALE_TIMER), as_documented=True) == OF_THE_REAL_SERVER | {
        "DX-T-02",
        "DX-T-03",
    }


def test_a_server_built_from_the_document_passes_as_documented():
    def as_written(entry):
        if "bReady" in entry:
            entry["isReady"] = entry.pop("bReady")
        if "socketID" in entry:
            entry["playerID"] = entry.pop("socketID")
        entry.pop("score", None)
        for player in entry.get("players", ()):
            as_written(player)

    log = Log(REAL_GAME)
    for kind in ("enter room", "update player", "exit player", "ready player"):
        log.edit_all(log.all(kind) + log.all(kind, UP), as_written)
    log.add(log.first("enter room"), log.first("enter room"), "get players", total=1, players=[])
    log.add(log.first("teller decision"), log.first("teller decision"), "get teller decision")
    assert findings(log, as_documented=True) == {"DX-DIFF-11"}
    assert "DX-S-01" in findings(log)


def test_every_rule_has_a_test_in_which_it_fails():
    tested = {f"DX-{rule}" for rule in TAMPERINGS} | OF_THE_REAL_SERVER | {"DX-END-02"}
    assert {rule.id for rule in RULES if rule.is_checkable} == tested


def test_declared_time_is_believed_only_from_the_server_or_the_user():
    assert "DX-T-05" in findings(Log(SCENARIO), time_scale=1)


@pytest.mark.parametrize("path", [REAL_GAME, SCENARIO], ids=["real", "reference"])
def test_part_of_a_capture_blames_the_server_for_nothing_new(path):
    frames, rng = frames_in(path), Random(1)
    known = findings(Log(path))
    for _ in range(8):
        start, end = sorted(rng.sample(range(len(frames)), 2))
        assert (
            findings(decode(frames[start:end])[0], time_scale=0.2 if path == SCENARIO else 1)
            <= known
        )
        assert findings(decode([each for each in frames if rng.random() > 0.02])[0]) <= known


@pytest.mark.parametrize("path", [REAL_GAME, SCENARIO], ids=["real", "reference"])
def test_one_players_view_or_one_direction_blames_the_server_for_nothing_new(path):
    log = Log(path)
    scale, known = 0.2 if path == SCENARIO else 1, findings(log)
    for session in {each.session for each in log}:
        assert findings([m for m in log if m.session in (session, None)], time_scale=scale) <= known
    server = log.first("enter room").packet.src
    for is_from_server in (True, False):
        assert (
            findings(decode(one_way(path, server.port, is_from_server))[0], time_scale=scale)
            <= known
        )


def one_way(path, port, is_from_server):
    offset = 34 if path == REAL_GAME else 20
    return [
        f
        for f in frames_in(path)
        if (f.data[offset : offset + 2] == port.to_bytes(2)) == is_from_server
    ]
