"""Estimate the sizes of the samples' errors, and of a prior, by their marginal likelihood.

The model is taken as linear about a fit, so that its parameters can be integrated out. The sizes
then allow for whatever the fit has spent, and for what it could still explain.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy import linalg

from gwcv.noise.loggers import DENSE, logger_noise, visit_sizes
from gwcv.noise.outliers import doubting, trust, with_outliers
from gwcv.noise.residuals import Misfit, Noise, NoiseLevels, Observed, Readings
from gwcv.noise.slices import slices

# More samples of one variable than this add little to an estimate of six numbers.
_MOST_SAMPLES = 2000
# A direction in which the samples weigh less than this against the prior is left out.
_LEAST_INFORMATION = 1e-3
# Beforehand, each size is thought to lie within this much of its usual value, in natural logs.
_DOUBT_OF_OWN, _DOUBT_OF_SHARED, _DOUBT_OF_MEMORY = 2.0, 1.2, 1.0
_DOUBT_OF_OFFSET, _OFFSET_OF_OWN = 0.35, 0.3
_TAILS = 8
_USUAL_RELATIVE = 0.1
_WIDE_RANGE = 4
# No logger is taken to scatter by less than this share of the usual misfit.
_FINEST_LOGGER = 0.1
_MOST_TIMES_USUAL = 100
# A larger offset, as a share of the value, is a fault in the model and not in the well.
_MOST_RELATIVE_OFFSET = 0.3
# A value is faint within this many deviations of zero, and missed if the model is this far below.
_FAINT_DEVIATIONS, _MISSED = 3, 4
_DEVIATIONS_A_MEDIAN = 1.4826


@dataclass(frozen=True)
class PriorFamily:
    """Priors on a model's parameters that differ in a few positive sizes, which may be none.

    `penalty` takes the sizes, and returns the prior's residuals at the fit and their Jacobian. Each
    size is thought to lie within `doubt` of its `usual` value, in natural logarithms.
    """

    penalty: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    usual: np.ndarray
    doubt: np.ndarray


@dataclass(frozen=True)
class UnknownNoise:
    """A variable whose noise is to be estimated, and may be `proportional` to its value.

    The part that is each sample's own is no less than `least`, if that is given. A well's offset
    is thought to be at least about `usual_offset`, however precise its readings are.
    """

    proportional: bool
    least: Noise | None = None
    usual_offset: float = 0.0


def first_guess(values: np.ndarray, proportional: bool) -> Noise:
    """Guess a noise to weight a first fit, from quantiles that no single typo can move."""
    if proportional:
        scale = float(np.quantile(np.abs(values), 0.9, method="lower"))
    else:
        scale = _DEVIATIONS_A_MEDIAN * float(np.median(np.abs(values - np.median(values))))
        scale = scale or float(np.std(values))
    scale = scale or float(np.abs(values).max()) or 1.0
    return Noise(0.02 * scale, 0.2) if proportional else Noise(0.2 * scale)


def ranges_widely(values: np.ndarray) -> bool:
    """Tell whether values range so widely that their noise may grow with them, as a plume's does.

    The values must have one sign, except for small ones that noise may have taken past zero.
    """
    values = values * np.sign(values[np.argmax(np.abs(values))])
    low, high = np.quantile(values, 0.1, method="lower"), np.quantile(values, 0.9, method="higher")
    return bool(high > _WIDE_RANGE * abs(low))


def gauging_noise(values: np.ndarray) -> Noise:
    """Assume a tenth of the value, as in stream gauging, where samples are too few to tell."""
    return Noise(first_guess(values, True).absolute / 2, _USUAL_RELATIVE)


def estimate_noise(
    observed: Observed,
    rows: np.ndarray,
    simulated: np.ndarray,
    jacobian: np.ndarray,
    noise: NoiseLevels,
    unsettled: Mapping[str, UnknownNoise],
    priors: PriorFamily,
    places: np.ndarray | None = None,
) -> tuple[NoiseLevels, np.ndarray]:
    """Return the likeliest noise, with its outliers, and the likeliest sizes of the prior.

    `simulated` and `jacobian` belong to a fit to the `rows` that was weighted by `noise`. Only the
    `unsettled` variables are estimated. A `jacobian` with other rows too needs no copy, given the
    `places` of these rows in it.
    """
    places = np.arange(len(rows)) if places is None else places
    # A dry model is a fault in the model, and says nothing of the noise.
    wet = ~np.isnan(simulated)
    rows, simulated, places = rows[wet], simulated[wet], places[wet]
    if not len(rows):
        return noise, priors.usual
    model = _LinearModel(Misfit.of(observed, rows, noise), simulated, jacobian, places, priors)
    parts = [
        _Variable(observed, rows, name, noise[name], unsettled.get(name), model)
        for name in np.unique(observed.variable[rows]).tolist()
    ]
    logs = np.concatenate([np.log(priors.usual), *(part.start for part in parts)])
    for _ in range(2):
        logs = _likeliest(model, parts, logs)
        of_prior, *by_part = _split(logs, model, parts)
        levels: NoiseLevels = {
            part.name: part.noise(own) for part, own in zip(parts, by_part, strict=True)
        }
        prior = model.prior(tuple(of_prior))
        levels = with_outliers(observed, rows, levels, simulated, model.slopes, *prior)
        changed = [part.adopt_outliers(levels[part.name]) for part in parts]
        if not any(changed):
            break
    return {**noise, **{n: levels[n] for n in levels if n in unsettled}}, np.exp(of_prior)


class _LinearModel:
    """A model taken as linear, in only those directions on which its samples bear."""

    def __init__(
        self,
        misfit: Misfit,
        simulated: np.ndarray,
        jacobian: np.ndarray,
        places: np.ndarray,
        priors: PriorFamily,
    ) -> None:
        self.simulated, self.priors = simulated, priors
        information = misfit.normal_equations(simulated, jacobian, places)[0]
        # A parameter with neither a prior nor bounds is given a prior too wide to matter.
        self._ridge = np.diag(1e-9 * np.diag(information) + 1e-12)
        matrix = priors.penalty(priors.usual)[1]
        precision = matrix.T @ matrix + self._ridge
        strength, directions = linalg.eigh(information, precision, check_finite=False)
        directions = directions[:, strength >= min(_LEAST_INFORMATION, strength.max())]
        self._coordinates = precision @ directions
        self.slopes = np.empty((len(places), directions.shape[1]))
        for some in slices(len(places), jacobian.shape[1]):
            self.slopes[some] = jacobian[places[some]] @ directions
        self.prior = lru_cache(8)(self._prior)

    def _prior(self, logs: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Return the lower root of the prior's precision, and the fit's whitened departure."""
        residuals, matrix = self.priors.penalty(np.exp(logs))
        factor = linalg.cho_factor(matrix.T @ matrix + self._ridge, check_finite=False)
        spread = linalg.cho_solve(factor, self._coordinates, check_finite=False)
        precision = linalg.inv(self._coordinates.T @ spread, check_finite=False)
        root = linalg.cholesky(precision, lower=True, check_finite=False)
        return root, root.T @ (spread.T @ (matrix.T @ residuals))


