"""Compiling a kernel in one piece.

Numba optimises every function that a kernel calls and makes machine code of it, its own built-ins
included, and then does both again for the kernel. Leaving out the first time saves a third.
Its passes over single functions must stay, since they take reference counts out of the loops.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from llvmlite.binding import ModuleRef
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime.nrt import rtsys


class _Definitions(ModuleRef):  # type: ignore[misc]
    """A module that lists only the functions with a body. Numba sets up its passes for each."""

    @property
    def functions(self) -> list[Any]:
        return [each for each in super().functions if not each.is_declaration]


class _Library(JITCodeLibrary):
    """One function's code. It stays as LLVM's IR unless Python can call it."""

    is_part = False

    def finalize(self) -> None:
        names = (each.name for each in self._final_module.functions)
        self.is_part = not any(name.startswith("_ZN7cpython") for name in names)
        super().finalize()

    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.__class__ = _Definitions
        super()._optimize_functions(ll_module)

    def _optimize_final_module(self) -> None:
        if not self.is_part:
            super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        if self.is_part:
            self._finalize_dynamic_globals()
            self._finalized = True
        else:
            super()._finalize_final_module()


@contextmanager
def parts_left_to_callers() -> Iterator[None]:
    """Make machine code only of what Python can call, inside a `with` block."""
    with global_compiler_lock, ExitStack() as undoing:  # no other code is compiled meanwhile
        context = cpu_target.target_context
        codegen = context.codegen()
        rtsys.initialize(context)  # the allocator, which kernels call without linking it
        set_env = codegen.set_env

        def set_env_of_machine_code(name: str, env: Any) -> None:
            if codegen._engine.is_symbol_defined(name):
                set_env(name, env)

        for owner, name, replacement in (
            (codegen, "_library_class", _Library),
            (codegen, "set_env", set_env_of_machine_code),
            (type(context), "create_cfunc_wrapper", lambda *_: None),  # for callers in C
        ):
            undoing.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, replacement)
        yield
