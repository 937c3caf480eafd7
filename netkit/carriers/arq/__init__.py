"""What KCP and ENet share as carriers: reliable messages on UDP."""

from netkit.carriers.base import Carrier
from netkit.carriers.protocol import CommandProtocol


class ArqCarrier(CommandProtocol, Carrier):
    transport = "udp"
    tls_port = None
    takes_query = True
    transport_class = "netkit.net.transports.arq:ArqTransport"
