"""The default bands: one linearisation, with the detail left out and the other candidates."""

from functools import cached_property

import numpy as np

from gwcv.calibrators.jacobians.source import JacobianSource
from gwcv.calibrators.response import Response
from gwcv.comparison.scores import Comparison
from gwcv.execution.runtime import Runtime
from gwcv.forecast.blending import Forecast
from gwcv.forecast.uncertainty.detail import Detail
from gwcv.forecast.uncertainty.judging import Judge
from gwcv.forecast.uncertainty.posterior import DETAIL_SPREADS, Posterior, Refined
from gwcv.forecast.uncertainty.spread import LinearSpread
from gwcv.simulators.protocol import Simulator
from gwcv.site.protocol import StudySite

MEMBERS = 1000
_MOST_WAVES, _FEWEST_WAVES = 16, 4
# First-order spreads fall short by about this much. Tuned on synthetic sites.
_WIDENING = 1.1
# Where each wave costs a run, they may add this share to the runs of the fits.
_RUN_BUDGET = 0.15
# A band spans far more than this, and a small step would magnify the solver's closure error.
_INCREMENT = 0.1


def _affordable_waves(site: StudySite, comparison: Comparison) -> int:
    if site.simulator.has_sensitivities:
        return _MOST_WAVES
    spent = sum(fit.model_runs for entry in comparison.entries for fit in entry.fits)
    longer = site.probes.time.max() / (site.samples.time.max() or 1) * (1 + len(site.scenarios))
    return int(np.clip(_RUN_BUDGET * spent / max(longer, 1), _FEWEST_WAVES, _MOST_WAVES))


class Linearisation:
    """The model taken as linear about the chosen candidate's final fit."""

    def __init__(
        self, site: StudySite, comparison: Comparison, base: Forecast, runtime: Runtime
    ) -> None:
        self.comparison, self._runtime = comparison, runtime
        self._plain = site.study.uncertainty.method == "fosm"
        waves = 0 if self._plain else _affordable_waves(site, comparison)
        self.detail = (
            Detail.of(site.map.grid, waves) if site.map else Detail(np.zeros((0, 0)), np.zeros(0))
        )
        self.refined = refined = Refined(comparison.final, self.detail)
        self.misfit = misfit = comparison.final.scatter_misfit
        self.base_slopes = self.slopes_of(base)
        residuals, scale = misfit.with_slopes(base.by_entry[comparison.chosen][misfit.rows])
        self.posterior = Posterior(
            self.base_slopes[misfit.rows] * scale[:, None],
            residuals,
            refined.parameters,
            tuple(map(refined.prior, DETAIL_SPREADS)),
        )

    def slopes(self, simulator: Simulator, values: np.ndarray) -> np.ndarray:
        """Return every row's slopes, given the chosen candidate's values. A dry row has none."""
        response = Response(self.refined.candidate, simulator, self._runtime)
        source = JacobianSource(response, np.arange(len(values)), _INCREMENT)
        return np.nan_to_num(source.final(self.refined.parameters, values), copy=False)

    def slopes_of(self, forecast: Forecast) -> np.ndarray:
        return self.slopes(forecast.simulator, forecast.by_entry[self.comparison.chosen])

    @cached_property
    def _departures(self) -> np.ndarray:
        generator = np.random.default_rng(self.comparison.contest.seed)
        departures = generator.permutation(self.posterior.departures(MEMBERS, generator))
        return departures * (1 if self._plain else _WIDENING)

    def spread(self, judge: Judge, slopes: np.ndarray) -> LinearSpread:
        probes, forecast = judge.forecast.probes, judge.forecast
        entries, anchor = sorted(forecast.by_entry), forecast.by_entry[self.comparison.chosen]
        entries = [self.comparison.chosen] if self._plain else entries
        forecasts = np.array([forecast.by_entry[n] for n in entries])
        picks = in_proportion(self.comparison.weights(average=True)[entries], MEMBERS)
        # The samples are left out of each variable's scale, since a scenario has none.
        variable = np.where(np.arange(len(probes)) < probes.required, "", probes.variable)
        failed = np.isin(entries, list(forecast.failed))[picks]
        stopped = np.isin(entries, list(judge.drying.stopped if judge.drying else ()))[picks]
        of_solutes = [name for name, own in judge.site.study.variables.items() if own.solute]
        least = np.where(np.isin(probes.variable, of_solutes), 0, -np.inf)
        return LinearSpread(
            failed,
            stopped,
            variable,
            least,
            forecasts,
            anchor,
            slopes,
            picks,
            self._departures,
            judge.dry_cell_range,
            curved=not self._plain,
        )


def in_proportion(weights: np.ndarray, count: int) -> np.ndarray:
    """Pick `count` indices into `weights`, each as often as its weight says."""
    if not weights.any():
        weights = np.ones(len(weights))
    return np.searchsorted(np.cumsum(weights) / weights.sum(), (np.arange(count) + 0.5) / count)
