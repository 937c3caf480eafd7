from netkit.cli import options
from netkit.cli.options import headings
from netkit.output.screen import Screen
from netkit.tools.demo import tour


@headings.command("demo")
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

    def show_step(purpose: str, arguments: str) -> None:
        if as_json:
            screen.records([{"step": purpose, "command": f"netkit {arguments}"}])
        else:
            screen.line("")
            screen.line(f"# {purpose}", "dim")
            screen.line(f"$ netkit {arguments}", "bold green")

    tour(show_step, lambda url: screen.result(url, {"target": url}, "cyan"), as_json=as_json)
    screen.hint(
        "Next: 'netkit discover' looks for games on your LAN, and 'netkit watch' follows one."
    )
