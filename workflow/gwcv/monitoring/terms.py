"""Find the name and the unit that a user's tables give each variable."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from gwcv.monitoring.labels import LABELS
from gwcv.monitoring.sheets import Sheet
from gwcv.monitoring.units import ModelUnits, factor, plain
from gwcv.monitoring.values import stated_units
from gwcv.study.variables import Term, Variable, spoken

# This many evenly spaced rows show a table's usual unit.
_ROWS_LOOKED_AT = 1000
# A length's unit often names a datum too, as "ft bgs" does, which would be wrong for a head.
_LENGTHS = ("m", "ft", "cm", "mm")


def users_terms(
    parts: Sequence[Sheet], variables: Mapping[str, Variable], units: ModelUnits, analyte: str
) -> dict[str, Term]:
    """Return each variable's term, given the tables' `parts` and any `analyte` named in the study.

    A variable takes the unit of most of its samples. A length with no samples, such as a drawdown,
    takes the unit of the other lengths.
    """
    analyte = analyte or next(filter(None, map(_analyte, parts)), "")
    names = {"concentration": analyte, "mass_removed": f"{analyte} removed"} if analyte else {}
    lengths = [part for part in parts if part.variable.dimension == "length"]
    terms = {}
    for name, variable in variables.items():
        own = [part for part in parts if part.variable == name]
        own = own or (lengths if variable.dimension == "length" else [])
        model_unit = units.of(variable)
        unit = _usual_unit(own, model_unit)
        if variable.dimension == "length":
            unit = next((bare for bare in _LENGTHS if factor(unit, bare) == 1), model_unit)
        size = factor(model_unit, unit) or 1.0
        terms[name] = Term(names.get(name, spoken(name)), unit, float(f"{size:.12g}"))
    return terms


def _analyte(part: Sheet) -> str:
    if part.variable != "concentration":
        return ""
    written = [text for text in part["label"].commonest() if text and plain(text) not in LABELS]
    return part.table.analyte or next(iter(written), "")


def _usual_unit(parts: Sequence[Sheet], model_unit: str) -> str:
    rows: Counter[str] = Counter()
    for part in parts:
        step = len(part) // _ROWS_LOOKED_AT + 1
        stated = stated_units(part.take(np.arange(len(part)) % step == 0), part.table.unit)
        for unit, count in zip(stated.texts, np.bincount(stated.codes).tolist(), strict=False):
            is_other = plain(unit) != plain(model_unit) and unit and factor(unit, model_unit)
            rows[unit if is_other else model_unit] += count * step
    return rows.most_common(1)[0][0] if rows else model_unit
