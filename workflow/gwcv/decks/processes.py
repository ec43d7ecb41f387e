"""MT3D's packages for advection, dispersion, sources, reactions and the solver."""

from dataclasses import dataclass

import numpy as np

from gwcv.decks.arrays import Array, Units
from gwcv.decks.fortran import Cursor
from gwcv.decks.stresses import cell_numbers
from gwcv.decks.transport import BasicTransport

# MT3D's codes for kinds of point source.
FIXED_CONCENTRATION, FIXED_HEAD, WELL, MASS_LOADING = -1, 1, 2, 15


@dataclass(frozen=True)
class Advection:
    scheme: str
    courant: float


@dataclass(frozen=True)
class Dispersion:
    longitudinal: tuple[Array, ...]
    horizontal_ratio: np.ndarray
    vertical_ratio: np.ndarray
    diffusion: np.ndarray


@dataclass(frozen=True)
class Sources:
    """One period's concentrations, for the first species."""

    recharge: Array | None
    cells: np.ndarray
    kinds: np.ndarray
    strengths: np.ndarray


@dataclass(frozen=True)
class TransportSolver:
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
    diffusion_by_cell = dsp.peek().startswith("$") and bool(dsp.line())

    def by_cell() -> tuple[Array, ...]:
        return tuple(units.mt3d_array(dsp, tuple(plan)) for _ in range(layers))

    def by_layer() -> np.ndarray:
        values = units.mt3d_array(dsp, (layers,)).values
        return np.broadcast_to(values[:, None, None], basic.status.shape)

    longitudinal, horizontal, vertical = by_cell(), by_layer(), by_layer()
    diffusion = np.array([a.values for a in by_cell()]) if diffusion_by_cell else by_layer()
    return Dispersion(longitudinal, horizontal, vertical, diffusion)


def read_sources(
    units: Units, basic: BasicTransport, flow_packages: frozenset[str]
) -> tuple[Sources, ...]:
    ssm = units.optional("SSM")
    if ssm is None:
        return ()
    # MT3D takes the first line for flags whatever it holds, and learns them from the flow model.
    ssm.line()
    ssm.line()

    def areal() -> Array | None:
        if ssm.fixed("(I10)", 1)[0] < 0:
            return None
        return [units.mt3d_array(ssm, basic.status.shape[1:]) for _ in range(basic.species)][0]  # noqa: RUF015

    periods = []
    recharge, points = None, np.zeros((0, 5))
    for _ in basic.periods:
        if "RCH" in flow_packages:
            recharge = areal() or recharge
        if flow_packages & {"EVT", "ETS"}:
            areal()
        count = int(ssm.fixed("(I10)", 1)[0])
        if count >= 0:
            points = np.array([_read_point(ssm, basic.species) for _ in range(count)]).reshape(
                -1, 5
            )
        cells = cell_numbers(ssm, points[:, :3], basic.status.shape)
        periods.append(Sources(recharge, cells, points[:, 4].astype(int), points[:, 3]))
    return tuple(periods)


def _read_point(ssm: Cursor, species: int) -> np.ndarray:
    start = ssm.position
    point = ssm.fixed("(3I10,F10.0,I10)", 5)
    if species > 1:
        ssm.position = start + 50
        point[3] = ssm.free(species)[0]
    return point


def read_solver(units: Units) -> TransportSolver:
    gcg = units.package("GCG")
    outer, inner, _, cross_terms = gcg.free(4)
    return TransportSolver(int(outer), int(inner), cross_terms > 0, gcg.free(2)[1])