class _Variable:
    """One variable's part in the likelihood, as a function of the logarithms of its sizes."""

    def __init__(
        self,
        observed: Observed,
        rows: np.ndarray,
        name: str,
        level: Noise,
        unsettled: UnknownNoise | None,
        model: _LinearModel,
    ) -> None:
        self.name, self._observed, self._level = name, observed, level
        mine = np.flatnonzero(observed.variable[rows] == name)
        self._sizes: dict[str, tuple[float, float, float]] = {}
        if unsettled and not observed.censored[rows[mine]].all():
            self._screen(rows[mine], model.simulated[mine], unsettled)
        mine = mine[_thinned(observed, rows[mine])]
        self._simulated, self._slopes = model.simulated[mine], model.slopes[mine]
        self._misfit = Misfit.of(observed, rows[mine], {})
        self.terms = lru_cache(8)(self._terms)
        self.usual, self.doubt, self.least = np.reshape([*self._sizes.values()], (-1, 3)).T
        self.most = _MOST_TIMES_USUAL * np.maximum(self.usual, self.least)
        if "relative" in self._sizes and "offset" in self._sizes:
            self.most[list(self._sizes).index("offset")] = _MOST_RELATIVE_OFFSET
        earlier = [getattr(level, key) * level.is_shared for key in self._sizes]
        self.start = np.log(np.maximum(np.where(earlier, earlier, self.usual), self.least))

    def _screen(self, rows: np.ndarray, simulated: np.ndarray, unsettled: UnknownNoise) -> None:
        """Set aside the grossest outliers, and list each size's usual value, doubt and least."""
        observed, level, least = self._observed, self._level, unsettled.least or Noise(0.0)
        values = observed.value[rows] / (observed.scales(rows) if unsettled.proportional else 1)
        guess = first_guess(values, unsettled.proportional)
        signed = Misfit.of(observed, rows, {self.name: guess}).gaps(simulated)[0]
        signed /= np.sqrt(observed.shares(rows))
        gaps, measured = np.abs(signed), ~observed.censored[rows]
        by_hand = measured & (
            visit_sizes(observed.site[rows], observed.round_time[rows])[1] < DENSE
        )
        typical = np.median(gaps[by_hand if by_hand.sum() >= DENSE else measured])
        scatter, self._usual_offset = _DEVIATIONS_A_MEDIAN * float(typical), unsettled.usual_offset
        if not len(level.outliers):
            self._level = doubting(level, rows, trust(gaps / max(2 * scatter, 1)))
        # A flexible fit to few samples leaves little scatter, however noisy they are.
        usual = max(scatter * guess.absolute, level.total[0] / 4)
        record, doubt = float(np.ptp(observed.round_time[rows[measured]])), _DOUBT_OF_OWN
        if not (record or unsettled.proportional) and usual < unsettled.usual_offset:
            # In a single round a well's offset is part of its own noise, which no fit can show.
            usual, doubt = unsettled.usual_offset, _DOUBT_OF_SHARED
        self._sizes["absolute"] = usual, doubt, max(1e-3 * guess.absolute, least.absolute)
        finest = max(_FINEST_LOGGER * usual, self._sizes["absolute"][2])
        readings = _readings(observed, rows, simulated, signed, level, guess, least, finest)
        self._level = replace(self._level, readings=readings)
        if unsettled.proportional:
            self._sizes["relative"] = _USUAL_RELATIVE, _DOUBT_OF_OWN, max(1e-4, least.relative)
            usual = _USUAL_RELATIVE
        if record:
            for key in ("shift", "drift"):
                self._sizes[key] = usual / 2, _DOUBT_OF_SHARED, 1e-3 * usual
            self._sizes["offset"] = (
                max(usual, unsettled.usual_offset),
                _DOUBT_OF_OFFSET,
                1e-3 * usual,
            )
            self._sizes["memory"] = record / 5, _DOUBT_OF_MEMORY, record / 100

    def noise(self, logs: np.ndarray | tuple[float, ...]) -> Noise:
        return replace(self._level, **dict(zip(self._sizes, np.exp(logs).tolist(), strict=True)))

    def oddity(self, logs: tuple[float, ...]) -> float:
        """Return minus twice the log of the chance of these sizes, before any sample is seen.

        A flexible model could explain the wells' offsets away, so the samples say little of them.
        They are expected to be of the usual size, or as large as the other errors that are shared.
        """
        usual, level = self.usual.copy(), self.noise(logs)
        if "offset" in self._sizes:
            own = _OFFSET_OF_OWN * (level.relative or level.absolute)
            expected = math.hypot(self._usual_offset, own, level.shift, level.drift)
            usual[list(self._sizes).index("offset")] = expected
        # The tails are heavy, so that clear samples can overrule any of these expectations.
        squares = ((logs - np.log(usual)) / self.doubt) ** 2
        return float((_TAILS + 1) * np.log1p(squares / _TAILS).sum())

    def adopt_outliers(self, level: Noise) -> bool:
        """Take the outliers of this noise, and tell whether they could change the estimate."""
        if not self._sizes:
            return False
        rows = self._misfit.rows
        change = np.abs(level.trust_in(rows) - self._level.trust_in(rows)).max()
        self._level = doubting(self._level, level.outliers, level.trust)
        self.terms.cache_clear()
        return bool(change > 0.5)

    def _terms(self, logs: tuple[float, ...]) -> tuple[float, np.ndarray, np.ndarray]:
        """Return minus twice the log-likelihood at the fit, and then J'r and J'J."""
        misfit = self._misfit.under(self._observed, {self.name: self.noise(logs)})
        gaps, scale = misfit.gaps(self._simulated)
        both = misfit.whitened(np.column_stack([gaps, self._slopes * scale[:, None]]))
        products = both.T @ both
        variance = (
            misfit.absolute**2 + (misfit.relative * misfit.observed) ** 2
        ) * misfit.independent
        # A sample that counts for less in the squares must count for less here too.
        counted = ~misfit.censored * (1 if misfit.shared else self._misfit.shares)
        spread = counted @ np.log(variance)
        spread += sum(own.log_determinant for own in misfit.whitenings.values())
        return products[0, 0] + spread, products[0, 1:], products[1:, 1:]


