"""Score a study's forecasts and their 90% bands against a site's truth."""

from pathlib import Path

import numpy as np
import pandas as pd

import gwcv
from untidy_sites.parts import TRUE_CHANGES, TRUTH

# Below these, a forecast of nothing is trivially right, and would swell the coverage.
_LEAST_CONCENTRATION, _LEAST_SHARE_OF_CHANGE = 10.0, 0.02
# This is two over the share of truths that a 90% band may miss.
_MISS_PENALTY = 20


def quantities(folder: Path) -> dict[str, pd.DataFrame]:
    """Give the true values of each quantity that a site scores, such as "head change"."""
    return {
        f"{variable}{suffix}": rows
        for name, suffix in ((TRUTH, ""), (TRUE_CHANGES, " change"))
        if name == TRUTH or (folder / name).exists()
        for variable, rows in pd.read_csv(folder / name).groupby("variable")
    }


def scores(results: gwcv.Results, folder: str | Path) -> pd.DataFrame:
    """Give the `rows`, `rms`, `interval_score` and `coverage` of each `quantity` at a site.

    A quantity with no rows worth scoring has NaN. A blank band counts as a miss.
    """
    found = []
    for quantity, truth in quantities(Path(folder)).items():
        is_change = quantity.endswith(" change")
        table = results.scenarios if is_change else results.forecast
        table = table[table["variable"] == truth["variable"].iloc[0]]
        if table.empty:
            raise ValueError(f"The results hold no forecast of {quantity}.")
        names = ["change", "change_lower", "change_upper"]
        names = names if is_change else ["value", "lower", "upper"]
        value, lower, upper = table[names].to_numpy(float).T
        true = _at_rows(truth, table)
        least = _LEAST_CONCENTRATION if quantity == "concentration" else -np.inf
        if is_change:
            # The largest is the truth's, so that a wild forecast cannot raise the threshold.
            least = _LEAST_SHARE_OF_CHANGE * np.abs(true).max()
        miss = np.maximum(lower - true, true - upper).clip(min=0)
        each = {
            "rms": (value - true) ** 2,
            "interval_score": upper - lower + _MISS_PENALTY * miss,
            "coverage": miss == 0,
        }
        scored = np.fmax(np.abs(true), np.abs(value)) > least
        means = pd.DataFrame(each)[scored].mean(skipna=False)
        means["rms"] **= 0.5
        found.append({"quantity": quantity, "rows": scored.sum(), **means})
    return pd.DataFrame(found)


def _at_rows(truth: pd.DataFrame, table: pd.DataFrame) -> np.ndarray:
    """Interpolate the truth in time, since the study chooses its own times to report."""
    values, times = np.empty(len(table)), table["time"].to_numpy()
    for well, rows in table.groupby("well").indices.items():
        own = truth[truth["well"] == well]
        values[rows] = np.interp(times[rows], own["time"], own["value"])
    return values
