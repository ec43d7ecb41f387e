"""One species through a run: its balance of mass, and what is kept of its concentrations."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gwcv.aquifer.outputs import Request, Series
from gwcv.aquifer.properties import of_species
from gwcv.aquifer.timing import TIME_TOLERANCE, first_reaching, is_at
from gwcv.decks.mt3d.model import Mt3dModel
from gwcv.decks.mt3d.sources import Sources
from gwcv.simulators.builtin.flow.field import FlowField
from gwcv.simulators.builtin.numerics.balance import LinearBalance
from gwcv.simulators.builtin.numerics.dual import Dual, joined
from gwcv.simulators.builtin.numerics.pattern import Pattern
from gwcv.simulators.builtin.transport import mixing, tvd
from gwcv.simulators.builtin.transport.medium import Medium
from gwcv.simulators.builtin.transport.stepwise import StepwiseBalance


@dataclass(frozen=True)
class Water:
    """What the species share in one flow field. `around` is given for the TVD scheme."""

    field: FlowField
    medium: Medium
    pattern: Pattern
    around: tvd.Neighbours | None

    @cached_property
    def advection_terms(self) -> list[Dual]:
        return tvd.face_terms(self.medium, self.pattern)


class Species:
    """Per unit of volume and concentration, `capacity` is the mass held and `decay` that lost."""

    def __init__(
        self, given: Mt3dModel, number: int, properties: Mapping[str, Dual], active: np.ndarray
    ) -> None:
        self.given, self.number = given, number
        own = {
            kind: properties[name]
            for kind in ("source", "initial_plume", "sorption", "decay")
            if (name := of_species(kind, number)) in properties
        }
        self._strength = own.get("source", Dual(np.zeros(0)))
        size, listed = len(active), len(self._strength.value) - len(given.fixed_cells)
        starting = [
            own["initial_plume"],
            self._strength[listed + np.arange(len(given.fixed_cells))],
        ]
        slots, cells = np.full(size, -1), np.append(given.free_cells, given.fixed_cells)
        slots[cells] = np.where(active[cells], np.arange(len(cells)), -1)
        self.state = joined([*starting, Dual(np.zeros(1))])[slots]
        self.held = (given.basic.status.ravel() < 0) | ~active
        self._active = active
        self._capacity, self._decay = self._reactions(properties["porosity"], own)
        self._water: Water | None = None
        self._sources: Sources | None = None

    def _reactions(self, porosity: Dual, own: Mapping[str, Dual]) -> tuple[Dual, Dual | None]:
        reactions, rate = self.given.reactions, own.get("decay")
        capacity, decay = porosity, rate and rate * porosity
        if reactions and "sorption" in own:
            sorbed = own["sorption"] * reactions.by_cell("bulk density")
            capacity += sorbed
            if rate and decay:
                multiple, constant = reactions.sorbed_decay(self.number, rate.value)
                decay += (rate * multiple + constant) * sorbed
        return capacity, decay

    def enter(self, period: int, water: Water) -> None:
        """Take up a flow step's conditions, keeping whatever the last one's still serve."""
        before, sources = self._sources, self.given.mixing.periods[self.number][period]
        if sources is before and water is self._water:
            return
        stale = water is not self._water or sources.evaporation is not (
            before and before.evaporation
        )
        if sources is not before and sources.fixing.any():
            # Once fixed, a cell stays so even if later periods leave it out.
            slots = np.full(len(self.held), -1)
            slots[sources.cells[sources.fixing]] = sources.slots[sources.fixing]
            fixed = (slots >= 0) & self._active
            stale |= bool((fixed & ~self.held).any())
            self.held = self.held | fixed
            self.state = self.state * ~fixed + self._strength[slots] * fixed
        self._water, self._sources = water, sources
        if stale:
            # The old matrix and its slopes are most of the memory, so let them go first.
            vars(self).pop("balance", None)
            self.storage = self._capacity * water.medium.cells.volume
            self.loss = mixing.water_leaving(water.field, sources, len(self.held))
            if self._decay:
                self.loss += self._decay * water.medium.cells.volume
            self.balance = self._balance(water)
        self.gain = mixing.mass_entering(water.field, sources, self._strength, len(self.held))

    def _balance(self, water: Water) -> LinearBalance:
        given, medium, pattern, held = self.given, water.medium, water.pattern, self.held
        carried = spreading = nothing = Dual(np.zeros(medium.faces.count))
        cross: list[Dual] = []
        if given.dispersion:
            spreading, *cross = medium.dispersion(given.dispersion, self.number)
        if given.advection and not water.around:
            # A face's concentration is the mean plus a share of the drop.
            carried = medium.flow
            if given.advection.scheme == "upstream":
                spreading += carried * ((carried.value >= 0) - medium.faces.first_share)
            elif medium.cells.shift:
                spreading += carried * medium.cells.shift
        explicit = None
        # Outer iterations bring lagged cross terms to the implicit solution.
        if cross and not given.solver.implicit_cross_terms and given.solver.outer_iterations == 1:
            explicit = pattern.assemble([nothing, nothing, *cross], Dual(np.zeros(len(held))), held)
            cross = [nothing] * len(cross)
        implicit = pattern.assemble([carried, spreading, *cross], self.loss, held)
        advection = None
        if water.around:
            per_storage = (self.storage.power(-1) * ~held)[pattern.order]
            advection = tvd.Ultimate(water.around, [*water.advection_terms, per_storage])
        if advection or not pattern.complete:
            return StepwiseBalance(pattern, held, self.storage, implicit, explicit, advection)
        return LinearBalance(pattern, held, self.storage, implicit, explicit)


class Record:
    """A species' concentrations at the steps on either side of the requested times."""

    def __init__(self, species: Species, request: Request) -> None:
        self.species, self._request = species, request
        self._times, self._seen = [np.zeros(1)], [species.state[request.cells[None]]]
        self._latest, self._time = species.state, 0.0

    def march(self, ends: np.ndarray) -> None:
        species, request = self.species, self._request
        times = request.times[request.times * (1 - TIME_TOLERANCE) > self._time]
        if not len(times):
            return
        reached = times * (1 - TIME_TOLERANCE) <= ends[-1]
        times = times[reached]
        after, steps = first_reaching(ends, times), np.diff(ends, prepend=self._time)
        before = after[(times < ends[after]) & ~is_at(times, ends[after], steps[after])] - 1
        kept = (
            np.arange(len(ends)) if request.every_step else np.union1d(after, before[before >= 0])
        )
        if (before < 0).any() and self._times[-1][-1] < self._time:
            self._times.append(np.array([self._time]))
            self._seen.append(self._latest[request.cells[None]])
        species.state, seen = species.balance.march(
            species.state, species.gain, steps, request.cells, kept, final=bool(reached.all())
        )
        self._latest, self._time = species.state, float(ends[-1])
        if len(kept):
            self._times.append(ends[kept])
            self._seen.append(seen)

    @property
    def series(self) -> Series:
        if len(self._times) == 1:
            # Only time zero was asked for, and a series has a step.
            self._times, self._seen = [*self._times, np.ones(1)], self._seen * 2
        found = joined(self._seen)
        return Series(np.concatenate(self._times), found.value, None, found.slope)


class MassBudget:
    """A species' mass in and out of the cells that are free to change, storage included."""

    def __init__(self, species: Species) -> None:
        self.species = species
        self._in = self._out = self._time = 0.0

    def march(self, ends: np.ndarray) -> None:
        species, balance, free = self.species, self.species.balance, ~self.species.held
        storage, gain = species.storage.value * free, species.gain.value * free
        for length in np.diff(ends, prepend=self._time):
            old = species.state.value
            species.state, _ = balance.march(
                species.state, species.gain, length[None], ends[:0].astype(int)
            )
            new, carried = species.state.value, balance.advected(old, length)
            lost = species.loss.value * new * free
            # Flows between free cells cancel, which leaves what the fixed cells give.
            given = storage * (carried - old) + (lost - balance.outflow(carried, new)) * length
            terms = np.hstack([storage * (old - new), gain * length, -lost * length, given.sum()])
            self._in += terms[terms > 0].sum()
            self._out -= terms[terms < 0].sum()
        self._time = float(ends[-1])

    @property
    def error(self) -> float:
        total = self._in + self._out
        return float(2 * (self._in - self._out) / total) if total else 0.0
