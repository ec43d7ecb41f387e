"""What the samples settle and what they leave free, and what each well is worth."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.colors import BoundaryNorm, CenteredNorm, Normalize
from matplotlib.ticker import MaxNLocator, PercentFormatter

from gwcv.report.cells import Table, counted, fixed, number, span
from gwcv.report.drawing import fields, figures
from gwcv.report.drawing.figures import BLUE, GREY, Heading, Plate
from gwcv.report.drawing.maps import colour_bar, draw_cells, map_panels
from gwcv.report.drawing.plan_view import PlanView
from gwcv.report.variables import Variable
from gwcv.results.reading import Results
from gwcv.study.variables import spoken

_LEAST_EIGENVALUE = 1e-6
_MOST_PAIRS, _MOST_BARS = 10, 20


def spectrum(results: Results) -> Iterator[str | Plate]:
    by_name = dict(list(results.spectrum.groupby("candidate", sort=False)))
    chosen = by_name[results.selected]["eigenvalue"]
    yield (
        "A combination of parameters is stiff if the samples settle it to within a factor of 2. "
        "The others are sloppy: they rest on the bounds and the regularisation, which matters only "
        f'where a forecast depends on them. "{results.selected}" has '
        f"{counted((chosen > 1).sum(), 'stiff combination')} and "
        f"{counted((chosen <= 1).sum(), 'sloppy one')}."
    )
    styles: dict[str, dict[str, Any]] = {
        name: figures.candidate_style(n) | {"marker": "os^Dv"[n % 5], "markersize": 3.5}
        for n, name in enumerate(results.candidates["name"])
    }
    styles[results.selected] |= {"linewidth": 2.2, "markersize": 5, "zorder": 3}
    key = [
        (n + " (chosen)" * (n == results.selected), figures.line(**s)) for n, s in styles.items()
    ]
    figure, (panel,) = figures.panels(1, 1, 2.4, key, x_label="Rank", y_label="Eigenvalue")
    for name, own in by_name.items():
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
    found = [fields.listed(results, kind).index for kind in ("stiff", "sloppy", "identifiability")]
    if not all(map(len, found)):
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


def parameters(results: Results) -> Iterator[Table]:
    found = results.identifiability
    found = found[found["candidate"] == results.selected]
    found = found.sort_values(["at_bound", "scaled_sensitivity"], ascending=False, kind="stable")
    headings = ["Value", "90% range", "Identifiability", "Scaled sensitivity", "At a bound"]
    yield Table(
        "parameters",
        f'The parameters of "{results.selected}"',
        ["Property", "Parameter", *headings],
        [
            [
                *(spoken(row.property), row.parameter, number(row.value)),
                span(number(row.lower), number(row.upper)),
                *(fixed(row.identifiability, ".2f"), number(row.scaled_sensitivity)),
                "yes" if row.at_bound else "no",
            ]
            for row in found.itertuples()
        ],
        "Those at a bound come first, then the most sensitive. Values are in the deck's units "
        "where the study gives an initial value, and otherwise multiply or offset the deck's own. "
        "Identifiability runs from 0 (free) to 1 (settled). The sensitivity is the composite "
        "scaled one.",
        words=2,
        flagged=tuple(range(found["at_bound"].sum())),
    )
    if len(pairs := results.correlations[:_MOST_PAIRS]):
        yield Table(
            "correlations",
            "The most strongly correlated parameters",
            ["Parameter", "With", "Correlation"],
            [[a, b, fixed(r, ".3f")] for a, b, r in pairs.itertuples(index=False)],
            "Beyond about 0.95 either way, the samples cannot tell the two apart.",
            words=2,
        )


def surface(results: Results) -> Iterator[Plate]:
    found = results.surface
    if found["loss"].notna().sum() < 4:
        return
    names = results.summary["bands"]["surface"]
    loss = found.pivot_table("loss", "second", "first", dropna=False)
    if min(loss.shape) < 2:
        return
    x_label, y_label = (figures.shortened(name, 40) for name in names)
    figure, (panel,) = figures.panels(1, 1, 3.4, x_label=x_label, y_label=y_label, right=3.2)
    # Quantiles resolve the valley floor, which is the part that matters.
    levels = np.unique(
        [float(f"{v:.3g}") for v in found["loss"].quantile(np.linspace(0, 1, 10) ** 2)]
    )
    colours = fields.steps(found["loss"].min(), found["loss"].max(), "viridis")
    if len(levels) > 2:
        colours["norm"] = BoundaryNorm(levels, 256)
    sides = loss.columns.to_numpy(float), loss.index.to_numpy(float)
    panel.contourf(*sides, loss, colours["norm"].boundaries, extend="both", **colours)
    for side, name in zip(sides, "xy", strict=True):
        if side[0] > 0 and side[-1] > 8 * side[0]:
            panel.set(**{f"{name}scale": "log"})
            figures.log_ticks(getattr(panel, f"{name}axis"), side[0], side[-1])
    colour_bar([panel], "Training loss", **colours)
    yield Plate(
        "surface",
        figure,
        "The misfit over two parameters, with the others held at their fitted values. Along a "
        "valley, a change in one makes up for a change in the other.",
    )


def unconstrained(results: Results) -> Iterator[Table]:
    found = results.answers.dropna(subset="unconstrained").fillna({"scenario": ""})
    if found.empty:
        return
    shares = found.pivot_table("unconstrained", "well", ["scenario", "variable"], sort=False)
    shares = shares.loc[shares.max(axis="columns").sort_values(ascending=False).index]
    yield Table(
        "unconstrained",
        "How much of each forecast's variance comes from what the samples do not settle",
        ["Well", *(Variable(results, v).title + f', "{s}"' * bool(s) for s, v in shares.columns)],
        [[well, *(fixed(share, ".0%") for share in own)] for well, own in shares.iterrows()],
        "Where this is high, the band rests on the bounds and on the assumed detail in K.",
        most=_MOST_BARS,
    )


def worth(results: Results) -> Iterator[Heading | Plate]:
    found = results.worth.dropna().sort_values("variance_increase", ascending=False)
    if len(found) > 1:
        yield Heading("Data worth")
        shown, label = found[:_MOST_BARS], "Growth in the forecast's variance without the well"
        figure, (panel,) = figures.panels(1, 1, 0.18 * len(shown) + 0.2, x_label=label, left=1.9)
        panel.barh(range(len(shown)), shown["variance_increase"], 0.7, color=BLUE)
        panel.set_yticks(range(len(shown)), [figures.shortened(w, 26) for w in shown["well"]])
        panel.set_ylim(len(shown) - 0.4, -0.6)
        panel.xaxis.set_major_formatter(PercentFormatter(1))
        more = f" These are the first {len(shown)} of {len(found):,}; worth.csv has them all."
        caption = "The wells that constrain the forecast most." + more * (len(found) > len(shown))
        yield Plate("worth", figure, caption)
    maps = {
        f"Sampled for {spoken(row.variable)}": fields.strongest(results.maps["fields"][row.Index])
        for row in fields.listed(results, "worth").itertuples()
    }
    maps = {title: values for title, values in maps.items() if (values > 0).any()}
    if maps:
        yield from fields.plates(
            results,
            "worth-map",
            maps,
            "Variance removed",
            "Where one more well would help most: the share of the forecast's variance that a few "
            f"readings there now would remove{fields.over_layers(results, 'in the best layer')}.",
            fields.steps(0, np.nanmax(list(maps.values())), "Greens"),
            percent=True,
        )
