"""How the report names and formats each variable, and finds its rows in the results."""

import math
from typing import Any

import numpy as np
import pandas as pd

from gwcv.noise.residuals import Noise
from gwcv.report.formatting import NONE, Cell, fixed, number, span
from gwcv.results.reading import Results
from gwcv.results.summary import term_of
from gwcv.study.variables import VARIABLES, removal_of, spoken, variables_with

# A PEST setup may have hundreds of observation groups.
_MOST_GROUPS = 8


class ShownVariable:
    """A variable as the report shows it, with its names, unit, limits and precision."""

    def __init__(self, results: Results, name: str) -> None:
        units, setup = results.summary["units"], results.summary.get("pest")
        self.name, self.words = name, named(results, name)
        # An analyte keeps its own capitals, and so does a PEST setup's observation group.
        is_ours = name in VARIABLES and not setup and self.words == spoken(name)
        self.title = self.words.capitalize() if is_ours else self.words
        solutes = [v for v in units if removal_of(v) in units]
        self.dimension = "unknown" if setup else variables_with(solutes)[name].dimension
        self.unit = "" if setup else units.get(name, "")
        self._is_converted = term_of(results.summary, name).factor != 1
        self.is_timeless = bool(setup and name in setup["timeless"])
        self.label = self.with_unit(self.title)
        self.limit = results.summary["limits"].get(name)
        self.lower_limit = results.summary["lower_limits"].get(name)
        self.limits = [limit for limit in (self.limit, self.lower_limit) if limit is not None]
        self.is_solute = self.dimension == "concentration"
        # An amount is greater or less than another, and a level is higher or lower.
        self.is_amount = self.dimension in ("flow", "mass") or name == "drawdown"
        # For these variables a client asks for the peak, and for the others the final value.
        self.peaks = self.is_solute or name == "drawdown" or self.limit is not None
        # A censored sample gives only an upper bound. Captions name it and say where it is drawn.
        self.censored = "dry reading" if name == "head" else "non-detect"
        bound = "the highest level that they allow" if name == "head" else "their detection limit"
        self.censored_note = f" {self.censored.capitalize()}s are drawn at {bound}."
        if setup:
            self.censored, self.censored_note = "bound", " An inequality is drawn at its bound."
        self.has_suspects = bool(self.of(results.samples)["suspect"].any())
        self.place = "gauge" if self.dimension in ("flow", "mass") or name == "stage" else "well"
        # A species goes by its number in file names, since its own name may not be safe there.
        species = [v for v in units if v not in (*VARIABLES, "time", "length", "map")]
        if setup:
            self.place, self.slug = "place", f"group-{setup['groups'].index(name) + 1}"
        else:
            self.slug = name if name in VARIABLES else f"solute-{species.index(name) + 1}"
        curves = results.curve, results.scenario_curves
        sizes = [t.loc[t["variable"] == name, "value"].abs().max() for t in curves]
        self._largest = np.nan_to_num(sizes).max() or 1.0
        # An axis spans at least this much, so that it does not magnify rounding errors. A
        # change that is far smaller still counts as none.
        self.least_range = 0.01 if self.dimension == "length" else 1e-4 * self._largest
        self.least_change = self.least_range / 20

    def of(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the table's rows for this variable."""
        return table[table["variable"] == self.name]

    def whole_noise(self, noise: pd.DataFrame) -> tuple[float, float]:
        """Return a sample's absolute and relative noise in the last fit, with the shared parts."""
        parts = ["absolute", "relative", "well_offset", "round_shift", "drift"]
        return Noise(*self.of(noise).iloc[-1][parts]).total

    def largest_changes(self, scenarios: pd.DataFrame) -> pd.DataFrame:
        """Return the row of each well's largest change, with the most changed well first.

        Where a well has equal changes, the last of them is taken.
        """
        rows = self.of(scenarios).dropna(subset="change").iloc[::-1]
        return rows.iloc[np.argsort(-rows["change"].abs(), kind="stable")].drop_duplicates("well")

    def with_unit(self, label: str) -> str:
        return f"{label} ({self.unit})" if self.unit else label

    def cell(self, value: float) -> Cell:
        """Format a value to the precision that this variable deserves."""
        if pd.isna(value):
            return Cell(NONE, None)
        if self.dimension == "length":
            return fixed(value, ",.2f" if self._largest >= 1 else ".3f")
        if self.dimension == "unknown":
            # It may be a level far above its datum, whose last figures are those that matter.
            rounded = round(value, 6 - math.floor(math.log10(self._largest)))
            return Cell(f"{rounded:z,.5g}", value) if abs(value) < 1e4 else number(value)
        # Far below the largest value, figures would show only the solver's rounding.
        places = 6 - math.floor(math.log10(self._largest))
        return Cell(number(round(value, places)), value)

    def band(self, lower: float, upper: float) -> Cell:
        """Format a band as a table cell. It is open at one end where the well dries."""
        band = span(self.cell(lower), self.cell(upper))
        if pd.isna(lower) != pd.isna(upper):
            words, end = ("at least", lower) if pd.isna(upper) else ("at most", upper)
            return Cell(f"{words} {self.cell(end)}", *band.values)
        return band

    def with_band(self, row: pd.Series, column: str = "value", unit: bool = False) -> Cell:
        """Format a row's value with any band in brackets, such as "3.1 m (2.0 to 4.4)"."""
        cell, *ends = (self.cell(row.get(name)) for name in band_columns(column))
        text = f"{cell} {self.unit}".strip() if unit and cell != NONE else cell
        if row.get("dries"):
            # It goes further than its last value shows.
            return Cell("goes dry", None, None, None)
        if NONE not in (cell, *ends):
            text = f"{text} ({' to '.join(ends)})"
        return Cell(text, *(own.values[0] for own in (cell, *ends)))

    def in_sentence(self, row: pd.Series, column: str = "value") -> str:
        """Format a row's value with its unit, and with its band if it has one."""
        value, *ends = (self.cell(row.get(name)) for name in band_columns(column))
        band = "" if NONE in ends or {value} == {*ends} else f" (90% band {' to '.join(ends)})"
        return f"{value} {self.unit}".strip() + band

    def exactly(self, value: Any) -> str:
        """Format a limit with its unit, without the false precision that a conversion adds."""
        is_typed = not self._is_converted or math.isclose(float(f"{value:.6g}"), value)
        return f"{f'{value:,.6g}' if is_typed else self.cell(value)} {self.unit}".strip()

    @property
    def passing_words(self) -> str:
        """The words for passing the limits, such as "exceed 4 m" or "fall below 12 m"."""
        sides = {"exceed": self.limit, "fall below": self.lower_limit}
        return " or ".join(
            f"{verb} {self.exactly(limit)}" for verb, limit in sides.items() if limit is not None
        )


def named(results: Results, variable: str) -> str:
    """Return the user's name for a variable, such as the analyte's for "concentration"."""
    return term_of(results.summary, variable).name


def reported(results: Results) -> list[ShownVariable]:
    """Return the forecast's variables, starting with the one that matters most to a client."""
    summary = results.summary
    names = summary["reported"]
    if "pest" in summary:
        limited = [*summary["limits"], *summary["lower_limits"]]
        names = list(dict.fromkeys([*limited, *names[:_MOST_GROUPS]]))
    found = [ShownVariable(results, name) for name in names]
    return sorted(found, key=lambda v: (not v.limits, not v.is_solute, not v.peaks))


def chosen_record(results: Results) -> dict[str, Any]:
    """Return the chosen candidate's scores, as the summary holds them."""
    return next(own for own in results.summary["candidates"] if own["name"] == results.selected)


def sampled(results: Results) -> list[ShownVariable]:
    """Return the variables that have samples, in order of name."""
    names = results.samples["variable"].unique().tolist()
    if "pest" in results.summary:
        shares = chosen_record(results)["train_share"]
        names = sorted(names, key=lambda name: -shares.get(name, 0))[:_MOST_GROUPS]
    return [ShownVariable(results, name) for name in sorted(names)]


def disagreements(results: Results) -> list[str]:
    """Return the cautions that say that the model is plainly at odds with its samples."""
    cautions = results.summary["cautions"]
    return [cautions[key] for key in ("contradiction", "bias") if key in cautions]


def in_scenario(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Return the table's rows for one scenario. A blank name means the base forecast."""
    return table[table["scenario"] == name if name else table["scenario"].isna()]


def band_columns(column: str) -> list[str]:
    """Return the name of a column of values, and the names of its band's lower and upper ends."""
    prefix = "" if column == "value" else f"{column}_"
    return [column, f"{prefix}lower", f"{prefix}upper"]
