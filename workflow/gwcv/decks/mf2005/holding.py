"""Lengthen a MODFLOW-2005 deck, and any MT3D deck with it, under the last period's stresses.

Where it can, the last period simply takes more steps. Otherwise a period is added, which every
package with input for each period must then be told to reuse.
"""

import math
from collections.abc import Sequence

import numpy as np

from gwcv.aquifer.timing import MOST_STEPS, TIME_TOLERANCE, Period, continued, period_ends, steps_to
from gwcv.decks.mf2005.boundaries import Boundaries
from gwcv.decks.mf2005.discretisation import Discretisation
from gwcv.decks.mf2005.lists import LIST_PACKAGES
from gwcv.decks.mf2005.loading import LINK_KINDS
from gwcv.decks.mf2005.solvers import FLOW_SOLVERS
from gwcv.decks.mt3d.model import TRANSPORT_PACKAGES, Mt3dModel
from gwcv.decks.text.arrays import Units
from gwcv.decks.text.fortran import Edit, Span
from gwcv.errors import InputError

# MT3DMS and MT3D-USGS each limit the flow steps in one period.
_MOST_MT3DMS_STEPS, _MOST_USGS_STEPS = 1000, 9000
_ODD_STEPS = "has no length, steps that shrink, or too many steps"
# Each of these has no input for each period, or else gwcv can tell it to reuse the last period's.
_EXTENSIBLE_PACKAGES = {
    *(*LIST_PACKAGES, "RCH", "EVT", *TRANSPORT_PACKAGES),
    *("LIST", "DIS", "BAS6", "LPF", "UPW", "BCF6", "MULT", "ZONE", "PVAL", "HFB6", "OC"),
    *("HOB", "RVOB", "GBOB", "DROB", "CHOB", "HYD", "TOB", *FLOW_SOLVERS, *LINK_KINDS),
}


def holding_edits(
    until: float,
    flow: Units,
    layout: Discretisation,
    boundaries: Boundaries,
    transport: Mt3dModel | None,
) -> list[Edit]:
    """Return the edits that make the deck reach `until` and leave its own steps as they are."""
    periods, most = layout.periods, MOST_STEPS
    if transport:
        most = _MOST_USGS_STEPS if transport.needs_usgs else _MOST_MT3DMS_STEPS
    ramps = boundaries.fixed_heads.settings[-1].end is not None
    if layout.one_steady_period and not (ramps and len(periods[0].steps) > 1):
        # One flow field serves for all time, and MT3D keeps a clock of its own.
        steps = periods[0].steps
        edits = [layout.with_last_steps(np.full(len(steps), max(until, steps.sum()) / len(steps)))]
        return edits + (_own_clock_edits(until, transport, most) if transport else [])
    falls_short = _falls_short(periods, until)
    adds_period = falls_short and (ramps or not _can_continue(periods, until, most))
    if adds_period:
        steps = _added_steps(periods, until)
        cause = "has fixed heads that move" if ramps else _ODD_STEPS
        unknown = [*flow.packages - _EXTENSIBLE_PACKAGES, *boundaries.unread]
        _check_reusable(flow.name, cause, unknown)
        edits = layout.with_added_period(steps) + boundaries.reused_once_more()
    else:
        steps = continued(periods, until) if falls_short else periods[-1].steps
        edits = [layout.with_last_steps(steps)]
    edits += _output_control_edits(flow, len(steps))
    if transport and len(transport.basic.periods) == len(periods):
        own = transport.basic.periods
        if not adds_period:
            edits.append(own[-1].with_steps(continued(own, until)))
        elif len(own[-1].steps) == len(periods[-1].steps):
            edits += _added_transport_period(transport, steps)
    return edits


def _own_clock_edits(until: float, transport: Mt3dModel, most: int) -> list[Edit]:
    periods = transport.basic.periods
    if not _falls_short(periods, until):
        return []
    if _can_continue(periods, until, most):
        return [periods[-1].with_steps(continued(periods, until))]
    return _added_transport_period(transport, _added_steps(periods, until))


def _falls_short(periods: Sequence[Period], until: float) -> bool:
    return bool(period_ends(periods)[-1] < until * (1 - TIME_TOLERANCE))


def _can_continue(periods: Sequence[Period], until: float, most: int) -> bool:
    """Tell whether the last period can reach `until` by taking more steps of its own.

    DIS has one multiplier for a period, so steps that shrink cannot be followed by others.
    """
    steps = periods[-1].steps
    shrinks = len(steps) > 1 and steps[-1] < steps[-2] * (1 - 1e-9)
    return not shrinks and len(steps) + steps_to(periods, until) <= most


def _added_steps(periods: Sequence[Period], until: float) -> np.ndarray:
    """Return the equal steps of a period that is added to reach `until`.

    Each is as long as the last period's longest step, or the least multiple of that which keeps
    their number within MT3DMS's limit.
    """
    shortfall = until - period_ends(periods)[-1]
    step = periods[-1].steps.max() or shortfall
    step *= np.ceil(shortfall / step / _MOST_MT3DMS_STEPS)
    return np.full(math.ceil(shortfall / step * (1 - 1e-9)), step)


def _added_transport_period(transport: Mt3dModel, steps: np.ndarray) -> list[Edit]:
    unknown = list(transport.packages - _EXTENSIBLE_PACKAGES)
    _check_reusable("the transport deck", "cannot be lengthened", unknown)
    return transport.basic.with_added_period(steps) + transport.mixing.reuse


def _check_reusable(deck: str, cause: str, unknown: list[str]) -> None:
    if unknown:
        raise InputError(
            f"forecast.hold_last_period needs another stress period in {deck}, since the last one "
            f"{cause}, and gwcv cannot add a period to its {min(unknown)} package. "
            "Add a period that reaches forecast.until to the deck."
        )


def _output_control_edits(flow: Units, steps: int) -> list[Edit]:
    """Add a line for each step, if the output control is by numeric codes and so needs one."""
    control = flow.fork().optional("OC")
    if control is None:
        return []
    control.skip_comments()
    if control.peek().lstrip()[:1].isalpha():
        return []
    end = Span(control.file, len(control.text.rstrip()), len(control.text))
    return [(end, "\n" + f"{-1:10}{0:10}{0:10}{0:10}\n" * steps)]
