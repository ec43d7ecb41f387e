"""The first page's figure: the leading forecast with its band, its limit and the samples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gwcv.report.drawing import figures
from gwcv.report.drawing.figures import GREY, INK, KeyEntry, Plate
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
from gwcv.report.drawing.plan_view import has_map
from gwcv.report.focus import Focus, leading_forecasts
from gwcv.report.timeline import Timeline
from gwcv.report.variables import ShownVariable, in_scenario, sampled
from gwcv.results.reading import Results

# These sizes are in inches.
_WIDTH, _ONE_PANEL, _TWO_PANELS = 4.7, 2.0, 0.88
_MOST_SIDE_BY_SIDE, _MOST_UPRIGHT, _MOST_BANDS = 16, 4, 2
_RECORD_END: dict[str, Any] = {"color": GREY, "linewidth": 0.7, "linestyle": ":"}


@dataclass(frozen=True)
class WellView:
    """What one panel shows: a variable at one well against time, or at several side by side."""

    variable: ShownVariable
    wells: Sequence[str]
    layers: Sequence[PlotLayer]
    is_change: bool
    is_steady: bool

    @property
    def has_samples(self) -> bool:
        marked = (layer for layer in self.layers if "marker" in layer.style)
        return any(well in layer.by_well for layer in marked for well in self.wells)


def _view(focus: Focus, variable: ShownVariable, wells: Sequence[str], kind: str) -> WellView:
    """Gather a panel of the kind "futures", "changes" or "base", for the first of the `wells`."""
    is_steady = Timeline(focus.results, variable.is_timeless).steady
    wells = list(dict.fromkeys(wells))[: _MOST_SIDE_BY_SIDE if is_steady else 1]
    results, scenarios = focus.results, [] if kind == "base" else focus.spotlight.scenarios

    def own(table: pd.DataFrame) -> pd.DataFrame:
        rows = variable.of(table)
        return rows[rows["well"].isin(wells)]

    layers = []
    if kind != "changes":
        name = "Base forecast" if results.summary["scenarios"] else "Forecast"
        layers += line_and_band(name, with_dry(own(results.curve)), REPORTED)
    for n, name in enumerate(scenarios):
        rows = with_dry(in_scenario(own(results.scenario_curves), name))
        rows = as_changes(rows) if kind == "changes" else rows
        # More bands than a few would hide each other.
        count = 2 if len(scenarios) <= _MOST_BANDS else 1
        layers += line_and_band(name, rows, figures.scenario_style(n))[:count]
    if kind != "changes":
        samples = own(results.samples)
        trusted = samples[~samples["suspect"]]
        for name, censored in (("Sample", False), (variable.censored.capitalize(), True)):
            style = figures.sample_style("test", censored) | {"color": INK}
            style |= {"markeredgecolor": INK, "markerfacecolor": "white", "markeredgewidth": 0.7}
            style |= {} if censored else {"marker": "o"}
            layers.append(PlotLayer(name, trusted[trusted["non_detect"] == censored], style))
        layers.append(PlotLayer("Suspect sample", samples[samples["suspect"]], figures.SUSPECT))
    layers = [own for own in layers if len(own.rows)]
    return WellView(variable, wells, layers, kind == "changes", is_steady)


def _leading_view(focus: Focus) -> WellView:
    results, topics = focus.results, focus.topics
    if topics:
        variable, every, rows = topics[0].variable, topics[0].every, topics[0].rows
        # The wells of the table come first.
        wells = [*every["well"][every["well"].isin(rows["well"])], *every["well"]]
        kind = "changes" if topics[0].is_change else "futures"
    else:
        rows = leading_forecasts(results)
        variable, kind = ShownVariable(results, rows["variable"].iloc[0]), "futures"
        wells = variable.of(rows)["well"].tolist()
    return _view(focus, variable, wells, kind)


def _evidence_view(focus: Focus, leading: WellView) -> WellView:
    """Show the samples that lie nearest to a forecast that has none of its own."""
    results, wanted = focus.results, leading.variable
    variable = min(
        sampled(results),
        key=lambda own: (own.name != wanted.name, own.dimension != wanted.dimension),
    )
    places = results.wells.set_index("well")[["x", "y"]]
    counts = variable.of(results.samples)["well"].value_counts(sort=False)
    gaps = np.hypot(*(places.loc[counts.index] - places.loc[leading.wells[0]]).to_numpy(float).T)
    # The two panels show the same wells where they can.
    gaps[counts.index.isin(leading.wells)] = 0
    wells = counts.index[np.lexsort([-counts.to_numpy(), np.nan_to_num(gaps, nan=np.inf)])]
    return _view(focus, variable, wells.tolist(), "base")


def _draw_curves(focus: Focus, view: WellView, panel: Axes) -> None:
    timeline, (well,) = focus.timeline, view.wells
    for layer in (layer for layer in view.layers if not layer.is_suspect):
        layer.draw(panel, well, timeline)
    _finish_range(view, panel)
    timeline.mark(panel, 0, timeline.end)
    if focus.timeline.record_end < timeline.end:
        panel.axvline(float(timeline.place(focus.timeline.record_end)), **_RECORD_END)
    for layer in (layer for layer in view.layers if layer.is_suspect):
        layer.draw(panel, well, timeline)
    if not timeline.start:
        panel.locator_params("x", nbins=5)


def _draw_side_by_side(view: WellView, panel: Axes) -> None:
    """Draw each well's steady forecast as a dash on a bar, with the wells in order of value."""
    order = view.layers[0].rows.groupby("well")["value"].last().sort_values(ascending=False).index
    places, suspects = pd.Series(range(len(order)), order), []
    for layer in view.layers:
        rows = layer.rows
        if layer.is_suspect:
            suspects.append(rows)
        elif "marker" in layer.style:
            panel.plot(rows["well"].map(places), rows["value"], **layer.style)
        else:
            rows = rows.drop_duplicates("well", keep="last")
            x = rows["well"].map(places)
            if layer.band:
                panel.bar(x, rows["upper"] - rows["lower"], 0.7, rows["lower"], **layer.style)
            else:
                panel.hlines(rows["value"], x - 0.35, x + 0.35, **layer.style)
    panel.use_sticky_edges = False
    _finish_range(view, panel)
    spare = max(4 - len(order), 0) / 2 + 0.6
    panel.set_xlim(-spare, len(order) - 1 + spare)
    is_crowded = len(order) > _MOST_UPRIGHT
    names = [figures.shortened(well, 10 if is_crowded else 16) for well in order]
    slant: dict[str, Any] = {"rotation": 40, "ha": "right"} if is_crowded else {}
    panel.set_xticks(places, names, size=7, **slant)
    for rows in suspects:
        figures.draw_suspects(panel, rows["well"].map(places), rows["value"])


