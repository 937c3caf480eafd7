import random

import pytest

from netkit.wire.secrets.overwriting import Overwriter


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
        ('{"token":"a1b2c3","pass":"north"}', '{"token":"******","pass":"*****"}'),
        ("sessionId=48213&pin=1234", "sessionId=99999&pin=9999"),
        (["move", {"token": "a1b2c3", "pass": "no"}], ["move", {"token": "******", "pass": "**"}]),
        ({"tokens": ["a1b2", "red", 4711]}, {"tokens": ["****", "red", 4711]}),
        ({"token": {"value": "a1b2", "x": "a1b2"}}, {"token": {"value": "****", "x": "a1b2"}}),
    ],
)
def test_a_secret_is_overwritten_and_named(recorded, sent):
    overwriter = Overwriter()
    assert overwriter.apply(recorded) == sent
    assert overwriter.found


def test_only_what_is_overwritten_is_named():
    overwriter = Overwriter(kept={"id-1"})
    overwriter.apply('{"token":"red","sessionId":"id-1","password":"x"}')
    assert overwriter.found == ["the field password"]


@pytest.mark.parametrize(
    "payload",
    [
        '{"token":"top_hat","pass":true,"keys":["up"]}',
        ["move", {"token": "red", "pass": 2, "tokens": [{"x": 4711}]}],
        ["pass", "draw"],
        '["pass","draw"]',
        b"\0x7.Pw=1",
    ],
)
def test_what_a_game_may_mean_otherwise_is_kept(payload):
    assert Overwriter().apply(payload) == payload


@pytest.mark.parametrize(("size", "count"), [(200_000, 1), (20, 50_000)])
def test_random_bytes_are_kept(size, count):
    rng = random.Random(2)
    payloads = [rng.randbytes(size) for _ in range(count)]
    assert [each for each in payloads if Overwriter().apply(each) != each] == []
