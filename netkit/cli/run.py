import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from netkit.cli import options
from netkit.cli.options import headings, profiles, tls
from netkit.cli.options.reports import Reports, report_options
from netkit.conformance.rules import Verdict
from netkit.engine.target import Access, parse_target
from netkit.errors import NegativeAnswerError, UsageError
from netkit.output.screen import Screen
from netkit.output.verdicts import show_verdict
from netkit.tools.run import Suite
from netkit.tools.run.scalars import Scalar

if TYPE_CHECKING:
    from netkit.profile import Profile


@headings.command("run")
@click.argument("scripts", metavar="SCRIPT...", nargs=-1, required=True, type=options.FILE)
@click.option(
    "--to",
    "--target",
    "target_text",
    metavar="TARGET",
    required=True,
    help="The server to test, or a multicast group to listen to.",
)
@click.option(
    "--var", "assignments", metavar="NAME=VALUE", multiple=True, help="Set a script's variable."
)
@click.option("--dry-run", is_flag=True, help="Validate the scripts, and send nothing.")
@profiles.profile_options
@tls.with_multicast
@report_options
@options.force
@options.json
def command(
    scripts: Sequence[str],
    target_text: str,
    assignments: Sequence[str],
    dry_run: bool,
    profile: "Profile | None",
    junit: str | None,
    html: str | None,
    force: bool,
    access: Access,
    as_json: bool,
) -> None:
    """Run your own checks, written in YAML, against a server.

    Every script is validated before anything is sent. A SCRIPT may be a folder of them.

    \b
    Examples:
      netkit run checks/ --to snake://127.0.0.1
      netkit run ping.yaml --to 127.0.0.1 --profile game.toml --junit out.xml
    """
    screen, reports = Screen(json=as_json), Reports(junit, html, force)
    target = parse_target(target_text, profile, access, sends="")
    suite = Suite(target, scripts, dict(map(_assignment, assignments)))
    if dry_run:
        screen.hint(f"{len(suite.tests)} valid; nothing was sent")
        return

    verdicts: list[Verdict] = []
    ending: BaseException | None = None
    try:
        for verdict in suite.run():
            verdicts.append(verdict)
            show_verdict(screen, verdict)
    except (KeyboardInterrupt, NegativeAnswerError) as error:
        ending = error
    reports.conclude(screen, f"netkit run {' '.join(scripts)}", verdicts, ending)


def _assignment(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not (equals and name.isidentifier()):
        shown = re.sub(r"(?s)(?<=[^\w-]).+", "...", text)  # the rest may be a secret
        raise UsageError(f"bad --var '{shown}': write NAME=VALUE")
    is_number = value.removeprefix("-").isdecimal() and len(value) < 30 and str(int(value)) == value
    return name, Scalar(int(value), value) if is_number else value
