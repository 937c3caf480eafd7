"""Duxit's rules."""

from netkit.carriers.checking import AS_DOCUMENTED
from netkit.conformance.rules import Rule, must, should
from netkit.games.duxit.codec import FROM_CLIENT

_A_ROUND = "a round"
_A_RESULT = "the end of a vote"
_TWO_PLAYERS = "another player in the room"
_READY_FLAG = ("DX-DIFF-01",)


RULES = (
    must(
        "DX-IO-01",
        "The handshake gives a sid, offers WebSocket, and sets pings at 25 s and 5 s.",
        "a handshake",
    ),
    must(
        "DX-IO-02",
        "Polling, WebSocket, and the upgrade from one to the other all work.",
        "a handshake",
    ),
    must(
        "DX-IO-03",
        "Connecting gives a player id, which is not the session's id.",
        "a client connecting",
    ),
    must("DX-IO-04", "The server pings as often as its handshake says.", "a whole session of 25 s"),
    must(
        "DX-IO-05",
        "Any namespace but / is refused with 'Invalid namespace'.",
        "a try at another namespace",
    ),
    must("DX-IO-06", "A bad handshake gets 400, with the code 0, 1 or 2.", "a bad handshake"),
    must("DX-IO-07", "Polling bodies are in Engine.IO revision 4.", "a client that polls"),
    must("DX-IO-08", "An event has one argument, an object, and no acknowledgement.", "an event"),
    must(
        "DX-IO-09",
        "There is no error event: what is unknown or refused gets silence.",
        "an unknown event",
    ),
    must("DX-HTTP-01", "POST /rooms gives a roomID of five digits and capitals.", "a new room"),
    must(
        "DX-HTTP-02", "A room that can be joined gives 200 and {}.", "a question about an open room"
    ),
    must("DX-HTTP-03", "An unknown room gives 403 and CODE 1.", "a question about an unknown room"),
    must("DX-HTTP-04", "A room of six gives 403 and CODE 2.", "a question about a full room"),
    must(
        "DX-HTTP-05",
        "A room that has started gives 403 and CODE 3.",
        "a question about a started room",
    ),
    must(
        "DX-HTTP-06",
        "A room is deleted when its last player leaves.",
        "a question about an emptied room",
    ),
    must(
        "DX-C-01",
        "'join player' is {roomID}, and only those in a room are heard.",
        "an event from outside a room",
    ),
    must(
        "DX-C-02",
        "'update player' is {nickname, color}, and counts only in the lobby.",
        "an update during a game",
    ),
    must(
        "DX-C-03",
        "'ready player' is {bReady}, and counts only before the game.",
        "a ready during a game",
    ),
    must("DX-C-04", "'send chat' is {message}, and does not go back to its author.", "a chat"),
    must(
        "DX-C-05",
        "'send duck move' is {x, y}, and does not go back to its author.",
        "a cursor move",
    ),
    must("DX-C-06", "'player connect voice' does not go back to its author.", "a voice connection"),
    must(
        "DX-C-07",
        "'player disconnect voice' does not go back to its author.",
        "a voice disconnection",
    ),
    must(
        "DX-C-08",
        "'send teller picking' is {cardID}, and counts only in the teller's phase.",
        "picking out of phase",
    ),
    must(
        "DX-C-09",
        "'send teller decision' is {cardID, topic}, and neither may be empty.",
        "an empty decision",
    ),
    must(
        "DX-C-10",
        "'send guesser decision' is {cardID}, and counts only in the guessers' phase.",
        "a card out of phase",
    ),
    must(
        "DX-C-11",
        "'skip player' ends a discussion only when everyone has sent it.",
        "a skipped discussion",
    ),
    must(
        "DX-C-12",
        "'vote card' is {cardID}, and counts only during the vote.",
        "a vote out of phase",
    ),
    must("DX-S-01", "A joiner gets 'enter room', with the players in joining order.", "a join"),
    must("DX-S-02", "The others get 'update player' for a joiner.", _TWO_PLAYERS),
    must(
        "DX-S-03",
        "Everyone gets 'update player' for a new name or colour.",
        "an update in the lobby",
    ),
    must(
        "DX-S-04",
        "The others get 'ready player' with playerID and bReady.",
        _TWO_PLAYERS,
        follows=_READY_FLAG,
    ),
    must("DX-S-05", "'all ready' is sent only before the game.", "a countdown"),
    must(
        "DX-S-06", "'game start aborted' is sent only during the countdown.", "an aborted countdown"
    ),
    must(
        "DX-S-07",
        "The others get 'exit player' when one leaves the lobby.",
        "a departure from the lobby",
    ),
    must("DX-S-08", "The others get 'send chat' with the message and nickname.", "a chat"),
    must("DX-S-09", "The others get 'get duck move' with x, y and playerID.", "a cursor move"),
    must("DX-S-10", "The others get 'another voice connected'.", "a voice connection"),
    must(
        "DX-S-11",
        "The others get 'voice disconnected', also after a departure.",
        "a voice disconnection",
    ),
    must("DX-S-12", "A round begins with 'get round data': tellerID, cards and endTime.", _A_ROUND),
    must(
        "DX-S-13",
        "The others get 'get teller picking' with the card's place, or -1.",
        "a teller picking",
    ),
    must("DX-S-14", "The guessers get 'teller decision' with the topic.", _A_ROUND),
    must("DX-S-15", "The teller gets 'teller select card' with the card and topic.", _A_ROUND),
    must("DX-S-16", "A guesser gets 'guesser select card' for the card handed in.", _A_ROUND),
    must("DX-S-17", "The others get 'other guesser decision' for it.", _A_ROUND),
    must("DX-S-18", "'get all decisions' shows one card for each player.", _A_ROUND),
    must("DX-S-19", "'end discussion' follows when the last player skips.", _A_ROUND),
    must("DX-S-20", "'end vote' gives each player's card, vote and scores.", _A_RESULT),
    must("DX-S-21", "'end vote result' counts the rounds from 1.", _A_RESULT),
    must("DX-S-22", "'game end' follows the scores, and names the winner.", "the end of a game"),
    must("DX-S-23", "'game terminated' is sent only outside the lobby.", "a departure from a game"),
    must(
        "DX-ST-01",
        "The countdown starts when a ready leaves three to six players all ready.",
        "a countdown",
        follows=_READY_FLAG,
    ),
    must(
        "DX-ST-02",
        "Taking back a ready aborts the countdown.",
        "an aborted countdown",
        follows=_READY_FLAG,
    ),
    must("DX-ST-03", "Joining a full or started room gets no reply.", "such a join"),
    must(
        "DX-ST-04", "A departure outside the lobby terminates the game.", "a departure from a game"
    ),
    must(
        "DX-ST-05",
        "After a game nobody is ready, and a rematch works.",
        "a rematch",
        follows=_READY_FLAG,
    ),
    must("DX-T-01", "The countdown lasts 5 s.", _A_ROUND),
    must("DX-T-02", "The teller's phase ends on a decision, or after 60 s.", _A_ROUND),
    must(
        "DX-T-03",
        "The guessers' phase ends when all have handed in a card, or after 60 s.",
        _A_ROUND,
    ),
    must(
        "DX-T-04",
        "The cards are shown 5 s into a discussion, which lasts 65 s unless skipped.",
        _A_ROUND,
    ),
    must("DX-T-05", "The vote lasts 13 s.", _A_RESULT),
    must("DX-T-06", "The result is shown for 15 s.", _A_RESULT),
    must("DX-T-07", "The scores are shown for 10 s.", "a whole round"),
    must("DX-T-08", "endTime is the sending time plus the phase's length.", "two phases"),
    must("DX-CARD-01", "No card is dealt twice in a game.", _A_ROUND),
    must(
        "DX-CARD-02",
        "A hand is six cards: the last hand less the played card, and a new one last.",
        _A_ROUND,
    ),
    must("DX-CARD-03", "The players tell in turn, in an order that repeats.", "two rounds"),
    must("DX-CARD-04", "The cards shown are the cards that were handed in.", _A_RESULT),
    must("DX-VOTE-01", "The teller has no vote.", _A_RESULT),
    must("DX-VOTE-02", "The last vote counts, unless it is for one's own card.", "a vote"),
    must(
        "DX-VOTE-03",
        "A guesser with no vote is given another player's card.",
        "a guesser who does not vote",
    ),
    must(
        "DX-SC-01",
        "The teller scores a bonus of 3 if some but not all find the card, and no more.",
        _A_RESULT,
    ),
    must("DX-SC-02", "A guesser who finds the teller's card scores 3.", _A_RESULT),
    must(
        "DX-SC-03",
        "A guesser's bonus is the votes for its card, plus 2 if all or none were right.",
        _A_RESULT,
    ),
    Rule(
        "DX-SC-04",
        "MUST",
        "A total is the sum of a game's scores.",
        "Totals are not sent; DX-END-01 and DX-END-03 test their effects.",
        is_checkable=False,
    ),
    must(
        "DX-END-01",
        "A game ends after the round in which a total reaches 30, and not before.",
        "a whole round, seen from the game's start",
    ),
    must(
        "DX-END-02",
        "A game also ends when the deck cannot fill the hands.",
        "a game that uses up the deck",
    ),
    must(
        "DX-END-03",
        "The highest total wins, and of equals, the first to have joined.",
        "a whole game",
    ),
    must("DX-DIFF-01", "As documented, the ready flag is isReady.", AS_DOCUMENTED),
    must(
        "DX-DIFF-02",
        "As documented, a player's id is playerID in the lobby's events.",
        AS_DOCUMENTED,
    ),
    must("DX-DIFF-03", "As documented, 'get players' lists the players.", AS_DOCUMENTED),
    must("DX-DIFF-04", "As documented, the guessers get 'get teller decision'.", AS_DOCUMENTED),
    should(
        "DX-DIFF-11", "The endTime that comes with the cards is when the discussion ends.", _A_ROUND
    ),
    must("DX-DIFF-12", "As documented, no timer ends a phase before its endTime.", AS_DOCUMENTED),
    should(
        "DX-DIFF-13",
        "A discussion does not end before its cards are shown.",
        "every player to skip before the cards are shown",
    ),
    must("DX-DIFF-14", "Only the teller picks and decides.", "a guesser who tries to"),
    must(
        "DX-DIFF-15",
        "A player hands in one card in a round, from its own hand.",
        "a player who tries otherwise",
    ),
    must("DX-DIFF-16", "A vote counts only for a card on the table.", "a vote for another card"),
    should("DX-DIFF-17", "Values of the wrong type are not passed on.", "such a value"),
    Rule(
        "DX-DIFF-18",
        "MUST",
        "An event with no argument does not end the server.",
        "A capture cannot show why a server stopped; live, --intrusive tries it under ALIVE.",
        is_checkable=False,
    ),
    should("DX-DIFF-19", "A rematch counts its rounds from 1 again.", "a rematch"),
    should(
        "DX-DIFF-20",
        "A player's id is not a room code, and a second join changes nothing.",
        "a try at either",
    ),
)

CLIENT_RULES = tuple(
    rule._replace(needs=f"the event '{event}'")
    for event, form in FROM_CLIENT.items()
    for rule in RULES
    if rule.id == form.rule
)
