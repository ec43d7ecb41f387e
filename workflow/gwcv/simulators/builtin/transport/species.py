"""Set up one species' balance of mass, afresh whenever the flow or the sources change."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from gwcv.aquifer.dual import Dual, Duals, joined
from gwcv.aquifer.model import Aquifer
from gwcv.aquifer.properties import evaluated, of_species
from gwcv.aquifer.transport import SoluteSources, SourceCells
from gwcv.simulators.builtin.flow.field import Exchange, FlowField
from gwcv.simulators.builtin.numerics.balance import LinearBalance
from gwcv.simulators.builtin.numerics.stencils import into_cells
from gwcv.simulators.builtin.transport.settling import SettlingBalance

# A steady period, which only a guide has, keeps this share of the storage for cells without flow.
_STEADY_STORAGE = 1e-9


class Water(ABC):
    """The water in the cells during one flow field, which all the species share.

    `volume` is each cell's saturated volume. A `dry` cell has no concentration to report.
    """

    def __init__(self, field: FlowField, volume: Dual) -> None:
        self.field, self.volume = field, volume
        self.dry = np.zeros(len(volume.value), bool)

    def idle(self, leaving: np.ndarray) -> np.ndarray:
        """Mark the dry cells that pass no solute on, given the water `leaving` each with it."""
        return self.dry

    @abstractmethod
    def balance(self, species: "SpeciesBalance") -> LinearBalance | SettlingBalance:
        """Join advection and dispersion to the species' own storage and loss."""


@dataclass(frozen=True)
class FlowSpan:
    """The `ends` of some transport steps in one water. The first is in this `step` of a period."""

    period: int
    step: int
    water: Water
    ends: np.ndarray


class SpeciesBalance:
    """One species in one run. `state` is its concentration, which does not change in `held` cells.

    `storage` and `loss` are each cell's mass held, and lost in a unit of time, for a unit of
    concentration. `gain` is the mass that enters it in a unit of time.

    A cell is held if it is inactive, fixed or `idle`, which means dry with no water passing
    through. `were_idle` marks the cells that were idle in the flow field before.
    """

    def __init__(
        self, aquifer: Aquifer, number: int, properties: Duals, active: np.ndarray
    ) -> None:
        assert aquifer.transport
        self.medium, self._active, self._properties = aquifer.transport, active, properties
        self._species = self.medium.species[number]
        self.porosity, diffusion = properties["porosity"], self._species.diffusion
        self.diffusion = diffusion if diffusion is not None and diffusion.any() else None
        self._strength = properties.get(of_species("source", number), Dual(np.zeros(0)))
        plume = of_species("initial_plume", number)
        cells = aquifer.properties[plume].cells
        self.state = into_cells(properties[plume], cells, len(active)).where(active)
        self.held = self._fixed = ~active
        self.idle = self.were_idle = np.zeros(len(active), bool)
        self._fix(self._species.starts_fixed)
        self._sorbed, self._decay = self._reactions(number)
        self._capacity = (self.porosity + self._sorbed).where(active)
        self._water: Water | None = None
        self._sources, self._is_steady = SoluteSources(), False

    def _reactions(self, number: int) -> tuple[Dual, Dual | None]:
        """Return the mass sorbed and that which decays, per unit of volume and concentration."""
        sorption = self._properties.get(of_species("sorption", number))
        rate = self._properties.get(of_species("decay", number))
        sorbed, decay = Dual(np.zeros(len(self.held))), rate and rate * self.porosity
        if sorption and self.medium.bulk_density is not None:
            sorbed = (sorption * self.medium.bulk_density).where(self._active)
            if rate and decay and self._species.decay:
                multiple, constant = self._species.decay.following(rate.value)
                decay += (rate * multiple + constant) * sorbed
        return sorbed, decay and decay.where(self._active)

    def _fix(self, given: SourceCells) -> None:
        """Set these cells' concentrations and hold them."""
        if len(given.cells):
            fixed, slots = np.zeros(len(self.held), bool), np.zeros(len(self.held), int)
            fixed[given.cells], slots[given.cells] = self._active[given.cells], given.slots
            self._fixed = self._fixed | fixed
            self.state = self.state * ~fixed + self._strength[slots] * fixed

    def enter(self, span: FlowSpan) -> None:
        """Take up a span's conditions, keeping whatever the last one's still serve."""
        before, sources, water = self._sources, self._species.sources[span.period], span.water
        if span.step and sources.later:
            sources = sources.later[span.step - 1]
        was_steady, self._is_steady = self._is_steady, self.medium.periods[span.period].steady
        stale, size = water is not self._water or self._is_steady != was_steady, len(self.held)
        if sources is before and not stale:
            return
        if sources is not before:
            if sources.strengths is not None:
                self._strength = evaluated(sources.strengths, self._properties)
            if sources.frees:
                self._fixed = ~self._active
            self._fix(sources.fixed)
            old, new = before.left_behind, sources.left_behind
            stale |= not all(np.array_equal(old.get(b, ()), new.get(b, ())) for b in {*old, *new})
        self._water, self._sources, self.dry = water, sources, water.dry
        if stale:
            self._leaving = self.leaving(with_solute=True)
            self.were_idle, self.idle = self.idle, water.idle(self._leaving.value)
        held, self.held = self.held, self._fixed | self.idle
        released = water.field.released
        self.gain = _mass_entering(water.field, sources, self._strength, size)
        if released and self.medium.is_coupled:
            # The cell was larger by this water at the start of the step, and so were its solids.
            self.gain += released * (self._sorbed + 1.0) * self.state
        if stale or not np.array_equal(held, self.held):
            # The old matrix and its slopes are most of the memory, so let them go first.
            vars(self).pop("balance", None)
            self.storage, self.loss = self._capacity * water.volume, self._leaving
            if self._is_steady:
                self.storage *= _STEADY_STORAGE
            if released and not self.medium.is_coupled:
                self.loss -= released
            if self._decay:
                self.loss += self._decay * water.volume
            self.balance = water.balance(self)

    @property
    def loaded(self) -> np.ndarray:
        """The cells to which a source adds mass without water."""
        given = self._sources.loaded
        return given.cells[self._strength.value[given.slots] != 0]

    def leaving(self, with_solute: bool) -> Dual:
        """Return the water that leaves each cell through the boundaries, with solute or without."""
        assert self._water
        amounts, cells = [Dual(np.zeros(0))], [np.zeros(0, int)]
        for label, exchange in self._water.field.exchanges.items():
            is_pure = self._sources.left_behind.get(label, False)
            leaves = (exchange.inflow.value < 0) & (is_pure != with_solute)
            if leaves.any():
                amounts.append(exchange.inflow[leaves] * -1.0)
                cells.append(exchange.cells[leaves])
        return into_cells(joined(amounts), np.concatenate(cells), len(self.held))


def _mass_entering(flow: FlowField, sources: SoluteSources, strength: Dual, size: int) -> Dual:
    """Return the rate at which each cell gains mass. `strength` is the source property."""
    amounts, cells = [strength[sources.loaded.slots]], [sources.loaded.cells]
    for label, exchange in flow.exchanges.items():
        if (given := sources.inflows.get(label)) is None:
            continue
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
