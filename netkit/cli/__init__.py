"""The command line: one thin module for each command, imported only when that command runs."""

import gc
import signal
import sys
from importlib import import_module
from typing import Any

import click

from netkit import __version__
from netkit.errors import CannotRunError, NetkitError, UsageError, unknown_name
from netkit.output.pipe import discard, outlive_reader, prepare_streams

INTERRUPTED = 130
_ENDINGS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP", "SIGBREAK")]

_JOBS = {
    "Start here": {"demo": "Tour the commands against a server on loopback."},
    "Find why a game cannot be reached": {
        "doctor": "Find why a game cannot be seen, joined or played.",
        "discover": "Find servers on the LAN.",
        "ping": "Measure round trips in the game's own protocol.",
        "broadcast": "Announce a fake server.",
    },
    "Read a capture": {
        "decode": "Show the messages in a capture, in live traffic, or in hex.",
        "watch": "Browse messages, or follow a game, on a full screen.",
        "stats": "Sum up traffic, delay and loss.",
        "learn": "Write a profile for an unknown protobuf protocol.",
    },
    "Test a server": {
        "check": "Say which rules of its protocol a program breaks.",
        "run": "Run your own checks, written in YAML.",
        "send": "Steer a snake, or send any other message.",
        "replay": "Send a capture's payloads again, with their timing.",
        "proxy": "Relay traffic, and decode, record, delay or drop it.",
        "serve": "Run a server that follows the protocol.",
    },
}
_COMMANDS = [name for commands in _JOBS.values() for name in commands]

_ENDED_BY_READER = ("demo", "decode", "watch", "broadcast", "serve")
"""These commands only display. Any other has a verdict to give, so it outlives a closed pipe."""


class _Netkit(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            if ctx.resilient_parsing:
                return None
            raise unknown_name("command", cmd_name, _COMMANDS)
        command: click.Command = import_module(f"{__name__}.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _COMMANDS))
        for job, commands in _JOBS.items():
            with formatter.section(job):
                formatter.write_dl([(name.ljust(width), text) for name, text in commands.items()])

    def invoke(self, ctx: click.Context) -> Any:
        # Caught here, before click turns both into exit code 1.
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            discard(sys.stdout.fileno())
            ctx.exit()
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)


@click.group(cls=_Netkit, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="netkit %(version)s")
@click.pass_context
def netkit(context: click.Context) -> None:
    """Discover, ping, drive, replay and decode networked games.

    \b
    Examples:
      netkit demo
      netkit discover
      netkit decode game.pcap
    """
    if context.invoked_subcommand not in _ENDED_BY_READER:
        outlive_reader()


def main() -> None:
    gc.set_threshold(40_000)  # the frames held for sorting are many objects, and none is garbage
    prepare_streams()
    for number in _ENDINGS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, signal.default_int_handler)
    try:
        _run()
    except KeyboardInterrupt:  # a second signal, as `timeout` sends, while the first is handled
        sys.exit(INTERRUPTED)


def _run() -> None:
    try:
        sys.exit(netkit.main(prog_name="netkit", standalone_mode=False, windows_expand_args=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.UsageError as error:
        path = error.ctx.command_path if error.ctx else "netkit"
        _fail(UsageError(f"{' '.join(error.format_message().split())} See '{path} --help'."))
    except NetkitError as error:
        _fail(error)
    except OSError as error:
        discard(sys.stdout.fileno())
        _fail(CannotRunError(error.strerror or str(error)))
    finally:
        for number in (signal.SIGINT, *_ENDINGS):  # or Python's shutdown prints a traceback
            signal.signal(number, signal.SIG_DFL)
        gc.freeze()  # or Python's shutdown walks every object, which takes a tenth of a short run


def _fail(error: NetkitError) -> None:
    from netkit.output.screen import Screen

    outlive_reader()
    Screen().error(str(error))
    sys.exit(error.exit_code)
