"""Judging cards, votes and scores, by working them out again."""

from netkit.carriers.checking import DeferredScorecard
from netkit.carriers.messages import CarrierMessage
from netkit.conformance.forms import quoted
from netkit.games.duxit import model
from netkit.games.duxit.check.state import SLACK, SeatState
from netkit.games.duxit.codec import CARD


def deal(
    check: DeferredScorecard, seat: SeatState, message: CarrierMessage, *, is_first: bool
) -> None:
    hand, teller, turn = message.content["cards"], message.content["tellerID"], seat.turn
    earlier, seat.hand = [] if is_first else seat.hand, hand
    if not seat.is_whole or seat.room is None:
        return
    kept = [each for each in earlier if each != turn.card]
    if not check.is_broken("DX-DIFF-15") and not (earlier and turn.round.is_irregular):
        is_good = len(hand) == model.HAND_SIZE and hand[: len(kept)] == kept
        expected = f"{quoted(kept)} and a new card" if kept else "six cards"
        check.require("DX-CARD-02", is_good, [message], expected, quoted(hand))
    fresh = [each for each in hand[: 2 * model.HAND_SIZE] if each not in earlier]
    again = [each for each in fresh if each in seat.room.dealt or fresh.count(each) > 1]
    check.require("DX-CARD-01", not again, [message], "only new cards", f"{quoted(again)} again")
    seat.room.dealt.update(fresh)

    players, tellers = len(seat.ready), seat.tellers
    if len(tellers) >= players:
        check.require(
            "DX-CARD-03",
            teller == tellers[-players],
            [message],
            f"{tellers[-players]} to tell",
            teller,
        )
    elif tellers or teller not in seat.ready:
        is_new = teller in seat.ready and teller not in tellers
        check.require("DX-CARD-03", is_new, [message], "a player who has not told yet", teller)
    tellers.append(teller)


def result(check: DeferredScorecard, seat: SeatState, message: CarrierMessage) -> None:
    rows = {each["socketID"]: each for each in message.content["players"]}
    for who in rows.keys() & seat.totals.keys():
        seat.totals[who] += rows[who]["correctScore"] + rows[who]["bonusScore"]
    teller, turn = seat.turn.teller, seat.turn
    if seat.is_whole and rows.keys() != seat.ready.keys():
        check.broken(
            "DX-S-20", [message], f"a row for each of {len(seat.ready)} players", quoted(list(rows))
        )
        return
    cards = {who: row["submittedCardID"] for who, row in rows.items()}
    votes = {who: row["votedCardID"] for who, row in rows.items()}
    if teller not in rows or teller is None:
        return
    if turn.shown is not None:
        shown, handed_in = (
            sorted(map(quoted, each)) for each in (turn.shown.content["cards"], cards.values())
        )
        check.require(
            "DX-CARD-04",
            shown == handed_in,
            [turn.shown, message],
            f"the cards {', '.join(shown)}",
            ", ".join(handed_in),
        )
    if turn.card is not None and seat.id in cards and cards[seat.id] != turn.card:
        check.broken(
            "DX-CARD-04",
            [message],
            f"{seat.id} to have played {quoted(turn.card)}",
            quoted(cards[seat.id]),
        )
    check.require(
        "DX-VOTE-01",
        votes[teller] is None,
        [message],
        "null as the teller's vote",
        quoted(votes[teller]),
    )
    if seat.is_whole and seat.id in votes and seat.id != teller:
        _vote(
            check, seat, message, [c for who, c in cards.items() if who != seat.id], votes[seat.id]
        )
    if all(map(CARD.fits, cards.values())) and len(set(cards.values())) == len(cards):
        for who, due in model.scores(teller, cards, votes).items():
            for key, rule, points in zip(
                ("correctScore", "bonusScore"), ("DX-SC-02", "DX-SC-03"), due, strict=True
            ):
                rule, given = "DX-SC-01" if who == teller else rule, rows[who][key]
                check.require(
                    rule, given == points, [message], f"a {key} of {points} for {who}", str(given)
                )


