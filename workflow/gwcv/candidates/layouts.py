"""Lay a set of parameters over the grid's cells, as zones or as pilot points."""

from dataclasses import dataclass
from itertools import compress

import numpy as np
import scipy  # It loads scipy.spatial on first use, which a study of zones never makes.

from gwcv.aquifer.grid import Grid
from gwcv.aquifer.waves import breadth

_KRIGING_NEIGHBOURS = 12


@dataclass(frozen=True)
class Zonation:
    """A division of the cells into named zones.

    `zone` has each cell's zone number, for one layer or for all. A cell whose number is not in
    `names` is in no zone.
    """

    zone: np.ndarray
    names: dict[int, str]


@dataclass(frozen=True)
class Layout:
    """The parameters that each cell depends on, and which parameters are neighbours.

    `columns` and `weights` have a row for each cell, with the indices of its few parameters and
    their weights. Inactive cells have no weight.

    `pairs` are neighbouring parameters. `contact` is their shared edge over their distance, so that
    the sum of contact x difference^2 measures roughness whatever the resolution. `places` holds
    each parameter's x and y. `layer` and `zone` number its own layer and the zone that it is kriged
    within, and are zero where parameters are not divided so.
    """

    names: tuple[str, ...]
    columns: np.ndarray
    weights: np.ndarray
    pairs: np.ndarray
    contact: np.ndarray
    places: np.ndarray
    layer: np.ndarray | int = 0
    zone: np.ndarray | int = 0

    @property
    def shares(self) -> np.ndarray:
        """The part of the aquifer's cells that each parameter stands for."""
        total = np.bincount(self.columns.ravel(), np.abs(self.weights).ravel(), len(self.names))
        return total / total.sum()

    def only(self, kept: np.ndarray) -> tuple[tuple[str, ...], np.ndarray]:
        """Return the names of the kept parameters, and `columns` renumbered among those."""
        return tuple(compress(self.names, kept)), np.maximum(np.cumsum(kept) - 1, 0)[self.columns]


def extent(grid: Grid, active_only: bool) -> tuple[float, float, float, float]:
    """Return the west, east, south and north edges of the grid, or of its active cells."""
    x, y = grid.corners[np.ravel(grid.active.any(axis=0) | (not active_only))].T
    return x.min(), x.max(), y.min(), y.max()


def span(grid: Grid) -> float:
    """Return the side of a square as large as the active cells' extent, or else as their area."""
    if not grid.has_map:
        return breadth(grid)
    west, east, south, north = extent(grid, active_only=True)
    return float(np.sqrt((east - west) * (north - south)))


def block_zonation(grid: Grid, rows: int, columns: int, active_only: bool = False) -> Zonation:
    """Divide the grid into blocks of equal size through all layers, the first row in the north."""
    if rows == columns == 1:
        return Zonation(np.zeros(grid.shape, int), {0: "r1c1"})
    west, east, south, north = extent(grid, active_only)
    x, y = grid.centres
    row = np.clip(((north - y) / (north - south) * rows).astype(int), 0, rows - 1)
    column = np.clip(((x - west) / (east - west) * columns).astype(int), 0, columns - 1)
    zone = row * columns + column
    names = {n: f"r{n // columns + 1}c{n % columns + 1}" for n in np.unique(zone).tolist()}
    return Zonation(zone, names)


def zones(grid: Grid, zonation: Zonation) -> Layout:
    """Return a layout with one parameter for each named zone that has an active cell."""
    zone = np.broadcast_to(zonation.zone, grid.shape)
    covered = (grid.active & np.isin(zone, list(zonation.names))).ravel()
    used, index = np.unique(zone.ravel()[covered], return_inverse=True)
    owner = np.full(grid.size, -1)
    owner[covered] = index
    return Layout(
        tuple(zonation.names[n] for n in used.tolist()),
        np.maximum(owner, 0)[:, None],
        covered.astype(float)[:, None],
        *_neighbours(grid, owner),
        _centroids(grid, owner),
    )


def per_layer(grid: Grid, layout: Layout) -> Layout:
    """Return the same layout, but with separate parameters in each layer."""
    count, layer = len(layout.names), grid.layer[:, None]
    numbers, touched = layout.columns + layer * count, layout.weights != 0
    used = np.unique(numbers[touched])
    columns = np.where(touched, np.searchsorted(used, numbers), 0)
    prefixes = [f"{name}-" if count > 1 else "" for name in layout.names]
    names = (f"{prefixes[n % count]}layer-{n // count + 1}" for n in used)
    owner = np.where(touched[:, 0], columns[:, 0], -1)
    layers, own = np.divmod(used, count)
    placing = layout.places[own], layers, np.broadcast_to(layout.zone, count)[own]
    return Layout(tuple(names), columns, layout.weights, *_neighbours(grid, owner), *placing)


def regular_points(grid: Grid, rows: int, columns: int) -> tuple[list[str], np.ndarray]:
    """Return names and places for a point at the centre of each block that has active cells."""
    west, east, south, north = extent(grid, active_only=True)
    names = zones(grid, block_zonation(grid, rows, columns, active_only=True)).names
    row, column = np.array([name[1:].split("c") for name in names], float).T - 0.5
    places = west + column * (east - west) / columns, north - row * (north - south) / rows
    return list(names), np.column_stack(places)


