"""Servers for a profile's live commands, all built on others' libraries, and their schema."""

import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

SCHEMA = """
syntax = "proto3";
message Packet {
  string cid = 1;
  oneof body {
    Hello hello = 2; Welcome welcome = 3; Chat chat = 4; Ping ping = 5; Ping pong = 6;
    Chat denied = 7;
  }
}
message Hello { string name = 1; string password = 2; uint32 nonce = 3; }
message Welcome { uint32 player = 1; }
message Chat { string text = 1; uint32 player = 2; }
message Ping { uint64 number = 1; }
"""


def profile_in(folder, text):
    (folder / "game.proto").write_text(SCHEMA)
    (path := folder / "game.toml").write_text(f'schema.proto = "game.proto"\n{text}')
    return path


def script_in(folder, *steps):
    (path := folder / "script.yaml").write_text("steps:\n" + "".join(f"- {{{s}}}\n" for s in steps))
    return path


def serve_websockets(host, answer, **options):
    """Returns the port, and each message with its handshake. `answer` gets socket and message."""
    received = []

    def handle(connection):
        with suppress(ConnectionClosed):
            for message in connection:
                received.append((connection.request, message))
                answer(connection, message)

    server = serve(handle, "127.0.0.1", 0, **options)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    host.callback(server.shutdown)
    return server.socket.getsockname()[1], received


def serve_http(host, answer):
    """Returns the port, and each request. `answer` makes a status and a body of path and body."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def respond(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            received.append((self.command, self.path, self.headers, body))
            status, reply = answer(self.path, body)
            self.send_response(status)
            self.send_header("Content-Type", "application/x-protobuf")
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        do_GET = do_POST = do_PUT = respond  # noqa: N815

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    host.callback(server.server_close)
    host.callback(server.shutdown)
    return server.server_port, received


def serve_connections(host, handle):
    """Give each TCP connection to `handle`, on a thread of its own. Returns the port."""
    listener = host.socket(kind=socket.SOCK_STREAM)
    listener.listen()

    def run(connection):
        with connection, suppress(OSError):
            handle(connection)

    def accept():
        with suppress(OSError):
            for _ in range(100):
                threading.Thread(target=run, args=listener.accept()[:1], daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    return listener.getsockname()[1]
