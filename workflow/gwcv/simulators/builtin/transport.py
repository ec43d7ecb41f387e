"""Solute transport by implicit finite differences, discretised as in MT3DMS."""

from collections.abc import Iterable, Mapping

import numpy as np

from gwcv.decks.mt3d import Transport as TransportInput
from gwcv.decks.processes import FIXED_CONCENTRATION, FIXED_HEAD, MASS_LOADING, WELL
from gwcv.decks.sources import Sources
from gwcv.decks.timing import first_reaching, step_ends, transport_step_ends
from gwcv.errors import RunError
from gwcv.simulators.builtin.balance import Balance, Pattern
from gwcv.simulators.builtin.dual import Dual, joined
from gwcv.simulators.builtin.faces import LAYER, Faces
from gwcv.simulators.builtin.flow import cell_sizes, into_cells
from gwcv.simulators.builtin.flow_field import FlowField
from gwcv.decks.deck import Request, Series
from gwcv.decks.processes import POINT_KINDS


class Transport:
    def __init__(self, given: TransportInput, active: np.ndarray) -> None:
        self.given = given
        basic = given.basic
        sizes = cell_sizes(basic.thickness, basic.row_heights, basic.column_widths)
        self.faces = faces = Faces(active, sizes)
        self.volume = faces.sizes.prod(axis=0)
        across = faces.across if given.dispersion else []
        self._sideways = [faces.sideways_velocity(axis) for axis in across]
        # Flux = flow x the face's mean + conductance x the drop + cross terms.
        stencils = [faces.mean, faces.drop, *(faces.sideways_drop(axis) for axis in across)]
        self.pattern = Pattern(faces, stencils)

    def series(
        self, properties: Mapping[str, Dual], flows: Iterable[FlowField], requests: Mapping[str, Request]
    ) -> dict[str, Series]:
        request = requests["concentration"]
        times, found = self.concentrations(properties, (f for f in flows if f.step == 0), request.cells, request.times.max())
        return {"concentration": Series(times, found.value, None, found.slope)}

    def concentrations(
        self,
        properties: Mapping[str, Dual],
        flows: Iterable[FlowField],
        cells: np.ndarray,
        until: float,
    ) -> tuple[np.ndarray, Dual]:
        """Times from zero to the first step that reaches `until`, and [time, cell] values."""
        basic = self.given.basic
        held = (basic.status.ravel() < 0) | ~self.faces.active
        state = Dual(np.where(self.faces.active, basic.initial[0].ravel(), 0.0))
        pore_volume = properties["porosity"] * self.volume
        # The last place, -1, stands for no source.
        strength = joined([properties.get("source", Dual(np.zeros(0))), Dual(np.zeros(1))])
        times, seen = [np.zeros(1)], [Dual(state.value[None, cells])]
        fields = iter(flows)
        flow = next(fields)
        for period in range(len(basic.periods)):
            flow = next(fields, flow) if period else flow
            sources = self.given.mixing.periods[0][period]
            fixed = (sources.kinds == FIXED_CONCENTRATION) & (sources.strengths >= 0)
            if fixed.any():
                # Once fixed, a cell stays so even if later periods leave it out.
                slots = np.full(len(held), -1)
                slots[sources.cells[fixed]] = sources.slots[fixed]
                held, state = held | (slots >= 0), state * (slots < 0) + strength[slots]
            loss, gain = self._exchange(flow, sources, strength)
            balance = self._balance(properties, flow, pore_volume, loss, held)
            start = float(times[-1][-1])
            ends = self._step_ends(period, start, flow, pore_volume.value)
            ends = ends[: first_reaching(ends, until) + 1]
            state, watched = balance.march(state, gain, np.diff(ends, prepend=start), cells)
            times.append(ends)
            seen.append(watched)
            if first_reaching(np.array([ends[-1], np.inf]), until) == 0:
                break
        return np.concatenate(times), joined(seen)

    def _balance(
        self,
        properties: Mapping[str, Dual],
        flow: FlowField,
        storage: Dual,
        loss: Dual,
        held: np.ndarray,
    ) -> Balance:
        faces, advection = self.faces, self.given.advection
        nothing = Dual(np.zeros(faces.count))
        carried, (spreading, *cross) = nothing, self._dispersion(properties, flow)
        if advection:
            carried = flow.across_faces
            if advection.scheme == "upstream":
                # The upstream value is the mean plus a share of the drop.
                spreading += carried * ((carried.value >= 0) - faces.first_share)
        if self.given.solver.implicit_cross_terms or not cross:
            implicit = self.pattern.assemble([carried, spreading, *cross], loss, held)
            return Balance(self.pattern, held, storage, implicit)
        implicit = self.pattern.assemble([carried, spreading, *[nothing] * len(cross)], loss, held)
        explicit = self.pattern.assemble(
            [nothing, nothing, *cross], Dual(np.zeros(len(held))), held
        )
        return Balance(self.pattern, held, storage, implicit, explicit)

    def _dispersion(self, properties: Mapping[str, Dual], flow: FlowField) -> list[Dual]:
        """Each face's dispersive conductance, then its coefficient for each cross term."""
        faces, given = self.faces, self.given.dispersion
        if given is None:
            return [Dual(np.zeros(faces.count))]
        dispersivity, porosity = properties["dispersivity"], properties["porosity"]
        along = dispersivity.mapped(faces.mean)
        level = (dispersivity * given.horizontal_ratio.ravel()).mapped(faces.mean)
        vertical = (dispersivity * given.vertical_ratio.ravel()).mapped(faces.mean)
        normal = flow.across_faces * (1 / faces.area)
        speed_squared = normal * normal
        principal, cross = along * speed_squared, []
        for axis, operator in zip(faces.across, self._sideways, strict=True):
            upright = (axis == LAYER) | (faces.axis == LAYER)
            transverse = vertical * upright + level * ~upright
            sideways = normal.mapped(operator)
            square = sideways * sideways
            speed_squared += square
            principal += transverse * square
            cross.append((along - transverse) * normal * sideways)
        scale = speed_squared.power(-0.5) * faces.area
        diffusion = porosity.mapped(faces.mean) * (
            faces.mean @ given.diffusion[0].ravel() * faces.area
        )
        return [(principal * scale + diffusion) * (1 / faces.distance), *(c * scale for c in cross)]

    def _exchange(self, flow: FlowField, sources: Sources, strength: Dual) -> tuple[Dual, Dual]:
        """Water leaving each cell through boundaries, and solute mass entering."""
        size = self.faces.cell_count
        recharge = sources.recharge_slots if sources.recharge else np.zeros(0, int)
        boundaries = [(e.inflow, e.cells, recharge if n == "RCH" else _slots(sources, POINT_KINDS[n], e.cells)) for n, e in flow.exchanges.items()]
        loading = sources.kinds == MASS_LOADING
        loss = Dual(np.zeros(size))
        gain = into_cells(strength[sources.slots[loading]], sources.cells[loading], size)
        for inflow, where, slots in boundaries:
            loss += into_cells(inflow * np.where(inflow.value < 0, -1.0, 0.0), where, size)
            if (slots >= 0).any():
                gain += into_cells(inflow * (strength[slots] * (inflow.value > 0)), where, size)
        return loss, gain

    def _step_ends(
        self, period: int, start: float, flow: FlowField, storage: np.ndarray
    ) -> np.ndarray:
        basic = self.given.basic
        stepping, ends = basic.periods[period].stepping, [start]
        for end in start + step_ends(basic.periods[period : period + 1]):
            first = stepping.first or min(end - ends[-1], self._courant_step(flow, storage))
            more = transport_step_ends(ends[-1], end, first, stepping, basic.save_times)
            if more is None:
                raise RunError(
                    f"period {period + 1} needs more than the deck's {stepping.most_steps} "
                    "transport steps. Raise MXSTRN, or set DT0, in the BTN package"
                )
            ends += more
        return np.array(ends[1:])

    def _courant_step(self, flow: FlowField, storage: np.ndarray) -> float:
        if self.given.advection is None:
            return np.inf
        faces = self.faces
        through = np.zeros(faces.sizes.shape)
        for cell in (faces.first, faces.second):
            through[faces.axis, cell] += flow.across_faces.value / 2
        # MT3DMS leaves out the first cell along each axis.
        counted = faces.active & (faces.previous != np.arange(faces.cell_count))
        fastest = np.max(
            np.abs(through[counted]) / np.broadcast_to(storage, counted.shape)[counted], initial=0
        )
        return self.given.advection.courant / fastest if fastest else np.inf


def _slots(sources: Sources, kind: int, cells: np.ndarray) -> np.ndarray:
    """Where each boundary entry finds its concentration. Entries in one cell pair up in order."""
    waiting: dict[int, list[int]] = {}
    mine = sources.kinds == kind
    for cell, slot in zip(sources.cells[mine].tolist(), sources.slots[mine].tolist(), strict=True):
        waiting.setdefault(cell, []).append(slot)
    found = [waiting[cell].pop(0) if waiting.get(cell) else -1 for cell in cells.tolist()]
    return np.array(found, int)
