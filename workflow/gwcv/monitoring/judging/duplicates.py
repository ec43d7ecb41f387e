"""Rows of one well and time become one sample only if nothing tells them apart.

True duplicates do differ in some columns, such as their sample numbers. So names and numbers are
let off, as long as the values agree and the column is not one of a few recurring categories.
"""

import re
from collections.abc import Collection, Sequence
from itertools import combinations

import numpy as np

from gwcv.errors import InputError
from gwcv.monitoring.advice import Unsettled
from gwcv.monitoring.contents import differing_rows, holds_dates, marks_duplicate, rows_naming
from gwcv.monitoring.headers import hints, usual
from gwcv.monitoring.numbers import is_blank
from gwcv.monitoring.samples import Samples, joined
from gwcv.monitoring.sheets import Column, Sheet, listed, well_key, with_screens
from gwcv.monitoring.values import taken_apart
from gwcv.study.variables import VARIABLES

# Repeats seldom differ by more than this: in the model's length unit, and as a factor.
_LEVELS_AGREE, _OTHERS_AGREE = 0.3, 3
# Columns of these kinds belong to each result, and so differ whenever the results do.
_PER_RESULT = (
    "detection_limit",
    "limit_unit",
    "error",
    "qualifier",
    "unit",
    "head",
    "depth_to_water",
)
_PLACES = ("x", "y", "node", "layer", "last_layer", "top", "bottom", "top_depth", "bottom_depth")
_HARMLESS = ("chatter", "laboratory", "field")


def check_duplicates(sheet: Sheet, samples: Samples, wells: Collection[str]) -> None:
    """Refuse a column that separates rows of different values which would be merged.

    `wells` are the keys of the known wells.
    """
    if len(samples) == _numbered(samples.well, samples.time).max() + 1:
        return
    columns = [*sheet.unread(), *sheet.columns_of(*_PLACES)]
    remarks = sheet.columns_of("remark")
    group = _groups(sheet, samples, columns, remarks)
    differs, disagrees = _compared(samples, group)
    # By ignoring a column, the user has said that the rows which it separates are repeats.
    for place in sheet.whole.keys() & sheet.ignored:
        disagrees &= ~differing_rows(sheet.whole[place].take(sheet.rows), group)
    doubts = {}
    for column in sorted([*columns, *remarks], key=lambda column: len(column.texts)):
        is_harmless = any(hints(column.header, topic) for topic in _HARMLESS)
        if is_harmless or usual(column.header)[0] in _PER_RESULT:
            continue
        if not (rows := differing_rows(column, group) & differs).any():
            continue
        if not (column in remarks or _is_incidental(sheet, column, rows, group)):
            raise _refusal(sheet, {column: rows}, group, wells)
        if (rows & disagrees).any():
            doubts[column] = rows & disagrees
    if doubts:
        raise _refusal(sheet, doubts, group, wells)


def _groups(
    sheet: Sheet, samples: Samples, columns: list[Column], remarks: list[Column]
) -> np.ndarray:
    """Number the rows so that those which should be repeats of one another have one number."""
    well, time = samples.well, samples.time
    keys = [well, time]
    if np.ptp(time) == 0:
        # A steady period averages the visits to a well, which may differ in anything.
        dated = sheet.columns_of("date", "time")
        keys += [c.kinds() for c in dated or [c for c in columns if holds_dates(c, well)]]
    # A row that is marked as a duplicate is compared only with others that have the same mark.
    for column in [*columns, *remarks]:
        if hints(column.header, "duplicate"):
            keys.append(column.kinds())
        else:
            keys.append(column.kinds(lambda text: text if marks_duplicate(text) else ""))
    return _numbered(*keys)


def check_between_tables(tables: Sequence[tuple[Sheet, Samples]]) -> None:
    """Refuse two tables whose readings would be merged, but mostly disagree."""
    for (first, one), (second, other) in combinations(tables, 2):
        if one.variable[0] != other.variable[0]:
            continue
        both, source = joined([one, other]), np.arange(len(one) + len(other)) < len(one)
        group = _numbered(both.well, both.time)
        shared = np.isin(group, np.intersect1d(group[source], group[~source]))
        if shared.any() and _compared(both, group)[1][shared].mean() > 0.5:
            raise InputError(
                f"{first.where(int(shared.argmax()))} is of the same well and time as a row of "
                f"{second.name}, but most such pairs disagree widely. Check that both tables hold "
                "the same thing, in the units that they state, and keep only one if they do not."
            )


