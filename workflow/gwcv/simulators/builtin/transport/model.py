"""Solute transport through an aquifer's periods, discretised and stepped as in MT3DMS."""

from collections.abc import Iterable, Sequence

import numpy as np

from gwcv.aquifer.dual import Dual, Duals
from gwcv.aquifer.model import Aquifer
from gwcv.aquifer.outputs import Requests, Series
from gwcv.aquifer.quantities import Quantity, concentrations
from gwcv.aquifer.timing import TIME_TOLERANCE, first_reaching, step_ends
from gwcv.execution.cores import Cores
from gwcv.simulators.builtin.flow.field import FlowField
from gwcv.simulators.builtin.numerics.pattern import Pattern
from gwcv.simulators.builtin.transport import courant, tvd
from gwcv.simulators.builtin.transport.followers import MassBudget, PlumeRecord
from gwcv.simulators.builtin.transport.geometry import Faces, WetCells
from gwcv.simulators.builtin.transport.seepage import Seepage
from gwcv.simulators.builtin.transport.species import SpeciesBalance, Water
from gwcv.simulators.protocol import NotCovered

# Active cells times the grid's least dimension. Beyond it, complete factors are too costly.
_LARGEST_FACTORISED = 20_000
# MT3DMS leaves these marks, for an inactive and for a confined cell, as the thickness of a cell
# without transport. It then uses them beside the cell.
_INACTIVE, _CONFINED = 1e30, -111.0


class SoluteSolver:
    """This solves one aquifer's transport, and holds the setup that all its runs share."""

    def __init__(self, aquifer: Aquifer, cores: Cores | None = None) -> None:
        assert aquifer.transport
        self._aquifer, self._medium, self._cores = aquifer, aquifer.transport, cores
        medium, cells = aquifer.transport, aquifer.cells
        links, area = aquifer.connections, cells.area
        carrying = cells.active & medium.active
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
        is_large = links.lattice and carrying.sum() * min(cells.shape) > _LARGEST_FACTORISED
        self._pattern = Pattern(faces.links, stencils, complete=not is_large)
        explicit = medium.advection and medium.advection.scheme == "TVD"
        self._around = tvd.neighbours(faces, self._pattern) if explicit else None

    def series(
        self, properties: Duals, flows: Iterable[FlowField], requests: Requests
    ) -> dict[Quantity, Series]:
        """Simulate the concentrations among the requests. `flows` has each flow step's field."""
        records = {}
        for name in concentrations(requests):
            species = SpeciesBalance(self._aquifer, name.species, properties, self._faces.active)
            records[name] = PlumeRecord(species, requests[name], self._cores)
        until = max((requests[name].times.max() for name in records), default=0.0)
        self._run(properties, flows, list(records.values()), until)
        return {name: record.series for name, record in records.items()}

    def solute_error(self, properties: Duals, flows: Iterable[FlowField], until: float) -> float:
        """Return the worst species' mass in less its mass out, over their mean."""
        budgets = [
            MassBudget(SpeciesBalance(self._aquifer, n, properties, self._faces.active))
            for n in range(len(self._medium.species))
        ]
        self._run(properties, flows, budgets, until)
        return max((budget.error for budget in budgets), key=abs)

    def _run(
        self,
        properties: Duals,
        flows: Iterable[FlowField],
        followers: Sequence[PlumeRecord | MassBudget],
        until: float,
    ) -> None:
        """March each follower's species to the first step that reaches `until`."""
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
                if medium.advection:
                    pores = properties["porosity"].value * water.seepage.cells.volume.value
                    flow = self._aquifer.connections, field.flows.value, pores, self._faces.active
                    longest = retardation * courant.courant_step(medium.advection, *flow)
            assert water
            ends = courant.step_ends_within(medium, period, (start, min(end, stop)), longest)
            for follower in followers if len(ends) else ():
                follower.species.enter(period, water)
                follower.march(ends[: first_reaching(ends, until) + 1])
            start = end

    def _water(self, properties: Duals, field: FlowField) -> Water:
        faces, cells, flow = self._faces, self._full, field.flows
        if field.saturated and self._thins.any():
            thickness = field.saturated * self._thins + cells.thickness * ~self._thins
            least = self._medium.thinnest * cells.thickness.value
            if (thickness.value < least)[faces.active].any():
                raise NotCovered("a cell is saturated to less than the BTN package's THKMIN")
            cells = WetCells(faces, thickness, cells.shift is not None)
        if self._has_holes:
            flow = flow[self._carried]
            flow = flow * _left_open(faces, cells.thickness.value) if faces.links.lattice else flow
        return Water(field, Seepage(cells, flow, properties), self._pattern, self._around)


def _left_open(faces: Faces, thickness: np.ndarray) -> np.ndarray:
    """Mark the faces that MT3DMS leaves open beside cells without transport.

    It stops the flow one face short of any face whose mean thickness is not positive.
    """
    axes, near = faces.axes, faces.links.second
    far = axes.next[axes.axis, near]
    near_size, far_size = axes.plan_sizes[axes.axis - 1, [near, far]]
    return faces.links.vertical | (thickness[near] * far_size + thickness[far] * near_size > 0)
