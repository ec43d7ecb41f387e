"""Read the aquifer's properties from the BCF package's transmissivities and leakances."""

from functools import cached_property

import numpy as np

from gwcv.aquifer.cells import Averaging
from gwcv.decks.mf2005.discretisation import FAR_MARKER, Discretisation
from gwcv.decks.mf2005.layers import LayerProperties, layer_stacks
from gwcv.decks.text.arrays import Array, Stack, Units, stacked

_UNCONFINED, _CONVERTIBLE_STORAGE, _CONVERTIBLE = 1, 2, 3
_AVERAGINGS = (
    Averaging.HARMONIC,
    Averaging.ARITHMETIC,
    Averaging.LOGARITHMIC,
    Averaging.LOGARITHMIC_CONDUCTIVITY,
)


class BlockFlow(LayerProperties):
    """The layer properties of a BCF package.

    `vertical` holds the leakance to the layer below, and a cell's anisotropy is that of its contact
    with that layer. Leakance follows K as two half cells in series do, except across a confining
    bed.
    """

    def __init__(self, units: Units, layout: Discretisation) -> None:
        bcf = units.package("BCF6")
        layers, plan = layout.grid.shape[0], layout.grid.shape[1:]
        self.dry_head_edit = bcf.field_edit(1, FAR_MARKER, layout.free_format)
        if layout.free_format:
            header, codes = bcf.free(6), bcf.free(layers)
        else:
            header, codes = bcf.fixed("(3F10.0)", 3), bcf.fixed("(40I2)", layers)
        averaging, kind = np.divmod(codes.astype(int), 10)
        self.dry_head = header[1]
        self.thins = np.isin(kind, (_UNCONFINED, _CONVERTIBLE))
        # A layer that gives only transmissivities takes their logarithmic mean instead.
        averaging[(averaging == len(_AVERAGINGS) - 1) & ~self.thins] -= 1
        self.averaging = np.take(_AVERAGINGS, averaging, mode="clip")
        self.converts = np.isin(kind, (_CONVERTIBLE_STORAGE, _CONVERTIBLE))
        self.rewets = bool(header[2] and self.thins.any())
        self.column_anisotropy = units.modflow_array(bcf, (layers,)).values[:, None, None]
        storage: dict[int, Array] = {}
        yields: dict[int, Array] = {}
        conductivity, leakance = {}, []
        for layer in range(layers):
            if layout.transient:
                primary_storage = yields if kind[layer] == _UNCONFINED else storage
                primary_storage[layer] = units.modflow_array(bcf, plan)
            conductivity[layer] = units.modflow_array(bcf, plan)
            if layer < layers - 1:
                leakance.append(units.modflow_array(bcf, plan))
            if layout.transient and self.converts[layer]:
                yields[layer] = units.modflow_array(bcf, plan)
            if self.thins[layer] and self.rewets:
                units.modflow_array(bcf, plan)
        self.vertical = tuple(leakance)
        self.thickness, self.confining_beds = layout.thickness, layout.confining_beds
        self.stacks = layer_stacks(
            Stack(conductivity, np.where(self.thins[:, None, None], 1.0, self.thickness)),
            Stack(storage, self.thickness[list(storage)]),
            Stack(yields),
        )

    def _isotropic_leakance(self, conductivity: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            half = self.thickness / (2 * conductivity)
        return 1 / (half[:-1] + half[1:])

    @cached_property
    def anisotropy(self) -> np.ndarray:
        if not self.vertical:
            return np.ones(self.thickness.shape)
        leakance, isotropic = stacked(self.vertical), self._isotropic_leakance(self.conductivity)
        ratio = np.divide(
            isotropic, leakance, out=np.full(leakance.shape, np.inf), where=leakance > 0
        )
        return np.concatenate([ratio, ratio[-1:]])

    def vertical_values(self, conductivity: np.ndarray, anisotropy: np.ndarray) -> np.ndarray:
        isotropic = np.where(
            self.confining_beds[:-1, None, None],
            self._isotropic_leakance(self.conductivity),
            self._isotropic_leakance(conductivity),
        )
        # A cell with no K may still pass water vertically, at the deck's own leakance.
        follows = (isotropic > 0) & (anisotropy[:-1] > 0)
        return np.divide(isotropic, anisotropy[:-1], out=stacked(self.vertical), where=follows)