def _readings(
    observed: Observed,
    rows: np.ndarray,
    simulated: np.ndarray,
    gaps: np.ndarray,
    level: Noise,
    guess: Noise,
    least: Noise,
    finest: float,
) -> Readings:
    """Describe each sample, given its gap from the model in units of the `guess`."""
    likely, (scatter, effective) = simulated, np.full((2, len(rows)), np.nan)
    if observed.time is not None:
        at = rows[measured := ~observed.censored[rows]]
        timing = observed.site[at], observed.round_time[at], observed.time[at]
        unit = np.hypot(guess.absolute * observed.scales(at), guess.relative * simulated[measured])
        scatter[measured], effective[measured] = unit * logger_noise(*timing, gaps[measured])
    scatter = np.maximum(scatter, np.hypot(finest, least.relative * simulated))
    worth = np.fmin(1, (scatter / np.maximum(effective, scatter)) ** 2)
    if guess.relative:
        likely = _likely_values(observed, rows, simulated, level)
    order = np.argsort(rows)
    return Readings(rows[order], likely[order], scatter[order], worth[order])


def _likely_values(
    observed: Observed, rows: np.ndarray, simulated: np.ndarray, level: Noise
) -> np.ndarray:
    """Return the value of which each sample's shared errors are a share, which is the model's.

    Near a detection limit, only the readings that err upwards are numbers. They would pass for an
    offset, so they are given none. Where the model misses a plume, the reading itself serves.
    """
    values, limits = observed.value[rows], observed.value[rows[observed.censored[rows]]]
    faint = -np.inf
    if len(limits):
        faint = max(
            2 * float(np.median(limits)), _FAINT_DEVIATIONS * level.absolute * level.is_shared
        )
    is_missed = values > _MISSED * np.maximum(np.abs(simulated), faint)
    return np.where(is_missed, values, np.where(simulated > faint, simulated, 0))


