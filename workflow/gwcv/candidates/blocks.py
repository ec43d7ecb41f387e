"""A candidate is a list of blocks, each a linear map from parameters onto one property."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Literal

import numpy as np

# This many rows of derivatives stay in the processor's cache while they are filled.
_CACHED_ROWS = 2048


@dataclass(frozen=True)
class Block:
    """A map from some of a candidate's parameters to the values of one property.

    If it is `logarithmic`, property = base x 10^(basis @ parameters), and the parameters, their
    start and their bounds are base-10 logarithms. Otherwise property = base + basis @ parameters,
    but no lower than `floor`.

    The basis is sparse: each value depends on the few parameters in its row of `columns`, with the
    `weights` in the same row. Where an `earlier` block has already set the property, its values
    take the place of `base`. `unit` is a modest change in a parameter that is not logarithmic.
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
    unit: float = 1.0

    def values(self, parameters: np.ndarray, earlier: np.ndarray | None = None) -> np.ndarray:
        """Return the property's values for these parameters."""
        base = self.base if earlier is None else earlier
        change = np.einsum("vk,vk->v", self.weights, parameters[self.columns])
        if self.logarithmic:
            return base * 10**change
        return np.maximum(base + change, -np.inf if self.floor is None else self.floor)

    def directions(
        self, parameters: np.ndarray, out: np.ndarray, first: int, earlier: np.ndarray | None = None
    ) -> None:
        """Add each value's derivatives into `out`, in the columns from `first` on.

        The columns before those hold the derivatives of the `earlier` values, and are carried on.
        """
        values = self.values(parameters, earlier)
        moving = values > (-np.inf if self.floor is None else self.floor)
        if earlier is not None:
            carried = self.values(parameters, np.ones(len(values))) if self.logarithmic else moving
            for column in np.flatnonzero(out[:, :first].any(axis=0)):
                out[:, column] *= carried
        slope = np.log(10) * values if self.logarithmic else 1.0 * moving
        # Anisotropy is infinite where no water moves vertically, whatever the parameters.
        slope = np.nan_to_num(slope, posinf=0)
        for start in range(0, len(self.base), _CACHED_ROWS):
            part = slice(start, start + _CACHED_ROWS)
            own, rows = out[part], np.arange(len(slope[part]))
            for columns, weights in zip(self.columns[part].T, self.weights[part].T, strict=True):
                own[rows, first + columns] += weights * slope[part]


