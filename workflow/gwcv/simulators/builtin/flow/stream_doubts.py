"""The states of a stream in which MODFLOW's answer is not the solution of its own equations.

Only the real program can give its answer in those, so the built-in simulator hands them over.
"""

from collections.abc import Iterator

import numpy as np

from gwcv.aquifer.streams import Stream
from gwcv.simulators.builtin.flow.stream_routing import DEPTH, LEAKAGE, OUTFLOW, SHALLOW, VALUE

# The flows that are in doubt may add up to this share of the largest leakage or outflow.
_NEGLIGIBLE = 5e-4
# Programs that agree to their closure may differ on whether so small a share flows at all.
_TRACE = 1e-6
TRICKLE = "the rain and runoff on a stream's reach all soak into its bed"


def misplaced(stream: Stream, found: np.ndarray) -> np.ndarray:
    """Mark the reaches that give the aquifer more than they lose, if the head is at their beds."""
    depth, leakage, outflow = found[[DEPTH, LEAKAGE, OUTFLOW], VALUE]
    is_rated = np.isnan(stream.reaches["held_depth"]) & ~stream.reaches["surveyed"]
    trickles = is_rated & (depth < SHALLOW) & (leakage > 0) & (outflow > 0)
    return np.asarray(trickles & stream.misplaces_trickles)


def doubts(
    stream: Stream,
    arriving: np.ndarray,
    head: np.ndarray,
    leaks: np.ndarray,
    found: np.ndarray,
    counted: np.ndarray,
) -> Iterator[str]:
    """Name each such state in what a sweep has `found`. Every array has a value for each reach.

    `counted` is the flow `arriving` at each reach as the program reports it.
    """
    reaches = stream.reaches
    depth, leakage, outflow = found[[DEPTH, LEAKAGE, OUTFLOW], VALUE]
    is_solved = np.isnan(reaches["held_depth"]) & ~reaches["closed"]
    fed = np.maximum(arriving, 0) + reaches["rainfall"]
    supply, gains = fed + reaches["runoff"], leaks & (head > reaches["bed_top"])
    lack = reaches["evaporation"] - supply
    negligible = _NEGLIGIBLE * min(np.abs(leakage).max(), outflow.max())
    # A reach that loses all its rain and runoff has a depth at which MODFLOW fades its leakage.
    soaks = is_solved & (depth < SHALLOW) & (leakage > 0)

    if stream.draws_shortfall:
        # SFR2 reports the lack as seepage if any water at all arrives, so a trace decides it.
        is_chancy = (fed > 0) & (fed <= _TRACE * outflow.max()) & (reaches["runoff"] <= 0)
        if 2 * lack[is_chancy & (lack > 0) & ~gains].sum() > negligible:
            yield "evaporation takes more than the trace of water in a stream's reach"
        # A reach that runs empty has whatever stage the search left, and more water would show it.
        if np.maximum(counted - arriving, 0)[is_solved & (outflow == 0)].sum() > negligible:
            yield "a stream's diversion is met in MODFLOW's solution and not in its budget"
        soaks &= ~reaches["surveyed"]
        soaks &= stream.blurs_trickles and leakage[soaks].sum() > negligible
        soaks |= misplaced(stream, found) & (head >= reaches["bed_bottom"])
    else:
        # MODFLOW 6 takes evaporation from the last iteration's depth. So it swings between
        # evaporating all of this water, and letting all of it soak in or pass on.
        is_spring = gains & (arriving == 0)
        empties = (arriving <= _TRACE * outflow.max()) & ~is_spring | leaks & ~gains
        if supply[is_solved & empties & (lack >= 0) & (supply > 0)].sum() > negligible:
            yield "all the water in a stream's reach evaporates"
        # Its search for so small a depth stops short in a cross-section.
        soaks &= (head > reaches["bed_bottom"]) & (reaches["evaporation"] > 0) | reaches["surveyed"]
    if soaks.any():
        yield TRICKLE

    if stream.ratings["width_power"].any():
        at = np.flatnonzero(leaks & ~reaches["surveyed"])
        first = reaches["first_row"][at]
        is_empty = arriving[at] + reaches["runoff"][at] / 2 <= 0
        if (is_empty & gains[at] & (stream.ratings["width_power"][first] > 0)).any():
            yield "groundwater rises into an empty reach whose width follows its flow"
        end = stream.ratings["from_depth"][first + reaches["row_count"][at] - 1]
        if ((end > 0) & (depth[at] > end)).any():
            yield "a stream's flow passes the end of its rating table"
