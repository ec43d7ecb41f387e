"""Maps of a site's zones and conductivity, and the pieces that every map is made of."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.colors import BoundaryNorm, LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from matplotlib.transforms import Bbox

from gwcv.report.drawing import figures
from gwcv.report.drawing.figures import INK, Plate
from gwcv.report.drawing.plan_view import PlanView, has_map
from gwcv.report.formatting import chosen_mark, over_layers, with_unit
from gwcv.results.reading import Results

WELL: dict[str, Any] = {"linestyle": "", "marker": "o", "color": INK, "markerfacecolor": "white"}
GAUGE: dict[str, Any] = WELL | {"marker": "s"}
_INACTIVE = "#D9D9D9"
# More names than this would hide the map.
MOST_NAMES = 40
_MOST_PANELS = 9


def mark_wells(panel: Axes, wells: Any, named: bool, leading: Sequence[str] = ()) -> None:
    """Mark the wells, and name them if asked and there is room. `wells` has well, x and y.

    The `leading` wells are named first and in bold, however many others there are.
    """
    few = len(wells["x"]) <= MOST_NAMES
    size = (4.5 if named else 3) / (1 if few else 1.8)
    gauge = np.asarray(wells.get("gauge", np.zeros(len(wells["x"]), bool)))
    for mine, style in ((~gauge, WELL), (gauge, GAUGE)):
        if mine.any():
            panel.plot(wells["x"][mine], wells["y"][mine], ms=size, mew=0.5, zorder=5, **style)
    screens: dict[tuple[float, float], list[str]] = {}
    for name, *place in zip(wells["well"], wells["x"], wells["y"], strict=True):
        if np.isfinite(place).all():
            screens.setdefault((place[0], place[1]), []).append(name)
    taken: list[Bbox] = []
    if named or leading:
        panel.apply_aspect()
    first = [spot for well in leading for spot, names in screens.items() if well in names]
    for spot in dict.fromkeys([*first, *(screens if named and few else ())]):
        label = figures.shortened(", ".join(screens[spot]), 24)
        text = panel.annotate(label, spot, (0, 0), textcoords="offset points", size=7.5, zorder=6)
        text.set_fontweight("bold" if spot in first else "normal")
        # A name takes the first free corner. With none free, it would only hide other names.
        for east, north in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
            text.set(ha="left" if east > 0 else "right", va="bottom" if north > 0 else "top")
            text.xyann = 3 * east, 2 * north
            box = text.get_window_extent()
            if box.x1 < panel.bbox.x1 + 2 and box.x0 > 0 and not box.count_overlaps(taken):
                taken.append(box)
                break
        else:
            text.remove()


def axis_labels(results: Results) -> dict[str, Any]:
    return {f"{axis}_label": with_unit(results, axis, "map") for axis in "xy"}


def map_panels(
    results: Results, view: PlanView, titles: Sequence[str], bars_below: bool = False
) -> tuple[Figure, list[Axes]]:
    """Return a figure of empty map panels, with room for colour bars.

    Only the panels on the left and at the bottom show coordinates.
    """
    columns = min(len(titles), 2 if len(titles) == 4 else 3)
    height = view.height((7.8 if bars_below else 7) / columns - 0.15, 3.2 if columns < 3 else 2.6)
    room: dict[str, Any] = {"foot": 0.65} if bars_below else {"right": 1.1}
    figure, axes = figures.panels(
        len(titles), columns, height, gap=0.2, **room, **axis_labels(results)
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
    """Draw one layer's values with the wells on top. Cells with no value are grey."""
    panel.set_facecolor(_INACTIVE)
    view.fill(panel, values, np.isfinite(values), **colours)
    mark_wells(panel, results.wells, named=False)


