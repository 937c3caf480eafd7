"""Snake's rules by topic, and the rules that one mistake often breaks together."""

TOPICS = {
    "message format": "WIRE",
    "addressing": "NET,ID",
    "numbering": "SEQ",
    "Acks and resends": "ACK",
    "pings and timeouts": "PING,TIME",
    "announcements": "ANN,CFG,DISC",
    "joining": "JOIN,SPAWN",
    "the player list": "PLR",
    "roles": "ROLE",
    "leaving": "LEAVE,ZOMBIE,END",
    "failover": "FAIL",
    "sending States": "STATE",
    "steering": "STEER",
    "movement": "MOVE",
    "food": "FOOD",
    "collisions": "COL",
    "scores": "SCORE",
    "snake encoding": "ENC",
}

COMMON_CAUSES = {
    "SEQ-2": ["SEQ-1"],
    "ACK-6": ["ACK-1"],
    "PLR-4": ["ZOMBIE-1", "TIME-1"],
    "PLR-5": ["ROLE-6", "JOIN-5"],
    "FAIL-4": ["FAIL-1"],
    "FAIL-5": ["FAIL-3"],
    "SCORE-2": ["COL-1"],
}
