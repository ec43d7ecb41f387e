"""The type of summary.json, and how it is written and read. docs/results.md explains its keys."""

import json
import math
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import numpy as np

from gwcv.comparison.tables import Record
from gwcv.errors import InputError
from gwcv.forecast.uncertainty.assessment import BandSummary
from gwcv.site.protocol import Discrepancy
from gwcv.study.choices import CalibratorName, SimulatorName, simulator_in_words
from gwcv.study.schema import ForecastMethod, Scheme
from gwcv.study.variables import Term, spoken

FORMAT_VERSION = 1
_LONGEST_LIST = 1200


class ScenarioSummary(TypedDict):
    """A scenario's name, and the ways in which its stresses leave the range of the record."""

    name: str
    unseen_stresses: list[str]


class HoldOutSummary(TypedDict):
    """The forecast's score on the final hold-out. `uses` counts the different forecasts tried."""

    samples: int
    rms: dict[str, float]
    r2: dict[str, float]
    loss: float
    uses: int


class RealRuns(TypedDict):
    """The real programs' runs that were `made`, less any that an earlier command had cached."""

    made: int
    budget: int | None
    given_up: list[str]


class SetupSummary(TypedDict):
    """What only a PEST setup has: its named `forecasts`, its `groups`, and those with no times."""

    forecasts: list[str]
    groups: list[str]
    timeless: list[str]


class ReportSummary(TypedDict):
    """The study's [report] table, with its `wells` as the results spell them."""

    title: str
    author: str
    wells: list[str]


class Summary(TypedDict):
    """The contents of summary.json. A number that was NaN or infinite is read back as None."""

    format_version: int
    gwcv_version: str
    selected: str
    headline: str
    cautions: dict[str, str]
    simulator: SimulatorName
    simulator_reason: str
    calibrator: CalibratorName
    scheme: Scheme
    synthetic: bool
    robust: bool
    forecast_method: ForecastMethod
    final_fold: str
    forecast_rms: dict[str, float]
    start: str | None
    units: dict[str, str]
    bands: BandSummary
    reported: list[str]
    unseen_stresses: list[str]
    steady: bool
    limits: dict[str, float]
    lower_limits: dict[str, float]
    scenarios: list[ScenarioSummary]
    left_out: list[str]
    candidates: list[Record]
    rungs: list[Record]
    dropped: NotRequired[list[Record]]
    yardsticks: list[Record]
    other_choices: dict[str, str]
    failed_candidates: dict[str, str]
    hold_out: HoldOutSummary | None
    program_check: dict[str, Discrepancy]
    # Earlier versions fail on an unknown run in `program_check`, so the scenarios stand apart.
    scenario_checks: NotRequired[dict[str, Discrepancy]]
    real_runs: NotRequired[RealRuns]
    pest: NotRequired[SetupSummary]
    warnings: NotRequired[list[Record]]
    terms: NotRequired[dict[str, Record]]
    report: NotRequired[ReportSummary]


def term_of(summary: Summary, variable: str) -> Term:
    """Return the user's name and unit for a variable, or else gwcv's name and the model's unit."""
    if "pest" in summary:
        return Term(spoken(variable))
    own = summary.get("terms", {}).get(variable)
    return Term(**own) if own else Term(spoken(variable), summary["units"].get(variable, ""))


def real_runs_in_words(summary: Summary) -> str:
    """Say how many real runs were made, and how that compares with any budget."""
    if not (runs := summary.get("real_runs")) or (runs["budget"] is None and not runs["made"]):
        return ""
    text = f"The real programs made {runs['made']:,} new run{'s' * (runs['made'] != 1)}"
    if runs["budget"] is None:
        return f"{text}."
    text += f", of a budget of {runs['budget']:,}"
    text += "." if runs["given_up"] else ", and nothing was given up."
    if summary["simulator"] != "modflow":
        text += (
            f" The fits ran on {simulator_in_words(summary['simulator'])}, which no budget limits."
        )
    return text


def later_cautions(summary: Summary) -> dict[str, str]:
    """Return the cautions to show after the headline, with a long list of samples cut short."""
    found = {k: text for k, text in summary["cautions"].items() if text not in summary["headline"]}
    if samples := found.get("suspect_samples"):
        rest = " and more, which samples.csv marks as suspect."
        found["suspect_samples"] = textwrap.shorten(samples, _LONGEST_LIST, placeholder=rest)
    return found


def _plain(value: Any) -> Any:
    """Convert a value for JSON, which has no NaN or infinity and knows nothing of NumPy."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_summary(folder: Path, summary: Summary) -> None:
    (folder / "summary.json").write_text(json.dumps(_plain(summary), indent=1) + "\n", "utf-8")


def read_summary(folder: Path) -> Summary:
    try:
        summary = json.loads((folder / "summary.json").read_text("utf-8"))
        version = summary["format_version"]
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(
            f"{folder} holds no readable summary.json. Name a folder that `gwcv run` finished."
        ) from None
    if version != FORMAT_VERSION:
        raise InputError(
            f"{folder} has results format {version}; this gwcv reads {FORMAT_VERSION}. Upgrade "
            "gwcv."
        )
    return summary