def _vote(
    check: DeferredScorecard,
    seat: SeatState,
    message: CarrierMessage,
    choices: list[object],
    counted: object,
) -> None:
    turn = seat.turn
    named = [(vote, vote.content.get("cardID")) for vote in turn.votes]
    if own := [vote for vote, choice in named if choice == counted == turn.card]:
        expected = "the vote for its own card to be ignored"
        check.broken("DX-VOTE-02", [own[-1], message], expected, "it counted")
        return
    stray = [vote for vote, choice in named if choice not in (None, turn.card, *choices)]
    if stray:
        expected = "the vote for a card that is not on the table to be ignored"
        if not check.require(
            "DX-DIFF-16",
            counted in choices,
            [*stray[-1:], message],
            expected,
            f"{quoted(counted)} counted",
        ):
            return
    valid = [(vote, choice) for vote, choice in named if choice is None or choice in choices]
    # A vote sent as the phase began or ended may have reached the server on either side of that.
    is_close = any(message.time - vote.time < SLACK for vote in turn.votes)
    is_close = is_close or seat.may_have_counted("vote card")
    last, choice = valid[-1] if valid else (None, None)
    if choice is not None and (counted == choice or not is_close):
        check.require(
            "DX-VOTE-02",
            counted == choice,
            [last, message],
            f"a vote for {choice}",
            quoted(counted),
        )
    elif choice is None:
        early = [vote for vote in turn.early_votes if vote.content.get("cardID") not in choices]
        is_early = any(vote.content.get("cardID") == counted is not None for vote in early)
        rule = "DX-C-12" if is_early else "DX-VOTE-03"
        if (
            check.require(
                rule,
                counted in choices,
                [message],
                "a vote for another player's card",
                quoted(counted),
            )
            and early
        ):
            check.kept("DX-C-12")


def round_number(check: DeferredScorecard, seat: SeatState, message: CarrierMessage) -> None:
    number, last, seat.last_round_number = (
        message.content["round"],
        seat.last_round_number,
        message.content["round"],
    )
    if not seat.is_whole:
        return
    if len(seat.tellers) > 1 and last is not None:
        check.require("DX-S-21", number == last + 1, [message], f"round {last + 1}", str(number))
    elif seat.games or number > 1:  # the room may have had a game before this player came
        check.require("DX-DIFF-19", number == 1, [message], "round 1", str(number))
    else:
        check.require("DX-S-21", number == 1, [message], "round 1", str(number))


def game_goes_on(check: DeferredScorecard, seat: SeatState, message: CarrierMessage) -> None:
    if not (seat.is_whole and seat.totals):
        return
    best = max(seat.totals.values())
    check.require(
        "DX-END-01",
        best < model.WINNING_SCORE,
        [message],
        f"the game to end at {best} points",
        "another round",
    )
    if model.is_deck_spent(len(seat.ready), len(seat.tellers)):
        check.broken(
            "DX-END-02",
            [message],
            f"the game to end after round {len(seat.tellers)}",
            "another round",
        )


def game_ends(check: DeferredScorecard, seat: SeatState, message: CarrierMessage) -> None:
    if not (seat.is_whole and seat.totals):
        return
    leader, winner = max(seat.totals, key=seat.totals.__getitem__), message.content["winnerID"]
    best = seat.totals[leader]
    if best < model.WINNING_SCORE and model.is_deck_spent(len(seat.ready), len(seat.tellers)):
        check.kept("DX-END-02")
    elif not check.is_broken("DX-DIFF-15"):  # illegal cards change how long the deck lasts
        check.require(
            "DX-END-01",
            best >= model.WINNING_SCORE,
            [message],
            "another round",
            f"the end, at {best} points",
        )
    seen = f"{winner}, with {seat.totals.get(winner)}"
    check.require("DX-END-03", winner == leader, [message], f"{leader} to win, with {best}", seen)
