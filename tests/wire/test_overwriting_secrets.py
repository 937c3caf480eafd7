import random

import pytest

from netkit.wire.secrets.certain import overwritten


@pytest.mark.parametrize(
    ("recorded", "sent"),
    [
        (b'{"a":{"api_key":"k\\"1"},"pwd":1234}', b'{"a":{"api_key":"****"},"pwd":9999}'),
        ("user%5Bpassword%5D=a+b&n=1", "user%5Bpassword%5D=***&n=1"),
        (b'; name="password"\r\n\r\nabc\r\n--x', b'; name="password"\r\n\r\n***\r\n--x'),
        (b"\x81\xa8password\xa3abc", b"\x81\xa8password\xa3***"),
        ('{"token":"eyJa.eyJb.c"}', '{"token":"***********"}'),
        (["login", {"password": "ab", "n": 1}], ["login", {"password": "**", "n": 1}]),
        ([{"name": "password", "value": "ab"}], [{"name": "password", "value": "**"}]),
    ],
)
def test_a_certain_secret_is_overwritten_and_named(recorded, sent):
    found = []
    assert overwritten(recorded, found) == sent
    assert found


@pytest.mark.parametrize(
    "payload",
    [
        '{"token":"red-4711","pass":"north","keys":["up"]}',
        ["move", {"token": "a1b2c3"}],
        b"\0x7.Pw=1",
    ],
)
def test_what_a_game_may_mean_otherwise_is_kept(payload):
    assert overwritten(payload, []) == payload


@pytest.mark.parametrize(("size", "count"), [(200_000, 1), (20, 50_000)])
def test_random_bytes_are_kept(size, count):
    rng = random.Random(2)
    payloads = [rng.randbytes(size) for _ in range(count)]
    assert [each for each in payloads if overwritten(each, []) != each] == []