def pilot_points(
    grid: Grid, names: list[str], places: np.ndarray, reach: float | None = None
) -> Layout:
    """Return a layout that interpolates between points, alike in all layers.

    It uses ordinary kriging, with an exponential variogram whose distance is `reach`.
    """
    cells = np.column_stack([centre[0].ravel() for centre in grid.centres])
    nearest, weights = _kriging(places, cells, reach or _usual_reach(places))
    columns, active = np.tile(nearest, (grid.shape[0], 1)), grid.active.ravel()
    return Layout(
        tuple(names),
        columns,
        np.tile(weights, (grid.shape[0], 1)) * active[:, None],
        *_neighbours(grid, np.where(active, columns[:, 0], -1)),
        places,
    )


def pilot_points_within(
    grid: Grid, names: list[str], places: np.ndarray, within: Layout, reach: float | None = None
) -> Layout:
    """Return a layout that interpolates between points, but never across the edge of a zone.

    A point serves each zone that lies beneath it. A zone with no point has one value throughout.
    """
    cells = np.column_stack([centre.ravel() for centre in grid.centres])
    stacks = [scipy.spatial.KDTree(cells[: grid.plan_size]).query(places)[1]]
    for _ in range(grid.layer_count - 1):
        stacks = [grid.above(stacks[0]), *stacks, grid.beneath(stacks[-1])]
    zone_of = np.where(within.weights[:, 0] != 0, within.columns[:, 0], -1)
    shape, reach = (grid.size, min(len(places), _KRIGING_NEIGHBOURS)), reach or _usual_reach(places)
    columns, weights = np.zeros(shape, int), np.zeros(shape)
    labels, spots, zones_of_spots = list[str](), [], []
    for number, zone in enumerate(within.names):
        mine = zone_of == number
        has = mine[np.array(stacks)].any(axis=0)
        own = places[has] if has.any() else within.places[[number]]
        nearest, shares = _kriging(own, cells[mine], reach)
        width = nearest.shape[1]
        columns[mine, :width], weights[mine, :width] = nearest + len(labels), shares
        labels += [f"{name}-{zone}" for name in compress(names, has)] or [zone]
        spots.append(own)
        zones_of_spots += [number] * len(own)
    # Points on either side of an edge are not neighbours, so nothing smooths the edge away.
    pairs, contact = _neighbours(grid, np.where(zone_of >= 0, columns[:, 0], -1))
    zone_numbers = np.array(zones_of_spots)
    alike = zone_numbers[pairs[:, 0]] == zone_numbers[pairs[:, 1]]
    placing = np.vstack(spots), 0, zone_numbers
    return Layout(tuple(labels), columns, weights, pairs[alike], contact[alike], *placing)


def _usual_reach(places: np.ndarray) -> float:
    if len(places) < 2:
        return 1.0
    return 2 * float(np.median(scipy.spatial.KDTree(places).query(places, k=2)[0][:, 1]))


def _kriging(places: np.ndarray, cells: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the nearest points to each cell, and their weights under ordinary kriging."""
    count = min(len(places), _KRIGING_NEIGHBOURS)
    distance, nearest = scipy.spatial.KDTree(places).query(cells, k=range(1, count + 1))
    # Neighbouring cells often have the same points, and then share one system.
    order = np.argsort(nearest, axis=1)
    points, distance = (np.take_along_axis(part, order, 1) for part in (nearest, distance))
    is_new = np.diff(points, axis=0, prepend=-1).any(axis=1)
    near = places[points[is_new]]
    system = np.ones((len(near), count + 1, count + 1))
    system[:, :-1, :-1] = np.exp(-np.linalg.norm(near[:, :, None] - near[:, None], axis=-1) / reach)
    system[:, -1, -1] = 0
    known = np.column_stack([np.exp(-distance / reach), np.ones(len(cells))])
    solved = np.linalg.solve(system[np.cumsum(is_new) - 1], known[..., None])[:, :-1, 0]
    weights = np.empty(nearest.shape)
    np.put_along_axis(weights, order, solved, 1)
    return nearest, weights


def _centroids(grid: Grid, owner: np.ndarray) -> np.ndarray:
    """Return the mean x and y of each parameter's cells, or zeros if the grid has no map."""
    if not grid.has_map:
        return np.zeros((owner.max() + 1, 2))
    inside = owner >= 0
    counts = np.maximum(np.bincount(owner[inside]), 1)
    sums = (np.bincount(owner[inside], centre.ravel()[inside]) for centre in grid.centres)
    return np.column_stack([total / counts for total in sums])


def _neighbours(grid: Grid, owner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the pairs of parameters whose cells touch, and each pair's contact.

    `owner` has the index of each cell's parameter, or -1 for none.
    """
    first, second, edge = grid.contacts()
    touching = (owner[first] != owner[second]) & (owner[first] >= 0) & (owner[second] >= 0)
    ends = np.sort(np.column_stack([owner[first], owner[second]])[touching], axis=1)
    pairs, index = np.unique(ends, axis=0, return_inverse=True)
    x, y = _centroids(grid, owner).T
    apart = np.hypot(x[pairs[:, 0]] - x[pairs[:, 1]], y[pairs[:, 0]] - y[pairs[:, 1]])
    shared = np.bincount(index.ravel(), edge[touching], len(pairs)) / grid.layer_count
    # Zones that interlock or lie one above the other have much edge and little distance.
    return pairs, shared / np.maximum(apart, shared / 4)
