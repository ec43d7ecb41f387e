"""Refuse readings that cannot be what their header was taken for, and say what they may be.

Each test needs most of a table's readings to fail it, so one typo does not set it off. The deck's
own starting heads widen the range that counts as possible, because the elevations of a confined
model's layers need not bear on its heads.
"""

from dataclasses import dataclass

import numpy as np

from gwcv.monitoring.advice import TO_FILL, Advice, Unsettled
from gwcv.monitoring.headers import is_either_way
from gwcv.monitoring.sheets import Sheet
from gwcv.monitoring.units import is_elevation
from gwcv.monitoring.values import advice_to_read_as, stated_units

# These turn feet into metres, metres into feet, and centimetres into metres.
_UNIT_SLIPS = (0.3048, 1 / 0.3048, 0.01)
# Another reading of the values must fit the starting heads this many times better to be suggested.
_FAR_BETTER = 4
# Starting heads are often rough, but seldom this far out in the model's length unit.
_FAR_OFF = 20


@dataclass(frozen=True)
class Surroundings:
    """The model's levels at each reading's well bound its head. `ground` is NaN where unknown."""

    model_top: np.ndarray
    model_bottom: np.ndarray
    starting_head: np.ndarray
    ground: np.ndarray

    def allow(self, heads: np.ndarray) -> bool:
        """Tell whether at least a quarter of these heads are possible."""
        floor = np.where(self.starting_head > self.model_bottom, self.model_bottom, -np.inf)
        ceiling = np.fmax(np.fmax(self.model_top, self.ground), self.starting_head)
        ceiling += ceiling - np.minimum(self.model_bottom, self.starting_head)
        return bool(np.mean((heads >= floor) & (heads <= ceiling)) >= 0.25)

    def misfit(self, heads: np.ndarray) -> float:
        return float(np.median(np.abs(heads - self.starting_head)))

    def prefer(self, other: np.ndarray, heads: np.ndarray, is_open: bool) -> bool:
        """Tell whether to doubt these heads for another reading of the same numbers.

        `is_open` says that the header allows either reading.
        """
        is_doubtful = is_open or self.misfit(heads) > _FAR_OFF or not self.allow(heads)
        is_better = _FAR_BETTER * self.misfit(other) < self.misfit(heads)
        return is_doubtful and is_better and self.allow(other)


def check_levels(
    sheet: Sheet, readings: np.ndarray, heads: np.ndarray, around: Surroundings
) -> None:
    """Refuse water levels that do not fit the model as what they were taken for.

    `readings` are the table's numbers in the model's unit, and `heads` what they come to.
    """
    is_depth, column = sheet.quantity == "depth-to-water", sheet["value"]
    # One whole number throughout stands in for readings, where only the places and times matter.
    if not (np.ptp(readings) or readings[0] % 1 or is_either_way(column.header)):
        return
    found = (_depths_fault if is_depth else _heads_fault)(sheet, readings, heads, around)
    if found:
        row = int(np.argsort(heads)[len(heads) // 2])
        raise Unsettled(
            f"{sheet.name}: the values of '{column.name or column.header}' seem not to be "
            f"{'depths to water' if is_depth else 'heads'}. On line {sheet.lines[row]}, "
            f"'{column.at(row)}' gives a head of {heads[row]:.6g}, where the model runs from "
            f"{around.model_bottom[row]:.6g} to {around.model_top[row]:.6g} and starts at "
            f"{around.starting_head[row]:.6g}. {found[0]} If you have checked that they are right, "
            f"set {sheet.key}.trust_values.",
            found[1],
        )


def _heads_fault(
    sheet: Sheet, readings: np.ndarray, heads: np.ndarray, around: Surroundings
) -> tuple[str, Advice | None] | None:
    units = stated_units(sheet, sheet.table.unit)
    if_depths = np.where(np.isnan(around.ground), around.model_top, around.ground) - readings
    is_said = sheet.table.variable or sheet.table.columns.head
    is_open = is_either_way(sheet["value"].header) and not is_said
    # The model's top is too rough a ground level to overrule a header that says "head".
    is_known = is_open or not (np.isnan(around.ground).all() and around.allow(heads))
    if is_known and around.prefer(if_depths, heads, is_open) and not units.each(is_elevation).any():
        advice = advice_to_read_as(sheet, "depth-to-water", is_sure=False)
        return "They look like depths to water. If so, read them as depth-to-water.", advice
    if around.allow(heads):
        return None
    if not units.each(bool).any() and any(around.allow(heads * slip) for slip in _UNIT_SLIPS):
        cause = "They have no unit, and may be in another than the model's, or they may be depths."
        return cause, sheet.advice(unit=TO_FILL)
    return "They may be depths to water, heights above a logger, or on another datum.", None


def _depths_fault(
    sheet: Sheet, readings: np.ndarray, heads: np.ndarray, around: Surroundings
) -> tuple[str, Advice | None] | None:
    if around.prefer(readings, heads, is_open=False):
        advice = advice_to_read_as(sheet, "head", is_sure=False)
        return "They look like elevations. If so, read them as head.", advice
    if np.mean(readings < 0) > 0.75 and around.misfit(heads + 2 * readings) < around.misfit(heads):
        return "A depth below the datum is positive, so change their signs.", None
    if around.allow(heads):
        return None
    return "Check their unit, and the unit and datum of the wells' levels.", None


def check_concentrations(sheet: Sheet, values: np.ndarray) -> None:
    """Refuse concentrations that are mostly negative.

    Noise can make a few results negative, but not nearly all of them.
    """
    if np.mean(values < 0) > 0.75 and len(values) > 3:
        sheet.refuse(
            "value",
            values < 0,
            "and most other results are negative too, which concentrations cannot be. They may be "
            "logarithms, or non-detects written as minus the limit: write those with <. If you "
            f"have checked that they are right, set {sheet.key}.trust_values.",
        )
