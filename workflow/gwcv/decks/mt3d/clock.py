"""Work out when each of MT3D's transport steps ended.

MT3D's text files give times to five digits, which is too coarse for short steps late in a run. It
also prints each step's length, and the deck says where the flow steps end and the save times lie.
"""

import re
from pathlib import Path

import numpy as np

from gwcv.aquifer.timing import step_ends
from gwcv.decks.mt3d.basic import BasicTransport
from gwcv.decks.text.fortran import number
from gwcv.errors import RunError

_STEP = re.compile(r"Transport Step: *(\S+) +Step Size: *(\S+) +Total Elapsed Time: *(\S+)")
# Lengths have one digit fewer than times, so for the first few steps the times are more exact.
_EARLY_STEPS = 10


def read_step_ends(console: Path, basic: BasicTransport, end: float) -> np.ndarray:
    """Read when each transport step ended, from the console of a run told to stop at `end`."""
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
