import select
import socket
from contextlib import closing

from netkit.message import Endpoint
from netkit.net.tcp import TcpSocket
from tests.support.hosts import TIME_LIMIT, address_of, wait_until


def test_bytes_that_cross_the_peers_close_count_as_a_reset(local):
    listener = local.socket(kind=socket.SOCK_STREAM)
    listener.listen()
    with closing(TcpSocket(Endpoint(address_of(listener))).wait_until_ready()) as sock:
        listener.accept()[0].close()
        select.select([sock], [], [], TIME_LIMIT)
        assert list(sock.receive()) == []
        assert sock.is_closed is True
        assert sock.was_reset is False
        sock.send(b"too late", sock.peer)
        wait_until(lambda: sock.was_reset)
        assert sock.was_reset  # though the system tells only once
