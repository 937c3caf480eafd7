"""Judging cards, votes and scores, by working them out again."""

from netkit.carriers.checking import DeferredScorecard
from netkit.carriers.messages import CarrierMessage
from netkit.conformance.forms import quoted
from netkit.games.duxit import model
from netkit.games.duxit.check.state import SLACK, SeatState
from netkit.games.duxit.codec import CARD


class ScoreRules:
    """Judges one event that the server sent to one player."""

    def __init__(self, check: DeferredScorecard, seat: SeatState, message: CarrierMessage) -> None:
        self._check, self._seat, self._message = check, seat, message
        self._content = message.content

    def deal(self, *, is_first: bool) -> None:
        seat = self._seat
        hand, teller, turn = self._content["cards"], self._content["tellerID"], seat.turn
        earlier, seat.hand = [] if is_first else seat.hand, hand
        if not seat.is_whole or seat.room is None:
            return
        kept = [each for each in earlier if each != turn.card]
        if not self._check.is_broken("DX-DIFF-15") and not (earlier and turn.round.is_irregular):
            is_good = len(hand) == model.HAND_SIZE and hand[: len(kept)] == kept
            expected = f"{quoted(kept)} and a new card" if kept else "six cards"
            self._require("DX-CARD-02", is_good, expected, quoted(hand))
        fresh = [each for each in hand[: 2 * model.HAND_SIZE] if each not in earlier]
        again = [each for each in fresh if each in seat.room.dealt or fresh.count(each) > 1]
        self._require("DX-CARD-01", not again, "only new cards", f"{quoted(again)} again")
        seat.room.dealt.update(fresh)

        players, tellers = len(seat.ready), seat.tellers
        if len(tellers) >= players:
            self._require(
                "DX-CARD-03", teller == tellers[-players], f"{tellers[-players]} to tell", teller
            )
        elif tellers or teller not in seat.ready:
            is_new = teller in seat.ready and teller not in tellers
            self._require("DX-CARD-03", is_new, "a player who has not told yet", teller)
        tellers.append(teller)

    def result(self) -> None:
        seat = self._seat
        rows = {each["socketID"]: each for each in self._content["players"]}
        for who in rows.keys() & seat.totals.keys():
            seat.totals[who] += rows[who]["correctScore"] + rows[who]["bonusScore"]
        teller, turn = seat.turn.teller, seat.turn
        if seat.is_whole and rows.keys() != seat.ready.keys():
            self._require(
                "DX-S-20", False, f"a row for each of {len(seat.ready)} players", quoted(list(rows))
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
            self._require(
                "DX-CARD-04",
                shown == handed_in,
                f"the cards {', '.join(shown)}",
                ", ".join(handed_in),
                turn.shown,
            )
        if turn.card is not None and seat.id in cards and cards[seat.id] != turn.card:
            self._require(
                "DX-CARD-04",
                False,
                f"{seat.id} to have played {quoted(turn.card)}",
                quoted(cards[seat.id]),
            )
        self._require(
            "DX-VOTE-01", votes[teller] is None, "null as the teller's vote", quoted(votes[teller])
        )
        if seat.is_whole and seat.id in votes and seat.id != teller:
            self._vote([c for who, c in cards.items() if who != seat.id], votes[seat.id])
        if all(map(CARD.fits, cards.values())) and len(set(cards.values())) == len(cards):
            for who, due in model.scores(teller, cards, votes).items():
                for key, rule, points in zip(
                    ("correctScore", "bonusScore"), ("DX-SC-02", "DX-SC-03"), due, strict=True
                ):
                    rule, given = "DX-SC-01" if who == teller else rule, rows[who][key]
                    self._require(
                        rule, given == points, f"a {key} of {points} for {who}", str(given)
                    )

    def _vote(self, choices: list[object], counted: object) -> None:
        seat, turn = self._seat, self._seat.turn
        named = [(vote, vote.content.get("cardID")) for vote in turn.votes]
        if own := [vote for vote, choice in named if choice == counted == turn.card]:
            expected = "the vote for its own card to be ignored"
            self._require("DX-VOTE-02", False, expected, "it counted", own[-1])
            return
        if stray := [vote for vote, choice in named if choice not in (None, turn.card, *choices)]:
            expected = "the vote for a card that is not on the table to be ignored"
            seen = f"{quoted(counted)} counted"
            if not self._require("DX-DIFF-16", counted in choices, expected, seen, stray[-1]):
                return
        valid = [(vote, choice) for vote, choice in named if choice is None or choice in choices]
        # A vote sent as the phase began or ended may have reached the server before or after.
        is_close = any(self._message.time - vote.time < SLACK for vote in turn.votes)
        is_close = is_close or seat.may_have_counted("vote card")
        last, choice = valid[-1] if valid else (None, None)
        if choice is not None and (counted == choice or not is_close):
            self._require(
                "DX-VOTE-02", counted == choice, f"a vote for {choice}", quoted(counted), last
            )
        elif choice is None:
            early = [vote for vote in turn.early_votes if vote.content.get("cardID") not in choices]
            is_early = any(vote.content.get("cardID") == counted is not None for vote in early)
            rule = "DX-C-12" if is_early else "DX-VOTE-03"
            if (
                self._require(
                    rule, counted in choices, "a vote for another player's card", quoted(counted)
                )
                and early
            ):
                self._check.kept("DX-C-12")

    def round_number(self) -> None:
        seat = self._seat
        number, last = self._content["round"], seat.last_round_number
        seat.last_round_number = number
        if not seat.is_whole:
            return
        if len(seat.tellers) > 1 and last is not None:
            self._require("DX-S-21", number == last + 1, f"round {last + 1}", str(number))
        else:  # the room may have had a game before this player came
            rule = "DX-DIFF-19" if seat.games or number > 1 else "DX-S-21"
            self._require(rule, number == 1, "round 1", str(number))

    def game_goes_on(self) -> None:
        seat = self._seat
        if not (seat.is_whole and seat.totals):
            return
        best = max(seat.totals.values())
        self._require(
            "DX-END-01",
            best < model.WINNING_SCORE,
            f"the game to end at {best} points",
            "another round",
        )
        if model.is_deck_spent(len(seat.ready), len(seat.tellers)):
            self._require(
                "DX-END-02",
                False,
                f"the game to end after round {len(seat.tellers)}",
                "another round",
            )

    def game_ends(self) -> None:
        seat = self._seat
        if not (seat.is_whole and seat.totals):
            return
        leader, winner = max(seat.totals, key=seat.totals.__getitem__), self._content["winnerID"]
        best = seat.totals[leader]
        if best < model.WINNING_SCORE and model.is_deck_spent(len(seat.ready), len(seat.tellers)):
            self._check.kept("DX-END-02")
        elif not self._check.is_broken("DX-DIFF-15"):  # illegal cards change the deck's length
            self._require(
                "DX-END-01",
                best >= model.WINNING_SCORE,
                "another round",
                f"the end, at {best} points",
            )
        seen = f"{winner}, with {seat.totals.get(winner)}"
        self._require("DX-END-03", winner == leader, f"{leader} to win, with {best}", seen)

    def _require(
        self, rule: str, holds: object, expected: str, seen: str, *earlier: CarrierMessage | None
    ) -> bool:
        return self._check.require(rule, holds, [*earlier, self._message], expected, seen)
