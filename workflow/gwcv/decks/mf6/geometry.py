"""Read the grid of a DIS, DISV or DISU package."""

import numpy as np

from gwcv.aquifer.connections import Connections
from gwcv.aquifer.grid import MOST_CELLS, Grid, Placement, StructuredGrid
from gwcv.aquifer.mesh import Mesh
from gwcv.aquifer.nodes import NodeGrid
from gwcv.decks.mf6.arrays import Arrays
from gwcv.decks.mf6.blocks import Package, bare

GRIDS = ("DIS6", "DISV6", "DISU6")
_VERTICAL, _STAGGERED = 0, 2
_MOST_ENTRIES = 10 * MOST_CELLS
_LENGTH_UNITS = {"FEET": "ft", "METERS": "m", "CENTIMETERS": "cm"}


def grid_shape(package: Package) -> tuple[int, int, int]:
    """Return the counts of layers, rows and columns. DISV has one row, and DISU one layer too."""
    if package.kind == "DISU6":
        return 1, 1, package.count("NODES")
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
    bottoms = arrays["BOT" if package.kind == "DISU6" else "BOTM"]
    bottom = bottoms.values.reshape(shape)
    top = np.concatenate([arrays["TOP"].values.reshape(1, *shape[1:]), bottom[:-1]])
    active = read_domain(package) > 0
    arrays["TOP"].check_finite(active[0])
    bottoms.check_finite(active)
    layers = top, bottom, active
    x, y, rotation = (package.real("OPTIONS", key, 0.0) for key in ("XORIGIN", "YORIGIN", "ANGROT"))
    placement = Placement(x, y, rotation)
    if package.kind == "DISU6":
        arrays["AREA"].check_finite(active)
        # MODFLOW reads no vertices unless NVERT counts some.
        is_drawn = package.real("DIMENSIONS", "NVERT", 0.0) > 0
        polygons = Mesh(*layers, *_read_plan(package, shape[2])) if is_drawn else None
        links = _read_connections(package, shape[2])
        return NodeGrid(*layers, arrays["AREA"].values, links, polygons, placement=placement)
    if package.kind == "DISV6":
        return Mesh(*layers, *_read_plan(package, shape[2]), placement=placement)
    widths, heights = arrays["DELR"], arrays["DELC"]
    for sizes in (widths, heights):
        if not (sizes.values > 0).all():
            raise sizes.error("holds a width that is not above zero")
    return StructuredGrid(*layers, widths.values, heights.values, placement=placement)


def _read_connections(package: Package, count: int) -> Connections:
    """Read DISU's lists, which give each cell and then its neighbours, so each connection twice.

    MODFLOW takes the cell with the lower number as the upper one, and reads the angle on its side.
    """
    size = package.count("NJA")
    if size > _MOST_ENTRIES:
        raise package.block("DIMENSIONS").error(f"NJA is over {_MOST_ENTRIES:,}, which is too many")
    arrays = Arrays(package.block("CONNECTIONDATA"), (size,), IAC=(count,))
    counts, listed, kinds = arrays["IAC"].values, arrays["JA"], arrays["IHC"]
    if not ((counts >= 1) & (counts % 1 == 0)).all() or counts.sum() != size:
        raise arrays["IAC"].error(f"must hold counts of 1 or more that add up to NJA, {size}")
    own = np.repeat(np.arange(count), counts.astype(int))
    leads = np.diff(own, prepend=-1) > 0
    other = np.where(leads, np.abs(listed.values), listed.values) - 1
    in_order = leads | np.roll(leads, 1) | (other > np.roll(other, 1))
    if (wrong := ~(np.isin(other, own) & ((other == own) == leads) & in_order)).any():
        raise listed.error(
            f"must give node {own[wrong.argmax()] + 1} and then its neighbours in rising order"
        )
    other = other.astype(int)
    out, back = np.flatnonzero(other > own), np.flatnonzero(other < own)
    back = back[np.argsort(other[back], kind="stable")]
    if not np.array_equal([own[out], other[out]], [other[back], own[back]]):
        raise listed.error("must give each connection under both of its nodes")
    if not np.isin(kind := kinds.values[out], range(3)).all():
        raise kinds.error("must hold 0, 1 or 2 for each connection")
    vertical, staggered, angles = kind == _VERTICAL, kind == _STAGGERED, arrays.get("ANGLDEGX")
    return Connections(
        count,
        own[out],
        other[out],
        vertical,
        arrays["HWVA"].values[out],
        np.where(vertical, 0.0, arrays["CL12"].values[[out, back]]),
        np.where(vertical, 0.0, np.radians(angles.values[out])) if angles else None,
        staggered=staggered if staggered.any() else None,
    )


def _read_plan(package: Package, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Read a grid's vertices, each cell's ring of vertices, and each cell's centre."""
    points, cells = package.block("VERTICES"), package.block("CELL2D")
    vertices = np.array([[points.real(line, 1), points.real(line, 2)] for line in points.lines])
    if len(cells.lines) != count:
        raise cells.error(f"there are {len(cells.lines)} cells, but the dimensions give {count}")
    rings = []
    for line in cells.lines:
        ring = [cells.integer(line, 4 + n) - 1 for n in range(cells.integer(line, 3))]
        if len(set(ring)) < 3 or max(ring) >= len(vertices):
            raise cells.error(f"cell {line[0]} needs three or more of the listed vertices", line)
        rings.append(ring[:-1] if ring[0] == ring[-1] else ring)
    most = max(map(len, rings))
    middles = np.array([[cells.real(line, 1), cells.real(line, 2)] for line in cells.lines])
    return vertices, np.array([ring + ring[-1:] * (most - len(ring)) for ring in rings]), middles
