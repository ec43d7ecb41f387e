"""The built-in simulator on a nearest deck, in the real deck's properties and rows."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from gwcv.aquifer.properties import Properties
from gwcv.aquifer.quantities import (
    HEAD,
    Quantity,
)
from gwcv.decks.deck import Deck
from gwcv.decks.mf2005.deck import Mf2005Deck
from gwcv.errors import InputError, RunError
from gwcv.simulators.builtin.coverage import uncovered
from gwcv.simulators.builtin.numerics.dual import Dual
from gwcv.simulators.builtin.simulator import BuiltinSimulator
from gwcv.simulators.nearest.deck import NearestDeck, nearest_mt3d
from gwcv.simulators.nearest.stresses import lacking
from gwcv.simulators.nearest.survey import surveyed
from gwcv.simulators.probes import Probes
from gwcv.simulators.programs.simulator import ProgramSimulator
from gwcv.simulators.protocol import NotCovered, RealRun, needed_run


def nearest_model(
    programs: ProgramSimulator, properties: Properties, rows: np.ndarray, run: RealRun
) -> "NearestModel":
    """The closest that runs at these properties. Raises NotCovered if none does."""
    for deck in _closest_first(programs, properties, rows, run):
        model = NearestModel(programs.deck, deck, programs.probes, rows)
        try:
            if model.reports.any():
                model.values(properties)
                return model
        except RunError:
            continue
    raise NotCovered("no built-in model is near this deck")


def _closest_first(
    programs: ProgramSimulator, properties: Properties, rows: np.ndarray, run: RealRun
) -> Iterator[Mf2005Deck]:
    real, requests = programs.deck, programs.probes.requests(rows)
    if all(name.kind == "output" for name in requests):
        return
    if isinstance(real, Mf2005Deck) and not uncovered(real, frozenset({HEAD})):
        deck = copy.copy(real)
        deck.properties, deck.transport = real.properties, nearest_mt3d(real.transport)
        yield deck
    until = max(request.times.max() for request in requests.values())
    try:
        survey = surveyed(programs, lacking(real), properties, until, run)
    except (RunError, InputError):
        return
    deck = NearestDeck(real, survey, properties, water_table=True)
    yield deck
    if deck.layers.convertible.any():
        yield NearestDeck(real, survey, properties, water_table=False)


class NearestModel:
    """`reports` says which of the rows it has values for; the others' are zero."""

    def __init__(self, real: Deck, deck: Mf2005Deck, probes: Probes, rows: np.ndarray) -> None:
        self._real, self._deck = real, deck
        self._carried = deck.carried if isinstance(deck, NearestDeck) else {}
        translated, known = self._translated(probes)
        self.reports, self.variables = known[rows], probes.variable[rows]
        self._rows = rows[self.reports]
        self._simulator = BuiltinSimulator(deck, translated)

    def values(self, properties: Properties) -> np.ndarray:
        found = np.zeros(len(self.reports))
        own = {name: dual.value for name, dual in self._own(properties, {}).items()}
        found[self.reports] = needed_run(self._simulator, own, self._rows, tries=1)
        return found

    def sensitivities(
        self, properties: Properties, directions: Mapping[str, np.ndarray]
    ) -> np.ndarray:
        found = np.zeros((len(self.reports), next(iter(directions.values())).shape[1]))
        own = self._own(properties, directions)
        if along := {name: dual.slope for name, dual in own.items() if dual.slope is not None}:
            values = {name: dual.value for name, dual in own.items()}
            found[self.reports] = self._simulator.sensitivities(values, along, self._rows)
        return found

    def _own(self, properties: Properties, directions: Mapping[str, np.ndarray]) -> dict[str, Dual]:
        real = {
            name: Dual(properties.get(name, own.values), directions.get(name))
            for name, own in self._real.properties.items()
        }
        same = {name: real[name] for name in self._deck.properties if name in real}
        return same | {name: carried.of(real) for name, carried in self._carried.items()}

    def _translated(self, probes: Probes) -> tuple[Probes, np.ndarray]:
        """The probes in this model's names and wet cells, and which of them it can report."""
        terms = probes.terms
        names = [self._called(name) for name in terms.names]
        kept = tuple(dict.fromkeys(filter(None, names)))
        quantity = np.array([kept.index(name) if name else -1 for name in names])[terms.quantity]
        summing = np.array([name.kind in ("flow", "removed") for name in terms.names])
        weights = probes.weights * self._deck.grid.active.flat[probes.cells]
        wet, whole = weights.sum(axis=1), probes.weights.sum(axis=1)
        # A dry cell hands its weight in a well to the rest, but a gauge is a plain sum.
        share = np.divide(whole, wet, out=np.zeros(len(wet)), where=wet > 0)
        share[terms.well[summing[terms.quantity]]] = 1
        known = (((quantity >= 0) & (wet[terms.well] > 0)) | (terms.sign == 0)).all(axis=1)
        terms = replace(terms, names=kept, quantity=quantity, sign=terms.sign * known[:, None])
        return replace(probes, weights=weights * share[:, None], terms=terms), known

    def _called(self, quantity: Quantity) -> Quantity | None:
        """Return this model's own form of a quantity, or None if it lacks it."""
        of_solute = quantity.kind in ("concentration", "removed")
        if quantity.kind == "output" or (of_solute and not self._deck.transport):
            return None
        if not quantity.package:
            return quantity
        return replace(quantity, package=own) if (own := self._package(quantity.package)) else None

    def _package(self, name: str) -> str:
        """Empty if its flow is fixed here but not in truth, or is mixed with another's."""
        packages = self._real.flow_packages
        if not isinstance(self._deck, NearestDeck):
            return name
        kinds = {n: package.kind for n, package in packages.items()}
        cells = {n: package.cells for n, package in packages.items()}
        for entries in (entries for entries in self._deck.packaged if entries.name):
            kinds[entries.name] = entries.kind
            if not isinstance(entries.columns[0], str):
                cells[entries.name] = entries.where.cells
        if name in lacking(self._real) and (kinds[name] == "WEL" or packages[name].kind == "LAK"):
            return ""
        others = (cells[n] for n in packages if n != name and kinds[n] == kinds[name])
        return (
            "" if any(np.isin(own, packages[name].cells).any() for own in others) else kinds[name]
        )
