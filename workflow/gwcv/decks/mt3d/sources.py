"""Read and patch MT3D's sources of solute: the concentration of recharge, and point sources."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from gwcv.aquifer.properties import Property
from gwcv.decks.mf2005.stresses import cell_numbers
from gwcv.decks.mt3d.basic import BasicTransport
from gwcv.decks.mt3d.processes import FIXED_CONCENTRATION, WELL
from gwcv.decks.text.arrays import Array, Units, replaced, unchanged
from gwcv.decks.text.fortran import Cursor, Edit, Span, fit_field
from gwcv.decks.text.precision import free_field

_LAKE = 26


@dataclass(frozen=True)
class SourceArrays:
    """The concentrations of an areal source, as an array for each species."""

    arrays: tuple[Array, ...]

    def values(self, species: int) -> np.ndarray:
        return self.arrays[species].values.ravel()

    def replaced(self, values: Mapping[int, np.ndarray]) -> list[Edit]:
        return [e for species, new in values.items() for e in replaced([self.arrays[species]], new)]

    def repeated(self) -> str:
        """Write the flag and the arrays, for a period that reused them."""
        return f"{0:10}\n" + "".join(array.text_for(array.values) for array in self.arrays)


class PointList:
    """One list of point sources.

    Each row holds a layer, row, column, strength and kind, and then each species' strength.
    """

    def __init__(self, ssm: Cursor, count: int, basic: BasicTransport) -> None:
        listed, self.spans = [], []
        for _ in range(count):
            start = ssm.position
            point = ssm.fixed("(3I10,F10.0,I10)", 5)
            strengths = point[3:4]
            if basic.species > 1:
                ssm.position = min(start + 50, ssm.position - 1)
                strengths = ssm.free(basic.species)
            listed.append([*point, *strengths])
            self.spans.append(ssm.since(start))
        self.rows = rows = np.array(listed).reshape(count, 5 + basic.species)
        self.kinds = rows[:, 4].astype(int)
        # In MT3D-USGS, layer 0 is the water table, and a lake has a number in place of a cell.
        lake = (rows[:, 4] == _LAKE) & (rows[:, 1] == 0)
        indices = np.where(lake[:, None], 1, rows[:, :3])
        indices[indices[:, 0] == 0, 0] = 1
        self.cells = np.where(lake, -1, cell_numbers(ssm, indices, basic.status.shape))

    def adjustable(self, species: int) -> np.ndarray:
        """Mark the points in a cell whose strength can be changed.

        A negative number may instead be a flag, or the cell that a well recirculates from.
        """
        flagged = (self.kinds == FIXED_CONCENTRATION) & (self.rows[:, 5 + species] < 0)
        flagged |= (self.kinds == WELL) & (self.rows[:, [3, 5 + species]] < 0).any(axis=1)
        return ~flagged & (self.cells >= 0)

    def values(self, species: int) -> np.ndarray:
        return self.rows[self.adjustable(species), 5 + species]

    def replaced(self, values: Mapping[int, np.ndarray]) -> list[Edit]:
        rows = self.rows.copy()
        for species, new in values.items():
            rows[self.adjustable(species), 5 + species] = new
        changed = np.flatnonzero(~unchanged(rows, self.rows).all(axis=1))
        return [(self.spans[n], _point_line(rows[n].tolist())) for n in changed]

    def repeated(self) -> str:
        """Write the count and the list, for a period that reused them."""
        return f"{len(self.rows):10}\n" + "".join(map(_point_line, self.rows.tolist()))


def _point_line(row: list[float]) -> str:
    layer, line, column, lone, kind, *strengths = row
    # With several species, their strengths follow in free format.
    lone, several = (lone, strengths) if len(strengths) > 1 else (strengths[0], [])
    text = f"{layer:10.0f}{line:10.0f}{column:10.0f}{fit_field(lone)}{kind:10.0f}"
    return text + "".join(f" {free_field(strength)}" for strength in several) + "\n"


@dataclass(frozen=True)
class Sources:
    """The sources of one species in one period.

    The slots are indices in the species' source property, or -1 for a point that is not in it.
    """

    recharge: Array | None
    recharge_slots: np.ndarray
    evaporation: Array | None
    cells: np.ndarray
    kinds: np.ndarray
    strengths: np.ndarray
    slots: np.ndarray

    @property
    def fixing(self) -> np.ndarray:
        """A mask of the points that fix their cell's concentration."""
        return (self.kinds == FIXED_CONCENTRATION) & (self.slots >= 0)


@dataclass
class SourceInput:
    """The arrays or list that a period gives, and the flags by which later periods reuse it."""

    part: SourceArrays | PointList
    period: int
    reuses: list[Span] = field(default_factory=list)


