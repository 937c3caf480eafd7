import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import click

import netkit
from netkit.cli import options
from netkit.errors import CannotRunError, NegativeAnswerError
from netkit.net.system.interfaces import interfaces_bound_by
from netkit.output.screen import Screen

_STEP_TIME_LIMIT = 30


@click.command("demo")
@options.json
def command(as_json: bool) -> None:
    """Tour the commands against a server on loopback.

    It needs no privilege, and nothing leaves this machine. Each step is a real command, shown as
    you would type it.

    \b
    Example:
      netkit demo
    """
    loopback = interfaces_bound_by("127.0.0.1")
    if not loopback:
        raise CannotRunError("the loopback interface is down")
    with TemporaryDirectory(prefix="netkit-demo-") as folder:
        tour = _Tour(Screen(json=as_json), folder)
        with tour.server(
            "Start a Snake server with two robots", "snake --bots 2 --tick 200ms --seed 1"
        ) as target:
            tour.step(
                "Find it, by listening",
                f"discover --protocol snake --interface {shlex.quote(loopback[0].name)}",
            )
            tour.step("Ping it, in its own protocol", f"ping {target} -c 3 -i 100ms")
            tour.step(
                "Join, steer, leave, and record it all",
                f"send {target} steer up left --write demo.pcapng",
            )
            tour.step("Decode the start of the recording", "decode demo.pcapng --count 6")
            tour.step("Look inside one message", "decode --hex '08 01 1a 02 08 03' -v")
            tour.step(
                "Replay the recording, as a new player", f"replay demo.pcapng --to {target} --adapt"
            )
        with tour.server("Now another game: start an H.P.W lobby", "hpw --port 0") as target:
            tour.step(
                "Join it, and press some buttons", f"send {target} buttons up+shoot left none"
            )
    tour.screen.hint(
        "Next: 'netkit discover' looks for games on your LAN, and 'netkit watch' follows one."
    )


class _Tour:
    def __init__(self, screen: Screen, folder: str) -> None:
        self.screen = screen
        self._folder = folder
        # The steps run in another folder, and must find this very netkit from there.
        paths = [str(Path(netkit.__file__).parents[1]), os.environ.get("PYTHONPATH", "")]
        self._environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}

    def step(self, purpose: str, arguments: str) -> None:
        argv = self._announce(purpose, arguments) + (["--json"] if self.screen.json else [])
        try:
            subprocess.run(
                argv, cwd=self._folder, env=self._environment, timeout=_STEP_TIME_LIMIT, check=True
            )
        except subprocess.SubprocessError:
            raise NegativeAnswerError(f"the demo stopped: 'netkit {arguments}' failed") from None

    @contextmanager
    def server(self, purpose: str, arguments: str) -> Iterator[str]:
        # With a time limit of its own, in case this process is killed.
        argv = [*self._announce(purpose, f"serve {arguments}"), "--duration", "2m"]
        with subprocess.Popen(
            argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=self._environment
        ) as process:
            try:
                target = process.stdout.readline().strip() if process.stdout else ""
                if not target:
                    raise CannotRunError(
                        f"the server did not start: {process.communicate()[1].strip()}"
                    )
                self.screen.result(target, {"target": target}, style="cyan")
                yield target
            finally:
                process.terminate()

    def _announce(self, purpose: str, arguments: str) -> list[str]:
        if self.screen.json:
            self.screen.records([{"step": purpose, "command": f"netkit {arguments}"}])
        else:
            self.screen.line("")
            self.screen.line(f"# {purpose}", "dim")
            self.screen.line(f"$ netkit {arguments}", "bold green")
        return [sys.executable, "-m", "netkit", *shlex.split(arguments)]
