"""Each command that the manual shows with no output, run on a LAN like the one it supposes."""

import os
import re
import select
import shlex
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from netkit.games.snake.codec import schema
from tests.support.hosts import ENVIRONMENT, TIME_LIMIT
from tests.support.needs import CAPTURES, ROOT
from tests.support.schemas import ORBIT
from tests.support.web_servers import certificate, serve_beadgame

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
DATA = ROOT / "tests/carriers/data"
FILES = {
    "captures": CAPTURES,
    "docs": ROOT / "docs",
    "game.pcap": CAPTURES / "snake-game.pcap",
    "game.proto": Path(schema.__file__).with_name("modern.proto"),
    "move.proto": ROOT / "tests/profile/data/move.proto",
    "orbit.proto": ORBIT / "orbit.proto",
    "keys.log": DATA / "tls/aes-128-gcm.keylog",
    # Recorded for netkit on loopback, with grpcio at both ends.
    "calls.pcap": DATA / "arena.pcap",
    "arena.proto": DATA / "arena.proto",
}
LOGIN = '\n[session]\nlogin = [{send = "hello"}, {expect = "ship"}]\n'
NEEDS_OWN_HOST = r"netkit (serve|proxy|doctor --listen|replay .*239\.192)"


def commands():
    """The commands for each carrier, and the keyboard, have tests of their own."""
    texts = [page.read_text() for page in PAGES if page.name != "own-protocol.md"]
    blocks = [block for text in texts for block in re.findall(r"```sh\n(.*?)```", text, re.DOTALL)]
    lines = [line for block in blocks for line in block.splitlines()]
    lines += re.findall(r"`(netkit \w[^`]*)`", texts[0])
    shown = (line.partition("  #")[0].strip() for line in lines if line.startswith("netkit "))
    return [line for line in dict.fromkeys(shown) if "--keys" not in line]


def try_out(host, command, folder):
    """Until it first says something, by when it has accepted its arguments."""
    folder.mkdir()
    for name, source in FILES.items():
        (folder / name).symlink_to(source)
    (folder / "game.toml").write_text((ORBIT / "orbit.toml").read_text() + LOGIN)
    if "me.pem" in command:
        certificate(folder).rename(folder / "me.pem")
        (folder / "key.pem").rename(folder / "me.key")
    if "--baseline known.json" in command:
        earlier = host.run("check --json", CAPTURES / "snake-probe.pcap")
        (folder / "known.json").write_text(earlier.out)
    (folder / "join.json").write_text('{"player_name": "Ann"}')
    if command.startswith("netkit replay"):
        command += " --all"  # or it says nothing until the end of the capture
    with subprocess.Popen(
        [*host.prefix, "sh", "-c", f"exec {sys.executable} -m {command}"],
        cwd=folder,
        env=ENVIRONMENT | {"PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            # Redirecting closes the pipe at once, which is no sign that netkit has started.
            is_redirected = ">" in shlex.split(command)
            pipes = [process.stderr] if is_redirected else [process.stdout, process.stderr]
            select.select(pipes, [], [], TIME_LIMIT)
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.3)
            process.send_signal(signal.SIGINT)
            _, complaint = process.communicate(timeout=TIME_LIMIT)
        finally:
            process.kill()
    is_refused = process.returncode in (2, 3)
    return f"{command}: {complaint}" if is_refused or "Traceback" in complaint else None


def test_the_manuals_commands_are_accepted_and_run(lan, tmp_path):
    here, there = (
        lan.host(eth0="192.168.1.10/24", wlan0="192.168.2.10/24"),
        lan.host(eth0="192.168.1.20/24"),
    )
    there.serve("snake --bind 0.0.0.0:41000")
    for game in ("snake --port 41000", "hpw", "duxit", "cinemania"):
        here.serve(game)
    serve_beadgame(here, "--port 9487")
    shown = commands()
    hosts = [
        lan.host(eth0=f"192.168.1.{100 + number}/24") if re.match(NEEDS_OWN_HOST, command) else here
        for number, command in enumerate(shown)
    ]
    folders = [tmp_path / str(number) for number in range(len(shown))]
    with ThreadPoolExecutor(4) as pool:
        failures = "\n".join(filter(None, pool.map(try_out, hosts, shown, folders)))
    assert not failures, failures
    assert len(shown) > 60
