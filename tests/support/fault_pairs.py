"""The pairs of planted Snake faults that can both be found in one game."""

from itertools import combinations

from tests.support.planted import PLANTED

# Faults that cannot both show: one undoes the other, or keeps the game from getting that far.
_FAILOVER = {name for name in PLANTED if name.startswith("FAIL-")}
_RESENDING = {"ACK-4", "ACK-4 once only", "ACK-5", "ACK-5 to one peer"}
_CLASHES = {
    "WIRE-2 zeros omitted": set(PLANTED),  # no player can read its States
    "STATE-2 never rises": set(PLANTED),  # so that every player gives up
    "STATE-1 stops": {*_FAILOVER, "ANN-2 stops"},
    "STATE-1 to one peer": _FAILOVER,
    "STATE-2": _FAILOVER,
    "STEER-2": _FAILOVER,
    "ROLE-3": {*_FAILOVER, "ROLE-2"},
    "FAIL-1 stays": _FAILOVER,
    "SEQ-1": _RESENDING,
    "ACK-4": _RESENDING,
    "ACK-2 for Steers": {"ACK-1", "ZOMBIE-1"},
    "CFG-1": {"FOOD-1"},
    "WIRE-1": {"WIRE-2"},
    "PLR-4": {"ROLE-1 no MASTER"},
    "MOVE-1": {"SCORE-1", "ENC-2"},
    "MOVE-1 upside down": {"ENC-4 stale"},
}
# In these, one fault alters the very messages that would show the other, or their sum breaks a
# third rule.
_ENTANGLED = {
    "ACK-1": {"ROLE-4", "ROLE-6", "STATE-1 to one peer", "STEER-2", "STEER-4"},
    "ACK-1 for States": {"FAIL-4 forgets"},
    "ACK-1 for a goodbye": {"ACK-2 for Steers"},
    "ACK-1 for one peer": {"STATE-1 to one peer"},
    "ACK-4": {"JOIN-6 no States"},
    "ACK-4 once only": {"ACK-5 to one peer", "JOIN-6 no States"},
    "ACK-5": {"ACK-4 once only"},
    "ACK-5 to one peer": {"JOIN-6 no States"},
    "ANN-1": {"ANN-2 stops", "ANN-2 too slow"},
    "ANN-4": {"PLR-1"},
    "ANN-5": {"ENC-2"},
    "CFG-1": {"CFG-2"},
    "ENC-2": {"FAIL-4 forgets", "JOIN-6", "MOVE-1 upside down", "ROLE-2", "SCORE-1"},
    "ENC-2 backwards": {"FAIL-3 tells nobody"},
    "ENC-2 wrapped cells": {"MOVE-1 upside down"},
    "ENC-4": {"FAIL-4 forgets", "MOVE-1", "MOVE-1 upside down"},
    "ENC-4 stale": {"FAIL-4 forgets", "FAIL-5 forgets the scores"},
    "FAIL-3 falls silent": {"FAIL-5 forgets the scores", "FAIL-5 never announces"},
    "FAIL-3 never takes over": {"FAIL-5 forgets the scores", "FAIL-5 never announces"},
    "FOOD-1": {"FAIL-4 forgets"},
    "JOIN-3 two Acks": {
        "FAIL-1 stays",
        "FAIL-3 falls silent",
        "FAIL-3 never takes over",
        "FAIL-4 forgets",
    },
    "MOVE-1": {"ENC-2 backwards", "ENC-4 stale", "STEER-2", "STEER-4"},
    "ROLE-2": {"FAIL-1 stays", "FAIL-3 falls silent", "FAIL-4 forgets"},
    "ROLE-3": {"ROLE-4"},
    "ROLE-6": {"MOVE-1 upside down", "STEER-2"},
    "SEQ-1": {"SEQ-2"},
    "STEER-2": {"STEER-4"},
    "STEER-4": {"ACK-2 for Steers", "FAIL-4 forgets"},
    "WIRE-1": {"ACK-1 for one peer", "WIRE-3"},
    "WIRE-2": {"ACK-1 for one peer", "WIRE-3"},
    "WIRE-3": {"ACK-1 for one peer"},
}


def pairs():
    """Every two faults that break different rules, and can both show in one game."""
    return [
        (one, other)
        for one, other in combinations(PLANTED, 2)
        if PLANTED[one].rule != PLANTED[other].rule
        and other not in _CLASHES.get(one, ())
        and one not in _CLASHES.get(other, ())
        and other not in _ENTANGLED.get(one, ())
    ]