def _compared(samples: Samples, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mark the rows of the groups that differ at all, and of those that differ too much."""
    low, high, highest_detected = np.full((3, group.max() + 1), np.nan)
    np.fmin.at(low, group, samples.value)
    np.fmax.at(high, group, samples.value)
    np.fmax.at(highest_detected, group, np.where(samples.censored, np.nan, samples.value))
    is_mixed = np.bincount(group, samples.censored) % np.bincount(group) > 0
    if samples.variable[0] in VARIABLES and VARIABLES[samples.variable[0]].dimension == "length":
        disagrees = high - low > _LEVELS_AGREE
    else:
        disagrees = abs(highest_detected) > _OTHERS_AGREE * abs(low)
    return ((high > low) | is_mixed)[group], disagrees[group]


def _numbered(*keys: np.ndarray) -> np.ndarray:
    """Number the rows from 0 so that those with all the same keys have the same number."""
    numbers = np.zeros(len(keys[0]), int)
    for key in (key for key in keys if np.ptp(key)):
        own = np.unique(key, return_inverse=True)[1]
        numbers = np.unique(numbers * (own.max() + 1) + own, return_inverse=True)[1]
    return numbers


def _is_incidental(sheet: Sheet, column: Column, rows: np.ndarray, group: np.ndarray) -> bool:
    """Tell whether the column differs in these rows as names and numbers do between duplicates."""
    if hints(column.header, "place") or usual(column.header)[0] in _PLACES:
        return False
    alone = np.bincount(group)[group] == 1
    # A laboratory's instrument, say, differs as freely between the samples that have no duplicate.
    is_free = set(column.take(rows).texts) <= set(column.take(alone).texts) and alone.mean() > 0.6
    # A field ID is the well's own name, except on a duplicate.
    is_name = column.joined(sheet["well"], lambda a, b: "y" if well_key(a) == well_key(b) else "")
    if is_free or is_name.each(bool).mean() > 0.5:
        return True
    if sheet.by_column and any(taken_apart(text)[0] for text in column.texts):
        # Only another analyte has non-detects of its own.
        return True
    filled = rows & ~column.each(is_blank)
    if not (filled.any() and all(re.search(r"\d", text) for text in column.take(filled).texts)):
        return False
    # Categories, such as parameter codes, are few or else recur from one sample to the next.
    kinds = column.kinds()
    used = np.unique(np.column_stack([kinds, group])[filled], axis=0)[:, 0]
    is_few = 3 * (kinds.max() + 1) <= min(len(kinds), 12)
    return not (is_few or np.mean(np.bincount(used)[used] > 1) > 0.75)


def _refusal(
    sheet: Sheet, doubts: dict[Column, np.ndarray], group: np.ndarray, wells: Collection[str]
) -> Unsettled:
    """Blame the column that separates the most rows. `doubts` marks those rows for each column."""
    column = max(doubts, key=lambda c: (doubts[c].sum(), c not in sheet.columns_of("remark")))
    rows, others = doubts[column], [other.name for other in doubts if other is not column]
    first, kinds = int(rows.argmax()), column.kinds()
    second = int(((group == group[first]) & (kinds != kinds[first])).argmax())
    cause = (
        f"{sheet.name}: lines {sheet.lines[first]} and {sheet.lines[second]} are of one well and "
        f"time, and would be merged, but '{column.name}' tells them apart with "
        f"{listed([column.at(first), column.at(second)])}."
        + (f" So do {listed(others)}." if others else "")
    )
    for role, names in ("well", column), ("screen", with_screens(sheet["well"], column)):
        if rows_naming(names.take(rows), wells) == rows.sum():
            return Unsettled(
                f"{cause} It names the wells, so give it as {sheet.key}.columns.{role}.",
                sheet.advice(columns={role: column.name}),
            )
    texts = column.commonest()
    # Keeping one value is a cure only if nearly every sample has that value.
    kept = column.each(texts[0].__eq__)
    is_category = len(np.unique(group[kept])) > 0.8 * (group.max() + 1)
    return Unsettled(
        f"{cause} '{column.name}' holds {listed(texts)}. Choose the rows to keep with "
        f"{sheet.key}.where or, if they are a well's screens, name it in {sheet.key}.columns."
        f"screen. Only if the rows are repeats of one measurement, list it in {sheet.key}.ignore.",
        sheet.keeping(column, texts[:1], is_sure=False)
        if is_category
        else sheet.guess(ignore=[column.name]),
    )
