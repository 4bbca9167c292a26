"""How kernels are compiled: serial, without the GIL, and cached on disk where that is possible.

Every library function that a kernel calls is compiled too. So kernels avoid the costly ones:
sorting, `searchsorted`, array expressions, assigning an array to a slice, and array methods such as
`sum` and `max`. Loading a kernel that has such a method also imports SciPy's linear algebra.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba.core import event, types
from numba.core.registry import CPUDispatcher
from numba.extending import register_jitable

from nextpick.kernels.cache import KernelCache
from nextpick.kernels.linking import parts_left_to_callers
from nextpick.support.errors import log

Function = TypeVar("Function", bound=Callable[..., Any])

# Full fastmath would also drop the NaN checks that "no opinion" depends on.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
}


class _Part(CPUDispatcher):
    """A function as kernels call it, without the conversions from and to Python's objects."""

    def __init__(self, function: Any, **options: Any) -> None:
        options |= _OPTIONS | {"nopython": True, "no_cpython_wrapper": True}
        super().__init__(function, targetoptions=options)

    def get_call_template(self, args: Any, kws: Any) -> Any:
        # Numba would compile it once more for each constant that it is given.
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)


class Kernel(CPUDispatcher):
    """A function as Python calls it."""

    def __init__(self, function: Any) -> None:
        self.part = _Part(function)
        self.cache: KernelCache | None = None
        super().__init__(function, targetoptions=_OPTIONS | {"nopython": True})
        try:
            self._cache = self.cache = KernelCache(function)
        except RuntimeError:  # no folder is writable, so each process compiles for itself
            _FirstCompilation.message = (
                "Compiling kernels for this machine. Point NUMBA_CACHE_DIR at a writable folder "
                "to keep them between runs."
            )

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self.part)

    def _compilation_chain_init_hook(self) -> None:
        """Skip Numba's search of every installed package for extensions, which no kernel uses."""

    def compile(self, sig: Any) -> Any:
        with parts_left_to_callers():
            return super().compile(sig)


def kernel(function: Function) -> Function:
    """Return the function as Numba compiles it, at its first call or from the cache on disk."""
    return cast(Function, Kernel(function))


def helper(function: Function) -> Function:
    """Compile a function that only kernels call. It is inlined and cached with its callers."""
    return cast(Function, _Part(function, forceinline=True))


def helper_or_python(function: Function) -> Function:
    """Make a function a `helper` that Python may call too, in which case it runs uncompiled."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


@helper
def span(start: Any, stop: Any) -> range:
    """Return `range(start, stop)` with unsigned positions."""
    # Unsigned positions spare every array access the test for a negative index.
    return range(np.uint64(start), np.uint64(stop))


class _FirstCompilation(event.Listener):
    message = "Compiling kernels for this machine. Each is compiled once, when it is first needed."
    told = False

    def on_start(self, started: Any) -> None:
        if not self.told and isinstance(started.data["dispatcher"], Kernel):
            self.told = True
            log.info(self.message)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _FirstCompilation())
