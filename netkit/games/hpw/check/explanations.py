"""H.P.W's rules, explained: why each exists, what others will see, and the usual mistake."""

from netkit.conformance.explanation import Explanation

EXPLANATIONS = {
    "HPW-CHECKSUM": Explanation(
        "There is no magic number, so only the checksum tells a packet from noise.",
        "They drop everything that you send.",
        "Leaving out the tag, starting from 0 and not 65535, or writing it big-endian.",
    ),
    "HPW-LENGTH": Explanation(
        "The length tells the two dialects apart, and receivers require it exactly.",
        "The packet is dropped, or read as another type.",
        "Padding in a struct, or sending the whole buffer.",
    ),
    "HPW-SIZE": Explanation(
        "The game's transport drops anything over 507 bytes.",
        "The lobby vanishes once it has about eight players.",
        "Listing every player, or sending a long chat, with no look at the size.",
    ),
    "HPW-NICKNAME": Explanation(
        "The game cuts a nickname to 50 code points before it tests the checksum.",
        "Your packet is dropped, or your name is garbage.",
        "UTF-8 or UTF-16, where UTF-32LE is meant.",
    ),
    "HPW-VALUE": Explanation(
        "The game copies these bytes straight into bools and enums.",
        "Keys that you never pressed, or garbage in the chat.",
        "A bitmask where a list of key codes is meant, or uninitialised memory.",
    ),
    "HPW-PING": Explanation(
        "The asker subtracts the time that comes back from its own clock.",
        "No ping time, a wrong one, or pings that bounce for ever.",
        "Answering with your own time, or leaving resend set.",
    ),
    "HPW-FRAMES": Explanation(
        "Each machine plays the game from everyone's keys, frame by frame.",
        "Their game drifts apart from yours.",
        "Answering a NEED_SYNC with the keys held now, and not those of that frame.",
    ),
    "HPW-PAUSE": Explanation(
        "Everyone must stop on the same frame.",
        "You run ahead while they are paused.",
        "Pausing the drawing, but not the loop that sends.",
    ),
    "HPW-LOBBY": Explanation(
        "CONNECTED is the only sign that the server has heard a client.",
        "They wait in the lobby, never marked as connected.",
        "Broadcasting the lobby, but sending nothing to each player.",
    ),
    "HPW-IGNORE": Explanation(
        "Other programs' broadcasts reach the same port.",
        "Answers to noise, or a crash that ends the game.",
        "Acting on the tag before testing the checksum and the length.",
    ),
}
