"""A candidate is a list of blocks, each a linear map from parameters onto one property."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Block:
    """property = base x 10^(basis @ parameters), or base + basis @ parameters down to `floor`.

    The sparse basis gives each value a few `columns` and their `weights`. Parameters, with
    their start, bounds and preferred values, are base-10 logarithms under the first form.
    """

    property: str
    names: tuple[str, ...]
    logarithmic: bool
    base: np.ndarray
    columns: np.ndarray
    weights: np.ndarray
    start: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    floor: np.ndarray | None = None

    def values(self, parameters: np.ndarray) -> np.ndarray:
        change = np.einsum("vk,vk->v", self.weights, parameters[self.columns])
        if self.logarithmic:
            return self.base * 10**change
        return np.maximum(self.base + change, -np.inf if self.floor is None else self.floor)

    def directions(self, parameters: np.ndarray, out: np.ndarray) -> None:
        """Add each value's derivative by each parameter into `out`."""
        values = self.values(parameters)
        moving = values > (-np.inf if self.floor is None else self.floor)
        slope = np.log(10) * values if self.logarithmic else 1.0 * moving
        # Anisotropy is infinite where no water moves vertically, whatever the parameters.
        slope = np.nan_to_num(slope, posinf=0)
        rows = np.arange(len(self.base))
        for columns, weights in zip(self.columns.T, self.weights.T, strict=True):
            out[rows, columns] += weights * slope


@dataclass(frozen=True)
class Penalty:
    """Residuals `matrix @ parameters - target`, squared or, where `absolute`, by their size."""

    matrix: np.ndarray
    target: np.ndarray
    absolute: np.ndarray

    @classmethod
    def none(cls, size: int) -> "Penalty":
        return cls(np.zeros((0, size)), np.zeros(0), np.zeros(0, bool))

    def __len__(self) -> int:
        return len(self.target)

    def __add__(self, other: "Penalty") -> "Penalty":
        return Penalty(
            np.vstack([self.matrix, other.matrix]),
            np.append(self.target, other.target),
            np.append(self.absolute, other.absolute),
        )

    def __mul__(self, weight: float) -> "Penalty":
        return Penalty(self.matrix * weight, self.target * weight, self.absolute)

    def among(self, part: slice, size: int) -> "Penalty":
        """The same penalty, on one part of a longer list of parameters."""
        matrix = np.zeros((len(self), size))
        matrix[:, part] = self.matrix
        return Penalty(matrix, self.target, self.absolute)

    def quadratic_at(self, parameters: np.ndarray) -> "Penalty":
        """Squared rows with the same gradient at this point, for a tool that has no others."""
        scale = np.where(self.absolute, self._departures(parameters)[1] ** -0.5, 1)
        return Penalty(self.matrix * scale[:, None], self.target * scale, np.zeros(len(self), bool))

    def _departures(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        departure = self.matrix @ parameters - self.target
        # |departure| is rounded off within a thousandth of a parameter's unit, to keep it smooth.
        rounding = 1e-3 * np.abs(self.matrix).max(axis=1, initial=0) + 1e-300
        return departure, np.hypot(departure, rounding), rounding

    def with_slopes(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The residuals and their Jacobian."""
        departure, size, rounding = self._departures(parameters)
        factor = np.where(self.absolute, np.sqrt(2 / (size + rounding)), 1)
        slope = np.where(self.absolute, 1 / (size * factor), 1)
        return departure * factor, self.matrix * slope[:, None]


@dataclass(frozen=True)
class Candidate:
    name: str
    blocks: tuple[Block, ...]
    constants: Mapping[str, np.ndarray]

    def _joined(self, field: str) -> np.ndarray:
        return np.concatenate([getattr(block, field) for block in self.blocks])

    @cached_property
    def start(self) -> np.ndarray:
        return self._joined("start")

    @cached_property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return self._joined("lower"), self._joined("upper")

    @cached_property
    def logarithmic(self) -> np.ndarray:
        return np.repeat([b.logarithmic for b in self.blocks], [len(b.names) for b in self.blocks])

    @property
    def size(self) -> int:
        return len(self.start)

    @cached_property
    def parts(self) -> list[tuple[Block, slice]]:
        stops = np.cumsum([len(block.names) for block in self.blocks]).tolist()
        return [
            (b, slice(stop - len(b.names), stop))
            for b, stop in zip(self.blocks, stops, strict=True)
        ]

    @property
    def labels(self) -> list[tuple[str, str]]:
        """Each parameter's property and name."""
        return [(block.property, name) for block in self.blocks for name in block.names]

    def natural(self, parameters: np.ndarray) -> np.ndarray:
        """Parameters as the values or multipliers that users know."""
        return np.power(10.0, parameters, out=parameters.astype(float), where=self.logarithmic)

    def transformed(self, natural: np.ndarray) -> np.ndarray:
        return np.log10(natural, out=natural.astype(float), where=self.logarithmic)

    def at_bounds(self, parameters: np.ndarray) -> np.ndarray:
        lower, upper = self.bounds
        # An interior method only approaches a bound.
        margin = 0.005 * np.nan_to_num(upper - lower, posinf=0) + 1e-6
        return (parameters <= lower + margin) | (parameters >= upper - margin)

    def properties(self, parameters: np.ndarray) -> dict[str, np.ndarray]:
        fitted = {block.property: block.values(parameters[part]) for block, part in self.parts}
        return {**self.constants, **fitted}

    def directions(self, parameters: np.ndarray) -> dict[str, np.ndarray]:
        """Each property's derivatives by all the parameters: [value, parameter]."""
        found = {}
        for block, part in self.parts:
            found[block.property] = np.zeros((len(block.base), self.size))
            block.directions(parameters[part], found[block.property][:, part])
        return found

    def inherits(self, parent: "Candidate") -> np.ndarray | None:
        """Which of a coarser candidate's parameters each of these equals, if it is nested."""
        if parent.size >= self.size or len(parent.blocks) != len(self.blocks):
            return None
        source = []
        for mine, (theirs, part) in zip(self.blocks, parent.parts, strict=True):
            alike = mine.property == theirs.property and np.array_equal(mine.base, theirs.base)
            if not (
                alike
                and mine.columns.shape[1] == 1
                and np.array_equal(mine.weights, theirs.weights)
            ):
                return None
            used = mine.weights != 0
            owner = np.zeros(len(mine.names), int)
            owner[mine.columns[used]] = theirs.columns[used]
            if (owner[mine.columns[used]] != theirs.columns[used]).any():
                return None
            source.append(owner + part.start)
        return np.concatenate(source)
