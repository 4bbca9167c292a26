"""pandas, imported at its first use. A command that goes from file to file never pays for it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any


class _Pandas:
    def __getattr__(self, name: str) -> Any:
        return vars(self).setdefault(name, getattr(import_module("pandas"), name))


if TYPE_CHECKING:
    import pandas as pd
else:
    pd = _Pandas()

__all__ = ["pd"]
