"""Bring an earlier version's results folder up to date as it is read. Its files are not changed.

Release 0.1.0 had no lower limits, and did not look for dry wells or lost pumping. Some folders of
0.2.0 also lack the shared errors, the suspect samples and the check of the bands.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from gwcv.forecast.uncertainty.assessment import BandSummary
from gwcv.forecast.uncertainty.limits import DRIES_FIRST, PASSES, WITHIN
from gwcv.results.columns import all_curves, curves_ahead
from gwcv.results.drying import DRY_WELL_COLUMNS, LOST_PUMPING_COLUMNS
from gwcv.results.summary import Summary
from gwcv.sentences import joined

_KEYS = ["scenario", "well", "variable"]
# The columns of the tables that have been added since.
ADDED_TABLES = {"dry_wells": DRY_WELL_COLUMNS, "lost_pumping": LOST_PUMPING_COLUMNS}
# The columns that came with the shared errors, and the values that mean there are none.
_ADDED_COLUMNS: dict[str, dict[str, float]] = {
    "noise": {
        "well_offset": 0.0,
        "round_shift": 0.0,
        "drift": 0.0,
        "drift_time": 0.0,
        "outliers": 0,
    },
    "samples": {"suspect": False},
}
_EARLIER_METHODS = "earlier_methods"


def has_earlier_methods(summary: Summary) -> bool:
    """Tell whether results took every error as independent, and each held input as exact."""
    return "held_out" not in summary["bands"] or _EARLIER_METHODS in summary["cautions"]


def with_added_columns(tables: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    return {name: own.assign(**_ADDED_COLUMNS.get(name, {})) for name, own in tables.items()}


def with_unchecked_bands(summary: Summary) -> Summary:
    caution = (
        "These results are from an earlier version of gwcv, which took every sample's error as "
        "independent and every uncalibrated input as exact, so any bands may be too narrow. A new "
        "run allows for both."
    )
    bands: BandSummary = {**summary["bands"], "held_out": {}}
    return {
        **summary,
        "cautions": summary["cautions"] | {_EARLIER_METHODS: caution},
        "bands": bands,
    }


def upgraded_summary(summary: Summary, answers: pd.DataFrame) -> Summary:
    cautions = summary["cautions"]
    if dry := answers.loc[answers["first_dry"].notna(), "well"].unique().tolist():
        cautions = cautions | {
            "dry_wells": f"These results are from gwcv 0.1.0, which did not record how far "
            f"{joined(dry)} fell on going dry, so a limit may be passed unseen. Run the study "
            "again."
        }
    bands: BandSummary = {**summary["bands"], "failed_members": {}, "stopped_members": {}}
    return {**summary, "cautions": cautions, "lower_limits": {}, "bands": bands}


def upgraded_answers(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Add the verdicts to the answers of 0.1.0, and withdraw the chance at a well that dries.

    That release counted a dry well as below its limit.
    """
    answers, curves = tables["answers"], all_curves(tables["curve"], tables["scenario_curves"])
    keys = pd.MultiIndex.from_frame(answers[_KEYS].fillna(""))
    ahead, dry = curves_ahead(curves, tables["samples"]), curves["value"].isna()
    first_dry = curves[dry & (curves["time"] > 0)].groupby(_KEYS)["time"].min().reindex(keys)
    highest = curves[ahead].groupby(_KEYS)["value"].max().reindex(keys).to_numpy()
    dries = keys.isin(pd.MultiIndex.from_frame(curves.loc[dry & ahead, _KEYS]))
    limit = answers["limit"].to_numpy()
    verdict = np.select([highest > limit, dries], [PASSES, DRIES_FIRST], WITHIN).astype(object)
    verdict[np.isnan(limit)] = np.nan
    chance = answers["chance"].mask(verdict == DRIES_FIRST)
    return answers.assign(
        first_dry=first_dry.to_numpy(),
        verdict=verdict,
        chance=chance,
        chance_lower=chance,
        chance_upper=chance,
    )
