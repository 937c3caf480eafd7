"""H.P.W's rules by topic."""

TOPICS = {
    "packet format": "HPW-CHECKSUM,HPW-LENGTH,HPW-SIZE,HPW-NICKNAME,HPW-VALUE",
    "pings": "HPW-PING",
    "buttons": "HPW-FRAMES",
    "pausing": "HPW-PAUSE",
    "the lobby": "HPW-LOBBY",
    "bad packets": "HPW-IGNORE",
}