def _finish_range(view: WellView, panel: Axes) -> None:
    """Draw the limits, however far off they are, since how far off is the answer."""
    for limit in () if view.is_change else view.variable.limits:
        panel.axhline(limit, **LIMIT)
        panel.update_datalim([(0, limit)], updatex=False)
    if view.is_change:
        panel.axhline(0, color=GREY, linewidth=0.5)
    panel.autoscale_view(scalex=False)
    set_range(panel, view.variable, ())


def _key(focus: Focus, views: Sequence[WellView]) -> list[KeyEntry]:
    key: dict[str, Any] = dict(own.in_key for view in views for own in view.layers if own.name)
    timed = [view for view in views if not view.is_steady]
    if any(layer.has_dry_spells for view in timed for layer in view.layers):
        key["Dry"] = DRY | {"color": INK}
    if any(view.variable.limits and not view.is_change for view in views):
        key["Limit"] = LIMIT
    if timed and focus.timeline.record_end < focus.timeline.end:
        key["Last sample"] = _RECORD_END
    return list(key.items())


def _caption(results: Results, views: Sequence[WellView]) -> str:
    text, variable, drawn = "The forecast", views[0].variable, len(views[0].wells)
    if views[0].is_steady and (count := variable.of(results.curve)["well"].nunique()) > drawn:
        text += f" at {drawn} of the {count:,} {variable.place}s"
    text += "."
    if "lower" in results.curve:
        text += " The true value should lie in its band nine times in ten. Samples also have noise."
    if len(views) > 1:
        nearest = "the nearest samples" if results.wells["x"].notna().all() else "some samples"
        text += f" The lower panel sets the model against {nearest}."
    if not has_map(results.maps) and results.wells["x"].isna().all():
        text += " There is no map, since the model gives no coordinates."
    return text


def first_page_forecast(focus: Focus) -> Iterator[Plate]:
    timeline, views = focus.timeline, [_leading_view(focus)]
    if not views[0].layers:
        return
    if not views[0].has_samples:
        views.append(_evidence_view(focus, views[0]))
    # Slanted names need room below their panel.
    foot = 0.25 * any(len(view.wells) > _MOST_UPRIGHT for view in views)
    # So does the year, which stands below the axis of a forecast that lasts only months.
    foot = foot or 0.12 * bool(timeline.start and not timeline.is_in_months)
    height = (_ONE_PANEL if len(views) == 1 else _TWO_PANELS) - foot / len(views)
    room: dict[str, Any] = {"across": _WIDTH, "left": 0.7, "foot": foot, "head": 0.22}
    label = "" if timeline.start or views[-1].is_steady else timeline.label
    figure, axes = figures.panels(len(views), 1, height, _key(focus, views), x_label=label, **room)
    for view, panel in zip(views, axes, strict=True):
        what = f"Change in {view.variable.words}" if view.is_change else view.variable.title
        where = "" if view.is_steady else f" at {view.wells[0]}"
        panel.set_title(figures.shortened(what + where, 46), fontweight="bold")
        panel.set_ylabel(view.variable.unit)
        if view.is_steady:
            _draw_side_by_side(view, panel)
        else:
            _draw_curves(focus, view, panel)
    yield Plate("first-page-forecast", figure, _caption(focus.results, views))
