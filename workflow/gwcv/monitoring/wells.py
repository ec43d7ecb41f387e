"""Wells and other named points, placed on the grid."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from math import isnan

import numpy as np

from gwcv.aquifer.grid import Grid
from gwcv.aquifer.outline import Outline
from gwcv.errors import InputError
from gwcv.monitoring.advice import Advice, Unsettled
from gwcv.monitoring.construction import Construction
from gwcv.monitoring.sheets import well_key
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

    Short rows are padded with zero weights. x and y are map coordinates. Gauges and differences
    count as wells; `features` has their variables by number, and their cells are found for each
    deck.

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


def _likely_slip(grid: Grid, x: float, y: float) -> str:
    """Give a further sentence if a place that is off the grid looks mistyped, or else ""."""
    if grid.locate(*grid.placement.to_grid(np.array([x, y]))) is not None:
        return ""
    if grid.locate(*grid.placement.to_grid(np.array([y, x]))) is not None:
        return ". Its x and y may be swapped"
    if max(abs(x), abs(y)) <= 180 and np.hypot(grid.placement.x, grid.placement.y) > 10_000:
        return ". These look like degrees, which must be projected to the grid's coordinates"
    return ""


def place_wells(
    built: Iterable[Construction], grid: Grid, conductivity: np.ndarray, given: Observations
) -> tuple[Wells, dict[str, str]]:
    """Return the wells that lie in the model, and why each of the others does not, by its key."""
    placed, omitted, first_fault = [], {}, ""
    for well in built:
        place = grid.placement.to_grid(np.array([well.x, well.y]))
        top = grid.locate(*place)
        if top is None:
            reason = "off the grid"
            fault = "" if first_fault else off_the_grid(grid, well.x, well.y)
        else:
            column = top + grid.plan_size * np.arange(grid.shape[0])
            lengths = _screened(well, grid, column)
            screened = (lengths > 0) & grid.active.flat[column]
            if screened.any():
                shares = (lengths * conductivity[column])[screened]
                around = grid.surrounding(*place) if given.interpolate else None
                cells, weights = _weighted(grid, column[screened], shares, around)
                own = np.isin(cells, column) & (weights > 0)
                # On a mesh, the triangle about a well need not include the well's own cell.
                own = own if own.any() else weights > 0
                placed.append((well, cells, weights, own, _bottom(well, grid, column[screened])))
                continue
            reason, fault = "in an inactive cell", "lies in an inactive cell"
            if not lengths.any():
                reason = "screened above or below the model"
                fault = (
                    f"is screened from {well.top:g} to {well.bottom:g}, but the model there runs "
                    f"from {grid.top.flat[top]:g} to {grid.bottom.flat[column[-1]]:g}"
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
    ), omitted


def _bottom(well: Construction, grid: Grid, cells: np.ndarray) -> float:
    """Return the elevation of a screen's bottom, but no lower than its deepest cell's.

    It is NaN if it is not given, or if it lies outside the layer that the well was put in.
    """
    top, floor = grid.top.flat[cells[0]], grid.bottom.flat[cells[-1]]
    placed_by_screen = isnan(well.layer) and not isnan(well.top + well.bottom)
    return max(well.bottom, floor) if placed_by_screen or floor <= well.bottom <= top else np.nan


def _screened(well: Construction, grid: Grid, column: np.ndarray) -> np.ndarray:
    """Return the length of screen in each layer.

    For a screen within one layer, only the fact that the length is not 0 matters.
    """
    tops, bottoms, count = grid.top.flat[column], grid.bottom.flat[column], len(column)
    layers = np.arange(1, count + 1)
    if not isnan(well.layer):
        last = well.layer if isnan(well.last_layer) else well.last_layer
        if not (well.layer in layers and last in layers and well.layer <= last):
            raise InputError(
                f"{well.where}: {well.name} is in layer {well.layer:g}"
                f"{'' if last == well.layer else f' to {last:g}'}, but layers run from 1 to "
                f"{count}. Correct it."
            )
        return np.maximum(tops - bottoms, 1e-9) * ((layers >= well.layer) & (layers <= last))
    if isnan(well.top) or isnan(well.bottom):
        if count > 1:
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
    grid: Grid, cells: np.ndarray, shares: np.ndarray, around: tuple[np.ndarray, np.ndarray] | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return a well's cells and their weights, which are each layer's share of transmissivity.

    With `around`, each share is spread over the active cells around the well.
    """
    shares = shares / shares.sum() if shares.any() else np.full(len(cells), 1 / len(cells))
    if around is None:
        return cells, shares
    near = (cells - cells % grid.plan_size)[:, None] + around[0]
    spread = around[1] * grid.active.flat[near]
    spread[~spread.any(axis=1), 0] = 1
    near = np.where((spread > 0) & grid.active.flat[near], near, cells[:, None])
    return near.ravel(), (shares[:, None] * spread / spread.sum(axis=1, keepdims=True)).ravel()
