"""Plots and maps of the chosen candidate's residuals."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.ticker import NullLocator, StrMethodFormatter

from gwcv.report.drawing import figures
from gwcv.report.drawing.figures import GREY, INK, Plate
from gwcv.report.drawing.maps import colour_bar, map_panels
from gwcv.report.drawing.plan_view import PlanView, has_map
from gwcv.report.timeline import Timeline
from gwcv.report.variables import ShownVariable, sampled
from gwcv.results.reading import Results

_PANELS = ("value", "simulated"), ("simulated", "residual"), ("time", "residual")
_AXIS_WORDS = {"value": "Observed", "simulated": "Simulated", "residual": "Residual"}


def _fitted_and_held_out(results: Results, variable: ShownVariable) -> dict[str, pd.DataFrame]:
    """Return the fitted samples and the held-out ones, less the suspect and the dry."""
    rows = variable.of(results.residuals[~results.samples["suspect"]])
    held_out = rows.assign(simulated=rows["held_out"], residual=rows["held_out_residual"])
    kinds = {"Fitted": rows[rows["fitted"]], "Held out": held_out}
    wet = {name: own.dropna(subset="simulated") for name, own in kinds.items()}
    return {name: own for name, own in wet.items() if len(own)}


def _use_log_scale(panel: Axes, axes: str, linear_below: float, high: float) -> None:
    """Give the named axes a log scale that turns linear near zero."""
    decades = np.arange(np.ceil(np.log10(linear_below)), np.log10(high))
    for name in axes:
        getattr(panel, f"set_{name}scale")("symlog", linthresh=10 ** decades[0], linscale=0.7)
        axis = getattr(panel, f"{name}axis")
        axis.set_ticks([0, *10 ** decades[:: len(decades) // 6 + 1]])
        axis.set_major_formatter(StrMethodFormatter("{x:g}"))
        panel.set(**{f"{name}lim": (-0.1 * 10 ** decades[0], 1.3 * high)})
        axis.set_minor_locator(NullLocator())


def plots(results: Results) -> Iterator[Plate]:
    timeline = Timeline(results)
    for variable in sampled(results):
        layers = []
        for name, rows in _fitted_and_held_out(results, variable).items():
            for censored, own in rows.groupby("non_detect"):
                style = figures.sample_style("training" if name == "Fitted" else "test", censored)
                label = f"{name}, {variable.censored}" if censored else name
                layers.append((label, own.assign(time=timeline.place(own["time"])), style))
        if not layers:
            continue
        key = [(name, style) for name, _, style in layers]
        key += [("Suspect", figures.SUSPECT)] if variable.has_suspects else []
        times = variable.of(results.samples)["time"]
        count, height = (3, 2.1) if times.nunique() > 1 else (2, 3.2)
        figure, axes = figures.panels(count, 3, height, key, gap=0.85, foot=0.25)
        labels = {name: variable.with_unit(word) for name, word in _AXIS_WORDS.items()}
        labels["time"] = timeline.label
        for panel, (x, y) in zip(axes, _PANELS, strict=False):
            panel.set(xlabel=labels[x], ylabel=labels[y])
            for _, rows, style in layers:
                panel.plot(rows[x], rows[y], rasterized=len(rows) > 300, **style)
        for panel in axes[1:]:
            panel.axhline(0, color=GREY, linewidth=0.8)
        corners = axes[0].dataLim.get_points()
        low, high = corners.min(), corners.max()
        axes[0].plot([low, high], [low, high], color=GREY, linewidth=0.8)
        caption = f"{variable.title}: simulated against observed, with the 1:1 line, and residuals "
        caption += "(simulated minus observed)."
        absolute, relative = variable.whole_noise(results.noise)
        if variable.is_solute and 30 * absolute < relative * high:
            for panel, names in zip(axes, ("xy", "x"), strict=False):
                _use_log_scale(panel, names, absolute / relative, high)
            caption += " Concentrations are on a log scale, which turns linear near zero."
        if count == 3:
            timeline.mark(axes[2], times.min(), times.max())
        if any(variable.censored in name for name, *_ in layers):
            caption += variable.censored_note
        if variable.has_suspects:
            rows = variable.of(results.residuals[results.samples["suspect"]])
            rows = rows.assign(time=timeline.place(rows["time"]))
            for panel, (x, y) in zip(axes, _PANELS, strict=False):
                figures.draw_suspects(panel, rows[x], rows[y])
            caption += figures.SUSPECT_NOTE
        yield Plate(f"residuals-{variable.slug}", figure, caption)


def residual_maps(results: Results) -> Iterator[Plate]:
    if not has_map(results.maps):
        return
    view = PlanView(results.maps)
    for variable in sampled(results):
        # Screens at one place are averaged, since their markers would hide each other.
        means = {
            name: rows.groupby(["x", "y"])["residual"].mean().dropna().reset_index()
            for name, rows in _fitted_and_held_out(results, variable).items()
        }
        if not means or max(map(len, means.values())) < 2:
            continue
        largest = max(own["residual"].abs().max() for own in means.values()) or 1.0
        colours: dict[str, Any] = {"norm": CenteredNorm(0, largest), "cmap": "RdBu_r"}
        figure, axes = map_panels(results, view, list(means))
        for panel, own in zip(axes, means.values(), strict=True):
            view.outline(panel)
            size = 80 if len(own) <= 40 else 30
            for high, rows in own.groupby(own["residual"] >= 0):
                points = rows["x"], rows["y"], size, rows["residual"]
                panel.scatter(*points, marker="^" if high else "v", ec=INK, lw=0.5, **colours)
        colour_bar(axes, variable.with_unit("Mean residual"), **colours)
        yield Plate(
            f"residual-map-{variable.slug}",
            figure,
            f"The mean residual in {variable.words} at each place. A triangle points up where the "
            "model is too high. A cluster of one sign marks something that the model lacks there."
            + (" Suspect samples are left out." if variable.has_suspects else ""),
        )
