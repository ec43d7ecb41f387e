"""A variable as the reader sees it: its name, its unit, and how many figures it deserves."""

import math

import numpy as np
import pandas as pd

from gwcv.report.cells import Cell, fixed, number, span
from gwcv.report.drawing.figures import with_unit
from gwcv.results.reading import Results
from gwcv.study.variables import VARIABLES, dimension, spoken


class Variable:
    def __init__(self, results: Results, name: str) -> None:
        self.name, self.words = name, spoken(name)
        # An analyte keeps its own capitals.
        self.title = self.words.capitalize() if name in VARIABLES else self.words
        self.unit = results.summary["units"].get(name, "")
        self.label = with_unit(results, self.title, name)
        self.limit = results.summary["limits"].get(name)
        self.lower_limit = results.summary["lower_limits"].get(name)
        self.limits = [limit for limit in (self.limit, self.lower_limit) if limit is not None]
        self.is_solute = dimension(name) == "concentration"
        # Whether a client asks how high it gets, and not where it ends.
        self.peaks = self.is_solute or name == "drawdown" or self.limit is not None
        # What it is called when a sample gives only an upper bound, and where that is drawn.
        self.censored = "dry reading" if name == "head" else "non-detect"
        bound = "the highest level that they allow" if name == "head" else "their detection limit"
        self.censored_note = f" {self.censored.capitalize()}s are drawn at {bound}."
        self.place = "gauge" if dimension(name) in ("flow", "mass") or name == "stage" else "well"
        self.slug = slug(results, name)
        sizes = [self.of(t)["value"].abs().max() for t in (results.curve, results.scenario_curves)]
        self._largest = np.nan_to_num(sizes).max() or 1.0
        # The least that an axis may span.
        self.least_range = 0.01 if dimension(name) == "length" else 1e-4 * self._largest

    def of(self, table: pd.DataFrame) -> pd.DataFrame:
        return table[table["variable"] == self.name]

    def cell(self, value: float) -> Cell:
        if dimension(self.name) == "length":
            return fixed(value, ",.2f" if self._largest >= 1 else ".3f")
        # Far below the largest value, figures would show only the solver's rounding.
        places = 6 - math.floor(math.log10(self._largest))
        return Cell(number(round(value, places)), value)

    def band(self, lower: float, upper: float) -> Cell:
        """Write a band as a table cell. It is open at one end where the well dries."""
        if pd.isna(lower) != pd.isna(upper):
            words, end = ("at least", lower) if pd.isna(upper) else ("at most", upper)
            return Cell(
                f"{words} {self.cell(end)}", *self.cell(lower).values, *self.cell(upper).values
            )
        return span(self.cell(lower), self.cell(upper))

    @property
    def passing_words(self) -> str:
        """Say what passing the limits means, such as "exceed 4 m" or "fall below 12 m"."""
        sides = {"exceed": self.limit, "fall below": self.lower_limit}
        return " or ".join(
            f"{verb} {limit:g} {self.unit}".strip()
            for verb, limit in sides.items()
            if limit is not None
        )

    def amount(self, value: float) -> str:
        return f"{self.cell(value)} {self.unit}".strip()


def slug(results: Results, name: str) -> str:
    """Safe in a file's name: a species goes by its number."""
    if name in VARIABLES:
        return name
    species = [
        v for v in results.summary["units"] if v not in (*VARIABLES, "time", "length", "map")
    ]
    return f"solute-{species.index(name) + 1}"


def reported(results: Results) -> list[Variable]:
    """The forecast's variables, with the one that a client would ask about first."""
    found = [Variable(results, name) for name in results.summary["reported"]]
    return sorted(found, key=lambda v: (not v.limits, not v.is_solute, not v.peaks))


def sampled(results: Results) -> list[Variable]:
    return [Variable(results, name) for name in sorted(results.samples["variable"].unique())]
