"""Read MT3D's packages for advection, dispersion and the solver."""

import numpy as np

from gwcv.aquifer.transport import Advection
from gwcv.decks.mt3d.basic import BasicTransport
from gwcv.decks.text.arrays import Array, Units, stacked
from gwcv.decks.text.fortran import Cursor

# MT3D's codes for kinds of point source.
FIXED_CONCENTRATION, FIXED_HEAD, WELL, MASS_LOADING = -1, 1, 2, 15
POINT_KINDS = {"CHD": FIXED_HEAD, "WEL": WELL, "DRN": 3, "RIV": 4, "GHB": 5, "FHB": 23}


class Dispersion:
    """The contents of the DSP package. `diffusion` has a grid for each mobile species."""

    def __init__(self, units: Units, basic: BasicTransport) -> None:
        dsp = units.package("DSP")
        layers, *plan = basic.status.shape
        while dsp.peek().startswith("#") or not dsp.peek().strip():
            dsp.line()
        keywords = dsp.line().upper() if dsp.peek().startswith("$") else ""
        self.needs_usgs = "NOCROSS" in keywords

        def by_cell() -> tuple[Array, ...]:
            return tuple(units.mt3d_array(dsp, tuple(plan)) for _ in range(layers))

        def by_layer() -> np.ndarray:
            values = units.mt3d_array(dsp, (layers,)).values
            return np.broadcast_to(values[:, None, None], basic.status.shape)

        self.longitudinal = by_cell()
        self.horizontal_ratio, self.vertical_ratio = by_layer(), by_layer()
        if "MULTIDIFFUSION" in keywords:
            self.diffusion = tuple(stacked(by_cell()) for _ in range(basic.mobile_species))
        else:
            self.diffusion = (by_layer(),) * basic.mobile_species


class TransportSolver:
    """The settings of the GCG package."""

    def __init__(self, gcg: Cursor) -> None:
        self.outer_iterations, self.inner_iterations, _, cross_terms = gcg.free(4)
        # Outer iterations bring lagged cross terms to the implicit solution.
        self.lags_cross_terms = bool(cross_terms <= 0 and int(self.outer_iterations) == 1)
        self.closure = gcg.free(2)[1]


def read_advection(units: Units) -> Advection | None:
    adv = units.optional("ADV")
    if adv is None:
        return None
    method, courant, _, weighting = adv.fixed("(I10,F10.0,2I10)", 4, required=3)
    if method == 0:
        return Advection("central" if weighting == 2 else "upstream", courant)
    return Advection("TVD" if method < 0 else "particle tracking", courant)
