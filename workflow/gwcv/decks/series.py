"""Turn a series of records in time into a value for each flow step."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from scipy import sparse

# Times that differ by less than this share differ only by the rounding of summed steps.
_ROUNDING = 1e-12


def step_weights(times: np.ndarray, method: str, edges: np.ndarray) -> "sparse.csr_array":
    """Return the share of each record, at these times, in each step between these edges.

    The `method` is STEPWISE or LINEAR, which average over the step, or LINEAREND.
    """
    # PEST++ reads the deck afresh for every run, and few decks should pay for loading SciPy.
    from scipy import sparse

    nearest = edges[np.searchsorted((edges[1:] + edges[:-1]) / 2, times)]
    times = np.where(np.isclose(times, nearest, _ROUNDING, 0), nearest, times)
    lengths = np.diff(edges)
    # A step is read at its end if the method says so or it has no length. Any other is cut at
    # the records, and each piece is straight, so that its average is the value at its middle.
    instants = np.flatnonzero((lengths == 0) | (method == "LINEAREND"))
    cuts = edges[:0] if method == "LINEAREND" else np.union1d(edges, times.clip(0, edges[-1]))
    pieces = np.searchsorted(edges, cuts[:-1], "right") - 1
    steps = np.append(instants, pieces)
    moments = np.append(edges[instants + 1], (cuts[1:] + cuts[:-1]) / 2)
    shares = np.append(np.ones(len(instants)), np.diff(cuts) / lengths[pieces])
    shares[(moments < times[0]) | (moments > times[-1])] = np.nan
    earlier = np.maximum(np.searchsorted(times, moments) - 1, 0)
    later = np.minimum(earlier + 1, len(times) - 1)
    gaps = times[later] - times[earlier]
    onward = (moments - times[earlier]) / np.where(gaps > 0, gaps, np.inf) * (method != "STEPWISE")
    entries = np.append(shares * (1 - onward), shares * onward)
    places = np.tile(steps, 2), np.append(earlier, later)
    return sparse.csr_array((entries, places), shape=(len(lengths), len(times)))
