import signal

import pytest

from tests.support.captures import tshark_fields
from tests.support.needs import need_program
from tests.support.snake import encode
from tests.support.terminal import Terminal


def capture(host, options, *more):
    process = host.start(f"decode --json {options}", *more)
    process.await_line("capturing on", stream="err")
    return process


def ping(host, numbers, src="127.0.0.1", dst="127.0.0.1", port=7000):
    sock = host.socket(src)
    for number in numbers:
        sock.sendto(encode("ping", number), (dst, port))


def numbers_in(result):
    return [int(record["fields"]["msg_seq"]) for record in result.records]


@pytest.mark.parametrize("interface", ["lo", "any"])
def test_loopback_shows_each_packet_once(lan, interface):
    host = lan.host(red="10.1.0.1/24")
    process = capture(host, f"--interface {interface}")
    ping(host, [1, 2, 3])
    result = process.interrupt()
    assert result.code == 0
    assert numbers_in(result) == [1, 2, 3]
    assert "3 messages in" in result.err
    assert "0 dropped by the kernel" in result.err


def test_a_filter_a_count_and_a_file_that_tshark_reads(lan, tmp_path):
    one, other = lan.host(red="10.1.0.1/24 fd00::1/64"), lan.host(red="10.1.0.2/24 fd00::2/64")
    process = capture(
        one, "--interface red --bpf 'udp port 7000' --count 2 --write", tmp_path / "out.pcapng"
    )
    ping(other, [1], "10.1.0.2", "10.1.0.1", port=7001)
    ping(other, [2], "10.1.0.2", "10.1.0.1")
    process.await_line()
    ping(other, [3, 4], "fd00::2", "fd00::1")
    result = process.finish()
    assert numbers_in(result) == [2, 3]
    assert result.records[1]["dst"] == "[fd00::1]:7000"
    assert tshark_fields(tmp_path / "out.pcapng", "udp.payload") == [
        [encode("ping", n).hex()] for n in (2, 3)
    ]


def test_every_packet_is_either_shown_or_counted_as_dropped(lan):
    host = lan.host()
    host.socket(port=7000)
    process = capture(host, "--interface lo --bpf udp")
    process.popen.send_signal(signal.SIGSTOP)
    ping(host, range(40_000))
    process.popen.send_signal(signal.SIGCONT)
    result = process.interrupt(signal.SIGTERM)
    dropped = int(result.err.split("; ")[-1].split()[0].replace(",", ""))
    assert dropped > 0
    assert len(result.records) + dropped == 40_000


def test_a_quiet_capture_ends_on_time_with_a_negative_answer(lan):
    result = lan.host().run("decode --interface lo --duration 200ms")
    assert result.code == 1
    assert result.out == ""


def test_a_terminal_gets_rows_as_they_come_above_a_running_count(lan):
    host = lan.host()
    terminal = Terminal(host, "decode --interface lo --bpf udp")
    terminal.wait_for("0 messages")
    ping(host, [41, 42])
    terminal.wait_for(lambda t: "ping 42" in t.text and "\n2 messages" in t.text)
    terminal.type("\x03")
    assert terminal.finish() == 0
    assert terminal.is_restored is True


def test_tcpdump_can_be_piped_in(lan):
    need_program("tcpdump")
    host = lan.host()
    decode = " ".join(host.argv("decode - --json --count 1")[len(host.prefix) :])
    process = host.start_program(
        [*host.prefix, "sh", "-c", f"timeout 20 tcpdump -i lo -U -c 1 -w - udp | {decode}"]
    )
    process.await_line("listening on", stream="err")
    ping(host, [5])
    assert numbers_in(process.finish()) == [5]


def test_without_privilege_it_gives_the_fix(lan):
    assert (
        lan.host()
        .run("decode --interface lo", without="net_raw")
        .is_one_line_error(3, "sudo tcpdump -i lo")
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [("--interface eth9", "choose from: lo"), ("--interface lo --bpf 'udp prt'", "syntax error")],
)
def test_a_bad_interface_or_filter(lan, options, cause):
    assert lan.host().run(f"decode {options}").is_one_line_error(2, cause)
