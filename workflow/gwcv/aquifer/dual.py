"""Dual numbers over arrays, so that one statement of the physics also gives its derivatives."""

from collections.abc import Mapping
from typing import Any

import numpy as np


class Dual:
    """A vector and its rates of change along some directions: `slope` is [value, direction].

    A slope of None is zero, and costs nothing.
    """

    __slots__ = ("slope", "value")
    # Makes NumPy hand `array * dual` over to this class.
    __array_ufunc__ = None

    def __init__(self, value: np.ndarray, slope: np.ndarray | None = None) -> None:
        self.value = value
        self.slope = slope

    def _scaled_slope(self, factor: np.ndarray | float) -> np.ndarray | None:
        return None if self.slope is None else self.slope * np.asarray(factor)[..., None]

    def __add__(self, other: "Operand") -> "Dual":
        if not isinstance(other, Dual):
            return Dual(self.value + other, self.slope)
        return Dual(self.value + other.value, _sum(self.slope, other.slope))

    def __sub__(self, other: "Operand") -> "Dual":
        if not isinstance(other, Dual):
            return Dual(self.value - other, self.slope)
        if other.slope is None:
            return Dual(self.value - other.value, self.slope)
        slope = -other.slope if self.slope is None else self.slope - other.slope
        return Dual(self.value - other.value, slope)

    def __mul__(self, other: "Operand") -> "Dual":
        if not isinstance(other, Dual):
            return Dual(self.value * other, self._scaled_slope(other))
        if other.slope is None:
            return Dual(self.value * other.value, self._scaled_slope(other.value))
        if other is self:
            return Dual(self.value * self.value, self._scaled_slope(2 * self.value))
        slope = _sum(self._scaled_slope(other.value), other._scaled_slope(self.value))
        return Dual(self.value * other.value, slope)

    __radd__ = __add__
    __rmul__ = __mul__

    def __getitem__(self, index: np.ndarray | slice) -> "Dual":
        return Dual(self.value[index], None if self.slope is None else self.slope[index])

    def where(self, kept: np.ndarray, otherwise: np.ndarray | float = 0.0) -> "Dual":
        """Keep the values where `kept` is true, and put constants in the other places."""
        slope = None if self.slope is None else np.where(kept[:, None], self.slope, 0.0)
        return Dual(np.where(kept, self.value, otherwise), slope)

    def power(self, exponent: np.ndarray | float) -> "Dual":
        """Raise to a power. Zero stays zero, as suits a closed connection or still water."""
        positive = self.value > 0
        safe = np.where(positive, self.value, 1.0)
        result = positive * safe**exponent
        return (
            Dual(result) if self.slope is None else self.chained(result, exponent * result / safe)
        )

    def log(self) -> "Dual":
        return self.chained(np.log(self.value), 1 / self.value)

    def chained(self, value: np.ndarray, derivative: np.ndarray) -> "Dual":
        """Apply a function whose `value` and `derivative` here are already known."""
        return Dual(value, self._scaled_slope(derivative))

    def mapped(self, matrix: Any) -> "Dual":
        """Multiply this vector by a constant sparse matrix."""
        return Dual(matrix @ self.value, None if self.slope is None else matrix @ self.slope)


Operand = Dual | np.ndarray | float
# A run's properties by name, with their slopes along the directions that are followed.
Duals = Mapping[str, Dual]


def _sum(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    if first is None or second is None:
        return second if first is None else first
    return first + second


def joined(parts: list[Dual]) -> Dual:
    """Join the vectors end to end."""
    value = np.concatenate([part.value for part in parts])
    width = next((part.slope.shape[-1] for part in parts if part.slope is not None), 0)
    if not width:
        return Dual(value)
    slopes = [np.zeros((*p.value.shape, width)) if p.slope is None else p.slope for p in parts]
    return Dual(value, np.concatenate(slopes))
