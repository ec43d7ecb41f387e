"""Lay out values at probes as the columns of a table."""

from typing import TYPE_CHECKING

import numpy as np

from gwcv.simulators.probes import Probes
from gwcv.site.protocol import StudySite
from gwcv.spreadsheet import Columns
from gwcv.study.calendar import Calendar

if TYPE_CHECKING:
    import pandas as pd


def dates(calendar: Calendar, times: np.ndarray) -> np.ndarray:
    """Write model times as dates, and NaN as a blank."""
    seconds = np.round(np.nan_to_num(times) * calendar.seconds).astype("timedelta64[s]")
    moments = np.datetime64(calendar.origin, "s") + seconds
    whole_days = (moments == moments.astype("datetime64[D]")).all()
    return np.where(np.isnan(times), "", np.datetime_as_string(moments, "D" if whole_days else "s"))


def all_curves(base: "pd.DataFrame", scenarios: "pd.DataFrame") -> "pd.DataFrame":
    """Join the base forecast's curves, under a blank scenario name, to the scenarios' curves."""
    # pandas is slow to import, and writing results does not need it.
    import pandas as pd

    parts = base.assign(scenario=""), scenarios
    return pd.concat([part for part in parts if len(part)], ignore_index=True)


def curves_ahead(curves: "pd.DataFrame", samples: "pd.DataFrame") -> "pd.Series":
    """Mark the rows of the curves that come after the last sample, or else at their end."""
    end = curves.groupby("scenario", observed=True)["time"].transform("max")
    return (curves["time"] > samples["time"].max()) | (curves["time"] == end)


def at_probes(
    site: StudySite,
    rows: np.ndarray,
    values: np.ndarray | dict[str, np.ndarray],
    probes: Probes | None = None,
    **labels: str,
) -> Columns:
    """Return the columns well, time, variable and value of some rows, after any labels.

    Each array of `values` has an entry for every probe. The probes are by default the base
    forecast's.
    """
    calendar, probes = site.calendar, probes or site.probes
    columns = {key: np.full(len(rows), label) for key, label in labels.items()} | {
        "well": probes.well_names[probes.well[rows]],
        "time": probes.time[rows],
        "variable": probes.variable[rows],
    }
    named = values if isinstance(values, dict) else {"value": values}
    columns |= {name: column[rows] for name, column in named.items()}
    if calendar.origin:
        has_time = site.named.has_time[rows] if site.named else True
        columns["date"] = dates(calendar, np.where(has_time, probes.time[rows], np.nan))
    return columns | ({"observation": site.named.names[rows]} if site.named else {})
