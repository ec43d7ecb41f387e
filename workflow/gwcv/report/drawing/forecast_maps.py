"""Maps of the forecast: plumes and heads, their changes, and the chance of passing a limit."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import BoundaryNorm, LogNorm
from matplotlib.ticker import MaxNLocator

from gwcv.report.drawing.figures import Plate
from gwcv.report.drawing.maps import map_pages
from gwcv.report.formatting import over_layers
from gwcv.report.spotlight import Spotlight
from gwcv.report.timeline import Timeline
from gwcv.report.variables import ShownVariable
from gwcv.results.reading import Results

# A plume's colours span this factor, or reach down to the limit.
_PLUME_RANGE = 1000


def stored_fields(results: Results, kind: str) -> pd.DataFrame:
    """List each stored field of a kind. A row's index is its place in the array `fields`."""
    parts = "scenario", "variable", "time", "kind"
    table = pd.DataFrame({part: results.maps[f"field_{part}"].tolist() for part in parts})
    return table[table["kind"] == kind]


def _selected_fields(spotlight: Spotlight, kind: str) -> pd.DataFrame:
    found = stored_fields(spotlight.results, kind)
    return found[found["scenario"].isin(["", *spotlight.scenarios])]


def strongest(layers: np.ndarray) -> np.ndarray:
    """Return, for each place, the value from the layer where it is furthest from zero."""
    layer = np.nan_to_num(np.abs(layers), nan=-1).argmax(axis=0)
    return np.take_along_axis(layers, layer[None], 0)[0]


def uppermost(layers: np.ndarray) -> np.ndarray:
    """Return, for each place, the value from the highest layer that has one."""
    return np.take_along_axis(layers, np.isfinite(layers).argmax(axis=0)[None], 0)[0]


def _maps_by_title(
    results: Results, found: pd.DataFrame, upper: bool = False
) -> dict[str, np.ndarray]:
    """Flatten the fields' layers, and return the maps under titles that give scenario and time."""
    timeline, flat = Timeline(results), uppermost if upper else strongest
    several = found["scenario"].nunique() > 1
    maps = {}
    for time, rows in found.groupby("time"):
        own = {row.scenario: flat(results.maps["fields"][row.Index]) for row in rows.itertuples()}
        first, *others = own.values()
        noise = 1e-3 * np.ptp(first[np.isfinite(first)]) if np.isfinite(first).any() else 0
        # One map serves all the scenarios for as long as they agree.
        if others and np.allclose(others, first, 0, noise, equal_nan=True):
            own = {"All alike": first}
        for name, values in own.items():
            if np.isfinite(values).any():
                scenario = f"{name or 'Base'}, " if several else ""
                maps[scenario + timeline.title(time)] = values
    return maps


def stepped_colours(low: float, high: float, colours: str) -> dict[str, Any]:
    """Return bands of colour that change at round values, so that their edges are contours."""
    levels = MaxNLocator(13, steps=[1, 2, 5, 10]).tick_values(low, high)
    return {"norm": BoundaryNorm(levels, 256), "cmap": colours}


def _colours_about_zero(largest: float) -> dict[str, Any]:
    """Return red and blue bands with zero inside a neutral one, which hides rounding errors."""
    levels = np.asarray(MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(0, largest))
    levels[0] = levels[1] / 5
    return {"norm": BoundaryNorm([*-levels[::-1], *levels], 256), "cmap": "RdBu_r"}


def _extremes(maps: Mapping[str, np.ndarray]) -> tuple[float, float]:
    values = np.array(list(maps.values()), float)
    return (np.nanmin(values), np.nanmax(values)) if maps else (0.0, 0.0)


def _scenarios_note(spotlight: Spotlight) -> str:
    drawn, count = len(spotlight.scenarios), len(spotlight.results.summary["scenarios"])
    return f" It shows {drawn} of the {count} scenarios." if drawn < count else ""


def value_maps(spotlight: Spotlight) -> Iterator[Plate]:
    results = spotlight.results
    for name, found in _selected_fields(spotlight, "value").groupby("variable"):
        variable = ShownVariable(results, name)
        maps = _maps_by_title(results, found, upper=not variable.is_solute)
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
            if limit is not None:
                caption += " The line encloses the cells above the limit."
        elif maps and not variable.is_solute:
            colours = stepped_colours(low, high, "YlGnBu")
            where = over_layers(results, "in the top wet layer")
            caption = f"The reported forecast of head{where}."
        else:
            continue
        file, caption = f"map-{variable.slug}", caption + _scenarios_note(spotlight)
        yield from map_pages(results, file, maps.items(), variable.label, caption, colours, limit)


def change_maps(results: Results, scenario: str, number: int) -> Iterator[Plate]:
    changes = stored_fields(results, "change")
    for name, found in changes[changes["scenario"] == scenario].groupby("variable"):
        variable, maps = ShownVariable(results, name), _maps_by_title(results, found)
        if not (largest := np.abs(_extremes(maps)).max()):
            continue
        # A scenario that starts after the record has changed nothing by its end.
        maps = {t: values for t, values in maps.items() if np.nanmax(abs(values)) > 1e-3 * largest}
        where = over_layers(results, "in the layer where it is largest")
        yield from map_pages(
            results,
            f"change-map-scenario-{number}-{variable.slug}",
            maps.items(),
            variable.with_unit(f"Change in {variable.words}"),
            f'The change in {variable.words} under "{scenario}"{where}. '
            f"Blue is {'lower than in the base forecast' if variable.is_solute else 'drawdown'}.",
            _colours_about_zero(largest),
        )


def chance_maps(spotlight: Spotlight) -> Iterator[Plate]:
    results = spotlight.results
    for name, found in _selected_fields(spotlight, "chance").groupby("variable"):
        variable = ShownVariable(results, name)
        levels = [0, 0.05, 0.25, 0.5, 0.75, 0.95, 1]
        yield from map_pages(
            results,
            f"chance-{variable.slug}",
            _maps_by_title(results, found).items(),
            "Chance of a breach",
            f"The chance that {variable.words} will {variable.passing_words}"
            f"{over_layers(results, 'in the layer where that is likeliest')}. It is blank where "
            f"dry cells or failed runs leave it open.{_scenarios_note(spotlight)}",
            {"norm": BoundaryNorm(levels, 256, clip=True), "cmap": "Purples"},
            percent=True,
        )
