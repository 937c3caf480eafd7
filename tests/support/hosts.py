"""Places to run netkit: this machine's loopback, or network namespaces on bridges."""

import ctypes
import itertools
import json
import os
import queue
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.support.needs import ROOT, need, need_library, need_program, skip_on_windows

TIME_LIMIT = 30
ENVIRONMENT = {k: v for k, v in os.environ.items() if k not in ("PYTHONUNBUFFERED", "NO_COLOR")}
ENVIRONMENT["SSL_CERT_FILE"] = os.devnull  # or importing aiohttp parses every public CA

_CLONE_NEWNET = 0x40000000
_LOOPBACK = re.compile(r"(127\.[\d.]+|localhost|\[::1\])?(:\d+)?|::1|\d+")  # a bare port is too
_GROUP = re.compile(r"(\w+://)?(2(2[4-9]|3\d)(\.\d+){3}|\[ff[\da-f]{2}:.*\])(:\d+)?")
_namespace_numbers = itertools.count()


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]

    def events(self, kind):
        return [record for record in self.records if record.get("event") == kind]

    def is_one_line_error(self, code, text):
        assert self.code == code, self.err
        assert len(self.err.splitlines()) == 1, self.err
        assert text in self.err
        return True


class Process:
    """A command in the background, whose output can be awaited line by line."""

    def __init__(self, argv):
        pipe = subprocess.PIPE
        self.popen = subprocess.Popen(
            argv, stdin=pipe, stdout=pipe, stderr=pipe, env=ENVIRONMENT, cwd=ROOT
        )
        self._lines = {"out": [], "err": []}
        self._queues = {"out": queue.Queue(), "err": queue.Queue()}
        self._readers = [
            threading.Thread(target=self._read, args=pair, daemon=True)
            for pair in (("out", self.popen.stdout), ("err", self.popen.stderr))
        ]
        for reader in self._readers:
            reader.start()

    def _read(self, name, stream):
        with stream:
            for line in map(_text, stream):
                self._lines[name].append(line)
                self._queues[name].put(line)
        self._queues[name].put(None)

    def await_line(self, text="", stream="out"):
        deadline = time.perf_counter() + TIME_LIMIT
        while line := self._queues[stream].get(timeout=max(deadline - time.perf_counter(), 0)):
            if text in line:
                return line.strip()
        raise AssertionError(f"ended without printing {text!r}: {self.finish()}")

    def finish(self, time_limit=TIME_LIMIT):
        self.popen.stdin.close()
        code = self.popen.wait(time_limit)
        for reader in self._readers:
            reader.join(TIME_LIMIT)
        return Result(code, "".join(self._lines["out"]), "".join(self._lines["err"]))

    def interrupt(self, number=signal.SIGINT):
        skip_on_windows("one process cannot send another a signal")
        self.popen.send_signal(number)
        return self.finish()

    def kill(self):
        self.popen.kill()
        self.popen.wait()


class Host(ExitStack):
    def __init__(self, namespace=None):
        super().__init__()
        self.namespace = namespace
        self.prefix = [shutil.which("ip"), "netns", "exec", namespace] if namespace else []

    def argv(self, command, *more, without=None):
        """`without` names a capability to drop, or `all`."""
        arguments = [*split(command), *map(str, more)]
        if self.namespace is None and _uses_every_interface(arguments):
            raise AssertionError(
                f"'{command}' would touch this machine's network; use the lan fixture"
            )
        if self.namespace is None and _starts_mosquitto(arguments):
            raise AssertionError(f"'{command}' would start mosquitto; use the isolated fixture")
        if self.namespace and "--bpf" in arguments:
            need_library("pcap")
        drop = (
            ["setpriv", f"--bounding-set=-{without}", f"--inh-caps=-{without}"] if without else []
        )
        return [*self.prefix, *drop, sys.executable, "-m", "netkit", *arguments]

    def run(self, command, *more, stdin=b"", without=None, env=None):
        done = subprocess.run(
            self.argv(command, *more, without=without),
            input=stdin,
            capture_output=True,
            timeout=TIME_LIMIT,
            env=ENVIRONMENT | (env or {}),
            cwd=ROOT,
        )
        result = Result(done.returncode, _text(done.stdout), _text(done.stderr))
        assert "Traceback" not in result.err, result.err
        return result

    def start(self, command, *more):
        return self.start_program(self.argv(command, *more))

    def start_program(self, argv):
        process = Process(argv)
        self.callback(process.kill)
        return process

    def serve(self, options):
        """Start a server, and return it with its `target`."""
        process = self.start(f"serve {options} --duration 2m")
        process.target = process.await_line()
        return process

    def shell(self, command, stdin=None):
        argv = [*self.prefix, *shlex.split(command)]
        return subprocess.run(argv, input=stdin, text=True, capture_output=True, check=True).stdout

    def firewall(self, hook, rule):
        need_program("nft")
        assert self.namespace
        chain = f"chain {hook} {{ type filter hook {hook} priority 0; {rule}; }}"
        self.shell("nft -f -", stdin=f"table inet test {{ {chain}; }}")

    def set_hosts(self, text):
        """Give it an /etc/hosts of its own, which `ip netns exec` puts in place."""
        folder = Path("/etc/netns", self.namespace)
        folder.mkdir(parents=True)
        self.callback(shutil.rmtree, folder)
        (folder / "hosts").write_text(text)

    def enter(self):
        """Move the calling thread, and so whatever it starts, here until the host is closed."""
        self.callback(_enter_namespace, os.open("/proc/thread-self/ns/net", os.O_RDONLY))
        _enter_namespace(os.open(f"/run/netns/{self.namespace}", os.O_RDONLY))

    def socket(self, address="127.0.0.1", port=0, kind=socket.SOCK_DGRAM):
        def create():
            if self.namespace:  # which changes only this short-lived thread
                _enter_namespace(os.open(f"/run/netns/{self.namespace}", os.O_RDONLY))
            return socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, kind)

        with ThreadPoolExecutor(1) as pool:
            sock = self.enter_context(pool.submit(create).result())
        if port is not None:
            sock.bind((address, port))
        sock.settimeout(TIME_LIMIT)
        return sock


