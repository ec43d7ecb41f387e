"""Which wells dry and which pumps fall short, in the base forecast and in each scenario."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from gwcv.aquifer.properties import Properties
from gwcv.aquifer.timing import TIME_TOLERANCE
from gwcv.errors import RunError
from gwcv.forecast.blending import DRY_WEIGHT, Blender
from gwcv.simulators.protocol import Simulator
from gwcv.site.engine import Engine
from gwcv.site.modflow.scenarios import Scenario
from gwcv.site.modflow.supply import Supply, SupplyWatch

RECORD, FORECAST = "record", "forecast"
# Dry cells that withhold less than this share of all the pumping leave the verdicts as they are.
_LEAST_STOPPED = 0.01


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
    """What was found in one deck, and the means to check further models in the same way.

    `ahead` marks the watched steps of the forecast. `reference_head` is by well, and NaN where it
    is unknown. `stopped` holds the entries whose pumps stop. `dry_at_reference` holds the wells
    that are dry at the time from which drawdown is measured. `failure` says why nothing was found.
    """

    watch: SupplyWatch
    simulator: Simulator
    scenario: Scenario | None
    ahead: np.ndarray
    reference_head: np.ndarray
    wells: list[DryWell] = field(default_factory=list)
    pumps: list[LostPumping] = field(default_factory=list)
    stopped: set[int] = field(default_factory=set)
    dry_at_reference: list[int] = field(default_factory=list)
    failure: str = ""

    def supply(self, values: np.ndarray, fitted: Properties) -> Supply:
        """Read a run at the watch's probes, given the base deck's properties."""
        own = self.scenario.transfer.properties(fitted) if self.scenario else fitted
        return self.watch.read(values, own)

    def pumps_stop(self, supply: Supply) -> bool:
        """Whether dry cells withhold a share of the forecast's pumping that could matter."""
        lengths = np.diff(self.watch.times, prepend=0) * self.ahead
        withheld, asked = lengths @ (supply.shortfall * supply.pump_dry), lengths @ supply.asked
        return bool(withheld.sum() > _LEAST_STOPPED * asked.sum())

    def pumps_stop_under(self, fitted: Properties) -> bool:
        """Run another model to find out. If the run fails, they are taken to have stopped."""
        if not len(self.watch.cells) or not self.watch.deck.can_dry.flat[self.watch.cells].any():
            return False
        (values,) = self.simulator.run([fitted], np.arange(len(self.watch.probes)))
        return isinstance(values, RunError) or self.pumps_stop(self.supply(values, fitted))

    def stopped_in(self, weights: np.ndarray) -> bool:
        """Whether the pumps stop in the forecast that has these weights."""
        return bool(weights[list(self.stopped)].sum() >= DRY_WEIGHT)


def find_drying(engine: Engine, blender: Blender, scenario: Scenario | None) -> Drying:
    site, future = engine.site, scenario or engine.site
    until, reference_time = future.probes.time.max(), site.network.reference_time
    watch = SupplyWatch(future.deck, site.wells, until, reference_time)
    ahead = watch.times > site.samples.time.max() * (1 + TIME_TOLERANCE)
    ahead[-1] = True
    simulator, unknown = engine.watching(watch.probes, scenario), np.full(len(site.wells.x), np.nan)
    found = Drying(watch, simulator, scenario, ahead, unknown)
    if not future.deck.can_dry.any() and np.isnan(site.wells.screen_bottom).all():
        return found
    try:
        forecast = blender.forecast(simulator, len(watch.probes), "the check for dry wells")
    except RunError as failure:
        return replace(found, failure=str(failure))
    found.reference_head[watch.wells] = forecast.reported[: len(watch.wells)]
    found.dry_at_reference.extend(watch.wells[np.isnan(found.reference_head[watch.wells])].tolist())
    runs = {
        n: found.supply(values, blender.comparison.entries[n].properties)
        for n, values in forecast.by_entry.items()
        if n not in forecast.failed
    }
    found.stopped.update(n for n, supply in runs.items() if found.pumps_stop(supply))
    weighted = np.flatnonzero(forecast.weights)
    counted = [runs[n] for n in weighted.tolist()], forecast.weights[weighted]
    for during, steps in ((RECORD, ~ahead), (FORECAST, ahead)):
        stretch = _Stretch(watch, *counted, during, np.flatnonzero(steps))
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
