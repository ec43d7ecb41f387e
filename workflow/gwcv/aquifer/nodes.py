"""A grid that only lists its cells and their connections. Its shape is (1, 1, cells)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gwcv.aquifer.connections import Connections
from gwcv.aquifer.grid import Grid
from gwcv.aquifer.mesh import Mesh, interpolating
from gwcv.errors import InputError

# This is a share of the distance to a cell's centre.
_ROUNDING = 0.02


@dataclass(frozen=True)
class NodeGrid(Grid):
    """Cells that may be stacked, nested or pinched out in any way, each known by its node number.

    The `areas` and `links` are as the deck states them, whatever the `polygons` would give. Those
    overlap where cells are stacked, and a deck need not have any.
    """

    areas: np.ndarray
    links: Connections
    polygons: Mesh | None

    index_names = ("node",)

    @property
    def index_shape(self) -> tuple[int, ...]:
        return (self.size,)

    @property
    def has_map(self) -> bool:
        return self.polygons is not None

    def require_map(self, subject: str, remedy: str) -> None:
        if not self.has_map:
            raise InputError(
                f"{subject} needs a map of the cells, but the deck's DISU grid has no vertices. "
                f"{remedy}, or add VERTICES and CELL2D to the DISU package."
            )

    @property
    def _plan(self) -> Mesh:
        self.require_map("This study", "Use only settings that need no coordinates")
        assert self.polygons
        return self.polygons

    @property
    def corners(self) -> np.ndarray:
        return self._plan.corners

    @property
    def centres(self) -> tuple[np.ndarray, np.ndarray]:
        return self._plan.centres

    @property
    def area(self) -> np.ndarray:
        return self.areas[None]

    def connections(self) -> Connections:
        return self.links

    def contacts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        links, beside = self.links, ~self.links.vertical
        return links.first[beside], links.second[beside], links.width[beside]

    @cached_property
    def _layering(self) -> tuple[np.ndarray, bool]:
        """Work out the layers from the connections, and say whether that leaves no doubt.

        Cells that are joined side by side form a sheet, which lies in one layer. The layers are in
        doubt if a sheet lies above itself, or could move up or down among the others.
        """
        # A forward run of PEST++ reads the grid, and must not load SciPy.
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        def groups(count: int, first: np.ndarray, second: np.ndarray, kind: str) -> np.ndarray:
            graph = coo_array((np.ones(len(first)), (first, second)), (count, count))
            return np.asarray(connected_components(graph, connection=kind)[1])

        sheet = groups(self.size, *self.contacts()[:2], "weak")
        stacked = np.array([self.links.first, self.links.second])[:, self.links.vertical]
        count, (upper, lower) = sheet.max() + 1, np.unique(sheet[stacked], axis=1)
        if (upper == lower).any() or groups(count, upper, lower, "strong").max() + 1 < count:
            return _depths(self.size, *stacked), False
        depth, height = _depths(count, upper, lower), _depths(count, lower, upper)
        is_pinned = (depth + height == depth.max())[sheet]
        return depth[sheet], bool(is_pinned[self.active.ravel()].all())

    @cached_property
    def layer(self) -> np.ndarray:
        return self._layering[0]

    @property
    def layer_count(self) -> int:
        return int(self.layer.max()) + 1

    @property
    def has_layers(self) -> bool:
        return self._layering[1]

    @cached_property
    def _next(self) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's neighbour above, and beneath. As in MODFLOW, the first of several counts."""
        links = self.links.among(self.active.ravel())
        upper, lower = links.first[links.vertical], links.second[links.vertical]
        found = np.full((2, self.size), self.size)
        np.minimum.at(found[0], lower, upper)
        np.minimum.at(found[1], upper, lower)
        above, beneath = np.where(found < self.size, found, np.arange(self.size))
        return above, beneath

    def above(self, cells: np.ndarray) -> np.ndarray:
        return self._next[0][cells]

    def beneath(self, cells: np.ndarray) -> np.ndarray:
        return self._next[1][cells]

    def column(self, x: float, y: float) -> np.ndarray:
        cells = self._plan.holding(x, y)
        return cells[np.argsort(self.layer[cells], kind="stable")]

    def holds(self, cell: int, x: float, y: float) -> bool:
        """Tell whether a point lies in a cell, or so near that rounding may have put it outside."""
        towards = self._plan.middles[cell] - [x, y]
        return cell in self._plan.holding(*([x, y] + _ROUNDING * towards))

    def around(self, cells: np.ndarray, x: float, y: float) -> tuple[np.ndarray, np.ndarray]:
        """A cell draws on those within two connections of it in its own layer."""
        links, found = self.links, []
        level = ~links.vertical
        if links.staggered is not None and not self.has_layers:
            level &= ~links.staggered
        ends = np.array([links.first, links.second])[:, level]
        for cell in cells.tolist():
            near = np.array([cell])
            for _ in range(2):
                near = np.union1d(near, ends[:, np.isin(ends, near).any(axis=0)])
            own = int(np.searchsorted(near, cell))
            chosen, weights = interpolating(self._plan.middles[near] - [x, y], own)
            found.append((near[chosen], weights))
        return np.array([own for own, _ in found]), np.array([weights for _, weights in found])


def _depths(count: int, upper: np.ndarray, lower: np.ndarray) -> np.ndarray:
    """Count the longest chain of things above each, given the pairs that lie one upon another."""
    depth = np.zeros(count, int)
    while (depth[lower] <= depth[upper]).any():
        np.maximum.at(depth, lower, depth[upper] + 1)
    return depth
