"""Key logs, as programs write them and as people pass them on."""

import os

import pytest

from netkit.capture.key_log import KeyLog
from netkit.core import tls_secrets
from netkit.errors import UsageError
from tests.support.needs import not_on_windows

RANDOM, SECRET = bytes(range(32)), bytes(range(160, 208))
LINE = f"CLIENT_RANDOM {RANDOM.hex()} {SECRET.hex()}"
FORMS = {
    "plain": f"{LINE}\n".encode(),
    "no last newline": LINE.encode(),
    "comments and other labels": f"# NSS\n\nEXPORTER_SECRET 00 11\n{LINE}\n".encode(),
    "CRLF and a byte-order mark": f"{LINE}\r\n".encode("utf-8-sig"),
    "UTF-16, from PowerShell": f"{LINE}\r\n".encode("utf-16"),
    "upper case": LINE.upper().encode(),
    "tabs": LINE.replace(" ", "\t").encode(),
    "in a program's log": f'12:00:01 INFO keylog: "{LINE}"\n'.encode(),
    "across two chunks": b"#" * (2**20 - 90) + f"\n{LINE}\n".encode(),
}


def saved(folder, data):
    (path := folder / "keys.log").write_bytes(data)
    return str(path)


@pytest.mark.parametrize("data", FORMS.values(), ids=FORMS)
def test_each_form_is_read(tmp_path, data):
    assert KeyLog(saved(tmp_path, data)).get(b"CLIENT_RANDOM", RANDOM) == SECRET


@pytest.mark.parametrize("start", ["", "# a comment\n", LINE[:5], LINE[:100]])
def test_a_log_that_is_only_begun_is_followed(tmp_path, start):
    keys = KeyLog(saved(tmp_path, start.encode()))
    saved(tmp_path, LINE.encode())
    assert keys.refresh()
    assert keys.get(b"CLIENT_RANDOM", RANDOM) == SECRET


def test_a_log_that_is_begun_again_is_read_from_its_start(tmp_path):
    keys = KeyLog(saved(tmp_path, LINE.replace("00", "ff").encode() + b"\n"))
    saved(tmp_path, f"{LINE}\n# and more\n".encode())
    keys.refresh()
    assert keys.get(b"CLIENT_RANDOM", RANDOM) == SECRET


@not_on_windows("it has no /dev")
def test_a_pipe_is_read():
    reading, writing = os.pipe()
    os.write(writing, LINE.encode())
    os.close(writing)
    keys = KeyLog(f"/dev/fd/{reading}")
    os.close(reading)
    assert keys.get(b"CLIENT_RANDOM", RANDOM) == SECRET


def test_a_private_key_is_refused_and_not_quoted(tmp_path):
    path = saved(tmp_path, b"-----BEGIN PRIVATE KEY-----\nMIGHAgEA\n-----END PRIVATE KEY-----\n")
    with pytest.raises(UsageError, match="has no TLS secrets") as raised:
        KeyLog(path)
    assert "MIGH" not in str(raised.value)


@not_on_windows("it has no /dev")
def test_endless_bytes_are_refused():
    with pytest.raises(UsageError, match="has no TLS secrets"):
        KeyLog("/dev/zero")


def test_past_the_limit_the_latest_secrets_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(tls_secrets, "MAX_SECRETS", 1)
    keys = KeyLog(saved(tmp_path, f"{LINE.replace('00', 'ff')}\n{LINE}\n".encode()))
    assert (keys.forgotten, keys.get(b"CLIENT_RANDOM", RANDOM)) == (1, SECRET)
