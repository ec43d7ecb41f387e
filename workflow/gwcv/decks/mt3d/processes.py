"""Read MT3D's packages for advection, dispersion and the solver."""

from dataclasses import dataclass

import numpy as np

from gwcv.aquifer.transport import Advection
from gwcv.decks.mt3d.basic import BasicTransport
from gwcv.decks.text.arrays import Array, Units, stacked

# MT3D's codes for kinds of point source.
FIXED_CONCENTRATION, FIXED_HEAD, WELL, MASS_LOADING = -1, 1, 2, 15
POINT_KINDS = {"CHD": FIXED_HEAD, "WEL": WELL, "DRN": 3, "RIV": 4, "GHB": 5}


@dataclass(frozen=True)
class Dispersion:
    """The contents of the DSP package. `diffusion` has a grid for each mobile species."""

    longitudinal: tuple[Array, ...]
    horizontal_ratio: np.ndarray
    vertical_ratio: np.ndarray
    diffusion: tuple[np.ndarray, ...]
    needs_usgs: bool


@dataclass(frozen=True)
class TransportSolver:
    """The settings of the GCG package."""

    outer_iterations: int
    inner_iterations: int
    implicit_cross_terms: bool
    closure: float


def read_advection(units: Units) -> Advection | None:
    adv = units.optional("ADV")
    if adv is None:
        return None
    method, courant, _, weighting = adv.fixed("(I10,F10.0,2I10)", 4, required=3)
    if method == 0:
        return Advection("central" if weighting == 2 else "upstream", courant)
    return Advection("TVD" if method < 0 else "particle tracking", courant)


def read_dispersion(units: Units, basic: BasicTransport) -> Dispersion | None:
    dsp = units.optional("DSP")
    if dsp is None:
        return None
    layers, *plan = basic.status.shape
    while dsp.peek().startswith("#") or not dsp.peek().strip():
        dsp.line()
    keywords = dsp.line().upper() if dsp.peek().startswith("$") else ""

    def by_cell() -> tuple[Array, ...]:
        return tuple(units.mt3d_array(dsp, tuple(plan)) for _ in range(layers))

    def by_layer() -> np.ndarray:
        values = units.mt3d_array(dsp, (layers,)).values
        return np.broadcast_to(values[:, None, None], basic.status.shape)

    longitudinal, horizontal, vertical = by_cell(), by_layer(), by_layer()
    if "MULTIDIFFUSION" in keywords:
        diffusion = tuple(stacked(by_cell()) for _ in range(basic.mobile_species))
    else:
        diffusion = (by_layer(),) * basic.mobile_species
    return Dispersion(longitudinal, horizontal, vertical, diffusion, "NOCROSS" in keywords)


def read_solver(units: Units) -> TransportSolver:
    gcg = units.package("GCG")
    outer, inner, _, cross_terms = gcg.free(4)
    return TransportSolver(int(outer), int(inner), cross_terms > 0, gcg.free(2)[1])
