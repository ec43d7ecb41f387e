"""Vectors that let a compiled loop work on 8 or 16 of a cell's derivatives at once.

Each derivative takes one lane of the vector. The vectors stay in the processor's registers, while
numba's own vectoriser keeps such sums in memory, which is slower. An array of vectors is called
packed. `load` and `store` also take plain arrays, so one loop serves values and derivatives alike.

A `rounded` array holds wide vectors in single precision, and so is quicker to pass over. Its
vectors are widened as they are loaded, so the arithmetic is still in double precision.
"""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from gwcv.simulators.builtin.numerics.compiling import compiled

# A loop is compiled once for each width. With wider vectors, its data outgrow the fast cache.
NARROW, WIDE = 8, 16
# The widths must differ in `align`, which does not change their layout. In machine code, numba
# names a function after its arrays' alignment and their records' serial numbers, and those numbers
# vary between processes. Two widths cached by different processes could otherwise share a name,
# and one would run as the other.
_DTYPES = {
    NARROW: np.dtype([("lanes", float, (NARROW,))], align=False),
    WIDE: np.dtype([("lanes", float, (WIDE,))], align=True),
}
_ROUNDED = ir.VectorType(ir.FloatType(), WIDE)


def blocks(count: int) -> list[slice]:
    """Split `count` derivatives into slices that each fit in one vector."""
    return [slice(first, min(first + WIDE, count)) for first in range(0, count, WIDE)]


def zeros(*sizes: int) -> np.ndarray:
    """Return a packed array of zeros. The last size is the number of lanes, at most `WIDE`."""
    *shape, count = sizes
    width = NARROW if count <= NARROW else WIDE
    spare = np.zeros((math.prod(shape) + 1) * width)
    # The array starts on a cache line, so that no load straddles two lines.
    return np.ndarray(shape, _DTYPES[width], spare.data, -spare.ctypes.data % 64)


def packed(values: np.ndarray) -> np.ndarray:
    """Return a packed copy of the values, in which their last axis becomes the lanes."""
    copy = zeros(*values.shape)
    copy["lanes"][..., : values.shape[-1]] = values
    return copy


def numbers(vector: np.ndarray) -> np.ndarray:
    """Return a plain view of an array. If it is packed, the last axis runs over the lanes."""
    return vector["lanes"] if vector.dtype.names else vector


def gathered(values: np.ndarray, rows: np.ndarray, least: int = 1) -> np.ndarray:
    """Copy these rows. If they have two axes, pack them in at `least` this many lanes."""
    if values.ndim == 1:
        return values[rows]
    copy = zeros(len(rows), max(values.shape[1], least))
    _gather(values, rows, copy["lanes"])
    return copy


def scatter(vector: np.ndarray, rows: np.ndarray, values: np.ndarray) -> None:
    """Put a vector that was `gathered` back into these rows of the values."""
    if values.ndim == 1:
        values[rows] = vector
    else:
        _scatter(vector["lanes"], rows, values)


@compiled
def _gather(values: np.ndarray, rows: np.ndarray, copy: np.ndarray) -> None:
    for i in range(len(rows)):
        row = np.uint64(rows[i])
        for lane in range(values.shape[1]):
            copy[i, lane] = values[row, lane]


@compiled
def _scatter(copy: np.ndarray, rows: np.ndarray, values: np.ndarray) -> None:
    for i in range(len(rows)):
        row = np.uint64(rows[i])
        for lane in range(values.shape[1]):
            values[row, lane] = copy[i, lane]


def like(vector: np.ndarray, *sizes: int) -> np.ndarray:
    """Return zeros of this shape in double precision, with as many lanes as the vector has."""
    return np.zeros(sizes) if vector.dtype == float else zeros(*sizes, numbers(vector).shape[1])


def rounded(vector: np.ndarray, *sizes: int) -> np.ndarray:
    """Return zeros `like` a plain or a wide vector, but in single precision if it has lanes."""
    if vector.dtype == float:
        return np.zeros(sizes)
    return zeros(*sizes, NARROW).view(np.float32).reshape(*sizes, WIDE)


class Lanes(types.Type):
    """The numba type of one vector of `width` floats."""

    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Lanes({width})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(ir.DoubleType(), lanes.width))


def _is_rounded(array: Any) -> bool:
    return bool(array.dtype == types.float32 and array.ndim == 2)


def _item_type(array: Any) -> Any:
    """Return the numba type of an array's items: `Lanes` if it has any, or else its dtype."""
    if _is_rounded(array):
        return Lanes(WIDE)
    return Lanes(array.dtype.size // 8) if isinstance(array.dtype, types.Record) else array.dtype


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    if _is_rounded(array_type):
        return cgutils.gep(builder, builder.bitcast(data, _ROUNDED.as_pointer()), index)
    item = context.get_value_type(_item_type(array_type))
    return builder.bitcast(cgutils.gep(builder, data, index), item.as_pointer())


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """Return the item at a flat index of a contiguous array. The index is not checked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        item = builder.load(_address(context, builder, array, *values), align=8)
        wanted = context.get_value_type(signature.return_type)
        return builder.fpext(item, wanted) if _is_rounded(array) else item

    return _item_type(array)(array, types.uint64), generate


@intrinsic
def store(typing: Any, array: Any, index: Any, item: Any) -> Any:
    """Set the item at a flat index of a contiguous array. The index is not checked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kept = builder.fptrunc(values[2], _ROUNDED) if _is_rounded(array) else values[2]
        builder.store(kept, _address(context, builder, array, *values[:2]), align=8)

    return types.void(array, types.uint64, item), generate


@intrinsic
def larger(typing: Any, left: Any, right: Any) -> Any:
    """Return the larger of two numbers, or the larger in each lane of two vectors."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *values), *values)

    return left(left, left), generate


def _define_operator(symbol: Any, instruction: str) -> None:
    """Define an operator with `Lanes` on its left, and `Lanes` or a number on its right."""

    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            lanes, other = values
            if not isinstance(right, Lanes):
                first = builder.insert_element(lanes, other, ir.IntType(32)(0))
                zeros = ir.Constant(ir.VectorType(ir.IntType(32), left.width), None)
                other = builder.shuffle_vector(first, first, zeros)
            return getattr(builder, instruction)(lanes, other, flags=["contract"])

        return left(left, right), generate

    @overload(symbol)
    def choose(left: Any, right: Any) -> Any:
        def implementation(left: Any, right: Any) -> Any:
            return apply(left, right)

        return implementation if isinstance(left, Lanes) else None


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
