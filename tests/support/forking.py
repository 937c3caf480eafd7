"""Running many commands at once, each in a fork of a process that has imported netkit."""

import multiprocessing
import os
import shlex
import sys
import time

from tests.support.hosts import Host, Result

_PRELOADED = [
    *("aiohttp", "engineio", "socketio", "paho.mqtt.client", __name__),
    *(f"netkit.cli.{name}" for name in ("ping", "send", "run", "replay", "watch", "check")),
]


def run_together(host, commands, folder, time_limit):
    """The Result of each command, in the host's namespace. At the limit, it is killed."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_PRELOADED)
    processes = {}
    for number, (name, command) in enumerate(commands.items()):
        paths = folder / f"{number}.out", folder / f"{number}.err"
        process = context.Process(target=_run, args=(host.namespace, command, paths), daemon=True)
        process.start()
        processes[name] = process, paths
    deadline, results = time.perf_counter() + time_limit, {}
    for name, (process, paths) in processes.items():
        process.join(max(deadline - time.perf_counter(), 0))
        process.kill()
        process.join()
        results[name] = Result(process.exitcode, *(path.read_text() for path in paths))
    return results


def _run(namespace, command, paths):
    from netkit.cli import main

    Host(namespace).enter()  # the fork server stays in the namespace where it began
    for descriptor, path in enumerate(paths, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), descriptor)
    sys.argv = ["netkit", *shlex.split(command)]
    main()
