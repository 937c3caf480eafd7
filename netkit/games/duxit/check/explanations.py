"""Duxit's rules, explained: why each exists, what others will see, and the usual mistake."""

from netkit.conformance.explanation import Explanation

EXPLANATIONS = {
    "DX-IO-01": Explanation(
        "A client sets up its session and its timers from the handshake.",
        "They cannot connect, or time out at the wrong moment.",
        "Another version of socket.io, whose defaults differ.",
    ),
    "DX-IO-02": Explanation(
        "Browsers begin by polling, and some networks never let them upgrade.",
        "The page never connects, or drops just after it does.",
        "Allowing only WebSocket, or not answering 2probe.",
    ),
    "DX-IO-03": Explanation(
        "Everyone sees the player id, while the session's id lets its holder act as that player.",
        "They cannot find themselves among the players, or can be impersonated.",
        "Using one id for both, as Socket.IO 2 did.",
    ),
    "DX-IO-04": Explanation(
        "In revision 4 the server pings, and a client that hears none hangs up.",
        "They are disconnected after half a minute, which ends the game.",
        "Waiting for the client to ping, as in revision 3.",
    ),
    "DX-IO-05": Explanation(
        "A client with a wrong URL should be told so.",
        "They seem connected, and nothing happens.",
        "Ignoring the namespace in a connect packet.",
    ),
    "DX-IO-06": Explanation(
        "The code tells a client that its session is gone, so that it makes a new one.",
        "They poll a dead session for ever.",
        "Making a session for any request, or answering 404.",
    ),
    "DX-IO-07": Explanation(
        "Revision 4 parts packets with the byte 0x1E.",
        "They get a parse error, and disconnect.",
        "The length prefixes of revision 3.",
    ),
    "DX-IO-08": Explanation(
        "Every handler takes one object apart.",
        "Their handler throws, or reads undefined.",
        "Emitting values as separate arguments, or none in place of {}.",
    ),
    "DX-IO-09": Explanation(
        "The client has no handler for errors.",
        "Events that they cannot handle, or a dropped connection.",
        "Adding an error event of your own.",
    ),
    "DX-HTTP-01": Explanation(
        "Players type this code to meet.",
        "They cannot enter the code.",
        "Lower case, a lost leading zero, or the key roomId.",
    ),
    "DX-HTTP-02": Explanation(
        "The page asks this before it joins.",
        "They are kept out of an open room.",
        "Making the room only when its first player joins.",
    ),
    "DX-HTTP-03": Explanation(
        "The page picks its message by CODE.",
        "A mistyped code gives the wrong message, or an empty lobby.",
        "Answering 404, as seems natural.",
    ),
    "DX-HTTP-04": Explanation(
        "A refused join gets silence, so this is the only warning.",
        "A seventh player waits in an empty lobby.",
        "Testing for more than six, or testing the phase first.",
    ),
    "DX-HTTP-05": Explanation(
        "A refused join gets silence, so this is the only warning.",
        "A latecomer waits in an empty lobby.",
        "Counting the countdown as a part of the lobby.",
    ),
    "DX-HTTP-06": Explanation(
        "Nothing else frees a room.",
        "An old code leads to an empty room.",
        "Deleting it only when the last one leaves from the lobby.",
    ),
    "DX-C-01": Explanation(
        "A room's events are for its players alone.",
        "A stranger's chat or ready shows in their room.",
        "Not testing that the sender has a room.",
    ),
    "DX-C-02": Explanation(
        "Players follow each other by name and colour during a game.",
        "A player changes name in mid-round.",
        "No test of the phase in this handler.",
    ),
    "DX-C-03": Explanation(
        "A ready can start a game, so it must not count inside one.",
        "A countdown begins in mid-game.",
        "No test of the phase, or the document's key isReady.",
    ),
    "DX-C-04": Explanation(
        "The author's page has shown the message already.",
        "They see their own messages twice.",
        "io.to(room), where socket.to(room) is meant.",
    ),
    "DX-C-05": Explanation(
        "The author's page moves its own duck.",
        "Their own duck jerks back.",
        "io.to(room), where socket.to(room) is meant.",
    ),
    "DX-C-06": Explanation(
        "Each who gets the event calls the newcomer.",
        "They call themselves, and hear an echo.",
        "io.to(room), where socket.to(room) is meant.",
    ),
    "DX-C-07": Explanation(
        "Each who gets the event hangs up on that player.",
        "Their page looks for a call that it never had.",
        "io.to(room), where socket.to(room) is meant.",
    ),
    "DX-C-08": Explanation(
        "It shows the teller's hand moving while the others wait.",
        "Cards move in the wrong phase.",
        "No test of the phase in this handler.",
    ),
    "DX-C-09": Explanation(
        "The others need a topic to choose their cards by.",
        "A round with no topic or no card.",
        "Testing that the keys exist, but not that they hold something.",
    ),
    "DX-C-10": Explanation(
        "The table is fixed once the guessers' phase is over.",
        "A card appears early or late, or goes missing from a hand.",
        "No test of the phase in this handler.",
    ),
    "DX-C-11": Explanation(
        "One player must not cut off the others' talk.",
        "The vote begins while they are still talking.",
        "Counting messages and not players, or keeping last round's skips.",
    ),
    "DX-C-12": Explanation(
        "Votes are cast with the cards on the table.",
        "A score from a vote that they did not mean.",
        "No test of the phase, or keeping last round's votes.",
    ),
    "DX-S-01": Explanation(
        "The joiner draws the whole lobby from it.",
        "An empty lobby, or one without themselves.",
        "Building the list before adding the joiner.",
    ),
    "DX-S-02": Explanation(
        "There is no other event for a join.",
        "The newcomer is invisible to them.",
        "Telling only the joiner.",
    ),
    "DX-S-03": Explanation(
        "Even the sender's page waits for this before it changes.",
        "Old names and colours.",
        "Leaving out the sender, as most other events do.",
    ),
    "DX-S-04": Explanation(
        "The lobby shows who is being waited for.",
        "Nobody seems to be ready.",
        "socketID or isReady, where this event has playerID and bReady.",
    ),
    "DX-S-05": Explanation(
        "It starts the countdown on every page.",
        "A countdown in mid-game.",
        "Testing for all ready after every event, in any phase.",
    ),
    "DX-S-06": Explanation(
        "It sends every page back to the lobby.",
        "An abort with no countdown.",
        "Sending it for every ready that is taken back.",
    ),
    "DX-S-07": Explanation(
        "It removes the player from the lobby.",
        "A ghost who never gets ready.",
        "Emitting after the socket has left its room.",
    ),
    "DX-S-08": Explanation(
        "The page shows the nickname that comes with the message.",
        "No chat, or chat from undefined.",
        "Passing on the client's object as it came.",
    ),
    "DX-S-09": Explanation(
        "The id says whose duck to move.",
        "The other ducks stand still.",
        "socketID, where this event has playerID.",
    ),
    "DX-S-10": Explanation(
        "It tells the others whom to call.",
        "They cannot hear the newcomer.",
        "Sending {}, as the document has it, with no socketID.",
    ),
    "DX-S-11": Explanation(
        "It tells the others to hang up.",
        "A dead call stays open.",
        "Sending it on request, but not on a disconnect.",
    ),
    "DX-S-12": Explanation(
        "It is all that a page knows of a new round.",
        "No hand, or someone else's.",
        "One broadcast, where each player needs its own cards.",
    ),
    "DX-S-13": Explanation(
        "The others may see which card moves, but not what it is.",
        "The teller's card is given away, or the wrong one moves.",
        "Passing on cardID, or counting places from 1.",
    ),
    "DX-S-14": Explanation(
        "The guessers choose their cards by the topic.",
        "They go on waiting for the teller.",
        "The document's name 'get teller decision'.",
    ),
    "DX-S-15": Explanation(
        "After a timeout, it is how the teller learns which card was played.",
        "The teller's page stays on choosing.",
        "Sending the teller the guessers' event.",
    ),
    "DX-S-16": Explanation(
        "The page takes the card out of the hand on this event.",
        "Their card stays in their hand.",
        "Not sending it for a card chosen on a timeout.",
    ),
    "DX-S-17": Explanation(
        "The table shows a card face down for each who has played.",
        "Nobody else seems to have played.",
        "Sending it to the one who played, or with no playerID.",
    ),
    "DX-S-18": Explanation(
        "These are the cards to vote on.",
        "A card is missing, or there is one too many.",
        "Leaving out the teller's card, or keeping last round's.",
    ),
    "DX-S-19": Explanation(
        "It opens the vote.",
        "They have all skipped, and still wait.",
        "Not counting the teller among those who must skip.",
    ),
    "DX-S-20": Explanation(
        "Each page adds up the totals from it.",
        "Wrong scores, or no result.",
        "Sending totals, or leaving out the teller.",
    ),
    "DX-S-21": Explanation(
        "The scoreboard is headed by this number.",
        "The wrong round on the scoreboard.",
        "Counting from 0, or raising the count before sending.",
    ),
    "DX-S-22": Explanation(
        "It shows the winner and goes back to the lobby.",
        "A game that ends with no winner, or before its last scores.",
        "Ending as soon as the votes are counted.",
    ),
    "DX-S-23": Explanation(
        "It closes the room on every page.",
        "The lobby closes when anyone leaves it.",
        "One handler for a disconnect in every phase.",
    ),
    "DX-ST-01": Explanation(
        "The game needs three players, and all must agree.",
        "It starts with two, or never starts.",
        "Testing that all are ready, but not how many they are.",
    ),
    "DX-ST-02": Explanation(
        "The countdown is there so that a player can back out.",
        "The game starts anyway.",
        "Sending the event, but not cancelling the timer.",
    ),
    "DX-ST-03": Explanation(
        "Hands and turns are fixed when the game starts.",
        "A seventh player, or one with no cards.",
        "Testing only in GET /rooms, and not on 'join player'.",
    ),
    "DX-ST-04": Explanation(
        "A round cannot be finished without every player.",
        "They wait out each timer for someone who has gone.",
        "Counting the countdown as a part of the lobby.",
    ),
    "DX-ST-05": Explanation(
        "The same room plays again.",
        "The next game starts at once, or never.",
        "Not resetting bReady, the scores or the phase.",
    ),
    "DX-T-01": Explanation(
        "Each page counts the 5 s by itself.",
        "The round begins before or after their count ends.",
        "A timer left from an aborted countdown.",
    ),
    "DX-T-02": Explanation(
        "The teller gets the time that the page shows, and no more.",
        "Their turn is cut short with a random card, or never ends.",
        "Not cancelling the last round's timer when its phase ended early.",
    ),
    "DX-T-03": Explanation(
        "Everyone gets the time that the page shows, and nobody waits longer.",
        "A random card is played for them, or the phase never ends.",
        "Not cancelling the last round's timer when its phase ended early.",
    ),
    "DX-T-04": Explanation(
        "The page's animation and clock assume these times.",
        "The talk is cut short, or the cards come at the wrong time.",
        "Not cancelling the timer of a discussion that was skipped.",
    ),
    "DX-T-05": Explanation(
        "A vote can be changed until the time is up.",
        "The vote closes before they have settled.",
        "Ending it once everyone has voted.",
    ),
    "DX-T-06": Explanation(
        "The page takes that long to reveal the votes.",
        "The reveal is cut off, or hangs.",
        "Swapping this timer with that of the scores.",
    ),
    "DX-T-07": Explanation(
        "Players need time to read the scoreboard.",
        "The next round begins over it.",
        "Dealing as soon as the scores are sent.",
    ),
    "DX-T-08": Explanation(
        "The page's clock counts down to endTime.",
        "A clock that is wrong, or shows NaN.",
        "Sending a duration, or local time with no zone.",
    ),
    "DX-CARD-01": Explanation(
        "A vote names a card, so each must have one owner.",
        "Two players hold one card, and its votes go astray.",
        "Drawing at random each time, and not from a shuffled deck.",
    ),
    "DX-CARD-02": Explanation(
        "The page keeps the hand, and animates the last card as the new one.",
        "Cards vanish, come back or change places.",
        "Dealing a fresh hand, or not removing a card played on a timeout.",
    ),
    "DX-CARD-03": Explanation(
        "Everyone gets as many turns to tell.",
        "One player tells twice, and another never.",
        "Picking a random teller in each round.",
    ),
    "DX-CARD-04": Explanation(
        "Votes are scored by who handed in the card.",
        "They vote on a card that belongs to nobody.",
        "Collecting the cards before the late players' are chosen.",
    ),
    "DX-VOTE-01": Explanation(
        "The teller knows the answer.",
        "The teller tips the scores.",
        "Giving a random vote to everyone who has none.",
    ),
    "DX-VOTE-02": Explanation(
        "Players may change their minds, but not give themselves points.",
        "Their first click is final, or a player scores off its own card.",
        "Keeping the first vote, or not comparing it with the voter's card.",
    ),
    "DX-VOTE-03": Explanation(
        "The scoring assumes a vote from every guesser.",
        "A result with a hole in it.",
        "Leaving null, or drawing from all the cards, its own too.",
    ),
    "DX-SC-01": Explanation(
        "It rewards a topic that is neither plain nor hopeless.",
        "The teller's score is wrong.",
        "Putting the 3 in correctScore, or counting the teller as a guesser.",
    ),
    "DX-SC-02": Explanation(
        "Finding the card always pays here, even when all do.",
        "A right guess scores too little.",
        "Following the board game, which gives only 2 when all are right.",
    ),
    "DX-SC-03": Explanation(
        "It rewards a card that fools the others.",
        "The bonus is wrong.",
        "Capping it at 3 as the board game does, or forgetting the 2.",
    ),
    "DX-SC-04": Explanation(
        "The server and each page add up totals separately, and must agree.",
        "The winner is not the one at the top of their scoreboard.",
        "Adding correctScore and not bonusScore.",
    ),
    "DX-END-01": Explanation(
        "The pages show a race to 30.",
        "The game goes on past 30, or stops short.",
        "Testing for more than 30, or keeping the last game's totals.",
    ),
    "DX-END-02": Explanation(
        "Every player needs a new card for the next round.",
        "A short hand, or a card that is undefined.",
        "Testing only for an empty deck.",
    ),
    "DX-END-03": Explanation(
        "Everyone must agree on one winner.",
        "The wrong player is crowned.",
        "Taking the first to reach 30, or >= in the search for the highest.",
    ),
    "DX-DIFF-01": Explanation(
        "The document says isReady. The real server reads bReady.",
        "A client written from the document cannot start a game.",
        "Following the real server. Leave out --as-documented if you mean to.",
    ),
    "DX-DIFF-02": Explanation(
        "The document says playerID. The real server sends socketID in three events.",
        "A client written from the document cannot tell the players apart.",
        "Following the real server. Leave out --as-documented if you mean to.",
    ),
    "DX-DIFF-03": Explanation(
        "The document has this event. The real server never sends it.",
        "A client that waits for it shows an empty lobby.",
        "Listing the players only in 'enter room', as the real server does.",
    ),
    "DX-DIFF-04": Explanation(
        "The document has this event. The real server never sends it.",
        "A client that waits for it never shows the topic.",
        "Sending only 'teller decision', as the real server does.",
    ),
    "DX-DIFF-11": Explanation(
        "The page's clock counts down to it.",
        "The discussion ends with 5 s still on their clock.",
        "Adding the whole 65 s when the cards are sent, 5 s into it.",
    ),
    "DX-DIFF-12": Explanation(
        "endTime is a promise of that much time.",
        "A phase ends with time on their clock.",
        "Not cancelling the last round's timer when its phase ended early.",
    ),
    "DX-DIFF-13": Explanation(
        "Players cannot vote on cards that they have not seen.",
        "The vote opens on an empty table.",
        "Counting skips during the 5 s before the cards are sent.",
    ),
    "DX-DIFF-14": Explanation(
        "The round is the teller's to set.",
        "A guesser takes the teller's turn away.",
        "Testing the phase, but not the sender.",
    ),
    "DX-DIFF-15": Explanation(
        "The server cannot trust a client to play fair.",
        "Cards that were never dealt, and hands of five or seven.",
        "Not testing that the card is in the hand, and is the first this round.",
    ),
    "DX-DIFF-16": Explanation(
        "A vote is scored by the card's owner.",
        "A vote for a card that nobody can see.",
        "Storing cardID unchecked.",
    ),
    "DX-DIFF-17": Explanation(
        "Every other page uses what you pass on.",
        "[object Object] in the chat, or a broken page.",
        "Relaying the argument unchecked.",
    ),
    "DX-DIFF-18": Explanation(
        "Any client can send one.",
        "The server dies, and every room with it.",
        "Taking the argument apart in the handler's parameters.",
    ),
    "DX-DIFF-19": Explanation(
        "A rematch is a new game.",
        "Its first scoreboard says round 10.",
        "Resetting the scores, but not the round.",
    ),
    "DX-DIFF-20": Explanation(
        "Only POST /rooms makes rooms, and a player has one seat.",
        "A room that nobody made, or a player whose name changes by itself.",
        "Using Socket.IO's own table of rooms, which has one for each socket.",
    ),
}
