"""Write maps as contour lines in a GIS layer."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import shapely
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from matplotlib.tri import Triangulation

from gwcv.aquifer.grid import Grid
from gwcv.aquifer.nodes import NodeGrid
from gwcv.forecast.fields import Field
from gwcv.gis import write_layer
from gwcv.results.overlay import cells_holding

_COLUMNS = ("scenario", "variable", "kind", "time", "layer", "level")


def _triangles(grid: Grid) -> Iterator[tuple[int, np.ndarray, Triangulation]]:
    """Yield each layer's number, its cells and the triangles between their centres, if any."""
    centres = np.column_stack([centre.ravel() for centre in grid.centres])
    mesh, by_node = None, isinstance(grid, NodeGrid)
    for layer in range(grid.layer_count):
        own = centres[cells := np.flatnonzero(grid.layer == layer)]
        if np.linalg.matrix_rank(own - own[0]) < 2:
            continue
        if by_node or mesh is None:
            mesh = Triangulation(*own.T)
        if by_node:
            # No contour may cross a place where the layer pinches out.
            triangle, cell = cells_holding(grid, own[mesh.triangles].mean(axis=1))
            if not len(inside := np.unique(triangle[grid.layer[cell] == layer])):
                continue
            mesh = Triangulation(mesh.x, mesh.y, mesh.triangles[inside])
        yield layer + 1, cells, mesh


def write_contours(path: Path, grid: Grid, fields: Sequence[Field], crs: str | None) -> None:
    """Trace contours between the cell centres. A grid of one row or column has none."""
    layers, panel = list(_triangles(grid)), Figure().add_subplot()
    lines, records = [], []
    for field in fields:
        labels = field.scenario, field.variable, field.kind, field.time
        for layer, cells, mesh in layers:
            values = field.values.flat[cells]
            mesh.set_mask(np.isnan(values)[mesh.triangles].any(axis=1))
            if mesh.mask is None or mesh.mask.all():
                continue
            low, high = np.nanmin(values), np.nanmax(values)
            ticks = np.asarray(MaxNLocator(10).tick_values(low, high))
            # A line at zero would only trace rounding errors.
            levels = ticks[(low < ticks) & (ticks < high) & (abs(ticks) > 1e-9 * (high - low))]
            if not len(levels):
                continue
            traced = panel.tricontour(mesh, np.nan_to_num(values), levels).allsegs
            for level, pieces in zip(levels, traced, strict=True):
                for piece in (piece for piece in pieces if len(piece) > 1):
                    lines.append(shapely.LineString(grid.placement.to_map(piece)))
                    records.append((*labels, layer, level))
    if lines:
        columns = (
            np.array(c, object if isinstance(c[0], str) else None)
            for c in zip(*records, strict=True)
        )
        write_layer(path, np.array(lines), dict(zip(_COLUMNS, columns, strict=True)), crs)
