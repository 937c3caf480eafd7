"""Two doctors and no game, on LANs that are each broken in one way."""

import socket
import time

import pytest

from tests.support.hosts import drain
from tests.support.lans import (
    CLIENT,
    LISTENER,
    across_a_router,
    add_adapter,
    apply_fix,
    causes,
    deliveries,
    neighbours,
    record_of,
)

HEALTHY = "pass pass, pass pass, pass pass"


def first_cause(pair, check, cells):
    pair.listen()
    result = pair.run_doctor()
    assert result.code == 1, result
    assert causes(result)[0]["check"] == check, result
    assert deliveries(result) == cells, result
    return result, causes(result)[0]


def test_a_healthy_lan_has_no_fault_and_a_running_game_loses_nothing(lan):
    pair = neighbours(lan)
    game = pair.listener.socket(port=None)
    game.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    game.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**20)
    game.bind(("0.0.0.0", 49099))
    snake = pair.client.serve("snake --bind 0.0.0.0")
    listener = pair.listen()
    doctor = pair.client.start(f"doctor {LISTENER} --json --protocol snake")
    player, moves, heard = pair.client.socket(CLIENT), [], []
    while doctor.popen.poll() is None and len(moves) < 3000:
        moves.append(b"move %d" % len(moves))
        player.sendto(moves[-1], (LISTENER, 49099))
        heard += drain(game)
        time.sleep(0.01)
    result = doctor.finish()

    assert result.code == 0
    assert [(each["check"], each["verdict"]) for each in causes(result)] == [("no_game", "warn")]
    assert deliveries(result) == HEALTHY
    assert record_of(result, "hops")["routers"] == 0
    assert record_of(result, "rtt")["median_ms"] > 0
    size = record_of(result, "size")
    assert size["largest_unfragmented"] == 1472
    assert size["largest_fragmented"] == 65507
    assert [data for data, _ in heard + drain(game)] == moves
    found = pair.listener.run("discover --json --protocol snake").records
    assert [each["target"] for each in found] == [snake.target]
    assert (
        f"{CLIENT} called; its one-to-one traffic, broadcast, multicast" in listener.interrupt().out
    )


def test_multicast_dropped(lan):
    pair = neighbours(lan)
    lan.filter("ip daddr 224.0.0.0/4 drop")
    first_cause(pair, "multicast_dropped", "pass pass, pass pass, fail fail")


def test_broadcast_dropped(lan):
    pair = neighbours(lan)
    lan.filter("ether daddr ff:ff:ff:ff:ff:ff ip protocol udp drop")
    first_cause(pair, "broadcast_dropped", "pass pass, fail fail, pass pass")


def test_inbound_blocked_at_the_listener_and_then_mended(lan):
    pair = neighbours(lan)
    pair.listener.firewall("input", "meta l4proto udp drop")
    _, cause = first_cause(pair, "inbound_blocked", "fail unknown, fail pass, fail pass")
    assert f"on {LISTENER}" in cause["detail"]
    apply_fix(pair.listener, cause)
    assert deliveries(pair.run_doctor()) == HEALTHY


def test_inbound_blocked_at_the_client_by_a_firewall_that_admits_replies(lan):
    pair = neighbours(lan)
    pair.client.firewall("input", "ct state established accept; drop")
    _, cause = first_cause(pair, "inbound_blocked", "pass fail, pass fail, pass fail")
    assert "on this machine" in cause["detail"]


def test_inbound_blocked_at_the_client_altogether(lan):
    pair = neighbours(lan)
    pair.client.firewall("input", "meta l4proto udp drop")
    pair.listen()
    assert causes(pair.run_doctor())[0]["check"] == "inbound_blocked"


def test_the_group_routed_to_a_vpn(lan):
    pair = neighbours(lan)
    add_adapter(pair.listener, "ham0", "25.1.2.3/8")
    pair.listener.shell("ip route add 224.0.0.0/4 dev ham0")
    _, cause = first_cause(pair, "wrong_route", "pass pass, pass pass, fail fail")
    assert "ham0 (Hamachi)" in cause["detail"]


def test_no_default_route_and_then_mended_under_a_running_listener(lan):
    pair = neighbours(lan)
    pair.listener.shell("ip route del default")
    _, cause = first_cause(pair, "no_route", "pass pass, pass fail, fail fail")
    apply_fix(pair.listener, cause)
    assert deliveries(pair.run_doctor()) == HEALTHY


def test_different_subnets_behind_a_router(lan):
    pair = across_a_router(lan)
    result, _ = first_cause(pair, "different_subnets", "pass pass, fail fail, fail fail")
    assert record_of(result, "hops")["routers"] == 1


def test_mismatched_netmasks_that_leave_the_listener_unroutable(lan):
    pair = neighbours(lan, "10.1.0.2/24", "10.1.1.3/16")
    _, cause = first_cause(pair, "netmask", "fail pass, pass pass, pass pass")
    apply_fix(pair.client, cause)
    assert pair.client.shell("ip route get 10.1.1.3").startswith("10.1.1.3 dev eth0")


def test_a_small_mtu_with_fragments_dropped(lan):
    pair = neighbours(lan)
    for host in pair.hosts:
        host.shell("ip link set eth0 mtu 1200")
    lan.filter("ip frag-off & 0x3fff != 0 drop")
    size = record_of(first_cause(pair, "mtu", HEALTHY)[0], "size")
    assert size["largest_unfragmented"] == 1172
    assert size["largest_fragmented"] == 1172


def test_one_way_loss(lan):
    pair = neighbours(lan)
    lan.filter(f"ip saddr {CLIENT} ip protocol udp numgen random mod 100 < 30 drop")
    pair.listen()
    result = pair.run_doctor()
    assert causes(result)[0]["check"] == "loss", result
    outward, inward = (r["loss_percent"] for r in result.records if r["check"] == "unicast")
    assert outward == pytest.approx(30, abs=18)
    assert inward == 0


def test_a_port_already_taken(lan):
    pair = neighbours(lan)
    pair.listener.socket("0.0.0.0", 9192)
    _, cause = first_cause(pair, "port", HEALTHY)
    assert f"9192 (snake) on {LISTENER} is held by" in cause["detail"]


def test_no_listener_is_no_cause(lan):
    result = neighbours(lan).run_doctor()
    assert result.code == 1
    assert [each["check"] for each in causes(result)] == ["no_game"]


def test_a_watch_finds_no_loss_where_there_is_none(lan):
    pair = neighbours(lan)
    pair.listen()
    result = pair.run_doctor("--watch --duration 6s")
    assert {each["loss_percent"] for each in result.records if "loss_percent" in each} == {0}


def test_watch_catches_multicast_that_stops(lan):
    pair = neighbours(lan)
    pair.listen()
    watch = pair.client.start(f"doctor {LISTENER} --watch --json")
    watch.await_line('"check":"multicast","verdict":"pass"')
    lan.filter("ip daddr 224.0.0.0/4 drop")
    watch.await_line('"check":"multicast","verdict":"fail"')
    result = watch.interrupt()
    assert result.code == 1
    assert causes(result)[0]["check"] == "multicast_stopped"
    assert "querier" in causes(result)[0]["advice"]
