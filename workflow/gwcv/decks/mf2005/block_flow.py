"""Read the aquifer's properties from the BCF package's transmissivities and leakances."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gwcv.decks.mf2005.discretisation import FAR_MARKER, Discretisation
from gwcv.decks.mf2005.layers import LayerProperties
from gwcv.decks.text.arrays import Array, Stack, Units, stacked

_UNCONFINED, _CONVERTIBLE_STORAGE, _CONVERTIBLE = 1, 2, 3


@dataclass(frozen=True)
class BlockFlow(LayerProperties):
    """The layer properties of a BCF package.

    `vertical` holds the leakance to the layer below, and a cell's anisotropy is that of its contact
    with that layer. Leakance follows K as two half cells in series do, except across a confining
    bed.
    """

    thickness: np.ndarray
    confining_beds: np.ndarray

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


def read_block_flow(units: Units, layout: Discretisation) -> BlockFlow:
    bcf = units.package("BCF6")
    layers, plan = layout.grid.shape[0], layout.grid.shape[1:]
    dry_head_edit = bcf.field_edit(1, FAR_MARKER, layout.free_format)
    if layout.free_format:
        header, codes = bcf.free(6), bcf.free(layers)
    else:
        header, codes = bcf.fixed("(3F10.0)", 3), bcf.fixed("(40I2)", layers)
    averaging, kind = np.divmod(codes.astype(int), 10)
    column_anisotropy = units.modflow_array(bcf, (layers,)).values
    can_dry = np.isin(kind, (_UNCONFINED, _CONVERTIBLE))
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
        if layout.transient and kind[layer] in (_CONVERTIBLE_STORAGE, _CONVERTIBLE):
            yields[layer] = units.modflow_array(bcf, plan)
        if can_dry[layer] and header[2]:
            units.modflow_array(bcf, plan)
    thickness = layout.thickness
    stacks = {
        "conductivity": Stack(conductivity, np.where(can_dry[:, None, None], 1.0, thickness)),
        "specific_storage": Stack(storage, thickness),
        "specific_yield": Stack(yields),
    }
    return BlockFlow(
        can_dry,
        np.isin(kind, (_CONVERTIBLE_STORAGE, _CONVERTIBLE)),
        bool(header[2] and can_dry.any()),
        not averaging.any(),
        header[1],
        {name: stack for name, stack in stacks.items() if stack.arrays},
        np.broadcast_to(column_anisotropy[:, None, None], thickness.shape),
        tuple(leakance),
        thickness,
        layout.confining_beds,
        dry_head_edit=dry_head_edit,
    )
