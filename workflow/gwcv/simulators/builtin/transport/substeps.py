"""Transport in steps of its own within each flow step, discretised and stepped as in MT3DMS."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from gwcv.aquifer.dual import Dual, Duals
from gwcv.aquifer.model import Aquifer
from gwcv.aquifer.timing import TIME_TOLERANCE, first_reaching, step_ends
from gwcv.aquifer.transport import Spreading
from gwcv.simulators.builtin.flow.field import FlowField
from gwcv.simulators.builtin.numerics.balance import LinearBalance
from gwcv.simulators.builtin.numerics.pattern import Pattern
from gwcv.simulators.builtin.transport import courant, tvd
from gwcv.simulators.builtin.transport.geometry import Faces, WetCells
from gwcv.simulators.builtin.transport.seepage import Seepage
from gwcv.simulators.builtin.transport.species import FlowSpan, SpeciesBalance, Water
from gwcv.simulators.builtin.transport.stepwise import StepwiseBalance, linear_balance, pattern_for
from gwcv.simulators.protocol import NotCovered

# MT3DMS leaves these marks, for an inactive and for a confined cell, as the thickness of a cell
# without transport. It then uses them beside the cell.
_INACTIVE, _CONFINED = 1e30, -111.0
# In a guide, a dry cell keeps this share of its thickness, and passes solute on.
_THINNEST_IN_A_GUIDE = 0.01


class SubstepScheme:
    """The setup that all the runs of one aquifer share. Solutes move in the `active` cells."""

    def __init__(self, aquifer: Aquifer) -> None:
        assert aquifer.transport
        self._aquifer, self._medium = aquifer, aquifer.transport
        medium, cells = aquifer.transport, aquifer.cells
        links, area = aquifer.connections, cells.area
        self.active = carrying = cells.active & medium.active
        self._carried = carrying[links.first] & carrying[links.second]
        self._has_holes = bool((carrying != cells.active).any())
        if medium.lattice:
            links, area = medium.lattice.connections(), medium.lattice.plan_sizes.prod(axis=0)
        self._faces = faces = Faces(links.among(carrying), carrying, area, medium.thickness)
        # The flow model's thickness stands, unless the medium calls a cell with transport confined.
        self._thins = cells.thins & cells.active & (medium.follows_water_table | ~carrying)
        full = np.where(carrying, medium.thickness, np.where(cells.active, _CONFINED, _INACTIVE))
        varies = bool(self._thins.any() and cells.shape[0] > 1)
        self._full = WetCells(faces, Dual(full), varies)
        # Flux = flow x the face's mean + conductance x the drop + cross terms.
        stencils = [faces.mean, faces.drop]
        if medium.spreading:
            stencils += faces.axes.sideways_drops(*faces.axes.shares)
            stencils += faces.axes.sideways_drops(1.0, -1.0) if varies else []
        self._pattern = pattern_for(faces, stencils)
        explicit = medium.advection and medium.advection.scheme == "TVD"
        self._around = tvd.neighbours(faces, self._pattern) if explicit else None

    def spans(
        self, properties: Duals, flows: Iterable[FlowField], until: float
    ) -> Iterator[FlowSpan]:
        """Yield the transport steps of each flow step, up to the first that reaches `until`."""
        medium = self._medium
        periods = np.repeat(np.arange(len(medium.periods)), [len(p.steps) for p in medium.periods])
        retardation = courant.least_retardation(medium, properties)
        reached = until * (1 - TIME_TOLERANCE)
        # As with the real program, steps past the last save time that is needed do not count.
        stop = min(medium.save_times[medium.save_times >= reached], default=np.inf)
        fields, water, start, longest = iter(flows), None, 0.0, np.inf
        for period, end in zip(periods.tolist(), step_ends(medium.periods).tolist(), strict=True):
            if start >= reached:
                return
            # A lone steady period's flow serves any number of transport periods.
            field = next(fields, None)
            if field and not (water and field is water.field):
                water = self._water(properties, field)
                longest = retardation * self._courant_step(properties, water)
            assert water
            ends = courant.step_ends_within(medium, period, (start, min(end, stop)), longest)
            if len(ends):
                yield FlowSpan(period, 0, water, ends[: first_reaching(ends, until) + 1])
            start = end

    def _courant_step(self, properties: Duals, water: "_LatticeWater") -> float:
        if not (advection := self._medium.advection):
            return np.inf
        links, flows = self._aquifer.connections, water.field.flows.value
        pores = properties["porosity"].value * water.volume.value
        return courant.courant_step(advection, links, flows, pores, self.active & ~water.thin)

    def _water(self, properties: Duals, field: FlowField) -> "_LatticeWater":
        faces, cells, flow = self._faces, self._full, field.flows
        thin = np.zeros(len(faces.active), bool)
        if field.saturated and self._thins.any():
            thickness = field.saturated * self._thins + cells.thickness * ~self._thins
            is_too_thin = thickness.value < self._medium.thinnest * cells.thickness.value
            if self._medium.is_approximate:
                least = _THINNEST_IN_A_GUIDE * self._aquifer.cells.thickness
                thin = self._thins & (thickness.value < least)
                thickness = thickness.where(~thin, least)
            elif field.dry[self._aquifer.cells.active].any():
                raise NotCovered("a cell is dry, which MT3DMS takes out of its transport")
            elif is_too_thin[faces.active].any():
                raise NotCovered("a cell is saturated to less than the BTN package's THKMIN")
            cells = WetCells(faces, thickness, cells.shift is not None)
        if self._has_holes:
            flow = flow[self._carried]
            flow = flow * _left_open(faces, cells.thickness.value) if faces.links.lattice else flow
        seepage = Seepage(cells, flow, properties)
        return _LatticeWater(field, seepage, self._pattern, self._around, thin)


class _LatticeWater(Water):
    """The water's `seepage` through the faces. `around` is given for the TVD scheme.

    `thin` cells do not shorten the steps, so their faces are always implicit and upstream.
    """

    def __init__(
        self,
        field: FlowField,
        seepage: Seepage,
        pattern: Pattern,
        around: tvd.Neighbours | None,
        thin: np.ndarray,
    ) -> None:
        super().__init__(field, seepage.cells.volume)
        self._seepage, self._pattern, self._around = seepage, pattern, around
        links = seepage.faces.links
        self.thin, self._by_thin = thin, thin[links.first] | thin[links.second]

    @cached_property
    def _advection_terms(self) -> list[Dual]:
        *others, flow = tvd.face_terms(self._seepage, self._pattern)
        return [*others, flow * ~self._by_thin]

    def balance(self, species: SpeciesBalance) -> LinearBalance:
        medium, seepage, pattern, held = species.medium, self._seepage, self._pattern, species.held
        carried = spreading = nothing = Dual(np.zeros(len(seepage.faces.links)))
        cross: list[Dual] = []
        lags = False
        if isinstance(given := medium.spreading, Spreading):
            spreading, *cross = seepage.dispersion(given, species.diffusion)
            lags = given.lags_cross_terms
        if medium.advection and (self._by_thin.any() or not self._around):
            # A face's concentration is the mean plus a share of the drop.
            carried = seepage.flow * self._by_thin if self._around else seepage.flow
            is_upstream = self._by_thin | (medium.advection.scheme == "upstream")
            if is_upstream.any():
                spreading += carried * (seepage.faces.upstream_shift(carried.value) * is_upstream)
            if seepage.cells.shift and not is_upstream.all():
                spreading += carried * seepage.cells.shift.where(~is_upstream)
        explicit = Dual(np.zeros(0))
        if cross and lags:
            explicit = pattern.assemble([nothing, nothing, *cross], Dual(np.zeros(len(held))), held)
            cross = [nothing] * len(cross)
        implicit = pattern.assemble([carried, spreading, *cross], species.loss, held)
        terms = pattern, held, species.storage, implicit, explicit
        if not self._around:
            return linear_balance(*terms)
        per_storage = (species.storage.power(-1) * ~held)[pattern.order]
        advection = tvd.Ultimate(self._around, [*self._advection_terms, per_storage])
        return StepwiseBalance(*terms, advection)


def _left_open(faces: Faces, thickness: np.ndarray) -> np.ndarray:
    """Mark the faces that MT3DMS leaves open beside cells without transport.

    It stops the flow one face short of any face whose mean thickness is not positive.
    """
    axes, near = faces.axes, faces.links.second
    far = axes.next[axes.axis, near]
    near_size, far_size = axes.plan_sizes[axes.axis - 1, [near, far]]
    return faces.links.vertical | (thickness[near] * far_size + thickness[far] * near_size > 0)
