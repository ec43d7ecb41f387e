"""Which wells dry and which pumps fall short, in the base forecast and in each scenario."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from gwcv.decks.timing import TIME_TOLERANCE
from gwcv.errors import RunError
from gwcv.forecast.blending import DRY_WEIGHT, Blender
from gwcv.site.engine import Engine
from gwcv.site.scenarios import Scenario
from gwcv.site.supply import Supply, SupplyWatch

RECORD, FORECAST = "record", "forecast"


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
    well: int
    onset: Onset


@dataclass(frozen=True)
class LostPumping:
    """A pumped cell that dries or falls short. Under Newton, a dry one may still deliver its rate.

    The volumes and the rate are averages over the candidates in which it happens.
    """

    package: str
    cell: int
    dries: bool
    onset: Onset
    asked: float
    undelivered: float
    largest_shortfall: float


@dataclass(frozen=True)
class Drying:
    """What was found in one deck. `reference_head` is by well, and NaN where it is unknown.

    `unchecked` names the packages whose rates were not checked. `failure` says why nothing was.
    """

    reference_head: np.ndarray
    wells: list[DryWell] = field(default_factory=list)
    pumps: list[LostPumping] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    failure: str = ""


def find_drying(engine: Engine, blender: Blender, scenario: Scenario | None) -> Drying:
    site, future = engine.site, scenario or engine.site
    watch = SupplyWatch(
        future.deck, site.wells, future.probes.time.max(), site.network.reference_time
    )
    reference = np.full(len(site.wells.names), np.nan)
    try:
        forecast = blender.forecast(
            engine.watching(watch.probes, scenario),
            len(watch.probes),
            "the check for dry wells",
            unweighted=False,
        )
    except RunError as failure:
        return Drying(reference, failure=str(failure))
    runs = []
    for n, values in forecast.by_entry.items():
        fitted = blender.comparison.entries[n].properties
        runs.append(
            watch.read(values, scenario.transfer.properties(fitted) if scenario else fitted)
        )
    reference[watch.wells] = forecast.reported[: len(watch.wells)]
    found = Drying(reference, unchecked=watch.unchecked)
    ahead = watch.times > site.samples.time.max() * (1 + TIME_TOLERANCE)
    ahead[-1] = True
    weights = forecast.weights[list(forecast.by_entry)]
    for during, steps in ((RECORD, ~ahead), (FORECAST, ahead)):
        stretch = _Stretch(watch, runs, weights, during, np.flatnonzero(steps))
        found.wells.extend(stretch.dry_wells(site.wells.screen_bottom))
        found.pumps.extend(stretch.lost_pumping())
    return found


@dataclass(frozen=True)
class _Stretch:
    """The watched steps of the record or of the forecast, in each candidate that has weight."""

    watch: SupplyWatch
    runs: list[Supply]
    weights: np.ndarray
    during: str
    steps: np.ndarray

    def _stacked(self, name: str) -> np.ndarray:
        """[candidate, step, well or pump]"""
        return np.array([getattr(run, name)[self.steps] for run in self.runs])

    def _onsets(self, happens: np.ndarray) -> Iterator[tuple[int, Onset]]:
        """The step is the first by which it has happened in half of the weight, or else in any."""
        so_far = np.tensordot(self.weights, np.logical_or.accumulate(happens, axis=1), 1)
        edges = np.append(0.0, self.watch.times)
        for column in np.flatnonzero(happens.any(axis=(0, 1))).tolist():
            own = so_far[:, column]
            step = self.steps[np.argmax(own >= DRY_WEIGHT if own[-1] >= DRY_WEIGHT else own > 0)]
            period = int(self.watch.periods[step]) + 1
            yield column, Onset(self.during, float(own[-1]), period, edges[step], edges[step + 1])

    def dry_wells(self, screen_bottom: np.ndarray) -> Iterator[DryWell]:
        """A well is dry once the head falls below its screen, even if its cell is still wet."""
        head, wells = self._stacked("head"), self.watch.wells
        for column, onset in self._onsets(np.isnan(head) | (head < screen_bottom[wells])):
            yield DryWell(int(wells[column]), onset)

    def lost_pumping(self) -> Iterator[LostPumping]:
        shortfall, asked, dry = map(self._stacked, ("shortfall", "asked", "pump_dry"))
        lengths = np.diff(self.watch.times, prepend=0)[self.steps]
        for column, onset in self._onsets(affected := dry | (shortfall > 0)):
            short = shortfall[..., column]
            weights = self.weights * affected[..., column].any(axis=1) / onset.weight
            yield LostPumping(
                str(self.watch.packages[column]),
                int(self.watch.cells[column]),
                bool(weights @ dry[..., column].any(axis=1) >= DRY_WEIGHT),
                onset,
                float(weights @ asked[..., column] @ lengths),
                float(weights @ short @ lengths),
                float((weights @ short).max()),
            )
