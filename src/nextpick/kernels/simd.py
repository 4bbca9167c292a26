"""Many float32 numbers as one value, for loops that the compiler would not keep in registers.

Inside a kernel, lanes take + - * / with each other and with a float32 on their right. LLVM maps
them to whatever vector instructions the processor has.
"""

import operator
import os
from functools import partial, reduce
from typing import Any, TypeAlias

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from nextpick.kernels.jit import helper_or_python
from nextpick.support.arrays import Floats

LANES = 16  # one cache line

# The length of a tuple is part of its type, so a kernel that takes one is compiled for each size.
Size: TypeAlias = tuple[int, ...]


def size_of(numbers: int) -> Size:
    """Return the `Size` of a value that holds this many numbers, a multiple of LANES."""
    return (LANES,) * (numbers // LANES)


_CHOSEN_CPU = os.environ.get("NUMBA_CPU_NAME")  # as in the container image
_HAS_AVX512 = binding.get_host_cpu_features().get("avx512f") and not _CHOSEN_CPU
WIDE = 32 if _HAS_AVX512 or _CHOSEN_CPU == "x86-64-v4" else 16  # two registers

_RELAXED = ("reassoc", "contract")


@helper_or_python
def padded(height: int, width: int) -> Floats:
    """Return zeros of `height` rows that start on cache lines, with `width` rounded up to LANES."""
    width = -(-width // LANES) * LANES
    room = np.zeros(height * width + LANES, np.float32)
    skip = -np.int64(room.ctypes.data) // room.itemsize % LANES
    return room[skip : skip + height * width].reshape(height, width)


class _Lanes(types.Type):
    def __init__(self, count: int) -> None:
        self.count, self.vector = count, ir.VectorType(ir.FloatType(), count)
        super().__init__(f"Lanes{count}")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, kind.vector)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any) -> Any:
    """Emit the address of a place in a contiguous array, which is read as a flat row of `kind`."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    numbers = builder.mul(arguments[1], arguments[1].type(getattr(kind, "count", 1)))
    return builder.bitcast(builder.gep(array.data, [numbers]), kind.as_pointer())


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [each.type for each in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}")
    return builder.call(function, arguments, **options)


def _spread(builder: Any, number: Any, lanes: _Lanes) -> Any:
    first = builder.insert_element(lanes.vector(ir.Undefined), number, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, lanes.count)(None))


def _instruction(function: Any) -> Any:
    """Return an intrinsic, which a kernel calls without the first argument."""
    return intrinsic(function)


@_instruction
def zeros(_: Any, size: Any) -> Any:
    """Return lanes of zeros of this `Size`."""
    lanes = _Lanes(LANES * len(size))
    return lanes(size), lambda *_: lanes.vector(None)


@_instruction
def load(_: Any, array: Any, place: Any, size: Any) -> Any:
    """Return the lanes at a place in float32 or int8 numbers. A place is as long as the lanes."""
    lanes = _Lanes(LANES * len(size))

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if array.dtype == types.int8:
            kind = ir.VectorType(cgutils.int8_t, lanes.count)
            whole = builder.load(_address(context, builder, signature, arguments, kind), align=1)
            return builder.sitofp(whole, lanes.vector)
        return builder.load(_address(context, builder, signature, arguments, lanes.vector), align=4)

    return lanes(array, types.intp, size), emit


@_instruction
def store(_: Any, array: Any, place: Any, lanes: Any) -> Any:
    """Write the lanes to a place in an array. A place is as long as the lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, lanes.vector)
        builder.store(arguments[2], address, align=4)

    return types.void(array, types.intp, lanes), emit


