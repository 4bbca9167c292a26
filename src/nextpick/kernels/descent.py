"""Preconditioned conjugate gradients, for a matrix that is a diagonal plus a sum of products.

The same lines serve a kernel, which holds one system in lanes, and NumPy, which has a row for each.
"""

from typing import Any, NamedTuple

import numpy as np

from nextpick.kernels.jit import helper_or_python
from nextpick.kernels.simd import sum_of

_TINY = np.float32(1e-30)  # a solved system takes steps of length 0


class Descent(NamedTuple):
    """The state of the solver between two steps."""

    x: Any
    diagonal: Any
    guide: Any  # the whole matrix's diagonal, as the preconditioner
    residual: Any
    direction: Any
    error: Any  # the residual's squared length, by the guide


@helper_or_python
def begin(x: Any, diagonal: Any, pull: Any, squares: Any) -> Descent:
    """Return the solver's state at the starting point `x`.

    `pull` is the right side less the sum of products times x, and `squares` is that sum's diagonal.
    """
    guide, residual = diagonal + squares, pull - diagonal * x
    direction = residual / guide
    return Descent(x, diagonal, guide, residual, direction, sum_of(residual * direction))


@helper_or_python
def finish(now: Descent, curvature: Any) -> Any:
    """Return x after one last step, which needs only the direction's dot with its `product`."""
    whole = sum_of(now.direction * now.direction * now.diagonal) + curvature
    return now.x + now.direction * (now.error / (whole + _TINY))


@helper_or_python
def advance(now: Descent, product: Any) -> Descent:
    """Return the state after one more step.

    `product` is the sum of products times the direction.
    """
    image = now.diagonal * now.direction + product
    stride = now.error / (sum_of(now.direction * image) + _TINY)
    x, residual = now.x + now.direction * stride, now.residual - image * stride
    guided = residual / now.guide
    error = sum_of(residual * guided)
    direction = guided + now.direction * (error / (now.error + _TINY))
    return Descent(x, now.diagonal, now.guide, residual, direction, error)
