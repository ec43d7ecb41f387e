"""Maps of the site and of conductivity."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.colors import BoundaryNorm, ListedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.transforms import Bbox

from gwcv.report.drawing import figures
from gwcv.report.drawing.figures import INK, ORANGE, SKY, Plate
from gwcv.report.drawing.plan_view import PlanView
from gwcv.results.reading import Results

_WELL: dict[str, Any] = {"linestyle": "", "marker": "o", "color": INK, "markerfacecolor": "white"}
_GAUGE: dict[str, Any] = _WELL | {"marker": "s"}
_INACTIVE = "#D9D9D9"
# More names than this would hide the map.
_MOST_NAMES = 40


def mark_wells(panel: Axes, wells: Any, named: bool) -> None:
    """`wells` has the columns well, x and y."""
    few = len(wells["x"]) <= _MOST_NAMES
    size = (4.5 if named else 3) / (1 if few else 1.8)
    gauge = np.asarray(wells.get("gauge", np.zeros(len(wells["x"]), bool)))
    for mine, style in ((~gauge, _WELL), (gauge, _GAUGE)):
        if mine.any():
            panel.plot(wells["x"][mine], wells["y"][mine], ms=size, mew=0.5, **style)
    screens: dict[tuple[float, float], list[str]] = {}
    for name, *place in zip(wells["well"], wells["x"], wells["y"], strict=True):
        if np.isfinite(place).all():
            screens.setdefault((place[0], place[1]), []).append(name)
    taken: list[Bbox] = []
    if named:
        panel.apply_aspect()
    for spot, names in screens.items() if named and few else ():
        label = figures.shortened(", ".join(names), 24)
        text = panel.annotate(label, spot, (0, 0), textcoords="offset points", fontsize=7.5)
        # The first corner that is free. A name with none would only hide the others.
        for east, north in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
            text.set(ha="left" if east > 0 else "right", va="bottom" if north > 0 else "top")
            text.xyann = 3 * east, 2 * north
            if not (box := text.get_window_extent()).count_overlaps(taken):
                taken.append(box)
                break
        else:
            text.remove()


def _axis_labels(results: Results) -> dict[str, Any]:
    return {f"{axis}_label": figures.with_unit(results, axis, "map") for axis in "xy"}


def map_panels(
    results: Results, view: PlanView, titles: Sequence[str], bars_below: bool = False
) -> tuple[Figure, list[Axes]]:
    """Framed and empty, with room for colour bars. Only the outer panels have coordinates."""
    columns = min(len(titles), 2 if len(titles) == 4 else 3)
    height = view.height((7.8 if bars_below else 7) / columns - 0.15, 3.2 if columns < 3 else 2.6)
    room: dict[str, Any] = {"foot": 0.65} if bars_below else {"right": 1.1}
    figure, axes = figures.panels(
        len(titles), columns, height, gap=0.2, **room, **_axis_labels(results)
    )
    for n, (panel, title) in enumerate(zip(axes, titles, strict=True)):
        panel.set_title(figures.shortened(title, 96 // columns))
        view.frame(panel)
        if n % columns:
            panel.set_yticks([])
        if n < len(titles) - columns:
            panel.set_xticks([])
    return figure, axes


def draw_cells(
    results: Results, view: PlanView, panel: Axes, values: np.ndarray, **colours: Any
) -> None:
    panel.set_facecolor(_INACTIVE)
    view.fill(panel, values, np.isfinite(values), **colours)
    mark_wells(panel, results.wells, named=False)


def colour_bar(axes: Sequence[Axes], label: str, below: bool = False, **colours: Any) -> Colorbar:
    figure, norm = axes[0].figure, colours["norm"]
    box, (width, height) = (
        Bbox.union([a.get_position() for a in axes]),
        np.array(figure.bbox.size) / figure.dpi,
    )
    tall = np.clip(box.height, 1.3 / height, 3.5 / height)
    place = (box.x1 + 0.15 / width, box.y0 + (box.height - tall) / 2, 0.13 / width, tall)
    if below:
        place = (box.x0 + box.width / 10, 0.45 / height, box.width * 0.8, 0.11 / height)
    bar = figure.colorbar(
        ScalarMappable(**colours),
        figure.add_axes(place),
        label=label,
        orientation="horizontal" if below else "vertical",
    )
    bar.minorticks_off()
    if isinstance(norm, LogNorm):
        figures.log_ticks(bar.ax.yaxis, *bar.ax.get_ylim())
    elif isinstance(norm, BoundaryNorm):
        bar.set_ticks(list(norm.boundaries), labels=[f"{edge:.6g}" for edge in norm.boundaries])
    return bar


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
    key.append(("Well", figures.line(**_WELL)))
    if (wells["gauge"] & wells["x"].notna()).any():
        key.append(("Gauge", figures.line(**_GAUGE)))
    figure, (panel,) = figures.panels(1, 1, view.height(8, 4), key, **_axis_labels(results))
    for _, cells, colour in kinds:
        view.fill(panel, cells, cells, cmap=ListedColormap([colour]))
    view.outline(panel, maps["active"].max(axis=0))
    view.frame(panel)
    mark_wells(panel, wells, named=True)
    caption = "The site, with all layers seen from above."
    if len(wells) > _MOST_NAMES:
        caption += " The wells are too many to name here; wells.csv gives their places."
    yield Plate("site", figure, caption)


def conductivity_maps(results: Results) -> Iterator[Plate]:
    view, maps, summary = PlanView(results.maps), results.maps, results.summary
    fields = [("True K" if summary["synthetic"] else "The deck's K", maps["deck_conductivity"])]
    fields += [
        (figures.shortened(name, 22) + (" (chosen)" if name == results.selected else ""), field)
        for name, field in zip(results.candidates["name"], maps["conductivity"], strict=True)
    ]
    values = np.concatenate([field[maps["active"] & (field > 0)] for _, field in fields])
    # The margin gives a uniform field a scale too.
    low, high = values.min() / 1.02, values.max() * 1.02
    colours: dict[str, Any] = {"norm": LogNorm(low, high), "cmap": "viridis"}
    length, time = (summary["units"][quantity] for quantity in ("length", "time"))
    unit = f" ({length}/{time.removesuffix('s')})" if length and time else ""
    layers = len(maps["active"])
    for layer, active in enumerate(maps["active"]):
        for ending, page in figures.pages(fields, 9):
            figure, axes = map_panels(results, view, [title for title, _ in page])
            for panel, (_, field) in zip(axes, page, strict=True):
                shown = np.where(active & (field[layer] > 0), field[layer], np.nan)
                draw_cells(results, view, panel, shown, **colours)
            colour_bar(axes, f"K{unit}", **colours)
            where = f" in layer {layer + 1}" if layers > 1 else ""
            yield Plate(
                f"conductivity-layer-{layer + 1}{ending}",
                figure,
                f"Horizontal conductivity{where} from each candidate's final fit. All maps share "
                "one log scale. Dots are the wells" + (" of all layers." if where else "."),
            )
