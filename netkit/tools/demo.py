"""`netkit demo`: a tour of real commands, run against servers on loopback."""

import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import netkit
from netkit.errors import CannotRunError, NegativeAnswerError
from netkit.net.system.interfaces import interfaces_bound_by
from netkit.net.system.shell import command_line

_STEP_TIME_LIMIT = 30
_TOURS = (
    (
        ("Start a Snake server with two robots", "serve snake --bots 2 --tick 200ms --seed 1"),
        ("Find it, by listening", "discover --protocol snake --interface {interface}"),
        ("Ping it, in its own protocol", "ping {target} -c 3 -i 100ms"),
        (
            "Join, steer, leave, and record it all",
            "send {target} steer up left --write demo.pcapng",
        ),
        ("Decode the start of the recording", "decode demo.pcapng --count 6"),
        ("Look inside one message", "decode --hex '08 01 1a 02 08 03' -v"),
        ("Replay the recording, as a new player", "replay demo.pcapng --to {target} --adapt"),
        ("Work out a schema, as if the game were unknown", "learn demo.pcapng --out game"),
        ("Decode with that schema", "decode demo.pcapng --profile game/profile.toml --count 2"),
    ),
    (
        ("Now another game: start an H.P.W lobby", "serve hpw --port 0"),
        ("Join it, and press some buttons", "send {target} buttons up+shoot left none"),
        # Snake's doctor would join its multicast group on the LAN, which sends packets there.
        ("Test each step that a player needs to reach it", "doctor {target}"),
    ),
)
"""Each tour is a server, and then the commands to run against it."""


def tour(
    show_step: Callable[[str, str], None], show_target: Callable[[str], None], *, as_json: bool
) -> None:
    """Show each step's purpose and arguments, and run it as a process that shares this output."""
    loopback = interfaces_bound_by("127.0.0.1")
    if not loopback:
        raise CannotRunError("the loopback interface is down")
    interface = shlex.quote(loopback[0].name)
    with TemporaryDirectory(prefix="netkit-demo-") as folder:
        for (purpose, serve), *steps in _TOURS:
            show_step(purpose, serve)
            with _serving(serve) as target:
                show_target(target)
                for purpose, template in steps:
                    arguments = template.format(target=target, interface=interface)
                    show_step(purpose, command_line(shlex.split(arguments)))
                    _run(arguments, folder, as_json=as_json)


def _run(arguments: str, folder: str, *, as_json: bool) -> None:
    argv = _argv(f"{arguments} --json" if as_json else arguments)
    try:
        subprocess.run(argv, cwd=folder, env=_environment(), timeout=_STEP_TIME_LIMIT, check=True)
    except subprocess.SubprocessError:
        raise NegativeAnswerError(f"the demo stopped: 'netkit {arguments}' failed") from None


@contextmanager
def _serving(arguments: str) -> Iterator[str]:
    argv = _argv(f"{arguments} --duration 2m")  # a limit of its own, in case this process is killed
    with subprocess.Popen(
        argv,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        env=_environment(),
    ) as process:
        try:
            target = process.stdout.readline().strip() if process.stdout else ""
            if not target:
                reason = process.communicate()[1].strip()
                raise CannotRunError(f"the server did not start: {reason}")
            yield target
        finally:
            process.terminate()


def _argv(arguments: str) -> list[str]:
    return [sys.executable, "-m", "netkit", *shlex.split(arguments)]


def _environment() -> dict[str, str]:
    """The steps run in another folder, and must find this very netkit from there."""
    paths = [str(Path(netkit.__file__).parents[1]), os.environ.get("PYTHONPATH", "")]
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
