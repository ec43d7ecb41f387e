"""Convert results from the model's units to those of the user's tables, before any is shown."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from typing import Any, cast

import numpy as np
import pandas as pd

from gwcv.results.reading import Results
from gwcv.results.summary import Summary, term_of

_CURVE = ("value", "lower", "upper", "change", "change_lower", "change_upper")
_EXTREMES = [
    f"{extreme}{span}{end}"
    for extreme, span, end in product(("peak", "lowest"), ("", "_ahead"), ("", "_lower", "_upper"))
]
# The columns of each table that are in the unit of their row's variable.
_AMOUNTS = {
    **dict.fromkeys(("forecast", "curve", "candidate_curves", "truth"), _CURVE),
    **dict.fromkeys(("scenarios", "scenario_curves", "candidate_scenarios"), _CURVE),
    **dict.fromkeys(("samples", "held_out"), ("value", "simulated")),
    "residuals": ("value", "simulated", "residual", "held_out", "held_out_residual"),
    "answers": ("limit", "lower_limit", *_EXTREMES),
    "statistics": ("mean_error", "mae", "rms"),
    "noise": ("absolute",),
}
_SHARED_NOISE = ["well_offset", "round_shift", "drift"]
# These keys of the summary, at any depth, hold an amount for each variable.
_BY_VARIABLE = ("limits", "lower_limits", "rms", "train_rms", "test_rms", "forecast_rms")


def in_users_units(results: Results) -> Results:
    """Return the results with every amount, and the summary's `units`, as the user's tables had."""
    terms = {name: term_of(results.summary, name) for name in results.summary.get("terms", {})}
    factors = {name: own.factor for name, own in terms.items() if own.factor != 1}
    summary = _scaled_summary(results.summary, factors)
    summary["units"] |= {name: own.unit for name, own in terms.items()}
    results = replace(results, summary=cast(Summary, summary))
    if not factors:
        return results

    def of_rows(table: pd.DataFrame) -> pd.Series:
        return table["variable"].map(factors).astype(float).fillna(1.0)

    tables = {
        name: _scaled(table := getattr(results, name), columns, of_rows(table))
        for name, columns in _AMOUNTS.items()
    }
    # The errors that samples share are shares of the value wherever the noise is relative.
    noise = tables["noise"]
    tables["noise"] = _scaled(noise, _SHARED_NOISE, of_rows(noise).where(noise["relative"] == 0, 1))
    for name in ("candidates", "rungs"):
        tables[name] = getattr(results, name)
        for variable, factor in factors.items():
            columns = [f"{kind}_rms_{variable}" for kind in ("train", "test", "forecast")]
            tables[name] = _scaled(tables[name], columns, factor)
    tables["budgets"] = _scaled(results.budgets, ("inflow", "outflow"), factors.get("flow", 1))
    tables["dry_wells"] = _scaled(results.dry_wells, ["level"], factors.get("head", 1))
    return replace(results, maps=_scaled_maps(results.maps, factors), **tables)


def _scaled(table: pd.DataFrame, columns: Any, factor: pd.Series | float) -> pd.DataFrame:
    return table.assign(**{name: table[name] * factor for name in columns if name in table})


def _scaled_summary(part: Any, factors: Mapping[str, float], key: str = "") -> Any:
    if isinstance(part, list):
        return [_scaled_summary(item, factors) for item in part]
    if not isinstance(part, dict):
        return part
    if key in _BY_VARIABLE and factors:
        return {name: value and value * factors.get(name, 1) for name, value in part.items()}
    return {name: _scaled_summary(item, factors, name) for name, item in part.items()}


def _scaled_maps(maps: dict[str, np.ndarray], factors: Mapping[str, float]) -> dict[str, Any]:
    fields = maps["fields"].copy()
    for field, name, kind in zip(fields, maps["field_variable"], maps["field_kind"], strict=True):
        if kind in ("value", "change"):
            field *= factors.get(name, 1)
    return maps | {"fields": fields}
