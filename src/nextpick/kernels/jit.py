"""How kernels are compiled: serial, without the GIL, and cached on disk where that is possible."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from nextpick.errors import log

Function = TypeVar("Function", bound=Callable[..., Any])

# Full fastmath would also drop the NaN checks that "no opinion" depends on.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
}


def kernel(function: Function) -> Function:
    compiled = numba.njit(**_OPTIONS)(function)
    try:
        compiled.enable_caching()
    except RuntimeError:  # no folder is writable, so each process compiles for itself
        _FirstCompilation.message = (
            "Compiling kernels for this machine. Point NUMBA_CACHE_DIR at a writable folder "
            "to keep them between runs."
        )
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """A function that only kernels call. It is inlined and cached with its callers."""
    wrapperless: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(forceinline=True, **wrapperless, **_OPTIONS)(function))


class _FirstCompilation(event.Listener):
    message = "Compiling kernels for this machine. That takes a few seconds, once."
    told = False

    def on_start(self, started: Any) -> None:
        if not self.told and started.data["dispatcher"].__module__.startswith("nextpick"):
            self.told = True
            log.info(self.message)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _FirstCompilation())
