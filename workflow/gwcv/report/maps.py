"""Maps of the site and of conductivity."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.patches import Patch

from gwcv.report import drawing
from gwcv.report.drawing import INK, ORANGE, SKY, Plate
from gwcv.report.plan_view import PlanView
from gwcv.results.reading import Results

_WELL: dict[str, Any] = {"linestyle": "", "marker": "o", "color": INK, "markerfacecolor": "white"}
# More names than this would hide the map.
_MOST_NAMES = 40


def mark_wells(panel: Axes, wells: Any, named: bool) -> None:
    """`wells` has the columns well, x and y."""
    few = len(wells["x"]) <= _MOST_NAMES
    panel.plot(
        wells["x"], wells["y"], ms=(4.5 if named else 3) / (1 if few else 1.8), mew=0.5, **_WELL
    )
    screens: dict[tuple[float, float], list[str]] = {}
    for name, *place in zip(wells["well"], wells["x"], wells["y"], strict=True):
        screens.setdefault((place[0], place[1]), []).append(name)
    for spot, names in screens.items() if named and few else ():
        label = drawing.shortened(", ".join(names), 24)
        panel.annotate(label, spot, (4, 4), textcoords="offset points", fontsize=7.5)


def _axis_labels(results: Results) -> dict[str, Any]:
    return {f"{axis}_label": drawing.with_unit(results, axis, "map") for axis in "xy"}


def site_map(results: Results) -> Iterator[Plate]:
    view, maps, wells = PlanView(results.maps), results.maps, results.wells
    kinds = [
        (name, maps[array].max(axis=0), colour)
        for name, array, colour in (
            ("Active cells", "active", "#EFEDE6"),
            ("Fixed head", "fixed_head", SKY),
            ("Source", "source", ORANGE),
        )
        if maps[array].any()
    ]
    key: list[tuple[str, Artist]] = [(name, Patch(color=colour)) for name, _, colour in kinds]
    key.append(("Well", drawing.line(**_WELL)))
    figure, (panel,) = drawing.panels(1, 1, view.height(8, 4.6), key, **_axis_labels(results))
    for _, cells, colour in kinds:
        view.fill(panel, cells, cells, cmap=ListedColormap([colour]))
    view.outline(panel, maps["active"].max(axis=0))
    mark_wells(panel, wells, named=True)
    caption = "The site, with all layers seen from above."
    if len(wells) > _MOST_NAMES:
        caption += " The wells are too many to name here; wells.csv gives their places."
    view.frame(panel)
    yield Plate("site", figure, caption)


def conductivity_maps(results: Results) -> Iterator[Plate]:
    view, maps, summary = PlanView(results.maps), results.maps, results.summary
    fields = [("True K" if summary["synthetic"] else "The deck's K", maps["deck_conductivity"])]
    fields += [
        (drawing.shortened(name, 22) + (" (chosen)" if name == results.selected else ""), field)
        for name, field in zip(results.candidates["name"], maps["conductivity"], strict=True)
    ]
    values = np.concatenate([field[maps["active"] & (field > 0)] for _, field in fields])
    # The margin gives a uniform field a scale too.
    low, high = values.min() / 1.02, values.max() * 1.02
    colours: dict[str, Any] = {"norm": LogNorm(low, high), "cmap": "viridis"}
    length, time = (summary["units"][quantity] for quantity in ("length", "time"))
    unit = f" ({length}/{time.removesuffix('s')})" if length and time else ""
    columns, layers = (2 if len(fields) in (2, 4) else 3), len(maps["active"])
    height = view.height(7 / columns - 0.2, 2.6)
    for layer, active in enumerate(maps["active"]):
        for ending, page in drawing.pages(fields, 9):
            figure, axes = drawing.panels(
                len(page), columns, height, gap=0.45, right=1.0, **_axis_labels(results)
            )
            for panel, (title, field) in zip(axes, page, strict=True):
                view.fill(panel, field[layer], active & (field[layer] > 0), **colours)
                mark_wells(panel, results.wells, named=False)
                panel.set_title(title)
                view.frame(panel)
            bar = figure.colorbar(
                ScalarMappable(**colours),
                figure.add_axes((0.91, 0.22, 0.015, 0.62)),
                label=f"K{unit}",
            )
            drawing.log_ticks(bar.ax.yaxis, low, high)
            where = f" in layer {layer + 1}" if layers > 1 else ""
            yield Plate(
                f"conductivity-layer-{layer + 1}{ending}",
                figure,
                f"Horizontal conductivity{where} from each candidate's final fit. All maps share "
                "one log scale. Dots are the wells" + (" of all layers." if where else "."),
            )
