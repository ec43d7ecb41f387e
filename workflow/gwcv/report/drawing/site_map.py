"""The map of the site, with its water, boundaries, wells and sources, a scale and north."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.text import OffsetFrom
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation

from gwcv.forecast.uncertainty.spread import BAND
from gwcv.report.drawing import figures
from gwcv.report.drawing.figures import BLUE, GREEN, GREY, INK, ORANGE, PINK, RED, SKY, Plate
from gwcv.report.drawing.forecast_maps import stored_fields, strongest, uppermost
from gwcv.report.drawing.maps import GAUGE, MOST_NAMES, WELL, axis_labels, mark_wells
from gwcv.report.drawing.plan_view import PlanView, has_map
from gwcv.report.focus import Focus
from gwcv.report.formatting import over_layers
from gwcv.report.timeline import Timeline
from gwcv.report.variables import ShownVariable
from gwcv.results.reading import Results
from gwcv.sentences import joined

_GROUND, _PLUME = "#EFEDE6", "#F5C9A0"
# The arrays of maps.npz, with their names and looks, in the order of drawing.
_AREAS = {
    "lake": ("Lake", SKY),
    "fixed_head": ("Fixed head", "#9C8FC9"),
    "boundary": ("Other boundary", PINK),
    "drain": ("Drain", GREEN),
    "river": ("River", BLUE),
    "source": ("Source", ORANGE),
}
_PUMPS: dict[str, tuple[str, dict[str, Any]]] = {
    "injection": ("Inflow or injection", {"marker": "^", "color": "#1F6F5C"}),
    "pumping": ("Pumping well", {"marker": "v", "color": RED}),
    "scenario_wells": ("Scenario's well", {"marker": "v", "color": RED, "mfc": "white"}),
}
_CONTOUR: dict[str, Any] = {"color": "#3A6A8C", "linewidth": 0.6}
_POSSIBLE: dict[str, Any] = {"color": "#8C4A00", "linewidth": 0.8, "linestyle": (0, (2, 1.5))}
# These sizes are in inches.
_FIRST_PAGE_WIDTH, _FIRST_PAGE_HEIGHT, _MARGIN = 3.7, 2.2, 0.25
# The small map names its leading wells, and the others only if they are few.
_MOST_LEADING, _FEW_WELLS = 5, 16


@dataclass(frozen=True)
class MapLayer:
    """Something on the map, with its `name` and its `look` in the legend."""

    name: str
    look: Patch | dict[str, Any]
    draw: Callable[[Axes], Any]


def _landmarks(results: Results, view: PlanView) -> Iterator[MapLayer]:
    # Results that an earlier version wrote have only the fixed heads and the sources.
    cells = {key: results.maps[key].max(axis=0) for key in {*_AREAS, *_PUMPS} & {*results.maps}}
    for key, (name, colour) in _AREAS.items():
        if key in cells and cells[key].any():
            shade = partial(view.shade, cells=cells[key], colour=colour)
            yield MapLayer(name, Patch(color=colour), shade)
    for key, (name, look) in _PUMPS.items():
        if key in cells and len(places := view.centres[cells[key].ravel()]):
            style = look | {"linestyle": "", "ms": 8 if len(places) <= MOST_NAMES else 3}
            yield MapLayer(name, style, partial(_mark, places, style))


def _mark(places: np.ndarray, style: dict[str, Any], panel: Axes) -> None:
    panel.plot(*places.T, zorder=4, **style)


def _plume(results: Results, view: PlanView, variable: ShownVariable) -> Iterator[MapLayer]:
    """Shade the plume at the last mapped time that has one, and outline how far it may reach."""

    def fields(kind: str) -> dict[float, np.ndarray]:
        found = variable.of(stored_fields(results, kind))
        found = found[found["scenario"] == ""].sort_values("time", ascending=False)
        return {
            row.time: strongest(results.maps["fields"][row.Index]) for row in found.itertuples()
        }

    plumes, chances = fields("value"), fields("chance")
    peak = max((np.nan_to_num(own).max() for own in plumes.values()), default=0)
    level = variable.limit or float(f"{peak / 10:.1g}")
    for time, values in plumes.items():
        if (values > level).any():
            name = f"Over {variable.exactly(level)}, {Timeline(results).roughly(time)}"
            shade = partial(view.shade, cells=values > level, colour=_PLUME)
            yield MapLayer(name, Patch(color=_PLUME), shade)
            if time in chances and variable.lower_limit is None:
                outline = partial(view.outline, inside=chances[time] >= BAND[0], **_POSSIBLE)
                yield MapLayer(f"{BAND[0]:.0%} chance of that", _POSSIBLE, outline)
            return


def _contours(focus: Focus, view: PlanView) -> Iterator[tuple[MapLayer, str]]:
    """Contour the leading scenario's change in head or else the head, and say which it is."""
    results, head = focus.results, ShownVariable(focus.results, "head")
    scenario = next((s for own in focus.topics for s in own.every["scenario"] if s), "")
    found = head.of(stored_fields(results, "change" if scenario else "value"))
    if not len(found := found[found["scenario"] == scenario].sort_values("time")):
        return
    field, when = results.maps["fields"][found.index[-1]], found["time"].iloc[-1]
    values = strongest(field) if scenario else uppermost(field)
    if not np.isfinite(values).any():
        return
    low, high = np.nanmin(values), np.nanmax(values)
    if high - low < head.least_range:
        return
    levels = np.asarray(MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(low, high))
    # A line at zero change would only trace rounding errors.
    levels = levels[(low < levels) & (levels < high) & ((abs(levels) > 1e-9) | (not scenario))]
    looks = {"colors": _CONTOUR["color"], "linewidths": 0.6, "linestyles": "-"}
    draw = partial(view.contour, values=values, levels=levels, **looks)
    what = f'the change in head under "{scenario}"' if scenario else "the forecast head"
    where = "in the layer where it is largest" if scenario else "in the top wet layer"
    words = f"Contours are of {what} {Timeline(results).when(when)}{over_layers(results, where)}."
    yield MapLayer(head.with_unit("Change" if scenario else "Head"), _CONTOUR, draw), words


