from collections.abc import Sequence
from pathlib import Path

import click

from netkit.capture.key_log import KeyLog
from netkit.capture.source import CaptureSource
from netkit.cli import options
from netkit.cli.options import profiles
from netkit.errors import NegativeAnswerError
from netkit.net.system.shell import command_line
from netkit.output.commands.learn import show_learning
from netkit.output.progress import progress
from netkit.output.screen import Screen
from netkit.profile.config import Sources
from netkit.tools.learn import PROFILE, learn


@click.command("learn")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=options.FILE)
@click.option(
    "--out",
    metavar="DIR",
    required=True,
    type=options.FILE,
    help="Write the profile in this folder.",
)
@click.option("--force", is_flag=True, help="Replace existing files.")
@profiles.schema_options
@options.tls_keylog
@options.json
def command(
    files: Sequence[str],
    out: str,
    force: bool,
    protos: Sequence[str],
    proto_paths: Sequence[str],
    descriptor_sets: Sequence[str],
    tls_keylog: str | None,
    as_json: bool,
) -> None:
    """Work out an unknown protobuf protocol from a capture, and write a profile that decodes it.

    It finds the services, and for each its carrier, its framing and its types. With no --proto,
    it also writes a schema, whose fields you can rename as you come to understand them.

    \b
    Examples:
      netkit learn game.pcap --out game
      netkit learn game.pcap --out game --proto game.proto
      netkit learn https.pcap --out game --tls-keylog keys.log
    """
    screen, keys = Screen(json=as_json), KeyLog(tls_keylog)
    sources = Sources(protos, proto_paths, descriptor_sets)
    with (
        CaptureSource(files, keys, copies_pipes=True) as source,
        progress(screen, after=1.0, beside_output=False) as update,
    ):
        result = learn(source, sources, Path(out), force=force, progress=update)
    key_option = ["--tls-keylog", tls_keylog] if tls_keylog else []
    words = ["netkit", "decode", *files, "--profile", str(Path(out, PROFILE)), *key_option]
    show_learning(screen, result, command_line(words))
    for remark in result.remarks:
        screen.warning(remark)
    if result.damage is not None:
        raise result.damage
    if not result.files:
        raise NegativeAnswerError("no protocol was learnt, so nothing is written")
