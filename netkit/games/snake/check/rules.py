"""The rules. docs/reference/checking.md says how evidence is weighed."""

from netkit.conformance.rules import Rule, must, should

_MESSAGE = "a message from this node"
_HOSTING = "this node to announce a game"
_STATE = "a State from this node"
_SIZED = "a State from this node, and an announcement to give the field's size"
_TICKS = "two States in a row from this node, and an announcement"
_JOIN = "someone to join this node's game, and the States just before and after"
_SPAWN = "a snake to appear between two States in a row, and an announcement"
_FAILOVER = "this node to be in that role, and in touch, when its master is lost"

_MOVES = ("ENC-1", "MOVE-1", "MOVE-2")

TIMELESS = frozenset(
    {"WIRE-1", "WIRE-2", "WIRE-3", "NET-3", "ANN-1", "ANN-3", "CFG-1"}
    | {"PLR-1", "PLR-4", "ROLE-2", "ENC-2", "LEAVE-1"}
)
"""The rules that can be judged without knowing when anything happened."""

RULES = (
    must("WIRE-1", "A datagram is exactly one GameMessage.", _MESSAGE),
    must("WIRE-2", "Every required field is present, and a type is set.", _MESSAGE),
    must("WIRE-3", "Enums hold only declared values.", _MESSAGE),
    Rule(
        "NET-1",
        "MUST",
        "A node has a socket for the group and another for the game.",
        "Sockets are not on the wire. NET-2 checks what shows of them.",
        is_checkable=False,
    ),
    must("NET-2", "A node sends everything from one port, which is not 9192.", _MESSAGE),
    must(
        "NET-3", "Only Announcement and Discover go to the group.", "in-game traffic from this node"
    ),
    must(
        "NET-4", "In-game traffic has the MASTER at one end.", "this node to be in another's game"
    ),
    must("SEQ-1", "Different messages have different numbers.", "two messages to one peer"),
    must("SEQ-2", "New messages have rising numbers.", "two messages to one peer"),
    must(
        "ACK-1",
        "Ping, Steer, State, Join, Error and RoleChange get an Ack.",
        "such a message to this node in a game, with both directions captured",
    ),
    must("ACK-2", "An Ack repeats the number of the message it confirms.", "an Ack from this node"),
    must(
        "ACK-3",
        "Announcement, Discover and Ack get no Ack.",
        "an Announcement or Discover sent to this node",
        follows=["ACK-2"],
    ),
    must(
        "ACK-4",
        "An unconfirmed message is sent again every tenth of a tick.",
        "one of its messages to go unconfirmed, and an announcement",
    ),
    should("ACK-5", "Resending ends with the Ack.", "an Ack for one of this node's messages"),
    should(
        "ACK-6",
        "A duplicate is acknowledged again, but takes effect only once.",
        "a message to reach this node twice",
        follows=["STEER-4", "ACK-1", "ACK-2"],
    ),
    must(
        "ID-1",
        "Ack and RoleChange carry both sender_id and receiver_id.",
        "one of those, inside a game",
    ),
    must(
        "ID-2",
        "Those ids are the player ids of the two ends.",
        "one of those, between known players",
    ),
    must(
        "PING-1",
        "A link idle for a tenth of a tick gets a Ping.",
        "a few ticks in a game, and an announcement",
    ),
    must(
        "TIME-1",
        "A neighbour silent for 0.8 of a tick is gone.",
        "a player with a snake to fall silent, and an announcement",
    ),
    must(
        "TIME-2",
        "A neighbour who keeps in touch is kept.",
        "this node to host a player for two ticks, and an announcement",
    ),
    must("ANN-1", "The MASTER announces to 239.192.0.4:9192.", _HOSTING),
    must("ANN-2", "It announces once a second.", "two announcements to the group"),
    must("ANN-3", "An announcement lists one game.", _HOSTING),
    must(
        "ANN-4", "The announced players are the current ones.", "an announcement between two States"
    ),
    should(
        "ANN-5",
        "can_join tells whether a snake can be placed.",
        "an announcement between two States",
    ),
    should("ANN-6", "Only a MASTER announces.", _HOSTING),
    must("ANN-7", "A game's name is unique, and survives a failover.", _HOSTING),
    must("CFG-1", "The config's values are within their ranges.", _HOSTING),
    must("CFG-2", "The config stays the same for the whole game.", "two announcements"),
    must("DISC-1", "A Discover sent to the MASTER gets an Announcement back.", "such a Discover"),
    should(
        "DISC-2", "So does a Discover sent to the group.", "such a Discover", follows=["DISC-1"]
    ),
    must(
        "JOIN-1",
        "A Join goes to where the announcement came from.",
        "this node to join an announced game",
    ),
    must(
        "JOIN-2",
        "A Join asks for NORMAL or VIEWER, and any other is refused.",
        "this node to send a Join, or get a bad one",
    ),
    must(
        "JOIN-3",
        "The Join's Ack has the new player's id as its receiver_id.",
        _JOIN,
        follows=["JOIN-4"],
    ),
    must("JOIN-4", "That id is not in use.", _JOIN),
    must("JOIN-5", "With no room for a snake, the joiner gets an Error.", "a Join to a full field"),
    must("JOIN-6", "A VIEWER gets States and has no snake.", "someone to join as a VIEWER"),
    must("JOIN-7", "A new player's score is 0.", _JOIN, follows=["SCORE-1"]),
    should(
        "JOIN-8",
        "A resent Join gets the same id, and adds no player.",
        "a resent Join, and an id in both its Acks",
    ),
    must(
        "SPAWN-1", "A snake spawns in a 5 x 5 square that holds no other.", _SPAWN, follows=_MOVES
    ),
    must("SPAWN-2", "A new snake has two cells.", _SPAWN, follows=_MOVES),
    must("SPAWN-3", "Neither of those cells holds food.", _SPAWN, follows=_MOVES),
    must(
        "SPAWN-4",
        "A new snake points away from its tail.",
        _SPAWN,
        follows=["MOVE-1", "ENC-4"],
    ),
    must("PLR-1", "Players' ids are distinct.", "a player list from this node"),
    must(
        "PLR-2",
        "The sender's own entry has no address and no port.",
        "a player list from this node",
    ),
    should(
        "PLR-3",
        "Every other entry has a literal address and the real port.",
        "a State with another player",
    ),
    must(
        "PLR-4",
        "An ALIVE snake belongs to a listed player who is not a VIEWER.",
        _STATE,
        follows=["ZOMBIE-1"],
    ),
    should("PLR-5", "Each listed player who is not a VIEWER has one ALIVE snake.", _STATE),
    must("ROLE-1", "A game has one MASTER.", _STATE),
    should("ROLE-2", "A game has at most one DEPUTY.", _STATE),
    should(
        "ROLE-3",
        "If there is a NORMAL, there is a DEPUTY.",
        "a State with a DEPUTY, or three with a NORMAL",
        follows=["FAIL-2"],
    ),
    must(
        "ROLE-4",
        "A DEPUTY is appointed by a RoleChange.",
        "a DEPUTY to be appointed",
        follows=["ROLE-2", "ROLE-5"],
    ),
    must("ROLE-5", "A VIEWER is never made MASTER or DEPUTY.", "someone to join as a VIEWER"),
    must(
        "ROLE-6",
        "A player whose snake dies is told by a RoleChange to VIEWER.",
        "a player's snake to die, and an announcement",
    ),
    must(
        "LEAVE-1",
        "A node leaves with a RoleChange whose sender_role is VIEWER.",
        "this node to say goodbye",
    ),
    must(
        "LEAVE-2",
        "A MASTER that leaves tells the DEPUTY: I am VIEWER, you are MASTER.",
        "this master to leave",
    ),
    must(
        "ZOMBIE-1",
        "The snake of a player who has gone stays, as a ZOMBIE.",
        "a player with a snake to leave or fall silent, and an announcement",
    ),
    must("ZOMBIE-2", "A ZOMBIE goes straight.", "a ZOMBIE in two States in a row"),
    must("FAIL-1", "A NORMAL that loses the MASTER turns to the DEPUTY.", _FAILOVER),
    must(
        "FAIL-2",
        "A MASTER that loses the DEPUTY appoints another.",
        "a DEPUTY to go while a NORMAL stays",
    ),
    must("FAIL-3", "A DEPUTY that loses the MASTER takes over, and tells each player.", _FAILOVER),
    must(
        "FAIL-4",
        "What the old MASTER did not confirm is sent to the new one.",
        "a Steer sent to a lost master",
    ),
    must(
        "FAIL-5",
        "The new MASTER continues the same game, and announces it.",
        "this node to take over",
    ),
    Rule(
        "END-1",
        "MUST",
        "The game ends when its last player leaves.",
        "An ended game and a crashed one are the same silence.",
        is_checkable=False,
    ),
    must(
        "STATE-1",
        "On every tick the MASTER sends a State to everyone.",
        "two States in a row, and an announcement",
    ),
    must("STATE-2", "state_order is unique in the game, and rises.", "two States from this node"),
    Rule(
        "STATE-3",
        "MUST",
        "A State that is not newer than the last is not applied.",
        "That shows only on the client's screen.",
        is_checkable=False,
    ),
    must("STEER-1", "A player turns by sending a Steer to the MASTER.", "this node to steer"),
    must(
        "STEER-2",
        "A Steer applies at the first tick after it arrives.",
        "a turn that is acknowledged well inside a tick, between two States in a row",
    ),
    must("STEER-3", "A Steer towards the cell behind the head is dropped.", "such a Steer"),
    must(
        "STEER-4",
        "Of several Steers in a tick, the highest number wins.",
        "two Steers inside one tick",
    ),
    must("MOVE-1", "Each head moves one cell on each tick.", _TICKS, follows=["ENC-1"]),
    must(
        "MOVE-2",
        "The field wraps round at its edges.",
        "a snake to cross an edge",
        follows=["MOVE-1"],
    ),
    must(
        "MOVE-3",
        "The body follows the head, and grows by one on food.",
        _TICKS,
        follows=["ENC-1", "MOVE-2", "SPAWN-2"],
    ),
    must(
        "FOOD-1",
        "Food is topped up to food_static plus one for each ALIVE snake.",
        _TICKS,
        follows=["CFG-2"],
    ),
    must("FOOD-2", "Food cells are distinct, and inside the field.", _SIZED),
    must(
        "FOOD-3",
        "Food appears only on empty cells.",
        "new food in the second of two States in a row",
        follows=["ENC-1", "MOVE-1"],
    ),
    must(
        "FOOD-4",
        "Each cell of a dead snake becomes food with probability 0.5.",
        "20 cells of dead snakes",
        follows=_MOVES,
    ),
    must(
        "COL-1",
        "A snake dies if, and only if, its head is on a snake after all have moved.",
        "a collision",
        follows=[*_MOVES, "MOVE-3", "STEER-3", "COL-2"],
    ),
    must("COL-2", "Heads that meet on one cell all die.", "heads to meet", follows=_MOVES),
    must(
        "COL-3",
        "A cell that a tail leaves is safe to enter, unless that snake ate.",
        "a head to follow a tail closely",
        follows=[*_MOVES, "MOVE-3", "STEER-3", "COL-2"],
    ),
    must(
        "COL-4",
        "Heads that meet on food all die.",
        "heads to meet on food",
        follows=[*_MOVES, "MOVE-3", "STEER-3", "COL-2"],
    ),
    must(
        "COL-5",
        "No cell is occupied twice in a State.",
        _TICKS,
        follows=[*_MOVES, "MOVE-3", "STEER-3", "COL-1", "COL-2", "COL-3", "COL-4", "SPAWN-1"],
    ),
    must(
        "SCORE-1",
        "Eating gives one point.",
        "a listed player's snake to eat, between two States in a row",
        follows=["ENC-1"],
    ),
    must(
        "SCORE-2",
        "Being hit by another snake gives one point.",
        "one snake to hit another",
        follows=["SCORE-1"],
    ),
    must("ENC-1", "A snake's first point is its head, inside the field.", _SIZED),
    must("ENC-2", "Each further point is an offset along one axis.", _STATE),
    should("ENC-3", "Offsets follow the body across the edges.", "a snake to lie across an edge"),
    should(
        "ENC-4",
        "head_direction is the direction of the last move.",
        _TICKS,
    ),
    Rule(
        "ENC-5",
        "SHOULD",
        "Straight runs may be merged into one offset.",
        "It allows both forms, so nothing can break it.",
        is_checkable=False,
    ),
)
