"""A user's own protocols: the services of their profiles, or what a bare schema describes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from netkit.carriers.grpc import Grpc
from netkit.errors import UsageError
from netkit.profile.config import CARRIERS, ServiceSpec
from netkit.profile.game import ProtobufGame
from netkit.protocol import TRANSPORTS, Protocol


@dataclass(frozen=True)
class Profile:
    specs: Mapping[Protocol, ServiceSpec]
    """Each service, with what describes it."""
    files: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The names of the services in each profile, by the name of that profile."""
    implied: Grpc | None = None
    """The service that a bare schema declares, besides whatever else its messages are sent on."""

    def __post_init__(self) -> None:
        tables = [each.types for each in self.specs if isinstance(each, ProtobufGame)]
        for table in tables:
            table.others = [each for each in tables if each is not table]

    @classmethod
    def of(cls, game: ProtobufGame) -> "Profile":
        return cls({game: game.spec})

    @property
    def services(self) -> list[Protocol]:
        """The services in the order in which to try them, the most selective first."""
        return sorted(self.specs, key=lambda each: _breadth(self.specs[each]))

    @property
    def untyped(self) -> list[ProtobufGame]:
        """The services that have a schema, but do not name the type that is sent."""
        return [each for each in self.specs if isinstance(each, ProtobufGame) and each.lacks_type]

    def with_types(self, types: Mapping[ProtobufGame, Sequence[str]]) -> "Profile":
        """The profile with the types that were detected in a sample of the traffic."""
        return self._replacing({g: g.with_types(n, are_detected=True) for g, n in types.items()})

    def for_sending(self) -> "Profile":
        """The profile for live traffic, where a payload with no type is read as the best fit."""
        return self._replacing({each: each.for_sending("") for each in self.untyped})

    def without(self, games: Sequence[ProtobufGame]) -> "Profile":
        return replace(self, specs={s: spec for s, spec in self.specs.items() if s not in games})

    def for_bare_bytes(self) -> "Profile":
        """The profile for a message with no call around it, whose method would give its type."""
        specs: dict[Protocol, ServiceSpec] = {}
        for service, spec in self.specs.items():
            if isinstance(service, Grpc) and service is not self.implied:
                specs[ProtobufGame(replace(spec, carrier=None), service.schema)] = spec
            elif service is not self.implied:
                specs[service] = spec
        return Profile(specs, self.files)

    def named(self, name: str) -> list[Protocol]:
        """The service of that name, or all those of a profile. `protobuf` means every one."""
        names = self.files.get(name := name.lower(), [name])
        return [each for each in self.specs if each.name in names or name == "protobuf"]

    def port_sharer(self, service: Protocol) -> Protocol | None:
        """The service that has the other transport on a service's port."""
        table = service.types.port_sharer if isinstance(service, ProtobufGame) else None
        return next((each for each in self.specs if table and each.name == table.spec.name), None)

    def service_for(
        self, scheme: str, port: int | None, sends: str | None, carriers: Sequence[Protocol]
    ) -> Protocol | None:
        """The service that a target means, or None if its scheme is no service's or carrier's.

        With `sends`, which is a type or "", it is made ready for a live command.
        """
        found = self.named(scheme) if scheme else list(self.specs)
        carrier = scheme if scheme in CARRIERS and not found else None
        if carrier is not None:
            found = self._able_to_ride(carrier)
        found = [each for each in found if port in self.specs[each].ports] or found
        if sends and len(found) > 1:
            found = [each for each in found if _takes(each, sends)] or found
        found = [each for each in found if each is not self.implied] or found
        if len({each.default_port for each in found}) > 1:
            names = ", ".join(f"{each.name}://" for each in found)
            raise UsageError(f"there are several services; begin the target with one of {names}")
        service = next(iter(found), None)
        if not isinstance(service, ProtobufGame):
            return service
        if carrier is not None and (service.spec.carrier or carrier not in TRANSPORTS):
            service = service.on_carrier(carrier)
        return (service if sends is None else service.for_sending(sends)).riding(carriers)

    def _replacing(self, new: Mapping[Protocol, Protocol]) -> "Profile":
        return replace(self, specs={new.get(s, s): spec for s, spec in self.specs.items()})

    def _able_to_ride(self, carrier: str) -> list[Protocol]:
        """The services that are meant for a carrier, or else all that could be sent on it."""
        meant = [s for s, spec in self.specs.items() if (spec.carrier or spec.transport) == carrier]
        if carrier == "grpc" and not meant:
            raise UsageError(
                'grpc:// needs a schema that declares a service, with carrier = "grpc" in a'
                " profile; with no schema, the server is asked for its own"
            )
        return meant or [each for each in self.specs if isinstance(each, ProtobufGame)]


def _breadth(spec: ServiceSpec) -> tuple[int, bool]:
    """A sort key: gRPC, then a named carrier, then any; and in each, those with routes first."""
    has_routes = bool(spec.types_by_topic or spec.types_by_path)
    return {"grpc": 0, None: 2}.get(spec.carrier, 1), not has_routes


def _takes(service: Protocol, message_type: str) -> bool:
    if isinstance(service, Grpc):
        return service.has_method(message_type)
    return isinstance(service, ProtobufGame) and service.has_type(message_type)
