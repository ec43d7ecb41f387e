"""Run the built-in simulator on the nearest aquifer that it covers, for the real deck's rows."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from gwcv.aquifer.model import Aquifer
from gwcv.aquifer.properties import FlowPackage, Properties
from gwcv.aquifer.quantities import HEAD, Quantity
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
    for near in _closest_first(programs, properties, rows, run):
        labels = _reported_labels(programs.deck.aquifer, near, programs.deck.flow_packages)
        probes, known = _translated(programs.probes, near, labels)
        simulator, reports = BuiltinSimulator(near, probes), known[rows]
        model = Approximation(simulator, rows[reports], reports, probes.variable[rows])
        try:
            if model.reports.any():
                model.values(properties)
                return model
        except RunError:
            continue
    raise NotCovered("no built-in model is near this deck")


def _closest_first(
    programs: ProgramSimulator, properties: Properties, rows: np.ndarray, run: RealRun
) -> Iterator[Aquifer]:
    real, requests = programs.deck.aquifer, programs.probes.requests(rows)
    if all(name.kind == "output" for name in requests):
        return
    if not uncovered(real, {HEAD}):
        yield with_simpler_transport(real)
    until = max(request.times.max() for request in requests.values())
    try:
        survey = surveyed(programs, real, properties, until, run)
    except (RunError, InputError):
        return
    yield simplified(real, survey, properties, water_table=True)
    if (real.cells.thins | real.cells.converts).any():
        yield simplified(real, survey, properties, water_table=False)


def _reported_labels(
    real: Aquifer, near: Aquifer, packages: Mapping[str, FlowPackage]
) -> dict[str, str]:
    """Map each package whose flow the near aquifer can guide to its label there.

    A stand-in cannot guide a flow that it holds fixed, or nearly so. A package that shares a cell
    with another boundary of its type is also left to finite differences.
    """
    labels = {name: simpler_label(real, name) for name in packages}
    types, cells, found = {}, {name: package.cells for name, package in packages.items()}, {}
    for name, label in labels.items():
        periods = near.boundaries.get(label) or near.fixed_heads[label]
        types[name] = type(periods[0])
        if name in real.omitted_boundaries:
            cells[name] = np.concatenate([boundary.cells for boundary in periods])
    for name, package in packages.items():
        omitted = real.omitted_boundaries.get(name)
        alike = (other for other in packages if other != name and types[other] is types[name])
        is_shared = any(np.isin(cells[other], package.cells).any() for other in alike)
        if not (is_shared or (omitted and omitted.nature in ("well", "lake", "other"))):
            found[name] = labels[name]
    return found


def _translated(
    probes: Probes, near: Aquifer, labels: Mapping[str, str]
) -> tuple[Probes, np.ndarray]:
    """Return the probes in the near aquifer's labels and wet cells, and which it can report."""
    terms = probes.terms
    names = [_called(name, near, labels) for name in terms.names]
    kept = tuple(dict.fromkeys(filter(None, names)))
    quantity = np.array([kept.index(name) if name else -1 for name in names])[terms.quantity]
    summing = np.array([name.kind in ("flow", "removed") for name in terms.names])
    weights = probes.weights * near.cells.active[probes.cells]
    wet, whole = weights.sum(axis=1), probes.weights.sum(axis=1)
    # A dry cell hands its weight in a well to the rest, but a gauge is a plain sum.
    share = np.divide(whole, wet, out=np.zeros(len(wet)), where=wet > 0)
    share[terms.well[summing[terms.quantity]]] = 1
    known = (((quantity >= 0) & (wet[terms.well] > 0)) | (terms.sign == 0)).all(axis=1)
    terms = replace(terms, names=kept, quantity=quantity, sign=terms.sign * known[:, None])
    return replace(probes, weights=weights * share[:, None], terms=terms), known


def _called(quantity: Quantity, near: Aquifer, labels: Mapping[str, str]) -> Quantity | None:
    """Return the near aquifer's own form of a quantity, or None if it lacks it."""
    of_solute = quantity.kind in ("concentration", "removed")
    if quantity.kind == "output" or (of_solute and not near.transport):
        return None
    if not quantity.package:
        return quantity
    label = labels.get(quantity.package)
    return replace(quantity, package=label) if label else None
