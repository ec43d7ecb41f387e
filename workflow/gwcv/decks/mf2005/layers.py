"""Read the aquifer's properties from the LPF or the UPW package."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from gwcv.aquifer.cells import Averaging
from gwcv.aquifer.properties import Properties
from gwcv.decks.mf2005.discretisation import FAR_MARKER, Discretisation
from gwcv.decks.mf2005.named import NamedArrays, parameter_array
from gwcv.decks.text.arrays import Array, Stack, Units, replaced, stack_edits, stacked
from gwcv.decks.text.fortran import Edit, words

# MODFLOW-NWT's own test for a dry cell, in any length unit, when IPHDRY asks it to mark them.
NEWTON_FILM = 2e-3
_AVERAGINGS = Averaging.HARMONIC, Averaging.LOGARITHMIC, Averaging.LOGARITHMIC_CONDUCTIVITY


class LayerProperties(ABC):
    """The aquifer's properties, whichever flow package gives them.

    `stacks` holds those that are plain arrays: conductivity, and any storage. A layer that `thins`
    has a transmissivity that follows its head, and can go dry. One that `converts` is confined when
    its head is above its top, and drains when it is below. `dry_head_edit` puts `FAR_MARKER` in
    HDRY's place. `bed_conductivity` is the vertical K of the confining bed under each layer that
    has one, where the package gives that.
    """

    thins: np.ndarray
    converts: np.ndarray
    rewets: bool
    averaging: np.ndarray
    dry_head: float
    stacks: Mapping[str, Stack]
    column_anisotropy: np.ndarray
    vertical: tuple[Array, ...]
    dry_head_edit: Edit
    bed_conductivity: np.ndarray | float = 1.0
    options: frozenset[str] = frozenset()

    @property
    def conductivity(self) -> np.ndarray:
        return self.stacks["conductivity"].values

    @property
    @abstractmethod
    def anisotropy(self) -> np.ndarray:
        """The ratio of horizontal to vertical K, infinite where no water moves vertically."""

    @abstractmethod
    def vertical_values(self, conductivity: np.ndarray, anisotropy: np.ndarray) -> np.ndarray:
        """Return the values that the `vertical` arrays must hold for this K and anisotropy."""

    def is_drained(self, heads: np.ndarray, layer: np.ndarray, bottom: np.ndarray) -> np.ndarray:
        """Mark the heads that leave no water in their cells."""
        return self.thins[layer] & (heads <= bottom)

    def edits(self, properties: Properties) -> list[Edit]:
        """Return the edits that give the layers these properties."""
        edits = stack_edits(self.stacks, properties)
        if self.vertical and {"conductivity", "anisotropy"} & set(properties):
            shape = self.conductivity.shape
            conductivity = properties.get("conductivity", self.conductivity).reshape(shape)
            anisotropy = properties.get("anisotropy", self.anisotropy).reshape(shape)
            edits += replaced(self.vertical, self.vertical_values(conductivity, anisotropy))
        return edits


class LayerFlow(LayerProperties):
    """The layer properties of an LPF or UPW package.

    In a `newton` layer a dry cell stays active, with a head below its bottom. `never_dry` lists the
    layers that a negative LAYTYP keeps confined.
    """

    def __init__(self, units: Units, layout: Discretisation, named: NamedArrays) -> None:
        is_upw = "UPW" in units.packages
        cursor = units.package("UPW" if is_upw else "LPF")
        layers, plan = layout.grid.shape[0], layout.grid.shape[1:]
        cursor.skip_comments()
        self.dry_head_edit = cursor.field_edit(1, FAR_MARKER, True)
        count, options = cursor.word_span(2), words(cursor.line().upper())
        self.dry_head = cursor.numbers(options, 2)[1]
        self.options = frozenset(options[3:])
        kind, averaging, column_ratio, is_ratio, wetting = (cursor.free(layers) for _ in range(5))
        has_yield = (kind > 0) | ((kind < 0) & (not is_upw and "THICKSTRT" not in options))
        self.thins = self.converts = kind != 0
        self.newton = (kind > 0) & is_upw
        self.never_dry = np.flatnonzero((kind < 0) & ~has_yield)
        self.averaging = np.take(_AVERAGINGS, averaging.astype(int), mode="clip")
        self.vertical_is_ratio = is_ratio != 0
        self.rewets = bool(wetting.any())
        if self.rewets:
            cursor.free(3)
        parameters = named.read_array_parameters(cursor, count, layered=True)

        def array(layer: int, *kinds: str) -> Array:
            """Read a layer's array, or build it from the named parameters of these kinds.

            Once any parameter has one of the kinds, parameters set the array in every layer.
            """
            defining = [parameter for parameter in parameters if parameter.kind in kinds]
            if not defining:
                return units.modflow_array(cursor, plan)
            start = cursor.position
            cursor.filled_line()
            values = parameter_array(
                ((p.value, p.instances[""]) for p in defining), plan, layer + 1
            )
            definitions = tuple(p.definition for p in defining)
            return Array(values, (cursor.since(start),), False, definitions)

        conductivity, storage, yields = {}, {}, {}
        vertical, beds = [], np.ones(layout.grid.shape)
        self.column_anisotropy = np.empty(layout.grid.shape)
        for layer in range(layers):
            conductivity[layer] = array(layer, "HK")
            ratio = column_ratio[layer]
            self.column_anisotropy[layer] = ratio if ratio > 0 else array(layer, "HANI").values
            vertical.append(array(layer, "VK", "VANI"))
            if layout.transient:
                storage[layer] = array(layer, "SS")
                if has_yield[layer]:
                    yields[layer] = array(layer, "SY")
            if layout.confining_beds[layer]:
                beds[layer] = array(layer, "VKCB").values
            if wetting[layer]:
                array(layer)
        self.vertical, self.bed_conductivity = tuple(vertical), beds
        scale = layout.thickness if "STORAGECOEFFICIENT" in options else 1.0
        self.stacks = layer_stacks(Stack(conductivity), Stack(storage, scale), Stack(yields))

    @cached_property
    def anisotropy(self) -> np.ndarray:
        given = stacked(self.vertical)
        ratio = np.divide(
            self.conductivity, given, out=np.full(given.shape, np.inf), where=given > 0
        )
        return np.where(self.vertical_is_ratio[:, None, None], given, ratio)

    def vertical_values(self, conductivity: np.ndarray, anisotropy: np.ndarray) -> np.ndarray:
        vertical = np.divide(
            conductivity, anisotropy, out=stacked(self.vertical), where=anisotropy > 0
        )
        return np.where(self.vertical_is_ratio[:, None, None], anisotropy, vertical)

    def is_drained(self, heads: np.ndarray, layer: np.ndarray, bottom: np.ndarray) -> np.ndarray:
        drained = super().is_drained(heads, layer, bottom + NEWTON_FILM * self.newton[layer])
        return drained & ~np.isin(layer, self.never_dry)


def layer_stacks(conductivity: Stack, storage: Stack, yields: Stack) -> dict[str, Stack]:
    """Give each stack the name of its property, and leave out any that has no layers."""
    stacks = {"conductivity": conductivity, "specific_storage": storage, "specific_yield": yields}
    return {name: stack for name, stack in stacks.items() if stack.arrays}
