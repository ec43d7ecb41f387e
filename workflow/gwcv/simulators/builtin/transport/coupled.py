"""Transport in one implicit step for each flow step, discretised as in MODFLOW 6."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np

from gwcv.aquifer.dual import Dual, Duals
from gwcv.aquifer.model import Aquifer
from gwcv.aquifer.timing import first_reaching, period_and_step, step_ends
from gwcv.aquifer.transport import Ellipsoids
from gwcv.simulators.builtin.flow.field import FlowField
from gwcv.simulators.builtin.flow.saturation import saturated_shares
from gwcv.simulators.builtin.numerics.balance import LinearBalance
from gwcv.simulators.builtin.transport.ellipsoids import DispersiveFaces, WetFaces
from gwcv.simulators.builtin.transport.geometry import Faces
from gwcv.simulators.builtin.transport.limiter import Limiter
from gwcv.simulators.builtin.transport.settling import (
    MOST_DOUBT,
    FaceOperators,
    LimitedFaces,
    SettlingBalance,
)
from gwcv.simulators.builtin.transport.species import FlowSpan, SpeciesBalance, Water
from gwcv.simulators.builtin.transport.stepwise import pattern_for
from gwcv.simulators.builtin.transport.tensor import Dispersivities
from gwcv.simulators.protocol import NotCovered

# A flow below this share of the largest is left over from solving for the heads.
_TRICKLE = 1e-9


class CoupledScheme:
    """The setup that all the runs of one aquifer share. Solutes move in the `active` cells."""

    def __init__(self, aquifer: Aquifer) -> None:
        assert aquifer.transport
        self.medium, self.cells = medium, cells = aquifer.transport, aquifer.cells
        self.active, self.thins = cells.active, cells.thins & cells.active
        self.full = np.where(cells.active, medium.thickness, 1.0)
        self._smoothing = aquifer.rules.upstream.smoothing if aquifer.rules.upstream else 0.0
        self.faces = faces = Faces(aquifer.connections, cells.active, cells.area, self.full)
        stencils, self.dispersive = [faces.mean, faces.drop], None
        if isinstance(medium.spreading, Ellipsoids):
            self.dispersive = DispersiveFaces(faces, cells, medium.spreading, self.full)
            stencils += self.dispersive.stencils
        self.operators = FaceOperators(faces, stencils, pattern_for(faces, stencils))

    def thickness(self, field: FlowField) -> Dual:
        """Return each cell's saturated thickness, which Newton rounds off as it does for flow."""
        if not (depth := field.saturated):
            return Dual(self.full)
        share = np.empty((2, len(self.full)))
        saturated_shares(depth.value, 0 * self.full, 1 / self.full, self._smoothing, share)
        wet = depth.chained(*share * self.full)
        return wet.where(self.thins & ~field.dry, self.full * ~self.thins)

    def spans(
        self, properties: Duals, flows: Iterable[FlowField], until: float
    ) -> Iterator[FlowSpan]:
        """Yield the steps up to the first that reaches `until`, in runs that are alike."""
        medium, ends = self.medium, step_ends(self.medium.periods)
        numbers = np.arange(first_reaching(ends, until) + 1)
        places = period_and_step(medium.periods, numbers)
        varies = [
            any(s.sources[n].later for s in medium.species) for n in range(len(medium.periods))
        ]
        has_length = np.diff(ends, prepend=0) > 0

        def conditions(item: tuple[int, FlowField]) -> tuple[int, int, int]:
            (period, step), field = places[item[0]], item[1]
            # A field that is still in use cannot share its id with a new one.
            return period, step - 1 if varies[period] or field.released else 0, id(field)

        water = None
        dispersivities = self.dispersive.dispersivities(properties) if self.dispersive else None
        steps = (item for item in zip(numbers.tolist(), flows, strict=False) if has_length[item[0]])
        for _, run in groupby(steps, conditions):
            taken, (field, *_) = zip(*run, strict=True)
            if not (water and field is water.field):
                water = _MeshWater(self, field, dispersivities)
            period, step = places[taken[0]]
            yield FlowSpan(period, step - 1, water, ends[list(taken)])


