"""A protocol's settings as click options, and protocols as subcommands."""

import dataclasses
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any, Literal, get_args, get_origin, get_type_hints

import click

from netkit import registry
from netkit.cli import options
from netkit.cli.options import BoundedInt, Duration, profiles
from netkit.core.settings import Factor, Repeated, Seconds, Setting
from netkit.errors import UsageError, unknown_name
from netkit.protocol import Playable, Protocol
from netkit.wire.durations import duration_text

if TYPE_CHECKING:
    pass

_TYPES: dict[Any, Any] = {Seconds: Duration, Factor: options.Factor, int: BoundedInt}


def options_for(settings: type) -> list[click.Option]:
    """Make an option of each setting. It is None unless given, so defaults live in one place."""
    types = get_type_hints(settings)
    return [_option(field, types[field.name]) for field in dataclasses.fields(settings)]


def client_options() -> list[click.Option]:
    """Every protocol's options in one command, each saying whose it is."""
    found: dict[str | None, click.Option] = {}
    owners: dict[str | None, list[str]] = {}
    for protocol in (each for each in registry.recognised() if isinstance(each, Playable)):
        for option in options_for(protocol.client_settings):
            found.setdefault(option.name, option)
            owners.setdefault(option.name, []).append(protocol.name)
    for name, option in found.items():
        option.help = f"({', '.join(owners[name])}) {option.help}"
    return list(found.values())


def given_in(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value not in (None, ())}


def build(settings: type, values: Mapping[str, Any], protocol: Protocol) -> Any:
    given = given_in(values)
    for name in given.keys() - {field.name for field in dataclasses.fields(settings)}:
        raise UsageError(f"{_flag(name)} does not apply to {protocol.name}")
    return settings(**given)


def _option(field: "dataclasses.Field[Any]", annotation: Any) -> click.Option:
    setting: Setting = field.metadata[Setting]
    if get_origin(annotation) is Literal:
        choice = click.Choice(get_args(annotation), case_sensitive=False)
        help = f"{setting.help}  [default: {field.default}]"
        return click.Option([_flag(field.name)], type=choice, help=help)
    kind: Any = next(iter(get_args(annotation)), annotation)  # the T of `T | None`
    flags = [_flag(field.name)]
    if kind is bool:
        return click.Option(flags, is_flag=True, default=None, help=setting.help)
    if kind is Repeated:
        return click.Option(flags, multiple=True, metavar="TEXT", help=setting.help)
    show: Callable[[Any], str] = duration_text if kind is Seconds else str
    remarks = [] if field.default is None else [f"default: {show(field.default)}"]
    if setting.limits:
        remarks.append(" to ".join(map(show, setting.limits)))
    value_type = _text if kind is str else _TYPES[kind](*setting.limits or ())
    help = setting.help + (f"  [{'; '.join(remarks)}]" if remarks else "")
    return click.Option(flags, type=value_type, help=help, metavar="TEXT" if kind is str else None)


def _text(value: str) -> str:
    value.encode()  # a ValueError, which click reports, if the shell passed bytes that are not text
    return value


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


class PerProtocol(click.Group):
    """A command with a subcommand for each protocol that has the settings for it."""

    def __init__(
        self,
        template: click.Command,
        interface: type[Protocol],
        settings_of: Callable[[Protocol], type | None],
        lacks: Callable[[Protocol], Collection[str]] = lambda _: (),
    ) -> None:
        """`lacks` names those of the template's options that do not apply to a protocol."""
        super().__init__(
            template.name,
            help=template.help,
            subcommand_metavar="PROTOCOL [OPTIONS]",
            options_metavar="",
        )
        self._template, self._interface = template, interface
        self._settings_of, self._lacks = settings_of, lacks

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [each.name for each in registry.recognised() if self._settings_of(each)]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A profile brings its own protocol, which then need not be named."""
        peek = click.Command(None, add_help_option=False)
        peek.params += [
            click.Option([flag], multiple=True) for flag in ("--profile", "--proto-path")
        ]
        lenient: dict[str, Any] = {"ignore_unknown_options": True, "allow_extra_args": True}
        given = peek.make_context(None, list(args), **lenient).params
        if given["profile"] and any(each.name == "profile_paths" for each in self._template.params):
            ctx.obj = profiles.load_with_paths(given["profile"], given["proto_path"])
            first = next(filter(self._settings_of, ctx.obj.services), ctx.obj.services[0])
            args = [first.name, *args] if args[0].startswith("-") else args
        return super().parse_args(ctx, args)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        own = {each.name: each for each in ctx.obj.services} if ctx.obj else {}
        names = list(own) or self.list_commands(ctx)
        if cmd_name.lower() not in names:
            if ctx.resilient_parsing:
                return None
            if not own and cmd_name.lower() in registry.names():
                registry.find(cmd_name).require(self._interface)
            raise unknown_name("protocol", cmd_name, names)
        protocol = own.get(cmd_name.lower()) or registry.find(cmd_name)
        settings, callback = self._settings_of(protocol), self._template.callback
        if settings is None or callback is None:
            raise UsageError(f"the profile of {protocol.name} has no [discovery]")
        lacking = dict.fromkeys(self._lacks(protocol))
        shared = [param for param in self._template.params if param.name not in lacking]

        def run(**values: Any) -> None:
            given = {field.name: values.pop(field.name) for field in dataclasses.fields(settings)}
            callback(protocol, build(settings, given, protocol), **lacking, **values)

        return click.Command(
            protocol.name,
            callback=run,
            params=[*options_for(settings), *shared],
            help=self._template.help,
            short_help=f"See 'netkit {self.name} {protocol.name} --help'.",
        )
