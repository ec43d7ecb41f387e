"""Lengthen a MODFLOW-2005 deck, and any MT3D deck with it, under the last period's stresses.

The held time is a period of its own, so that its stresses can depart from the record's. Every
package with input for each period must then be told to reuse the last. Where one cannot be, the
last period takes more steps instead.
"""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from gwcv.aquifer.timing import (
    MOST_STEPS,
    TIME_TOLERANCE,
    Period,
    continued,
    further_steps,
    period_ends,
    steps_to,
)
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
    *(*LIST_PACKAGES, "RCH", "EVT", "ETS", "FHB", *TRANSPORT_PACKAGES),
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
    timed = boundaries.flows_and_heads
    edits = _lengthening_edits(until, flow, layout, boundaries, transport)
    return edits + (timed.held() if timed else [])


def _lengthening_edits(
    until: float,
    flow: Units,
    layout: Discretisation,
    boundaries: Boundaries,
    transport: Mt3dModel | None,
) -> list[Edit]:
    periods, most = layout.periods, MOST_STEPS
    if transport:
        most = _MOST_USGS_STEPS if transport.needs_usgs else _MOST_MT3DMS_STEPS
    ramps = boundaries.fixed_heads.settings[-1].end is not None
    moves = ramps or (boundaries.flows_and_heads and boundaries.flows_and_heads.varies)
    if layout.one_steady_period and not (moves and len(periods[0].steps) > 1):
        return _one_period_edits(until, flow, layout, boundaries, transport, most)
    if transport and len(transport.basic.periods) != len(periods):
        transport = None
    own = transport.basic.periods if transport else periods
    in_step = len(own[-1].steps) == len(periods[-1].steps)
    falls_short = _falls_short(periods, until)
    if falls_short and (ramps or not _can_continue(periods, until, most)):
        steps = _equal_steps(periods, until)
        cause = "has fixed heads that move" if ramps else _ODD_STEPS
        edits = _added_flow_period(flow, layout, boundaries, steps, cause)
        return edits + (_added_transport_period(transport, steps) if transport and in_step else [])
    if falls_short and in_step:
        with suppress(InputError):
            edits = _added_flow_period(flow, layout, boundaries, further_steps(periods, until))
            if transport and _falls_short(own, until):
                edits += _added_transport_period(transport, further_steps(own, until))
            return edits
    steps = continued(periods, until)
    edits = [layout.with_last_steps(steps), *_output_control_edits(flow, len(steps))]
    if transport:
        edits.append(transport.basic.periods[-1].with_steps(continued(own, until)))
    return edits


def _one_period_edits(
    until: float,
    flow: Units,
    layout: Discretisation,
    boundaries: Boundaries,
    transport: Mt3dModel | None,
    most: int,
) -> list[Edit]:
    """Hold a deck whose one flow field serves for all time, while MT3D keeps a clock of its own.

    With a second flow period MT3D would need a flow field for each of its steps, so one is added
    only if the flow already has as many periods and steps as MT3D.
    """
    steps = layout.periods[0].steps
    clock = transport.basic.periods if transport else layout.periods
    if _falls_short(clock, until) and [len(period.steps) for period in clock] == [len(steps)]:
        with suppress(InputError):
            if not transport:
                return _added_flow_period(flow, layout, boundaries, until - period_ends(clock))
            regular = _can_continue(clock, until, most)
            added = further_steps(clock, until) if regular else _equal_steps(clock, until)
            edits = _added_flow_period(flow, layout, boundaries, added)
            if not math.isclose(steps.sum(), clock[0].length, rel_tol=TIME_TOLERANCE):
                edits.append(_stretched(layout, clock[0].length))
            return edits + _added_transport_period(transport, added)
    edits = [_stretched(layout, max(until, steps.sum()))]
    return edits + (_own_clock_edits(until, transport, most) if transport else [])


def _stretched(layout: Discretisation, length: float) -> Edit:
    count = len(layout.periods[-1].steps)
    return layout.with_last_steps(np.full(count, length / count))


def _own_clock_edits(until: float, transport: Mt3dModel, most: int) -> list[Edit]:
    periods = transport.basic.periods
    if not _falls_short(periods, until):
        return []
    if _can_continue(periods, until, most):
        return [periods[-1].with_steps(continued(periods, until))]
    return _added_transport_period(transport, _equal_steps(periods, until))


def _falls_short(periods: Sequence[Period], until: float) -> bool:
    return bool(period_ends(periods)[-1] < until * (1 - TIME_TOLERANCE))


def _can_continue(periods: Sequence[Period], until: float, most: int) -> bool:
    """Tell whether the last period can reach `until` by taking more steps of its own.

    DIS has one multiplier for a period, so steps that shrink cannot be followed by others.
    """
    steps = periods[-1].steps
    shrinks = len(steps) > 1 and steps[-1] < steps[-2] * (1 - 1e-9)
    return not shrinks and len(steps) + steps_to(periods, until) <= most


def _equal_steps(periods: Sequence[Period], until: float) -> np.ndarray:
    """Return equal steps that reach `until`, for a last period whose own cannot carry on.

    Each is as long as the last period's longest step, or the least multiple of that which keeps
    their number within MT3DMS's limit.
    """
    shortfall = until - period_ends(periods)[-1]
    step = periods[-1].steps.max() or shortfall
    step *= np.ceil(shortfall / step / _MOST_MT3DMS_STEPS)
    return np.full(math.ceil(shortfall / step * (1 - 1e-9)), step)


def _added_flow_period(
    flow: Units,
    layout: Discretisation,
    boundaries: Boundaries,
    steps: np.ndarray,
    cause: str = _ODD_STEPS,
) -> list[Edit]:
    """Return the edits that add a period of these steps, or raise InputError with the `cause`."""
    # Barriers have no input for each period, so they need not be read.
    unknown = [*flow.packages - _EXTENSIBLE_PACKAGES, *set(boundaries.unread) - {"HFB6"}]
    _check_reusable(flow.name, cause, unknown)
    edits = layout.with_added_period(steps) + boundaries.reused_once_more()
    return edits + _output_control_edits(flow, len(steps))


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
