"""The numbers that the game fixes."""

from netkit.message import BROADCAST, Endpoint

PORT = 49099
BROADCASTS = tuple(Endpoint.of(BROADCAST, port) for port in (PORT, 49098, 49091))
"""Different versions of the game have used each of these ports."""

FRAME_RATE = 240
ANNOUNCEMENT_PERIOD = 1.5
SERVER_TIMEOUT = 5.0
VERSION = (0, 270, 0, 0)

MAX_DATAGRAM = 507
MAX_NICKNAME = 50
MAX_CHAT = 8192
MAX_LISTED_PLAYERS = 1999

KEYS = (
    *("error", "up", "down", "left", "right", "focus", "shoot", "bomb", "mode", "escape", "enable"),
    *("reset", "fast_forward", "debug", "console", "text_delete", "fps", "fulscrn", "screenshot"),
)
"""The keys' names by code, as the game spells them."""
PLAY_KEYS = KEYS[1:9]
