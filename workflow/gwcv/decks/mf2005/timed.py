"""What the packages that give their values against time, and not by period, have in common."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from gwcv.aquifer.boundaries import BoundaryEntries, FixedHeadSetting
from gwcv.aquifer.timing import Period

InStep = TypeVar("InStep", BoundaryEntries, FixedHeadSetting)
# MODFLOW's clock, which it sums in single precision, may be out by this share.
_SLIP = 1e-6
# A value that so small a slip can move by this share of its table's range is not certain.
_FELT = 1e-3


def by_period(periods: Sequence[Period], table: np.ndarray) -> list[np.ndarray]:
    """Split a table that has a row for each flow step."""
    return np.split(table, np.cumsum([len(period.steps) for period in periods[:-1]], dtype=int))


def through_period(rows: np.ndarray, made: Callable[[np.ndarray], InStep]) -> InStep:
    """Make a period's boundary from a row for each step, with no later steps if all are alike."""
    alike = np.allclose(rows, rows[0], rtol=1e-12, atol=0)
    first, *later = map(made, rows[:1] if alike else rows)
    return replace(first, later=tuple(later))  # type: ignore[arg-type]


def turns_on_rounding(
    in_steps: Callable[[np.ndarray], np.ndarray], edges: np.ndarray, spread: float
) -> bool:
    """Tell whether the rounding of MODFLOW's clock decides a value, as at a jump in a table.

    `in_steps` gives the values in the steps between some edges, and `spread` is their range.
    """
    slip = _SLIP * edges * ~np.logical_and.accumulate(edges == edges.astype(np.float32))
    early, late = (in_steps(np.maximum.accumulate(edges + way * slip)) for way in (-1, 1))
    return bool(spread and (np.abs(late - early) > _FELT * spread).any())
