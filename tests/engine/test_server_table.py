from types import SimpleNamespace

from netkit.engine.server_table import MAX_GAMES, ServerTable


def test_games_past_the_limit_are_counted():
    table = ServerTable()
    for number in range(MAX_GAMES + 3):
        table.add(
            SimpleNamespace(target="snake://10.0.0.1", game=SimpleNamespace(name=str(number)))
        )
    assert (len(table.servers), table.left_out) == (MAX_GAMES, 3)
