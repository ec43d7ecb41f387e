"""Decide what a copy of a MODFLOW-2005 and MT3D deck must save, without moving its steps."""

from dataclasses import dataclass

import numpy as np

from gwcv.decks.deck import Request
from gwcv.decks.mt3d import Transport
from gwcv.decks.processes import Advection
from gwcv.decks.timing import (
    TIME_TOLERANCE,
    Period,
    first_reaching,
    step_ends,
    transport_step_ends,
)
from gwcv.decks.transport import BasicTransport
from gwcv.errors import InputError

MOST_OBSERVATION_CELLS = 200
MOST_SAVE_TIMES = 1000


@dataclass(frozen=True)
class TransportSaving:
    """Whole grids at `save_times`, or else the requested cells at every step."""

    grids: bool
    save_times: np.ndarray
    end: float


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


def plan_transport(transport: Transport, request: Request) -> TransportSaving:
    basic, advection = transport.basic, transport.advection
    steps = _known_step_ends(basic, advection)
    stops = np.union1d(basic.saved_times, step_ends(basic.periods)) if steps is None else steps
    save_times = basic.save_times
    grids = among(request.times, basic.saved_times)
    too_many = len(request.cells) > MOST_OBSERVATION_CELLS and not transport.needs_usgs
    if too_many and not among(request.all_times, basic.saved_times):
        added = request.all_times if steps is None else steps[bracketing(steps, request.times)]
        save_times = np.union1d(save_times, added[added > 0])
        grids, stops = True, np.union1d(stops, save_times)
    end = float(stops[first_reaching(stops, request.times.max())])
    save_times = save_times[save_times <= end * (1 + TIME_TOLERANCE)]
    if len(save_times) > max(MOST_SAVE_TIMES, len(basic.save_times)):
        raise InputError(
            f"MT3DMS can report at most {MOST_OBSERVATION_CELLS} cells at every step or "
            f"{MOST_SAVE_TIMES} save times, and this study needs {len(request.cells)} cells and "
            f"{len(save_times)} times. Use fewer wells, or round the sample dates."
        )
    return TransportSaving(grids, save_times, end)


def _known_step_ends(basic: BasicTransport, advection: Advection | None) -> np.ndarray | None:
    """Every transport step's end, if the deck fixes them whatever the velocities."""
    if advection and advection.scheme not in ("upstream", "central"):
        return None
    ends = [0.0]
    for period in basic.periods:
        if period.steady or period.stepping.first == 0:
            return None
        for length in period.steps:
            more = transport_step_ends(
                ends[-1],
                ends[-1] + length,
                period.stepping.first,
                period.stepping,
                basic.save_times,
            )
            if more is None:
                return None
            ends += more
    return np.array(ends[1:])
