"""Maps of the forecast: plumes and heads, their changes, and the chance of passing a limit."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import BoundaryNorm, LogNorm
from matplotlib.ticker import MaxNLocator, PercentFormatter

from gwcv.report.drawing import figures
from gwcv.report.drawing.figures import INK, Plate, with_unit
from gwcv.report.drawing.maps import colour_bar, draw_cells, map_panels
from gwcv.report.drawing.plan_view import PlanView
from gwcv.report.timeline import Timeline
from gwcv.report.variables import Variable
from gwcv.results.reading import Results

_MOST_PANELS = 9
# A plume's colours span this factor, or reach down to the limit.
_PLUME_RANGE = 1000


def listed(results: Results, kind: str) -> pd.DataFrame:
    """The scenario, variable and time of each field of a kind, by its place in `fields`."""
    parts = "scenario", "variable", "time", "kind"
    table = pd.DataFrame({part: results.maps[f"field_{part}"].tolist() for part in parts})
    return table[table["kind"] == kind]


def strongest(layers: np.ndarray) -> np.ndarray:
    """In each place, the value of the layer where it is furthest from zero."""
    layer = np.nan_to_num(np.abs(layers), nan=-1).argmax(axis=0)
    return np.take_along_axis(layers, layer[None], 0)[0]


def _uppermost(layers: np.ndarray) -> np.ndarray:
    return np.take_along_axis(layers, np.isfinite(layers).argmax(axis=0)[None], 0)[0]


def _titled(results: Results, found: pd.DataFrame, upper: bool = False) -> dict[str, np.ndarray]:
    timeline, flat = Timeline(results), _uppermost if upper else strongest
    several = found["scenario"].nunique() > 1
    maps = {}
    for time, rows in found.groupby("time"):
        own = {row.scenario: flat(results.maps["fields"][row.Index]) for row in rows.itertuples()}
        first, *others = own.values()
        noise = 1e-3 * np.ptp(first[np.isfinite(first)]) if np.isfinite(first).any() else 0
        # Until the scenarios part, one map serves for all.
        if others and np.allclose(others, first, 0, noise, equal_nan=True):
            own = {"All alike": first}
        for name, values in own.items():
            if np.isfinite(values).any():
                maps[f"{name or 'Base'}, " * several + timeline.title(time)] = values
    return maps


def steps(low: float, high: float, colours: str) -> dict[str, Any]:
    """Bands of colour at round values, whose edges serve as contours."""
    levels = MaxNLocator(13, steps=[1, 2, 5, 10]).tick_values(low, high)
    return {"norm": BoundaryNorm(levels, 256), "cmap": colormaps[colours]}


def _about_zero(largest: float) -> dict[str, Any]:
    """Zero lies in the middle of a band, so that rounding errors take no colour."""
    levels = np.asarray(MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(0, largest))
    levels[0] = levels[1] / 5
    return {"norm": BoundaryNorm([*-levels[::-1], *levels], 256), "cmap": "RdBu_r"}


def plates(
    results: Results,
    name: str,
    maps: Mapping[str, np.ndarray],
    label: str,
    caption: str,
    colours: dict[str, Any],
    *,
    limit: float | None = None,
    percent: bool = False,
) -> Iterator[Plate]:
    view = PlanView(results.maps)
    for ending, titles in figures.pages(list(maps), _MOST_PANELS):
        figure, axes = map_panels(results, view, titles)
        for panel, title in zip(axes, titles, strict=True):
            draw_cells(results, view, panel, maps[title], **colours)
            if limit is not None and (maps[title] > limit).any():
                view.outline(panel, maps[title] > limit, INK)
        bar = colour_bar(axes, label, **colours)
        if percent:
            bar.ax.yaxis.set_major_formatter(PercentFormatter(1))
        yield Plate(f"{name}{ending}", figure, caption)


def over_layers(results: Results, words: str) -> str:
    return f" {words}" * (len(results.maps["active"]) > 1)


def _extremes(maps: Mapping[str, np.ndarray]) -> tuple[float, float]:
    values = np.array(list(maps.values()), float)
    return (np.nanmin(values), np.nanmax(values)) if maps else (0.0, 0.0)


def value_maps(results: Results) -> Iterator[Plate]:
    for name, found in listed(results, "value").groupby("variable"):
        variable = Variable(results, name)
        maps = _titled(results, found, upper=not variable.is_solute)
        low, high = _extremes(maps)
        limit = variable.limit if variable.is_solute else None
        if variable.is_solute and high > 0:
            low = min(high / _PLUME_RANGE, limit if limit and limit > 0 else np.inf)
            shades = colormaps["YlOrBr"].with_extremes(under="white")
            colours: dict[str, Any] = {"norm": LogNorm(low, high, clip=False), "cmap": shades}
            maps = {title: np.maximum(values, low / 2) for title, values in maps.items()}
            where = over_layers(results, "in the layer where it is strongest")
            caption = f"{variable.title} in the reported forecast{where}."
            caption += " White is below the scale."
            caption += " The line encloses the cells above the limit." * (limit is not None)
        elif maps and not variable.is_solute:
            colours = steps(low, high, "YlGnBu")
            caption = (
                f"The reported forecast of head{over_layers(results, 'in the top wet layer')}."
            )
        else:
            continue
        yield from plates(
            results, f"map-{variable.slug}", maps, variable.label, caption, colours, limit=limit
        )


def change_maps(results: Results, scenario: str, number: int) -> Iterator[Plate]:
    changes = listed(results, "change")
    for name, found in changes[changes["scenario"] == scenario].groupby("variable"):
        variable, maps = Variable(results, name), _titled(results, found)
        if not (largest := np.abs(_extremes(maps)).max()):
            continue
        # A scenario that starts after the record has changed nothing by its end.
        maps = {t: values for t, values in maps.items() if np.nanmax(abs(values)) > 1e-3 * largest}
        where = over_layers(results, "in the layer where it is largest")
        yield from plates(
            results,
            f"change-map-scenario-{number}-{variable.slug}",
            maps,
            with_unit(results, f"Change in {variable.words}", name),
            f'The change in {variable.words} under "{scenario}"{where}. '
            f"Blue is {'lower than in the base forecast' if variable.is_solute else 'drawdown'}.",
            _about_zero(largest),
        )


def chance_maps(results: Results) -> Iterator[Plate]:
    for name, found in listed(results, "chance").groupby("variable"):
        variable = Variable(results, name)
        levels = [0, 0.05, 0.25, 0.5, 0.75, 0.95, 1]
        yield from plates(
            results,
            f"chance-{variable.slug}",
            _titled(results, found),
            "Chance of passing the limit",
            f"The chance that {variable.words} will {variable.passing_words}"
            f"{over_layers(results, 'in the layer where that is likeliest')}. It is blank where "
            "dry cells or failed runs leave it open.",
            {"norm": BoundaryNorm(levels, 256, clip=True), "cmap": "Purples"},
            percent=True,
        )
