from collections.abc import Sequence
from pathlib import Path

import click

from netkit.cli import options
from netkit.cli.options import headings, profiles, sources
from netkit.engine.sources import SourceRequest
from netkit.errors import NegativeAnswerError
from netkit.net.system.shell import command_line
from netkit.output.commands.learn import show_learning
from netkit.output.progress import progress
from netkit.output.screen import Screen
from netkit.profile.config import Sources
from netkit.tools.learn import PROFILE, learn, refuse_existing
from netkit.tools.learn.selection import selection_of


@headings.command("learn")
@sources.source_options(sources.FILES, sources.INTERFACES)
@click.option(
    "--out",
    metavar="DIR",
    required=True,
    type=options.FILE,
    help="Write the profile in this folder.",
)
@headings.option(
    headings.MESSAGES,
    "--protocol",
    "protocol_requests",
    metavar="NAME[:PORT]",
    multiple=True,
    help="Learn only from this carrier, such as udp or websocket, or only from one port of it.",
)
@headings.option(
    headings.MESSAGES,
    "--where",
    metavar="EXPR",
    help="""Learn only from matching payloads: "elapsed > 30".""",
)
@options.force
@profiles.schema_options
@options.json
def command(
    source: SourceRequest,
    out: str,
    protocol_requests: Sequence[str],
    where: str | None,
    force: bool,
    protos: Sequence[str],
    proto_paths: Sequence[str],
    descriptor_sets: Sequence[str],
    as_json: bool,
) -> None:
    """Work out an unknown protobuf protocol from a capture, and write a profile that decodes it.

    It finds the services, and for each its carrier, its framing and its types. With no --proto,
    it also writes a schema, whose fields you can rename as you come to understand them. SOURCE is
    a capture in one or several files, '-' for a pipe, or an interface.

    \b
    Examples:
      netkit learn game.pcap --out game
      netkit learn game.pcap --out game --proto game.proto
      netkit learn office.pcap --out game --protocol udp:7777
      netkit learn eth0 --out game --duration 1m
      netkit learn https.pcap --out game --tls-keylog keys.log
    """
    screen, schemas = Screen(json=as_json), Sources(protos, proto_paths, descriptor_sets)
    selection = selection_of(protocol_requests, where)
    refuse_existing(Path(out), schemas, force=force)  # before a capture that cannot be repeated
    with (
        sources.whole_capture(screen, source) as (capture, ending),
        progress(screen, after=1.0, beside_output=False) as update,
    ):
        result = learn(
            capture, schemas, Path(out), force=force, progress=update, selection=selection
        )
    key_log = click.get_current_context().params["tls_keylog"]
    key_option = ["--tls-keylog", key_log] if key_log else []
    words = ["netkit", "decode", *source.names, "--profile", str(Path(out, PROFILE)), *key_option]
    show_learning(screen, result, command_line(words))
    for remark in result.remarks:
        screen.warning(remark)
    if ending := result.damage or ending:
        raise ending
    if not result.files:
        raise NegativeAnswerError("no protocol was learnt, so nothing is written")