def colour_bar(axes: Sequence[Axes], label: str, below: bool = False, **colours: Any) -> Colorbar:
    """Add a colour bar to the right of these panels, or below them."""
    figure, norm = axes[0].figure, colours["norm"]
    box = Bbox.union([panel.get_position() for panel in axes])
    width, height = np.array(figure.bbox.size) / figure.dpi
    tall = np.clip(box.height, 1.3 / height, 3.5 / height)
    place = (box.x1 + 0.15 / width, box.y0 + (box.height - tall) / 2, 0.13 / width, tall)
    if below:
        place = (box.x0 + box.width / 10, 0.45 / height, box.width * 0.8, 0.11 / height)
    scale, orientation = ScalarMappable(**colours), "horizontal" if below else "vertical"
    bar = figure.colorbar(scale, figure.add_axes(place), label=label, orientation=orientation)
    bar.minorticks_off()
    if isinstance(norm, LogNorm):
        figures.log_ticks(bar.ax.yaxis, *bar.ax.get_ylim())
    elif isinstance(norm, BoundaryNorm):
        bar.set_ticks(list(norm.boundaries), labels=[f"{edge:.6g}" for edge in norm.boundaries])
    return bar


def map_pages(
    results: Results,
    name: str,
    maps: Iterable[tuple[str, np.ndarray]],
    label: str,
    caption: str,
    colours: dict[str, Any],
    limit: float | None = None,
    percent: bool = False,
) -> Iterator[Plate]:
    """Draw titled maps on one colour scale, in pages, and outline the cells above any limit."""
    if not has_map(results.maps):
        return
    view = PlanView(results.maps)
    for ending, page in figures.pages(list(maps), _MOST_PANELS):
        figure, axes = map_panels(results, view, [title for title, _ in page])
        for panel, (_, values) in zip(axes, page, strict=True):
            draw_cells(results, view, panel, values, **colours)
            if limit is not None and (values > limit).any():
                view.outline(panel, values > limit, color=INK)
        bar = colour_bar(axes, label, **colours)
        if percent:
            bar.ax.yaxis.set_major_formatter(PercentFormatter(1))
        yield Plate(f"{name}{ending}", figure, caption)


def conductivity_maps(results: Results) -> Iterator[Plate]:
    maps, summary = results.maps, results.summary
    if "pest" in summary:
        return
    fields = [("True K" if summary["synthetic"] else "The deck's K", maps["deck_conductivity"])]
    fields += [
        (figures.shortened(name, 22) + chosen_mark(results, name), field)
        for name, field in zip(results.candidates["name"], maps["conductivity"], strict=True)
    ]
    values = np.concatenate([field[maps["active"] & (field > 0)] for _, field in fields])
    # The margin gives a uniform field a scale too.
    low, high = values.min() / 1.02, values.max() * 1.02
    colours: dict[str, Any] = {"norm": LogNorm(low, high), "cmap": "viridis"}
    length, time = (summary["units"][quantity] for quantity in ("length", "time"))
    unit = f" ({length}/{time.removesuffix('s')})" if length and time else ""
    for layer, active in enumerate(maps["active"]):
        shown = [(t, np.where(active & (k[layer] > 0), k[layer], np.nan)) for t, k in fields]
        where = over_layers(results, f"in layer {layer + 1}")
        caption = (
            f"Horizontal conductivity{where} from each candidate's final fit. All maps share "
            f"one log scale. Dots are the wells{over_layers(results, 'of all layers')}."
        )
        name = f"conductivity-layer-{layer + 1}"
        yield from map_pages(results, name, shown, f"K{unit}", caption, colours)


def draw_overview(
    path: Path,
    maps: Mapping[str, np.ndarray],
    wells: Mapping[str, np.ndarray],
    zones: Mapping[str, np.ndarray],
) -> None:
    """Draw one panel for each entry of `zones`, and save the picture.

    `zones` maps a panel's title to the zone number of each cell in a layer, or -1 for no zone.
    """
    view, columns = PlanView(maps), 2 if len(zones) in (2, 4) else min(len(zones), 3)
    with figures.report_style():
        height = view.height(7.6 / columns - 0.2, 5)
        figure, axes = figures.panels(len(zones), columns, height, x_label="x", y_label="y")
        for panel, (title, zone) in zip(axes, zones.items(), strict=True):
            # Stepping through the colours by 7 keeps consecutive zones from sharing a hue.
            view.fill(panel, zone * 7 % 20, zone >= 0, cmap="tab20", norm=Normalize(0, 19))
            view.outline(panel)
            panel.set_title(figures.shortened(title, 100 // columns))
            view.frame(panel)
            mark_wells(panel, wells, named=columns < 3)
        figure.savefig(path)
