from collections.abc import Sequence
from math import inf

import click

from netkit.capture.source import CaptureSource
from netkit.cli import options
from netkit.cli.options import profiles, tls
from netkit.engine.target import Access, Target, parse_target, split_address
from netkit.errors import NegativeAnswerError, UsageError
from netkit.net.poller import Poller
from netkit.net.transports.sockets import Traffic
from netkit.output.messages import MessageView, message_view
from netkit.output.progress import progress
from netkit.output.replay import show_tally
from netkit.output.screen import Screen
from netkit.protocol import Protocol
from netkit.tools.replay import Replay, ReplayCounts
from netkit.tools.replay.credentials import connections_with_credentials, filter_for
from netkit.tools.replay.plan import Pace, ReplayPlan
from netkit.tools.replay.senders import Sender


@click.command("replay")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=options.FILE)
@click.option(
    "--to",
    "target_text",
    metavar="TARGET",
    required=True,
    help="Where to send. The capture's own addresses are never used.",
)
@click.option(
    "--from",
    "sender_texts",
    metavar="ADDR[:PORT]",
    multiple=True,
    help="Replay this sender; may be repeated.  [default: the clients]",
)
@click.option(
    "--adapt",
    is_flag=True,
    help="Use the ids, rooms and cards that the live server hands out.",
)
@options.speed
@click.option("--topspeed", is_flag=True, help="Send as fast as possible.")
@click.option("--max-gap", type=options.Duration(), help="Shorten longer silences to this.")
@click.option("--loop", "loops", type=options.COUNT, default=1, help="Play it this many times.")
@click.option(
    "-W",
    "--wait",
    type=options.Duration(),
    default="500ms",
    show_default=True,
    help="How long to wait for the last reply.",
)
@click.option(
    "--intrusive", is_flag=True, help="Also send what is known to crash a web game's server."
)
@click.option(
    "--send-credentials", is_flag=True, help="Send recorded cookies and logins to another host too."
)
@click.option("--dry-run", is_flag=True, help="Show what would be sent, and send nothing.")
@click.option("--all", "show_all", is_flag=True, help="Show every message sent and received.")
@options.where
@profiles.own_game
@tls.tls_and_broker
@options.secrets
@options.tree
@options.json
def command(
    files: Sequence[str],
    target_text: str,
    sender_texts: Sequence[str],
    adapt: bool,
    speed: float | None,
    topspeed: bool,
    max_gap: float | None,
    loops: int,
    wait: float,
    intrusive: bool,
    send_credentials: bool,
    dry_run: bool,
    show_all: bool,
    where: str | None,
    own: Protocol | None,
    show_secrets: bool,
    verbose: bool,
    access: Access,
    as_json: bool,
) -> None:
    """Send a capture's payloads again, byte for byte and with their timing.

    Each recorded sender gets an ordinary socket of its own, so this needs no privilege. A web
    client's conversation is made afresh, on new connections.

    \b
    Examples:
      netkit replay game.pcap --to 127.0.0.1:41000 --dry-run
      netkit replay game.pcap --to 127.0.0.1:41000 --adapt
      netkit replay game.pcap --to 127.0.0.1:41000 --from 10.0.0.12 --speed 4
      netkit replay tcp.pcap --to tcp://127.0.0.1:7000 --where 'dst_port == 7000'
      netkit replay duxit.pcap --to duxit://127.0.0.1 --adapt
    """
    if topspeed and speed is not None:
        raise click.UsageError("Give --speed or --topspeed, not both.")
    screen = Screen(json=as_json)
    view = message_view(screen, verbose=verbose)
    target = parse_target(target_text, own, access)
    senders = [_parse_sender(text) for text in sender_texts]
    pace = Pace(inf if topspeed else speed or 1.0, options.or_forever(max_gap), loops)

    if intrusive and not target.is_web:
        raise click.UsageError("--intrusive is for a web game; other payloads are all sent.")

    credentials = None if send_credentials or target.transport != "tcp" else filter_for(target)
    with CaptureSource(files, copies_pipes=True) as recording:
        if target.is_web:
            from netkit.cli.replay_web import replay_conversations
            from netkit.tools.web.script import WebScript

            matches = profiles.filter_for(where, target.protocols)
            conversations = WebScript(
                recording,
                target,
                senders,
                matches,
                intrusive=intrusive,
                shows_secrets=show_secrets,
                credentials=credentials,
            )
            shown = view if show_all or verbose or dry_run else None
            replay_conversations(
                screen, shown, conversations, pace, wait, adapt=adapt, dry_run=dry_run
            )
            return
        if target.protocol.lacks_type:
            from netkit.engine.sampling import settle_type

            own, _ = settle_type(target.protocol, recording.batches(), screen.hint, is_live=False)
            target = parse_target(target_text, own)
        is_plain = credentials and target.protocol.name == "raw"
        withheld = (
            connections_with_credentials(recording, credentials) if credentials and is_plain else ()
        )
        script = ReplayPlan(
            recording,
            target,
            senders,
            pace,
            profiles.filter_for(where, [target.protocol]),
            withheld=withheld,
            shows_secrets=show_secrets,
        )
        for remark in script.remarks:
            screen.warning(remark)
        if dry_run:
            if adapt:
                screen.hint("shown as recorded: what --adapt changes depends on the live server")
            _rehearse(screen, view, script)
        else:
            _perform(
                screen,
                view if show_all or verbose else None,
                script,
                target,
                adapt,
                wait,
                show_secrets,
            )
        if script.damage:
            raise script.damage


def _rehearse(screen: Screen, view: MessageView, script: ReplayPlan) -> None:
    tally = ReplayCounts(script.sender_count, skipped=script.skipped)
    for cue in script.cues():
        view.show(cue.messages)
        tally.seconds = cue.at
        tally.sent += not cue.packet.ends_stream
    show_tally(screen, tally, None, dry_run=True)


def _perform(
    screen: Screen,
    view: MessageView | None,
    script: ReplayPlan,
    target: Target,
    adapt: bool,
    wait: float,
    shows_secrets: bool,
) -> None:
    decoder = target.protocol.decoder()
    with Replay(script, target, adapt=adapt) as replay, Poller() as poller:
        decoder.note_server_port(replay.server.endpoint.port)
        try:
            with progress(screen, beside_output=adapt or view is not None) as update:
                for item in replay.run(wait, poller):
                    if not isinstance(item, Traffic):
                        screen.event(item)
                    elif view is not None:
                        messages = decoder.decode(item.packet)
                        for message in messages if shows_secrets else ():
                            message.reveal_secrets()
                        view.show(messages)
                    update(
                        f"{replay.cues_done} of {script.length}", replay.cues_done / script.length
                    )
        finally:
            show_tally(screen, replay.tally, None, dry_run=False)
    if poller.stop_requested:
        raise KeyboardInterrupt
    if replay.tally.failures:
        raise NegativeAnswerError("; ".join(replay.tally.failures))


def _parse_sender(text: str) -> Sender:
    try:
        return Sender(*split_address(text))
    except ValueError as error:
        raise UsageError(f"bad --from '{text}': {error}; write ADDR or ADDR:PORT") from None
