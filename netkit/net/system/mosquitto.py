"""A private broker, for as long as a server needs one."""

import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from netkit.errors import CannotRunError
from netkit.message import Endpoint
from netkit.net.system.programs import find_program

USUAL_PORT = 1883

_HOST = "127.0.0.1"
_START_TIME = 10.0
_INSTALL = {
    "darwin": "brew install mosquitto",
    "win32": "winget install EclipseFoundation.Mosquitto",
}


@contextmanager
def private_broker() -> Iterator[Endpoint]:
    """Run mosquitto on loopback, and on MQTT's usual port if that is free."""
    program = find_program("mosquitto")
    if program is None:
        install = _INSTALL.get(sys.platform, "sudo apt install mosquitto")
        raise CannotRunError(
            f"mosquitto was not found; install it ({install}), or name a broker with --broker"
        )
    last_log_line = ""
    with TemporaryDirectory(prefix="netkit-") as folder:
        settings, log = Path(folder, "mosquitto.conf"), Path(folder, "log")
        command = [sys.executable, "-I", "-S", "-c", _SUPERVISOR, program, "-c", str(settings)]
        for port in filter(None, map(_free_port, (USUAL_PORT, 0))):
            settings.write_text(_SETTINGS.format(port=port, host=_HOST))
            with (
                log.open("wb") as out,
                subprocess.Popen(command, stdin=subprocess.PIPE, stdout=out, stderr=out) as broker,
            ):
                if _comes_up(broker, log):
                    yield Endpoint.of(_HOST, port)
                    return
            last_log_line = log.read_text(errors="replace").strip().rpartition("\n")[2]
    raise CannotRunError(f"mosquitto did not start: {last_log_line}")


_SETTINGS = """\
listener {port} {host}
allow_anonymous true
max_connections 1000
max_packet_size 1048576
memory_limit 268435456
connection_messages false
log_type error
log_type information
set_tcp_nodelay true
"""


# This runs mosquitto until its own stdin closes, which tells every system that netkit is done or
# was killed. Linux's parent-death signal is cleared when mosquitto gives up root.
_SUPERVISOR = """\
import os, signal, subprocess, sys, threading
broker = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)
for name in {"SIGINT", "SIGTERM", "SIGHUP"} & set(dir(signal)):
    signal.signal(getattr(signal, name), lambda *_: broker.terminate())
threading.Thread(target=lambda: (os.read(0, 1), broker.terminate()), daemon=True).start()
os._exit(broker.wait() != 0)
"""


def _comes_up(process: "subprocess.Popen[bytes]", log: Path) -> bool:
    deadline = time.perf_counter() + _START_TIME
    while process.poll() is None and time.perf_counter() < deadline:
        if b" running" in log.read_bytes():
            return True
        time.sleep(0.01)
    return False


def _free_port(preferred: int) -> int | None:
    with suppress(OSError), socket.create_server((_HOST, preferred)) as sock:
        return int(sock.getsockname()[1])
    return None
