"""Find which wells dry and which pumps fall short, in the base forecast and in each scenario."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gwcv.aquifer.grid import Grid
from gwcv.aquifer.properties import Properties
from gwcv.aquifer.timing import TIME_TOLERANCE
from gwcv.errors import RunError
from gwcv.forecast.blending import DRY_WEIGHT, Blender
from gwcv.monitoring.wells import Wells
from gwcv.site.map import SiteMap
from gwcv.site.protocol import Scenario, StudySite
from gwcv.site.supply import Supply, SupplyWatch

RECORD, FORECAST = "record", "forecast"
# Water that is not delivered leaves the verdicts as they are, up to these shares of all the pumping
# and of any one cell's. A new well may be a small part of the whole, and yet be the whole question.
_SHARE_OF_ALL, _SHARE_OF_ONE = 0.01, 0.1


class Shortage(NamedTuple):
    """Whether one model's forecast lacks enough of its pumping to matter.

    It is `short` whatever withholds the water, and also `stopped` if dry cells withhold it.
    """

    short: bool
    stopped: bool


@dataclass(frozen=True)
class Onset:
    """The step in which something first happens, during the record or during the forecast.

    `weight` is the share of the forecast held by the candidates in which it happens at all.
    `period` counts from 1, and the step runs from `start` to `end`.
    """

    during: str
    weight: float
    period: int
    start: float
    end: float


@dataclass(frozen=True)
class DryWell:
    """A well whose head falls to the `level` at which it is dry."""

    well: int
    level: float
    onset: Onset


@dataclass(frozen=True)
class LostPumping:
    """A pumped cell that dries or falls short. Under Newton, a dry one may still deliver its rate.

    `address` has its layer, row and column from 1, and `place` says them in words.
    The volumes and the rate are averages over the candidates in which it happens.
    """

    package: str
    address: Mapping[str, int]
    place: str
    dries: bool
    onset: Onset
    asked: float
    undelivered: float
    largest_shortfall: float


def may_dry(site: StudySite, scenario: Scenario) -> bool:
    """Tell whether a future has a cell or a screen that can dry, which takes a run to watch."""
    has_screens = not np.isnan(site.wells.screen_bottom).all()
    return bool(site.map and (has_screens or site.map.outlines[scenario.name].can_dry.any()))


class Drying:
    """What dries in one scenario, and the means to check further models in the same way.

    `reference_head` is by well, and NaN where it is unknown. `short` and `stopped` hold the
    entries with each kind of `Shortage`. `dry_at_reference` holds the wells that are dry at the
    time from which drawdown is measured. `failure` says why nothing was found.
    """

    def __init__(
        self, site: StudySite, site_map: SiteMap, scenario: Scenario, blender: Blender
    ) -> None:
        model, until = site_map.outlines[scenario.name], scenario.probes.time.max()
        self.watch = SupplyWatch(model, site.wells, until, site_map.reference_time)
        self._scenario, self._simulator = scenario, scenario.watching(self.watch.probes)
        self._ahead = self.watch.times > site.samples.time.max() * (1 + TIME_TOLERANCE)
        self._ahead[-1] = True
        self.reference_head = np.full(len(site.wells.x), np.nan)
        self.dry_at_reference: list[int] = []
        self.wells: list[DryWell] = []
        self.pumps: list[LostPumping] = []
        self.short: set[int] = set()
        self.stopped: set[int] = set()
        self.failure = ""
        if may_dry(site, scenario):
            self._search(site.wells, site_map.grid, blender)

    def _search(self, wells: Wells, grid: Grid, blender: Blender) -> None:
        """Run every candidate at the watch's probes, and record what dries."""
        watch = self.watch
        try:
            forecast = blender.forecast(self._simulator, watch.probes, "the check for dry wells")
        except RunError as failure:
            self.failure = str(failure)
            return
        self.reference_head[watch.wells] = forecast.reported[: len(watch.wells)]
        self.dry_at_reference = watch.wells[np.isnan(self.reference_head[watch.wells])].tolist()
        runs = {
            n: self._supply(values, blender.comparison.entries[n].final.properties)
            for n, values in forecast.by_entry.items()
            if n not in forecast.failed
        }
        shortages = {n: self._shortage(supply) for n, supply in runs.items()}
        self.short = {n for n, own in shortages.items() if own.short}
        self.stopped = {n for n, own in shortages.items() if own.stopped}
        weighted = np.flatnonzero(forecast.weights)
        counted = [runs[n] for n in weighted.tolist()], forecast.weights[weighted]
        for during, steps in ((RECORD, ~self._ahead), (FORECAST, self._ahead)):
            stretch = _Stretch(grid, watch, *counted, during, np.flatnonzero(steps))
            self.wells += stretch.dry_wells(wells)
            self.pumps += stretch.lost_pumping()

    def _supply(self, values: np.ndarray, fitted: Properties) -> Supply:
        """Read a run at the watch's probes, given the base deck's properties."""
        return self.watch.read(values, self._scenario.carried(fitted))

    def _shortage(self, supply: Supply) -> Shortage:
        lengths = np.diff(self.watch.times, prepend=0) * self._ahead
        withheld, asked = lengths @ supply.shortfall, lengths @ supply.asked
        by_dry_cells, least = lengths @ (supply.shortfall * supply.pump_dry), _SHARE_OF_ALL * asked
        short = withheld.sum() > least.sum() or (withheld > _SHARE_OF_ONE * asked).any()
        return Shortage(bool(short), bool(by_dry_cells.sum() > least.sum()))

    def shortage_under(self, fitted: Properties) -> Shortage:
        """Run another model, and judge its pumping. A failed run counts as stopped."""
        if not len(self.watch.cells) or not self.watch.model.can_dry.flat[self.watch.cells].any():
            return Shortage(short=False, stopped=False)
        (values,) = self._simulator.run([fitted], np.arange(len(self.watch.probes)))
        if isinstance(values, RunError):
            return Shortage(short=True, stopped=True)
        return self._shortage(self._supply(values, fitted))

    def short_in(self, weights: np.ndarray) -> bool:
        """Tell whether the pumps fall short in the forecast that has these weights."""
        return bool(weights[list(self.short)].sum() >= DRY_WEIGHT)


