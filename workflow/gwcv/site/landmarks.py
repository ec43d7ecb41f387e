"""Find the cells of a site's rivers, drains, boundaries and pumping wells, for its map."""

from collections.abc import Iterator

import numpy as np

from gwcv.aquifer.outline import Outline
from gwcv.aquifer.properties import kind_of, subject_of
from gwcv.site.map import SiteMap

# The types of package that make each landmark.
_PACKAGES = {
    "river": ("RIV", "SFR", "STR"),
    "lake": ("LAK",),
    "drain": ("DRN", "DRT"),
    "boundary": ("GHB", "FHB"),
    "pumping": ("WEL", "MAW", "MNW1", "MNW2"),
}
_LANDMARKS = {kind: name for name, kinds in _PACKAGES.items() for kind in kinds}


def landmarks(site_map: SiteMap) -> tuple[dict[str, np.ndarray], list[str]]:
    """Mark the cells of each landmark, and name the packages whose cells gwcv cannot find.

    Wells that only ever add water are `injection`. Those that only a scenario has are
    `scenario_wells`.
    """
    grid, unplaced = site_map.grid, []
    names = (*_PACKAGES, "injection", "scenario_wells")
    marked = {name: np.zeros(grid.shape, bool) for name in names}
    for scenario, model in site_map.outlines.items():
        for package, landmark, cells in _cells(model):
            if cells is None:
                unplaced.append(package)
            elif not scenario:
                marked[landmark].flat[cells] = True
            elif landmark in ("pumping", "injection"):
                marked["scenario_wells"].flat[cells] = True
    marked["injection"] &= ~marked["pumping"]
    marked["scenario_wells"] &= ~(marked["pumping"] | marked["injection"])
    return marked, list(dict.fromkeys(unplaced))


def _cells(model: Outline) -> Iterator[tuple[str, str, np.ndarray | None]]:
    for name, package in model.flow_packages.items():
        if not (landmark := _LANDMARKS.get(package.kind)):
            continue
        own = {kind_of(key): p for key, p in model.properties.items() if subject_of(key) == name}
        if package.kind == "WEL" and (rates := own.get("pumping")):
            yield name, "pumping", rates.cells[rates.values < 0]
            yield name, "injection", rates.cells[rates.values > 0]
        elif len(package.cells) < model.grid.active.sum():
            yield name, landmark, package.cells
        else:
            # A package whose input gwcv does not read is listed in every cell.
            read = [each.cells for each in own.values()]
            yield name, landmark, np.concatenate(read) if read else None
