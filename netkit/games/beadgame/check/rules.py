"""BeadGame's rules."""

from netkit.carriers.checking import AS_DOCUMENTED
from netkit.conformance.rules import Level, Rule

_ITS_CONNECTION = "the server's own connection to the broker"
_A_LIST = "a room in /roomlist"


def _rule(id: str, text: str, needs: str, level: Level = "MUST") -> Rule:
    return Rule(f"BG-{id}", level, text, needs)


SERVER_RULES = (
    _rule("HTTP-01", "/test gives 200 and the greeting.", "a call of /test"),
    _rule("HTTP-02", "/uid gives an id of 12 hex digits, new each time.", "a call of /uid"),
    _rule("HTTP-03", "/roomlist gives an array of the rooms, oldest first.", "a call of /roomlist"),
    _rule("HTTP-04", "/createroom with an unused id gives 'success'.", "a new room"),
    _rule("HTTP-05", "/createroom with an id in use gives 'repeat'.", "such a call"),
    _rule("HTTP-06", "/createroom with no id gives 'error'.", "such a call"),
    _rule("HTTP-07", "/joinroom on a room of one gives 'success', and seats the guest.", "a join"),
    _rule("HTTP-08", "/joinroom on a room of two gives 'full'.", "such a call"),
    _rule("HTTP-09", "/joinroom with an unknown room or no id gives 'error'.", "such a call"),
    _rule(
        "HTTP-10",
        "/mqttpub gives 'success', and publishes on catgirl/ and the topic.",
        "a call of /mqttpub",
    ),
    _rule(
        "HTTP-11", "A body counts only under the type application/json.", "a body of another type"
    ),
    _rule("HTTP-12", "Broken JSON gives 400, and the wrong method 404.", "such a call"),
    _rule("ROOM-01", "A room has exactly its seven keys.", _A_LIST),
    _rule(
        "ROOM-02", "A new room has its host, no guest, and idle seats.", "a new room in /roomlist"
    ),
    _rule("ROOM-03", "Room names are unique, and a room holds one or two.", _A_LIST),
    _rule("ROOM-04", "A room's time never changes.", "a room listed twice"),
    _rule(
        "MQTT-01",
        "The server connects with a clean session, and a keep-alive of at most 60 s.",
        _ITS_CONNECTION,
        "SHOULD",
    ),
    _rule(
        "MQTT-02", "Its will is the command 'break', on the log topic, at QoS 2.", _ITS_CONNECTION
    ),
    _rule("MQTT-03", "It subscribes to the topic of each room.", _ITS_CONNECTION),
    _rule("MQTT-04", "Nothing that it publishes is retained.", _ITS_CONNECTION),
    _rule(
        "MQTT-06",
        "What is not a status for a known room gets no reply, and changes nothing.",
        "such a message",
    ),
    _rule(
        "CMD-01",
        "A new room is announced with 'newroom' on the log topic.",
        "a new room, and the log topic",
    ),
    _rule(
        "CMD-02",
        "A guest is announced with 'join' on the room's topic.",
        "a join, and the room's topic",
    ),
    _rule(
        "CMD-03", "A guest is announced with 'join' on the log topic.", "a join, and the log topic"
    ),
    _rule("CMD-04", "'start' goes to the room's topic, at QoS 2.", "two ready players"),
    _rule("CMD-05", "'end' goes to the room's topic, at QoS 2.", "the end of a battle"),
    _rule("CMD-06", "'leave' goes to the room's topic, at QoS 2.", "a host who leaves"),
    _rule("CMD-07", "A lost host is reported on the log topic, at QoS 2.", "a host's status 8"),
    _rule("CMD-08", "'break' comes on the log topic.", "the server's going down"),
    _rule("ST-01", "Status 1 makes the sender's seat ready.", "status 1, then /roomlist"),
    _rule(
        "ST-02", "A battle starts when both seats are ready, and not before.", "two ready players"
    ),
    _rule(
        "ST-03",
        "Status 0 makes the seat idle, unless the other is in battle.",
        "status 0, then /roomlist",
    ),
    _rule("ST-04", "Status 4 changes nothing, and gets no reply.", "a move"),
    _rule("ST-05", "Status 5 ends the battle, and keeps the room.", "the end of a battle"),
    _rule("ST-06", "The host's status 3 deletes the room.", "a host who leaves"),
    _rule("ST-07", "Anyone else's status 3 or 8 leaves the room standing.", "a guest who leaves"),
    _rule("ST-08", "The host's status 8 deletes the room.", "that status, then /roomlist"),
    _rule("ST-09", "Other statuses, and an outsider's ready, change nothing.", "such a status"),
    _rule("ST-10", "A room never expires.", "a quiet room, listed twice"),
    _rule("DIFF-01", "As documented, a move is sent back with the command 'echo'.", AS_DOCUMENTED),
    _rule("DIFF-02", "As documented, 'join' is sent at QoS 2.", AS_DOCUMENTED),
    _rule("DIFF-03", "As documented, /mqttpub takes the whole topic.", AS_DOCUMENTED),
    _rule("DIFF-05", "As documented, all that the server publishes is JSON.", AS_DOCUMENTED),
    _rule("DIFF-06", "As documented, a seat's status is a number.", AS_DOCUMENTED, "SHOULD"),
    _rule(
        "DIFF-08",
        "As documented, a room's time is that of its latest message.",
        AS_DOCUMENTED,
        "SHOULD",
    ),
    _rule(
        "DIFF-14",
        "A guest who leaves frees the seat.",
        "a guest's leaving, then /roomlist",
        "SHOULD",
    ),
    _rule(
        "DIFF-15",
        "Only its players end a battle, and only one that has started.",
        "a status out of turn",
        "SHOULD",
    ),
    _rule("DIFF-16", "A host cannot join its own room.", "such a call", "SHOULD"),
    _rule("DIFF-17", "An id that cannot name a topic is refused.", "such an id", "SHOULD"),
)
PLAYER_RULES = (
    _rule(
        "MQTT-05",
        "A player's message is a JSON object with an id and a status.",
        "a message on a room's topic",
    ),
    _rule(
        "DIFF-04", "A player's will spells its key 'status', and not 'sataus'.", "a will", "SHOULD"
    ),
    _rule("DIFF-18", "A player sends no debug status.", "a status", "SHOULD"),
)
RULES = (
    *SERVER_RULES,
    *PLAYER_RULES,
    Rule(
        "BG-DIFF-19",
        "MUST",
        "The payload null does not end the server.",
        "A capture cannot show why a server stopped; live, --intrusive tries it under ALIVE.",
        is_checkable=False,
    ),
)
