"""Targets for TLS: damaged recordings, odd content under a valid seal, and key logs."""

from dataclasses import replace
from hashlib import sha256

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand

from netkit.capture.key_log import KeyLog
from netkit.carriers.decryption import Decryption
from netkit.engine.dispatch import Dispatcher, choose
from tests.fuzz.consumers import analyse, show
from tests.fuzz.mutation import disordered, mutated_bytes, some_changed, with_bad_bytes
from tests.fuzz.samples import packets_in
from tests.support import web
from tests.support.tls import RECORDINGS
from tests.support.web import DOWN, UP

_RANDOM = bytes(32)
_LABELS = {UP: "CLIENT_TRAFFIC_SECRET_0", DOWN: "SERVER_TRAFFIC_SECRET_0"}
_SECRETS = {way: sha256(label.encode()).digest() for way, label in _LABELS.items()}
KEY_LOG = "".join(f"{_LABELS[way]} {_RANDOM.hex()} {_SECRETS[way].hex()}\n" for way in _LABELS)
_ALPN = b"\0\x10\0\x0b\0\x09\x08http/1.1"


def _message(kind, body):
    return bytes([kind]) + len(body).to_bytes(3) + body


def record(kind, body):
    return bytes([kind, 3, 3]) + len(body).to_bytes(2) + body


_CLIENT_HELLO = _message(1, b"\3\3" + _RANDOM + b"\0\0\2\x13\1\1\0\0\x0f" + _ALPN)
_SERVER_HELLO = _message(2, b"\3\3" + _RANDOM + b"\0\x13\1\0\0\6\0\x2b\0\2\3\4")
HELLOS = (UP, record(22, _CLIENT_HELLO)), (DOWN, record(22, _SERVER_HELLO))


def sealed(way, sequence, inner):
    """A turn after HELLOS. `inner` ends with its content type and any padding."""

    def expand(label, size):
        info = bytes([0, size, 6 + len(label)]) + b"tls13 " + label + b"\0"
        return HKDFExpand(SHA256(), size, info).derive(_SECRETS[way])

    nonce = (int.from_bytes(expand(b"iv", 12)) ^ sequence).to_bytes(12)
    header = record(23, inner + bytes(16))[:5]
    return way, header + AESGCM(expand(b"key", 16)).encrypt(nonce, inner, header)


def _read(random, key_text, packets):
    keys, choice = KeyLog(), choose(random.choice(((), (), ("tls",), ("http",))))
    if random.random() < 0.9:
        keys.embed(key_text)
    messages = Dispatcher(choice, Decryption(keys)).decode(packets)
    show(messages)
    analyse(messages, choice.protocols)


def tls_records(random):
    path = random.choice(sorted(RECORDINGS.glob("*.pcap")))

    def change(packet):
        if random.random() < 0.3:
            return replace(packet, payload=b"", missing=len(packet.payload))
        return with_bad_bytes(random, packet)

    changed = some_changed(random, packets_in(path), change)
    packets = [each for each in changed if each.payload or each.missing or each.ends_stream]
    key_text = path.with_suffix(".keylog").read_bytes()
    _read(random, random.choice((key_text, key_text, mutated_bytes(random, key_text))), packets)


def tls_content(random):
    contents = [
        (DOWN, _message(8, b"\0\x0f" + _ALPN) + b"\x16"),
        (UP, web.request("GET", "/")[1] + b"\x17\0\0"),
        (DOWN, web.response(b"ok")[1] + b"\x17"),
        (UP, _CLIENT_HELLO + b"\x16"),
        (DOWN, _SERVER_HELLO + b"\x16"),
        *((UP, b"\x17"), (DOWN, b"\0"), (UP, b"\1\x14"), (DOWN, b"\2\x28\x15"), (UP, b"a\x17")),
    ]

    def change(turn):
        return turn[0], mutated_bytes(random, turn[1])

    contents, turns = disordered(random, some_changed(random, contents, change)), list(HELLOS)
    for index, (way, inner) in enumerate(contents):
        turns.append(sealed(way, sum(w == way for w, _ in contents[:index]), inner[: 2**14]))
    turns = some_changed(random, turns, change) if random.random() < 0.3 else turns
    packets = web.packets([each for each in turns if each[1]], piece=random.choice((None, 11)))
    _read(random, KEY_LOG.encode(), packets)


TARGETS = (tls_records, tls_content)