def _add_scale_and_north(panel: Axes, unit: str, drop: float) -> None:
    """Draw a scale bar `drop` points below the map, and an arrow to the north beside it."""
    west, east = panel.get_xlim()
    power = 10.0 ** math.floor(math.log10((east - west) / 3))
    length = max(step * power for step in (1, 2, 5) if step * power <= (east - west) / 3 * 1.001)
    below = ScaledTranslation(0, -drop / 72, panel.figure.dpi_scale_trans)
    bar: dict[str, Any] = {"transform": panel.get_xaxis_transform() + below, "clip_on": False}
    panel.plot([west, west + length], [0, 0], color=INK, lw=2.5, solid_capstyle="butt", **bar)
    words = f"{length / 1000:g} km" if unit == "m" and length >= 1000 else f"{length:,g} {unit}"
    panel.text(west + length + (east - west) / 50, 0, words.strip(), va="center", size=8, **bar)
    corner: dict[str, Any] = {"xycoords": OffsetFrom(panel, (1, 1)), "annotation_clip": False}
    arrow = {"arrowstyle": "-|>", "color": INK}
    panel.annotate("N", (10, 0), (10, -30), ha="center", weight="bold", arrowprops=arrow, **corner)


def _drawn(
    results: Results, layers: Sequence[MapLayer], leading: Sequence[str], is_small: bool
) -> Figure:
    view, wells = PlanView(results.maps) if has_map(results.maps) else None, results.wells
    key: list[figures.KeyEntry] = [(layer.name, layer.look) for layer in layers]
    placed = wells[wells["x"].notna()]
    if not placed["gauge"].all():
        key.append(("Observation" if "pest" in results.summary else "Monitoring point", WELL))
    if placed["gauge"].any():
        key.append(("Gauge", GAUGE))
    width, most = (_FIRST_PAGE_WIDTH - 2 * _MARGIN, _FIRST_PAGE_HEIGHT) if is_small else (7.8, 4.5)
    height = view.height(width, most) if view else most / 1.5
    room: dict[str, Any]
    if is_small:
        room = {"left": 0.1, "right": 2 * _MARGIN - 0.1, "across": _FIRST_PAGE_WIDTH}
        figure, (panel,) = figures.panels(1, 1, height, key, head=0.05, **room)
    else:
        room = {"right": 0.4, "foot": 0.3, **axis_labels(results)}
        figure, (panel,) = figures.panels(1, 1, height, key, **room)
    if view:
        active = results.maps["active"].max(axis=0)
        view.fill(panel, active, active, cmap=ListedColormap([_GROUND]))
        view.outline(panel)
        view.frame(panel)
    else:
        _frame_places(panel, placed[["x", "y"]].to_numpy(float))
    for layer in layers:
        layer.draw(panel)
    panel.set_autoscale_on(False)
    if is_small:
        panel.set(xticks=[], yticks=[])
    mark_wells(panel, wells, named=not is_small or len(wells) <= _FEW_WELLS, leading=leading)
    unit = results.summary["units"].get("map", "").replace("us-ft", "ft")
    _add_scale_and_north(panel, unit, 10 if is_small else 42)
    return figure