def _thinned(observed: Observed, rows: np.ndarray) -> np.ndarray:
    """Pick a few samples from each visit, and then from fewer wells, until few enough are left."""
    if len(rows) <= _MOST_SAMPLES:
        return np.arange(len(rows))
    generator = np.random.default_rng(0)
    _, well = np.unique(observed.site[rows], return_inverse=True)
    visit = visit_sizes(well, observed.round_time[rows])[0]
    order = np.lexsort([generator.random(len(rows)), visit])
    rank = np.arange(len(rows)) - np.searchsorted(visit[order], visit[order])
    turn = generator.permutation(well.max() + 1)[well[order]]
    return np.sort(order[np.lexsort([turn, np.maximum(rank, 1)])[:_MOST_SAMPLES]])


def _split(logs: np.ndarray, model: _LinearModel, parts: list[_Variable]) -> list[np.ndarray]:
    counts = [len(model.priors.usual), *(len(part.usual) for part in parts)]
    return np.split(logs, np.cumsum(counts)[:-1])


def _likeliest(model: _LinearModel, parts: list[_Variable], start: np.ndarray) -> np.ndarray:
    """Return the logarithms of the sizes that are likeliest, given the samples."""
    if not len(start):
        return start
    # This is slow to import, and a study with stated errors and no bands never needs it.
    from scipy.optimize import minimize

    usual = np.log(np.concatenate([model.priors.usual, *(part.usual for part in parts)]))
    doubt = np.concatenate([model.priors.doubt, *(part.doubt for part in parts)])

    def deviance(logs: np.ndarray) -> float:
        of_prior, *by_part = map(tuple, _split(logs, model, parts))
        root, departure = model.prior(of_prior)
        terms = [part.terms(own) for part, own in zip(parts, by_part, strict=True)]
        squares, pull, information = (sum(own) for own in zip(*terms, strict=True))
        after = linalg.cholesky(information + root @ root.T, lower=True, check_finite=False)
        gain = linalg.solve_triangular(
            after, pull + root @ departure, lower=True, check_finite=False
        )
        narrowing = 2 * np.log(np.diag(after) / np.diag(root)).sum()
        oddity = np.sum(((of_prior - usual[: len(of_prior)]) / model.priors.doubt) ** 2)
        oddity += sum(part.oddity(own) for part, own in zip(parts, by_part, strict=True))
        return float(squares + departure @ departure - gain @ gain + narrowing + oddity)

    of_prior = (usual - 3 * doubt)[: len(model.priors.usual)]
    lower = np.concatenate([of_prior, *(np.log(part.least) for part in parts)])
    upper = np.concatenate([(usual + 3 * doubt)[: len(of_prior)], *(np.log(p.most) for p in parts)])
    bounds = np.column_stack([lower, upper])
    options = {"ftol": 0.02 / (abs(deviance(start)) + 1), "eps": 1e-4, "maxiter": 40}
    return np.asarray(
        minimize(deviance, start, method="L-BFGS-B", bounds=bounds, options=options).x
    )
