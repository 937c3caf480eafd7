"""BeadGame's rules by topic, and the rules that one mistake often breaks together."""

TOPICS = {
    "HTTP calls": "BG-HTTP",
    "the list of rooms": "BG-ROOM",
    "using the broker": "BG-MQTT",
    "commands": "BG-CMD",
    "statuses": "BG-ST",
    "following the document": "BG-DIFF-0?",
    "unusual input": "BG-DIFF-1?",
}

COMMON_CAUSES = {
    "BG-CMD-04": ["BG-MQTT-03", "BG-ST-02"],
    "BG-CMD-05": ["BG-MQTT-03", "BG-ST-05"],
    "BG-CMD-06": ["BG-MQTT-03", "BG-ST-06"],
    "BG-CMD-07": ["BG-MQTT-03", "BG-ST-08"],
    "BG-ST-01": ["BG-MQTT-03"],
    "BG-ST-02": ["BG-ST-01"],
}
