"""The Jacobians and runs that a least-squares fit usually needs, as measured on whole studies."""

from collections.abc import Sequence

from gwcv.candidates.rungs import Rung
from gwcv.execution.graph import ExpectedRuns
from gwcv.simulators.protocol import Simulator

# The Jacobians of a fit that starts near its answer, of another, and of a preliminary one.
WARM, COLD, PRELIMINARY = 1.8, 4.0, 5.0
# A simulator's own slopes for this many parameters take as long as the rest of a step.
_AS_A_STEP = 6


def usual_jacobians(
    rungs: Sequence[Rung], preliminary: Rung, lists_candidates: bool
) -> list[float]:
    """Return the Jacobians of each rung's fit to one training set."""
    # The default ladder's fits all start from the preliminary one.
    all_warm = bool(preliminary.fields) and not lists_candidates
    follows = (r > 0 and rungs[r - 1].candidate is own.candidate for r, own in enumerate(rungs))
    return [WARM if all_warm or is_warm else COLD for is_warm in follows]


def usual_trials(jacobians: float) -> float:
    """Return the runs that try out the steps of a fit with this many Jacobians."""
    return 1.5 * jacobians + 0.5


def usual_runs(
    rung: Rung, simulator: Simulator, jacobians: float, most: int | None, is_outside: bool = False
) -> ExpectedRuns:
    """Guess the runs of a fit, which a budget may hold to the `most`.

    A calibrator that `is_outside` gwcv can take its slopes only from finite differences.
    """
    size, weight = rung.candidate.size, 1.0
    is_exact = simulator.has_sensitivities and not is_outside
    is_guided = type(simulator).nearest is not Simulator.nearest and not is_outside
    count = usual_trials(jacobians) + jacobians * (1 if is_exact or is_guided else size)
    if is_exact:
        # Such a Jacobian counts as one run, however wide it is.
        weight += size / _AS_A_STEP
    return ExpectedRuns(min(count, most or count), weight, is_guess=True)
