"""Duxit's rules by topic, and the rules that one mistake often breaks together."""

TOPICS = {
    "Socket.IO": "DX-IO",
    "HTTP calls": "DX-HTTP",
    "clients' events": "DX-C",
    "the server's events": "DX-S",
    "starting and leaving": "DX-ST",
    "timers": "DX-T,DX-DIFF-1[1-3]",
    "cards": "DX-CARD",
    "votes": "DX-VOTE",
    "scores": "DX-SC",
    "the end of a game": "DX-END,DX-DIFF-19",
    "following the document": "DX-DIFF-0?",
    "unusual input": "DX-DIFF-1[4-8],DX-DIFF-20",
}

COMMON_CAUSES = {
    "DX-T-03": ["DX-T-02"],
    "DX-T-04": ["DX-T-02", "DX-T-03"],
    "DX-DIFF-12": ["DX-T-02", "DX-T-03", "DX-T-04"],
    "DX-CARD-02": ["DX-DIFF-15"],
    "DX-END-03": ["DX-END-01"],
}
