"""Relays on loopback that make a real server die, stall, reset or answer with errors."""

import asyncio
import socket
import struct
import threading
from contextlib import ExitStack, suppress

BAD_GATEWAY = b"HTTP/1.1 502 Bad Gateway\r\nServer: nginx\r\nContent-Length: 3\r\n\r\n502"
SERVER_UNAVAILABLE = b"\x20\x02\x00\x03"  # MQTT's CONNACK


class FaultyNetwork(ExitStack):
    """Relays whose fault, if any, begins `after` seconds from their first use."""

    def __init__(self):
        super().__init__()
        self._loop = asyncio.new_event_loop()
        thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        thread.start()
        self.callback(self._loop.close)
        self.callback(thread.join)
        self.callback(self._loop.call_soon_threadsafe, self._loop.stop)
        self.callback(lambda: self._run(_cancel_tasks()))

    def relay(self, transport, port, fault, after):
        """Returns the relay's port."""
        relay = (_TcpRelay if transport == "tcp" else _UdpRelay)(port, fault, after)
        self.callback(self._loop.call_soon_threadsafe, relay.close)
        return self._run(relay.open())

    def _run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()


async def _cancel_tasks():
    tasks = asyncio.all_tasks() - {asyncio.current_task()}
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


class _Relay:
    def __init__(self, port, fault, after):
        self._port, self._planned, self._after = port, fault, after
        self._transports = []
        self._is_used = False
        self.fault = None

    def _use(self):
        if not self._is_used and self._after:
            asyncio.get_running_loop().call_later(self._after, self._break)
        self._is_used = True

    def _break(self):
        self.fault = self._planned
        if self.fault == "dies":
            self.close()

    def close(self):
        for each in [self._listener, *self._transports]:
            each.close()


class _TcpRelay(_Relay):
    async def open(self):
        self._listener = await asyncio.start_server(self._serve, "127.0.0.1")
        port = self._listener.sockets[0].getsockname()[1]
        if not self._after:
            self._break()
        return port

    def _break(self):
        super()._break()
        for transport in self._transports if self.fault in ("resets", "errs") else ():
            (_reset if self.fault == "resets" else type(transport).close)(transport)

    async def _serve(self, reader, writer):
        self._use()
        self._transports.append(writer.transport)
        with suppress(OSError, asyncio.CancelledError):
            if self.fault == "resets":
                await reader.read(1)
                _reset(writer.transport)
            elif self.fault == "errs":
                while data := await reader.read(2**16):
                    if data[0] == 0x10 or b" HTTP/1.1" in data:
                        writer.write(SERVER_UNAVAILABLE if data[0] == 0x10 else BAD_GATEWAY)
            else:
                far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._port)
                self._transports.append(far_writer.transport)
                await asyncio.gather(self._pump(reader, far_writer), self._pump(far_reader, writer))
            writer.close()

    async def _pump(self, reader, writer):
        while data := await reader.read(2**16):
            if self.fault is None:
                writer.write(data)
        if self.fault is None:
            writer.close()
        else:
            await asyncio.sleep(120)


def _reset(transport):
    if not transport.is_closing():
        linger = socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
        transport.get_extra_info("socket").setsockopt(*linger)
        transport.abort()


class _UdpRelay(_Relay, asyncio.DatagramProtocol):
    async def open(self):
        self._upstreams = {}
        self._listener, _ = await asyncio.get_running_loop().create_datagram_endpoint(
            lambda: self, ("127.0.0.1", 0)
        )
        port = self._listener.get_extra_info("sockname")[1]
        if not self._after:
            self._break()
        return port

    def datagram_received(self, data, client):
        self._use()
        if self.fault == "errs":
            self._listener.sendto(b"\xff\xff\xff", client)
        elif self.fault is None:
            if client not in self._upstreams:
                upstream = self._upstreams[client] = socket.socket(type=socket.SOCK_DGRAM)
                upstream.connect(("127.0.0.1", self._port))
                asyncio.get_running_loop().add_reader(upstream, self._answer, upstream, client)
            self._upstreams[client].send(data)

    def _answer(self, upstream, client):
        data = upstream.recv(2**16)
        if self.fault is None:
            self._listener.sendto(data, client)

    def close(self):
        super().close()
        while self._upstreams:
            _, upstream = self._upstreams.popitem()
            asyncio.get_running_loop().remove_reader(upstream)
            upstream.close()
