"""Ask a copy of an MT3D deck for concentrations without moving its steps, and read them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gwcv.decks.deck import Request, Series
from gwcv.decks.files import Entry
from gwcv.decks.fortran import Edit, fit_field
from gwcv.decks.mt3d import Transport
from gwcv.decks.output import read_grids, read_observation_file
from gwcv.decks.processes import Advection
from gwcv.decks.saving import among, bracketing
from gwcv.decks.timing import (
    TIME_TOLERANCE,
    first_reaching,
    period_ends,
    step_ends,
    transport_step_ends,
)
from gwcv.decks.transport import BasicTransport
from gwcv.errors import InputError, RunError

_GRIDS, _CELLS = "MT3D001.UCN", "MT3D001.OBS"
# MT3D writes the first species to these units, under whatever names the name file gives them.
_OUTPUT_UNITS = (201, 401)
_NO_CONCENTRATION = 1e30
MOST_OBSERVATION_CELLS = 200
MOST_SAVE_TIMES = 1000


@dataclass(frozen=True)
class TransportSaving:
    """Whole grids at `save_times`, or else the requested cells at every step."""

    grids: bool
    save_times: np.ndarray
    end: float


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


def asking(
    transport: Transport, requests: Mapping[str, Request], entries: tuple[Entry, ...], may_dry: bool
) -> tuple[list[Edit], int, tuple[Entry, ...]]:
    """The edits, the last period that must run, and the lines of the name file."""
    basic, request = transport.basic, requests["concentration"]
    plan = plan_transport(transport, request)
    cells = request.cells[:0] if plan.grids else request.cells
    edits = [basic.output(plan.save_times, cells, plan.grids), *basic.ending_at(plan.end)]
    if basic.inactive_value == 0 and may_dry:
        # Otherwise a dry cell would look clean.
        edits.append((basic.inactive_span, fit_field(_NO_CONCENTRATION)))
    kept = tuple(e for e in entries if not (e.is_data and e.unit in _OUTPUT_UNITS))
    return edits, int(first_reaching(period_ends(basic.periods), plan.end)), kept


def read_plumes(
    folder: Path, transport: Transport, requests: Mapping[str, Request]
) -> dict[str, Series]:
    request = requests["concentration"]
    plan = plan_transport(transport, request)
    if plan.grids:
        times, values = read_grids(
            folder / _GRIDS, transport.basic.status.shape, request.cells, True
        )
    else:
        times, values = read_observation_file(folder / _CELLS, len(request.cells))
    expected = np.append(plan.save_times[plan.save_times > 0], plan.end)
    # The table of observation cells gives times to five digits.
    if not among(expected, times, 1e-4):
        raise RunError(f"the concentrations end at time {times[-1]:g}, not {plan.end:g}")
    inactive = transport.basic.inactive_value or _NO_CONCENTRATION
    values[np.isclose(values, inactive, rtol=1e-5, atol=0)] = np.nan
    start = transport.basic.initial[0].ravel()[request.cells]
    return {"concentration": Series(np.append(0.0, times), np.vstack([start, values]))}
