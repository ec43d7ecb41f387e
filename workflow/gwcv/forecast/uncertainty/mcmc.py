"""Sample a small candidate's posterior with emcee, with the level of the noise unknown."""

import numpy as np

from gwcv.calibrators.response import Response
from gwcv.comparison.final_fit import FinalFit
from gwcv.errors import InputError, RunError
from gwcv.execution.runtime import Runtime

MOST_PARAMETERS = 20
# emcee's advice: a shorter chain cannot even tell its own autocorrelation time.
_LENGTHS = 50
_BATCH = 250


def require_emcee() -> None:
    try:
        import emcee  # noqa: F401
    except ImportError:
        raise InputError('MCMC needs emcee. Install it with pip install "gwcv[mcmc]".') from None


def sample(
    final: FinalFit, most_steps: int, seed: int, runtime: Runtime
) -> tuple[np.ndarray, np.ndarray]:
    """Return draws from a fit's posterior as [draw, parameter], and their factors on the noise.

    The burn-in is left out. Raises RunError if the chains do not converge.
    """
    import emcee

    rung, fit, misfit, rows = final.rung, final.fit, final.misfit, final.rows
    if rung.candidate.size > MOST_PARAMETERS:
        raise RunError(
            f'"{rung.candidate.name}" has {rung.candidate.size} parameters, and MCMC takes at most '
            f'{MOST_PARAMETERS}. Use method = "ensemble"'
        )
    penalty, response = rung.penalty(fit.weight), Response(rung.candidate, final.simulator, runtime)
    (lower, upper), count = rung.candidate.bounds, misfit.shares.sum()

    def log_posterior(walkers: np.ndarray) -> np.ndarray:
        """Score the walkers. The last column is the noise factor's log, whose prior is flat."""
        found, points = np.full(len(walkers), -np.inf), walkers[:, :-1]
        inside = np.flatnonzero(((lower <= points) & (points <= upper)).all(axis=1))
        for n, values in zip(inside, response.values(list(points[inside]), rows), strict=True):
            if not isinstance(values, RunError):
                squares = count * misfit.loss(values) * np.exp(-2 * walkers[n, -1])
                squares += np.sum(penalty.with_slopes(points[n])[0] ** 2)
                found[n] = -squares / 2 - count * walkers[n, -1]
        return found

    generator, size = np.random.default_rng(seed), rung.candidate.size + 1
    scatter = max(misfit.loss(fit.training_values), 1e-300)
    information = 0 if fit.curvature is None else np.diag(fit.curvature)
    near = 0.1 * np.minimum(np.sqrt(scatter / (information + 1e-300)), 1)
    draws = generator.standard_normal((max(2 * size + 2, 16), size))
    offsets = near * draws[:, :-1]
    points = fit.parameters + offsets
    points = np.where((lower < points) & (points < upper), points, fit.parameters - offsets)
    state = emcee.State(
        np.column_stack([np.clip(points, lower, upper), np.log(scatter) / 2 + 0.1 * draws[:, -1]]),
        random_state=np.random.RandomState(seed).get_state(),
    )
    moves = [(emcee.moves.DEMove(), 0.9), (emcee.moves.StretchMove(), 0.1)]
    sampler = emcee.EnsembleSampler(len(draws), size, log_posterior, moves=moves, vectorize=True)
    # A short chain understates the steps that it needs, so only their limit is worth telling.
    runtime.expect_runs(most_steps * len(draws), is_limit=True)
    while sampler.iteration < most_steps:
        state = sampler.run_mcmc(state, min(_BATCH, most_steps - sampler.iteration))
        burnt = sampler.iteration // 5
        memory = np.max(sampler.get_autocorr_time(discard=burnt, tol=0))
        if sampler.iteration - burnt > _LENGTHS * memory:
            chain = sampler.get_chain(discard=burnt, thin=max(int(memory / 2), 1), flat=True)
            return chain[:, :-1], np.exp(chain[:, -1])
    raise RunError(
        f"the chains had not converged after {most_steps:,} steps, and need at least "
        f"{1.25 * _LENGTHS * memory:,.0f}. Allow more steps"
    )
