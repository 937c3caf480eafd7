"""netkit's own Snake nodes, each with one habit of a real program."""

from netkit.games.snake.codec.schema.modern_pb2 import VIEWER, GameMessage
from netkit.games.snake.decoder import read
from netkit.games.snake.model import OPPOSITE
from netkit.games.snake.server.master import Master


class AlteredMaster(Master):
    """`heeds` chooses what it reads, and `alter` returns what it sends in place of a message."""

    def heeds(self, message, source):
        return True

    def alter(self, message, to):
        return [message]

    def receive(self, payload, source, now):
        if (message := read(payload)) is not None and self.heeds(message, source):
            super().receive(payload, source, now)

    def send(self, payload, to):
        for message in self.alter(GameMessage.FromString(payload), to):
            super().send(message.SerializeToString(), to)


class _AnswersJoinsOddly(AlteredMaster):
    join_number = None

    def heeds(self, message, source):
        self.join_number = message.msg_seq if message.HasField("join") else None
        return True

    def alter(self, message, to):
        is_join_ack = message.HasField("ack") and message.msg_seq == self.join_number
        return self.answer(message) if is_join_ack else [message]


class TwoAcks(_AnswersJoinsOddly):
    def answer(self, ack):
        return [GameMessage(msg_seq=ack.msg_seq, ack={}, sender_id=0, receiver_id=0), ack]


class WrongIdInAck(_AnswersJoinsOddly):
    def answer(self, ack):
        ack.receiver_id += 40
        return [ack]


class MisnumberedJoinAck(_AnswersJoinsOddly):
    def answer(self, ack):
        ack.msg_seq = next(self._numbers)
        return [ack]


class StaleHeading(AlteredMaster):
    def alter(self, message, to):
        headings = vars(self).setdefault("headings", {})
        for snake in message.state.state.snakes:
            snake.head_direction = headings.setdefault(snake.player_id, snake.head_direction)
        return [message]


class DropsRepeats(AlteredMaster):
    """Ignores a number that the host has used before, from any other port."""

    def heeds(self, message, source):
        users = vars(self).setdefault("users", {})
        key = source.host, message.msg_seq
        return message.HasField("ack") or users.setdefault(key, source) == source


class GoesDeaf(AlteredMaster):
    """Reads nothing after the first goodbye, but keeps its players and goes on ticking."""

    is_deaf = False

    def receive(self, payload, source, now):
        if not self.is_deaf:
            super().receive(payload, source, now)
            self.is_deaf = read(payload).role_change.sender_role == VIEWER
        elif source in self._members:
            self._members[source].channel.last_heard = now


class FreezesOnADeath(Master):
    """Its game stops for good, though it still acknowledges everything."""

    is_frozen = False

    def _tick(self, now):
        if not self.is_frozen:
            before = set(self.board.snakes)
            super()._tick(now)
            self.is_frozen = bool(before - self.board.snakes.keys())


class ForgetsAtOnce(AlteredMaster):
    """Forgets whoever dies or leaves. A Ping from one of them, `harm`, crashed a real program."""

    def __init__(self, settings):
        super().__init__(settings)
        self.harm, self._players_so_far = [], set()

    def heeds(self, message, source):
        if message.HasField("ping") and source in self._players_so_far - self._members.keys():
            self.harm.append(source)
        return True

    def _appoint_deputy(self, now):
        """This is called after every change to the players."""
        for source, member in list(self._members.items()):
            if member.player.role != VIEWER:
                self._players_so_far.add(source)
            elif source in self._players_so_far:
                del self._members[source]
        super()._appoint_deputy(now)


class Unattended(Master):
    """Nobody steers its own snake, which goes straight, as on a real host under test."""

    def _tick(self, now):
        if snake := self.board.snakes.get(self._own.id):
            snake.steer = lambda direction: False
        super()._tick(now)


class TurnsLate(Unattended):
    """Moves first and reads the Steers after, so a turn shows a tick late."""

    def __init__(self, settings):
        super().__init__(settings)
        self._turns = {}

    def _tick(self, now):
        for id, snake in self.board.snakes.items():
            snake.turn, self._turns[id] = self._turns.get(id), snake.turn
            if snake.turn == OPPOSITE[snake.heading] or snake.is_zombie:
                snake.turn = None
        super()._tick(now)

    def _on_steer(self, message, member):
        if snake := self.board.snakes.get(member.player.id):
            heading, snake.heading = (
                snake.heading,
                self._turns.get(member.player.id) or snake.heading,
            )
            super()._on_steer(message, member)
            snake.heading = heading


class WallOnTheLeft(Unattended):
    """A snake that leaves by the left edge dies, as when a negative remainder is an index."""

    def _tick(self, now):
        columns = {id: snake.cells[0][0] for id, snake in self.board.snakes.items()}
        move = self.board.move

        def move_and_kill():
            outcome = move()
            for id, snake in list(self.board.snakes.items()):
                if id != self._own.id and (columns[id], snake.cells[0][0]) == (
                    0,
                    self.board.width - 1,
                ):
                    outcome.dead[id] = self.board.snakes.pop(id)
            return outcome

        self.board.move = move_and_kill
        super()._tick(now)
        del self.board.move
