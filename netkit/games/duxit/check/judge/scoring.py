"""Judging cards, votes and scores, by working them out again."""

from netkit.conformance.forms import quoted
from netkit.games.duxit import model
from netkit.games.duxit.check.state import SLACK, SeatRules
from netkit.games.duxit.codec import CARD
from netkit.message import Fields


class ScoreRules(SeatRules):
    def deal(self, *, is_first: bool) -> None:
        seat = self.seat
        hand, teller, turn = self.content["cards"], self.content["tellerID"], seat.turn
        earlier, seat.hand = [] if is_first else seat.hand, hand
        if not seat.is_whole or seat.room is None:
            return
        kept = [each for each in earlier if each != turn.card]
        if not self.check.is_broken("DX-DIFF-15") and not (earlier and turn.round.is_irregular):
            is_good = len(hand) == model.HAND_SIZE and hand[: len(kept)] == kept
            expected = f"{quoted(kept)} and a new card" if kept else "six cards"
            self.require("DX-CARD-02", is_good, expected, quoted(hand))
        fresh = [each for each in hand[: 2 * model.HAND_SIZE] if each not in earlier]
        again = [each for each in fresh if each in seat.room.dealt or fresh.count(each) > 1]
        self.require("DX-CARD-01", not again, "only new cards", f"{quoted(again)} again")
        seat.room.dealt.update(fresh)

        players, tellers = len(seat.ready), seat.tellers
        if len(tellers) >= players:
            self.require(
                "DX-CARD-03", teller == tellers[-players], f"{tellers[-players]} to tell", teller
            )
        elif tellers or teller not in seat.ready:
            is_new = teller in seat.ready and teller not in tellers
            self.require("DX-CARD-03", is_new, "a player who has not told yet", teller)
        tellers.append(teller)

    def result(self) -> None:
        seat = self.seat
        rows = {each["socketID"]: each for each in self.content["players"]}
        for who in rows.keys() & seat.totals.keys():
            seat.totals[who] += rows[who]["correctScore"] + rows[who]["bonusScore"]
        teller, turn = seat.turn.teller, seat.turn
        if seat.is_whole and rows.keys() != seat.ready.keys():
            self.broken(
                "DX-S-20", f"a row for each of {len(seat.ready)} players", quoted(list(rows))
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
            expected, seen = f"the cards {', '.join(shown)}", ", ".join(handed_in)
            self.require("DX-CARD-04", shown == handed_in, expected, seen, turn.shown)
        if turn.card is not None and seat.id in cards and cards[seat.id] != turn.card:
            expected = f"{seat.id} to have played {quoted(turn.card)}"
            self.broken("DX-CARD-04", expected, quoted(cards[seat.id]))
        self.require(
            "DX-VOTE-01", votes[teller] is None, "null as the teller's vote", quoted(votes[teller])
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
        self.require(rule, row[key] == due, f"a {key} of {due} for {who}", str(row[key]))

    def _vote(self, choices: list[object], counted: object) -> None:
        seat, turn = self.seat, self.seat.turn
        named = [(vote, vote.content.get("cardID")) for vote in turn.votes]
        if own := [vote for vote, choice in named if choice == counted == turn.card]:
            expected = "the vote for its own card to be ignored"
            self.broken("DX-VOTE-02", expected, "it counted", own[-1])
            return
        if stray := [vote for vote, choice in named if choice not in (None, turn.card, *choices)]:
            expected = "the vote for a card that is not on the table to be ignored"
            seen = f"{quoted(counted)} counted"
            if not self.require("DX-DIFF-16", counted in choices, expected, seen, stray[-1]):
                return
        valid = [(vote, choice) for vote, choice in named if choice is None or choice in choices]
        # A vote sent as the phase began or ended may have reached the server before or after.
        is_close = any(self.message.time - vote.time < SLACK for vote in turn.votes)
        is_close = is_close or seat.may_have_counted("vote card")
        last, choice = valid[-1] if valid else (None, None)
        if choice is not None and (counted == choice or not is_close):
            self.require(
                "DX-VOTE-02", counted == choice, f"a vote for {choice}", quoted(counted), last
            )
        elif choice is None:
            early = [vote for vote in turn.early_votes if vote.content.get("cardID") not in choices]
            is_early = any(vote.content.get("cardID") == counted is not None for vote in early)
            rule = "DX-C-12" if is_early else "DX-VOTE-03"
            expected = "a vote for another player's card"
            if self.require(rule, counted in choices, expected, quoted(counted)) and early:
                self.check.kept("DX-C-12")

    def round_number(self) -> None:
        seat = self.seat
        number, last = self.content["round"], seat.last_round_number
        seat.last_round_number = number
        if not seat.is_whole:
            return
        if len(seat.tellers) > 1 and last is not None:
            self.require("DX-S-21", number == last + 1, f"round {last + 1}", str(number))
        else:  # the room may have had a game before this player came
            rule = "DX-DIFF-19" if seat.games or number > 1 else "DX-S-21"
            self.require(rule, number == 1, "round 1", str(number))

    def game_goes_on(self) -> None:
        seat = self.seat
        if not (seat.is_whole and seat.totals):
            return
        best = max(seat.totals.values())
        self.require(
            "DX-END-01",
            best < model.WINNING_SCORE,
            f"the game to end at {best} points",
            "another round",
        )
        if model.is_deck_spent(len(seat.ready), len(seat.tellers)):
            self.broken(
                "DX-END-02", f"the game to end after round {len(seat.tellers)}", "another round"
            )

    def game_ends(self) -> None:
        seat = self.seat
        if not (seat.is_whole and seat.totals):
            return
        leader, winner = max(seat.totals, key=seat.totals.__getitem__), self.content["winnerID"]
        best = seat.totals[leader]
        if best < model.WINNING_SCORE and model.is_deck_spent(len(seat.ready), len(seat.tellers)):
            self.check.kept("DX-END-02")
        elif not self.check.is_broken("DX-DIFF-15"):  # illegal cards change the deck's length
            self.require(
                "DX-END-01",
                best >= model.WINNING_SCORE,
                "another round",
                f"the end, at {best} points",
            )
        seen = f"{winner}, with {seat.totals.get(winner)}"
        self.require("DX-END-03", winner == leader, f"{leader} to win, with {best}", seen)
