"""Wells and other named points, placed on the grid."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from math import isnan

import numpy as np

from gwcv.aquifer.grid import Grid
from gwcv.aquifer.nodes import NodeGrid
from gwcv.aquifer.outline import Outline
from gwcv.aquifer.waves import cell_places
from gwcv.errors import InputError
from gwcv.monitoring.advice import Advice, Unsettled
from gwcv.monitoring.construction import Construction
from gwcv.monitoring.sheets import well_key
from gwcv.sentences import joined
from gwcv.study.observations import Observations
from gwcv.study.variables import Variable

SKIP_OFF_GRID = Advice("observations", {"skip_off_grid": True})


@dataclass(frozen=True)
class Feature:
    """A gauge or a difference. Its place on the map, or a well's, decides its fold."""

    name: str
    variables: tuple[str, ...]
    place: tuple[float, float] | str


@dataclass(frozen=True)
class Wells:
    """The wells on the grid. Each one's value is a weighted sum over its row of `cells`.

    Short rows are padded with zero weights. x and y are map coordinates if the wells are `on_map`,
    and otherwise only say which lie near each other. Gauges and differences count as wells;
    `features` has their variables by number, and their cells are found for each deck.

    `screened` marks the cells that hold the screen, as against neighbours that only serve to
    interpolate. `screen_bottom` is NaN where the wells table does not give it.
    """

    names: np.ndarray
    x: np.ndarray
    y: np.ndarray
    cells: np.ndarray
    weights: np.ndarray
    screened: np.ndarray
    screen_bottom: np.ndarray
    features: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    on_map: bool = True

    def number(self, name: str, key: str) -> int:
        """Return the index of the well with this name. `key` is quoted in a refusal."""
        for n, own in enumerate(self.names.tolist()):
            if well_key(own) == well_key(name) and n not in self.features:
                return n
        raise InputError(f"{key} names {name}, which is not a well in the model. Correct it.")

    def having(self, feature: Feature) -> "Wells":
        """Return these wells with a gauge or a difference added at the end."""
        place = feature.place
        if isinstance(place, str):
            well = self.number(place, f'Difference "{feature.name}"')
            place = self.x[well], self.y[well]
        return Wells(
            np.append(self.names, feature.name),
            np.append(self.x, place[0]),
            np.append(self.y, place[1]),
            np.vstack([self.cells, self.cells[0]]),
            np.vstack([self.weights, self.weights[0]]),
            np.vstack([self.screened, np.ones_like(self.screened[0])]),
            np.append(self.screen_bottom, np.nan),
            {**self.features, len(self.names): feature.variables},
            self.on_map,
        )

    def simulated(self, deck: Outline, variable: Variable) -> np.ndarray:
        """Return the indices of the wells that have a value of the variable in this deck."""
        found = np.zeros(len(self.names), bool)
        if variable.is_in_wells:
            found = np.asarray(deck.active(variable.basis)).ravel()[self.cells].all(axis=1)
        for n, variables in self.features.items():
            found[n] = variable in variables
        return np.flatnonzero(found)

    @property
    def lowest_cells(self) -> np.ndarray:
        """The deepest cell of each screen. It means nothing for a gauge or a difference."""
        return np.where(self.screened, self.cells, 0).max(axis=1)

    def dry_levels(self, grid: Grid) -> np.ndarray:
        """Return the level at which each well dries: its screen's bottom, or its lowest cell's."""
        return np.fmax(self.screen_bottom, grid.bottom.flat[self.lowest_cells])

    def coordinates(self, wells: np.ndarray | slice = slice(None)) -> dict[str, np.ndarray]:
        """Return the columns x and y of a table about these wells. They are blank with no map."""
        x, y = np.where(self.on_map, [self.x[wells], self.y[wells]], np.nan)
        return {"x": x, "y": y}

    @property
    def sites(self) -> np.ndarray:
        """A number for each well, which is the same for all the screens at one place."""
        return np.unique(np.column_stack([self.x, self.y]), axis=0, return_inverse=True)[1].ravel()


