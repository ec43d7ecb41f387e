"""The grid seen from above. No other part of the drawing knows the shape of its cells."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.tri import Triangulation

from gwcv.report.drawing.figures import GREY

# Beyond these counts of cells, shapes are drawn as pixels, and contours from a part of the cells.
_MOST_VECTORS, _MOST_CONTOURED = 1500, 20_000


def has_map(maps: Mapping[str, np.ndarray]) -> bool:
    return "corners" in maps


class PlanView:
    """A grid's cells in map coordinates, for drawing the values of one layer."""

    def __init__(self, maps: Mapping[str, np.ndarray]) -> None:
        self._corners = corners = maps["corners"]
        self._low, self._high = corners.min(axis=(0, 1)), corners.max(axis=(0, 1))
        self._active = maps["active"].max(axis=0)
        self._nodes, self._may_overlap = None, "nodes" in maps
        if maps["structured"]:
            # A mesh of quadrilaterals draws many times faster than separate polygons.
            cells = corners.reshape(*maps["active"].shape[1:], 4, 2)
            west = np.concatenate([cells[:, :, 0], cells[-1:, :, 3]])
            east = np.concatenate([cells[:, -1:, 1], cells[-1:, -1:, 2]])
            self._nodes = np.concatenate([west, east], axis=1).transpose(2, 0, 1)

    @property
    def is_to_scale(self) -> bool:
        """Whether both axes have one scale. A strip one cell wide would vanish if they did."""
        across, up = self._high - self._low
        return bool(0.05 < up / across < 20)

    def height(self, width: float, most: float) -> float:
        """Return the height of a panel drawn to scale, kept between one inch and `most`."""
        across, up = self._high - self._low
        return float(np.clip(width * up / across, 1.0, most))

    def frame(self, panel: Axes) -> None:
        """Fit a panel's limits, aspect and ticks to the grid."""
        (west, east), (south, north) = zip(self._low, self._high, strict=True)
        aspect = "equal" if self.is_to_scale else "auto"
        panel.set(xlim=(west, east), ylim=(south, north), aspect=aspect)
        panel.spines[:].set_visible(True)
        if max(abs(east), abs(north)) >= 1e5:
            panel.locator_params("x", nbins=3)
            panel.tick_params("y", labelrotation=90)
            panel.locator_params("y", nbins=3)
            for label in panel.get_yticklabels():
                label.set_verticalalignment("center")

    def fill(self, panel: Axes, values: np.ndarray, shown: np.ndarray, **colours: Any) -> None:
        """Colour the cells that are `shown` by their values."""
        cells = np.ma.masked_array(values, ~shown)
        if self._nodes is not None:
            panel.pcolormesh(*self._nodes, cells, rasterized=True, **colours)
            return
        polygons = PolyCollection(
            list(self._corners), array=cells.ravel(), antialiased=False, rasterized=True, **colours
        )
        panel.add_collection(polygons)

    def shade(self, panel: Axes, cells: np.ndarray, colour: str) -> None:
        """Give some cells one colour. Their edges keep even one cell of a fine grid visible."""
        corners = list(self._corners[cells.ravel()])
        is_dense = len(corners) > _MOST_VECTORS
        panel.add_collection(PolyCollection(corners, color=colour, lw=0.5, rasterized=is_dense))

    @cached_property
    def centres(self) -> np.ndarray:
        """The middle of each cell's extent, as [cell, x or y]."""
        return np.asarray(self._corners.min(axis=1) + self._corners.max(axis=1)) / 2

    def contour(self, panel: Axes, values: np.ndarray, levels: Any, **looks: Any) -> None:
        """Draw labelled contours between the cells' centres. A single row of cells has none."""
        step = values.size // _MOST_CONTOURED + 1
        places, own = self.centres[::step], values.ravel()[::step]
        if np.linalg.matrix_rank(places - places[0]) < 2:
            return
        mesh = Triangulation(*places.T)
        # A triangle that is much longer than its cells crosses a bay of the grid's edge.
        size = np.linalg.norm(np.ptp(self._corners[::step], axis=1), axis=1)[mesh.triangles]
        span = np.linalg.norm(np.ptp(places[mesh.triangles], axis=1), axis=1)
        unknown = np.isnan(own)[mesh.triangles].any(axis=1) | (span > 2 * step * size.max(axis=1))
        if len(levels) and not unknown.all():
            mesh.set_mask(unknown)
            lines = panel.tricontour(mesh, np.nan_to_num(own), levels, **looks)
            panel.clabel(lines, fmt=lambda level: f"{level:,.6g}", fontsize=7)

    def outline(self, panel: Axes, inside: np.ndarray | None = None, **style: Any) -> None:
        """Draw the boundary of the cells `inside`, or by default of those active in any layer."""
        inside = self._active if inside is None else inside
        lines = (_union_rings if self._may_overlap else _lone_edges)(self._corners[inside.ravel()])
        style = {"color": GREY, "linewidth": 1, "clip_on": False, **style}
        panel.add_collection(LineCollection(lines, **style))


def _lone_edges(corners: np.ndarray) -> list[np.ndarray]:
    starts = corners @ [1, 1j]
    edges = np.sort(np.stack([starts, np.roll(starts, 1, axis=1)], axis=-1).reshape(-1, 2))
    _, first, counts = np.unique(edges.sum(axis=1), return_index=True, return_counts=True)
    outer = edges[first[counts == 1]]
    return list(np.stack([outer.real, outer.imag], axis=-1))


def _union_rings(corners: np.ndarray) -> list[np.ndarray]:
    # The margin closes the slivers that rounding leaves between nested cells.
    margin = 1e-5 * np.ptp(corners, axis=(0, 1)).max()
    whole = shapely.union_all(shapely.buffer(shapely.polygons(corners), margin, quad_segs=1))
    return list(map(shapely.get_coordinates, shapely.get_rings(shapely.get_parts(whole))))
