"""The chosen candidate against the samples: statistics, 1:1 and residual plots, and a map."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.ticker import NullLocator, StrMethodFormatter

from gwcv.report.cells import Table, fixed, number
from gwcv.report.drawing import figures
from gwcv.report.drawing.figures import GREY, INK, Plate, with_unit
from gwcv.report.drawing.maps import colour_bar, map_panels
from gwcv.report.drawing.plan_view import PlanView
from gwcv.report.timeline import Timeline
from gwcv.report.variables import Variable, sampled
from gwcv.results.reading import Results

_HEADINGS = ["n", "Mean error", "MAE", "RMS", "Scaled RMS", "R²"]


def _statistics(row: Any) -> list[str]:
    errors = map(number, (row.mean_error, row.mae, row.rms))
    return [fixed(row.n, ",d"), *errors, fixed(row.scaled_rms, ".1%"), fixed(row.r2, ".2f")]


def by_variable(results: Results) -> Iterator[Table]:
    overall = results.statistics[results.statistics["well"].isna()]
    yield Table(
        "statistics",
        f'Fit statistics of "{results.selected}"',
        ["Variable", "Samples", *_HEADINGS],
        [
            [variable.label, row.samples, *_statistics(row)]
            for variable in sampled(results)
            for row in variable.of(overall).itertuples()
        ],
        "Errors are simulated minus observed, unweighted; below a non-detect's limit there is "
        "none. Where the model is dry, a head is out by its height above the cell's bottom, and "
        "other samples are left out. Fitted samples are those of the final fit, and held-out ones "
        "are pooled over the folds. Scaled RMS is a share of the range of all that variable's "
        "samples.",
        words=2,
    )


def by_well(results: Results) -> Iterator[Table]:
    for variable in sampled(results):
        found = variable.of(results.statistics).dropna(subset="well")
        if found["well"].nunique() < 2:
            continue
        found = found.assign(worst=-found.groupby("well")["rms"].transform("max"))
        yield Table(
            f"statistics-by-well-{variable.slug}",
            f"{variable.label}: fit statistics at each well, the worst first",
            ["Well", "Samples", *_HEADINGS],
            [
                [row.well, row.samples, *_statistics(row)]
                for row in found.sort_values(["worst", "well", "samples"]).itertuples()
            ],
            "R² is below zero where the well's own mean would do better than the model.",
            words=2,
        )


def _kinds(results: Results, variable: Variable) -> dict[str, pd.DataFrame]:
    rows = variable.of(results.residuals)
    held_out = rows.assign(simulated=rows["held_out"], residual=rows["held_out_residual"])
    kinds = {"Fitted": rows[rows["fitted"]], "Held out": held_out}
    wet = {name: own.dropna(subset="simulated") for name, own in kinds.items()}
    return {name: own for name, own in wet.items() if len(own)}


def _spread_decades(panel: Axes, axes: str, linear_below: float, high: float) -> None:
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
        kinds, layers = _kinds(results, variable), []
        for name, rows in kinds.items():
            for censored, own in rows.groupby("non_detect"):
                style = figures.sample_style("training" if name == "Fitted" else "test", censored)
                label = f"{name}, {variable.censored}" if censored else name
                layers.append((label, own, style))
        if not layers:
            continue
        key = [(name, figures.line(**style)) for name, _, style in layers]
        timed = variable.of(results.samples)["time"].nunique() > 1
        figure, axes = figures.panels(2 + timed, 3, 2.1 if timed else 3.2, key, gap=0.85, foot=0.25)
        for _, rows, style in layers:
            pairs = [
                (rows["value"], rows["simulated"]),
                (rows["simulated"], rows["residual"]),
                (timeline.place(rows["time"]), rows["residual"]),
            ]
            for panel, pair in zip(axes, pairs, strict=False):
                panel.plot(*pair, rasterized=len(rows) > 300, **style)
        observed, simulated, residual = (
            with_unit(results, label, variable.name)
            for label in ("Observed", "Simulated", "Residual")
        )
        labels = [(observed, simulated), (simulated, residual), (timeline.label, residual)]
        for panel, (x_label, y_label) in zip(axes, labels, strict=False):
            panel.set(xlabel=x_label, ylabel=y_label)
        for panel in axes[1:]:
            panel.axhline(0, color=GREY, linewidth=0.8)
        corners = axes[0].dataLim.get_points()
        low, high = corners.min(), corners.max()
        axes[0].plot([low, high], [low, high], color=GREY, linewidth=0.8)
        caption = f"{variable.title}: simulated against observed, with the 1:1 line, and residuals "
        caption += "(simulated minus observed)."
        noise = variable.of(results.noise).iloc[-1]
        if variable.is_solute and 30 * noise["absolute"] < noise["relative"] * high:
            for panel, names in zip(axes, ("xy", "x"), strict=False):
                _spread_decades(panel, names, noise["absolute"] / noise["relative"], high)
            caption += " Concentrations are on a log scale, which turns linear near zero."
        if timed:
            times = variable.of(results.samples)["time"]
            timeline.mark(axes[2], times.min(), times.max())
        if any(variable.censored in name for name, *_ in layers):
            caption += variable.censored_note
        yield Plate(f"residuals-{variable.slug}", figure, caption)


def residual_maps(results: Results) -> Iterator[Plate]:
    view = PlanView(results.maps)
    for variable in sampled(results):
        # Screens at one place would hide each other.
        means = {
            name: rows.groupby(["x", "y"])["residual"].mean().dropna().reset_index()
            for name, rows in _kinds(results, variable).items()
        }
        if not means or max(map(len, means.values())) < 2:
            continue
        largest = max(own["residual"].abs().max() for own in means.values()) or 1.0
        colours: dict[str, Any] = {"norm": CenteredNorm(0, largest), "cmap": "RdBu_r"}
        figure, axes = map_panels(results, view, list(means))
        for panel, own in zip(axes, means.values(), strict=True):
            view.outline(panel, results.maps["active"].max(axis=0))
            for high, rows in own.groupby(own["residual"] >= 0):
                size, marker = (80 if len(own) <= 40 else 30), "^" if high else "v"
                panel.scatter(
                    rows["x"],
                    rows["y"],
                    size,
                    rows["residual"],
                    marker=marker,
                    ec=INK,
                    lw=0.5,
                    **colours,
                )
        colour_bar(axes, with_unit(results, "Mean residual", variable.name), **colours)
        yield Plate(
            f"residual-map-{variable.slug}",
            figure,
            f"The mean residual in {variable.words} at each place. A triangle points up where the "
            "model is too high. A cluster of one sign marks something that the model lacks there.",
        )