def off_the_grid(grid: Grid, x: float, y: float) -> str:
    """Say where a place and the grid are, to follow the place's name in a message."""
    corners = grid.placement.to_map(grid.corners).reshape(-1, 2)
    (west, south), (east, north) = corners.min(axis=0), corners.max(axis=0)
    return (
        f"at x = {x:.10g}, y = {y:.10g} is off the grid, which lies between ({west:.8g}, "
        f"{south:.8g}) and ({east:.8g}, {north:.8g}){_likely_slip(grid, x, y)}"
    )


def _column_at(grid: Grid, x: float, y: float) -> np.ndarray:
    return grid.column(*grid.placement.to_grid(np.array([x, y])))


def _likely_slip(grid: Grid, x: float, y: float) -> str:
    """Give a further sentence if a place that is off the grid looks mistyped, or else ""."""
    if not grid.has_map or len(_column_at(grid, x, y)):
        return ""
    if len(_column_at(grid, y, x)):
        return ". Its x and y may be swapped"
    if max(abs(x), abs(y)) <= 180 and np.hypot(grid.placement.x, grid.placement.y) > 10_000:
        return ". These look like degrees, which must be projected to the grid's coordinates"
    return ""


def place_wells(
    built: Iterable[Construction], grid: Grid, conductivity: np.ndarray, given: Observations
) -> tuple[Wells, dict[str, str]]:
    """Return the wells that lie in the model, and why each of the others does not, by its key."""
    placed, omitted, first_fault = [], {}, ""
    places = cache(lambda: cell_places(grid))
    for well in built:
        # A well that has only a node has no place within its cell to interpolate to.
        has_place = grid.has_map and not isnan(well.x + well.y)
        column = _column(well, grid, has_place)
        if not has_place:
            x, y = places()[column[0]]
            well = replace(well, x=x, y=y)
        if not len(column):
            reason = "off the grid"
            fault = "" if first_fault else off_the_grid(grid, well.x, well.y)
        else:
            lengths = _screened(well, grid, column)
            screened = (lengths > 0) & grid.active.flat[column]
            if screened.any():
                shares = (lengths * conductivity[column])[screened]
                between = np.array([well.x, well.y]) if given.interpolate and has_place else None
                cells, weights = _weighted(grid, column[screened], shares, between)
                own = np.isin(cells, column) & (weights > 0)
                # On a mesh, the triangle about a well need not include the well's own cell.
                own = own if own.any() else weights > 0
                placed.append((well, cells, weights, own, _bottom(well, grid, column[screened])))
                continue
            reason, fault = "in an inactive cell", "lies in an inactive cell"
            if not (lengths.any() or isnan(well.layer)):
                reason = "in a layer that is absent there"
                fault = f"is in layer {well.layer:g}, which has no cell at that place"
            elif not lengths.any():
                reason = "screened above or below the model"
                fault = (
                    f"is screened from {well.top:g} to {well.bottom:g}, but the model there runs "
                    f"from {grid.top.flat[column[0]]:g} to {grid.bottom.flat[column[-1]]:g}"
                )
        first_fault = first_fault or f"{well.where}: {well.name} {fault}"
        if not given.skip_off_grid:
            raise Unsettled(
                f"{first_fault}. Correct it, or set observations.skip_off_grid = true to leave "
                "out all such wells.",
                None if _likely_slip(grid, well.x, well.y) else SKIP_OFF_GRID,
            )
        omitted[well_key(well.name)] = reason
    if not placed:
        raise InputError(
            f"No well lies in the model. {first_fault or 'All are left out'}. Check the "
            "coordinates, the units and the grid's origin."
        )
    wells, all_cells, all_weights, all_own, bottoms = zip(*placed, strict=True)
    width = max(map(len, all_cells))
    return Wells(
        np.array([well.name for well in wells]),
        np.array([well.x for well in wells]),
        np.array([well.y for well in wells]),
        np.array([np.pad(cells, (0, width - len(cells)), "edge") for cells in all_cells]),
        np.array([np.pad(weights, (0, width - len(weights))) for weights in all_weights]),
        np.array([np.pad(own, (0, width - len(own))) for own in all_own]),
        np.array(bottoms),
        on_map=grid.has_map,
    ), omitted


