"""Figures against time: the forecast at each well, and the folds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from gwcv.report.drawing import figures
from gwcv.report.drawing.figures import BLUE, GREY, INK, ORANGE, RED, Plate
from gwcv.report.drawing.layers import (
    DRY,
    LIMIT,
    REPORTED,
    PlotLayer,
    as_changes,
    line_and_band,
    set_range,
    with_dry,
)
from gwcv.report.formatting import chosen_mark
from gwcv.report.spotlight import DRAW_ALL, Spotlight
from gwcv.report.timeline import Timeline
from gwcv.report.variables import ShownVariable, in_scenario, reported, sampled
from gwcv.results.reading import Results

_SHADES = {
    "training": "#E3EEF7",
    "sampled": "#E3EEF7",
    "test": "#FBE3CC",
    "hold-out": "#D9D9D9",
    "forecast": "#FAFAF2",
}
_TRUTH: dict[str, Any] = {"color": "#555555", "linewidth": 1.5, "linestyle": ":", "zorder": 4}
_OTHERS: dict[str, Any] = {"color": GREY, "linewidth": 0.6, "zorder": 2}
_MOST_CHANGED, _MOST_SIDE_BY_SIDE = 12, 50


def _candidate_layers(results: Results, rows: pd.DataFrame) -> Iterator[PlotLayer]:
    for n, name in enumerate(results.candidates["name"]):
        own = rows[rows["candidate"] == name]
        yield PlotLayer(name + chosen_mark(results, name), own, figures.candidate_style(n))


def _sample_layers(results: Results) -> Iterator[PlotLayer]:
    for variable in sampled(results):
        samples = variable.of(results.samples[~results.samples["suspect"]])
        for role in figures.ROLES:
            for kind, censored in (("sample", False), (variable.censored, True)):
                rows = samples[(samples["role"] == role) & (samples["non_detect"] == censored)]
                style = figures.sample_style(role, censored)
                yield PlotLayer(f"{role.capitalize()} {kind}", rows, style)
    yield PlotLayer("Suspect sample", results.samples[results.samples["suspect"]], figures.SUSPECT)


def _well_pages(
    results: Results,
    variable: ShownVariable,
    layers: Sequence[PlotLayer],
    wells: Sequence[str],
    change: bool = False,
) -> Iterator[tuple[str, Figure, str]]:
    """Draw a panel for each well. Yield each page's file name ending, figure and caption ending."""
    timeline, limits = Timeline(results, variable.is_timeless), [] if change else variable.limits
    layers = [replace(layer, rows=variable.of(layer.rows)) for layer in layers]
    layers = [layer for layer in layers if len(layer.rows)]
    wells = [well for well in wells if any(well in layer.by_well for layer in layers)]
    if not wells:
        return
    if timeline.steady:
        yield from _side_by_side(variable, layers, wells, change)
        return
    end = max(layer.rows["time"].max() for layer in layers)
    periods = timeline.periods(end)
    key = [layer.in_key for layer in layers if layer.name]
    if any(layer.has_dry_spells for layer in layers):
        key.append(("Dry", DRY | {"color": INK}))
    if limits:
        key.append(("Limit", LIMIT))
    key += [
        (f"{name.capitalize()} period", Patch(fc=_SHADES[name], ec="#BBBBBB", lw=0.5))
        for name in periods
    ]
    columns, done = 2 if len(wells) in (2, 4) else 3 if len(wells) <= 36 else 4, 0
    height = 2.6 if len(wells) == 1 else {2: 1.9, 3: 1.45, 4: 1.3}[columns]
    label = variable.with_unit("Change") if change else variable.label
    for ending, page in figures.pages(wells, columns * (columns + 1)):
        figure, axes = figures.panels(
            len(page), columns, height, key, x_label=timeline.label, y_label=label
        )
        for well, panel in zip(page, axes, strict=True):
            panel.set_title(figures.shortened(well, 88 // columns), fontweight="bold")
            for name, span in periods.items():
                panel.axvspan(*timeline.place(span), color=_SHADES[name], linewidth=0, zorder=0)
            for layer in (layer for layer in layers if not layer.is_suspect):
                layer.draw(panel, well, timeline)
            set_range(panel, variable, limits)
            timeline.mark(panel, 0, end)
            for layer in (layer for layer in layers if layer.is_suspect):
                layer.draw(panel, well, timeline)
            panel.locator_params("y" if timeline.start else "both", nbins=7 - columns)
        part = f", wells {done + 1} to {done + len(page)} of {len(wells)}" if ending else ""
        done += len(page)
        scales = " Each panel has its own vertical scale." if len(page) > 1 else ""
        yield ending, figure, f"{part}.{scales}"


def _side_by_side(
    variable: ShownVariable, layers: Sequence[PlotLayer], wells: Sequence[str], change: bool
) -> Iterator[tuple[str, Figure, str]]:
    """Draw the wells side by side in one panel, since a steady state has no curves.

    Heads differ more between wells than between candidates, so values are drawn as differences from
    the first layer's. Changes are drawn as they are.
    """
    level = layers[0].rows.groupby("well")["value"].last() * (0 if change else 1)
    label = variable.with_unit("Change" if change else "Difference")
    key = [layer.in_key for layer in layers if layer.name]
    for ending, page in figures.pages(wells, _MOST_SIDE_BY_SIDE):
        figure, (panel,) = figures.panels(1, 1, 2.6, key, y_label=label, foot=0.8)
        panel.use_sticky_edges = False
        places = pd.Series(range(len(page)), page)
        for layer in layers:
            rows = layer.rows[layer.rows["well"].isin(page)]
            if "marker" not in layer.style:
                rows = rows.drop_duplicates(["well", layer.one_line_each or "well"], keep="last")
            x, zero = rows["well"].map(places), rows["well"].map(level)
            if layer.band:
                panel.bar(
                    x, rows["upper"] - rows["lower"], 0.8, rows["lower"] - zero, **layer.style
                )
            elif layer.is_suspect:
                figures.draw_suspects(panel, x, rows["value"] - zero)
            elif "marker" in layer.style:
                panel.plot(x, rows["value"] - zero, **layer.style)
            else:
                panel.hlines(rows["value"] - zero, x - 0.4, x + 0.4, **layer.style)
        panel.set_xticks(places, [figures.shortened(well, 14) for well in page], rotation=90)
        yield ending, figure, "." if change else f", less the {layers[0].name.lower()}."


def forecast_layers(results: Results) -> list[PlotLayer]:
    """Return the layers of the forecast figures: forecast, truth, candidates and samples."""
    line, *band = line_and_band("Reported forecast", with_dry(results.curve), REPORTED)
    # The curves begin one step after time zero, but the forecast is known at earlier samples.
    early = results.samples[results.samples["time"] < results.curve["time"].min()]
    if len(early):
        early = early.assign(value=early["simulated"]).sort_values("time")
        line = replace(line, rows=with_dry(pd.concat([early, results.curve])))
    return [
        line,
        *band,
        PlotLayer("Truth", results.truth, _TRUTH),
        *_candidate_layers(results, results.candidate_curves),
        *_sample_layers(results),
    ]


def well_curves(spotlight: Spotlight) -> Iterator[str | Plate]:
    results = spotlight.results
    layers, listed = forecast_layers(results), results.wells["well"]
    for variable in {v.name: v for v in (*reported(results), *sampled(results))}.values():
        known = np.concatenate(
            [variable.of(t)["well"].unique() for t in (results.curve, results.samples)]
        )
        every = listed[listed.isin(known)].tolist()
        wells, where = spotlight.wells(variable, every), f"each {variable.place}"
        if len(wells) < len(every):
            where = f"{len(wells)} of the {len(every):,} {variable.place}s"
            yield (
                f"{variable.title} is drawn at {where}, picked in turn from those that contradict "
                "the model, dry, have no samples, have the most extreme forecasts, fit worst or "
                f"have suspect samples. curve.csv has the forecast at every one, and {DRAW_ALL}"
            )
        censored = variable.of(results.samples)["non_detect"].any()
        more = variable.censored_note if censored else ""
        more += figures.SUSPECT_NOTE if variable.has_suspects else ""
        for ending, figure, part in _well_pages(results, variable, layers, wells):
            caption = f"{variable.title} at {where}{part}{more}"
            yield Plate(f"forecast-{variable.slug}{ending}", figure, caption)


def _most_changed_wells(variable: ShownVariable, scenarios: pd.DataFrame) -> tuple[list[str], str]:
    """Return the wells that the scenarios change most, and the caption's words for them.

    Wells that dry come first, though their change has no value.
    """
    own = variable.of(scenarios)
    dry = own.loc[own["value"].isna(), "well"]
    wells = list(dict.fromkeys([*dry, *variable.largest_changes(scenarios)["well"]]))
    some = f"the {_MOST_CHANGED} most changed of {len(wells):,} {variable.place}s"
    return wells[:_MOST_CHANGED], some if len(wells) > _MOST_CHANGED else f"each {variable.place}"


def scenario_curves(spotlight: Spotlight) -> Iterator[Plate]:
    """Draw the scenarios together. Those that are not selected are thin lines with no band."""
    results = spotlight.results
    layers = line_and_band("Base forecast", with_dry(results.curve), REPORTED)
    curves = results.scenario_curves
    for n, name in enumerate(spotlight.scenarios):
        style = figures.scenario_style(n)
        layers += line_and_band(name, with_dry(in_scenario(curves, name)), style)
    if spotlight.leaves_out_scenarios:
        others = with_dry(curves[~curves["scenario"].isin(spotlight.scenarios)])
        layers.append(PlotLayer("Other scenarios", others, _OTHERS, one_line_each="scenario"))
    for variable in reported(results):
        wells, where = _most_changed_wells(variable, results.scenarios)
        for ending, figure, part in _well_pages(results, variable, layers, wells):
            caption = f"{variable.title} in every scenario, at {where}{part}"
            yield Plate(f"scenarios-{variable.slug}{ending}", figure, caption)


def change_curves(results: Results, scenario: str, number: int) -> Iterator[Plate]:
    def changes(table: pd.DataFrame) -> pd.DataFrame:
        return as_changes(in_scenario(table, scenario))

    layers = line_and_band("Reported change", changes(with_dry(results.scenario_curves)), REPORTED)
    layers += _candidate_layers(results, changes(results.candidate_scenarios))
    for variable in reported(results):
        wells, where = _most_changed_wells(variable, in_scenario(results.scenarios, scenario))
        for ending, figure, part in _well_pages(results, variable, layers, wells, change=True):
            caption = f'The change in {variable.words} under "{scenario}", at {where}{part}'
            yield Plate(f"change-scenario-{number}-{variable.slug}{ending}", figure, caption)


def fold_spans(results: Results) -> Iterator[Plate]:
    """Draw the times that each fold fits and tests, if the folds are split by date."""
    timeline, folds = Timeline(results), results.folds
    periods = timeline.periods(0)
    if not (timeline.split_by_date and folds["train_until"].min() > 0):
        return
    key = [("Training", Patch(color=BLUE)), ("Test", Patch(color=RED))]
    if timeline.leaves_wells_out:
        key.append(("Test, at the wells left out", Patch(color=ORANGE)))
    if "hold-out" in periods:
        key.append(("Final hold-out", Patch(color=_SHADES["hold-out"])))
    height = min(0.3 * len(folds) + 0.1, 6)
    figure, (panel,) = figures.panels(1, 1, height, key, x_label=timeline.label)
    rows = np.arange(len(folds))
    if timeline.leaves_wells_out:
        begin, end = timeline.place(folds["test_from"]), timeline.place(folds["train_until"])
        has_any = begin <= end
        panel.barh(rows[has_any] + 0.36, (end - begin)[has_any], 0.16, begin[has_any], color=ORANGE)
        folds = folds.assign(test_from=timeline.first_later_tests())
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