class Mixing:
    """The contents of the SSM package, whose arrays depend on the packages of the flow model.

    `periods` is by species, then period. `lists` holds each point list, by the period that gives
    it. `reuse` holds the edits that keep the last period's sources through one more period.
    """

    def __init__(self, units: Units, basic: BasicTransport, flow_packages: frozenset[str]) -> None:
        self._basic = basic
        self.periods: list[list[Sources]] = [[] for _ in range(basic.species)]
        self.given: list[SourceInput] = []
        self.lists: dict[int, PointList] = {}
        self.reuse: list[Edit] = []
        ssm = units.optional("SSM")
        if ssm is None:
            return
        # MT3D skips the first line's flags whatever they are, and learns them from the flow model.
        ssm.line()
        ssm.line()
        unsaturated = "UZF" in flow_packages and "UZT2" not in units.packages
        blocks = {
            "recharge": "RCH" in flow_packages,
            "evaporation": bool(flow_packages & {"EVT", "ETS"}),
            "infiltration": unsaturated,
            "uptake": unsaturated,
            "points": True,
        }
        every_species, plan = range(basic.species), basic.status.shape[1:]
        latest: dict[str, SourceInput] = {}
        areal: dict[str, tuple[Array, ...]] = {}
        points, counts = PointList(ssm, 0, basic), [0] * basic.species
        slots = {(name, s): np.zeros(0, int) for name in blocks for s in every_species}
        for period in range(len(basic.periods)):
            for name in filter(blocks.get, blocks):
                start, flag = ssm.position, int(ssm.fixed("(I10)", 1)[0])
                if flag < 0:
                    if name in latest:
                        latest[name].reuses.append(ssm.since(start))
                    continue
                part: SourceArrays | PointList
                if name == "points":
                    part = points = self.lists[period] = PointList(ssm, flag, basic)
                else:
                    areal[name] = tuple(units.mt3d_array(ssm, plan) for _ in every_species)
                    part = SourceArrays(areal[name])
                if name in ("evaporation", "uptake"):
                    continue
                latest[name] = SourceInput(part, period)
                self.given.append(latest[name])
                for s in every_species:
                    has = points.adjustable(s) if part is points else np.ones(np.prod(plan), bool)
                    slots[name, s] = np.where(has, counts[s] + np.cumsum(has) - 1, -1)
                    counts[s] += int(has.sum())
            for s in every_species:
                own = {name: arrays[s] for name, arrays in areal.items()}
                listed = points.cells, points.kinds, points.rows[:, 5 + s], slots["points", s]
                areas = own.get("recharge"), slots["recharge", s], own.get("evaporation")
                self.periods[s].append(Sources(*areas, *listed))
        self.reuse = [ssm.insertion(f"{-1:10}\n" * sum(blocks.values()))]

    @property
    def needs_usgs(self) -> bool:
        return any(not points.rows[:, 0].all() for points in self.lists.values())

    def strengths(self, species: int, recharged: Sequence[np.ndarray]) -> Property:
        """Return a species' adjustable sources as one property. Cells that start fixed come last.

        `recharged` has, for each period, the cell that takes recharge in each row and column. Its
        last item serves any later periods.
        """
        fixed = np.flatnonzero(self._basic.status < 0)
        cells = [
            g.part.cells[g.part.adjustable(species)]
            if isinstance(g.part, PointList)
            else recharged[min(g.period, len(recharged) - 1)]
            for g in self.given
        ]
        counts, every_cell = [*map(len, cells), len(fixed)], np.concatenate([*cells, fixed])
        periods = np.repeat([*(g.period for g in self.given), 0], counts)
        lasting = np.repeat([*(1 + len(g.reuses) for g in self.given), 0], counts)
        lasting[sum(counts[:-1]) :] = self._held_for(species, fixed, 0, 0)
        for period, sources in enumerate(self.periods[species]):
            if len(slots := sources.slots[sources.fixing]) and periods[slots[0]] == period:
                lasting[slots] = self._held_for(species, every_cell[slots], period, period + 1)
        starting = self._basic.initial[species].flat[fixed]
        values = np.concatenate([*(g.part.values(species) for g in self.given), starting])
        return Property(values, every_cell, periods, lasting)

    def _held_for(self, species: int, cells: np.ndarray, period: int, later: int) -> np.ndarray:
        """Count the periods for which cells that were fixed in `period` keep their concentration.

        A fixed concentration outlasts its list, until a list from `later` on fixes it afresh.
        """
        ends = np.full(len(cells), len(self._basic.periods))
        for listing in reversed(self.lists):
            if listing >= later:
                sources = self.periods[species][listing]
                ends[np.isin(cells, sources.cells[sources.fixing])] = listing
        return ends - period

    def edits(self, values: Mapping[int, np.ndarray]) -> list[Edit]:
        """Return the edits that give the sources these `values`, which are by species."""
        edits, used = [], dict.fromkeys(values, 0)
        for given in self.given if values else ():
            shares = {}
            for species, first in used.items():
                used[species] += len(given.part.values(species))
                shares[species] = values[species][first : used[species]]
            edits += given.part.replaced(shares)
        return edits

    def by_period_edits(self) -> list[Edit]:
        """Return the edits that write out the sources of each period that reused them."""
        reused = [g for g in self.given if g.reuses]
        return [(flag, text) for g in reused for text in [g.part.repeated()] for flag in g.reuses]
