"""Figures against time: the forecast at each well, and the folds."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from gwcv.report import drawing
from gwcv.report.drawing import BLUE, INK, RED, Plate
from gwcv.report.timeline import Timeline
from gwcv.results.reading import Results

_SHADES = {
    "training": "#E3EEF7",
    "sampled": "#E3EEF7",
    "test": "#FBE3CC",
    "hold-out": "#D9D9D9",
    "forecast": "#FAFAF2",
}
_ROLES = {"training": ("o", BLUE), "test": ("s", RED), "hold-out": ("D", INK)}
_REPORTED: dict[str, Any] = {"color": INK, "linewidth": 1.7, "zorder": 3}
_TRUTH: dict[str, Any] = {"color": "#555555", "linewidth": 1.5, "linestyle": ":", "zorder": 4}


def _sample_style(role: str, non_detect: bool) -> dict[str, Any]:
    marker, colour = _ROLES[role]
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


def _layers(results: Results, variable: str) -> list[tuple[str, pd.DataFrame, dict[str, Any]]]:
    """Everything drawn at the wells: its name in the key, its rows and its style."""
    curves, samples = results.candidate_curves, results.samples
    layers = [("Reported forecast", results.curve, _REPORTED), ("Truth", results.truth, _TRUTH)]
    for n, name in enumerate(results.candidates["name"]):
        layers.append((name, curves[curves["candidate"] == name], drawing.candidate_style(n)))
    for role in _ROLES:
        for kind, censored in (("sample", False), ("non-detect", True)):
            rows = samples[(samples["role"] == role) & (samples["non_detect"] == censored)]
            layers.append((f"{role.capitalize()} {kind}", rows, _sample_style(role, censored)))
    mine = [(name, rows[rows["variable"] == variable], style) for name, rows, style in layers]
    return [layer for layer in mine if len(layer[1])]


def _trace(panel: Axes, times: np.ndarray, values: np.ndarray, style: dict[str, Any]) -> None:
    # A steady model may have one time only, and a line through one point is invisible.
    lone: dict[str, Any] = {"marker": "_", "markersize": 18} if len(times) == 1 else {}
    panel.plot(times, values, rasterized=len(times) > 1000, **(lone | style))


def well_curves(results: Results) -> Iterator[Plate]:
    timeline = Timeline(results)
    periods = timeline.periods()
    end = max(results.curve["time"].max(), results.samples["time"].max())
    for variable in sorted({*results.curve["variable"], *results.samples["variable"]}):
        layers = _layers(results, variable)
        key: list[tuple[str, Artist]] = [(name, drawing.line(**style)) for name, _, style in layers]
        key += [
            (f"{name.capitalize()} period", Patch(fc=_SHADES[name], ec="#BBBBBB", lw=0.5))
            for name in periods
        ]
        series = [
            (rows.groupby("well").indices, timeline.place(rows["time"]), rows["value"].array, style)
            for _, rows, style in layers
        ]
        wells = [w for w in results.wells["well"] if any(w in found for found, *_ in series)]
        columns = 2 if len(wells) <= 4 else 3 if len(wells) <= 36 else 4
        done = 0
        for ending, page in drawing.pages(wells, columns * (columns + 1)):
            figure, axes = drawing.panels(
                len(page),
                columns,
                3.2 if len(wells) == 1 else {2: 2.2, 3: 1.6, 4: 1.3}[columns],
                key,
                x_label=timeline.label,
                y_label=drawing.with_unit(results, variable.capitalize(), variable),
            )
            for well, panel in zip(page, axes, strict=True):
                panel.set_title(drawing.shortened(well, 88 // columns), fontweight="bold")
                for name, span in periods.items():
                    panel.axvspan(*timeline.place(span), color=_SHADES[name], linewidth=0, zorder=0)
                for found, times, values, style in series:
                    if well in found:
                        _trace(panel, times[found[well]], np.asarray(values[found[well]]), style)
                timeline.mark(panel, 0, end)
                panel.locator_params("y" if timeline.start else "both", nbins=7 - columns)
            part = f", wells {done + 1} to {done + len(page)} of {len(wells)}" if ending else ""
            done += len(page)
            caption = f"{variable.capitalize()} at each well{part}."
            if len(page) > 1:
                caption += " Each panel has its own vertical scale."
            if any(style.get("marker") == "v" for *_, style in layers):
                caption += " Non-detects are drawn at their detection limit."
            yield Plate(f"forecast-{variable}{ending}", figure, caption)


def fold_spans(results: Results) -> Iterator[Plate]:
    timeline, folds = Timeline(results), results.folds
    periods = timeline.periods()
    if "training" not in periods:
        return
    key = [("Training", Patch(color=BLUE)), ("Test", Patch(color=RED))]
    if "hold-out" in periods:
        key.append(("Final hold-out", Patch(color=_SHADES["hold-out"])))
    height = min(0.3 * len(folds) + 0.1, 6)
    figure, (panel,) = drawing.panels(1, 1, height, key, x_label=timeline.label)
    rows = np.arange(len(folds))
    for kind, colour in (("train", BLUE), ("test", RED)):
        begin, end = (timeline.place(folds[f"{kind}_{edge}"]) for edge in ("from", "until"))
        # The edge keeps a single sampling round visible.
        panel.barh(rows, end - begin, 0.5, begin, color=colour, edgecolor=colour, linewidth=2)
    if "hold-out" in periods:
        panel.axvspan(*timeline.place(periods["hold-out"]), color=_SHADES["hold-out"], zorder=0)
    step = len(folds) // 30 + 1
    panel.set_yticks(rows[::step], folds["fold"][::step])
    panel.set_ylim(len(folds) - 0.4, -0.6)
    timeline.mark(panel, 0, results.samples["time"].max(), ticks=10)
    yield Plate("folds", figure, "The first to the last sample that each fold fits and tests.")
