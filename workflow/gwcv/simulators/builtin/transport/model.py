"""Solute transport, discretised and stepped through time as in MT3DMS."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from gwcv.aquifer.outputs import Request, Series
from gwcv.aquifer.quantities import (
    Quantity,
    concentrations,
)
from gwcv.aquifer.timing import TIME_TOLERANCE, first_reaching, step_ends
from gwcv.decks.mt3d.model import Mt3dModel
from gwcv.simulators.builtin.flow.field import FlowField
from gwcv.simulators.builtin.numerics.dual import Dual
from gwcv.simulators.builtin.numerics.faces import LAYER, Faces, cell_sizes
from gwcv.simulators.builtin.numerics.pattern import Pattern
from gwcv.simulators.builtin.transport import courant, tvd
from gwcv.simulators.builtin.transport.medium import Cells, Medium
from gwcv.simulators.builtin.transport.species import MassBudget, Record, Species, Water
from gwcv.simulators.protocol import NotCovered

# Active cells times the grid's least dimension. Beyond it, complete factors are too costly.
_LARGEST_FACTORISED = 20_000
# The link file's marks for an inactive and for a confined cell. MT3DMS leaves them as the
# thickness of a cell without transport, and uses that beside the cell.
_INACTIVE, _CONFINED = 1e30, -111.0


class TransportSolver:
    def __init__(self, given: Mt3dModel, active: np.ndarray, thins: np.ndarray) -> None:
        """Water flows in the `active` cells, and has a water table in the layers that `thins`."""
        self.given, basic = given, given.basic
        sizes = cell_sizes(basic.thickness, basic.row_heights, basic.column_widths)
        carrying = active & (basic.status != 0)
        self.faces = faces = Faces(carrying, sizes)
        self._flow_faces = flowing = faces if (carrying == active).all() else Faces(active, sizes)
        self._shared_faces = faces.active[flowing.first] & faces.active[flowing.second]
        # The link file's thickness stands unless BTN calls a cell with transport confined.
        linked = basic.convertible[:, None, None] | ~carrying
        self._convertible = (thins[:, None, None] & active & linked).ravel()
        full = np.where(carrying, basic.thickness, np.where(active, _CONFINED, _INACTIVE)).ravel()
        varies = bool(self._convertible.any() and len(basic.convertible) > 1)
        self._full = Cells(faces, Dual(full), varies)
        # Flux = flow x the face's mean + conductance x the drop + cross terms.
        stencils = [faces.mean, faces.drop]
        if given.dispersion:
            stencils += faces.sideways_drops(faces.first_share, 1 - faces.first_share)
            stencils += faces.sideways_drops(1.0, -1.0) if varies else []
        complete = carrying.sum() * min(carrying.shape) <= _LARGEST_FACTORISED
        self.pattern = Pattern(faces, stencils, complete)
        explicit = given.advection and given.advection.scheme == "TVD"
        self._around = tvd.neighbours(faces, self.pattern) if explicit else None

    def series(
        self,
        properties: Mapping[str, Dual],
        flows: Iterable[FlowField],
        requests: Mapping[Quantity, Request],
    ) -> dict[Quantity, Series]:
        """The concentrations among the requests. `flows` has a field for each flow step."""
        records = {
            name: Record(
                Species(self.given, name.species, properties, self.faces.active), requests[name]
            )
            for name in concentrations(requests)
        }
        until = max((requests[name].times.max() for name in records), default=0.0)
        self._run(properties, flows, list(records.values()), until)
        return {name: record.series for name, record in records.items()}

    def solute_error(
        self, properties: Mapping[str, Dual], flows: Iterable[FlowField], until: float
    ) -> float:
        """The worst species' mass in minus mass out, over their mean."""
        budgets = [
            MassBudget(Species(self.given, n, properties, self.faces.active))
            for n in range(self.given.basic.species)
        ]
        self._run(properties, flows, budgets, until)
        return max((budget.error for budget in budgets), key=abs)

    def _run(
        self,
        properties: Mapping[str, Dual],
        flows: Iterable[FlowField],
        followers: Sequence[Record | MassBudget],
        until: float,
    ) -> None:
        """March each follower's species to the first step that reaches `until`."""
        given, basic = self.given, self.given.basic
        periods = np.repeat(np.arange(len(basic.periods)), [len(p.steps) for p in basic.periods])
        retardation = courant.least_retardation(given, properties)
        reached = until * (1 - TIME_TOLERANCE)
        # As with the real program, steps past the last save time that is needed do not count.
        stop = min(basic.save_times[basic.save_times >= reached], default=np.inf)
        fields, water, start, longest = iter(flows), None, 0.0, np.inf
        for period, end in zip(periods.tolist(), step_ends(basic.periods).tolist(), strict=True):
            if start >= reached:
                return
            # A lone steady period's flow serves any number of transport periods.
            field = next(fields, None)
            if field and not (water and field.across_faces is water.field.across_faces):
                water = self._water(properties, field)
                pores = properties["porosity"].value * water.medium.cells.volume.value
                flow = self._flow_faces, field.across_faces.value
                longest = retardation * courant.courant_step(given, *flow, pores, self.faces.active)
            assert water
            ends = courant.step_ends_within(given, period, (start, min(end, stop)), longest)
            for follower in followers if len(ends) else ():
                follower.species.enter(period, water)
                follower.march(ends[: first_reaching(ends, until) + 1])
            start = end

    def _water(self, properties: Mapping[str, Dual], field: FlowField) -> Water:
        cells, flow = self._full, field.across_faces
        if field.saturated and self._convertible.any():
            thickness = field.saturated * self._convertible + cells.thickness * ~self._convertible
            least = self.given.basic.thinnest * cells.thickness.value
            if (thickness.value < least)[self.faces.active].any():
                raise NotCovered("a cell is saturated to less than the BTN package's THKMIN")
            cells = Cells(self.faces, thickness, cells.shift is not None)
        if self._flow_faces is not self.faces:
            flow = flow[self._shared_faces] * _left_open(self.faces, cells.thickness.value)
        return Water(field, Medium(cells, flow, properties), self.pattern, self._around)


def _left_open(faces: Faces, thickness: np.ndarray) -> np.ndarray:
    """MT3DMS also stops the flow one face short of a face whose mean thickness is not positive."""
    near = faces.second
    far = faces.next[faces.axis, near]
    lengths = faces.sizes[faces.axis, near], faces.sizes[faces.axis, far]
    return (faces.axis == LAYER) | (thickness[near] * lengths[1] + thickness[far] * lengths[0] > 0)
