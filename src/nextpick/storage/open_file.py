"""A file that is held open to be read later, by any thread and by any fork of this process."""

import io
import os
import shutil
import tempfile
import threading
import weakref
from pathlib import Path
from typing import IO, Any

_held: "weakref.WeakSet[OpenFile]" = weakref.WeakSet()


def release(path: Path) -> None:
    """Move every OpenFile of this path to a temporary copy, so that the file can be replaced."""
    for each in list(_held):
        each.move_to_copy_of(path)


class OpenFile:
    """An open file that keeps its contents when another file takes its name."""

    def __init__(self, path: Path) -> None:
        file = path.open("rb", buffering=0)
        self.close = weakref.finalize(self, file.close)
        self.size = os.fstat(file.fileno()).st_size
        self._file, self._lock = file, threading.Lock()
        _held.add(self)

    def reader(self) -> IO[bytes]:
        """Return a stream of the file with a position of its own.

        Forks share the system's position, and would move each other's.
        """
        return io.BufferedReader(_Cursor(self))

    def read_at(self, position: int, count: int) -> bytes:
        """Return up to `count` bytes from a position. Any thread may call it."""
        if hasattr(os, "pread"):
            return os.pread(self._file.fileno(), count, position)
        with self._lock:  # Windows, where nothing forks
            self._file.seek(position)
            return self._file.read(count)

    def move_to_copy_of(self, path: Path) -> None:
        """Read from a temporary copy from now on, if `path` is this file.

        The copy has no name, and goes when it is closed.
        """
        with self._lock:
            file = self._file
            if file.closed or not os.path.samestat(os.fstat(file.fileno()), path.stat()):
                return
            with tempfile.TemporaryFile() as copy:
                file.seek(0)
                shutil.copyfileobj(file, copy)
                copy.flush()
                os.dup2(copy.fileno(), file.fileno(), inheritable=False)


class _Cursor(io.RawIOBase):
    def __init__(self, file: OpenFile) -> None:
        self.file, self.position = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origin = {os.SEEK_SET: 0, os.SEEK_CUR: self.position, os.SEEK_END: self.file.size}[whence]
        if origin + offset < 0:
            raise OSError("The file is too short.")
        self.position = origin + offset
        return self.position

    def readinto(self, buffer: Any) -> int:
        found = self.file.read_at(self.position, len(buffer))
        buffer[: len(found)] = found
        self.position += len(found)
        return len(found)