@dataclass(frozen=True)
class _Stretch:
    """The watched steps of the record or of the forecast, in each candidate that has weight."""

    grid: Grid
    watch: SupplyWatch
    runs: list[Supply]
    weights: np.ndarray
    during: str
    steps: np.ndarray

    def _stacked(self, name: str) -> np.ndarray:
        """Gather one array from every run, as [candidate, step, well or pump]."""
        return np.array([getattr(run, name)[self.steps] for run in self.runs])

    def _onsets(self, happens: np.ndarray) -> Iterator[tuple[int, Onset]]:
        """Yield each well or pump to which something happens, and the step in which it begins.

        That is the first step by which it has happened in candidates with half of the weight, or
        else in any candidate.
        """
        so_far = np.tensordot(self.weights, np.logical_or.accumulate(happens, axis=1), 1)
        edges = np.append(0.0, self.watch.times)
        for column in np.flatnonzero(happens.any(axis=(0, 1))).tolist():
            own = so_far[:, column]
            step = self.steps[np.argmax(own >= DRY_WEIGHT if own[-1] >= DRY_WEIGHT else own > 0)]
            period = int(self.watch.periods[step]) + 1
            yield column, Onset(self.during, float(own[-1]), period, edges[step], edges[step + 1])

    def dry_wells(self, wells: Wells) -> Iterator[DryWell]:
        """Yield the wells whose head falls below their screen, even if their cell is still wet."""
        head, watched = self._stacked("head"), self.watch.wells
        levels = wells.dry_levels(self.grid)
        for column, onset in self._onsets(np.isnan(head) | (head < wells.screen_bottom[watched])):
            yield DryWell(int(watched[column]), levels[watched[column]], onset)

    def _address(self, cell: int) -> tuple[dict[str, int], str]:
        """Give a cell's address, and its words. Cells that are not in rows count as one row."""
        _, row, column = (int(n) + 1 for n in np.unravel_index(cell, self.grid.shape))
        layer = int(self.grid.layer[cell]) + 1
        return {"layer": layer, "row": row, "column": column}, self.grid.numbering.address(cell)

    def lost_pumping(self) -> Iterator[LostPumping]:
        shortfall, asked, dry = map(self._stacked, ("shortfall", "asked", "pump_dry"))
        lengths = np.diff(self.watch.times, prepend=0)[self.steps]
        for column, onset in self._onsets(affected := dry | (shortfall > 0)):
            short = shortfall[..., column]
            weights = self.weights * affected[..., column].any(axis=1) / onset.weight
            yield LostPumping(
                str(self.watch.packages[column]),
                *self._address(self.watch.cells[column]),
                bool(weights @ dry[..., column].any(axis=1) >= DRY_WEIGHT),
                onset,
                float(weights @ asked[..., column] @ lengths),
                float(weights @ short @ lengths),
                float((weights @ short).max()),
            )
