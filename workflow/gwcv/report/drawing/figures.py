"""What every figure shares: colours, styles, a grid of panels with fixed margins, and labels."""

import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, PINK = "#0072B2", "#E69F00", "#009E73", "#CC79A7"
SKY, RED, INK, GREY = "#56B4E9", "#D55E00", "#1B1B1B", "#767676"
_CANDIDATE_COLOURS = (ORANGE, SKY, GREEN, PINK, BLUE, RED)
_CANDIDATE_DASHES = ("-", "--", "-.")
ROLES = {"training": ("o", BLUE), "test": ("s", RED), "hold-out": ("D", INK)}
SUSPECT: dict[str, Any] = {
    "linestyle": "",
    "marker": "*",
    "markersize": 9,
    "color": "#F0E442",
    "markeredgecolor": INK,
    "markeredgewidth": 0.6,
    "zorder": 6,
}
SUSPECT_NOTE = " A star is a suspect sample, drawn at the panel's edge if it lies beyond."

# Sizes are in inches. Fixed margins draw several times faster than matplotlib's layout engines.
WIDTH = 9.0
_LEFT, _RIGHT, _TITLE, _TICKS, _LABEL, _KEY_ROW = 0.8, 0.2, 0.3, 0.28, 0.25, 0.2

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.titlepad": 4,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-5, 8),
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "lines.markersize": 4.5,
    "legend.frameon": False,
    "legend.handlelength": 1.7,
    "legend.handletextpad": 0.6,
    "savefig.dpi": 130,
    "svg.fonttype": "none",
    "svg.hashsalt": "gwcv",
}

T = TypeVar("T")
# A legend's entry is a name with a patch, or with the style of a line or marker.
KeyEntry = tuple[str, Patch | dict[str, Any]]


@dataclass(frozen=True)
class Plate:
    """A figure with its caption. `name` becomes its file name, so it never holds a user's text."""

    name: str
    figure: Figure
    caption: str


@contextmanager
def report_style() -> Iterator[None]:
    """Draw in the report's style whatever the user's matplotlib settings, then restore those."""
    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()
        mpl.rcParams.update(_STYLE)
        # The page shows the SVG files, whose text the browser sets in its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def panels(
    count: int,
    columns: int,
    height: float,
    key: Sequence[KeyEntry] = (),
    *,
    x_label: str = "",
    y_label: str = "",
    gap: float = 0.6,
    foot: float = 0.0,
    left: float = _LEFT,
    right: float = _RIGHT,
    across: float = WIDTH,
    head: float = _TITLE,
) -> tuple[Figure, list[Axes]]:
    """Return a figure and its grid of empty panels, under one legend that is made from `key`.

    Sizes are in inches. Each panel is `height` tall, with `gap` between columns. Each row has
    `head` spare above it and `foot` below. The whole figure is `across` wide.
    """
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    names = [shortened(name, 48) for name, _ in key]
    key_columns = _key_columns(names, across)
    legend_height = math.ceil(len(key) / key_columns) * _KEY_ROW + 0.1
    pitch = head + height + _TICKS + foot
    total = legend_height + rows * pitch + (_LABEL if x_label else 0)
    width = (across - left - right - gap * (columns - 1)) / columns
    figure = Figure(figsize=(across, total))
    axes = []
    for n in range(count):
        row, column = divmod(n, columns)
        west, top = left + column * (width + gap), legend_height + row * pitch + head
        box = (west / across, 1 - (top + height) / total, width / across, height / total)
        axes.append(panel := figure.add_axes(box))
        panel.locator_params(nbins=4)
        if column == 0:
            panel.set_ylabel(y_label)
        if n >= count - columns:
            panel.set_xlabel(x_label)
    if key:
        handles = [mark if isinstance(mark, Patch) else Line2D([], [], **mark) for _, mark in key]
        looks: dict[str, Any] = {"ncols": key_columns, "borderaxespad": 0.1, "columnspacing": 1.2}
        legend = figure.legend(handles, ["-"] * len(key), loc="upper center", **looks)
        # The labels are set last, as older matplotlib drops one that starts with an underscore.
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set_text(name)
    return figure, axes


def _key_columns(names: Sequence[str], across: float) -> int:
    """Return the most columns, up to five, in which a legend of these names fits the width."""
    for count in range(min(len(names), 5), 1, -1):
        lengths = np.array_split([len(name) for name in names], count)
        if sum(0.5 + 0.066 * column.max() for column in lengths) <= across:
            return count
    return 1


def candidate_style(n: int) -> dict[str, Any]:
    dash, colour = divmod(n, len(_CANDIDATE_COLOURS))
    return {
        "color": _CANDIDATE_COLOURS[colour],
        "linestyle": _CANDIDATE_DASHES[dash % len(_CANDIDATE_DASHES)],
        "linewidth": 1.1,
    }


def scenario_style(n: int) -> dict[str, Any]:
    colours = BLUE, PINK, GREEN, ORANGE, SKY
    dash = (*_CANDIDATE_DASHES[1:], ":")[n % 3]
    return {"color": colours[n % len(colours)], "linestyle": dash, "linewidth": 1.6, "zorder": 4}


def sample_style(role: str, non_detect: bool) -> dict[str, Any]:
    marker, colour = ROLES[role]
    return {
        "linestyle": "",
        "marker": "v" if non_detect else marker,
        "markersize": 5 if non_detect else 3.4,
        "color": colour,
        "markerfacecolor": "white" if non_detect else colour,
        "markeredgecolor": colour if non_detect else "white",
        "markeredgewidth": 0.8 if non_detect else 0.3,
        "zorder": 5,
    }


def draw_suspects(panel: Axes, x: Any, y: Any) -> None:
    """Mark suspect samples on a finished panel, whose range a typo must not set."""
    x, y = np.clip(x, *panel.get_xlim()), np.clip(y, *panel.get_ylim())
    panel.set_autoscale_on(False)
    panel.plot(x, y, clip_on=False, **SUSPECT)


def log_ticks(axis: Axis, low: float, high: float) -> None:
    """Label a log axis with plain numbers, spaced to suit its range."""
    decades = math.log10(high / low)
    if decades < 0.8:
        axis.set_major_locator(MaxNLocator(4))
    else:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 2.5 else (1,), numticks=9))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))


def log_scale_if_wide(panel: Axes, axis: str, low: float, high: float) -> None:
    """Give the axis "x" or "y" a log scale if its values are positive and span over eightfold."""
    if low > 0 and high > 8 * low:
        panel.set(**{f"{axis}scale": "log"})
        log_ticks(getattr(panel, f"{axis}axis"), low, high)


def shortened(text: str, most: int) -> str:
    """Shorten text by cutting out its middle, since long names tend to differ at their ends."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def wrapped(text: str, width: int) -> str:
    """Wrap text onto at most three lines, shortening it if need be."""
    return textwrap.fill(shortened(text, 3 * width - 4), width, max_lines=3, placeholder="…")


def pages(items: Sequence[T], size: int) -> Iterator[tuple[str, Sequence[T]]]:
    """Split items into pages, and yield each page's file name ending and its items."""
    for n, first in enumerate(range(0, len(items), size), 1):
        yield (f"-{n:02d}" if len(items) > size else ""), items[first : first + size]
