"""What a command says to do when nothing answers."""

import pytest

from tests.support.hosts import address_of

ASSUMED = "Snake over UDP was assumed"


@pytest.mark.parametrize("command", ["ping -c 1 -W 100ms {}", "send {} ping --wait 100ms"])
@pytest.mark.parametrize("scheme", ["", "snake://"])
def test_silence_points_to_doctor_and_owns_up_to_an_assumption(local, command, scheme):
    target = scheme + address_of(local.socket())
    result = local.run(command.format(target))
    assert result.is_one_line_error(1, f"`netkit doctor {target}`")
    assert (ASSUMED in result.err) == (not scheme)


def test_a_refused_connection_points_to_doctor(local):
    result = local.run("send tcp://127.0.0.1:1 line hi")
    assert result.is_one_line_error(1, "firewall); `netkit doctor tcp://127.0.0.1:1`")


def test_a_profile_is_not_taken_for_snake(local):
    result = local.run("ping 127.0.0.1:1 -c 1 --profile docs/orbit/orbit.toml")
    assert result.is_one_line_error(1, "`netkit doctor 127.0.0.1:1`, with the same profile")


def test_a_server_that_answers_wrongly_needs_no_doctor(local):
    server = local.socket()
    sending = local.start(f"send {address_of(server)} ping --wait 500ms")
    server.sendto(b"what?", server.recvfrom(100)[1])
    result = sending.finish()
    assert (result.code, "doctor" in result.err) == (1, False)


def test_broadcast_says_what_a_known_protocol_lacks(isolated):
    assert isolated.run("broadcast duxit").is_one_line_error(2, "duxit has no announcement")
