"""A protocol's settings as click options, and protocols as subcommands."""

import dataclasses
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, Literal, get_args, get_origin, get_type_hints

import click

from netkit import registry
from netkit.cli import options
from netkit.cli.options import BoundedInt, Duration, profiles
from netkit.cli.options.headings import HeadedCommand, HeadedOption, only_for, write_options
from netkit.cli.options.paths import FilePath
from netkit.core.settings import Factor, Repeated, Seconds, Setting
from netkit.engine.target import parse_target
from netkit.errors import UsageError, unknown_name
from netkit.protocol import Playable, Protocol
from netkit.wire.durations import duration_text

_TYPES: dict[Any, Any] = {Seconds: Duration, Factor: options.Factor, int: BoundedInt}


def options_for(settings: type, protocol: Protocol) -> list[HeadedOption]:
    """Make an option of each setting. It is None unless given, so defaults live in one place."""
    types, heading = get_type_hints(settings), only_for(protocol.name)
    return [_option(field, types[field.name], heading) for field in dataclasses.fields(settings)]


class PerProtocolOptions(HeadedCommand):
    """A command that takes every protocol's options. Its help explains those of the one named."""

    def __init__(self, *args: Any, **settings: Any) -> None:
        super().__init__(*args, **settings)
        self._shared: list[click.Parameter] = []
        self._own = {
            each.name: options_for(each.client_settings, each)
            for each in registry.recognised()
            if isinstance(each, Playable)
        }
        by_name = {each.name: each for own in reversed(self._own.values()) for each in own}
        owners = {only_for(name): own for name, own in self._own.items()}
        for param in self.params:
            if isinstance(param, HeadedOption) and param.heading in owners:
                owners[param.heading].append(param)
            else:
                self._shared.append(param)
        self.params += by_name.values()
        self._arguments: list[str] = []

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        self._arguments = list(args)
        return super().parse_args(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        named = next((n for n in map(_protocol_in, self._arguments) if n in self._own), "")
        params = [*self._shared, *self._own.get(named, ()), self.get_help_option(ctx)]
        write_options(ctx, formatter, filter(None, params))
        if not named:
            flags = {name: " ".join(e.opts[0] for e in own) for name, own in self._own.items()}
            with formatter.section(f"Only for one protocol (see '{ctx.command_path} NAME --help')"):
                formatter.write_dl([row for row in flags.items() if row[1]])


def _protocol_in(argument: str) -> str:
    """The protocol that a target or a bare name has, or nothing."""
    with suppress(UsageError):
        return parse_target(f"{argument.partition('://')[0]}://localhost").protocol.name
    return ""


def given_in(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value not in (None, ())}


def build(settings: type, values: Mapping[str, Any], protocol: Protocol) -> Any:
    given = given_in(values)
    for name in given.keys() - {field.name for field in dataclasses.fields(settings)}:
        raise UsageError(f"{_flag(name)} does not apply to {protocol.name}")
    return settings(**given)


def _option(field: "dataclasses.Field[Any]", annotation: Any, heading: str) -> HeadedOption:
    make = partial(HeadedOption, [_flag(field.name)], heading=heading)
    setting: Setting = field.metadata[Setting]
    if get_origin(annotation) is Literal:
        choice = click.Choice(get_args(annotation), case_sensitive=False)
        help = f"{setting.help}  [default: {field.default}]"
        return make(type=choice, help=help)
    kind: Any = next(iter(get_args(annotation)), annotation)  # the T of `T | None`
    if kind is bool:
        return make(is_flag=True, default=None, help=setting.help)
    if kind is Repeated:
        return make(multiple=True, metavar="TEXT", help=setting.help)
    show: Callable[[Any], str] = duration_text if kind is Seconds else str
    remarks = [] if field.default is None else [f"default: {show(field.default)}"]
    if setting.limits:
        remarks.append(" to ".join(map(show, setting.limits)))
    value_type = _text if kind is str else _TYPES[kind](*setting.limits or ())
    help = setting.help + (f"  [{'; '.join(remarks)}]" if remarks else "")
    return make(type=value_type, help=help, metavar="TEXT" if kind is str else None)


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
        peek = HeadedCommand(None, add_help_option=False)
        peek.params += [
            click.Option([flag], multiple=True, type=FilePath())
            for flag in ("--profile", "--proto-path")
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

        return HeadedCommand(
            protocol.name,
            callback=run,
            params=[*options_for(settings, protocol), *shared],
            help=self._template.help,
            short_help=f"See 'netkit {self.name} {protocol.name} --help'.",
        )
