import select

from netkit import registry
from netkit.engine.discovery import Search
from netkit.engine.runner import Runner
from netkit.message import Endpoint
from netkit.net.groups import GroupListener
from netkit.net.system.interfaces import lan_interfaces
from netkit.net.udp import UdpSocket
from tests.support.hosts import TIME_LIMIT
from tests.support.snake import announcement

GROUP = Endpoint("239.192.0.4:9192")


def test_what_came_in_time_is_read_even_if_the_time_is_up(isolated):
    (loopback,) = lan_interfaces()
    with (
        Search([registry.find("snake")], [loopback]) as search,
        Runner(signals=False) as runner,
        GroupListener(loopback, GROUP, GROUP.host) as witness,
        UdpSocket() as game,
    ):
        game.send_on(loopback, announcement("late"), GROUP)
        select.select([witness], [], [], TIME_LIMIT)
        list(search.run(0, runner))
    assert [found.game.name for found in search.table.servers] == ["late"]
