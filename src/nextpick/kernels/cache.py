"""Compiled kernels on disk, a file for each kernel and its argument types.

Numba's own cache keeps an index beside its files. Two processes that compile one function at once
can leave it naming the other's code.
"""

import hashlib
import json
import pickle
import sys
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.registry import cpu_target
from numba.core.serialize import dumps

from nextpick.kernels.signatures import described, name_of

_LOCATORS: Any = CompileResultCacheImpl._locator_classes
_Named: Any = _LOCATORS[0]


class _NamedFolder(_Named):  # type: ignore[misc]
    """The folder in NUMBA_CACHE_DIR. Once it is filled it may be read-only, as in a container."""

    def ensure_cache_path(self) -> None:
        Path(self.get_cache_path()).mkdir(parents=True, exist_ok=True)


class _Folders(CompileResultCacheImpl):
    _locator_classes = [_NamedFolder, *_LOCATORS[1:]]  # noqa: RUF012


class KernelCache(FunctionCache):
    _impl_class = _Folders

    def file_for(self, arguments: list[Any]) -> Path:
        """Return the file of this kernel for these described types, on this kind of processor."""
        key = _digest(json.dumps([arguments, _processor()]).encode())
        return Path(self.cache_path, f"{name_of(self._py_func)}-{_edition()}-{key}.kernel")

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba's own would first import its whole compiler, which is a quarter of a command's time.
        try:
            compiled = pickle.loads(self._file_of(sig).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):  # none yet, or cut off by a crash
            return None
        return self._impl.rebuild(target_context, compiled)

    def save_overload(self, sig: Any, data: Any) -> None:
        if not self._impl.check_cachable(data):
            return
        file = self._file_of(sig)
        unfinished = file.with_suffix(f".{uuid.uuid4().hex[:8]}")
        with suppress(OSError):  # a full disk only costs the next process its time
            file.parent.mkdir(parents=True, exist_ok=True)
            # The last item has the globals of what it calls. No kernel reads those, and loading
            # them would import Numba's implementation of arrays.
            unfinished.write_bytes(dumps((*self._impl.reduce(data)[:-1], ())))
            unfinished.replace(file)
            for other in file.parent.glob(f"{name_of(self._py_func)}-*"):
                if _edition() not in other.name:
                    other.unlink()

    def _file_of(self, sig: Any) -> Path:
        return self.file_for([described(each) for each in sig])


@cache
def _edition() -> str:
    """Return a digest of all kernels' sources, since each inlines helpers from other files."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return _digest(sources + f"{numba.__version__} {sys.version_info[:2]}".encode())


@cache
def _processor() -> Any:
    return cpu_target.target_context.codegen().magic_tuple()


def _digest(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()[:16]
