"""BeadGame's rules."""

from netkit.carriers.checking import AS_DOCUMENTED
from netkit.conformance.rules import Rule, must, should

_ITS_CONNECTION = "the server's own connection to the broker"
_A_LIST = "a room in /roomlist"


SERVER_RULES = (
    must("BG-HTTP-01", "/test gives 200 and the greeting.", "a call of /test"),
    must("BG-HTTP-02", "/uid gives an id of 12 hex digits, new each time.", "a call of /uid"),
    must(
        "BG-HTTP-03", "/roomlist gives an array of the rooms, oldest first.", "a call of /roomlist"
    ),
    must("BG-HTTP-04", "/createroom with an unused id gives 'success'.", "a new room"),
    must("BG-HTTP-05", "/createroom with an id in use gives 'repeat'.", "such a call"),
    must("BG-HTTP-06", "/createroom with no id gives 'error'.", "such a call"),
    must(
        "BG-HTTP-07", "/joinroom on a room of one gives 'success', and seats the guest.", "a join"
    ),
    must("BG-HTTP-08", "/joinroom on a room of two gives 'full'.", "such a call"),
    must("BG-HTTP-09", "/joinroom with an unknown room or no id gives 'error'.", "such a call"),
    must(
        "BG-HTTP-10",
        "/mqttpub gives 'success', and publishes on catgirl/ and the topic.",
        "a call of /mqttpub",
    ),
    must(
        "BG-HTTP-11",
        "A body counts only under the type application/json.",
        "a body of another type",
    ),
    must("BG-HTTP-12", "Broken JSON gives 400, and the wrong method 404.", "such a call"),
    must("BG-ROOM-01", "A room has exactly its seven keys.", _A_LIST),
    must(
        "BG-ROOM-02",
        "A new room has its host, no guest, and idle seats.",
        "a new room in /roomlist",
    ),
    must("BG-ROOM-03", "Room names are unique, and a room holds one or two.", _A_LIST),
    must("BG-ROOM-04", "A room's time never changes.", "a room listed twice"),
    should(
        "BG-MQTT-01",
        "The server connects with a clean session, and a keep-alive of at most 60 s.",
        _ITS_CONNECTION,
    ),
    must(
        "BG-MQTT-02",
        "Its will is the command 'break', on the log topic, at QoS 2.",
        _ITS_CONNECTION,
    ),
    must("BG-MQTT-03", "It subscribes to the topic of each room.", _ITS_CONNECTION),
    must("BG-MQTT-04", "Nothing that it publishes is retained.", _ITS_CONNECTION),
    must(
        "BG-MQTT-06",
        "What is not a status for a known room gets no reply, and changes nothing.",
        "such a message",
    ),
    must(
        "BG-CMD-01",
        "A new room is announced with 'newroom' on the log topic.",
        "a new room, and the log topic",
    ),
    must(
        "BG-CMD-02",
        "A guest is announced with 'join' on the room's topic.",
        "a join, and the room's topic",
    ),
    must(
        "BG-CMD-03",
        "A guest is announced with 'join' on the log topic.",
        "a join, and the log topic",
    ),
    must("BG-CMD-04", "'start' goes to the room's topic, at QoS 2.", "two ready players"),
    must("BG-CMD-05", "'end' goes to the room's topic, at QoS 2.", "the end of a battle"),
    must("BG-CMD-06", "'leave' goes to the room's topic, at QoS 2.", "a host who leaves"),
    must("BG-CMD-07", "A lost host is reported on the log topic, at QoS 2.", "a host's status 8"),
    must("BG-CMD-08", "'break' comes on the log topic.", "the server's going down"),
    must("BG-ST-01", "Status 1 makes the sender's seat ready.", "status 1, then /roomlist"),
    must(
        "BG-ST-02",
        "A battle starts when both seats are ready, and not before.",
        "two ready players",
    ),
    must(
        "BG-ST-03",
        "Status 0 makes the seat idle, unless the other is in battle.",
        "status 0, then /roomlist",
    ),
    must("BG-ST-04", "Status 4 changes nothing, and gets no reply.", "a move"),
    must("BG-ST-05", "Status 5 ends the battle, and keeps the room.", "the end of a battle"),
    must("BG-ST-06", "The host's status 3 deletes the room.", "a host who leaves"),
    must("BG-ST-07", "Anyone else's status 3 or 8 leaves the room standing.", "a guest who leaves"),
    must("BG-ST-08", "The host's status 8 deletes the room.", "that status, then /roomlist"),
    must("BG-ST-09", "Other statuses, and an outsider's ready, change nothing.", "such a status"),
    must("BG-ST-10", "A room never expires.", "a quiet room, listed twice"),
    must(
        "BG-DIFF-01", "As documented, a move is sent back with the command 'echo'.", AS_DOCUMENTED
    ),
    must("BG-DIFF-02", "As documented, 'join' is sent at QoS 2.", AS_DOCUMENTED),
    must("BG-DIFF-03", "As documented, /mqttpub takes the whole topic.", AS_DOCUMENTED),
    must("BG-DIFF-05", "As documented, all that the server publishes is JSON.", AS_DOCUMENTED),
    should("BG-DIFF-06", "As documented, a seat's status is a number.", AS_DOCUMENTED),
    should(
        "BG-DIFF-08", "As documented, a room's time is that of its latest message.", AS_DOCUMENTED
    ),
    should("BG-DIFF-14", "A guest who leaves frees the seat.", "a guest's leaving, then /roomlist"),
    should(
        "BG-DIFF-15",
        "Only its players end a battle, and only one that has started.",
        "a status out of turn",
    ),
    should("BG-DIFF-16", "A host cannot join its own room.", "such a call"),
    should("BG-DIFF-17", "An id that cannot name a topic is refused.", "such an id"),
)
PLAYER_RULES = (
    must(
        "BG-MQTT-05",
        "A player's message is a JSON object with an id and a status.",
        "a message on a room's topic",
    ),
    should("BG-DIFF-04", "A player's will spells its key 'status', and not 'sataus'.", "a will"),
    should("BG-DIFF-18", "A player sends no debug status.", "a status"),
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
