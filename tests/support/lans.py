"""Two machines on one LAN, for doctor to examine, and the ways to break it."""

from dataclasses import dataclass

from tests.support.hosts import Host, wait_until

CLIENT, LISTENER = "10.1.0.2", "10.1.0.3"


@dataclass
class Pair:
    client: Host
    listener: Host
    address: str

    @property
    def hosts(self):
        return self.client, self.listener

    def listen(self, options=""):
        process = self.listener.start(f"doctor --listen --duration 1m {options}")
        process.await_line("listening")
        return process

    def run_doctor(self, options=""):
        return self.client.run(f"doctor {self.address} --json {options}")


def neighbours(lan, client=f"{CLIENT}/24", listener=f"{LISTENER}/24"):
    pair = Pair(lan.host(eth0=client), lan.host(eth0=listener), listener.partition("/")[0])
    for host in pair.hosts:
        host.shell("ip route add default via 10.1.0.1 dev eth0 onlink")
    return pair


def across_a_router(lan):
    pair = Pair(lan.host(red="10.1.0.2/24"), lan.host(blue="10.2.0.3/24"), "10.2.0.3")
    router = lan.host(red="10.1.0.1/24", blue="10.2.0.1/24")
    router.shell("sh -c 'echo 1 > /proc/sys/net/ipv4/ip_forward'")
    pair.client.shell("ip route add default via 10.1.0.1")
    pair.listener.shell("ip route add default via 10.2.0.1")
    return pair


def add_adapter(host, name, address):
    """One that leads nowhere, as a VPN's does with nobody else on it."""
    host.shell(f"ip link add name {name} type veth peer name _{name}")
    host.shell(f"ip address add {address} dev {name}")
    host.shell(f"ip link set {name} up")
    host.shell(f"ip link set _{name} up")
    wait_until(lambda: "state UP" in host.shell(f"ip link show dev {name}"))


def causes(result):
    return [record for record in result.records if record.get("rank")]


def deliveries(result):
    """Such as `pass pass, fail fail, pass pass`: unicast, broadcast, multicast, each out and in."""
    cells = [r["verdict"] for r in result.records if "direction" in r and "event" not in r]
    return ", ".join(" ".join(cells[row : row + 2]) for row in (0, 2, 4))


def record_of(result, check):
    return next(record for record in result.records if record.get("check") == check)


def apply_fix(host, cause):
    assert cause["commands"]
    for command in cause["commands"]:
        host.shell(command.removeprefix("sudo "))
