"""Decide what a copy of a MODFLOW-2005 deck must save."""

import numpy as np

from gwcv.decks.timing import (
    TIME_TOLERANCE,
    Period,
    first_reaching,
)


def bracketing(ends: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The steps whose ends lie on either side of the times."""
    after = first_reaching(ends, times)
    return np.union1d(after, np.maximum(after - 1, 0))


def output_control(periods: tuple[Period, ...], steps: np.ndarray, unit: int) -> str:
    """An OC package that saves heads at these flow steps and nothing else."""
    numbered = [
        (p + 1, s + 1) for p, period in enumerate(periods) for s in range(len(period.steps))
    ]
    saves = "".join("PERIOD {} STEP {}\n  SAVE HEAD\n".format(*numbered[step]) for step in steps)
    return f"HEAD SAVE UNIT {unit}\n{saves or 'PERIOD 1 STEP 1'}\n"


def among(times: np.ndarray, known: np.ndarray, tolerance: float = TIME_TOLERANCE) -> bool:
    nearest = known[first_reaching(known, times * (1 - tolerance))]
    return bool(np.all((times == 0) | (np.abs(nearest - times) <= tolerance * times)))
