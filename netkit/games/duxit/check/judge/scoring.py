"""Judging cards, votes and scores, by working them out again."""

from netkit.conformance.forms import quoted
from netkit.games.duxit import model
from netkit.games.duxit.check.state import SLACK, SeatRules
from netkit.games.duxit.codec import CARD
from netkit.message import Fields


class ScoreRules(SeatRules):
    @property
    def _is_deck_known(self) -> bool:
        room = self.seat.room
        return bool(room and room.is_deck_known and not self.seat.turn.round.is_irregular)

    def deal(self, *, is_first: bool) -> None:
        seat = self.seat
        hand, teller, turn = self.content["cards"], self.content["tellerID"], seat.turn
        earlier, seat.hand = [] if is_first else seat.hand, hand
        if not seat.is_whole or seat.room is None:
            return
        kept = [each for each in earlier if each != turn.card]
        if not earlier or (len(earlier) == model.HAND_SIZE and not turn.round.is_irregular):
            is_good = len(hand) == model.HAND_SIZE and hand[: len(kept)] == kept
            expected = f"{quoted(kept)} and a new card" if kept else "six cards"
            self.require("DX-CARD-02", is_good, expected, f"the hand {quoted(hand)}")
        fresh = [each for each in hand[: 2 * model.HAND_SIZE] if each not in earlier]
        again = [each for each in fresh if each in seat.room.dealt or fresh.count(each) > 1]
        self.require("DX-CARD-01", not again, "only new cards", f"{quoted(again)} dealt again")
        seat.room.dealt.update(fresh)

        players, tellers = len(seat.ready), seat.tellers
        if len(tellers) >= players:
            self.require(
                "DX-CARD-03",
                teller == tellers[-players],
                tellers[-players],
                f"{teller} as the teller",
            )
        elif tellers or teller not in seat.ready:
            is_new = teller in seat.ready and teller not in tellers
            self.require(
                "DX-CARD-03", is_new, "a player who has not told yet", f"{teller} as the teller"
            )
        tellers.append(teller)

    def result(self) -> None:
        seat = self.seat
        rows = {each["socketID"]: each for each in self.content["players"]}
        for who in rows.keys() & seat.totals.keys():
            seat.totals[who] += rows[who]["correctScore"] + rows[who]["bonusScore"]
        teller, turn = seat.turn.teller, seat.turn
        if seat.is_whole and rows.keys() != seat.ready.keys():
            self.broken(
                "DX-S-20",
                f"a row for each of {len(seat.ready)} players",
                f"results for {quoted(list(rows))}",
            )
            seat.totals = {}
            return
        cards = {who: row["submittedCardID"] for who, row in rows.items()}
        votes = {who: row["votedCardID"] for who, row in rows.items()}
        if teller not in rows or teller is None:
            return
        if turn.shown is not None:
            shown, handed_in = (
                sorted(map(quoted, each)) for each in (turn.shown.content["cards"], cards.values())
            )
            expected, seen = (
                f"the {', '.join(shown)} shown",
                f"the cards {', '.join(handed_in)} scored",
            )
            self.require("DX-CARD-04", shown == handed_in, expected, seen, turn.shown)
        if turn.card is not None and seat.id in cards and cards[seat.id] != turn.card:
            seen = f"{quoted(cards[seat.id])} as the card that {seat.id} played"
            self.broken("DX-CARD-04", quoted(turn.card), seen)
        self.require(
            "DX-VOTE-01",
            votes[teller] is None,
            "null",
            f"{quoted(votes[teller])} as the teller's vote",
        )
        if seat.is_whole and seat.id in votes and seat.id != teller:
            self._vote([c for who, c in cards.items() if who != seat.id], votes[seat.id])
        if all(map(CARD.fits, cards.values())) and len(set(cards.values())) == len(cards):
            for who, (correct, bonus) in model.scores(teller, cards, votes).items():
                self._points("DX-SC-02", rows[who], "correctScore", correct)
                self._points("DX-SC-03", rows[who], "bonusScore", bonus)

    def _points(self, guessers_rule: str, row: Fields, key: str, due: int) -> None:
        who = row["socketID"]
        rule = "DX-SC-01" if who == self.seat.turn.teller else guessers_rule
        self.require(rule, row[key] == due, str(due), f"a {key} of {row[key]} for {who}")

    def _vote(self, choices: list[object], counted: object) -> None:
        seat, turn = self.seat, self.seat.turn
        named = [(vote, vote.content.get("cardID")) for vote in turn.votes]
        if own := [vote for vote, choice in named if choice == counted == turn.card]:
            seen = "a player's vote for its own card counted"
            self.broken("DX-VOTE-02", "it to be ignored", seen, own[-1])
            return
        if stray := [vote for vote, choice in named if choice not in (None, turn.card, *choices)]:
            expected = "it to be ignored"
            seen = f"a vote counted for {quoted(counted)}, which is not on the table"
            if not self.require("DX-DIFF-16", counted in choices, expected, seen, stray[-1]):
                return
        valid = [(vote, choice) for vote, choice in named if choice is None or choice in choices]
        # A vote sent as the phase began or ended may have reached the server before or after.
        is_close = any(self.message.time - vote.time < SLACK for vote in turn.votes)
        is_close = is_close or seat.may_have_counted("vote card")
        seen = f"{quoted(counted)} counted as the vote of {seat.id}"
        last, choice = valid[-1] if valid else (None, None)
        if choice is not None and (counted == choice or not is_close):
            self.require("DX-VOTE-02", counted == choice, f"its last, {choice}", seen, last)
        elif choice is None:
            early = [vote for vote in turn.early_votes if vote.content.get("cardID") not in choices]
            is_early = any(vote.content.get("cardID") == counted is not None for vote in early)
            rule = "DX-C-12" if is_early else "DX-VOTE-03"
            expected = "a vote for another player's card"
            if self.require(rule, counted in choices, expected, seen) and early:
                self.check.kept("DX-C-12")

    def round_number(self) -> None:
        seat = self.seat
        number, last = self.content.get("round"), seat.last_round_number
        seat.last_round_number = number if type(number) is int else None
        if not seat.is_whole or type(number) is not int:
            return
        if len(seat.tellers) <= 1:  # the room may have had a game before this player came
            rule = "DX-DIFF-19" if seat.games or number > 1 else "DX-S-21"
            self.require(rule, number == 1, "1", f"a game's first round numbered {number}")
        elif last is not None:
            seen = f"round {number} after round {last}"
            self.require("DX-S-21", number == last + 1, str(last + 1), seen)

    def game_goes_on(self) -> None:
        seat = self.seat
        if not (seat.is_whole and seat.totals):
            return
        best = max(seat.totals.values())
        self.require(
            "DX-END-01",
            best < model.WINNING_SCORE,
            "the game to end",
            f"another round with a total of {best}",
        )
        if self._is_deck_known and model.is_deck_spent(len(seat.ready), len(seat.tellers)):
            self.broken(
                "DX-END-02",
                "the game to end with its deck",
                f"another round after round {len(seat.tellers)}",
            )

    def game_ends(self) -> None:
        seat = self.seat
        if not (seat.is_whole and seat.totals):
            return
        leader, winner = max(seat.totals, key=seat.totals.__getitem__), self.content.get("winnerID")
        best = seat.totals[leader]
        if best < model.WINNING_SCORE and model.is_deck_spent(len(seat.ready), len(seat.tellers)):
            self.check.kept("DX-END-02")
        elif self._is_deck_known or best >= model.WINNING_SCORE:
            self.require(
                "DX-END-01",
                best >= model.WINNING_SCORE,
                "another round",
                f"the game end at {best} points",
            )
        if isinstance(winner, str):
            seen = f"{winner} win, with {seat.totals.get(winner)}"
            self.require("DX-END-03", winner == leader, f"{leader}, with {best}", seen)
