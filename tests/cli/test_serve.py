import json
import signal

from tests.support.hosts import address_of


def test_the_first_line_is_the_target_and_players_are_logged(local):
    server = local.start("serve snake --bots 2 --json")
    target = json.loads(server.await_line())["target"]
    assert target.startswith("snake://127.0.0.1:")
    server.await_line('"bot 2"')
    result = server.interrupt(signal.SIGTERM)
    assert result.code == 0
    assert [event["id"] for event in result.events("join")] == [2, 3]
    assert "--bind 0.0.0.0" in result.err


def test_by_default_the_lan_neither_hears_it_nor_gets_an_answer(lan):
    us, other = lan.host(red="10.1.0.1/24"), lan.host(red="10.1.0.2/24")
    server = us.serve("snake")
    us.start("discover --watch").await_line("appeared")  # which joins the group on red
    assert other.run("discover --query").code == 1
    assert "port closed" in other.run(f"ping -c 1 10.1.0.1:{server.target.rpartition(':')[2]}").err


def test_a_busy_port(local):
    busy = address_of(local.socket())
    assert local.run(f"serve snake --bind {busy}").is_one_line_error(3, "is in use")


def test_an_address_that_is_not_ours(lan):
    assert (
        lan.host()
        .run("serve snake --bind 10.1.0.9")
        .is_one_line_error(3, "not an address of this machine")
    )


def test_open_to_the_lan_its_target_and_its_bots_are_on_the_default_routes_interface(lan):
    host = lan.host(docker0="172.17.0.1/16", red="10.1.0.1/24")
    host.shell("ip route add default via 10.1.0.254")
    server = host.serve("snake --bind 0.0.0.0 --bots 1")
    assert server.target.startswith("snake://10.1.0.1:")
    assert "from 10.1.0.1:" in server.await_line("joined")
