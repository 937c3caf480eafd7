"""BeadGame's rules, explained: why each exists, what others will see, and the usual mistake."""

from netkit.conformance.explanation import Explanation

EXPLANATIONS = {
    "BG-HTTP-01": Explanation(
        "The greeting is how a client knows that it has found the room server.",
        "The server seems to be down.",
        "Correcting the greeting's English, or adding a newline.",
    ),
    "BG-HTTP-02": Explanation(
        "The id names the player, its room and its MQTT connection.",
        "Two players share a room, and the broker disconnects one.",
        "Making the id from the time in seconds, or returning a UUID.",
    ),
    "BG-HTTP-03": Explanation(
        "It is the only way to find a room.",
        "Rooms are missing, or jump about in the list.",
        "Returning an object keyed by name, or null when there are none.",
    ),
    "BG-HTTP-04": Explanation(
        "Clients compare the reply with the bare word.",
        "They cannot open a room.",
        "Answering with JSON, or with status 201.",
    ),
    "BG-HTTP-05": Explanation(
        "A repeated request must not wipe out a room.",
        "The guest loses its seat.",
        "Storing the new room without looking for the old one.",
    ),
    "BG-HTTP-06": Explanation(
        "A room with no name has no topic.",
        "A room called undefined in the list.",
        "Testing for a missing key, but not for null.",
    ),
    "BG-HTTP-07": Explanation(
        "The seat decides whose ready counts.",
        "They join, but the battle never starts.",
        "Setting player2 and not playcou, or swapping id and roomid.",
    ),
    "BG-HTTP-08": Explanation(
        "A room has two seats.",
        "A third player pushes the guest out.",
        "Not testing playcou before seating.",
    ),
    "BG-HTTP-09": Explanation(
        "A room may close between the list and the join.",
        "They wait in a room that does not exist, or get status 500.",
        "Using the result of the lookup without testing it.",
    ),
    "BG-HTTP-10": Explanation(
        "It lets a client publish with no connection to the broker.",
        "The message never reaches the room.",
        "Leaving out the prefix catgirl/, or encoding the string as JSON again.",
    ),
    "BG-HTTP-11": Explanation(
        "The real server reads no other type, so a client that works with yours should work with"
        " it.",
        "A client with the wrong type works here, and nowhere else.",
        "Parsing every body as JSON.",
    ),
    "BG-HTTP-12": Explanation(
        "The status tells a client's bug from the server's.",
        "A bad request seems to succeed, or gets status 500.",
        "One handler for all methods, or an uncaught error from the parser.",
    ),
    "BG-ROOM-01": Explanation(
        "Clients read these keys by name.",
        "The list of rooms fails to load.",
        "Leaving out an empty player2, or sending your own fields too.",
    ),
    "BG-ROOM-02": Explanation(
        "Clients tell an open room by these values.",
        "A new room looks full, or already ready.",
        "null for the empty seat, or one object shared by all rooms.",
    ),
    "BG-ROOM-03": Explanation(
        "The name is the room's topic, and there are two seats.",
        "Two games get each other's moves.",
        "Appending with no lookup, or raising playcou on a refused join.",
    ),
    "BG-ROOM-04": Explanation(
        "On the real server it is when the room was made.",
        "A room's age keeps changing.",
        "Formatting the present time on each /roomlist.",
    ),
    "BG-MQTT-01": Explanation(
        "The broker sends the server's will only once the keep-alive has run out.",
        "They hear late, or never, that the server has died.",
        "A keep-alive of 0, or a lasting session that replays old statuses.",
    ),
    "BG-MQTT-02": Explanation(
        "A dead server cannot say so itself.",
        "They wait on a server that is gone.",
        "Setting the will after connecting.",
    ),
    "BG-MQTT-03": Explanation(
        "Statuses reach the server only through the broker.",
        "Both are ready, and nothing starts.",
        "Subscribing only at start-up, or to a topic without catgirl/room/.",
    ),
    "BG-MQTT-04": Explanation(
        "The broker gives a retained command to every later subscriber.",
        "An old 'start' or 'leave' arrives as they enter a room.",
        "Setting retain to make delivery reliable.",
    ),
    "BG-MQTT-05": Explanation(
        "The server and the opponent both act on these two keys.",
        "Your ready or your move is ignored.",
        "Publishing an object's toString, or leaving out the id.",
    ),
    "BG-MQTT-06": Explanation(
        "The server hears its own commands, and whatever anyone else publishes.",
        "Stray commands, or a room that changes by itself.",
        "Reading a missing status as 0.",
    ),
    "BG-CMD-01": Explanation(
        "Those who follow the log learn of a room without polling.",
        "A lobby that follows the log never shows the room.",
        "Publishing on the room's topic, where nobody is yet.",
    ),
    "BG-CMD-02": Explanation(
        "It is how the host learns that it has an opponent.",
        "The host goes on waiting.",
        "Publishing only on the log topic.",
    ),
    "BG-CMD-03": Explanation(
        "Those who follow the log learn that the room is full.",
        "A full room is still shown as open.",
        "Publishing only on the room's topic.",
    ),
    "BG-CMD-04": Explanation(
        "Both players must get it, and only once.",
        "One player starts and the other does not.",
        "The library's default QoS of 0, or a misspelt option.",
    ),
    "BG-CMD-05": Explanation(
        "Both players must leave the battle together.",
        "One player stays in a finished battle.",
        "Resetting the seats without publishing, or the default QoS of 0.",
    ),
    "BG-CMD-06": Explanation(
        "It tells the guest that the room is gone.",
        "The guest waits in a deleted room.",
        "Deleting the room before taking its topic from it.",
    ),
    "BG-CMD-07": Explanation(
        "A host that has crashed can tell nobody.",
        "A lobby that follows the log keeps a dead room.",
        "Handling status 8 exactly as status 3.",
    ),
    "BG-CMD-08": Explanation(
        "It tells everyone that the rooms are gone.",
        "They wait on a server that is gone.",
        "Disconnecting cleanly, which makes the broker discard the will.",
    ),
    "BG-ST-01": Explanation(
        "A battle starts from these two seats.",
        "They press ready, and nothing happens.",
        'Comparing 1 with "1" strictly, or always setting the host\'s seat.',
    ),
    "BG-ST-02": Explanation(
        "Neither player may be thrown into a battle unready.",
        "The battle starts early, or never.",
        "Counting ready messages, and not ready seats.",
    ),
    "BG-ST-03": Explanation(
        "A player may take back a ready, until the battle is on.",
        "A battle starts after they cancelled.",
        "Treating status 0 as missing, since it is falsy.",
    ),
    "BG-ST-04": Explanation(
        "The opponent gets a move straight from the broker.",
        "Each move happens twice.",
        "Echoing moves, as the document says and the real server does not.",
    ),
    "BG-ST-05": Explanation(
        "The same two can then play again.",
        "No rematch: the room is gone, or stuck in battle.",
        "Resetting only the sender's seat, or deleting the room.",
    ),
    "BG-ST-06": Explanation(
        "Nothing else removes a room whose host has left.",
        "Dead rooms fill the list.",
        "Publishing 'leave' and keeping the room.",
    ),
    "BG-ST-07": Explanation(
        "The room is its host's.",
        "The host loses the room when a guest leaves.",
        "Not comparing the sender with player1.",
    ),
    "BG-ST-08": Explanation(
        "Status 8 is the will of a host that has lost its connection.",
        "They join a room with nobody in it.",
        "Handling only status 3.",
    ),
    "BG-ST-09": Explanation(
        "Anyone can publish on a room's topic.",
        "A stranger readies their seat, or a seat gets an unknown status.",
        "Taking whoever is not the host for the guest.",
    ),
    "BG-ST-10": Explanation(
        "Clients send nothing while they wait, so silence does not mean that they have gone.",
        "Their room vanishes while they wait for a guest.",
        "A timer that clears idle rooms.",
    ),
    "BG-DIFF-01": Explanation(
        "The document promises an echo. The real server sends none.",
        "A client written from the document waits for it in vain.",
        "Following the real server. Leave out --as-documented if you mean to.",
    ),
    "BG-DIFF-02": Explanation(
        "At QoS 0 the host may never hear of its guest.",
        "The host goes on waiting after a lost message.",
        "A misspelt qos option, as in the real server.",
    ),
    "BG-DIFF-03": Explanation(
        "The document's example gives the whole topic.",
        "The message lands on catgirl/catgirl/room/..., where nobody listens.",
        "Adding the prefix, as the real server does.",
    ),
    "BG-DIFF-04": Explanation(
        "The server reads only the key status.",
        "Your room stays listed after you crash.",
        "Copying the document's typing error.",
    ),
    "BG-DIFF-05": Explanation(
        "Clients parse every message as JSON.",
        "Their parser throws on the notice of a lost host.",
        "Appending words to the JSON, as the real server does.",
    ),
    "BG-DIFF-06": Explanation(
        "The document gives statuses as numbers.",
        'A typed client fails on "1".',
        "Storing the status as a string, as the real server does.",
    ),
    "BG-DIFF-08": Explanation(
        "The document offers time as a way to spot idle rooms.",
        "A busy room looks abandoned.",
        "Setting it only when the room is made, as the real server does.",
    ),
    "BG-DIFF-14": Explanation(
        "Otherwise the host can never have another opponent.",
        "The room stays full with one player in it.",
        "Handling statuses 3 and 8 only for the host.",
    ),
    "BG-DIFF-15": Explanation(
        "Anyone can publish on a room's topic, at any time.",
        "A stranger ends their battle, or it starts twice.",
        "Acting on a status with no look at the sender or the seats.",
    ),
    "BG-DIFF-16": Explanation(
        "A battle needs two players.",
        "A full room with one player in it.",
        "Not comparing id with roomid.",
    ),
    "BG-DIFF-17": Explanation(
        "The id becomes a part of the room's topic.",
        "A room that can never be closed.",
        "Accepting a number, an empty string or a slash.",
    ),
    "BG-DIFF-18": Explanation(
        "On the real server, 22 and 88 overwrite a player of the first room.",
        "Strangers lose their seats.",
        "Test code left in the client.",
    ),
    "BG-DIFF-19": Explanation(
        "null is valid JSON, and anyone can publish it.",
        "The server dies, and every room with it.",
        "Catching errors from the parser, but then reading .status of its result.",
    ),
}