@_instruction
def prefetch(_: Any, array: Any, place: Any) -> Any:
    """Ask memory for a place in an array. A place is one number."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, cgutils.int8_t)
        read, keep, data = map(cgutils.int32_t, (0, 3, 1))
        _call(builder, "prefetch.p0", ir.VoidType(), address, read, keep, data)

    return types.void(array, types.intp), emit


def sum_of(rows: Any) -> Any:
    """Return the sum of some lanes or, outside a kernel, of each row as a column."""
    return rows.sum(axis=1, keepdims=True)


def _sum_of(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    name, nothing = f"vector.reduce.fadd.v{signature.args[0].count}f32", ir.FloatType()(-0.0)
    return _call(builder, name, ir.FloatType(), nothing, *arguments, fastmath=_RELAXED)


type_callable(sum_of)(lambda context: lambda lanes: types.float32)
lower_builtin(sum_of, _Lanes)(_sum_of)


@_instruction
def four_sums(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Return the sum of each of four lanes as four lanes, for about the cost of one `sum_of`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def halved(left: Any, right: Any, run: int, count: int) -> Any:
            """Add the two halves of each run, in the first `count` numbers of both together."""
            lower = [at for at in range(count) if at % run < run // 2]
            halves = (
                builder.shuffle_vector(left, right, _places([at + shift for at in lower]))
                for shift in (0, run // 2)
            )
            return builder.fadd(*halves, flags=_RELAXED)

        def folded(lanes: Any) -> Any:
            lines = (_places(range(at, at + LANES)) for at in range(0, a.count, LANES))
            parts = [builder.shuffle_vector(lanes, lanes, each) for each in lines]
            return reduce(partial(builder.fadd, flags=_RELAXED), parts)

        first, second, third, fourth = map(folded, arguments)
        sums = halved(halved(first, second, 16, 32), halved(third, fourth, 16, 32), 8, 32)
        sums = halved(sums, sums, 4, 16)
        return halved(sums, sums, 2, 8)

    return _Lanes(4)(a, b, c, d), emit


@_instruction
def lane(_: Any, lanes: Any, place: Any) -> Any:
    """Return the number in one lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(*arguments)

    return types.float32(lanes, types.intp), emit


@_instruction
def four_sizes(_: Any, array: Any, start: Any) -> Any:
    """Return the absolute values of four float32 numbers from a position on, as four lanes."""
    lanes = _Lanes(4)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, ir.FloatType())
        numbers = builder.load(builder.bitcast(address, lanes.vector.as_pointer()), align=4)
        return _call(builder, "fabs.v4f32", lanes.vector, numbers)

    return lanes(array, types.intp), emit


def _places(places: Any) -> Any:
    return ir.VectorType(cgutils.int32_t, len(places))(list(places))


@_instruction
def reaching(_: Any, lanes: Any, bars: Any) -> Any:
    """Return a bit for each lane that is at least its bar."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">=", *arguments), ir.IntType(lanes.count))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(lanes, bars), emit


@_instruction
def masked(_: Any, lanes: Any, bits: Any, place: Any) -> Any:
    """Return the lanes with 0 in each whose bit is not set at this place in `bits`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = context.make_array(bits)(context, builder, arguments[1]).data
        words = builder.bitcast(first, ir.IntType(lanes.count).as_pointer())
        word = builder.load(builder.gep(words, [arguments[2]]), align=1)
        marks = builder.bitcast(word, ir.VectorType(cgutils.bool_t, lanes.count))
        return builder.select(marks, arguments[0], lanes.vector(None))

    return lanes(lanes, bits, types.intp), emit


@_instruction
def lowest_bit(_: Any, bits: Any) -> Any:
    """Return the position of the lowest set bit."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return types.int64(types.int64), emit


def _define(instruction: str, *operators: Any) -> None:
    def result(left: Any, right: Any) -> Any:
        return left if isinstance(left, _Lanes) and right in (left, types.float32) else None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (left, right), (lanes, other) = arguments, signature.args
        right = right if other == lanes else _spread(builder, right, lanes)
        return getattr(builder, instruction)(left, right, flags=_RELAXED)

    for each in operators:
        type_callable(each)(lambda context: result)
        for right in _Lanes, types.float32:
            lower_builtin(each, _Lanes, right)(emit)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul, operator.imul)
_define("fdiv", operator.truediv)
