"""Figures of what the samples settle and leave free, and of what more samples would be worth."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import BoundaryNorm, CenteredNorm, Normalize
from matplotlib.ticker import MaxNLocator, PercentFormatter

from gwcv.report.drawing import figures
from gwcv.report.drawing.figures import BLUE, GREY, Plate
from gwcv.report.drawing.forecast_maps import stepped_colours, stored_fields, strongest
from gwcv.report.drawing.maps import colour_bar, draw_cells, map_pages, map_panels
from gwcv.report.drawing.plan_view import PlanView, has_map
from gwcv.report.formatting import chosen_mark, over_layers
from gwcv.report.variables import named
from gwcv.results.reading import Results

_LEAST_EIGENVALUE = 1e-6


def spectrum(results: Results) -> Iterator[Plate]:
    """Draw the eigenvalues of each candidate's information matrix."""
    if results.spectrum.empty:
        return
    styles: dict[str, dict[str, Any]] = {
        name: figures.candidate_style(n) | {"marker": "os^Dv"[n % 5], "markersize": 3.5}
        for n, name in enumerate(results.candidates["name"])
    }
    styles[results.selected] |= {"linewidth": 2.2, "markersize": 5, "zorder": 3}
    key = [(n + chosen_mark(results, n), s) for n, s in styles.items()]
    figure, (panel,) = figures.panels(1, 1, 2.4, key, x_label="Rank", y_label="Eigenvalue")
    for name, own in results.spectrum.groupby("candidate", sort=False):
        panel.plot(own["rank"], np.maximum(own["eigenvalue"], _LEAST_EIGENVALUE), **styles[name])
    panel.axhline(1, color=GREY, linestyle=":", linewidth=1)
    panel.set_yscale("log")
    figures.log_ticks(panel.yaxis, *panel.get_ylim())
    panel.xaxis.set_major_locator(MaxNLocator(10, integer=True, min_n_ticks=1))
    yield Plate(
        "spectrum",
        figure,
        "The eigenvalues of each candidate's information matrix. Each is one combination of "
        "parameters, and those above the dotted line are stiff. Values under one millionth are "
        "drawn at that level.",
    )


def directions(results: Results) -> Iterator[Plate]:
    """Map the stiffest and sloppiest patterns of K, and how well each zone is settled."""
    found = [stored_fields(results, kind).index for kind in ("stiff", "sloppy", "identifiability")]
    if not (has_map(results.maps) and all(map(len, found))):
        return
    view, layers = PlanView(results.maps), results.maps["fields"][np.concatenate(found)]
    layers = np.where(results.maps["active"], layers, np.nan).swapaxes(0, 1)
    values = layers[:, 0][np.isfinite(layers[:, 0])]
    # One zone has no pattern to show.
    if len(np.unique(values.round(6))) < 2:
        return
    titles = ["Stiffest combination", "Sloppiest combination", "Identifiability"]
    weights: dict[str, Any] = {"norm": CenteredNorm(0, 1), "cmap": "PuOr_r"}
    shares: dict[str, Any] = {"norm": Normalize(0, 1), "cmap": "cividis"}
    # Zones often run through all the layers, and then one layer shows them all.
    alike = np.nan_to_num(np.fmax.reduce(layers) - np.fmin.reduce(layers)).max() < 1e-6
    for layer, maps in enumerate([np.fmax.reduce(layers)] if alike else layers, 1):
        figure, axes = map_panels(results, view, titles, bars_below=True)
        for panel, values, colours in zip(axes, maps, (weights, weights, shares), strict=True):
            draw_cells(results, view, panel, values, **colours)
        colour_bar(axes[:2], "Weight of log K in the combination", below=True, **weights)
        colour_bar(axes[2:], "Share that is settled", below=True, **shares)
        yield Plate(
            f"directions-layer-{layer}",
            figure,
            f"K in the chosen candidate{'' if alike else f', layer {layer}'}: the pattern of "
            "change that the samples settle best, the one that they notice least, and how much of "
            "each zone's K lies in the stiff combinations.",
        )


def surface(results: Results) -> Iterator[Plate]:
    """Draw contours of the training loss over two parameters."""
    found = results.surface
    if found["loss"].notna().sum() < 4:
        return
    names = results.summary["bands"]["surface"] or ()
    loss = found.pivot_table("loss", "second", "first", dropna=False)
    if min(loss.shape) < 2:
        return
    x_label, y_label = (figures.shortened(name, 40) for name in names)
    figure, (panel,) = figures.panels(1, 1, 3.4, x_label=x_label, y_label=y_label, right=3.2)
    # Quantiles resolve the valley floor, which is the part that matters.
    levels = np.unique(
        [float(f"{v:.3g}") for v in found["loss"].quantile(np.linspace(0, 1, 10) ** 2)]
    )
    colours = stepped_colours(found["loss"].min(), found["loss"].max(), "viridis")
    if len(levels) > 2:
        colours["norm"] = BoundaryNorm(levels, 256)
    sides = loss.columns.to_numpy(float), loss.index.to_numpy(float)
    panel.contourf(*sides, loss, colours["norm"].boundaries, extend="both", **colours)
    for side, axis in zip(sides, "xy", strict=True):
        figures.log_scale_if_wide(panel, axis, side[0], side[-1])
    colour_bar([panel], "Training loss", **colours)
    yield Plate(
        "surface",
        figure,
        "The misfit over two parameters, with the others held at their fitted values. Along a "
        "valley, a change in one makes up for a change in the other.",
    )


def worth_bars(found: pd.DataFrame, most: int) -> Plate:
    """Draw how much the forecast's variance grows without each of the first `most` wells."""
    shown, label = found[:most], "Growth in the forecast's variance without the well"
    figure, (panel,) = figures.panels(1, 1, 0.18 * len(shown) + 0.2, x_label=label, left=1.9)
    panel.barh(range(len(shown)), shown["variance_increase"], 0.7, color=BLUE)
    panel.set_yticks(range(len(shown)), [figures.shortened(w, 26) for w in shown["well"]])
    panel.set_ylim(len(shown) - 0.4, -0.6)
    panel.xaxis.set_major_formatter(PercentFormatter(1))
    more = f" These are the first {len(shown)} of {len(found):,}; worth.csv has them all."
    caption = "The wells that constrain the forecast most." + (more if len(found) > most else "")
    return Plate("worth", figure, caption)


def worth_maps(results: Results) -> Iterator[Plate]:
    """Map where one more well would reduce the forecast's variance most."""
    maps = {
        f"Sampled for {named(results, row.variable)}": strongest(results.maps["fields"][row.Index])
        for row in stored_fields(results, "worth").itertuples()
    }
    maps = {title: values for title, values in maps.items() if (values > 0).any()}
    if maps:
        yield from map_pages(
            results,
            "worth-map",
            maps.items(),
            "Variance removed",
            "Where one more well would help most: the share of the forecast's variance that a few "
            f"readings there now would remove{over_layers(results, 'in the best layer')}.",
            stepped_colours(0, np.nanmax(list(maps.values())), "Greens"),
            percent=True,
        )
