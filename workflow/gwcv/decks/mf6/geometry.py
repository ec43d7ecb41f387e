"""Read the grid of a DIS or DISV package."""

import numpy as np

from gwcv.aquifer.grid import Grid, Placement, StructuredGrid
from gwcv.aquifer.mesh import Mesh
from gwcv.decks.mf6.arrays import Arrays
from gwcv.decks.mf6.blocks import Package, bare

_LENGTH_UNITS = {"FEET": "ft", "METERS": "m", "CENTIMETERS": "cm"}


def grid_shape(package: Package) -> tuple[int, int, int]:
    """Return the counts of layers, rows and columns. A DISV grid has one row."""
    if package.kind == "DISV6":
        return package.count("NLAY"), 1, package.count("NCPL")
    return package.count("NLAY"), package.count("NROW"), package.count("NCOL")


def length_unit(package: Package) -> str:
    return _LENGTH_UNITS.get(bare("".join(package.options.get("LENGTH_UNITS", [])[:1])), "")


def read_domain(package: Package) -> np.ndarray:
    """Read IDOMAIN, which is positive in active cells and negative where water passes through."""
    shape = grid_shape(package)
    domain = Arrays(package.block("GRIDDATA"), shape).get("IDOMAIN")
    return domain.values.reshape(shape) if domain else np.ones(shape)


def read_grid(package: Package) -> Grid:
    shape = grid_shape(package)
    arrays = Arrays(
        package.block("GRIDDATA"), shape, TOP=shape[1:], DELR=shape[2:], DELC=shape[1:2]
    )
    bottom = arrays["BOTM"].values.reshape(shape)
    top = np.concatenate([arrays["TOP"].values.reshape(1, *shape[1:]), bottom[:-1]])
    active = read_domain(package) > 0
    arrays["TOP"].check_finite(active[0])
    arrays["BOTM"].check_finite(active)
    layers = top, bottom, active
    x, y, rotation = (package.real("OPTIONS", key, 0.0) for key in ("XORIGIN", "YORIGIN", "ANGROT"))
    placement = Placement(x, y, rotation)
    if package.kind == "DISV6":
        return Mesh(*layers, *_read_plan(package, shape[2]), placement=placement)
    widths, heights = arrays["DELR"], arrays["DELC"]
    for sizes in (widths, heights):
        if not (sizes.values > 0).all():
            raise sizes.error("holds a width that is not above zero")
    return StructuredGrid(*layers, widths.values, heights.values, placement=placement)


def _read_plan(package: Package, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Read a DISV grid's vertices, each cell's ring of vertices, and each cell's centre."""
    points, cells = package.block("VERTICES"), package.block("CELL2D")
    vertices = np.array([[points.real(line, 1), points.real(line, 2)] for line in points.lines])
    if len(cells.lines) != count:
        raise cells.error(f"there are {len(cells.lines)} cells, but NCPL is {count}")
    rings = []
    for line in cells.lines:
        ring = [cells.integer(line, 4 + n) - 1 for n in range(cells.integer(line, 3))]
        if len(set(ring)) < 3 or max(ring) >= len(vertices):
            raise cells.error(f"cell {line[0]} needs three or more of the listed vertices", line)
        rings.append(ring[:-1] if ring[0] == ring[-1] else ring)
    most = max(map(len, rings))
    middles = np.array([[cells.real(line, 1), cells.real(line, 2)] for line in cells.lines])
    return vertices, np.array([ring + ring[-1:] * (most - len(ring)) for ring in rings]), middles
