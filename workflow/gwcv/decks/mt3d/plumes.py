"""Ask a copy of an MT3D deck for concentrations without moving its steps, and read them."""

import re
from pathlib import Path

import numpy as np

from gwcv.aquifer.outputs import Request, Requests, Series
from gwcv.aquifer.quantities import BUDGET, Quantity, concentrations
from gwcv.aquifer.saving import among, bracketing
from gwcv.aquifer.timing import TIME_TOLERANCE, first_reaching, period_ends, step_ends
from gwcv.decks.mt3d.model import Mt3dModel
from gwcv.decks.text.files import Entries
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
_STEP = re.compile(r"Transport Step: *(\S+) +Step Size: *(\S+) +Total Elapsed Time: *(\S+)")
# Lengths have one digit fewer than times, so for the first few steps the times are more exact.
_EARLY_STEPS = 10


class TransportSaving:
    """The plan of what a transport run saves, within MT3DMS's limits, and the reader of that.

    The run stops at `end`. With `grids`, it saves whole grids at `save_times`, or at every step if
    that is None. Otherwise it saves `cells` at every step.
    """

    save_times: np.ndarray | None

    def __init__(self, transport: Mt3dModel, requests: Requests) -> None:
        self.transport, self.requests = transport, requests
        request, basic = _combined(requests), transport.basic
        steps, save_times = transport.step_ends, basic.save_times
        stops = np.union1d(basic.saved_times, step_ends(basic.periods)) if steps is None else steps
        self.cells = request.cells
        self.grids = among(request.times, basic.saved_times) and not request.every_step
        too_many = len(request.cells) > MOST_OBSERVATION_CELLS and not transport.needs_usgs
        if too_many and not request.every_step and not among(request.all_times, basic.saved_times):
            added = request.all_times if steps is None else steps[bracketing(steps, request.times)]
            # A save time that the deck repeats takes a step of its own, so it stays repeated.
            save_times = np.sort(np.append(save_times, np.setdiff1d(added[added > 0], save_times)))
            self.grids, stops = True, np.union1d(stops, save_times)
        self.end = end = float(stops[first_reaching(stops, request.times.max())])
        if too_many and request.every_step:
            # Saving every step takes the place of the save times, which may themselves end steps.
            cutting = save_times[save_times < end * (1 - TIME_TOLERANCE)]
            if among(cutting, step_ends(basic.periods)) and not len(_zero_length_saves(cutting)):
                self.grids, self.save_times = True, None
                return
            if steps is None:
                raise InputError(
                    f"MT3DMS can report at most {MOST_OBSERVATION_CELLS} cells at every step of "
                    f"a deck with save times, and the mass removed needs {len(request.cells)}. "
                    "Name fewer cells, or set NPRS to 0 in the BTN package."
                )
            self.grids, save_times = True, np.sort(np.append(steps, _zero_length_saves(save_times)))
        save_times = save_times[save_times <= end * (1 + TIME_TOLERANCE)]
        if len(save_times) > max(MOST_SAVE_TIMES, len(basic.save_times)):
            raise InputError(
                f"MT3DMS can report at most {MOST_OBSERVATION_CELLS} cells at every step or "
                f"{MOST_SAVE_TIMES} save times, and this study needs {len(request.cells)} cells "
                f"and {len(save_times)} times. Use fewer wells, or round the sample dates."
            )
        self.save_times = save_times

    def asking(self, entries: Entries) -> tuple[list[Edit], int, Entries]:
        """Set up a copy to save the requested concentrations.

        Return the edits, the last period that must run, and the entries of the name file.
        """
        basic = self.transport.basic
        cells = self.cells[:0] if self.grids else self.cells
        edits = [basic.output(self.save_times, cells, self.grids, BUDGET in self.requests)]
        edits += basic.ending_at(self.end)
        # The deck's own marker for a dry cell could also be a true concentration.
        edits.append((basic.inactive_span, fit_field(_NO_CONCENTRATION)))
        outputs = {unit + n + 1 for unit in _OUTPUT_UNITS for n in range(basic.species)}
        kept = tuple(e for e in entries if not (e.is_data and e.unit in outputs))
        return edits, int(first_reaching(period_ends(basic.periods), self.end)), kept

    def read(self, folder: Path) -> dict[Quantity, Series]:
        """Read the requested concentrations from time zero, with NaN in inactive cells."""
        basic = self.transport.basic
        saved = np.zeros(0) if self.save_times is None else self.save_times
        found, steps = {}, None if self.grids else self._step_ends(folder)
        for quantity in concentrations(self.requests):
            request, species = self.requests[quantity], quantity.species
            if steps is None:
                path = _output_file(folder, species, "UCN")
                times, values = read_grids(path, basic.status.shape, request.cells, True)
            else:
                path = _output_file(folder, species, "OBS")
                _, values = read_observation_file(path, len(self.cells))
                if len(values) != len(steps):
                    raise RunError(
                        f"{path.name} holds {len(values)} of the {len(steps)} steps taken"
                    )
                times, values = steps, values[:, np.searchsorted(self.cells, request.cells)]
            if not among(np.append(saved[saved > 0], self.end), times, _CLOCK_DRIFT):
                raise RunError(f"the concentrations end at time {times[-1]:g}, not {self.end:g}")
            values[np.isclose(values, _NO_CONCENTRATION, rtol=1e-5, atol=0)] = np.nan
            # The copy may start from another plume, but reading it is slow and seldom matters.
            early = request.times.min() < times[0] * (1 - TIME_TOLERANCE)
            start = (self.transport.initial_in(folder) if early else basic.initial)[species]
            start = np.where(basic.status.flat[request.cells], start.flat[request.cells], np.nan)
            values = np.vstack([start, values])
            found[quantity] = Series(np.append(0.0, times), values)
        return found

    def read_mass_error(self, folder: Path) -> float:
        """Read the worst species' mass error, which is in minus out, over their mean."""
        steps = self._step_ends(folder)
        step, errors = int(first_reaching(steps, self.requests[BUDGET].times.max())), []
        for species in range(self.transport.basic.species):
            path = _output_file(folder, species, "MAS")
            try:
                row = path.read_text("latin-1").splitlines()[2 + step].split()
                errors.append(number(row[-2]) / 100)
            except (OSError, ValueError, IndexError):
                raise RunError(f"{path.name} is missing or cut short") from None
        return max(errors, key=abs)

    def _step_ends(self, folder: Path) -> np.ndarray:
        """Work out when each transport step ended, from what the run printed.

        MT3D's text files give times to five digits, which is too coarse for short steps late in a
        run. It also prints each step's length, and the deck says where the flow steps end and the
        save times lie.
        """
        basic, end = self.transport.basic, self.end
        console = folder / f"{self.transport.program.name}.log"
        try:
            printed = _STEP.findall(console.read_text("latin-1"))
            lengths, times = np.array([(number(step[1]), number(step[2])) for step in printed]).T
        except (OSError, ValueError):
            raise RunError(f"{console.name} does not list the transport steps") from None
        flow_ends = step_ends(basic.periods)[: basic.flow_step_at(end) + 1]
        flow_ends[-1] = end
        # The count of steps starts again in each flow step.
        lasts = np.flatnonzero([step[0] == "1" for step in printed[1:]] + [True])
        if len(lasts) != len(flow_ends):
            raise RunError(f"the concentrations end at time {times[-1]:g}, not {end:g}")
        elapsed = np.cumsum(lengths)
        saves = basic.save_times[(basic.save_times > 0) & (basic.save_times < end)]
        known = np.full(len(elapsed), np.nan)
        # A save time ends the step whose end, by the flow steps alone, is nearest to it.
        rough = np.interp(elapsed, np.append(0, elapsed[lasts]), np.append(0, flow_ends))
        known[np.searchsorted((rough[1:] + rough[:-1]) / 2, saves)] = saves
        early = np.isnan(known) & (times < _EARLY_STEPS * lengths)
        known[early], known[lasts] = times[early], flow_ends
        pinned = ~np.isnan(known)
        found = np.interp(elapsed, np.append(0, elapsed[pinned]), np.append(0, known[pinned]))
        return np.maximum.accumulate(found)


def _combined(requests: Requests) -> Request:
    """Merge the requests into one, since MT3D saves every species at the same cells and times."""
    parts = [requests[quantity] for quantity in concentrations(requests)]
    ends = [requests[BUDGET].times] if BUDGET in requests else []
    return Request(
        np.unique(np.concatenate([part.cells for part in parts])),
        np.unique(np.concatenate([part.times for part in parts] + ends)),
        np.unique(np.concatenate([part.all_times for part in parts])),
        any(part.every_step for part in parts),
    )


def _zero_length_saves(save_times: np.ndarray) -> np.ndarray:
    """Return the save times for which MT3D takes a step of no length: zeros and repeats."""
    return save_times[np.diff(save_times, prepend=0) == 0]


def _output_file(folder: Path, species: int, extension: str) -> Path:
    return folder / f"MT3D{species + 1:03}.{extension}"
