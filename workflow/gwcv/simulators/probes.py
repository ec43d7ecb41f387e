"""Where and when a simulator must report: each value is a weighted sum over cells."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gwcv.aquifer.outputs import Request, Requests, Series
from gwcv.aquifer.quantities import Quantity
from gwcv.aquifer.timing import first_reaching, is_at

# The trickle from a pump that is all but stopped does not make its mass unknown.
_LEAST_DRY_SHARE = 1e-3


@dataclass(frozen=True)
class Terms:
    """The terms whose sum is each probe's value. Each is a signed quantity at a well and time.

    Arrays are [probe, term]. `quantity` counts through `names`; a sign of zero is no term.
    """

    names: tuple[Quantity, ...]
    quantity: np.ndarray
    well: np.ndarray
    time: np.ndarray
    sign: np.ndarray


@dataclass(frozen=True)
class Probes:
    """The values that a simulator reports, with a variable, a well and a time for each row.

    `cells` and `weights` have a row for each well, padded with zero weights. The first
    `required` rows are samples.

    A well is dry, and its value is NaN, when all its `screened` cells are dry. By default those
    are all of its cells.
    """

    variable: np.ndarray
    well: np.ndarray
    time: np.ndarray
    well_names: np.ndarray
    cells: np.ndarray
    weights: np.ndarray
    required: int
    terms: Terms
    screened: np.ndarray | None = None

    @classmethod
    def in_cells(
        cls, names: Sequence[Quantity], quantity: np.ndarray, cell: np.ndarray, time: np.ndarray
    ) -> "Probes":
        """Make probes whose wells are single cells. Each row's `quantity` indexes `names`."""
        columns = (a[:, None] for a in (quantity, cell, time, np.ones(len(cell))))
        cells = np.arange(cell.max(initial=0) + 1)[:, None]
        rows = np.array([name.kind for name in names])[quantity], cell, time
        terms = Terms(tuple(names), *columns)
        return cls(*rows, np.zeros(0, str), cells, np.ones(cells.shape), 0, terms)

    @classmethod
    def by_name(
        cls,
        variable: np.ndarray,
        well: np.ndarray,
        time: np.ndarray,
        names: np.ndarray,
        required: int,
    ) -> "Probes":
        """Make the probes of a model that reports its values by name, and so has no cells."""
        cells, terms = np.zeros((len(names), 0), int), np.zeros((len(time), 0))
        return cls(variable, well, time, names, cells, cells, required, Terms((), *[terms] * 4))

    def __len__(self) -> int:
        return len(self.time)

    @property
    def _screened(self) -> np.ndarray:
        return self.weights != 0 if self.screened is None else self.screened

    def _by_quantity(
        self, rows: np.ndarray
    ) -> Iterator[tuple[Quantity, int, np.ndarray, np.ndarray]]:
        """Yield each quantity, its number, and its terms as places in `rows` and term numbers."""
        terms = self.terms
        used = np.where(terms.sign[rows] != 0, terms.quantity[rows], -1)
        for code, name in enumerate(terms.names):
            place, term = np.nonzero(used == code)
            if len(place):
                yield name, code, place, term

    @cached_property
    def _whole(self) -> dict[Quantity, tuple[np.ndarray, np.ndarray]]:
        """The cells and times of each quantity, over all the rows."""
        terms, found = self.terms, {}
        for name, _, place, term in self._by_quantity(np.arange(len(self))):
            cells = np.unique(self.cells[np.unique(terms.well[place, term])])
            found[name] = cells, np.unique(terms.time[place, term])
        return found

    @property
    def identity(self) -> object:
        """Plain values that decide the results. Names and unread wells are left out."""
        terms = self.terms
        used, well = np.unique(terms.well, return_inverse=True)
        owner, slot = np.nonzero(self.weights[used])
        places = used[owner], slot
        sums = owner, self.cells[places], self.weights[places], self._screened[places]
        return terms.names, terms.quantity, well, terms.time, terms.sign, sums, self.required

    @cached_property
    def quantities(self) -> frozenset[Quantity]:
        """Every quantity that a run may have to save."""
        return frozenset(part for name in self._whole for part in name.ingredients)

    def passed_on_the_way(self, rows: np.ndarray) -> np.ndarray:
        """Return these rows and every other sample that a run for them reaches, in order."""
        terms = self.terms
        last = np.full(len(terms.names), -np.inf)
        for _, code, place, term in self._by_quantity(rows):
            last[code] = terms.time[rows[place], term].max()
        reached = ((terms.time <= last[terms.quantity]) | (terms.sign == 0)).all(axis=1)
        reached[self.required :] = False
        reached[rows] = True
        return np.flatnonzero(reached)

    def cells_of(self, rows: np.ndarray) -> np.ndarray:
        """Return the cells of the wells that these rows read."""
        wells = np.unique(self.terms.well[rows][self.terms.sign[rows] != 0])
        return np.unique(self.cells[wells][self.weights[wells] != 0])

    def requests(self, rows: np.ndarray) -> dict[Quantity, Request]:
        """Return what a run must save to give these rows."""
        found: dict[Quantity, Request] = {}
        for name, _, place, term in self._by_quantity(rows):
            (cells, all_times), times = self._whole[name], self.terms.time[rows[place], term]
            for part in name.ingredients:
                other = found.get(part) or Request(cells[:0], times[:0], times[:0])
                found[part] = Request(
                    np.union1d(other.cells, cells),
                    np.union1d(other.times, times),
                    np.union1d(other.all_times, all_times),
                    other.every_step or part != name,
                )
        return found

    def sample(
        self,
        rows: np.ndarray,
        requests: Requests,
        output: Mapping[Quantity, Series],
        directions: int = 0,
    ) -> np.ndarray:
        """Return the values at these rows or, given the number of directions, their slopes."""
        terms, total = self.terms, np.zeros((len(rows), directions or 1))
        for name, _, place, term in self._by_quantity(rows):
            if name.kind == "removed":
                cells = self._whole[name][0]
                series = _removed(
                    *(_at(output[part], requests[part].cells, cells) for part in name.ingredients)
                )
            else:
                cells, series = requests[name].cells, output[name]
            values = series.slopes if directions else series.values[..., None]
            if values is None:
                continue
            chosen = rows[place], term
            found = self._interpolated(
                series, values, cells, terms.well[chosen], terms.time[chosen]
            )
            found *= terms.sign[chosen][:, None]
            for n in range(terms.sign.shape[1]):
                total[place[term == n]] += found[term == n]
        return total if directions else total[:, 0]

    def _interpolated(
        self,
        series: Series,
        values: np.ndarray,
        cells: np.ndarray,
        well: np.ndarray,
        time: np.ndarray,
    ) -> np.ndarray:
        after = np.maximum(first_reaching(series.times, time), 1)
        start, end = series.times[after - 1], series.times[after]
        at_end = (time >= end) | is_at(time, end, end - start)
        if series.holds is not None:
            at_end |= series.holds[after]
        # A value at a step's end must not depend on the step before, which may be dry.
        before = np.where(at_end, after, after - 1)
        share = np.divide(time - start, end - start, out=np.ones(len(time)), where=~at_end)[:, None]
        steps, step = np.unique(np.append(before, after), return_inverse=True)
        wells, well = np.unique(well, return_inverse=True)
        owner, slot = np.nonzero(self.weights[wells])
        places = wells[owner], slot
        in_cells = values[steps[:, None], np.searchsorted(cells, self.cells[places])]
        sums = _wet_sums(in_cells, self.weights[places], self._screened[places], owner)
        sums[np.isinf(sums)] = np.nan
        return (1 - share) * sums[step[: len(time)], well] + share * sums[step[len(time) :], well]


