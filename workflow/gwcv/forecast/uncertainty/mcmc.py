"""Sample a small candidate's posterior with emcee, with the level of the noise unknown."""

from dataclasses import dataclass

import numpy as np

from gwcv.calibrators.response import Response
from gwcv.comparison.scores import Comparison, ScoredRung
from gwcv.errors import InputError, RunError
from gwcv.execution.graph import Progress
from gwcv.noise.residuals import Misfit

MOST_PARAMETERS = 20
# emcee's advice: a shorter chain cannot even tell its own autocorrelation time.
_LENGTHS = 50
_BATCH = 250


@dataclass(frozen=True)
class Chain:
    """Draws after the burn-in, [draw, parameter], and each one's factor on the assumed noise."""

    parameters: np.ndarray
    noise_factors: np.ndarray


def require_emcee() -> None:
    try:
        import emcee  # noqa: F401
    except ImportError:
        raise InputError('MCMC needs emcee. Install it with pip install "gwcv[mcmc]".') from None


def sample(comparison: Comparison, entry: ScoredRung, most_steps: int, progress: Progress) -> Chain:
    """Raises RunError rather than return a chain that has not converged."""
    import emcee

    contest, rung, fit = comparison.contest, entry.rung, entry.final
    if rung.candidate.size > MOST_PARAMETERS:
        raise RunError(
            f'"{entry.name}" has {rung.candidate.size} parameters, and MCMC takes at most '
            f'{MOST_PARAMETERS}. Use method = "ensemble"'
        )
    rows, noise = contest.training_sets[contest.final].train, comparison.fits.noise[contest.final]
    misfit, penalty = (
        Misfit.of(contest.observed, rows, noise, contest.robust),
        rung.penalty(fit.weight),
    )
    response = Response(rung.candidate, contest.simulators[entry.name], progress)
    (lower, upper), count = rung.candidate.bounds, misfit.shares.sum()

    def log_posterior(walkers: np.ndarray) -> np.ndarray:
        """The last column is the logarithm of the noise factor, whose prior is flat."""
        found, points = np.full(len(walkers), -np.inf), walkers[:, :-1]
        inside = np.flatnonzero(((lower <= points) & (points <= upper)).all(axis=1))
        for n, values in zip(inside, response.values(list(points[inside]), rows), strict=True):
            if not isinstance(values, RunError):
                squares = count * misfit.loss(values) * np.exp(-2 * walkers[n, -1])
                squares += np.sum(penalty.with_slopes(points[n])[0] ** 2)
                found[n] = -squares / 2 - count * walkers[n, -1]
        return found

    generator, size = np.random.default_rng(contest.seed), rung.candidate.size + 1
    scatter = max(misfit.loss(fit.training_values), 1e-300)
    near = 0.1 * np.minimum(np.sqrt(scatter / (np.diag(fit.information) + 1e-300)), 1)
    draws = generator.standard_normal((max(2 * size + 2, 16), size))
    points = fit.parameters + near * draws[:, :-1]
    points = np.where(
        (lower < points) & (points < upper), points, fit.parameters - near * draws[:, :-1]
    )
    state = emcee.State(
        np.column_stack([np.clip(points, lower, upper), np.log(scatter) / 2 + 0.1 * draws[:, -1]]),
        random_state=np.random.RandomState(contest.seed).get_state(),
    )
    moves = [(emcee.moves.DEMove(), 0.9), (emcee.moves.StretchMove(), 0.1)]
    sampler = emcee.EnsembleSampler(len(draws), size, log_posterior, moves=moves, vectorize=True)
    while sampler.iteration < most_steps:
        state = sampler.run_mcmc(state, min(_BATCH, most_steps - sampler.iteration))
        burnt = sampler.iteration // 5
        memory = np.max(sampler.get_autocorr_time(discard=burnt, tol=0))
        if sampler.iteration - burnt > _LENGTHS * memory:
            chain = sampler.get_chain(discard=burnt, thin=max(int(memory / 2), 1), flat=True)
            return Chain(chain[:, :-1], np.exp(chain[:, -1]))
    raise RunError(
        f"the chains had not converged after {most_steps:,} steps, and need at least "
        f"{1.25 * _LENGTHS * memory:,.0f}. Allow more steps"
    )
