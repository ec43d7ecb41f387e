"""The flows that SFR2 reports, which it counts again once the heads are solved.

It keeps each reach's stage, and routes the water once more by other rules for a reach that is
asked for more than it has. The flows that it then reports are not always those that the heads
felt, and they need not balance. A deck's own output holds them, so a gauge must read them too.
"""

import numpy as np

from gwcv.aquifer.streams import Taking
from gwcv.simulators.builtin.flow.stream_routing import taken_by
from gwcv.simulators.builtin.numerics.compiling import compiled


@compiled
def recount(
    reaches: np.ndarray,
    order: np.ndarray,
    links: np.ndarray,
    specified: np.ndarray,
    seepage: np.ndarray,
    inflow: np.ndarray,
    leakage: np.ndarray,
    outflow: np.ndarray,
) -> None:
    """Fill in the last three arrays, which must start at zero.

    Each array has a row for each reach, which holds a value and then its slopes. `seepage` is what
    the bed would pass at the reach's stage, however little water there is.
    """
    link, lanes = 0, range(seepage.shape[1])
    left = np.empty(seepage.shape[1])
    for at in order:
        reach, arriving = reaches[at], inflow[at, 0] + specified[at, 0]
        fed = max(arriving, 0.0) + reach.rainfall
        net = fed + reach.runoff - reach.evaporation
        # Here SFR2 puts the lack in place of the runoff, and so takes it twice from the bed.
        doubles = fed > 0 and fed - reach.evaporation <= reach.runoff <= 0
        for lane in lanes:
            supply = (inflow[at, lane] + specified[at, lane]) * (arriving >= 0) if lane else net
            if seepage[at, 0] < max(net, 0.0):
                leakage[at, lane] = seepage[at, lane]
                outflow[at, lane] = (supply - seepage[at, lane]) * (net > seepage[at, 0])
            elif net > 0:
                leakage[at, lane] = supply
            elif doubles:
                leakage[at, lane] = 2 * (supply if lane else net - reach.runoff)
            left[lane] = outflow[at, lane]
        while link < len(links) and links[link].source == at:
            taken, share = taken_by(links[link], left[0])
            for lane in lanes:
                passed = share * left[lane] if lane else taken
                inflow[links[link].target, lane] += passed
                if links[link].rule != Taking.SHARE:
                    left[lane] -= passed
            link += 1
