"""A script that runs a shell command, and ends all that it started once its own stdin closes.

Stdin closes on every system when netkit is done or was killed. This process leads the group that it
signals, so that group's number cannot have passed to anyone else. It writes the command's exit
code to stdout, and the command's output to stderr.
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from threading import Thread
from typing import IO

GRACE = 3.0
"""How long the command has between SIGTERM and SIGKILL."""


def main(command: str) -> None:
    if sys.platform == "win32":  # a job holds even the processes whose parent has exited
        import ctypes

        kernel = ctypes.windll.kernel32
        job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
        kernel.AssignProcessToJobObject(job, ctypes.c_void_p(kernel.GetCurrentProcess()))
    # Its stdin stays open, since some servers take the end of it as an order to quit.
    pipe = subprocess.PIPE
    child = subprocess.Popen(command, shell=True, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT)
    if sys.platform != "win32":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # only now, or the command would inherit it
    copier = Thread(target=_copy, args=[child.stdout], daemon=True)
    copier.start()
    Thread(target=_report_exit, args=[child, copier], daemon=True).start()
    os.read(0, 1)
    if sys.platform == "win32":
        kernel.TerminateJobObject(job, 1)
    else:
        os.killpg(os.getpid(), signal.SIGTERM)
        copier.join(GRACE)
        os.killpg(os.getpid(), signal.SIGKILL)


def _copy(output: IO[bytes]) -> None:
    while data := os.read(output.fileno(), 65536):
        with suppress(OSError):  # netkit has gone
            os.write(2, data)


def _report_exit(child: "subprocess.Popen[bytes]", copier: Thread) -> None:
    """A command that succeeds may have left its server running, which keeps the output open."""
    code = child.wait()
    copier.join(None if code == 0 else 0.2)
    with suppress(OSError):
        os.write(1, b"%d\n" % code)


if __name__ == "__main__":
    main(sys.argv[1])