def split(command):
    """A command's words. On Windows, a backslash is a part of a path."""
    words = shlex.shlex(command, posix=True)
    words.whitespace_split, words.commenters = True, ""
    words.escape = "" if sys.platform == "win32" else words.escape
    return list(words)


def _text(output):
    return output.decode().replace(os.linesep, "\n")


def _enter_namespace(descriptor):
    assert ctypes.CDLL(None).setns(descriptor, _CLONE_NEWNET) == 0
    os.close(descriptor)


def _starts_mosquitto(arguments):
    return arguments[:2] == ["serve", "beadgame"] and not {"--broker", "--help"} & {*arguments}


def _uses_every_interface(arguments):
    if not arguments or "--help" in arguments:
        return False
    command = arguments[0]
    words = [word for argument in arguments for word in argument.split("=", 1)]
    binds = [value for flag, value in itertools.pairwise(words) if flag in ("--bind", "--listen")]
    return (
        command in ("discover", "broadcast", "doctor", "demo")
        or (command == "check" and "--intrusive" in arguments)
        or (
            command in ("decode", "watch", "stats", "check", "learn") and _names_an_interface(words)
        )
        or (command == "watch" and not any("://" in a or Path(a).is_file() for a in arguments))
        or (command == "proxy" and "--announce" in words)
        or (
            command in ("replay", "run", "send", "ping")
            and "--dry-run" not in words
            and any(map(_GROUP.fullmatch, words))
        )
        or not all(map(_LOOPBACK.fullmatch, binds))
    )


def _names_an_interface(words):
    names = [name for _, name in socket.if_nameindex()]  # on Windows, not those that users type
    return bool({"--interface", "any", *names, *psutil.net_if_addrs()} & {*words})


class Lan(ExitStack):
    def __init__(self):
        super().__init__()
        need(sys.platform == "linux" and os.geteuid() == 0, "root on Linux, for network namespaces")
        need_program("ip")
        self._switch = self.host()
        self._bridges = set()
        self._ports = itertools.count()

    def host(self, **addresses):
        """`host(red="10.1.0.2/24")` has an interface `red`, on the bridge of that name."""
        name = f"netkit-{os.getpid()}-{next(_namespace_numbers)}"
        made = subprocess.run(["ip", "netns", "add", name], capture_output=True, text=True)
        need(made.returncode == 0, f"network namespaces ({made.stderr.strip()})")
        self.callback(subprocess.run, ["ip", "netns", "delete", name], check=True)
        host = self.enter_context(Host(name))
        host.shell("ip link set lo up")
        for interface, address in addresses.items():
            self.connect(host, interface, address.split())
        return host

    def filter(self, rule):
        """Have the switch apply an nftables rule, which neither end can see."""
        need_program("nft")
        chain = f"chain forward {{ type filter hook forward priority 0; {rule}; }}"
        self._switch.shell("nft -f -", stdin=f"table bridge test {{ {chain}; }}")

    def connect(self, host, bridge, addresses, name=None):
        name = name or bridge
        if bridge not in self._bridges:
            self._bridges.add(bridge)
            self._switch.shell(f"ip link add name {bridge} up type bridge mcast_snooping 0")
        port = f"port{next(self._ports)}"
        self._switch.shell(
            f"ip link add name {port} type veth peer name {name} netns {host.namespace}"
        )
        self._switch.shell(f"ip link set {port} master {bridge} up")
        for address in addresses:
            host.shell(f"ip address add {address} dev {name} {'nodad' if ':' in address else ''}")
        host.shell(f"ip link set {name} up")
        wait_until(lambda: "state UP" in host.shell(f"ip link show dev {name}"))
        wait_until(lambda: "state forwarding" in self._switch.shell(f"ip -d link show dev {port}"))


def wait_until(condition):
    deadline = time.perf_counter() + TIME_LIMIT
    while not (value := condition()):
        assert time.perf_counter() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def python_of(popen):
    """The process that runs the command. A virtual environment on Windows puts a launcher first."""
    process = psutil.Process(popen.pid)
    is_launcher = sys.platform == "win32" and sys.prefix != sys.base_prefix
    return next(p for p in process.children() if "python" in p.name()) if is_launcher else process


def stop_accepting(listener):
    """Wake a thread that waits in `accept`. Linux needs a shutdown, which the others refuse."""
    if sys.platform == "linux":
        listener.shutdown(socket.SHUT_RDWR)
    else:
        listener.close()


def drain(sock):
    """Every datagram waiting at a socket, with its source."""
    sock.setblocking(False)
    datagrams = []
    try:
        while True:
            datagrams.append(sock.recvfrom(65536))
    except BlockingIOError:
        return datagrams


def address_of(sock):
    host, port = sock.getsockname()[:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
