def test_the_tour_runs_with_no_privilege_and_nothing_leaves_the_machine(lan):
    us, neighbour = lan.host(red="10.1.0.1/24"), lan.host(red="10.1.0.2/24")
    us.shell("ip route add default via 10.1.0.2")
    capture = neighbour.start("decode --interface red --bpf ip")
    capture.await_line("capturing", stream="err")
    result = us.run("demo", without="all")
    verbs = [line.split()[2] for line in result.out.splitlines() if line.startswith("$ netkit")]
    assert result.code == 0
    assert verbs[:7] == ["serve", "discover", "ping", "send", "decode", "decode", "replay"]
    assert "none with a problem" in result.out
    assert "pass answer: hpw" in result.out
    assert "buttons #0 up+shoot" in result.out
    assert "LEFT took effect" in result.out
    assert "0 messages in 0 frames" in capture.interrupt().err


def test_with_json_every_line_is_a_record(lan):
    result = lan.host().run("demo --json")
    assert result.code == 0
    assert [record["received"] for record in result.records if "late" in record] == [3]
