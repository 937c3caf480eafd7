"""A pipe's or an interface's frames saved first, for a command that needs a whole capture."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from netkit.capture.source import CaptureSource
from netkit.capture.writer import CaptureWriter
from netkit.errors import CannotRunError, DamagedCaptureError, NetkitError
from netkit.message import counted

if TYPE_CHECKING:
    from netkit.engine.sources import FrameSource

MAX_TEMPORARY = 2**30


class Recording(ExitStack):
    """A capture file. With no path it is private and temporary, and has a limit."""

    def __init__(self, path: str | None = None, *, force: bool = False) -> None:
        super().__init__()
        self._is_temporary, self._force = path is None, force
        self._path = path or str(Path(self.enter_context(TemporaryDirectory()), "capture.pcapng"))
        self.ending: NetkitError | None = None
        """What cut it short. The frames before that are in the file."""

    def record(self, source: "FrameSource", on_progress: Callable[[str], object]) -> CaptureSource:
        """Save the frames until they end or Ctrl-C is pressed, and open the file."""
        size = 0
        with CaptureWriter(self._path, overwrite=self._force) as writer:
            try:
                for frames in source.batches():
                    writer.write(frames)
                    size += sum(len(frame.data) for frame in frames)
                    if self._is_temporary and size > MAX_TEMPORARY:
                        raise CannotRunError(
                            f"stopped at the limit of {MAX_TEMPORARY:,} bytes;"
                            " capture less with --bpf, or save the traffic to a file first"
                        )
                    on_progress(counted(writer.frame_count, "frame"))
            except (DamagedCaptureError, CannotRunError) as error:
                self.ending = error
            except KeyboardInterrupt:
                pass  # the usual way to end a pipe from tcpdump
        return self.enter_context(CaptureSource([self._path], source.keys))
