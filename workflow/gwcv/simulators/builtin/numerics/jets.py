"""Jets, the dual numbers of the compiled loops. A jet is one value with its derivatives.

`take` and `put` accept a plain array, or a pair of an array and its packed derivatives. A loop
written with them is compiled once for values alone and once for values with derivatives.
"""

import math
import operator
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, make_attribute_wrapper, models, overload, register_model

from gwcv.simulators.builtin.numerics.lanes import Lanes, load, store


class Jet(types.Type):
    """The numba type of a float `value` whose derivatives are the lanes of `slope`."""

    def __init__(self, lanes: Lanes) -> None:
        self.lanes = lanes
        super().__init__(f"Jet({lanes.width})")


@register_model(Jet)
class _JetModel(models.StructModel):
    def __init__(self, manager: Any, jet: Jet) -> None:
        super().__init__(manager, jet, [("value", types.float64), ("slope", jet.lanes)])


make_attribute_wrapper(Jet, "value", "value")
make_attribute_wrapper(Jet, "slope", "slope")


@intrinsic
def _jet(typing: Any, value: Any, slope: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        jet = cgutils.create_struct_proxy(signature.return_type)(context, builder)
        jet.value, jet.slope = values
        return jet._getvalue()

    return Jet(slope)(types.float64, slope), generate


def take(vector: Any, index: Any) -> Any:
    """Return the number at this index of a plain array, or the jet at this index of a pair."""
    raise NotImplementedError("only compiled loops call this")


def put(vector: Any, index: Any, item: Any) -> None:
    """Store a number at this index of a plain array, or a jet at this index of a pair."""
    raise NotImplementedError("only compiled loops call this")


def plain(item: Any) -> Any:
    """Return a jet's value, or a number as it is, so that a loop can branch on it."""
    raise NotImplementedError("only compiled loops call this")


def inverse_root(item: Any) -> Any:
    """Return one over the square root of a number or a jet. Zero stays zero."""
    raise NotImplementedError("only compiled loops call this")


@overload(take, strict=False)
def _take(vector: Any, index: Any) -> Any:
    if isinstance(vector, types.Array):
        return lambda vector, index: load(vector, index)
    return lambda vector, index: _jet(load(vector[0], index), load(vector[1], index))


@overload(put, strict=False)
def _put(vector: Any, index: Any, item: Any) -> Any:
    if isinstance(vector, types.Array):
        return lambda vector, index, item: store(vector, index, item)
    return lambda vector, index, item: (
        store(vector[0], index, item.value),
        store(vector[1], index, item.slope),
    )


@overload(plain, strict=False)
def _plain(item: Any) -> Any:
    return (lambda item: item.value) if isinstance(item, Jet) else (lambda item: item)


@overload(inverse_root, strict=False)
def _inverse_root(item: Any) -> Any:
    def of_jet(item: Any) -> Any:
        found = inverse_root(item.value)
        return _jet(found, item.slope * (-0.5 * found) * found * found)

    return of_jet if isinstance(item, Jet) else lambda item: 1 / math.sqrt(item) if item else 0.0


@overload(operator.add, strict=False)
def _add(a: Any, b: Any) -> Any:
    if isinstance(a, Jet) and isinstance(b, Jet):
        return lambda a, b: _jet(a.value + b.value, a.slope + b.slope)
    return None


@overload(operator.sub, strict=False)
def _subtract(a: Any, b: Any) -> Any:
    if isinstance(a, Jet) and isinstance(b, Jet):
        return lambda a, b: _jet(a.value - b.value, a.slope - b.slope)
    return None


@overload(operator.mul, strict=False)
def _multiply(a: Any, b: Any) -> Any:
    if isinstance(a, Jet) and isinstance(b, Jet):
        return lambda a, b: _jet(a.value * b.value, a.slope * b.value + b.slope * a.value)
    if isinstance(a, Jet):
        return lambda a, b: _jet(a.value * b, a.slope * b)
    return None
