"""Ask a copy of an MT3D deck for concentrations without moving its steps, and read them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gwcv.aquifer.outputs import Request, Series
from gwcv.aquifer.quantities import BUDGET, Quantity, concentrations
from gwcv.aquifer.saving import among, bracketing
from gwcv.aquifer.timing import TIME_TOLERANCE, first_reaching, period_ends, step_ends
from gwcv.decks.mt3d.clock import read_step_ends
from gwcv.decks.mt3d.model import Mt3dModel
from gwcv.decks.text.files import NameFileEntry
from gwcv.decks.text.fortran import Edit, fit_field, number
from gwcv.decks.text.output import read_grids, read_observation_file
from gwcv.errors import InputError, RunError

# MT3D writes each species' grids, cells and mass summary to these units plus its number, under
# whatever names the name file gives them.
_OUTPUT_UNITS = (200, 400, 600)
_NO_CONCENTRATION = 1e30
# MT3D adds up its times in single precision, so over a long run they drift by up to this share.
_CLOCK_DRIFT = 1e-4
MOST_OBSERVATION_CELLS = 200
MOST_SAVE_TIMES = 1000


@dataclass(frozen=True)
class TransportSaving:
    """What a transport run that stops at `end` saves.

    With `grids`, it saves whole grids at `save_times`, or at every step if that is None. Otherwise
    it saves `cells` at every step.
    """

    grids: bool
    save_times: np.ndarray | None
    cells: np.ndarray
    end: float


def _combined(requests: Mapping[Quantity, Request]) -> Request:
    """Merge the requests into one, since MT3D saves every species at the same cells and times."""
    parts = [requests[quantity] for quantity in concentrations(requests)]
    ends = [requests[BUDGET].times] if BUDGET in requests else []
    return Request(
        np.unique(np.concatenate([part.cells for part in parts])),
        np.unique(np.concatenate([part.times for part in parts] + ends)),
        np.unique(np.concatenate([part.all_times for part in parts])),
        any(part.every_step for part in parts),
    )


def _plan_saving(transport: Mt3dModel, requests: Mapping[Quantity, Request]) -> TransportSaving:
    """Choose how to save what is requested, within MT3DMS's limits on cells and save times."""
    request = _combined(requests)
    basic, steps, save_times = transport.basic, transport.step_ends, transport.basic.save_times
    stops = np.union1d(basic.saved_times, step_ends(basic.periods)) if steps is None else steps
    grids = among(request.times, basic.saved_times) and not request.every_step
    too_many = len(request.cells) > MOST_OBSERVATION_CELLS and not transport.needs_usgs
    if too_many and not request.every_step and not among(request.all_times, basic.saved_times):
        added = request.all_times if steps is None else steps[bracketing(steps, request.times)]
        # A save time that the deck repeats takes a step of its own, so it stays repeated.
        save_times = np.sort(np.append(save_times, np.setdiff1d(added[added > 0], save_times)))
        grids, stops = True, np.union1d(stops, save_times)
    end = float(stops[first_reaching(stops, request.times.max())])
    if too_many and request.every_step:
        # Saving every step takes the place of the save times, which may themselves end steps.
        cutting = save_times[save_times < end * (1 - TIME_TOLERANCE)]
        if among(cutting, step_ends(basic.periods)) and not len(_zero_length_saves(cutting)):
            return TransportSaving(True, None, request.cells, end)
        if steps is None:
            raise InputError(
                f"MT3DMS can report at most {MOST_OBSERVATION_CELLS} cells at every step of a "
                f"deck with save times, and the mass removed needs {len(request.cells)}. Name "
                "fewer cells, or set NPRS to 0 in the BTN package."
            )
        grids, save_times = True, np.sort(np.append(steps, _zero_length_saves(save_times)))
    save_times = save_times[save_times <= end * (1 + TIME_TOLERANCE)]
    if len(save_times) > max(MOST_SAVE_TIMES, len(basic.save_times)):
        raise InputError(
            f"MT3DMS can report at most {MOST_OBSERVATION_CELLS} cells at every step or "
            f"{MOST_SAVE_TIMES} save times, and this study needs {len(request.cells)} cells and "
            f"{len(save_times)} times. Use fewer wells, or round the sample dates."
        )
    return TransportSaving(grids, save_times, request.cells, end)


