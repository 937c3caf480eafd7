"""Cinemania's rules, explained: why each exists, what others will see, and the usual mistake."""

from netkit.conformance.explanation import Explanation

EXPLANATIONS = {
    "CM-KEY": Explanation(
        "The client reads each key with no default, and throws if it cannot.",
        "The game fails to load for everyone in it.",
        "Correcting the spelling of beginingturn, or leaving out an empty list.",
    ),
    "CM-VERSION": Explanation(
        "It is the only mark of the format.",
        "Nothing today, but a client that reads it will refuse the state.",
        'Copying the reply\'s own version, which is "1.0".',
    ),
    "CM-NUMBER": Explanation(
        "The client reads these into Java ints.",
        "Money or positions change silently on loading.",
        "Floating-point arithmetic on money.",
    ),
    "CM-UNKNOWN": Explanation(
        "The client writes back only the keys that it knows.",
        "Your data is gone after their move.",
        "Keeping fields of your own in the state.",
    ),
    "CM-TYPE": Explanation(
        'Android\'s parser converts "7" to 7, and others do not.',
        "A stricter client fails to load the game.",
        "Passing on numbers as the database gives them, in quotes.",
    ),
    "CM-SIZE": Explanation(
        "The client has four seats and a fixed board.",
        "A crash on loading, or a board with a gap.",
        "Listing only the seats that are taken.",
    ),
    "CM-CELL": Explanation(
        "The client picks a class by the type, and a picture by the level.",
        "A crash when the cell is loaded or landed on.",
        "Counting types from 0, or upgrading with no limit.",
    ),
    "CM-INDEX": Explanation(
        "The client uses these as indices into the board, and casts what it finds.",
        "A crash on loading.",
        "Not wrapping a position at 40, or shuffling the headquarters too.",
    ),
    "CM-OWNER": Explanation(
        "The lists of properties are the only record of who owns what.",
        "Two players collect rent on one cell.",
        "Not removing a cell from its last owner, or listing the headquarters.",
    ),
    "CM-SEAT": Explanation(
        "A client finds its seat, and whose turn it is, by device id.",
        "It is nobody's turn, or two devices play one seat.",
        "Putting the seat's number in game.player.",
    ),
    "CM-BOARD": Explanation(
        "Each player's side of the board offers the same chances.",
        "An unfair board.",
        "Shuffling all 40 cells together.",
    ),
    "CM-CALENDAR": Explanation(
        "Films age, and payouts fall due, by these numbers.",
        "The wrong year, and wrong takings.",
        "Raising the turn on every move, and not only on that of seat 0.",
    ),
    "CM-MOVIE": Explanation(
        "The id tells films apart, and the rate is how fast their audience falls.",
        "Films are mixed up, or earn too much or too little.",
        "An id counter that starts again on each device.",
    ),
    "CM-BUILDING": Explanation(
        "A building gets its first level when it is bought.",
        "An upgraded building for sale, or an owned one that yields nothing.",
        "Changing the list of properties and not the cell.",
    ),
    "CM-HISTORY": Explanation(
        "The board is made once, and time runs forwards.",
        "The board is reshuffled, or their move is undone.",
        "Uploading a new or a stale state, and not the latest download.",
    ),
    "CM-WIKI": Explanation(
        "A program written from the wiki relies on its keys and indices.",
        "Such a program cannot load it. The real client loads no state of this shape.",
        "Mixing the wiki's shape with the client's.",
    ),
    "CM-FORM": Explanation(
        "The server form-decodes the state, whether or not you encoded it.",
        "A state cut off at the &, or a title that has changed.",
        "Joining data= and the JSON with no percent-encoding.",
    ),
    "CM-SENDER": Explanation(
        "The server sets the next player, so an upload names the one who moved.",
        "Nothing with the real server, but one that trusts it skips a player.",
        "Advancing game.player before uploading.",
    ),
    "CM-REPLY": Explanation(
        "The client takes any other status, or bad JSON, for a lost request.",
        "Their request is sent five times, and then fails.",
        "Status 4xx for a refusal, or a PHP warning before the JSON.",
    ),
    "CM-MISSING": Explanation(
        "It tells a client's author what was left out.",
        "A server error, or a game made with no state.",
        "Reading a parameter without testing for it.",
    ),
    "CM-DEVICE": Explanation(
        "The device id is the only identification.",
        "'wrong device' after registering, or a removed device that still plays.",
        "Always inserting on register, or not looking the device up on each call.",
    ),
    "CM-JOIN": Explanation(
        "The seat decides the colour, the headquarters and the order of play.",
        "Two devices in one seat, or a fifth player.",
        "Using the number of members as the seat, after someone has left.",
    ),
    "CM-MEMBER": Explanation(
        "A game's id is easy to guess.",
        "A stranger reads or overwrites their game.",
        "Testing that the device is registered, but not that it is a member.",
    ),
    "CM-TURN": Explanation(
        "An upload replaces the whole state.",
        "Their move is overwritten, or the turn goes to an empty seat.",
        "Taking the next seat, whether or not anyone is in it.",
    ),
    "CM-LEAVE": Explanation(
        "Only the player to move can pass the turn on.",
        "The game waits for ever for someone who has gone.",
        "Removing the membership, and leaving currentPlayer and game.player as they were.",
    ),
    "CM-STATE": Explanation(
        "An upload replaces the game's only copy.",
        "One bad upload ends the game for everyone in it.",
        "Storing data without looking for its game and its four players.",
    ),
    "CM-RAW": Explanation(
        "The real client does not percent-encode the state.",
        "A title with + changes, and one with & cuts the state short.",
        "Letting the web framework decode data like any other parameter.",
    ),
    "CM-DATA": Explanation(
        "Clients know of each other's moves only through it.",
        "A move is lost, or it is never their turn.",
        "Not setting game.player, or sending data as an object and not a string.",
    ),
    "CM-AVAILABLE": Explanation(
        "A client joins from this list, and the order fills games quickly.",
        "They are sent to a full or started game, or each waits alone.",
        "A query that counts members wrongly, or has no ORDER BY.",
    ),
}