def _at(series: Series, cells: np.ndarray, wanted: np.ndarray) -> Series:
    columns = np.searchsorted(cells, wanted)
    slopes = None if series.slopes is None else series.slopes[:, columns]
    return Series(series.times, series.values[:, columns], series.holds, slopes)


def _removed(flow: Series, solute: Series) -> Series:
    """Add up the mass removed. A step's outflow has its final concentration, as in MT3D.

    The mass is unknown once a cell has given water while it was dry, as it can under Newton.
    """
    lengths = np.diff(solute.times, prepend=0)[:, None]
    step = np.maximum(first_reaching(flow.times, solute.times - lengths[:, 0] / 2), 1)
    leaving, strength = -lengths * (flow.values[step] < 0), np.nan_to_num(solute.values)
    water, parts = leaving * flow.values[step], []
    if solute.slopes is not None:
        parts.append(water[..., None] * np.nan_to_num(solute.slopes))
    if flow.slopes is not None:
        parts.append((leaving * strength)[..., None] * flow.slopes[step])
    slopes = np.cumsum(np.sum(parts, axis=0), axis=0) if parts else None
    removed = np.cumsum(water * strength, axis=0)
    from_dry_cells = np.cumsum(water * np.isnan(solute.values), axis=0)
    # Infinity, unlike NaN, is not handed on to a gauge's other cells, so it blanks the whole sum.
    removed[from_dry_cells > _LEAST_DRY_SHARE * np.cumsum(water, axis=0)] = np.inf
    return Series(solute.times, removed, None, slopes)


def _wet_sums(
    values: np.ndarray, weights: np.ndarray, screened: np.ndarray, owner: np.ndarray
) -> np.ndarray:
    """Sum [time, cell, lane] over each well's cells. Dry cells hand their weight to the rest."""
    starts, weights = np.flatnonzero(np.diff(owner, prepend=-1)), weights[:, None]
    dry = np.isnan(values)
    if not dry.any():
        return np.add.reduceat(values * weights, starts, axis=1)
    total = np.add.reduceat(np.where(dry, 0, values) * weights, starts, axis=1)
    wet = np.add.reduceat(~dry * weights, starts, axis=1) / np.add.reduceat(weights, starts)
    holds_water = np.logical_or.reduceat(~dry & screened[:, None], starts, axis=1)
    return np.divide(total, wet, out=np.full(total.shape, np.nan), where=holds_water)