def _zero_length_saves(save_times: np.ndarray) -> np.ndarray:
    """Return the save times for which MT3D takes a step of no length: zeros and repeats."""
    return save_times[np.diff(save_times, prepend=0) == 0]


def last_flow_step(transport: Mt3dModel, requests: Mapping[Quantity, Request]) -> int:
    """Return the flow step, counted from zero, in which the transport run will stop."""
    return int(transport.basic.flow_step_at(_plan_saving(transport, requests).end))


def asking(
    transport: Mt3dModel, requests: Mapping[Quantity, Request], entries: tuple[NameFileEntry, ...]
) -> tuple[list[Edit], int, tuple[NameFileEntry, ...]]:
    """Set up a copy to save the requested concentrations.

    Return the edits, the last period that must run, and the entries of the name file.
    """
    basic, plan = transport.basic, _plan_saving(transport, requests)
    cells = plan.cells[:0] if plan.grids else plan.cells
    edits = [basic.output(plan.save_times, cells, plan.grids, BUDGET in requests)]
    edits += basic.ending_at(plan.end)
    # The deck's own marker for a dry cell could also be a true concentration.
    edits.append((basic.inactive_span, fit_field(_NO_CONCENTRATION)))
    outputs = {unit + n + 1 for unit in _OUTPUT_UNITS for n in range(basic.species)}
    kept = tuple(e for e in entries if not (e.is_data and e.unit in outputs))
    return edits, int(first_reaching(period_ends(basic.periods), plan.end)), kept


def _output_file(folder: Path, species: int, extension: str) -> Path:
    return folder / f"MT3D{species + 1:03}.{extension}"


def _step_ends(folder: Path, transport: Mt3dModel, end: float) -> np.ndarray:
    return read_step_ends(folder / f"{transport.program}.log", transport.basic, end)


def read_plumes(
    folder: Path, transport: Mt3dModel, requests: Mapping[Quantity, Request]
) -> dict[Quantity, Series]:
    """Read each requested species' concentrations from time zero, with NaN in inactive cells."""
    basic, plan = transport.basic, _plan_saving(transport, requests)
    saved = np.zeros(0) if plan.save_times is None else plan.save_times
    found, steps = {}, None if plan.grids else _step_ends(folder, transport, plan.end)
    for quantity in concentrations(requests):
        request, species = requests[quantity], quantity.species
        if steps is None:
            path = _output_file(folder, species, "UCN")
            times, values = read_grids(path, basic.status.shape, request.cells, True)
        else:
            path = _output_file(folder, species, "OBS")
            _, values = read_observation_file(path, len(plan.cells))
            if len(values) != len(steps):
                raise RunError(f"{path.name} holds {len(values)} of the {len(steps)} steps taken")
            times, values = steps, values[:, np.searchsorted(plan.cells, request.cells)]
        if not among(np.append(saved[saved > 0], plan.end), times, _CLOCK_DRIFT):
            raise RunError(f"the concentrations end at time {times[-1]:g}, not {plan.end:g}")
        values[np.isclose(values, _NO_CONCENTRATION, rtol=1e-5, atol=0)] = np.nan
        # The copy may start from another plume, but reading it is slow and seldom matters.
        early = request.times.min() < times[0] * (1 - TIME_TOLERANCE)
        start = (transport.initial_in(folder) if early else basic.initial)[species]
        start = np.where(basic.status.flat[request.cells], start.flat[request.cells], np.nan)
        values = np.vstack([start, values])
        found[quantity] = Series(np.append(0.0, times), values)
    return found


def read_solute_error(
    folder: Path, transport: Mt3dModel, requests: Mapping[Quantity, Request]
) -> float:
    """Read the worst species' mass error from MT3D's summaries: in minus out, over their mean."""
    steps = _step_ends(folder, transport, _plan_saving(transport, requests).end)
    step, errors = int(first_reaching(steps, requests[BUDGET].times.max())), []
    for species in range(transport.basic.species):
        path = _output_file(folder, species, "MAS")
        try:
            row = path.read_text("latin-1").splitlines()[2 + step].split()
            errors.append(number(row[-2]) / 100)
        except (OSError, ValueError, IndexError):
            raise RunError(f"{path.name} is missing or cut short") from None
    return max(errors, key=abs)