class _MeshWater(Water):
    """The water in the cells of any mesh."""

    def __init__(
        self, scheme: CoupledScheme, field: FlowField, dispersivities: Dispersivities | None
    ) -> None:
        thickness, faces = scheme.thickness(field), scheme.faces
        super().__init__(field, thickness * faces.cell_area)
        self._scheme, self.dry = scheme, thickness.value <= 0
        advection = scheme.medium.advection
        self._advection = advection.scheme if advection else None
        self._flow = field.flows if advection else Dual(0 * field.flows.value)
        self._wet = None
        if (shape := scheme.dispersive) and dispersivities:
            self._wet = WetFaces(shape, thickness) if field.saturated else shape.when_full
            self._tensor = dispersivities.tensor(self._wet.discharge(field.flows))
        self._limited = None
        if self._advection == "TVD":
            near, far = faces.extents(Dual(scheme.full))
            limiter = Limiter(faces, near.value + far.value, field.flows.value)
            self._limited = LimitedFaces(scheme.operators, limiter)

    def idle(self, leaving: np.ndarray) -> np.ndarray:
        if not self.dry.any():
            return self.dry
        field, links, size = self.field, self._scheme.faces.links, len(self.dry)
        flow, forward = np.abs(self._flow.value), self._flow.value > 0
        out = leaving + np.bincount(np.where(forward, links.first, links.second), flow, size)
        into = np.bincount(np.where(forward, links.second, links.first), flow, size)
        into = into + np.maximum(field.released.value if field.released else 0.0, 0)
        for own in field.exchanges.values():
            into += np.bincount(own.cells, np.maximum(own.inflow.value, 0), size)
        return np.asarray(self.dry & (np.minimum(into, out) <= _TRICKLE * into.max()))

    def balance(self, species: SpeciesBalance) -> LinearBalance | SettlingBalance:
        scheme, flow, faces = self._scheme, self._flow, self._scheme.faces
        is_strict = not scheme.medium.is_approximate
        if is_strict:
            self._check_dry_cells(species)
        # A face's concentration is the mean plus a share of the drop.
        shift = faces.upstream_shift(flow.value)
        if self._advection == "central":
            shift *= self.dry[faces.links.first] | self.dry[faces.links.second]
        coefficients = [flow, flow * shift]
        if self._wet:
            diffusion = None if species.diffusion is None else species.porosity * species.diffusion
            conductance, *cross = self._wet.coefficients(self._tensor, diffusion)
            coefficients = [flow, coefficients[1] + conductance, *cross]
        terms = species.held, species.storage, coefficients, species.loss
        if not (is_strict or self._limited):
            return scheme.operators.balance(*terms)
        below_zero = species.leaving(with_solute=False) if is_strict else species.loss
        is_monotone = self._advection in ("upstream", None)
        return SettlingBalance(
            scheme.operators, *terms, below_zero, self._limited, is_monotone, is_strict
        )

    def _check_dry_cells(self, species: SpeciesBalance) -> None:
        """Refuse a run in which the real program's result depends on its solver's rounding."""
        if self._advection not in ("upstream", "TVD") and self.dry.any():
            raise NotCovered("a cell is dry, and advection is neither upstream nor TVD")
        if species.idle[species.loaded].any():
            raise NotCovered("mass is loaded into a dry cell that no water passes through")
        links = self._scheme.faces.links
        if self._wet and self.dry.any():
            # Such a cell drains for ever. MODFLOW counts its film of water, if its solver left one,
            # as a face through which the discharge is as fast as in a full one.
            is_stranded = self.dry.copy()
            is_stranded[links.first[links.vertical]] = False
            ends = np.array([links.first, links.second])[:, ~links.vertical]
            if (is_stranded[ends] & ~self.dry[ends[::-1]]).any():
                raise NotCovered("solute disperses beside a dry cell that has no cell beneath it")
        if (wetted := species.were_idle & ~self.dry).any():
            # The least trickle down from such a cell would have washed it clean.
            held = np.abs(species.state.value)
            doubtful = links.first[wetted[links.first] & links.vertical]
            if held[doubtful].max(initial=0) > MOST_DOUBT * held.max():
                raise NotCovered("a cell that went dry with solute in it is wetted again")
