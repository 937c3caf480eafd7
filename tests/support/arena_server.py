"""A grpcio server, run as a program. A player's name chooses how a Join misbehaves."""

import argparse
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

sys.path.insert(0, str(Path(__file__).parents[1] / "carriers/data"))
arena, services = grpc.protos_and_services("arena.proto")

LIFETIME = 120


class Arena(services.ArenaServicer):
    def Join(self, request, context):  # noqa: N802
        if request.name == "taken":
            context.set_trailing_metadata([("owner", "bob")])
            context.abort(grpc.StatusCode.ALREADY_EXISTS, "name is taken ☹")
        if request.name == "stall":
            time.sleep(LIFETIME)
        if request.name == "die":
            os._exit(1)
        greeting = dict(context.invocation_metadata()).get("greeting", "welcome")
        return arena.JoinReply(player_id=len(request.name), motd=f"{greeting} {request.name[:20]}")

    def Leave(self, request, context):  # noqa: N802
        server.stop(LIFETIME)  # which sends GOAWAY, and lets this call end
        time.sleep(0.2)
        return arena.LeaveReply()

    def Watch(self, request, context):  # noqa: N802
        for tick in range(request.ticks):
            units = [{"id": n, "name": f"unit{n}"} for n in range(request.units)]
            yield arena.Snapshot(tick=tick + 1, units=units)

    def Play(self, requests, context):  # noqa: N802
        for total, each in enumerate(requests, 1):
            yield arena.Snapshot(tick=each.tick, units=[{"id": total}])


parser = argparse.ArgumentParser()
parser.add_argument("--gzip", action="store_true")
parser.add_argument("--no-reflection", action="store_true")
parser.add_argument("--certificate", type=Path)
options = parser.parse_args()

compression = grpc.Compression.Gzip if options.gzip else None
server = grpc.server(ThreadPoolExecutor(16), compression=compression)
services.add_ArenaServicer_to_server(Arena(), server)
if not options.no_reflection:
    health_pb2_grpc.add_HealthServicer_to_server(health.HealthServicer(), server)
    names = "arena.v1.Arena", health.SERVICE_NAME, reflection.SERVICE_NAME
    reflection.enable_server_reflection(names, server)
if options.certificate:
    pair = options.certificate.with_name("key.pem").read_bytes(), options.certificate.read_bytes()
    port = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([pair]))
else:
    port = server.add_insecure_port("127.0.0.1:0")
server.start()
print(port, flush=True)
server.wait_for_termination(LIFETIME)
os._exit(0)
