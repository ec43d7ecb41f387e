"""How MODFLOW's boundary packages, in either family of programs, become an Aquifer's boundaries."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gwcv.aquifer import boundaries
from gwcv.aquifer.model import Nature, OmittedBoundary
from gwcv.aquifer.properties import Drawn, FlowPackage


@dataclass(frozen=True)
class Translated:
    """One package as a boundary in each period, or with no `periods` if gwcv cannot express it.

    `omitted` names for the user whatever was left out. If there are periods as well, they are only
    near the package, and serve to guide the real programs.
    """

    periods: Sequence[boundaries.BoundaryEntries] = ()
    omitted: Sequence[str] = ()


@dataclass(frozen=True)
class ListedKind:
    """A kind of package that lists cells in each period, and the `boundary` that it becomes.

    After its cell, each line gives the `properties`, which can be calibrated, and then this many
    `constants`. The boundary takes them all in that order. `budget_label` is what
    MODFLOW-2005's budget calls the package's flow.
    """

    boundary: type
    budget_label: str
    properties: tuple[str, ...]
    constants: int = 0

    def made(
        self, label: str, cells: np.ndarray, slots: np.ndarray, constants: Iterable[np.ndarray]
    ) -> Any:
        """Make one period's boundary. `slots` are its entries' places in each of its properties."""
        drawn = (Drawn(f"{name}:{label}", slots) for name in self.properties)
        return self.boundary(cells, *drawn, *constants)


LISTED_KINDS = {
    "WEL": ListedKind(boundaries.WellBoundary, "WELLS", ("pumping",)),
    "RIV": ListedKind(boundaries.RiverBoundary, "RIVER LEAKAGE", ("level", "conductance"), 1),
    "DRN": ListedKind(boundaries.DrainBoundary, "DRAINS", ("level", "conductance")),
    "GHB": ListedKind(boundaries.GeneralHeadBoundary, "HEAD DEP BOUNDS", ("level", "conductance")),
}
_NATURES: dict[str, Nature] = {
    "WEL": "well",
    "GHB": "general head",
    "CHD": "fixed head",
    "LAK": "lake",
    **dict.fromkeys(("SFR", "STR", "RIV", "DRN", "DRT"), "river"),
}


def omitted_boundaries(
    packages: Mapping[str, FlowPackage], expressed: Collection[str]
) -> dict[str, OmittedBoundary]:
    """Describe each of a deck's packages that its reader has not expressed."""
    return {
        name: OmittedBoundary(_NATURES.get(package.kind, "other"), package.cells)
        for name, package in packages.items()
        if name not in expressed
    }


def reach_cells(cells: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Give every reach a cell, from the `cells` of those that are `inside` the grid.

    A reach outside it takes the cell of the next reach that has one, or else of the last.
    """
    return np.take(cells, np.cumsum(inside) - inside, mode="clip")
