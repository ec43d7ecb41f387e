"""Run the built-in simulator on the nearest aquifer that it covers, for the real deck's rows."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from gwcv.aquifer.boundaries import WaterBody
from gwcv.aquifer.model import Aquifer
from gwcv.aquifer.pools import Pools
from gwcv.aquifer.properties import FlowPackage, Properties
from gwcv.aquifer.quantities import HEAD, Quantity
from gwcv.aquifer.readings import Reading
from gwcv.decks.packages import omitted_boundaries
from gwcv.errors import InputError, RunError
from gwcv.simulators.builtin.coverage import uncovered
from gwcv.simulators.builtin.simulator import BuiltinSimulator
from gwcv.simulators.nearest.boundaries import simpler_label
from gwcv.simulators.nearest.simplifying import simplified
from gwcv.simulators.nearest.survey import surveyed
from gwcv.simulators.nearest.transport import with_simpler_transport
from gwcv.simulators.probes import Probes
from gwcv.simulators.programs.simulator import ProgramSimulator
from gwcv.simulators.protocol import Approximation, NotCovered, RealRun


def nearest_model(
    programs: ProgramSimulator, properties: Properties, rows: np.ndarray, run: RealRun
) -> Approximation:
    """Return the closest model that runs at these properties. Raise NotCovered if none does."""
    # A deck may hold input that only the real programs can read, and a survey may fail.
    with suppress(InputError, RunError):
        for n, (real, near) in enumerate(_closest_first(programs, properties, rows, run)):
            probes, known = _translated(programs.probes, real, near)
            simulator, reports = BuiltinSimulator(near, probes), known[rows]
            is_exact = not (n or uncovered(programs.deck.aquifer, programs.probes.quantities))
            model = Approximation(
                simulator, rows[reports], reports, probes.variable[rows], is_exact
            )
            with suppress(RunError):
                if model.reports.any():
                    model.values(properties)
                    return model
    raise NotCovered("no built-in model is near this deck")


def _closest_first(
    programs: ProgramSimulator, properties: Properties, rows: np.ndarray, run: RealRun
) -> Iterator[tuple[Aquifer, Aquifer]]:
    """Yield each near aquifer, after the one that it was made from, which says what is omitted."""
    real, requests = programs.deck.aquifer, programs.probes.requests(rows)
    if all(name.kind == "output" and name not in real.readings for name in requests):
        return
    if not uncovered(real, {HEAD}):
        yield real, with_simpler_transport(real)
    until = max(request.times.max() for request in requests.values())
    # A lake that runs dry, say, stops the built-in simulator, and then needs a stand-in too.
    packages = programs.deck.flow_packages
    with_streams = _omitting(Pools, real, packages)
    for source in dict.fromkeys([real, with_streams, _omitting(WaterBody, with_streams, packages)]):
        survey = surveyed(programs, source, properties, until, run)
        for near in simplified(source, survey, properties):
            yield source, near


def _omitting(kind: type, aquifer: Aquifer, packages: Mapping[str, FlowPackage]) -> Aquifer:
    kept = {n: own for n, own in aquifer.boundaries.items() if not isinstance(own[0], kind)}
    if len(kept) == len(aquifer.boundaries):
        return aquifer
    bodies = omitted_boundaries(packages, packages.keys() - (aquifer.boundaries.keys() - kept))
    omitted = {**aquifer.omitted_boundaries, **bodies}
    return replace(aquifer, boundaries=kept, omitted_boundaries=omitted)


def _translated(probes: Probes, real: Aquifer, near: Aquifer) -> tuple[Probes, np.ndarray]:
    """Return the probes in the near aquifer's labels and wet cells, and which it can report."""
    terms = probes.terms
    names = [_called(name, real, near) for name in terms.names]
    kept = tuple(dict.fromkeys(filter(None, names)))
    quantity = np.array([kept.index(name) if name else -1 for name in names])[terms.quantity]
    summing = np.array([name.kind in ("flow", "removed") for name in terms.names])
    counted = near.cells.active[probes.cells]
    # An observation column's cells only hold its place.
    counted[terms.well[np.array([n.kind == "output" for n in terms.names])[terms.quantity]]] = True
    weights = probes.weights * counted
    wet, whole = weights.sum(axis=1), probes.weights.sum(axis=1)
    # A dry cell hands its weight in a well to the rest, but a gauge is a plain sum.
    share = np.divide(whole, wet, out=np.zeros(len(wet)), where=wet > 0)
    share[terms.well[summing[terms.quantity]]] = 1
    known = (((quantity >= 0) & (wet[terms.well] > 0)) | (terms.sign == 0)).all(axis=1)
    terms = replace(terms, names=kept, quantity=quantity, sign=terms.sign * known[:, None])
    return replace(probes, weights=weights * share[:, None], terms=terms), known


def _called(quantity: Quantity, real: Aquifer, near: Aquifer) -> Quantity | None:
    """Return the near aquifer's own form of a quantity, or None if it cannot guide it."""
    if quantity.kind == "output":
        return quantity if _can_read(real.readings.get(quantity), real, near) else None
    species = len(near.transport.species) if near.transport else 0
    if quantity.kind in ("concentration", "removed") and quantity.species >= species:
        return None
    if not quantity.package:
        return quantity
    # A stand-in cannot guide a flow that it holds fixed, or nearly so.
    omitted = real.omitted_boundaries.get(quantity.package)
    if omitted and omitted.nature in ("well", "lake", "other"):
        return None
    label = simpler_label(real, quantity.package)
    is_there = label in near.boundaries or label in near.fixed_heads
    return replace(quantity, package=label) if is_there else None


def _can_read(reading: Reading | None, real: Aquifer, near: Aquifer) -> bool:
    """Tell whether the places that a reading counts are the same in the near aquifer."""
    if reading is None:
        return False
    if reading.kind == "head":
        return all(cells is None or near.cells.active[cells].all() for cells in reading.places)
    if reading.kind == "crossing":
        return len(near.connections) == len(real.connections)
    return reading.label in real.boundaries or reading.label in real.fixed_heads