def _column(well: Construction, grid: Grid, has_place: bool) -> np.ndarray:
    """Return the cells that a well passes through, from the top down, or its own node alone."""
    subject = f"{well.where}: {well.name}"
    if isnan(well.node):
        grid.require_map(f"{subject} has no node, so it", "Give its node number, from 1")
        return _column_at(grid, well.x, well.y)
    if not isinstance(grid, NodeGrid):
        raise InputError(f"{subject} has a node, but the grid is not DISU. Give its x and y.")
    if (cell := int(well.node) - 1) >= grid.size:
        raise InputError(
            f"{subject} is in node {cell + 1}, but nodes run from 1 to {grid.size}. Correct it."
        )
    if has_place and not grid.holds(cell, *grid.placement.to_grid(np.array([well.x, well.y]))):
        there = [str(n + 1) for n in _column_at(grid, well.x, well.y)]
        raise InputError(
            f"{subject} is in node {cell + 1}, but its x and y lie "
            f"{f'in node {joined(there)}' if there else 'off the grid'}. Correct one, or leave it "
            "blank. MODFLOW's node numbers are one more than FloPy's."
        )
    return np.array([cell])


def _bottom(well: Construction, grid: Grid, cells: np.ndarray) -> float:
    """Return the elevation of a screen's bottom, but no lower than its deepest cell's.

    It is NaN if it is not given, or if it lies outside the layer that the well was put in.
    """
    top, floor = grid.top.flat[cells[0]], grid.bottom.flat[cells[-1]]
    placed_by_screen = isnan(well.layer) and isnan(well.node) and not isnan(well.top + well.bottom)
    return max(well.bottom, floor) if placed_by_screen or floor <= well.bottom <= top else np.nan


def _screened(well: Construction, grid: Grid, column: np.ndarray) -> np.ndarray:
    """Return the length of screen in each layer.

    For a screen within one layer, only the fact that the length is not 0 matters.
    """
    if not isnan(well.node):
        return np.ones(1)
    tops, bottoms, count = grid.top.flat[column], grid.bottom.flat[column], grid.layer_count
    if not isnan(well.layer):
        layers, known = grid.layer[column] + 1, range(1, count + 1)
        if not (grid.has_layers and np.diff(layers).all()) and (len(column) > 1 or well.layer != 1):
            raise InputError(
                f"{well.where}: {well.name} is in layer {well.layer:g}, but the cells of the DISU "
                "grid do not fall into layers. Give its node, or for a well the top and bottom of "
                "its screen in place of the layer."
            )
        last = well.layer if isnan(well.last_layer) else well.last_layer
        if not (well.layer in known and last in known and well.layer <= last):
            raise InputError(
                f"{well.where}: {well.name} is in layer {well.layer:g}"
                f"{'' if last == well.layer else f' to {last:g}'}, but layers run from 1 to "
                f"{count}. Correct it."
            )
        return np.maximum(tops - bottoms, 1e-9) * ((layers >= well.layer) & (layers <= last))
    if isnan(well.top) or isnan(well.bottom):
        if len(column) > 1:
            raise InputError(
                f"{well.where}: {well.name} needs a layer, or the top and bottom of its screen. "
                f"Fill them in, name their columns in {well.columns_key}, or list the well in "
                "observations.exclude."
            )
        return np.ones(1)
    if well.top == well.bottom:
        holding = (tops >= well.top) & (bottoms <= well.top) & (tops > bottoms)
        return 1.0 * (holding & (np.cumsum(holding) == 1))
    return np.maximum(np.minimum(tops, well.top) - np.maximum(bottoms, well.bottom), 0)


def _weighted(
    grid: Grid, cells: np.ndarray, shares: np.ndarray, place: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return a well's cells and their weights, which are each layer's share of transmissivity.

    With a `place` on the map, each share is spread over the active cells around that.
    """
    shares = shares / shares.sum() if shares.any() else np.full(len(cells), 1 / len(cells))
    if place is None:
        return cells, shares
    near, weights = grid.around(cells, *grid.placement.to_grid(place))
    spread = weights * grid.active.flat[near]
    spread[~spread.any(axis=1), 0] = 1
    near = np.where((spread > 0) & grid.active.flat[near], near, cells[:, None])
    return near.ravel(), (shares[:, None] * spread / spread.sum(axis=1, keepdims=True)).ravel()
