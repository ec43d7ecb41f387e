"""The candidates that a study compares if it lists none, which follow its deck."""

from collections.abc import Mapping

import numpy as np

from gwcv.aquifer.grid import Grid
from gwcv.aquifer.outline import Outline
from gwcv.candidates import arranging, layouts
from gwcv.study.parameters import CandidateSettings

# Each pair counts the blocks across and along the aquifer's longer side.
_ZONATIONS = ((3, 2), (3, 4), (9, 4))
_POINTS, _POINTS_IN_LAYERS = 64, 96
_MOST_LAYERS, _MOST_DECK_ZONES = 24, 20


def default_candidates(deck: Outline, grid: Grid, keeps_deck_k: bool) -> list[CandidateSettings]:
    """Return 1, 6, 12 and 36 nested zones and then pilot points, or fewer on a small grid.

    The deck's own zones and its layers add candidates of their own. Its zones do so only if the
    study `keeps_deck_k`, since in a synthetic study that K is the hidden truth. A grid with no map
    has only those and the single zone.
    """
    plain = [CandidateSettings(zones=(1, 1))]
    if keeps_deck_k and _has_zones(deck, grid):
        plain.append(CandidateSettings(name="the deck's zones", zones="deck"))
    layers = len(np.unique(grid.layer[grid.active.ravel()]))
    if by_layer := grid.has_layers and 1 < layers <= _MOST_LAYERS:
        plain.append(CandidateSettings(zones=(1, 1), per_layer=True))
    if not grid.has_map:
        return plain
    west, east, south, north = layouts.extent(grid, active_only=True)
    aspect, most = (north - south) / (east - west), arranging.most_blocks(grid)

    def within_grid(rows: int, columns: int) -> tuple[int, int]:
        return int(np.clip(rows, 1, most[0])), int(np.clip(columns, 1, most[1]))

    def points(count: float) -> tuple[int, int]:
        rows = within_grid(round(np.sqrt(count * aspect)), 1)[0]
        return within_grid(rows, round(count / rows))

    shapes = [{"zones": within_grid(*shape[:: 1 if aspect <= 1 else -1])} for shape in _ZONATIONS]
    detailed: list[Mapping[str, object]] = [*shapes, {"pilot_points": points(_POINTS)}]
    if by_layer:
        detailed.append({"pilot_points": points(_POINTS_IN_LAYERS / layers), "per_layer": True})
    prior = {"regularisation": "geostatistical"}
    return plain + [CandidateSettings.model_validate({**own, **prior}) for own in detailed]


def _has_zones(deck: Outline, grid: Grid) -> bool:
    """Tell whether the deck's K has a few distinct values, which differ within a layer."""
    active = grid.active.ravel()
    values, layer = deck.properties["conductivity"].values[active], grid.layer[active]
    varies = any(np.ptp(values[layer == n]) > 0 for n in np.unique(layer))
    return varies and len(np.unique(values)) <= _MOST_DECK_ZONES
