"""A nonlinear ensemble: each member is refitted to samples and priors with fresh noise."""

from dataclasses import replace
from functools import partial

import numpy as np

from gwcv.aquifer.properties import Properties
from gwcv.calibrators.protocol import OUT_OF_RUNS, Fit, Problem
from gwcv.candidates.blocks import Penalty
from gwcv.candidates.rungs import Rung
from gwcv.comparison.fits import Fitter
from gwcv.errors import RunError
from gwcv.execution.graph import Job
from gwcv.forecast.uncertainty.linear import Linearisation, in_proportion
from gwcv.forecast.uncertainty.posterior import DETAIL_SPREADS


def ensemble(
    linear: Linearisation, count: int, fitter: Fitter, most_runs: int | None
) -> tuple[list[Properties], int]:
    """Fit the members, and count those that their `most_runs` stopped.

    Each takes a candidate by its skill, and a size of detail by its chance.
    """
    comparison, contest = linear.comparison, linear.comparison.contest
    generator = np.random.default_rng(contest.seed)
    entries = in_proportion(comparison.weights(average=True), count)
    sizes = generator.permutation(in_proportion(linear.posterior.chances, count))
    refinements = {n: linear.refinement(comparison.entries[n].final) for n in set(entries)}
    nothing = comparison.final.misfit_of(np.zeros(0, int))
    jobs = {}
    for member, (n, size) in enumerate(zip(entries, sizes, strict=True)):
        refined = refinements[n]
        prior = refined.prior(DETAIL_SPREADS[size])
        prior = replace(prior, target=prior.target + generator.standard_normal(len(prior)))
        problem = Problem(
            Rung(refined.candidate, prior, Penalty.none(refined.candidate.size)),
            linear.misfit.with_noise(generator),
            nothing,
            np.clip(refined.parameters, *refined.candidate.bounds),
            contest.most_iterations,
            most_runs=most_runs,
        )
        jobs[member] = Job(partial(fitter.solve, problem, member, "member"))
    fits = fitter.runtime.run_graph("Fitting the ensemble", jobs)
    found: list[Properties] = [
        refinements[n].candidate.properties(fits[member].parameters)
        for member, n in enumerate(entries)
        if isinstance(fits[member], Fit)
    ]
    if len(found) < 0.8 * count:
        reason = next(fit for fit in fits.values() if isinstance(fit, RunError))
        raise RunError(f"{count - len(found)} of the ensemble's {count} fits failed: {reason}")
    reasons = [fit.stop_reason for fit in fits.values() if isinstance(fit, Fit)]
    return found, reasons.count(OUT_OF_RUNS)
