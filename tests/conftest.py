import compileall
import gc
import io
import signal
import sys

import psutil
import pytest
from hypothesis import settings

from tests.support.hosts import Host, Lan
from tests.support.needs import ROOT

LONGEST = ("test_manual_commands.py", "test_failing_servers.py")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# A shell's background job ignores these, and so would every command that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)
if hasattr(signal, "SIGQUIT"):
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
if sys.platform == "win32":  # the tests' files are UTF-8, and pathlib would use the code page
    io.text_encoding = lambda encoding, *_: encoding or "utf-8"


def pytest_configure():
    # As pip does on installing. Under PYTHONDONTWRITEBYTECODE, every command would compile anew.
    compileall.compile_dir(ROOT / "netkit", quiet=2)
    gc.set_threshold(40_000)  # as the command line does


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks all the tests and their parameters


def pytest_collection_modifyitems(items):
    """The longest tests go first, so that no worker is left to run them alone at the end."""
    items.sort(key=lambda item: item.path.name not in LONGEST)


@pytest.fixture(autouse=True)
def only_loopback_in_process(monkeypatch):
    """Code called directly by a test can find no interface but loopback to send on."""
    addresses = psutil.net_if_addrs()
    names = {name for name, own in addresses.items() if "127.0.0.1" in (a.address for a in own)}
    loopback = {name: status for name, status in psutil.net_if_stats().items() if name in names}
    monkeypatch.setattr(psutil, "net_if_stats", lambda: loopback)


@pytest.fixture
def local():
    """This machine, for commands that stay on loopback."""
    with Host() as host:
        yield host


@pytest.fixture
def lan():
    """Hosts in network namespaces, with no link to this machine's own interfaces."""
    with Lan() as network:
        yield network


@pytest.fixture
def isolated(lan):
    """A namespace in which the test itself runs too, for other people's servers."""
    host = lan.host()
    host.enter()
    return host
