import sys

import pytest

from tests.support.hosts import address_of
from tests.support.peers import Responder, run_node
from tests.support.snake import QUIRKS, QuirkyMaster, encode, parse
from tests.support.terminal import Terminal


def acker(*delays_by_probe):
    """Acknowledges the nth probe once for each delay in the nth list."""
    delays = iter(delays_by_probe)
    return Responder(
        lambda ping: [(delay, encode("ack", parse(ping).msg_seq)) for delay in next(delays)]
    )


@pytest.mark.parametrize("quirks", QUIRKS)
def test_quirky_masters_answer_and_come_to_no_harm(local, quirks):
    master = QuirkyMaster(QUIRKS[quirks])
    result = local.run("ping --json -c 3 -i 20ms", run_node(local, master))
    *probes, summary = result.records
    assert [probe["seq"] for probe in probes] == [1, 2, 3]
    assert result.code == 0
    assert summary["received"] == 3
    assert summary["duplicates"] == 0
    assert master.harm == []
    assert bool(summary["remarks"]) == master.quirks.echoes_pings
    assert summary["clock"] == ("kernel" if sys.platform == "linux" else "user")


def test_loss_late_and_duplicate_replies(local):
    address = run_node(local, acker([0.7], [0, 0], [], [0.05], [0]))
    result = local.run("ping --json -c 5 -i 300ms -W 500ms", address)
    *probes, summary = result.records
    rtts = {probe["seq"]: probe["rtt_ms"] for probe in probes}
    assert len(probes) == 5
    assert [seq for seq in sorted(rtts) if rtts[seq] is None] == [1, 3]
    assert rtts[4] >= 50
    counts = [summary[key] for key in ("sent", "received", "loss_percent", "late", "duplicates")]
    assert counts == [5, 3, 40, 1, 1]
    assert result.code == 0


@pytest.mark.parametrize(
    ("threshold", "code"),
    [("--max-loss 50%", 0), ("--max-loss 49", 1), ("--max-rtt 1s", 0), ("--max-rtt 10ms", 1)],
)
def test_thresholds_decide_the_exit_code(local, threshold, code):
    result = local.run(
        f"ping -q -c 2 -i 10ms -W 500ms {threshold}", run_node(local, acker([], [0.02]))
    )
    assert result.code == code
    assert len(result.out.splitlines()) == 2


def test_across_a_lan_by_announcement_by_ipv6_and_with_no_privilege(lan):
    us, other = lan.host(red="10.1.0.1/24 fd00::1/64"), lan.host(red="10.1.0.2/24 fd00::2/64")
    v4, v6 = other.serve("snake --bind 0.0.0.0"), other.serve("snake --bind fd00::2")
    records = us.run(
        "ping -q --json -c 2 -i 10ms snake://10.1.0.2", v6.target, without="all"
    ).records
    assert [(r["target"], r["received"], r["clock"]) for r in records] == [
        (v4.target, 2, "kernel"),
        (v6.target, 2, "kernel"),
    ]
    other.serve("snake --bind 0.0.0.0")
    assert us.run("ping snake://10.1.0.2").is_one_line_error(2, "several games")
    assert us.run("ping snake://10.1.0.3").is_one_line_error(1, "heard no announcement")


def test_the_wait_in_this_machines_own_queue_counts(lan):
    us, other = lan.host(red="10.1.0.1/24"), lan.host(red="10.1.0.2/24")
    server = other.serve("hpw --bind 0.0.0.0")
    us.shell("tc qdisc add dev red root tbf rate 4kbit burst 100 latency 5s")
    summary = us.run(f"ping -q --json -c 8 -i 10ms -W 5s {server.target}").records[0]
    assert summary["max_ms"] > 300


def test_each_way_of_failing_has_its_own_message(lan):
    us, other = lan.host(red="10.1.0.1/24"), lan.host(red="10.1.0.2/24")
    silent = address_of(other.socket("10.1.0.2"))
    us.firewall("output", "udp dport 2 drop")
    us.shell("ip ntable change name arp_cache dev red retrans 50")
    targets = [silent, "10.1.0.2:1", "10.1.0.3:1", "10.7.0.1:1", "10.1.0.2:2"]
    result = us.run("ping -q --json -c 2 -i 50ms", *targets)
    assert result.code == 1
    assert [
        (r["reason"].split(" (")[0], r["sent"], r["unsent"], r["loss_percent"])
        for r in result.records
    ] == [
        ("no answer", 2, 0, 100),
        ("port closed", 2, 0, 100),
        ("no route to the host", 2, 0, 100),
        ("no route to that network", 0, 2, None),
        ("not permitted", 0, 2, None),
    ]


def test_a_deadline_and_ctrl_c_both_end_with_the_summary(local):
    target = local.serve("snake").target
    assert ", 0% loss" in local.run("ping -w 200ms -i 10ms", target).out
    process = local.start("ping", target)
    process.await_line("seq 1")
    result = process.interrupt()
    assert result.code == 0
    assert ", 0% loss" in result.out


def test_several_targets_make_a_live_table(local):
    target, closed = local.serve("snake").target, "127.0.0.1:1"
    terminal = Terminal(local, "ping -i 50ms", target, closed)
    terminal.wait_for("port closed")
    terminal.type("\x03")
    assert terminal.finish() == 1
    rows = {
        line.split()[0]: line.split()[1:] for line in terminal.text.splitlines() if line.strip()
    }
    assert rows[target][1] == "0%"
    assert len(rows[target]) == 8
    assert rows[f"snake://{closed}"][1] == "100%"


def test_with_a_deadline_the_count_is_of_replies(local):
    address = run_node(local, acker([], [], *[[0]] * 100))
    summary = local.run("ping --json -c 1 -w 20 -i 200ms", address).records[-1]
    assert summary["sent"] == 3
    assert summary["received"] == 1
