"""Snake's rules, explained: why each exists, what others will see, and the usual mistake."""

from netkit.conformance.explanation import Explanation

EXPLANATIONS = {
    "WIRE-1": Explanation(
        "UDP marks where a message ends, so every program parses the whole datagram.",
        "Nothing from you can be read: your game is not listed, and your Joins are ignored.",
        "Sending the whole buffer and not its filled part, or using writeDelimitedTo.",
    ),
    "WIRE-2": Explanation(
        "A proto2 parser may refuse a message that lacks a required field.",
        "Java programs throw on the message and drop it, and some stop receiving.",
        "Building with buildPartial or a proto3 copy of the schema, which leaves out zeros.",
    ),
    "WIRE-3": Explanation(
        "An unknown enum value is read as a missing field.",
        "The Steer or the whole State is dropped.",
        "Sending your own enum's ordinal. Direction runs from 1 to 4, and 0 is invalid.",
    ),
    "NET-1": Explanation(
        "Several programs on one machine share port 9192, so a unicast to it reaches only one.",
        "Two copies on one machine take each other's messages.",
        "Using the multicast socket for everything.",
    ),
    "NET-2": Explanation(
        "A node is known by the address and port that its messages come from.",
        "Their Joins and Acks go to a port where you are not listening.",
        "Announcing from the multicast socket, or opening a socket for each send.",
    ),
    "NET-3": Explanation(
        "Every Snake program on the LAN hears the group, whatever game it is in.",
        "Players in other games get your States or Steers.",
        "Keeping the last destination in a reused packet object.",
    ),
    "NET-4": Explanation(
        "Only the MASTER decides anything, so the others have nothing to tell each other.",
        "They get messages from a stranger, and may take it for a new master.",
        "Pinging or steering to everyone in the player list.",
    ),
    "SEQ-1": Explanation(
        "An Ack names a message only by its number.",
        "One Ack cancels the wrong resend, or a new message is dropped as a duplicate.",
        "A counter for each type of message, or one that two threads share with no lock.",
    ),
    "SEQ-2": Explanation(
        "A receiver tells a new message from a late one by its number.",
        "Your Steers are dropped as out of date.",
        "Starting the counter again on a change of role, or copying a received number.",
    ),
    "ACK-1": Explanation(
        "An Ack is the only thing that stops a sender's resending.",
        "They send the same message ten times a tick, and may give you up for gone.",
        "Acknowledging in each handler, and missing one type or an early return.",
    ),
    "ACK-2": Explanation(
        "The number is how the sender finds which message arrived.",
        "Your Acks match nothing, so they resend for ever and a Join never completes.",
        "Passing Acks through the code that gives each message a new number.",
    ),
    "ACK-3": Explanation(
        "These are never resent, and an Ack for an Ack would never end.",
        "They get Acks for nothing. Two such programs flood each other.",
        "Acknowledging every datagram before looking at its type.",
    ),
    "ACK-4": Explanation(
        "UDP loses packets, and nothing else repairs that.",
        "On Wi-Fi, turns go missing, the field jumps, and a role is never learnt.",
        "Keeping no list of unconfirmed messages, or resending only once or on the tick.",
    ),
    "ACK-5": Explanation(
        "A confirmed message has arrived, so more copies are only load.",
        "A growing flood of old messages.",
        "Looking up the Ack under another key than the message was stored under.",
    ),
    "ACK-6": Explanation(
        "A resend means that your Ack was lost, and not that the player asked twice.",
        "A snake repeats an old turn, or the sender resends for ever.",
        "Dropping a duplicate before the Ack, or not remembering each peer's last Steer.",
    ),
    "ID-1": Explanation(
        "The ids say who confirms and whose role changes, and a joiner learns its id from them.",
        "They ignore the message, or read the missing id as player 0.",
        "Setting the ids only on the Join's Ack.",
    ),
    "ID-2": Explanation(
        "Many programs find the peer by id, and not by address.",
        "Your Acks are credited to someone else, or your role is given to them.",
        "Copying the ids from the request unswapped, or keeping the old master's id.",
    ),
    "PING-1": Explanation(
        "A peer counts you gone after 0.8 of a tick, which is less than the time between States.",
        "They drop you, or replace you as master, while you are still playing.",
        "Pinging once a second or once a tick, or never pinging as MASTER.",
    ),
    "TIME-1": Explanation(
        "A program that crashes says no goodbye.",
        "Dead players stay listed, and a dead DEPUTY leaves nobody to take over.",
        "Looking for timeouts only when a packet comes, or using a fixed few seconds.",
    ),
    "TIME-2": Explanation(
        "Any unicast shows that a peer is there, and a busy peer need never ping.",
        "They are thrown out of the game while playing.",
        "Refreshing the timer only on a Ping, or mixing up seconds and milliseconds.",
    ),
    "ANN-1": Explanation(
        "That group and port are the only place where programs listen for games.",
        "Your game is not in their list.",
        "A broadcast address or 224.0.0.1, left from an earlier assignment.",
    ),
    "ANN-2": Explanation(
        "Programs remove a game from their list after a few silent seconds.",
        "Your game comes and goes in their list.",
        "Announcing from the tick's timer.",
    ),
    "ANN-3": Explanation(
        "A Join goes to the announcer, so it can offer only the game that it hosts.",
        "Games that cannot be joined, or a crash on an empty list.",
        "Sending the list of games that you have heard.",
    ),
    "ANN-4": Explanation(
        "Players choose a game by who is in it.",
        "Wrong names and counts in their list of games.",
        "Building the announcement once, when the game starts.",
    ),
    "ANN-5": Explanation(
        "It saves a player from trying a full field.",
        "They are refused by an open game, or kept out of one with room.",
        "Setting can_join to a constant.",
    ),
    "ANN-6": Explanation(
        "A Join goes to whoever announced.",
        "A second copy of the game, which nobody can join.",
        "Leaving the announcer running after giving up the role, or answering Discover when idle.",
    ),
    "ANN-7": Explanation(
        "Programs tell games apart by name.",
        "Two games merge into one entry, or the game seems new after a failover.",
        "A fixed default name, or a new master that uses its own.",
    ),
    "CFG-1": Explanation(
        "Other programs size their field and timers from these values, and trust the ranges.",
        "They refuse the game, or crash on it.",
        "Not checking the settings form, or giving state_delay_ms in seconds.",
    ),
    "CFG-2": Explanation(
        "A State has no config, so each player keeps the one that it joined with.",
        "Snakes wrap in the wrong place, and timeouts come at the wrong time.",
        "A new master that runs the game with its own settings.",
    ),
    "DISC-1": Explanation(
        "It is how a game is found where multicast does not get through.",
        "They cannot find your game by its address.",
        "No handler for Discover, or an answer sent to the group.",
    ),
    "DISC-2": Explanation(
        "The assignment does not say where a Discover goes, and some programs use the group.",
        "Their search finds nothing until your next announcement.",
        "Handling only announcements on the multicast socket.",
    ),
    "JOIN-1": Explanation(
        "The master's own entry has no address, so the datagram's source is all there is.",
        "The master never gets your Join.",
        "Sending to port 9192, or to an address from the player list.",
    ),
    "JOIN-2": Explanation(
        "Only the master hands out the roles of MASTER and DEPUTY.",
        "A game with two masters or two deputies.",
        "Copying requested_role into the player list unchecked.",
    ),
    "JOIN-3": Explanation(
        "This is the only place where a player is told its id.",
        "They join, but cannot find or steer their own snake.",
        "Sending the usual Ack before the player has been made.",
    ),
    "JOIN-4": Explanation(
        "Snakes, scores and roles all hang on the id.",
        "Two players steer one snake.",
        "Using the length of the player list, or a counter that restarts after a failover.",
    ),
    "JOIN-5": Explanation(
        "Otherwise a refusal looks like a lost packet.",
        "They wait for ever, or join with no snake.",
        "Searching for a free square in a loop with no end, or ignoring a failed search.",
    ),
    "JOIN-6": Explanation(
        "Watching must not change the game.",
        "A viewer sees a still field, or a snake appears that nobody steers.",
        "Ignoring requested_role, or sending States only to the owners of snakes.",
    ),
    "JOIN-7": Explanation(
        "Scores compare fairly only from one start.",
        "A newcomer has points that it never earned.",
        "Using the snake's length as its score.",
    ),
    "JOIN-8": Explanation(
        "A Join is resent whenever its Ack is lost or slow.",
        "One person appears twice, with a snake that nobody steers.",
        "Not looking for the sender's address among the players first.",
    ),
    "SPAWN-1": Explanation(
        "A new player needs a moment before the first danger.",
        "A snake appears in their path, or dies as it appears.",
        "Testing only the two cells, or not wrapping the square round the edges.",
    ),
    "SPAWN-2": Explanation(
        "Everyone starts equal, and the tail shows which way the snake is going.",
        "A snake that is a dot, or that starts too long.",
        "Leaving out the tail's offset, or counting key points as cells.",
    ),
    "SPAWN-3": Explanation(
        "A cell holds a snake or food, and never both.",
        "Food hidden under a snake, or a free point.",
        "Testing the square only for snakes.",
    ),
    "SPAWN-4": Explanation(
        "The first move must not be into its own tail.",
        "A new snake dies or turns over on its first tick.",
        "A random tail with a fixed head_direction.",
    ),
    "PLR-1": Explanation(
        "A snake is tied to its player by id alone.",
        "Names and scores on the wrong snake.",
        "Adding a player again when its role changes.",
    ),
    "PLR-2": Explanation(
        "A program cannot know by which address others reach it, so they use the datagram's"
        " source.",
        "Those that trust the entry write to 127.0.0.1, or to the wrong interface.",
        "Filling in your own entry from getLocalHost or the socket.",
    ),
    "PLR-3": Explanation(
        "When the master dies, this list is all that the others know of each other.",
        "Nobody can reach the DEPUTY, and the game ends with its master.",
        "Java's InetAddress.toString, which gives /10.0.0.1, or a host name.",
    ),
    "PLR-4": Explanation(
        "ALIVE means that someone is steering.",
        "A snake with no name, or a crash when they look up its player.",
        "Removing a player without making its snake a ZOMBIE.",
    ),
    "PLR-5": Explanation(
        "A player with no snake is a VIEWER, and must not be picked as DEPUTY.",
        "A dead player who is still listed as playing.",
        "Removing a dead snake without changing its player's role.",
    ),
    "ROLE-1": Explanation(
        "Two masters run two different games.",
        "The field flips between two versions, or they cannot tell who hosts.",
        "Every node taking over on a timeout, or the old master staying listed as MASTER.",
    ),
    "ROLE-2": Explanation(
        "Everyone must turn to the same node when the master dies.",
        "The game splits in two at the next failover.",
        "Making each joiner a DEPUTY.",
    ),
    "ROLE-3": Explanation(
        "With no DEPUTY, nobody can take over.",
        "The game ends when you quit.",
        "Appointing one only on the first Join.",
    ),
    "ROLE-4": Explanation(
        "Many programs learn their own role only from a RoleChange.",
        "They are listed as DEPUTY, do not know it, and never take over.",
        "Changing the role only in the player list.",
    ),
    "ROLE-5": Explanation(
        "A viewer asked only to watch, and need not be able to run a game.",
        "The game passes to a node that will not run it.",
        "Picking the first other player, whatever its role.",
    ),
    "ROLE-6": Explanation(
        "It is how a program learns that its player has lost.",
        "They go on steering nothing, and are never told that the game is over.",
        "Removing the snake and saying nothing.",
    ),
    "LEAVE-1": Explanation(
        "The master can then let you go at once.",
        "You linger until the timeout, or they read it as being made a VIEWER themselves.",
        "Setting receiver_role, where sender_role is meant.",
    ),
    "LEAVE-2": Explanation(
        "The DEPUTY can then take over with no pause.",
        "The game freezes until the timeout.",
        "Sending the goodbye of a NORMAL, or closing the socket first.",
    ),
    "ZOMBIE-1": Explanation(
        "The field must not change because somebody's network did.",
        "A snake vanishes, or stays ALIVE with nobody steering.",
        "Deleting the snake with its player, or handling a goodbye but not a timeout.",
    ),
    "ZOMBIE-2": Explanation(
        "Nobody steers it, but it is still a snake.",
        "A zombie stands still or turns.",
        "Moving snakes by looping over the players, or keeping a pending Steer.",
    ),
    "FAIL-1": Explanation(
        "The DEPUTY will drop anyone that it does not hear from.",
        "The new master drops you, and your snake becomes a ZOMBIE.",
        "Keeping the address that you joined, for the whole game.",
    ),
    "FAIL-2": Explanation(
        "The game must outlive a second loss too.",
        "The game ends when you quit.",
        "Appointing a DEPUTY only when someone joins.",
    ),
    "FAIL-3": Explanation(
        "Nobody else may take over.",
        "The game freezes for good.",
        "No timer on the master, or taking over without a RoleChange to each player.",
    ),
    "FAIL-4": Explanation(
        "What the old master never confirmed may never have been applied.",
        "A turn made during the failover is lost.",
        "Storing each unconfirmed message with a fixed address, or clearing the list.",
    ),
    "FAIL-5": Explanation(
        "Players ignore a State that is not newer, and newcomers need announcements.",
        "The field freezes or starts again, or the game leaves their list.",
        "Running the code for a new game, and not going on from the last State.",
    ),
    "END-1": Explanation(
        "A game with no players has nobody to run it.",
        "An empty game stays in their list.",
        "Leaving the timers running after going back to the menu.",
    ),
    "STATE-1": Explanation(
        "The others compute nothing: they draw what you send.",
        "The field freezes or stutters.",
        "Sleeping a whole tick after the work, or an exception that ends the timer.",
    ),
    "STATE-2": Explanation(
        "It is how a late or repeated State is told from a new one.",
        "They drop your State, and the field skips or freezes.",
        "An extra State with the same order on a Join, or counting afresh after a takeover.",
    ),
    "STATE-3": Explanation(
        "UDP reorders, and resends come late.",
        "Nothing. Your own screen jumps backwards.",
        "Drawing every State that arrives.",
    ),
    "STEER-1": Explanation(
        "Only the MASTER moves snakes.",
        "Your snake never turns.",
        "Turning your own copy of the snake, or steering to a former master.",
    ),
    "STEER-2": Explanation(
        "Players time their turns to the tick.",
        "Their snake turns late, or not at all.",
        "Applying Steers after the move, or finding the snake by an optional sender_id.",
    ),
    "STEER-3": Explanation(
        "A snake that turned back would die on its own neck.",
        "A slip of the finger kills them.",
        "Comparing with the last Steer, and not with the last move.",
    ),
    "STEER-4": Explanation(
        "Packets can arrive out of order, and the number tells which key was pressed last.",
        "After two quick keys, their snake goes the wrong way.",
        "Keeping the first or the last Steer to arrive, with no look at msg_seq.",
    ),
    "MOVE-1": Explanation(
        "Every program must agree on speed and on direction: UP is y - 1.",
        "Snakes leap, stall, or go down when steered up.",
        "Moving on each Steer as well as on the tick, or a y axis that runs upwards.",
    ),
    "MOVE-2": Explanation(
        "The field is a torus, with no walls.",
        "Snakes die at the edge, or leave the screen.",
        "Using % on -1, which stays negative in Java, C and Go.",
    ),
    "MOVE-3": Explanation(
        "A snake's cells are where its head has been.",
        "Snakes that stretch, shrink or slide sideways.",
        "Shortening the wrong key point, or growing a tick late.",
    ),
    "FOOD-1": Explanation(
        "More players need more food.",
        "Too little to eat.",
        "Leaving out the ALIVE snakes, or adding only one piece on each tick.",
    ),
    "FOOD-2": Explanation(
        "Programs index their field by these cells.",
        "Less food than is due, or a crash on drawing.",
        "Swapping width and height, or a random range that includes its end.",
    ),
    "FOOD-3": Explanation(
        "A cell holds a snake or food, and never both.",
        "Food under a snake.",
        "Testing only the key points, or placing food before the move.",
    ),
    "FOOD-4": Explanation(
        "A crash leaves something for the survivors.",
        "Dead snakes leave nothing, or a solid trail.",
        "Rolling once for the whole snake, or only for its key points.",
    ),
    "COL-1": Explanation(
        "All snakes move at once, so their order in your list must not matter.",
        "They pass through snakes, or die on empty cells.",
        "Testing each snake as it moves, or removing the dead before testing the rest.",
    ),
    "COL-2": Explanation(
        "Neither head got there first.",
        "One snake survives a head-on crash.",
        "Removing the first snake before testing the second.",
    ),
    "COL-3": Explanation(
        "Tails move on the same tick as heads.",
        "They die when following a tail closely.",
        "Testing new heads against the bodies from before the move.",
    ),
    "COL-4": Explanation(
        "Food does not make a head-on crash safe.",
        "One snake eats and lives.",
        "Taking the branch for food, and skipping the test for a collision.",
    ),
    "COL-5": Explanation(
        "Whatever overlaps has collided, and is gone before the State is sent.",
        "Snakes drawn over each other.",
        "Sending the State before removing the dead.",
    ),
    "SCORE-1": Explanation(
        "The scoreboard is whatever the master says.",
        "Their score is stuck, or jumps.",
        "Changing a copy of the player, since protobuf messages are immutable in Java.",
    ),
    "SCORE-2": Explanation(
        "Trapping another snake is rewarded. Hitting oneself is not.",
        "No point for a kill, or a point for the one who crashed.",
        "Crediting the snake that died, or looking up the owner after removing it.",
    ),
    "ENC-1": Explanation(
        "The rest of the body is measured from this point.",
        "Snakes in the wrong place, or a crash on drawing.",
        "Starting from the tail, or not wrapping the head round the edge.",
    ),
    "ENC-2": Explanation(
        "Programs rebuild a body by walking the offsets, from head to tail.",
        "Huge or scattered snakes, though they look right on your own screen.",
        "Sending the cells themselves, or offsets from the head and not the point before.",
    ),
    "ENC-3": Explanation(
        "An offset is a path, and not just a difference.",
        "A snake that crosses an edge is drawn across the whole field.",
        "Subtracting wrapped cells, which gives width - 1 where -1 is meant.",
    ),
    "ENC-4": Explanation(
        "Programs draw the head by it, and a new master moves the snake by it.",
        "Heads face the wrong way, and snakes turn by themselves after a failover.",
        "Setting it only on spawning, or sending the pending Steer.",
    ),
    "ENC-5": Explanation(
        "Merged runs keep a State small, and one offset for each cell is valid too.",
        "Nothing. You draw gaps in their snakes if you accept only one form.",
        "Reading every offset as a single cell.",
    ),
}
