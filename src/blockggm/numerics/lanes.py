"""Sixteen numbers at a time, for kernels whose loops are too short or too mixed to vectorise.

A `Lanes` value is an LLVM vector, which the compiler maps to whatever SIMD registers the machine
has. It supports +, −, *, `min` and `max`, with another one or with a number. Nothing here
checks bounds: `padded` makes arrays whose rows hold whole vectors.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, overload, register_model
from numpy.typing import DTypeLike

from blockggm.numerics.arrays import Floats
from blockggm.numerics.compiled import intrinsic

LANES = 16
STRIDE = 4 * LANES

_CACHE_LINE = 64
_FLAGS = ("contract", "nsz")
_INDEX = ir.IntType(32)


def aligned(n_rows: int, n_columns: int, dtype: DTypeLike) -> Floats:
    """Return an empty array that starts on a cache line, which makes loads twice as fast."""
    memory = np.empty(n_rows * n_columns + _CACHE_LINE, dtype)
    first = -memory.ctypes.data % _CACHE_LINE // memory.itemsize
    return memory[first : first + n_rows * n_columns].reshape(n_rows, n_columns)


def padded_width(n_columns: int) -> int:
    # One vector more keeps a column's entries from competing for the same few cache sets.
    return n_columns + -n_columns % STRIDE + LANES


def padded(n_rows: int, n_columns: int, dtype: DTypeLike, width: int = 0) -> Floats:
    """Return an empty `aligned` array whose rows run on with zeros, to `width` or whole vectors."""
    array = aligned(n_rows, width or n_columns + -n_columns % LANES, dtype)
    array[:, n_columns:] = 0
    return array


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, LANES))


def _shuffled(builder: Any, left: Any, right: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.Constant(ir.VectorType(_INDEX, LANES), order))


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, wanted: Lanes) -> Any:
    """Repeat a number, or change a vector's precision."""
    vector = context.get_value_type(wanted)
    if given == wanted:
        return value
    if isinstance(given, Lanes):
        return (builder.fpext if given.dtype < wanted.dtype else builder.fptrunc)(value, vector)
    number = context.cast(builder, value, given, wanted.dtype)
    first = builder.insert_element(vector(ir.Undefined), number, _INDEX(0))
    return _shuffled(builder, first, first, [0] * LANES)


def _address(context: Any, builder: Any, array_type: Any, array: Any, *index: Any) -> Any:
    view = context.make_array(array_type)(context, builder, array)
    element = cgutils.get_item_pointer(context, builder, array_type, view, index)
    return builder.bitcast(element, context.get_value_type(Lanes(array_type.dtype)).as_pointer())


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """Return array[start : start + LANES]."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, *arguments), align=1)

    return Lanes(array.dtype)(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, start: Any, values: Any) -> Any:
    """Set array[start : start + LANES] to a vector or a number."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        vector = _as_lanes(context, builder, arguments[2], values, Lanes(array.dtype))
        builder.store(vector, _address(context, builder, array, *arguments[:2]), align=1)

    return types.void(array, types.intp, values), generate


@intrinsic
def lanes_like(_: Any, array: Any, values: Any) -> Any:
    """Return a number or a vector as lanes of this array's precision."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _as_lanes(context, builder, arguments[1], values, signature.return_type)

    return Lanes(array.dtype)(array, values), generate


@intrinsic
def total(_: Any, values: Any) -> Any:
    """Return the sum of the lanes."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        vector = arguments[0]
        for half in (8, 4, 2, 1):
            swapped = _shuffled(builder, vector, vector, [k ^ half for k in range(LANES)])
            vector = builder.fadd(vector, swapped)
        return builder.extract_element(vector, _INDEX(0))

    return values.dtype(values), generate


@intrinsic
def positive_bits(_: Any, values: Any) -> Any:
    """Return an integer whose bit k is set if lane k is above zero."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        above = builder.fcmp_ordered(">", arguments[0], arguments[0].type(None))
        return builder.zext(builder.bitcast(above, ir.IntType(LANES)), cgutils.intp_t)

    return types.intp(values), generate


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    return bits(bits), lambda context, builder, _, arguments: builder.ctpop(arguments[0])


@intrinsic
def transpose_tile(
    _: Any, target: Any, top: Any, left: Any, source: Any, source_top: Any, source_left: Any
) -> Any:
    """Set the LANES × LANES tile of `target` at (top, left) to the transpose of one of `source`."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        def addresses(array_type: Any, array: Any, row: Any, column: Any) -> list[Any]:
            rows = [builder.add(row, row.type(k)) for k in range(LANES)]
            return [_address(context, builder, array_type, array, r, column) for r in rows]

        rows = [builder.load(address, align=1) for address in addresses(source, *arguments[3:])]
        # Four perfect shuffles of sixteen rows transpose them.
        half = LANES // 2
        halves = [[h + k // 2 + k % 2 * LANES for k in range(LANES)] for h in (0, half)]
        for _ in range(4):
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [_shuffled(builder, a, b, order) for a, b in pairs for order in halves]
        precisions = Lanes(source.dtype), Lanes(target.dtype)
        for row, address in zip(rows, addresses(target, *arguments[:3]), strict=True):
            builder.store(_as_lanes(context, builder, row, *precisions), address, align=1)

    return types.void(target, types.intp, types.intp, source, types.intp, types.intp), generate


def _define(functions: list[Any], emit: Callable[[Any, Any, Any], Any]) -> None:
    """Give these binary functions a meaning for lanes. The left vector sets the precision."""

    @intrinsic
    def operation(_: Any, left: Any, right: Any) -> Any:
        result = left if isinstance(left, Lanes) else right

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            typed = zip(arguments, signature.args, strict=True)
            return emit(builder, *(_as_lanes(context, builder, *pair, result) for pair in typed))

        return result(left, right), generate

    def implementation(left, right):  # type: ignore[no-untyped-def]
        if isinstance(left, Lanes) or isinstance(right, Lanes):
            return lambda left, right: operation(left, right)
        return None

    for function in functions:
        overload(function)(implementation)


_define([operator.add, operator.iadd], lambda builder, a, b: builder.fadd(a, b, flags=_FLAGS))
_define([operator.sub, operator.isub], lambda builder, a, b: builder.fsub(a, b, flags=_FLAGS))
_define([operator.mul], lambda builder, a, b: builder.fmul(a, b, flags=_FLAGS))
_define([min], lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
_define([max], lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
