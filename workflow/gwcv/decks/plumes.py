"""Ask a copy of an MT3D deck for concentrations without moving its steps, and read them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gwcv.decks.deck import Request, Series
from gwcv.decks.files import Entry
from gwcv.decks.fortran import Edit, fit_field, number
from gwcv.decks.mt3d import Transport
from gwcv.decks.output import read_grids, read_observation_file
from gwcv.decks.quantities import BALANCE, of_species, wanted_species
from gwcv.decks.saving import among, bracketing
from gwcv.decks.timing import TIME_TOLERANCE, first_reaching, period_ends, step_ends
from gwcv.errors import InputError, RunError

# MT3D writes each species' grids, cells and mass summary to these units plus its number, under
# whatever names the name file gives them.
_OUTPUT_UNITS = (200, 400, 600)
_NO_CONCENTRATION = 1e30
# MT3D's text files give times to five digits.
_PRINTED_TIME = 1e-4
MOST_OBSERVATION_CELLS = 200
MOST_SAVE_TIMES = 1000


@dataclass(frozen=True)
class TransportSaving:
    """Whole grids at `save_times` (None is every step), or else these cells at every step."""

    grids: bool
    save_times: np.ndarray | None
    cells: np.ndarray
    end: float


def _combined(requests: Mapping[str, Request]) -> Request:
    """MT3D saves every species at the same cells and times."""
    parts = [requests[of_species("concentration", n)] for n in wanted_species(requests)]
    ends = [requests[BALANCE].times] if BALANCE in requests else []
    return Request(
        np.unique(np.concatenate([part.cells for part in parts])),
        np.unique(np.concatenate([part.times for part in parts] + ends)),
        np.unique(np.concatenate([part.all_times for part in parts])),
        any(part.every_step for part in parts),
    )


def plan_transport(transport: Transport, request: Request) -> TransportSaving:
    basic, steps, save_times = transport.basic, transport.step_ends, transport.basic.save_times
    stops = np.union1d(basic.saved_times, step_ends(basic.periods)) if steps is None else steps
    grids = among(request.times, basic.saved_times) and not request.every_step
    too_many = len(request.cells) > MOST_OBSERVATION_CELLS and not transport.needs_usgs
    if too_many and not request.every_step and not among(request.all_times, basic.saved_times):
        added = request.all_times if steps is None else steps[bracketing(steps, request.times)]
        save_times = np.union1d(save_times, added[added > 0])
        grids, stops = True, np.union1d(stops, save_times)
    end = float(stops[first_reaching(stops, request.times.max())])
    if too_many and request.every_step:
        # Saving every step takes the place of the save times, which may themselves end steps.
        cutting = save_times[save_times < end * (1 - TIME_TOLERANCE)]
        if among(cutting, step_ends(basic.periods)):
            return TransportSaving(True, None, request.cells, end)
        if steps is None:
            raise InputError(
                f"MT3DMS can report at most {MOST_OBSERVATION_CELLS} cells at every step of a "
                f"deck with save times, and the mass removed needs {len(request.cells)}. Name "
                "fewer cells, or set NPRS to 0 in the BTN package."
            )
        grids, save_times = True, steps
    save_times = save_times[save_times <= end * (1 + TIME_TOLERANCE)]
    if len(save_times) > max(MOST_SAVE_TIMES, len(basic.save_times)):
        raise InputError(
            f"MT3DMS can report at most {MOST_OBSERVATION_CELLS} cells at every step or "
            f"{MOST_SAVE_TIMES} save times, and this study needs {len(request.cells)} cells and "
            f"{len(save_times)} times. Use fewer wells, or round the sample dates."
        )
    return TransportSaving(grids, save_times, request.cells, end)


def asking(
    transport: Transport, requests: Mapping[str, Request], entries: tuple[Entry, ...], may_dry: bool
) -> tuple[list[Edit], int, tuple[Entry, ...]]:
    """The edits, the last period that must run, and the lines of the name file."""
    basic, plan = transport.basic, plan_transport(transport, _combined(requests))
    cells = plan.cells[:0] if plan.grids else plan.cells
    edits = [basic.output(plan.save_times, cells, plan.grids, BALANCE in requests)]
    edits += basic.ending_at(plan.end)
    if basic.inactive_value == 0 and may_dry:
        # Otherwise a dry cell would look clean.
        edits.append((basic.inactive_span, fit_field(_NO_CONCENTRATION)))
    outputs = {unit + n + 1 for unit in _OUTPUT_UNITS for n in range(basic.species)}
    kept = tuple(e for e in entries if not (e.is_data and e.unit in outputs))
    return edits, int(first_reaching(period_ends(basic.periods), plan.end)), kept


def _output(folder: Path, species: int, extension: str) -> Path:
    return folder / f"MT3D{species + 1:03}.{extension}"


def read_plumes(
    folder: Path, transport: Transport, requests: Mapping[str, Request]
) -> dict[str, Series]:
    basic, plan = transport.basic, plan_transport(transport, _combined(requests))
    saved = np.zeros(0) if plan.save_times is None else plan.save_times
    found = {}
    for species in wanted_species(requests):
        request = requests[name := of_species("concentration", species)]
        if plan.grids:
            path = _output(folder, species, "UCN")
            times, values = read_grids(path, basic.status.shape, request.cells, True)
        else:
            times, values = read_observation_file(_output(folder, species, "OBS"), len(plan.cells))
            values = values[:, np.searchsorted(plan.cells, request.cells)]
        if not among(np.append(saved[saved > 0], plan.end), times, _PRINTED_TIME):
            raise RunError(f"the concentrations end at time {times[-1]:g}, not {plan.end:g}")
        inactive = basic.inactive_value or _NO_CONCENTRATION
        values[np.isclose(values, inactive, rtol=1e-5, atol=0)] = np.nan
        # The copy may start from another plume, but reading it is slow and seldom matters.
        early = request.times.min() < times[0] * (1 - TIME_TOLERANCE)
        start = (transport.initial_in(folder) if early else basic.initial)[species]
        values = np.vstack([start.ravel()[request.cells], values])
        found[name] = Series(np.append(0.0, times), values)
    return found


def read_solute_error(folder: Path, transport: Transport, requests: Mapping[str, Request]) -> float:
    """The worst species' mass in minus mass out, over their mean, from MT3D's summaries."""
    until, errors = requests[BALANCE].times.max() * (1 - _PRINTED_TIME), []
    for species in range(transport.basic.species):
        path = _output(folder, species, "MAS")
        try:
            rows = (line.split() for line in path.read_text("latin-1").splitlines()[2:])
            errors.append(next(number(row[-2]) for row in rows if number(row[0]) >= until) / 100)
        except (OSError, ValueError, IndexError, StopIteration):
            raise RunError(f"{path.name} is missing or cut short") from None
    return max(errors, key=abs)
