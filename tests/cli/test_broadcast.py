def test_it_announces_on_every_interface_with_no_route_and_lists_who_responds(lan):
    us = lan.host(red="10.1.0.1/24", blue="10.2.0.1/24")
    red, blue = lan.host(red="10.1.0.2/24"), lan.host(blue="10.2.0.2/24")
    fake = us.start("broadcast snake --name hello --interval 200ms --json")
    fake.await_line("announcing", stream="err")
    (seen_on_red,) = red.run("discover --json --query --duration 600ms").records
    (seen_on_blue,) = blue.run("discover --json --duration 600ms").records
    assert seen_on_red["name"] == "hello"
    assert seen_on_blue["name"] == "hello"
    assert "only a test" in blue.run("send", seen_on_blue["target"], "steer", "up").err

    result = fake.interrupt()
    responses = {(event["src"].split(":")[0], event["type"]) for event in result.events("response")}
    assert responses >= {("10.1.0.2", "discover"), ("10.2.0.2", "join")}
    assert result.code == 0
    assert len(result.records[-1]["responders"]) == 2


def test_a_count_and_one_interface(lan):
    us = lan.host(red="10.1.0.1/24", blue="10.2.0.1/24")
    captures = [
        lan.host(**{name: f"10.{n}.0.2/24"}).start(f"decode --interface {name}")
        for n, name in ((1, "red"), (2, "blue"))
    ]
    for capture in captures:
        capture.await_line("capturing", stream="err")
    result = us.run("broadcast snake --interface blue --count 3 --interval 20ms")
    assert result.out == "sent 3 announcements (3 on blue); nobody responded\n"
    assert [capture.interrupt().out.count("announcement") for capture in captures] == [0, 3]


def test_a_firewall_that_stops_every_announcement_is_reported(lan):
    host = lan.host()
    host.firewall("output", "udp dport 9192 drop")
    result = host.run("broadcast snake --count 2 --interval 20ms")
    assert result.code == 3
    assert result.err.count("cannot send on lo") == 1
