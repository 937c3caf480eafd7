"""The rules. docs/checking.md says how evidence is weighed."""

from netkit.conformance.rules import Rule

_PACKET = "a packet from this node"
RULES = (
    Rule("HPW-CHECKSUM", "MUST", "A packet ends with the checksum of its tag and body.", _PACKET),
    Rule("HPW-LENGTH", "MUST", "A packet has exactly the length that its tag calls for.", _PACKET),
    Rule("HPW-SIZE", "MUST", "A datagram has at most 507 bytes.", _PACKET),
    Rule(
        "HPW-NICKNAME",
        "MUST",
        "A nickname is at most 50 valid characters.",
        "this node to give a nickname",
    ),
    Rule("HPW-VALUE", "MUST", "Bools, key codes and text hold only valid values.", _PACKET),
    Rule(
        "HPW-PING",
        "MUST",
        "A PING with resend set comes back with its time and resend clear.",
        "a PING to this node",
    ),
    Rule(
        "HPW-FRAMES",
        "MUST",
        "BUTTONS go out in frame order, with one set of keys for a frame.",
        "BUTTONS from this node",
    ),
    Rule(
        "HPW-PAUSE",
        "MUST",
        "No BUTTONS are sent between a PAUSE and a NEED_SYNC.",
        "this node to send BUTTONS, and then a pause of over half a second",
    ),
    Rule(
        "HPW-LOBBY",
        "MUST",
        "A server sends CONNECTED to a client that has introduced itself.",
        "a client to stay for three announcements",
    ),
    Rule(
        "HPW-IGNORE",
        "MUST",
        "A bad packet is ignored.",
        "a bad PING to this node; check TARGET --intrusive sends some",
    ),
)
