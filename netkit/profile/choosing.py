"""With no --type, finding the message that fits the traffic."""

from collections import Counter
from collections.abc import Callable, Iterable

from google.protobuf.descriptor import Descriptor

from netkit.errors import UsageError
from netkit.message import Message, counted
from netkit.profile import ProtobufGame
from netkit.profile.catalogue import body_of
from netkit.profile.messages import GuessedMessage
from netkit.profile.reader import FAIR_SHARE

SAMPLE_SIZE = 300

_LISTED = 8
_COVERAGE = 0.9
"""Of the payloads that fit any type, the winner must fit this share."""


class TypeChooser:
    """Each payload votes for the types that understand most of it."""

    def __init__(self, game: ProtobufGame) -> None:
        assert game.schema is not None
        self._game, self._schema = game, game.schema
        self._votes: Counter[Descriptor] = Counter()
        self._fitting = 0

    @property
    def has_enough(self) -> bool:
        return self._fitting >= SAMPLE_SIZE

    def add(self, messages: Iterable[Message]) -> None:
        """The game, having no type, has only taken the framing off these messages."""
        for message in messages:
            if isinstance(message, GuessedMessage) and message.body and not self.has_enough:
                self._vote(message.body)

    def _vote(self, payload: bytes) -> None:
        shares = {
            each: body_of(each).codec.share_understood(payload) for each in self._schema.messages
        }
        if (best := max(shares.values(), default=0)) >= FAIR_SHARE:
            self._fitting += 1
            self._votes.update(each for each, share in shares.items() if share == best)

    def leader(self) -> Descriptor | None:
        most = max(self._votes.values(), default=0)
        leaders = [each for each, count in self._votes.items() if count == most]
        if len(leaders) > 1:
            leaders = [each for each in self._schema.roots() if each in leaders]
        return leaders[0] if len(leaders) == 1 and most >= _COVERAGE * self._fitting else None

    def conclude(self, hint: Callable[[str], None], advice: list[str]) -> ProtobufGame:
        """The game with its type settled."""
        sample = counted(self._fitting, "sampled payload")
        if leader := self.leader():
            hint(f"reading as {leader.full_name}, which fits {self._votes[leader]} of {sample}")
            return self._game.with_types([leader.full_name])
        if not self._votes:
            advice = advice or ["--protocol protobuf reads it with no schema"]
            raise UsageError(f"no message in the schema fits this traffic; {advice[0]}")
        listed = ", ".join(
            f"{each.full_name} ({n})" for each, n in self._votes.most_common(_LISTED)
        )
        raise UsageError(
            f"several messages fit; choose one or more with --type. Of {sample}: {listed}"
        )
