"""Vector lanes for the compiled loops: one cell's sensitivities, held in registers.

`load` and `store` also take plain vectors, so one loop serves values and sensitivities alike.
Numba's own vectoriser keeps such sums in memory, which is slower.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

# Each width is compiled once. Beyond the wider one, the working set leaves the fast cache.
NARROW, WIDE = 8, 16


def blocks(count: int) -> list[slice]:
    return [slice(first, min(first + WIDE, count)) for first in range(0, count, WIDE)]


def zeros(*sizes: int) -> np.ndarray:
    """The last axis is one item, padded to a width that is known when compiling."""
    *shape, count = sizes
    width = NARROW if count <= NARROW else WIDE
    spare = np.zeros((int(np.prod(shape)) + 1) * width)
    # Starting on a cache line, no load straddles two.
    skip = -spare.ctypes.data % 64 // 8
    return spare[skip : skip + len(spare) - width].view([("lanes", float, (width,))]).reshape(shape)


def packed(values: np.ndarray) -> np.ndarray:
    """A copy whose last axis is one item."""
    copy = zeros(*values.shape)
    copy["lanes"][..., : values.shape[-1]] = values
    return copy


class Lanes(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Lanes({width})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(ir.DoubleType(), lanes.width))


def _item(array: Any) -> Any:
    return Lanes(array.dtype.size // 8) if isinstance(array.dtype, types.Record) else array.dtype


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    item = context.get_value_type(_item(array_type))
    return builder.bitcast(cgutils.gep(builder, data, index), item.as_pointer())


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=8)

    return _item(array)(array, types.uint64), generate


@intrinsic
def store(typing: Any, array: Any, index: Any, item: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=8)

    return types.void(array, types.uint64, item), generate


def _define(symbol: Any, instruction: str) -> None:
    """Lanes <symbol> lanes, or lanes <symbol> a number."""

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


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
