"""The runs and the time that a study will take, from a few timings and the usual counts.

The counts and the rates were measured on whole studies, as docs/long-studies.md shows.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from time import perf_counter

import numpy as np

from gwcv.aquifer.timing import first_reaching, step_ends
from gwcv.budgeting import Workload
from gwcv.calibrators.protocol import Calibrator
from gwcv.candidates.rungs import Rung
from gwcv.comparison.plan import make_contest
from gwcv.comparison.preliminary import PRELIMINARY_SHARE, preliminary_rung
from gwcv.comparison.race import opening_folds
from gwcv.comparison.usual_work import COLD, PRELIMINARY, WARM, usual_jacobians, usual_trials
from gwcv.errors import RunError
from gwcv.forecast.drying import may_dry
from gwcv.forecast.run_budget import runs_programs
from gwcv.forecast.uncertainty.sloppiness import SURFACE_SIDE
from gwcv.report.spotlight import MOST_SCENARIOS, MOST_WELLS
from gwcv.simulators.protocol import Approximation
from gwcv.site.protocol import StudySite

# PEST++ takes more iterations, and tries several steps in each.
_PEST_ITERATIONS, _PEST_TRIALS = 2, 6
# The share of the rungs that the race keeps.
_CONTENDERS = 0.7
# A nearest model that misses a change by less than this share needs few corrections.
_CLOSE = 0.005
# A Jacobian is timed with these few and many directions, and taken as linear in their number.
_FEW, _MANY = 8, 96
# Seconds to start, to estimate the noise of one training set, and for a step of a fit.
_START, _NOISE, _STEP = 1.0, 0.12, 0.005
# Seconds for a multiplication in a product of matrices, and to band and write a forecast value.
_MULTIPLICATION, _VALUE = 5e-11, 6e-5
# Seconds for a report and its hand-over, and more for each well's panel, scenario and cell.
_REPORT, _PANEL, _SCENARIO, _CELL = 2.3, 0.03, 0.6, 4e-5


def _timed(work: Callable[[], object]) -> float:
    """Return the seconds of a second go, since the first may have to load or compile code."""
    work()
    began = perf_counter()
    work()
    return perf_counter() - began


@dataclass(frozen=True)
class Effort:
    """Some work: its `real` runs, its built-in runs and Jacobians, and its seconds on one core."""

    real: float = 0.0
    built_in: float = 0.0
    seconds: float = 0.0

    def __add__(self, other: "Effort") -> "Effort":
        return Effort(*np.add([*vars(self).values()], [*vars(other).values()]))

    def __mul__(self, times: float) -> "Effort":
        return Effort(*(times * part for part in vars(self).values()))


@dataclass(frozen=True)
class BuiltinTimings:
    """The seconds of a built-in `run` to the last sample, and of Jacobians of two `widths`.

    A nearest model `misses` a real run's change by this share, in the variable where it is worst.
    """

    run: float
    widths: tuple[int, int]
    jacobians: tuple[float, float]
    misses: float

    @classmethod
    def of(cls, site: StudySite, starting: np.ndarray) -> "BuiltinTimings | None":
        """Time the built-in simulator, or the nearest model. Return None if neither runs."""
        largest = max((rung.candidate for rung in site.rungs), key=lambda own: own.size)
        properties, rows = largest.properties(largest.start), site.sample_rows
        directions = largest.directions(largest.start)
        widths = min(_FEW, largest.size), min(_MANY, largest.size)
        model = Approximation(site.simulator.for_one_fit(), rows, rows >= 0, site.samples.variable)

        def jacobian(width: int) -> float:
            columns = np.linspace(0, largest.size - 1, width).astype(int)
            some = {name: along[:, columns] for name, along in directions.items()}
            return _timed(lambda: model.sensitivities(properties, some))

        with suppress(RunError):
            if runs_programs(site.base):
                model = site.simulator.nearest(properties, rows, lambda own, *run: own.run(*run))
            few, run = jacobian(widths[0]), _timed(lambda: model.values(properties))
            misses = _misses(site, model, starting) if runs_programs(site.base) else 0.0
            return cls(run, widths, (few, max(few, jacobian(widths[1]))), misses)
        return None

    def jacobian(self, size: int) -> float:
        (few, many), (quick, slow) = self.widths, self.jacobians
        return quick + (slow - quick) * max(size - few, 0) / max(many - few, 1)


def _misses(site: StudySite, model: Approximation, starting: np.ndarray) -> float:
    """Move every parameter a little, and compare the model's change with the real programs'."""
    candidate = site.rungs[0].candidate
    signs = np.random.default_rng(0).choice([-1, 1], candidate.size)
    move = signs * np.where(candidate.logarithmic, np.log10(1.1), 0.1 * candidate.units)
    moved = candidate.properties(np.clip(candidate.start + move, *candidate.bounds))
    (found,) = site.simulator.run([moved], site.sample_rows)
    if isinstance(found, RunError):
        return np.inf
    foreseen = model.values(moved) - model.values(site.starting_properties)
    variable = np.unique(site.samples.variable, return_inverse=True)[1]
    change, surprise = (
        np.bincount(variable, np.nan_to_num(own) ** 2)
        for own in (found - starting, found - starting - foreseen)
    )
    return float(np.sqrt(np.max(surprise / np.maximum(change, 1e-300))))


class EffortEstimate:
    """The effort of a study's `fitting`, of its `forecasting` and of its `report`.

    The run of the `starting` model took `seconds`. A budget may allow only `runs_a_fit`.
    """

    def __init__(
        self,
        work: Workload,
        calibrator: Calibrator,
        starting: np.ndarray,
        seconds: float,
        runs_a_fit: int | None,
    ) -> None:
        self._work, self._site, self._runs_a_fit = work, work.site, runs_a_fit or np.inf
        site = work.site
        self._is_real, self._under_pest = runs_programs(site.base), bool(calibrator.programs)
        self._run = Effort(self._is_real, not self._is_real, seconds)
        self._timings = BuiltinTimings.of(site, starting) if work.guidance.guides else None
        self._contest = contest = make_contest(site, work.plan)
        self._largest = max(rung.candidate.size for rung in site.rungs)
        opening, sets = len(opening_folds(contest)), len(contest.training_sets)
        listed = len(work.candidates) / len(site.rungs) * bool(site.study.candidates)
        kept = max(_CONTENDERS, listed) if opening < sets else 1
        self._sets_a_rung, self._entries = opening + kept * (sets - opening), kept * len(site.rungs)
        self.fits = round(self._sets_a_rung * len(site.rungs))
        self.fitting = self._fitting()
        self.forecasting, self.report = self._forecasting(), self._report()

    def _slopes(self, size: int) -> Effort:
        """Return the effort of one Jacobian of the samples, and of the step that it shows."""
        algebra = _STEP + _MULTIPLICATION * size**2 * (len(self._site.samples) + 10 * size)
        if self._timings is None:
            return self._run * size + Effort(seconds=algebra)
        return Effort(0, 1, algebra + self._timings.jacobian(size))

    def _fit(self, size: int, jacobians: float, shares: int = 1) -> Effort:
        if self._under_pest and shares == 1:
            run = self._run + Effort(seconds=_START / 2)
            return run * (_PEST_ITERATIONS * jacobians * (size + _PEST_TRIALS))
        trials = usual_trials(jacobians)
        if self._is_real and self._timings:
            # Each real run ends a descent of the nearest model. One that misses needs more.
            guide = Effort(0, 1, self._timings.run) * trials + self._slopes(size) * jacobians
            leaps = jacobians + 2 if self._timings.misses > _CLOSE else 1 + jacobians / 3
            found = self._run * leaps + guide * 1.1
        else:
            found = self._run * trials + self._slopes(size) * jacobians
        found *= 2 if self._work.wetter_factor and jacobians > WARM else 1
        return found * min(1, shares * self._runs_a_fit / (found.real or 1e-9))

    def _fitting(self) -> Effort:
        site, contest = self._site, self._contest
        found = self._run * (1 + self._work.surveys)
        rows = len(self._work.plan.usable)
        first: Rung = site.rungs[preliminary_rung(site.rungs, rows, contest.lists_candidates)]
        if self._work.has_preliminary_fits:
            each = self._fit(first.candidate.size, PRELIMINARY, PRELIMINARY_SHARE)
            found += (each + Effort(seconds=_NOISE)) * len(contest.training_sets)
        usual = usual_jacobians(site.rungs, first, contest.lists_candidates)
        for rung, jacobians in zip(site.rungs, usual, strict=True):
            found += self._fit(rung.candidate.size, jacobians) * self._sets_a_rung
        return found

    def _to_the_end(self, effort: Effort) -> Effort:
        """Lengthen runs to the last sample into runs to the forecast's end, by their time steps."""
        site = self._site
        ends = [site.samples.time.max(), site.probes.time.max()]
        record, whole = first_reaching(step_ends(site.base.periods), np.array(ends)) + 1
        return Effort(effort.real, effort.built_in, effort.seconds * whole / record)

    @property
    def _band_slopes(self) -> Effort:
        if self._site.study.uncertainty.method == "none":
            return Effort()
        slopes = self._slopes(size := self._work.band_parameters)
        if self._is_real and self._timings:
            # A nearest model that misses may fail its check, and each slope is then measured.
            measured = size / 4 * (self._timings.misses > _CLOSE)
            slopes += self._run * (3 + self._work.guidance.surveys + measured)
        return self._to_the_end(slopes)

    def _forecasting(self) -> Effort:
        site, settings = self._site, self._site.study.uncertainty
        each = self._to_the_end(self._run) * sum(1 + may_dry(site, own) for own in site.futures)
        values = sum(len(own.probes) - own.probes.required for own in site.futures)
        found = each * self._entries + self._band_slopes * len(site.futures)
        found += Effort(seconds=_START + _VALUE * (values + len(site.samples)))
        if settings.method == "ensemble":
            found += self._fit(self._work.band_parameters, COLD) * settings.members
        if settings.method == "mcmc":
            found += self._run * (settings.steps / 2 * max(2 * self._largest + 4, 16))
        if settings.method == "linear" and site.named:
            found += self._run * (1.5 * site.study.members(site.study.calibration))
        if settings.method in ("ensemble", "mcmc"):
            found += each * settings.members
        return found + self._run * (SURFACE_SIDE**2 * bool(settings.surface))

    def _report(self) -> Effort:
        site, futures = self._site, len(self._site.futures)
        has_limits = bool(site.study.limits or site.study.lower_limits)
        found = self._to_the_end(self._run) * (self._entries * (futures + 1))
        found += self._band_slopes * (1 + futures * has_limits)
        # The real programs' check is not timed, and takes about this many built-in runs.
        checks = sum(own.can_cross_check for own in (site.base, *site.futures))
        found += Effort(1, 0, 5 * self._to_the_end(self._run).seconds) * checks
        panels = min(len(site.wells.names), MOST_WELLS) * len(np.unique(site.probes.variable))
        drawing = _REPORT + _PANEL * panels + _SCENARIO * min(futures - 1, MOST_SCENARIOS)
        return found + Effort(seconds=drawing + _CELL * (site.map.grid.size if site.map else 0))
