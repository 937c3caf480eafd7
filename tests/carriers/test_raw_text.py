"""Raw payloads that are text."""

import pytest

from tests.support.captures import as_frames, datagram, decode


def raw(payload):
    return decode(as_frames([datagram(payload)]), "raw")[0][0]


@pytest.mark.parametrize(
    ("payload", "shown"),
    [
        ('say "é"\r\n'.encode(), r'10 bytes: "say \"é\"\r\n"'),
        (b"x" * 161, f'161 bytes: "{"x" * 160}"...'),
        (b"a\x1b[2J", "5 bytes: 611b5b324a"),
        (b"caf\xe9", "4 bytes: 636166e9"),
    ],
    ids=["text", "long", "control", "not UTF-8"],
)
def test_only_printable_text_is_shown_as_text(payload, shown):
    assert raw(payload).summary() == f"datagram, {shown}"


def test_json_keeps_the_hex_and_a_person_gets_the_text():
    assert raw(b"hi").fields() == {"hex": "6869", "text": "hi"}
    assert raw(b"hi").tree() == {"text": "hi"}


@pytest.mark.parametrize("payload", [b'{"password": "hunter2"}', "é token=hunter2é".encode()])
def test_a_secret_is_masked_until_it_is_asked_for(payload):
    message = raw(payload)
    assert "hunter2" not in message.summary() + message.fields()["text"]
    message.reveal_secrets()
    assert "hunter2" in message.summary()
