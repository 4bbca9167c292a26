"""The types of a kernel's arguments as plain lists and texts, which any process reads alike."""

from importlib import import_module
from typing import Any

import numpy as np
from numba import from_dtype, types
from numba.np.numpy_support import as_dtype


def described(kind: Any) -> Any:
    """Return a Numba type as a value for JSON.

    An array is `[dtype, axes]`, and a list or a tuple is a dict from its class to what it holds.
    A type that `typed` could not make again, such as a read-only array, is its name.
    """
    if isinstance(kind, types.Array) and kind == types.Array(kind.dtype, kind.ndim, "C"):
        dtype = as_dtype(kind.dtype)
        return [dtype.descr if dtype.names else dtype.name, kind.ndim]
    if hasattr(kind, "instance_class"):
        return {name_of(kind.instance_class): [described(each) for each in kind]}
    if isinstance(kind, types.Tuple | types.UniTuple):
        return {"tuple": [described(each) for each in kind]}
    if isinstance(kind, types.ListType):
        return {"list": [described(kind.item_type)]}
    return str(kind)


def typed(description: Any) -> Any:
    """Return the Numba type that `described` gave this value for."""
    if isinstance(description, str):
        return getattr(types, "boolean" if description == "bool" else description)
    if isinstance(description, list):
        dtype, axes = description
        dtype = dtype if isinstance(dtype, str) else [tuple(field) for field in dtype]
        return types.Array(from_dtype(np.dtype(dtype)), axes, "C")
    ((name, inside),) = description.items()
    kinds = [typed(each) for each in inside]
    if name == "list":
        return types.ListType(*kinds)
    return types.BaseTuple.from_types(kinds, None if name == "tuple" else named(name))


def name_of(member: Any) -> str:
    """Return the name of a class or a function, after that of its module within `kernels`."""
    return f"{member.__module__.removeprefix(f'{__package__}.')}.{member.__name__}"


def named(name: str) -> Any:
    """Return the class or the function that `name_of` gave this name."""
    module, member = name.split(".")
    return getattr(import_module(f"{__package__}.{module}"), member)
