"""Games that are not netkit's own, for doctor to examine: Snake on UDP, and Minecraft on TCP.

Run as a script, with only the standard library. It answers pings and announces itself, and prints
`forbidden` for anything else that it gets.
"""

import argparse
import re
import socket
import threading
import time
from contextlib import suppress

SNAKE_PORT, MINECRAFT_PORT = 41000, 41001
GROUPS = {"snake": ("239.192.0.4", 9192), "minecraft": ("224.0.2.60", 4445)}
ANNOUNCEMENTS = {
    "snake": bytes.fromhex(
        "080132290a270a100a0e0a066e65746b697410012801380012090828101e180128e807180122066e65746b6974"
    ),
    "minecraft": b"[MOTD]toy[/MOTD][AD]%d[/AD]" % MINECRAFT_PORT,
}
STATUS = b'{"description":"toy"}'


def announce(game, sock, options):
    group, port = GROUPS[game]
    group = options.group or group
    sock.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_TTL, options.ttl)
    sock.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, socket.inet_aton(options.by))
    hearing = socket.socket(type=socket.SOCK_DGRAM)
    hearing.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    hearing.bind(("0.0.0.0", port))
    with suppress(OSError):
        membership = socket.inet_aton(group) + socket.inet_aton(options.by)
        hearing.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, membership)
    hearing.setblocking(False)
    for _ in range(240):
        with suppress(OSError):
            sock.sendto(ANNOUNCEMENTS[game], (group, port))
        with suppress(BlockingIOError):
            while True:
                if (data := hearing.recv(2000)) != ANNOUNCEMENTS[game]:
                    print("forbidden", data, flush=True)
        time.sleep(0.5)


def answer_snake(sock):
    while True:
        data, source = sock.recvfrom(2000)
        if re.fullmatch(rb"\x08[\x80-\xff]*[\x00-\x7f]\x12\x00", data):
            with suppress(OSError):
                sock.sendto(data[:-2] + b"\x22\x00", source)
        else:
            print("forbidden", data, flush=True)


def answer_minecraft(connection):
    with suppress(OSError), connection, connection.makefile("rb") as stream:
        while size := stream.read(1):
            packet = stream.read(size[0])
            if packet == b"\0":
                connection.sendall(bytes([len(STATUS) + 2, 0, len(STATUS)]) + STATUS)
            elif packet[:1] == b"\1":
                connection.sendall(size + packet)
            elif not (packet[:1] == b"\0" and packet.endswith(b"\1")):  # the handshake
                print("forbidden", packet, flush=True)


def accept_minecraft(sock):
    while True:
        in_background(answer_minecraft, sock.accept()[0])


def in_background(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--bind", default="0.0.0.0")
    parser.add_argument("--group")
    parser.add_argument("--by", default="0.0.0.0")
    parser.add_argument("--ttl", type=int, default=1)
    options = parser.parse_args()
    snake = socket.socket(type=socket.SOCK_DGRAM)
    snake.bind((options.bind, SNAKE_PORT))
    in_background(answer_snake, snake)
    in_background(accept_minecraft, socket.create_server((options.bind, MINECRAFT_PORT)))
    in_background(announce, "minecraft", socket.socket(type=socket.SOCK_DGRAM), options)
    print("ready", flush=True)
    announce("snake", snake, options)


if __name__ == "__main__":
    main()
