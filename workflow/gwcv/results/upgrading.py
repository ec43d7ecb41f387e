"""Bring a results folder of gwcv 0.1.0 up to date as it is read. Its files are not changed.

That release had no lower limits, and did not look for dry wells or lost pumping.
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
