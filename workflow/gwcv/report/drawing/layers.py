"""The lines, bands and samples that are drawn at a well, in any figure against time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from gwcv.report.drawing import figures
from gwcv.report.drawing.figures import GREY, INK, RED, KeyEntry
from gwcv.report.timeline import Timeline
from gwcv.report.variables import ShownVariable, band_columns

REPORTED: dict[str, Any] = {"color": INK, "linewidth": 1.7, "zorder": 3}
BAND: dict[str, Any] = {"facecolor": GREY, "alpha": 0.3, "linewidth": 0, "zorder": 1}
LIMIT: dict[str, Any] = {"color": RED, "linewidth": 0.9, "linestyle": (0, (5, 2)), "zorder": 2}
DRY: dict[str, Any] = {"linestyle": "", "marker": "x", "markersize": 3.5, "zorder": 4}


@dataclass(frozen=True)
class PlotLayer:
    """One thing to draw at every well: the rows' values, or their band from lower to upper.

    The rows make several lines if `one_line_each` names a column that tells them apart.
    """

    name: str
    rows: pd.DataFrame
    style: dict[str, Any]
    band: bool = False
    one_line_each: str = ""

    @property
    def in_key(self) -> KeyEntry:
        """The layer's entry in the legend."""
        return self.name, Patch(**self.style) if self.band else self.style

    @property
    def is_suspect(self) -> bool:
        """Whether these are suspect samples, which are drawn once the panel's range is set."""
        return self.style is figures.SUSPECT

    def draw(self, panel: Axes, well: str, timeline: Timeline) -> None:
        if well not in self.by_well:
            return
        rows = self.rows.iloc[self.by_well[well]]
        times, dense = timeline.place(rows["time"]), len(rows) > 1000
        # A steady model may have one time only, and a line through one point is invisible.
        if self.is_suspect:
            figures.draw_suspects(panel, times, rows["value"])
        elif self.band and len(rows) == 1:
            ends = rows["lower"], rows["upper"]
            panel.vlines(times, *ends, self.style["facecolor"], lw=14, alpha=self.style["alpha"])
        elif self.band:
            panel.fill_between(times, rows["lower"], rows["upper"], rasterized=dense, **self.style)
        else:
            lone: dict[str, Any] = {"marker": "_", "markersize": 18} if len(rows) == 1 else {}
            x, y = times, rows["value"].to_numpy(float)
            if self.one_line_each:
                # A gap between one line and the next draws them all as quickly as one.
                starts = np.flatnonzero(~rows[self.one_line_each].duplicated())
                x, y = np.insert(x, starts, np.nan), np.insert(y, starts, np.nan)
            panel.plot(x, y, rasterized=dense, **(lone | self.style))
            if self.has_dry_spells and (dry := rows["dry"].to_numpy()).any():
                # The marks go along the panel's edge on the side that means a lower water level.
                height = 0.04 if rows["variable"].iloc[0] in ("head", "head_change") else 0.96
                edge = {"transform": panel.get_xaxis_transform(), "color": self.style["color"]}
                panel.plot(times[dry], np.full(dry.sum(), height), scaley=False, **DRY, **edge)

    @cached_property
    def has_dry_spells(self) -> bool:
        return "dry" in self.rows and bool(self.rows["dry"].any())

    @cached_property
    def by_well(self) -> dict[str, np.ndarray]:
        """The positions of each well's rows."""
        return self.rows.groupby("well").indices


def with_dry(rows: pd.DataFrame) -> pd.DataFrame:
    """Add the column `dry`, which makes a figure mark the times when a well has no value."""
    return rows.assign(dry=rows["value"].isna())


def line_and_band(name: str, rows: pd.DataFrame, style: dict[str, Any]) -> list[PlotLayer]:
    """Return the layers for a line and for its band, if it has one.

    The reported forecast's band is grey and in the legend. Other bands take their line's colour.
    """
    layers = [PlotLayer(name, rows, style)]
    if "lower" in rows:
        own = {} if style is REPORTED else {"facecolor": style["color"], "alpha": 0.2}
        layers.append(PlotLayer("" if own else "90% band", rows, BAND | own, band=True))
    return layers


def set_range(panel: Axes, variable: ShownVariable, limits: Sequence[float]) -> None:
    """Set a panel's range, and draw each limit unless it would flatten the curves.

    The range is never so small that it magnifies rounding errors.
    """
    low, high = panel.dataLim.intervaly
    if not np.isfinite(high):
        return
    least = variable.least_range
    if high - low < least:
        middle = max((low + high) / 2, 0.45 * least if low >= 0 else -np.inf)
        panel.set_ylim(middle - least / 2, middle + least / 2)
    for limit in limits:
        if low - 10 * (high - low) <= limit <= high + 10 * (high - low):
            panel.axhline(limit, **LIMIT)


def as_changes(rows: pd.DataFrame) -> pd.DataFrame:
    """Put a scenario's changes, and their band, in place of its values."""
    names = zip(band_columns("value"), band_columns("change"), strict=True)
    return rows.assign(**{new: rows[old] for new, old in names if old in rows})
