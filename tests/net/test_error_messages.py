import errno

import pytest

from netkit.net.failures import explain
from netkit.net.system.capturing import permission_advice


@pytest.mark.parametrize(
    ("platform", "fix"),
    [("linux", "sudo tcpdump -i en0"), ("darwin", "ChmodBPF"), ("win32", "Npcap")],
)
def test_each_system_gets_its_own_fix_for_capture_permission(platform, fix):
    assert fix in permission_advice("en0", platform)


@pytest.mark.parametrize(
    ("number", "platform", "words"),
    [
        (errno.ECONNREFUSED, "linux", "port closed"),
        (errno.ECONNRESET, "win32", "closed the connection"),
        (errno.ENETUNREACH, "linux", "no route"),
        (errno.EHOSTUNREACH, "linux", "no route"),
        (errno.EHOSTUNREACH, "darwin", "Local Network"),
    ],
)
def test_socket_errors_in_the_users_terms(number, platform, words):
    assert words in explain(OSError(number, "x"), platform)