def _frame_places(panel: Axes, places: np.ndarray) -> None:
    """Fit a panel to places that lie on no grid, leaving room for their names."""
    low, high = places.min(axis=0), places.max(axis=0)
    margin = 0.15 * (high - low).max()
    (west, south), (east, north) = low - margin, high + margin
    panel.set(xlim=(west, east), ylim=(south, north), aspect="equal", facecolor=_GROUND)
    panel.spines[:].set(visible=True, color=GREY)


def _notes(results: Results) -> str:
    text = ""
    if len(unplaced := results.maps.get("unplaced", ())):
        text += f" It does not show {joined(list(unplaced))}, whose cells gwcv does not read."
    if has_map(results.maps) and not PlanView(results.maps).is_to_scale:
        text += " The grid is so narrow that only its length is to scale."
    return text


def site_map(results: Results) -> Iterator[Plate]:
    """Draw the whole site for the appendix, with its coordinates."""
    if has_map(results.maps):
        layers = list(_landmarks(results, PlanView(results.maps)))
        caption = f"The site{over_layers(results, 'with all its layers')}, seen from above."
        if len(results.wells) > MOST_NAMES:
            caption += " The wells are too many to name here; wells.csv gives their places."
        yield Plate("site", _drawn(results, layers, (), False), caption + _notes(results))


def first_page_map(focus: Focus) -> Iterator[Plate]:
    """Draw the site with its forecast plume or heads, or just the places of a PEST setup."""
    results, leading = focus.results, focus.wells[:_MOST_LEADING]
    if not has_map(results.maps):
        if len(results.wells[["x", "y"]].dropna().drop_duplicates()) > 1:
            caption = "Where the observations lie. A PEST setup does not describe the site itself."
            yield Plate("first-page-map", _drawn(results, [], leading, True), caption)
        return
    view, variable = PlanView(results.maps), focus.topics[0].variable
    layers, caption = list(_landmarks(results, view)), "The site."
    if variable.is_solute and (plume := list(_plume(results, view, variable))):
        where = over_layers(results, "in any layer")
        future = "base forecast" if results.summary["scenarios"] else "forecast"
        layers, caption = plume + layers, f"The site, with {variable.words}{where} in the {future}."
    else:
        for layer, words in _contours(focus, view):
            layers, caption = [*layers, layer], f"The site. {words}"
    yield Plate("first-page-map", _drawn(results, layers, leading, True), caption + _notes(results))
