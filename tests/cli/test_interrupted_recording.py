"""A capture that is being written stays readable, however the writing ends."""

import shlex
import signal
import subprocess

import pytest

from tests.support.captures import frames_in
from tests.support.needs import need_program, signals
from tests.support.snake import encode

PORT = 7001
WRITERS = pytest.mark.parametrize(
    "command",
    [
        f"proxy --listen :{PORT} --to 127.0.0.1:7000",
        f"decode --interface lo --bpf 'udp port {PORT}'",
    ],
    ids=["proxy", "decode"],
)


def count_in(path):
    """Both netkit's reader and libpcap must find the file whole."""
    need_program("tcpdump")
    dump = subprocess.run(["tcpdump", "-nqr", path], capture_output=True, text=True, check=True)
    assert len(dump.stdout.splitlines()) == len(frames_in(path))
    return len(frames_in(path))


@WRITERS
@pytest.mark.parametrize("ending", signals("SIGINT", "SIGTERM", "SIGKILL"))
def test_all_that_was_shown_is_there_after_a_signal(lan, tmp_path, command, ending):
    host = lan.host()
    client, _ = host.socket(), host.socket(port=7000)
    process = host.start(f"{command} --write", tmp_path / "out")
    process.await_line("Ctrl-C stops", stream="err")
    for number in range(50):
        client.sendto(encode("ping", number), ("127.0.0.1", PORT))
    process.await_line("ping 49")
    assert process.interrupt(ending).code == (-ending if ending == signal.SIGKILL else 0)
    assert count_in(tmp_path / "out") == 50


@WRITERS
def test_a_full_disk_is_reported_and_leaves_whole_frames(lan, tmp_path, command):
    host, disk = lan.host(), tmp_path / "disk"
    client, _ = host.socket(), host.socket(port=7000)
    disk.mkdir()
    netkit = shlex.join(host.argv(f"{command} --duration 30s --write out")[len(host.prefix) :])
    # `ip netns exec` keeps the mount to itself.
    script = f"mount -t tmpfs -o size=64k none {disk} && cd {disk} && {netkit}"
    process = host.start_program(
        [*host.prefix, "sh", "-c", f"{script}; code=$?; cp out {tmp_path}; exit $code"]
    )
    process.await_line("Ctrl-C stops", stream="err")
    large = encode("error", error_message="x" * 9000)
    client.sendto(large, ("127.0.0.1", PORT))
    process.await_line("error")
    for _ in range(20):
        client.sendto(large, ("127.0.0.1", PORT))
    result = process.finish()
    assert result.code == 3
    assert f"No space left on device, after {count_in(tmp_path / 'out')} frame" in result.err
