"""Whether this user may capture, and what to do if not."""

import os
import shlex
import socket
import sys
from pathlib import Path


def may_capture() -> bool:
    if sys.platform == "win32":
        return Path(os.environ["SYSTEMROOT"], "System32", "Npcap", "wpcap.dll").exists()
    if sys.platform != "linux":
        return os.access("/dev/bpf0", os.R_OK | os.W_OK)
    try:
        socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0).close()  # protocol 0 hears nothing
    except OSError:
        return False
    return True


def permission_advice(interface: str, platform: str = sys.platform) -> str:
    refusal = f"not permitted to capture on {interface}"
    if platform == "win32":
        return f"cannot capture on {interface} without Npcap; install it from npcap.com"
    # sudo resets PATH, so name the interpreter that has netkit.
    sudo = shlex.join(["sudo", sys.executable, "-m", "netkit", "decode", "--interface", interface])
    if platform == "darwin":
        return (
            f"{refusal}; install ChmodBPF (brew install --cask wireshark-chmodbpf), or run: {sudo}"
        )
    pipe = f"sudo tcpdump -i {shlex.quote(interface)} -U -w - | netkit decode -"
    return f"{refusal} without CAP_NET_RAW; run `{sudo}` or `{pipe}`"
