"""The default bands: one linearisation, with the detail left out and the other candidates."""

from functools import cached_property

import numpy as np

from gwcv.aquifer.properties import Properties
from gwcv.calibrators.jacobians.source import JacobianSource
from gwcv.calibrators.response import Response
from gwcv.comparison.final_fit import FinalFit
from gwcv.comparison.preliminary import unknown_noise
from gwcv.comparison.scores import Comparison
from gwcv.execution.runtime import Runtime
from gwcv.forecast.blending import Forecast
from gwcv.forecast.uncertainty.detail import Detail
from gwcv.forecast.uncertainty.judging import Judge
from gwcv.forecast.uncertainty.matrices import lower_root, solve
from gwcv.forecast.uncertainty.posterior import DETAIL_SPREADS, Posterior, Refined
from gwcv.forecast.uncertainty.spread import LinearSpread
from gwcv.noise.estimation import PriorFamily, estimate_noise
from gwcv.noise.residuals import Misfit, NoiseLevels
from gwcv.noise.slices import slices
from gwcv.simulators.protocol import Simulator
from gwcv.site.protocol import StudySite

MEMBERS = 1000
WAVES = 16
# First-order spreads fall short by about this much, and by more for a plume in several layers,
# whose vertical spreading no parameter varies alone. Tuned on synthetic sites.
_WIDENING, _LAYERED_WIDENING = 1.1, 1.3
# A band spans far more than this, and a small step would magnify the solver's closure error.
_INCREMENT = 0.1
# The usual size of the detail in log10 K, and how far from that it may be, in natural logarithms.
_USUAL_DETAIL, _DETAIL_DOUBT = 0.15, 0.8


class Linearisation:
    """The model taken as linear about one final fit, whose entry is the `anchor`.

    That is the fit with the most weight in the forecast, or under FOSM and MCMC the chosen one.
    Each Jacobian may take `most_runs`, and raises OutOfRuns if that is too few. If they only
    `ran_out` while its guide was being checked, it is the guide's.
    """

    def __init__(
        self,
        site: StudySite,
        comparison: Comparison,
        base: Forecast,
        runtime: Runtime,
        most_runs: int | None = None,
    ) -> None:
        self.most_runs, self.ran_out = most_runs, False
        self.comparison, self._runtime = comparison, runtime
        self._plain = site.study.uncertainty.method == "fosm"
        waves = 0 if self._plain else WAVES
        self.detail = Detail.of(site.map.grid if site.map else None, waves)
        self._site = site
        is_alone = site.study.uncertainty.method in ("fosm", "mcmc")
        self.anchor = comparison.chosen if is_alone else int(base.weights.argmax())
        self.final = final = comparison.entries[self.anchor].final
        self.refined = refined = self.refinement(final)
        self.base_slopes, self.values = self.slopes_of(base), base.by_entry[self.anchor]
        self.noise, self.misfit = final.noise, final.scatter_misfit
        if not self._plain:
            self.noise = self._likeliest_noise()
            self.misfit = Misfit.of(final.observed, final.rows, self.noise)
        self.posterior = Posterior(
            *self.misfit.normal_equations(self.values[final.rows], self.base_slopes, final.rows),
            refined.parameters,
            tuple(map(refined.prior, DETAIL_SPREADS)),
        )

    def refinement(self, final: FinalFit) -> Refined:
        held = () if self._plain else self._site.held_inputs(final.candidate)
        return Refined(final.candidate, final.parameters, final.prior, self.detail, held)

    def _likeliest_noise(self) -> NoiseLevels:
        """Estimate the noise once more, with the held inputs and the detail free to explain it.

        An error in those would otherwise pass for noise. Noise that is stated is a lower limit.
        """
        contest, final, refined = self.comparison.contest, self.final, self.refined
        unsettled = unknown_noise(contest, final.rows)

        def penalty(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return refined.prior(sizes[0]).with_slopes(refined.parameters)

        priors = PriorFamily(penalty, np.array([_USUAL_DETAIL]), np.array([_DETAIL_DOUBT]))
        linear = final.rows, self.values[final.rows], self.base_slopes
        return estimate_noise(final.observed, *linear, final.noise, unsettled, priors, final.rows)[
            0
        ]

    def slopes(self, simulator: Simulator, values: np.ndarray) -> np.ndarray:
        """Return every row's slopes, given the anchor's values. A dry row has none."""
        response = Response(self.refined.candidate, simulator, self._runtime, self.most_runs)
        source = JacobianSource(response, np.arange(len(values)), _INCREMENT)
        found = source.final(self.refined.parameters, values)
        self.ran_out |= response.ran_out
        for some in slices(*found.shape):
            np.nan_to_num(found[some], copy=False)
        return found

    def slopes_of(self, forecast: Forecast) -> np.ndarray:
        return self.slopes(forecast.simulator, forecast.by_entry[self.anchor])

    def with_held_inputs(self, draws: np.ndarray) -> list[Properties]:
        """Turn draws of the anchor's own parameters into models in which the held inputs vary too.

        The own parameters move to make up for each draw of those inputs, to first order.
        """
        refined, size = self.refined, draws.shape[1]
        end = max((part.stop for _, part in refined.held), default=size)
        points = np.pad(draws, ((0, 0), (0, refined.candidate.size - size)))
        if end > size:
            root = lower_root(self.posterior.precision(self.posterior.typical)[:end, :end])
            normal = np.random.default_rng(self.comparison.contest.seed).standard_normal(
                (end, len(draws))
            )
            normal[:size] = 0
            points[:, :end] += solve(root.T, normal).T
        return list(map(refined.candidate.properties, np.clip(points, *refined.candidate.bounds)))

    @cached_property
    def departures(self) -> np.ndarray:
        """The members' changes from the anchor's parameters, as [member, parameter]."""
        generator = np.random.default_rng(self.comparison.contest.seed)
        departures = self.posterior.departures(MEMBERS, generator, moved=not self._plain)
        site = self._site
        is_layered = site.map is not None and site.map.grid.layer_count > 1 and site.has_transport
        widening = 1 if self._plain else _LAYERED_WIDENING if is_layered else _WIDENING
        return generator.permutation(departures) * widening

    def spread(self, judge: Judge, slopes: np.ndarray) -> LinearSpread:
        forecast = judge.forecast
        entries, anchor = sorted(forecast.by_entry), forecast.by_entry[self.anchor]
        entries = [self.comparison.chosen] if self._plain else entries
        forecasts = np.array([forecast.by_entry[n] for n in entries])
        picks = in_proportion(self.comparison.weights(average=True)[entries], MEMBERS)
        failed = np.isin(entries, list(forecast.failed))[picks]
        short = np.isin(entries, list(judge.drying.short if judge.drying else ()))[picks]
        stopped = np.isin(entries, list(judge.drying.stopped if judge.drying else ()))[picks]
        scale = judge.scale(anchor, curved=not self._plain)
        members = forecasts, slopes, picks, self.departures
        return LinearSpread(failed, short, stopped, scale, *members, judge.dry_cell_range)


def in_proportion(weights: np.ndarray, count: int) -> np.ndarray:
    """Pick `count` indices into `weights`, each as often as its weight says."""
    if not weights.any():
        weights = np.ones(len(weights))
    return np.searchsorted(np.cumsum(weights) / weights.sum(), (np.arange(count) + 0.5) / count)
