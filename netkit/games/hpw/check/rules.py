"""The rules. docs/reference/checking.md says how evidence is weighed."""

from netkit.conformance.rules import must

_PACKET = "a packet from this node"
RULES = (
    must("HPW-CHECKSUM", "A packet ends with the checksum of its tag and body.", _PACKET),
    must("HPW-LENGTH", "A packet has exactly the length that its tag calls for.", _PACKET),
    must("HPW-SIZE", "A datagram has at most 507 bytes.", _PACKET),
    must(
        "HPW-NICKNAME", "A nickname is at most 50 valid characters.", "this node to give a nickname"
    ),
    must("HPW-VALUE", "Bools, key codes and text hold only valid values.", _PACKET),
    must(
        "HPW-PING",
        "A PING with resend set comes back with its time and resend clear.",
        "a PING to this node",
    ),
    must(
        "HPW-FRAMES",
        "BUTTONS go out in frame order, with one set of keys for a frame.",
        "BUTTONS from this node for two frames",
    ),
    must(
        "HPW-PAUSE",
        "No BUTTONS are sent between a PAUSE and a NEED_SYNC.",
        "this node to send BUTTONS, and then a pause of over half a second",
    ),
    must(
        "HPW-LOBBY",
        "A server sends CONNECTED to a client that has introduced itself.",
        "a client to stay for three announcements",
    ),
    must(
        "HPW-IGNORE",
        "A bad packet is ignored.",
        "a bad PING to this node and then a good one, as check TARGET --intrusive sends",
    ),
)
