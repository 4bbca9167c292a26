"""One copy of each large array for all the workers of a server.

The first worker that has an array writes it to a private folder, under a digest of its bytes, and
every worker maps that file. A worker that changes the array gets its own copy of those pages. The
model file is never mapped, since overwriting a mapped file would crash its readers.
"""

import hashlib
import mmap
import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import numpy as np

from nextpick.kernels.sparse import Sparse
from nextpick.support.arrays import Array

LEAST_BYTES = 2**18

_folder: ContextVar[Path | None] = ContextVar("folder", default=None)


@contextmanager
def sharing_through(folder: Path | None) -> Iterator[None]:
    """Let `shared` use this folder inside a `with` block. With None it shares nothing."""
    token = _folder.set(folder)
    try:
        yield
    finally:
        _folder.reset(token)


def shared(array: Array) -> Array:
    """Return an equal array, which within `sharing_through` is in the workers' shared memory."""
    folder = _folder.get()
    if folder is None or array.nbytes < LEAST_BYTES or array.dtype == object:
        return array
    cells = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    file = folder / f"{hashlib.sha256(cells.data).hexdigest()}.array"
    try:
        if not file.exists():
            _write_once(cells, file)
        with file.open("rb") as opened:
            pages = mmap.mmap(opened.fileno(), len(cells), access=mmap.ACCESS_COPY)
    except (OSError, ValueError):  # a full disk, or another worker has just let go of the file
        return array
    weakref.finalize(pages, _delete, file).atexit = False  # which the others' maps outlive
    return np.frombuffer(pages, array.dtype).reshape(array.shape)


def shared_matrix(matrix: Sparse) -> Sparse:
    """Return an equal matrix whose arrays are `shared`."""
    return Sparse(
        shared(matrix.starts), shared(matrix.columns), shared(matrix.values), matrix.width
    )


def _write_once(cells: Array, file: Path) -> None:
    own = file.with_suffix(f".{os.getpid()}")
    try:
        own.write_bytes(cells.data)
        with suppress(FileExistsError):  # renaming would replace what another worker has mapped
            os.link(own, file)
    finally:
        own.unlink(missing_ok=True)


def _delete(file: Path) -> None:
    with suppress(OSError):
        file.unlink()
