"""MT3D's sources of solute: the concentration of recharge, and the list of point sources."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gwcv.decks.arrays import Array, Units, unchanged
from gwcv.decks.deck import Property
from gwcv.decks.fortran import Cursor, Edit, Span, fit_field
from gwcv.decks.processes import FIXED_CONCENTRATION, WELL
from gwcv.decks.stresses import cell_numbers
from gwcv.decks.transport import BasicTransport

_LAKE = 26


@dataclass(frozen=True)
class Points:
    """One list. A row is a layer, row, column, strength and kind, then each species' strength."""

    rows: np.ndarray
    spans: tuple[Span, ...]
    cells: np.ndarray

    @property
    def kinds(self) -> np.ndarray:
        return self.rows[:, 4].astype(int)

    @property
    def strengths(self) -> np.ndarray:
        return self.rows[:, 5]

    @property
    def adjustable(self) -> np.ndarray:
        """A negative number may be a flag, or the cell that a well recirculates from."""
        flagged = (self.kinds == FIXED_CONCENTRATION) & (self.strengths < 0)
        flagged |= (self.kinds == WELL) & (self.rows[:, [3, 5]] < 0).any(axis=1)
        return ~flagged & (self.cells >= 0)

    @property
    def values(self) -> np.ndarray:
        return self.strengths[self.adjustable]

    def replaced(self, values: np.ndarray) -> list[Edit]:
        edits = []
        for n in np.flatnonzero(~unchanged(values, self.values)).tolist():
            place = self._places[n]
            *index, _, kind, _ = map(int, self.rows[place, :6])
            line = "".join(f"{i:10}" for i in index) + f"{fit_field(values[n])}{kind:10}"
            if others := self.rows[place, 6:].tolist():
                line += "".join(f" {strength:.9g}" for strength in (values[n], *others))
            edits.append((self.spans[place], line + "\n"))
        return edits

    @cached_property
    def _places(self) -> np.ndarray:
        return np.flatnonzero(self.adjustable)


@dataclass(frozen=True)
class Sources:
    """What holds in one period, for the first species.

    The slots are places in the source property; a point that has none has -1.
    """

    recharge: Array | None
    recharge_slots: np.ndarray
    cells: np.ndarray
    kinds: np.ndarray
    strengths: np.ndarray
    slots: np.ndarray


@dataclass(frozen=True)
class Mixing:
    """The SSM package. `given` has each array and list once, with the period that gives it."""

    periods: tuple[Sources, ...] = ()
    given: tuple[tuple[int, Array | Points], ...] = ()

    @property
    def needs_usgs(self) -> bool:
        return any(isinstance(part, Points) and not part.rows[:, 0].all() for _, part in self.given)

    def strengths(self, recharged: Sequence[np.ndarray]) -> Property:
        """`recharged` has, for each period, the cell that takes recharge in each row and column."""
        cells = [
            part.cells[part.adjustable] if isinstance(part, Points) else recharged[period]
            for period, part in self.given
        ]
        return Property(
            np.concatenate([[], *(part.values.ravel() for _, part in self.given)]),
            np.concatenate([np.zeros(0, int), *cells]),
            np.repeat([period for period, _ in self.given], list(map(len, cells))).astype(int),
        )

    def edits(self, values: np.ndarray) -> list[Edit]:
        parts = [part for _, part in self.given]
        shares = np.split(values, np.cumsum([part.values.size for part in parts])[:-1])
        return [e for part, share in zip(parts, shares, strict=True) for e in part.replaced(share)]


def read_mixing(units: Units, basic: BasicTransport, flow_packages: frozenset[str]) -> Mixing:
    ssm = units.optional("SSM")
    if ssm is None:
        return Mixing()
    # MT3D takes the first line for flags whatever it holds, and learns them from the flow model.
    ssm.line()
    ssm.line()
    periods: list[Sources] = []
    given: list[tuple[int, Array | Points]] = []
    count = 0

    def areal() -> Array | None:
        if ssm.fixed("(I10)", 1)[0] < 0:
            return None
        first, *_ = (units.mt3d_array(ssm, basic.status.shape[1:]) for _ in range(basic.species))
        return first

    def take(part: Array | Points) -> np.ndarray:
        nonlocal count
        given.append((len(periods), part))
        count += part.values.size
        return np.arange(count - part.values.size, count)

    recharge, points = None, _read_points(ssm, 0, basic)
    recharge_slots = slots = np.zeros(0, int)
    for _ in basic.periods:
        if "RCH" in flow_packages and (fresh := areal()):
            recharge, recharge_slots = fresh, take(fresh)
        if flow_packages & {"EVT", "ETS"}:
            areal()
        if "UZF" in flow_packages and "UZT2" not in units.packages:
            if infiltration := areal():
                take(infiltration)
            areal()
        if (listed := int(ssm.fixed("(I10)", 1)[0])) >= 0:
            points = _read_points(ssm, listed, basic)
            slots = np.full(listed, -1)
            slots[points.adjustable] = take(points)
        periods.append(
            Sources(recharge, recharge_slots, points.cells, points.kinds, points.strengths, slots)
        )
    return Mixing(tuple(periods), tuple(given))


def _read_points(ssm: Cursor, count: int, basic: BasicTransport) -> Points:
    listed, spans = [], []
    for _ in range(count):
        start = ssm.position
        point = ssm.fixed("(3I10,F10.0,I10)", 5)
        strengths = point[3:4]
        if basic.species > 1:
            ssm.position = min(start + 50, ssm.position - 1)
            strengths = ssm.free(basic.species)
        listed.append([*point, *strengths])
        spans.append(ssm.since(start))
    rows = np.array(listed).reshape(count, 5 + basic.species)
    # In MT3D-USGS, layer 0 is the water table, and a lake is given by its number and not a cell.
    lake = (rows[:, 4] == _LAKE) & (rows[:, 1] == 0)
    indices = np.where(lake[:, None], 1, rows[:, :3])
    indices[indices[:, 0] == 0, 0] = 1
    cells = cell_numbers(ssm, indices, basic.status.shape)
    return Points(rows, tuple(spans), np.where(lake, -1, cells))
