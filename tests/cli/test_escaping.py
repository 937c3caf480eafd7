"""Text from a web game's traffic stays text, and its secrets stay masked."""

import csv
import json

import pytest

from tests.fuzz.consumers import require_harmless
from tests.fuzz.mutation import HOSTILE, SECRET
from tests.support.web import (
    DOWN,
    MQTT_CONNECT,
    UP,
    UPGRADE,
    frame,
    mqtt,
    recorded,
    request,
    response,
)

VALUE = {"roomID": "A", "text": HOSTILE, **SECRET}
TURNS = {
    "http": [request("POST", "/", VALUE), response(HOSTILE.encode())],
    "websocket": [*UPGRADE, frame(UP, json.dumps(VALUE)), frame(DOWN, HOSTILE)],
    "beadgame": [
        MQTT_CONNECT,
        mqtt(UP, 0x30, "catgirl/room/a", json.dumps(VALUE | {"id": HOSTILE, "status": 1}).encode()),
    ],
}
FIELDS = {"http": "body,json.text", "websocket": "text,json.text", "beadgame": "id"}


@pytest.mark.parametrize("name", TURNS)
def test_csv_holds_no_formula_control_or_secret(local, tmp_path, name):
    path = recorded(tmp_path, TURNS[name])
    out = local.run(f"decode --format csv --fields summary,{FIELDS[name]}", path).out
    require_harmless(out)
    assert "'=1+1;'@x\\x1b" in out
    for delimiter in ",;":
        rows = csv.reader(out.splitlines(), delimiter=delimiter)
        assert not [cell for row in rows for cell in row if cell.startswith(("=", "@"))]