@dataclass(frozen=True)
class Penalty:
    """A penalty on the parameters, whose residuals are `matrix @ parameters - target`.

    A row counts by its square or, where `absolute` is set, by its size.
    """

    matrix: np.ndarray
    target: np.ndarray
    absolute: np.ndarray

    @classmethod
    def none(cls, size: int) -> "Penalty":
        """Return a penalty with no rows, for `size` parameters."""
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
        """Return the same penalty, applied to one part of a longer list of `size` parameters."""
        matrix = np.zeros((len(self), size))
        matrix[:, part] = self.matrix
        return Penalty(matrix, self.target, self.absolute)

    def quadratic_at(self, parameters: np.ndarray) -> "Penalty":
        """Return a penalty of squared rows that has the same gradient at these parameters.

        It serves tools that cannot take absolute rows.
        """
        scale = np.where(self.absolute, self._departures(parameters)[1] ** -0.5, 1)
        return Penalty(self.matrix * scale[:, None], self.target * scale, np.zeros(len(self), bool))

    def _departures(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each row's departure from its target, its smoothed size, and the smoothing."""
        departure = self.matrix @ parameters - self.target
        # |departure| is rounded off within a thousandth of a parameter's unit, to keep it smooth.
        rounding = 1e-3 * np.abs(self.matrix).max(axis=1, initial=0) + 1e-300
        return departure, np.hypot(departure, rounding), rounding

    def with_slopes(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the residuals whose squares add up to the penalty, and their Jacobian."""
        departure, size, rounding = self._departures(parameters)
        factor = np.where(self.absolute, np.sqrt(2 / (size + rounding)), 1)
        slope = np.where(self.absolute, 1 / (size * factor), 1)
        return departure * factor, self.matrix * slope[:, None]


@dataclass(frozen=True)
class Candidate:
    """One way to set the model's properties from a list of parameters.

    The list holds each block's parameters in turn. `constants` are properties that replace the
    deck's but are not calibrated.
    """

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

    @cached_property
    def units(self) -> np.ndarray:
        return np.repeat([b.unit for b in self.blocks], [len(b.names) for b in self.blocks])

    @property
    def size(self) -> int:
        return len(self.start)

    @cached_property
    def parts(self) -> list[tuple[Block, slice]]:
        """Each block, with the slice of the parameters that belongs to it."""
        ends = pairwise(accumulate((len(block.names) for block in self.blocks), initial=0))
        return [(block, slice(*pair)) for block, pair in zip(self.blocks, ends, strict=True)]

    def joined_by(self, blocks: Iterable[Block]) -> "Candidate":
        """Return the candidate with further blocks, which start from any constant that it has."""
        more = (replace(b, base=self.constants.get(b.property, b.base)) for b in blocks)
        return replace(self, blocks=(*self.blocks, *more))

    @property
    def labels(self) -> list[tuple[str, str]]:
        """Each parameter's property and name."""
        return [(block.property, name) for block in self.blocks for name in block.names]

    def natural(self, parameters: np.ndarray) -> np.ndarray:
        """Convert parameters to the values or multipliers that users know."""
        return np.power(10.0, parameters, out=parameters.astype(float), where=self.logarithmic)

    def transformed(self, natural: np.ndarray) -> np.ndarray:
        """Convert values or multipliers to parameters, which undoes `natural`."""
        return np.log10(natural, out=natural.astype(float), where=self.logarithmic)

    def at_bounds(self, parameters: np.ndarray) -> np.ndarray:
        """Mark the parameters that are at, or very near, one of their bounds."""
        lower, upper = self.bounds
        # An interior method only approaches a bound.
        margin = 0.005 * np.nan_to_num(upper - lower, posinf=0) + 1e-6
        return (parameters <= lower + margin) | (parameters >= upper - margin)

    def properties(self, parameters: np.ndarray) -> dict[str, np.ndarray]:
        """Return the values of every property that the candidate sets, by name."""
        fitted: dict[str, np.ndarray] = {}
        for block, part in self.parts:
            fitted[block.property] = block.values(parameters[part], fitted.get(block.property))
        return {**self.constants, **fitted}

    def directions(self, parameters: np.ndarray) -> dict[str, np.ndarray]:
        """Return each property's derivatives by all the parameters, as [value, parameter]."""
        found, fitted = dict[str, np.ndarray](), dict[str, np.ndarray]()
        for block, part in self.parts:
            name, earlier = block.property, fitted.get(block.property)
            if earlier is None:
                # Stored by column, the many columns that stay zero take up no memory.
                order: Literal["F", "C"] = "F" if 4 * len(block.names) < self.size else "C"
                found[name] = np.zeros((len(block.base), self.size), order=order)
            block.directions(parameters[part], found[name], part.start, earlier)
            fitted[name] = block.values(parameters[part], earlier)
        return found

    def imitating(self, other: "Candidate", parameters: np.ndarray) -> np.ndarray:
        """Return parameters that come near those of a candidate with the same list of properties.

        Each takes the mean of the other's change over the values that it moves.
        """
        found = self.start.copy()
        for (mine, part), (theirs, own) in zip(self.parts, other.parts, strict=True):
            if mine.names == theirs.names:
                found[part] = parameters[own]
                continue
            change = np.einsum("vk,vk->v", theirs.weights, parameters[own][theirs.columns])
            weights, columns = np.maximum(mine.weights, 0), mine.columns.ravel()
            totals = np.bincount(columns, weights.ravel(), len(mine.names))
            sums = np.bincount(columns, (weights * change[:, None]).ravel(), len(mine.names))
            np.divide(sums, totals, out=found[part], where=totals > 0)
        return found

    def inherits(self, parent: "Candidate") -> np.ndarray | None:
        """Return, for each parameter, the index of the one that covers it in a coarser candidate.

        Return None unless this candidate's zones nest within the parent's.
        """
        if parent.size >= self.size or len(parent.blocks) != len(self.blocks):
            return None
        source = []
        for mine, (theirs, part) in zip(self.blocks, parent.parts, strict=True):
            alike = mine.property == theirs.property and np.array_equal(mine.base, theirs.base)
            is_zoned = mine.columns.shape[1] <= 1
            if not (alike and is_zoned and np.array_equal(mine.weights, theirs.weights)):
                return None
            used = mine.weights != 0
            owner = np.zeros(len(mine.names), int)
            owner[mine.columns[used]] = theirs.columns[used]
            if (owner[mine.columns[used]] != theirs.columns[used]).any():
                return None
            source.append(owner + part.start)
        return np.concatenate(source)
