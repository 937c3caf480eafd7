"""Numbers as people read them. `-` is one that is not known."""

from netkit.core.facts import RoomStatus


def milliseconds(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.{3 if value < 10 else 2 if value < 100 else 1}f}"


def percent(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.1f}%" if 0 < value < 10 else f"{value:.0f}%"


def player_list(room: RoomStatus) -> str:
    """List a room's players, with the leader first where there are scores."""
    ranked = sorted(room.players, key=lambda player: -(player[1] or 0))
    return ", ".join(name if score is None else f"{name} {score}" for name, score in ranked)
