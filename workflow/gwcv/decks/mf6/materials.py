"""Read and patch the properties with a value for each cell, and the arrays that follow them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gwcv.aquifer.grid import Grid
from gwcv.aquifer.properties import Properties, Property, of_species
from gwcv.decks.mf6.arrays import Arrays, array_text
from gwcv.decks.mf6.blocks import Package
from gwcv.decks.mf6.simulation import Mf6Model
from gwcv.decks.text.arrays import differs
from gwcv.decks.text.fortran import Edit, Span
from gwcv.errors import InputError

_VARYING = (
    ("NPF6", "TVK6", {"conductivity", "anisotropy"}),
    ("STO6", "TVS6", {"specific_storage", "specific_yield"}),
)
_SHARED_BY_SPECIES = ("porosity", "dispersivity")


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """Divide two arrays, with a ratio of 1 wherever the divisor is zero."""
    return np.divide(above, below, out=np.ones(len(above)), where=below != 0)


def _replaced(arrays: Arrays, name: str, values: np.ndarray, shape: tuple[int, ...]) -> list[Edit]:
    if name not in arrays:
        body = arrays.block.body
        return [(Span(body.file, body.stop, body.stop), array_text(name, values, shape))]
    if not differs(values, arrays[name].values):
        return []
    return [(arrays[name].span, array_text(name, values, shape))]


def varying(flow: Mf6Model) -> frozenset[str]:
    """Name the properties that TVK or TVS changes over time."""
    used = (
        names for kind, option, names in _VARYING for p in flow.having(kind) if option in p.options
    )
    return frozenset().union(*used)


def check_constant(flow: Mf6Model, own: Callable[[str], Property], new: Properties) -> None:
    """Refuse to change a property that TVK or TVS would later overwrite."""
    for kind, option, names in _VARYING:
        for package in (p for p in flow.having(kind) if option in p.options):
            for name in sorted(names & new.keys()):
                if differs(np.ravel(new[name]), own(name).values):
                    raise InputError(
                        f"{package.file} changes its values over time ({option[:-1]}), so gwcv "
                        f"cannot calibrate {name.replace('_', ' ')}. Set fixed = true in its "
                        f"[parameters] table, or remove {option} from the deck."
                    )


class ConductivityArrays:
    """The NPF package's arrays, as horizontal K and its ratio to vertical K."""

    def __init__(self, package: Package, shape: tuple[int, ...]) -> None:
        self.shape, self.options = shape, package.options
        self.arrays = arrays = Arrays(package.block("GRIDDATA"), shape)
        self.horizontal = arrays["K"].values
        self.anisotropy = np.ones(len(self.horizontal))
        if "K33" in arrays:
            scale = self.anisotropy if "K33OVERK" in self.options else self.horizontal
            self.anisotropy = ratio(scale, arrays["K33"].values)

    def replaced(self, properties: Properties) -> list[Edit]:
        """Return the edits that set K and anisotropy. K22 keeps its ratio to K."""
        horizontal = np.ravel(properties.get("conductivity", self.horizontal))
        anisotropy = np.ravel(properties.get("anisotropy", self.anisotropy))
        growth, new = ratio(horizontal, self.horizontal), {"K": horizontal}
        if "K22" in self.arrays and "K22OVERK" not in self.options:
            new["K22"] = self.arrays["K22"].values * growth
        if "K33OVERK" in self.options:
            new["K33"] = ratio(np.ones(len(anisotropy)), anisotropy)
        elif "K33" in self.arrays or differs(anisotropy, self.anisotropy):
            new["K33"] = ratio(horizontal, anisotropy)
        return [edit for item in new.items() for edit in _replaced(self.arrays, *item, self.shape)]


@dataclass(frozen=True)
class Material:
    """A property that the array `name` holds, multiplied by `scale`.

    The arrays in `followers` keep their ratio to it. So do the `others`, which are the same
    property in the models of other species.
    """

    arrays: Arrays
    name: str
    followers: tuple[str, ...] = ()
    scale: np.ndarray | float = 1.0
    others: tuple["Material", ...] = ()

    @property
    def values(self) -> np.ndarray:
        return self.arrays[self.name].values / self.scale

    def replaced(self, values: np.ndarray) -> list[Edit]:
        """Return the edits that give the property these values, and scale what follows it."""
        leader, values = self.arrays[self.name], np.ravel(values) * self.scale
        growth = ratio(values, leader.values)
        new = {self.name: values} | {
            name: self.arrays[name].values * growth
            for name in self.followers
            if name in self.arrays
        }
        edits = [e for item in new.items() for e in _replaced(self.arrays, *item, leader.shape)]
        for other in self.others:
            same = other.values == leader.values
            edits += other.replaced(np.where(same, values, other.values * growth))
        return edits


def storage(flow: Mf6Model, grid: Grid) -> dict[str, Material]:
    """Return the storage properties that the flow model uses, by name."""
    package = flow.package("STO6")
    arrays, thickness = Arrays(package.block("GRIDDATA"), grid.shape), grid.top - grid.bottom
    is_storativity = "STORAGECOEFFICIENT" in package.options
    scale = np.where(thickness > 0, thickness, 1.0).ravel() if is_storativity else 1.0
    found = {"specific_storage": Material(arrays, "SS", scale=scale)}
    if "ICONVERT" in arrays and arrays["ICONVERT"].values.any():
        found["specific_yield"] = Material(arrays, "SY")
    return {name: material for name, material in found.items() if material.name in arrays}


def solutes(transports: Sequence[Mf6Model], grid: Grid) -> dict[str, Material]:
    """Return the transport properties of all the species, by name."""
    found: dict[str, Material] = {}
    for species, transport in enumerate(transports):
        for kind, material in _solute(transport, grid).items():
            name = kind if kind in _SHARED_BY_SPECIES else of_species(kind, species)
            first = found.get(name)
            found[name] = replace(first, others=(*first.others, material)) if first else material
    return found


def _solute(transport: Mf6Model, grid: Grid) -> dict[str, Material]:
    package = transport.package("MST6")
    arrays = Arrays(package.block("GRIDDATA"), grid.shape)
    initial = Arrays(transport.package("IC6").block("GRIDDATA"), grid.shape)
    found = {"porosity": Material(arrays, "POROSITY"), "initial_plume": Material(initial, "STRT")}
    # Under ZERO_ORDER_DECAY the same array holds a mass per volume and time, which is not `decay`.
    if "FIRST_ORDER_DECAY" in package.options:
        found["decay"] = Material(arrays, "DECAY", ("DECAY_SORBED",))
    if {"SORPTION", "SORBTION"} & package.options.keys():
        found["sorption"] = Material(arrays, "DISTCOEF")
    for block in (b for package in transport.having("DSP6") for b in package.named("GRIDDATA")):
        followers = "ALV", "ATH1", "ATH2", "ATV"
        found["dispersivity"] = Material(Arrays(block, grid.shape), "ALH", followers)
    return {name: material for name, material in found.items() if material.name in material.arrays}
