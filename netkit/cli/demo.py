from contextlib import closing

import click

from netkit.cli import options
from netkit.output.screen import Screen
from netkit.tools.demo import tour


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
    screen = Screen(json=as_json)
    with closing(tour(as_json=as_json)) as steps:
        for step in steps:
            if isinstance(step, str):
                screen.result(step, {"target": step}, style="cyan")
            elif as_json:
                screen.records([{"step": step.purpose, "command": f"netkit {step.arguments}"}])
            else:
                screen.line("")
                screen.line(f"# {step.purpose}", "dim")
                screen.line(f"$ netkit {step.arguments}", "bold green")
    screen.hint(
        "Next: 'netkit discover' looks for games on your LAN, and 'netkit watch' follows one."
    )
