"""Why a message in a stream is unfinished, and whose fault that is."""

from netkit.message import CaptureProblem, Packet

GAP = CaptureProblem("a gap follows")


def end_of(packet: Packet) -> str:
    """Why nothing follows the packet that ends a stream."""
    if packet.stream is not None and packet.stream.is_cut:
        return CaptureProblem("the capture has no more of the stream")
    return "the stream ends"


def caused_by(cause: str, effect: str) -> str:
    """Join an effect and its cause in one problem, a CaptureProblem if the cause is one."""
    return type(cause)(f"{effect}, and {cause}")
