"""Real web servers for tests: mosquitto, and a small aiohttp application."""

import asyncio
import re
import socket
import ssl
import subprocess
import threading
from contextlib import suppress

import socketio
from aiohttp import web

from tests.support.hosts import stop_accepting
from tests.support.needs import need_program


def certificate(folder):
    """Self-signed, for localhost. Returns the certificate's path; the key is beside it."""
    need_program("openssl")
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
        " -subj /CN=localhost -addext subjectAltName=DNS:localhost -keyout key.pem -out cert.pem"
    )
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem"


def mosquitto(host, folder, settings="allow_anonymous true", port=1883):
    """In a namespace, where the port is sure to be free."""
    need_program("mosquitto")
    assert host.namespace
    path = folder / "mosquitto.conf"
    path.write_text(f"user root\nlistener {port} 127.0.0.1\n{settings}\n")
    broker = host.start_program([*host.prefix, "mosquitto", "-c", str(path)])
    broker.await_line("running", "err")
    return broker


def serve_beadgame(host, options=""):
    """With its own mosquitto, whose target is `broker`."""
    need_program("mosquitto")
    server = host.serve(f"beadgame --port 0 {options}")
    host.callback(server.interrupt)  # which, unlike a kill, lets it stop the broker
    server.broker = re.search(r"mqtt://\S+", server.await_line("broker", "err"))[0]
    return server


def serve_echo(host, cert=None, **socketio_options):
    """HTTP, a WebSocket at /ws and Socket.IO, on loopback. Returns the port."""
    app, sio = (
        web.Application(),
        socketio.AsyncServer(async_mode="aiohttp", namespaces="*", **socketio_options),
    )
    sio.attach(app)
    sio.on("echo", lambda _, *arguments: arguments)
    sio.on("connect", lambda _, __, auth: auth == {"ticket": 7}, namespace="/private")
    sio.on("echo", lambda *_: "private", namespace="/private")

    async def echo_frames(request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        async for frame in socket:
            await (socket.send_str if isinstance(frame.data, str) else socket.send_bytes)(
                frame.data
            )
        return socket

    async def echo_request(request):
        await asyncio.sleep(float(request.query.get("sleep", 0)))
        seen = {"method": request.method, "body": await request.text(), "host": request.host}
        seen |= {
            "type": request.content_type,
            "login": request.headers.get("Authorization", "")[6:],
        }
        return web.json_response(
            seen | {"token": "t0ps3cret"}, status=int(request.query.get("status", 200))
        )

    async def echo_body(request):
        return web.Response(body=await request.read() or b"KN\x01\0\0\0\0")

    app.router.add_get("/ws", echo_frames)
    app.router.add_route("*", "/body", echo_body)
    app.router.add_route("*", "/{path:.*}", echo_request)
    context = None
    if cert is not None:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(cert, cert.with_name("key.pem"))
    loop, runner = asyncio.new_event_loop(), web.AppRunner(app, shutdown_timeout=0.01)
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", 0, ssl_context=context).start())
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()

    def stop():
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.run_until_complete(runner.cleanup())
        for task in (tasks := asyncio.all_tasks(loop)):
            task.cancel()
        loop.run_until_complete(asyncio.wait(tasks, timeout=1) if tasks else asyncio.sleep(0))
        loop.close()

    host.callback(stop)
    return runner.addresses[0][1]


def serve_canned(host, response):
    """Answer every HTTP request with these bytes. Returns the port, and a list of the requests."""
    listener, requests = host.socket(kind=socket.SOCK_STREAM), []
    listener.listen(1024)

    def answer(connection):
        with connection, suppress(OSError):
            while data := connection.recv(2**16):
                requests.append(data)
                if b" HTTP/1.1\r\n" in data:
                    connection.sendall(response)

    def accept():
        with suppress(OSError):
            while True:  # until the listener times out or is closed
                threading.Thread(target=answer, args=listener.accept()[:1], daemon=True).start()

    (thread := threading.Thread(target=accept, daemon=True)).start()
    # Left waiting, it would hold open whatever next gets the listener's descriptor.
    host.callback(thread.join)
    host.callback(stop_accepting, listener)
    return listener.getsockname()[1], requests
