"""Writing a trace so that an interruption loses nothing, and a kill only the last moments."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from bufferop.simulation.trace_file import HEADER


class CannotWrite(Exception):
    pass


class TraceWriter:
    """A pod's row is final once it is deleted. In a file of our own, the rows of the pods that
    still run follow those, and are written over at each save."""

    def __init__(self, file: BinaryIO, *, can_rewrite: bool) -> None:
        self._file = file
        self._can_rewrite = can_rewrite
        self._final_size = self._running_size = 0
        self.save([HEADER], [])

    def save(self, final: Iterable[str], running: Iterable[str], *, is_last: bool = False) -> None:
        head = "".join(final).encode()
        tail = "".join(running).encode() if self._can_rewrite or is_last else b""
        if self._can_rewrite:
            self._file.seek(self._final_size)
        # Empty lines cover what was longer, in case we are killed before that is cut off.
        self._file.write((head + tail).ljust(self._running_size, b"\n"))
        self._file.flush()
        self._final_size, self._running_size = self._final_size + len(head), len(tail)
        if self._can_rewrite:
            self._file.truncate(self._final_size + self._running_size)
            os.fsync(self._file.fileno())


@contextmanager
def trace_writer(path: Path | None) -> Iterator[TraceWriter]:
    try:
        if path is None:
            yield TraceWriter(sys.stdout.buffer, can_rewrite=False)
        else:
            with path.open("xb") as file:
                yield TraceWriter(file, can_rewrite=True)
    except FileExistsError:
        raise CannotWrite(
            f"{path} exists, and a recording replaces nothing. Name a new file."
        ) from None
    except OSError as error:
        raise CannotWrite(f"cannot write {path or 'the trace'}: {error.strerror}.") from None
