"""Set up one species' balance of mass, afresh whenever the flow or the sources change."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gwcv.aquifer.dual import Dual, Duals, joined
from gwcv.aquifer.model import Aquifer
from gwcv.aquifer.properties import of_species
from gwcv.aquifer.transport import NO_SOURCES, SoluteSources, SourceCells
from gwcv.simulators.builtin.flow.field import Exchange, FlowField
from gwcv.simulators.builtin.numerics.balance import LinearBalance
from gwcv.simulators.builtin.numerics.pattern import Pattern
from gwcv.simulators.builtin.numerics.stencils import into_cells
from gwcv.simulators.builtin.transport import tvd
from gwcv.simulators.builtin.transport.seepage import Seepage
from gwcv.simulators.builtin.transport.stepwise import StepwiseBalance


@dataclass(frozen=True)
class Water:
    """All species share these terms in one flow field. `around` is given for the TVD scheme."""

    field: FlowField
    seepage: Seepage
    pattern: Pattern
    around: tvd.Neighbours | None

    @cached_property
    def advection_terms(self) -> list[Dual]:
        return tvd.face_terms(self.seepage, self.pattern)


class SpeciesBalance:
    """One species in one run. `state` is its concentration, which does not change in `held` cells.

    `storage` and `loss` are each cell's mass held, and lost in a unit of time, for a unit of
    concentration. `gain` is the mass that enters it in a unit of time.
    """

    def __init__(
        self, aquifer: Aquifer, number: int, properties: Duals, active: np.ndarray
    ) -> None:
        assert aquifer.transport
        self._medium, self._active = aquifer.transport, active
        self._species = self._medium.species[number]
        self._strength = properties.get(of_species("source", number), Dual(np.zeros(0)))
        plume = of_species("initial_plume", number)
        cells = aquifer.properties[plume].cells
        self.state = into_cells(properties[plume], cells, len(active)).where(active)
        self.held = ~active
        self._fix(self._species.starts_fixed)
        self._capacity, self._decay = self._reactions(properties, number)
        self._water: Water | None = None
        self._sources = SoluteSources()

    def _reactions(self, properties: Duals, number: int) -> tuple[Dual, Dual | None]:
        """Return the mass held, and that which decays, per unit of volume and of concentration."""
        sorption = properties.get(of_species("sorption", number))
        rate = properties.get(of_species("decay", number))
        capacity, decay = properties["porosity"], rate and rate * properties["porosity"]
        if sorption and self._medium.bulk_density is not None:
            sorbed = sorption * self._medium.bulk_density
            capacity += sorbed
            if rate and decay and self._species.decay:
                multiple, constant = self._species.decay.following(rate.value)
                decay += (rate * multiple + constant) * sorbed
        return capacity, decay

    def _fix(self, given: SourceCells) -> bool:
        """Set these cells' concentrations and hold them. Tell whether any was free until now."""
        if not len(given.cells):
            return False
        fixed, slots = np.zeros(len(self.held), bool), np.zeros(len(self.held), int)
        fixed[given.cells], slots[given.cells] = self._active[given.cells], given.slots
        was_free, self.held = bool((fixed & ~self.held).any()), self.held | fixed
        self.state = self.state * ~fixed + self._strength[slots] * fixed
        return was_free

    def enter(self, period: int, water: Water) -> None:
        """Take up a flow step's conditions, keeping whatever the last one's still serve."""
        before, sources = self._sources, self._species.sources[period]
        if sources is before and water is self._water:
            return
        stale = water is not self._water
        if sources is not before:
            stale |= self._fix(sources.fixed)
            old, new = before.left_behind, sources.left_behind
            stale |= not all(np.array_equal(old.get(b, ()), new.get(b, ())) for b in {*old, *new})
        self._water, self._sources = water, sources
        if stale:
            # The old matrix and its slopes are most of the memory, so let them go first.
            vars(self).pop("balance", None)
            self.storage = self._capacity * water.seepage.cells.volume
            self.loss = _water_leaving(water.field, sources, len(self.held))
            if self._decay:
                self.loss += self._decay * water.seepage.cells.volume
            self.balance = self._balance(water)
        self.gain = _mass_entering(water.field, sources, self._strength, len(self.held))

    def _balance(self, water: Water) -> LinearBalance:
        medium, seepage, pattern, held = self._medium, water.seepage, water.pattern, self.held
        carried = spreading = nothing = Dual(np.zeros(len(seepage.faces.links)))
        cross: list[Dual] = []
        if medium.spreading:
            spreading, *cross = seepage.dispersion(medium.spreading, self._species.diffusion)
        if medium.advection and not water.around:
            # A face's concentration is the mean plus a share of the drop.
            carried = seepage.flow
            if medium.advection.scheme == "upstream":
                spreading += carried * ((carried.value >= 0) - seepage.faces.first_share)
            elif seepage.cells.shift:
                spreading += carried * seepage.cells.shift
        explicit = Dual(np.zeros(0))
        if cross and medium.spreading and medium.spreading.lags_cross_terms:
            explicit = pattern.assemble([nothing, nothing, *cross], Dual(np.zeros(len(held))), held)
            cross = [nothing] * len(cross)
        implicit = pattern.assemble([carried, spreading, *cross], self.loss, held)
        terms = pattern, held, self.storage, implicit, explicit
        if water.around:
            per_storage = (self.storage.power(-1) * ~held)[pattern.order]
            advection = tvd.Ultimate(water.around, [*water.advection_terms, per_storage])
            return StepwiseBalance(*terms, advection)
        return LinearBalance(*terms) if pattern.complete else StepwiseBalance(*terms, None)


def _water_leaving(flow: FlowField, sources: SoluteSources, size: int) -> Dual:
    """Return the rate at which water takes each cell's own concentration out of it."""
    amounts, cells = [Dual(np.zeros(0))], [np.zeros(0, int)]
    for label, exchange in flow.exchanges.items():
        leaves = exchange.inflow.value < 0
        if label in sources.left_behind:
            leaves &= ~sources.left_behind[label]
        amounts.append(exchange.inflow[leaves] * -1.0)
        cells.append(exchange.cells[leaves])
    leaving = into_cells(joined(amounts), np.concatenate(cells), size)
    return leaving - flow.released if flow.released else leaving


def _mass_entering(flow: FlowField, sources: SoluteSources, strength: Dual, size: int) -> Dual:
    """Return the rate at which each cell gains mass. `strength` is the source property."""
    amounts, cells = [strength[sources.loaded.slots]], [sources.loaded.cells]
    for label, exchange in flow.exchanges.items():
        given = sources.inflows.get(label, NO_SOURCES)
        slots = _paired(given, exchange) if isinstance(given, SourceCells) else given
        enters = (exchange.inflow.value > 0) & (slots >= 0)
        if enters.any():
            amounts.append(exchange.inflow[enters] * strength[slots[enters]])
            cells.append(exchange.cells[enters])
    return into_cells(joined(amounts), np.concatenate(cells), size)


def _paired(sources: SourceCells, exchange: Exchange) -> np.ndarray:
    """Find the slot of each entry's concentration. Those that flow in one cell pair up in order."""
    waiting: dict[int, list[int]] = {}
    for cell, slot in zip(sources.cells.tolist(), sources.slots.tolist(), strict=True):
        waiting.setdefault(cell, []).append(slot)
    found = np.full(len(exchange.cells), -1)
    if waiting:
        flowing = np.flatnonzero(exchange.inflow.value)
        cells = exchange.cells[flowing].tolist()
        found[flowing] = [waiting[cell].pop(0) if waiting.get(cell) else -1 for cell in cells]
    return found
