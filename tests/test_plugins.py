"""The plug-in of docs/reference/adding-a-protocol.md, built and installed outside the checkout."""

import re
import struct
import subprocess
import sys

import pytest

from tests.support.captures import datagram, save
from tests.support.needs import CAPTURES, ROOT
from tests.support.peers import Responder, run_node
from tests.support.web_servers import mosquitto, serve_echo

PAGE = (ROOT / "docs/reference/adding-a-protocol.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def install(folder, name, code, class_name):
    """What pip would leave, without the wait."""
    (info := folder / "plugin-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: plugin\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[netkit.protocols]\n{name} = plugin:{class_name}\n")
    (folder / "plugin.py").write_text(code)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder into which pip has installed the package."""
    package, site = tmp_path_factory.mktemp("knock"), tmp_path_factory.mktemp("site")
    (package / "pyproject.toml").write_text(blocks("toml")[0])
    (package / "knock.py").write_text(blocks("python")[0])
    options = ["--no-index", "--no-build-isolation", "--target", site]
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", *options, package], check=True)
    return site


@pytest.fixture
def netkit(local, site):
    return lambda command: local.run(command, env={"PYTHONPATH": str(site)})


@pytest.fixture
def server(local):
    return "knock://" + run_node(local, Responder(lambda knock: [(0, b"KN\x01" + knock[3:])]))


@pytest.fixture
def capture(tmp_path):
    knocks = [datagram(struct.pack("!2sBI", b"KN", 0, number)) for number in (1, 2)]
    return save(tmp_path / "knock.pcap", knocks)


def test_decode(netkit, capture):
    assert netkit(f"decode {capture} --where 'number == 2'").out.endswith("knock knock #2\n")


def test_stats(netkit, capture):
    assert "knock" in netkit(f"stats {capture}").out


def test_watch(netkit, capture):
    assert netkit(f"watch {capture}").code == 0


def test_ping(netkit, server):
    assert "2 received" in netkit(f"ping {server} -c2 -i10ms -W10s").out


def test_send(netkit, server):
    assert "answer #7" in netkit(f"""send {server} knock --data '{{"number": 7}}' -W 10s""").out


def test_run(netkit, server, tmp_path):
    steps = "{send: knock, fields: {number: 7}}, {expect: answer, within: 10}, {expect_no: knock}"
    (script := tmp_path / "s.yaml").write_text(f"steps: [{steps}]")
    assert netkit(f"run {script} --target {server}").code == 0


def test_replay(netkit, server, capture):
    assert "2 replies" in netkit(f"replay {capture} --to {server} -W2s").out


CARRIED = {
    "websocket": ("WebSocket", {"path": "/ws"}),
    "http": ("Http", {"path": "/body"}),
    "mqtt": ("Mqtt", {"topic": "knocks", "subscribe": "knocks"}),
}


@pytest.mark.parametrize("carrier", CARRIED)
def test_the_live_verbs_on_a_carrier(request, tmp_path, carrier):
    """Each server echoes, so a knock is answered by a knock."""
    class_name, route = CARRIED[carrier]
    beginning = blocks("python")[1].replace("WebSocket", class_name).replace("websocket", carrier)
    code = blocks("python")[0].replace(
        'class Knock(PlainProtocol, Pingable):\n    name = "knock"\n',
        beginning.replace('{"path": "/ws"}', repr(route)),
    )
    install(tmp_path, "knock", code[: code.rindex("    def pinger")], "Knock")
    if carrier == "mqtt":
        host, port = request.getfixturevalue("lan").host(), 1883
        mosquitto(host, tmp_path)
    else:
        port = serve_echo(host := request.getfixturevalue("local"))
    target, saved = f"knock://127.0.0.1:{port}", tmp_path / "sent.pcap"
    steps = "{send: knock, fields: {number: 7}}, {expect: knock, within: 10}, {expect_no: answer}"
    (script := tmp_path / "s.yaml").write_text(f"steps: [{steps}]")

    def netkit(command):
        result = host.run(command, env={"PYTHONPATH": str(tmp_path)})
        assert result.code == 0, result.err
        return result.out

    sent = netkit(f"""send {target} knock --data '{{"number": 7}}' -W 2s --write {saved}""")
    assert sent.count("knock #7") == 2
    assert "2 received" in netkit(f"ping {target} -c2 -i10ms -W10s")
    assert "FAIL" not in netkit(f"run {script} --target {target}")
    assert netkit(f"decode {saved} --where 'number == 7'").count("knock #7") == 2
    assert "knock #7" in netkit(f"replay {saved} --to {target} -W2s -v")


def test_a_verb_that_it_does_not_offer_says_so(netkit, server):
    assert netkit(f"check {server}").code == 2
    assert netkit(f"watch {server}").is_one_line_error(2, "knock has no way to join and watch")


@pytest.mark.parametrize(
    ("name", "code", "reason"),
    [
        ("bad", "raise RuntimeError('two\\nlines')", "RuntimeError"),
        ("bad", "import sys; sys.exit(3)", "SystemExit"),
        ("bad", "def (", "SyntaxError"),
        ("bad", "Bad = dict", "not a netkit.protocol.Protocol"),
        ("bad", "from netkit.protocol import Protocol as Bad", "abstract"),
        (
            "bad",
            "from netkit.carriers.raw import Raw\nclass Bad(Raw): name, over = 'bad', ('smoke',)",
            "'smoke', which is no carrier",
        ),
        ("snake", "from netkit.games.snake import Snake as Bad", "another protocol has that name"),
    ],
)
def test_a_broken_plugin_gives_one_line_and_the_rest_works(local, tmp_path, name, code, reason):
    install(tmp_path, name, code, "Bad")
    result = local.run(f"decode {CAPTURES}/hpw-game.pcap -c 1", env={"PYTHONPATH": str(tmp_path)})
    assert result.is_one_line_error(0, f"plug-in '{name}' is left out")
    assert reason in result.err
    assert "hpw" in result.out
