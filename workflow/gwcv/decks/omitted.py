"""What MODFLOW's boundary packages are like, for an Aquifer that has to leave some of them out."""

from collections.abc import Collection, Mapping

from gwcv.aquifer.model import Nature, OmittedBoundary
from gwcv.aquifer.properties import FlowPackage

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
