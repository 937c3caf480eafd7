"""Fixtures for testing a game server. pytest loads this by itself, so it imports little."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from netkit.api import Client


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("netkit")
    group.addoption("--netkit-target", metavar="TARGET", help="the game server to test")
    group.addoption("--netkit-profile", metavar="GAME.toml", help="the profile of your own game")
    group.addoption("--netkit-broker", metavar="TARGET", help="the game's MQTT broker")


@pytest.fixture
def netkit_target(request: pytest.FixtureRequest) -> str:
    """The server under test. Override this with a fixture that starts yours."""
    target: str | None = request.config.getoption("--netkit-target")
    if target is None:
        pytest.fail("give --netkit-target, or define a netkit_target fixture", pytrace=False)
    return target


@pytest.fixture
def netkit_connect(
    netkit_target: str, request: pytest.FixtureRequest
) -> Iterator[Callable[[], "Client"]]:
    """Makes clients, which leave the game when the test ends."""
    from netkit.api import connect

    profile, broker = map(request.config.getoption, ("--netkit-profile", "--netkit-broker"))
    with ExitStack() as stack:
        yield lambda: stack.enter_context(connect(netkit_target, profile=profile, broker=broker))


@pytest.fixture
def netkit_client(netkit_connect: Callable[[], "Client"]) -> "Client":
    """One client."""
    return netkit_connect()


@pytest.fixture
def netkit_check(netkit_target: str, request: pytest.FixtureRequest) -> Callable[..., None]:
    """Runs the conformance rules on the server, and fails the test with any that it breaks."""
    from netkit.api import check_server
    from netkit.output.escape import printable

    def check(**options: Any) -> None:
        options.setdefault("broker", request.config.getoption("--netkit-broker"))
        verdicts = check_server(netkit_target, **options)
        failures = [str(each) for each in verdicts if each.is_new_failure]
        output = [line for each in verdicts for line in each.output]
        if failures:
            pytest.fail("\n".join(map(printable, failures + output)), pytrace=False)

    return check
