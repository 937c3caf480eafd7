"""A protobuf message's secrets are withheld wherever in it they are."""

from tests.support.captures import datagram, save
from tests.support.hosts import address_of

SCHEMA = """syntax = "proto3";
import "google/protobuf/any.proto";
message Login { string password = 1; }
message Header { string name = 1; string value = 2; }
message Move {
  string token = 1; map<string, string> extra = 2; google.protobuf.Any any = 3;
  Login credentials = 4; repeated string notes = 5; map<int32, Login> users = 6;
  repeated Header headers = 7;
}
"""


def field(number, body):
    return bytes([number << 3 | 2, len(body)]) + body


LOGIN = field(1, b"SEK")
PLACES = {
    "map": field(2, field(1, b"api_key") + field(2, b"SEK")),
    "list of pairs": field(7, field(1, b"cookie") + field(2, b"SEK")),
    "any": field(3, field(1, b"x/Login") + field(2, LOGIN)),
    "message": field(4, LOGIN),
    "text": field(5, b'{"password":"SEK"}'),
    "map of messages": field(6, b"\x08\x01" + field(2, LOGIN)),
}


def test_only_the_piece_is_sent(local, tmp_path):
    (tmp_path / "g.proto").write_text(SCHEMA)
    (tmp_path / "g.toml").write_text('schema = { proto = "g.proto", type = "Move" }')
    save(tmp_path / "x.pcap", [datagram(field(1, b"top_hat") + each) for each in PLACES.values()])
    sock = local.socket()
    options = f"--profile {tmp_path}/g.toml --wait 0"
    local.run(f"replay {tmp_path}/x.pcap --to {address_of(sock)} {options}")
    got = {place: sock.recv(99) for place in PLACES}
    assert [place for place, data in got.items() if b"SEK" in data] == []
    assert all(b"top_hat" in data for data in got.values())
