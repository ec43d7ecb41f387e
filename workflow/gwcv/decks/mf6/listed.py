"""Translate the boundary packages of a MODFLOW 6 deck that have no unknowns of their own."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gwcv.aquifer import boundaries
from gwcv.aquifer.evaporation import EvaporationBoundary
from gwcv.aquifer.properties import Drawn, Values
from gwcv.decks.mf6.boundaries import BoundaryPackage, PeriodEntries
from gwcv.decks.mf6.input import Mf6Input
from gwcv.decks.mf6.series import PackageSeries
from gwcv.decks.packages import Translated
from gwcv.errors import InputError

_MULTIPLIER, _DRAIN_DEPTH, _WELL_RAMP = "AUXMULTNAME", "AUXDEPTHNAME", "AUTO_FLOW_REDUCE_AUXNAME"
# This share of a cell's thickness stands in for an AUTO_FLOW_REDUCE that is not positive.
_USUAL_RAMP = 0.1


@dataclass(frozen=True)
class _StepEntries:
    """A package's entries in one flow step.

    `columns` holds the deck's own values. An auxiliary column is under the option that names it.
    `drawn` gives the property, and the slots in it, of each column that a run may change.
    """

    deck: Mf6Input
    boundary: BoundaryPackage
    cells: np.ndarray
    columns: Mapping[str, np.ndarray]
    drawn: Mapping[str, Drawn]

    def values(self, name: str) -> Values:
        return self.drawn.get(name, self.columns[name])

    def multiplied(self, name: str) -> Values:
        values, factors = self.values(name), self.columns.get(_MULTIPLIER)
        if factors is None:
            return values
        return replace(values, scale=factors) if isinstance(values, Drawn) else values * factors

    @property
    def is_newton(self) -> bool:
        return "NEWTON" in self.deck.flow.options

    @property
    def sinks(self) -> bool:
        """Whether a stress leaves a dry cell. Under Newton, such a cell stays in the solution."""
        return not (self.is_newton or "FIXED_CELL" in self.boundary.package.options)


def _fixed_head(step: _StepEntries) -> boundaries.FixedHeadSetting:
    return boundaries.FixedHeadSetting(step.cells, step.multiplied("HEAD"))


def _well(step: _StepEntries) -> boundaries.WellBoundary:
    package, grid, cells = step.boundary.package, step.deck.grid, step.cells
    if "AUTO_FLOW_REDUCE" not in package.options:
        return boundaries.WellBoundary(cells, step.multiplied("Q"))
    bottom = grid.bottom.flat[cells]
    ramp = step.columns.get(_WELL_RAMP, package.real("OPTIONS", "AUTO_FLOW_REDUCE", 0.0))
    if "FLOW_REDUCTION_LENGTH" not in package.options:
        ramp = np.where(ramp > 0, np.minimum(ramp, 1), _USUAL_RAMP)
        ramp = ramp * (grid.top.flat[cells] - bottom)
    ramp = ramp * step.deck.can_dry.flat[cells]
    return boundaries.ReducedWellBoundary(cells, step.multiplied("Q"), bottom, ramp)


def _river(step: _StepEntries) -> boundaries.RiverBoundary:
    stage, conductance = step.values("STAGE"), step.multiplied("COND")
    return boundaries.RiverBoundary(step.cells, stage, conductance, step.columns["RBOT"])


def _general_head(step: _StepEntries) -> boundaries.GeneralHeadBoundary:
    return boundaries.GeneralHeadBoundary(step.cells, step.values("BHEAD"), step.multiplied("COND"))


def _drain(step: _StepEntries) -> boundaries.DrainBoundary:
    level, conductance = step.values("ELEV"), step.multiplied("COND")
    if (depth := step.columns.get(_DRAIN_DEPTH)) is None:
        return boundaries.DrainBoundary(step.cells, level, conductance)
    # A negative drainage depth starts the discharge below the drain.
    below = np.minimum(depth, 0)
    level = replace(level, plus=below) if isinstance(level, Drawn) else level + below
    return boundaries.GradualDrainBoundary(
        step.cells, level, conductance, np.abs(depth), is_smooth=step.is_newton
    )


def _recharge(step: _StepEntries) -> boundaries.RechargeBoundary:
    return boundaries.RechargeBoundary(step.cells, step.multiplied("RECHARGE"), sinks=step.sinks)


def _evaporation(step: _StepEntries) -> EvaporationBoundary:
    surface, rate, depth, *shares = (step.columns[name] for name in step.boundary.names)
    # The depths of the bends come first, then their rates, and last any rate at the surface.
    count = len(shares) // 2
    return EvaporationBoundary(
        step.cells,
        rate * step.columns.get(_MULTIPLIER, 1.0),
        surface,
        depth,
        tuple(zip(shares[:count], shares[count : 2 * count], strict=True)),
        shares[-1] if len(shares) % 2 else 1.0,
        sinks=step.sinks,
    )


_MAKERS: dict[str, Callable[[_StepEntries], Any]] = {
    "CHD6": _fixed_head,
    "WEL6": _well,
    "RIV6": _river,
    "DRN6": _drain,
    "GHB6": _general_head,
    "RCH6": _recharge,
    "EVT6": _evaporation,
}


def _flaws(step: _StepEntries) -> Iterator[str]:
    """Name whatever MODFLOW would reject in these entries, or would treat in another way."""
    deck, columns, cells = step.deck, step.columns, step.cells
    if not deck.grid.active.flat[cells].all():
        yield "entries in inactive cells"
    if step.boundary.names[3:] == ["SEGMENT 0"] and (columns["SEGMENT 0"] != 1).any():
        yield "a rate at the surface with only one segment"
    package = step.boundary.package
    if len(cells) > package.count("MAXBOUND", len(cells), least=0) > 0:
        yield "more entries than MAXBOUND"
    if "HEAD" in columns and len(np.unique(cells)) < len(cells):
        yield "cells that are fixed twice"
    if "NOCHECK" in deck.simulation.options:
        return
    factors = columns.get(_MULTIPLIER, 1.0)
    if "COND" in columns and (np.minimum(columns["COND"], factors) < 0).any():
        yield "negative conductances"
    if "RBOT" in columns and (columns["STAGE"] < columns["RBOT"]).any():
        yield "stages below the riverbed"
    for name in columns.keys() & {"HEAD", "BHEAD", "ELEV", "RBOT"}:
        level = columns[name] * (factors if name == "HEAD" else 1.0)
        level = level + np.minimum(columns.get(_DRAIN_DEPTH, 0.0), 0)
        if (deck.can_dry.flat[cells] & (level < deck.grid.bottom.flat[cells])).any():
            yield "levels below the bottom of their cell"


class ListedPackage:
    """One package as a boundary, or as a setting of fixed heads, in each of the `periods`.

    `omitted` names what those do not express. There are no periods if its values are unknown.
    """

    def __init__(self, deck: Mf6Input, boundary: BoundaryPackage) -> None:
        self._deck, self._boundary, package = deck, boundary, boundary.package
        self._series = PackageSeries(package, deck.periods)
        self._flaws: dict[str, None] = {}
        self.periods: list[Any] = []
        try:
            self.periods = self._translated()
        except InputError as problem:
            self._flaws = {f"input that gwcv cannot read ({str(problem).rstrip('.')})": None}
        self.omitted = [f"{flaw} in {package.name}" for flaw in self._flaws]

    def _translated(self) -> list[Any]:
        boundary, make = self._boundary, _MAKERS[self._boundary.package.kind]
        names = {name: name for name in boundary.names}
        for option in (_MULTIPLIER, _DRAIN_DEPTH, _WELL_RAMP):
            if column := boundary.named_auxiliary(option):
                names[option] = column
        starts, done = self._property_starts(set(names.values())), 0
        periods: list[Any] = []
        unchanging: PeriodEntries | None = None
        for period in range(len(self._deck.periods)):
            entries = boundary.by_period.get(period)
            is_repeat = entries is not None and entries is unchanging
            if is_repeat and not starts:
                periods.append(periods[-1])
                continue
            cells = entries.cells if entries else np.zeros(0, int)
            if not is_repeat:
                steps, follows_series = self._columns(entries, names, period)
                unchanging = None if follows_series else entries
                if not all(np.isfinite(column).all() for own in steps for column in own.values()):
                    self._flaws["values that are not given for the whole run"] = None
                    return []
            slots, done = np.arange(done, done + len(cells)), done + len(cells)
            drawn = {column: Drawn(name, start + slots) for column, (name, start) in starts.items()}
            given = [_StepEntries(self._deck, boundary, cells, own, drawn) for own in steps]
            if not is_repeat:
                self._flaws |= dict.fromkeys(flaw for step in given for flaw in _flaws(step))
            first, *later = map(make, given)
            periods.append(replace(first, later=tuple(later)))
        return periods

    def _property_starts(self, needed: set[str]) -> dict[str, tuple[str, int]]:
        """Return the property that each changeable column follows, and its first slot there."""
        deck, found = self._deck, {}
        for name in deck.stresses.keys() & deck.properties.keys():
            stress = deck.stresses[name]
            for (owner, column), part in zip(stress.columns, stress.placed_parts(), strict=True):
                if owner is self._boundary and name not in deck.sources:
                    found[column] = name, part[2]
                elif owner is self._boundary and column in needed:
                    self._flaws["a concentration that also scales the flow"] = None
        return found

    def _columns(
        self, entries: PeriodEntries | None, names: Mapping[str, str], period: int
    ) -> tuple[list[dict[str, np.ndarray]], bool]:
        """Return the columns in each step of a period, and whether any follows a time series.

        If all its steps are alike, only the first is returned.
        """
        if entries is None:
            return [dict.fromkeys(names, np.zeros(0))], False
        if len(entries.cells) and entries.unreliable.intersection(names.values()):
            self._flaws["arrays that are not repeated in every period block"] = None
        constant, tables = {}, {}
        for key, name in names.items():
            if (values := entries.column(name)) is None:
                tables[key] = entries.by_step(name, self._series, period)
            else:
                constant[key] = values
        if any(key.startswith("SEGMENT") for key in tables):
            # MODFLOW 6.8 misplaces these, and may crash.
            self._flaws["segments that follow a time series"] = None
        changes = any((table != table[0]).any() for table in tables.values())
        steps = range(len(self._series.steps(period)) if changes else 1)
        return [constant | {key: t[n] for key, t in tables.items()} for n in steps], bool(tables)


def _listed(deck: Mf6Input, *kinds: str) -> dict[str, ListedPackage]:
    return {
        package.name: ListedPackage(deck, deck.boundaries[deck.flow.name, package.name])
        for package in deck.flow.having(*kinds)
    }


def translated_fixed_heads(deck: Mf6Input) -> dict[str, ListedPackage]:
    """Translate each CHD package, by its label."""
    return _listed(deck, "CHD6")


def translated_packages(deck: Mf6Input) -> dict[str, Translated]:
    """Translate the wells, rivers, drains, general heads, recharge and evaporation, by label."""
    found = _listed(deck, *_MAKERS.keys() - {"CHD6"})
    return {label: Translated(own.periods, own.omitted) for label, own in found.items()}
