"""Cinemania's rules by topic."""

TOPICS = {
    "the state's format": "CM-KEY,CM-VERSION,CM-NUMBER,CM-UNKNOWN,CM-TYPE,CM-WIKI",
    "the board": "CM-SIZE,CM-CELL,CM-INDEX,CM-OWNER,CM-BOARD,CM-BUILDING",
    "movies": "CM-MOVIE",
    "calls and replies": "CM-FORM,CM-RAW,CM-STATE,CM-REPLY,CM-MISSING",
    "devices": "CM-DEVICE",
    "joining": "CM-SEAT,CM-JOIN,CM-MEMBER,CM-AVAILABLE",
    "turns": "CM-CALENDAR,CM-HISTORY,CM-SENDER,CM-TURN,CM-LEAVE,CM-DATA",
}
