import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from netkit.wire.secrets import is_secret_name, masked, masked_bytes
from netkit.wire.secrets.overwriting import Overwriter
from netkit.wire.secrets.text import excerpt_may_hold_secrets, may_hold_secrets

JWT = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhbm4ifQ.c2lnbmF0dXJl"
SECRET_NAMES = """
    password user[password] password_confirmation PassWORD newPassword2 passwd pwd pass userpass
    db_pass passphrase X-SecretKey private_key privateKey apikey X-API-Key accessKey jwt sessionId
    JSESSIONID PHPSESSID session_token token accesstoken refreshToken csrfmiddlewaretoken
    client_secret Authorization proxy-authorization x-auth Cookie set-cookie credentials pin otp
    authentication_data token_value user%5Bpassword%5D %70assword
""".split()  # noqa: SIM905
OTHER_NAMES = """
    keys key passes compass bypass passturn passenger passed battle_pass token_type tokenCount
    author ping spin monkey public_key sec-websocket-key sid session password_length secretary
    access-control-allow-credentials www-authenticate authentication_method flag_bearer
""".split()  # noqa: SIM905
CARRIERS = {
    "an object": lambda name, value: {name: value},
    "JSON": lambda name, value: json.dumps({name: value, "n": 1}),
    "JSON in JSON in JSON": lambda name, value: json.dumps(json.dumps(json.dumps({name: value}))),
    "a form": lambda name, value: f"a=1&{name}={value}&b=2",
    "a header": lambda name, value: f"Host: a\r\n{name}: {value}\r\nAccept: b\r\n",
    "a part": lambda name, value: (
        f'--b\r\nContent-Disposition: form-data; name="{name}"\r\n'
        f"Content-Type: text/plain\r\n\r\n{value}\r\n--b--\r\n"
    ),
    "a list": lambda name, value: json.dumps({name: [value, value]}),
    "a list in an object": lambda name, value: {name: [value]},
    "an entry": lambda name, value: json.dumps({"name": name, "value": value}),
    "an entry as an object": lambda name, value: {"name": name, "value": value},
    "user properties": lambda name, value: {"user_properties": [[name, value]]},
}


@pytest.mark.parametrize("name", SECRET_NAMES)
def test_a_secret_is_masked_in_every_carrier(name):
    shown = {how: masked(carry(name, "hunter2")) for how, carry in CARRIERS.items()}
    assert shown == {how: carry(name, "***") for how, carry in CARRIERS.items()}


@pytest.mark.parametrize("name", OTHER_NAMES)
def test_other_names_hide_nothing(name):
    values = [carry(name, "hunter2") for carry in CARRIERS.values()]
    assert masked(values) == values


@pytest.mark.parametrize("name", SECRET_NAMES)
def test_what_is_masked_is_also_overwritten(name):
    sent = {how: Overwriter().apply(carry(name, "hunter2")) for how, carry in CARRIERS.items()}
    assert sent == {how: carry(name, "*******") for how, carry in CARRIERS.items()}


def test_key_is_a_secret_only_in_a_query():
    assert not is_secret_name("key")
    assert is_secret_name("key", in_query=True)


@pytest.mark.parametrize(
    "text",
    [
        "/a?key=$&b=1",
        "/cb?access_token=$",
        "/cb#id_token=$",
        "/a;jsessionid=$",
        "go to redis://ann:$@host/0",
        "use Bearer $ here",
        "<a><password>$</password><b>1</b></a>",
        '<x:Token type="a">$</x:Token>',
        '<login password="$" user="ann"/>',
        '<input name="csrf_token" value="$">',
        "{'password': '$'}",
        '{password: "$", n: 1}',
        '{"credentials":{"user":"$","more":["$"]},"n":1}',
        '{"token":{"access":"$","kind":"a"}}',
        '{"pass\\u0077ord":"$"}',
        '{"password":"$',
        '42["auth","$"]',
        "token:$",
        "NICK ann\r\nPASS $\r\nJOIN #a\r\n",
        '["a=1&token=$", 1]',
        "GET /?name=ann HTTP/1.1\r\nCookie: $\r\n\r\n",
        "bad line: Cookie: $",
        "Sec-WebSocket-Protocol: access_token, $\r\n",
        "-----BEGIN RSA PRIVATE KEY-----\n$-----END RSA PRIVATE KEY-----",
        "data=" + quote('{"password":"$"}', safe="$"),
        "next=" + quote("/a?token=$", safe="$"),
    ],
)
def test_text(text):
    assert masked(text.replace("$", "hunter2")) == text.replace("$", "***")
    assert Overwriter().apply(text.replace("$", "hunter2")) == text.replace("$", "*******")


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (f"/ws/{JWT}/a", "/ws/***/a"),
        ({"a": [JWT[:-18]]}, {"a": ["***"]}),
        ({"auth": {"a": "b", "c": [1, True]}}, {"auth": {"a": "***", "c": ["***", True]}}),
        ({"pin": 1234}, {"pin": "***"}),
        ({"sec-websocket-protocol": "bearer,abc"}, {"sec-websocket-protocol": "bearer,***"}),
        ({"body_hex": b"\xffpass=ab".hex()}, {"body_hex": b"\xffpass=**".hex()}),
        ({"event": "auth", "args": ["a"]}, {"event": "auth", "args": ["***"]}),
        ('password=a"b&n=1', "password=***&n=1"),
    ],
)
def test_values(value, shown):
    assert masked(value) == shown


@pytest.mark.parametrize(
    "value",
    [
        {"token": {"x": 1, "colour": "red", "owner": "player1"}},
        {"token": 3, "pass": True, "secret": False, "password": ""},
        {"token": "X", "tokens": ["red", "blue"], "moves": ["pass", "draw"]},
        {"event": "auth:login", "chat": "the flag bearer wins, nice pass: well done"},
        {"url": "http://host:80/@ann?x=1", "mail": "mailto:ann@host", "next": "/a?token="},
    ],
)
def test_what_is_a_games_own_stays(value):
    assert masked([value, json.dumps(value)]) == [value, json.dumps(value)]
    assert Overwriter().apply([value, json.dumps(value)]) == [value, json.dumps(value)]


def test_a_pair_in_bytes():
    assert masked_bytes(b"\x26\0\x05token\0\x03abc\0") == b"\x26\0\x05token\0\x03***\0"


PIECES = [
    *"\"'\\:=&?{}[]<>, \r\n%\0é",
    "password",
    "token",
    "%22",
    "eyJ",
    "://",
    "@",
    "name=",
    "a1",
]


@given(st.lists(st.sampled_from(PIECES), max_size=30))
def test_bytes_keep_their_length(pieces):
    data = "".join(pieces).encode()
    assert len(masked_bytes(data)) == len(data)


@pytest.mark.parametrize("text", ["PIN=1234", "to\u212aen=abcd", "\\u0070ass=abcd", "%70wd=\ud800"])
def test_the_quick_look_at_an_excerpt_misses_no_hint_of_a_secret(text):
    assert may_hold_secrets(text)
    assert excerpt_may_hold_secrets(text)
