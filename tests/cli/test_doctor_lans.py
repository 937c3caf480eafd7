"""Two machines, on LANs that are each broken in one way."""

import socket
import time

import pytest

from tests.support.hosts import drain
from tests.support.lans import (
    CALLER,
    LISTENER,
    across_a_router,
    add_adapter,
    apply_fix,
    causes,
    matrix,
    neighbours,
    record_of,
)

HEALTHY = "pass pass, pass pass, pass pass"


def first_cause(pair, check, cells):
    pair.listen()
    result = pair.examine()
    assert result.code == 1, result
    assert causes(result)[0]["check"] == check, result
    assert matrix(result) == cells, result
    return result, causes(result)[0]


def test_a_healthy_lan_has_no_fault_and_a_running_game_loses_nothing(lan):
    pair = neighbours(lan)
    game = pair.listener.socket(port=None)
    game.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    game.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**20)
    game.bind(("0.0.0.0", 49099))
    snake = pair.caller.serve("snake --bind 0.0.0.0")
    listener = pair.listen()
    examination = pair.caller.start(f"doctor {LISTENER} --json")
    player, moves, heard = pair.caller.socket(CALLER), [], []
    while examination.popen.poll() is None and len(moves) < 3000:
        moves.append(b"move %d" % len(moves))
        player.sendto(moves[-1], (LISTENER, 49099))
        heard += drain(game)
        time.sleep(0.01)
    result = examination.finish()

    assert result.code == 0
    assert causes(result) == []
    assert matrix(result) == HEALTHY
    assert record_of(result, "hops")["routers"] == 0
    assert record_of(result, "rtt")["median_ms"] > 0
    size = record_of(result, "size")
    assert size["largest_unfragmented"] == 1472
    assert size["largest_fragmented"] == 65507
    assert [data for data, _ in heard + drain(game) if data.startswith(b"move")] == moves
    assert [lane["port"] for lane in record_of(result, "unicast")["lanes"]].count(49099) == 0
    found = pair.listener.run("discover --json --protocol snake").records
    assert [each["target"] for each in found] == [snake.target]
    assert f"{CALLER} called; its unicast, broadcast, multicast" in listener.interrupt().out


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
    assert matrix(pair.examine()) == HEALTHY


def test_inbound_blocked_at_the_caller_by_a_firewall_that_admits_replies(lan):
    pair = neighbours(lan)
    pair.caller.firewall("input", "ct state established accept; drop")
    _, cause = first_cause(pair, "inbound_blocked", "pass fail, pass fail, pass fail")
    assert "on this machine" in cause["detail"]


def test_inbound_blocked_at_the_caller_altogether(lan):
    pair = neighbours(lan)
    pair.caller.firewall("input", "meta l4proto udp drop")
    first_cause(pair, "inbound_blocked", "unknown fail, unknown fail, unknown fail")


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
    assert matrix(pair.examine()) == HEALTHY


def test_different_subnets_behind_a_router(lan):
    pair = across_a_router(lan)
    result, _ = first_cause(pair, "different_subnets", "pass pass, fail fail, fail fail")
    assert record_of(result, "hops")["routers"] == 1


def test_mismatched_netmasks_that_leave_the_listener_unroutable(lan):
    pair = neighbours(lan, "10.1.0.2/24", "10.1.1.3/16")
    _, cause = first_cause(pair, "netmask", "fail pass, pass pass, pass pass")
    apply_fix(pair.caller, cause)
    assert pair.caller.shell("ip route get 10.1.1.3").startswith("10.1.1.3 dev eth0")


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
    lan.filter(f"ip saddr {CALLER} ip protocol udp numgen random mod 100 < 30 drop")
    pair.listen()
    result = pair.examine()
    assert causes(result)[0]["check"] == "loss", result
    outward, inward = (r["loss_percent"] for r in result.records if r["check"] == "unicast")
    assert outward == pytest.approx(30, abs=18)
    assert inward == 0


def test_a_port_already_taken(lan):
    pair = neighbours(lan)
    pair.listener.socket("0.0.0.0", 9192)
    result, cause = first_cause(pair, "port", HEALTHY)
    assert f"9192 (snake) on {LISTENER} is held by" in cause["detail"]
    assert "239.192.0.4:9192" in record_of(result, "coverage")["detail"]


def test_no_listener(lan):
    result = neighbours(lan).examine()
    assert result.code == 1
    assert causes(result)[0]["check"] == "no_listener"


def test_watch_catches_multicast_that_stops(lan):
    pair = neighbours(lan)
    pair.listen()
    watch = pair.caller.start(f"doctor {LISTENER} --watch --json")
    watch.await_line('"check":"multicast","verdict":"pass"')
    lan.filter("ip daddr 224.0.0.0/4 drop")
    watch.await_line('"check":"multicast","verdict":"fail"')
    result = watch.interrupt()
    assert result.code == 1
    assert causes(result)[0]["check"] == "multicast_stopped"
    assert "querier" in causes(result)[0]["advice"]
