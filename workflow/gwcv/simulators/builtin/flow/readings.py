"""Work out the readings of an aquifer's own gauges from a solved step."""

from collections.abc import Mapping

import numpy as np

from gwcv.aquifer.dual import Dual
from gwcv.aquifer.model import Aquifer
from gwcv.aquifer.readings import Reading
from gwcv.simulators.builtin.flow.model import SolvedStep


class StepReadings:
    """The readings at the end of one step of a `period`, which share the vectors that they sum."""

    def __init__(self, aquifer: Aquifer, step: SolvedStep, period: int) -> None:
        self._aquifer, self._step, self._period = aquifer, step, period
        self._vectors: dict[tuple[str, str], Mapping[str, Dual]] = {}

    def value(self, reading: Reading) -> Dual:
        """Return the reading as a vector of one value, which is NaN if it has none."""
        places = reading.places[self._period]
        if places is None or (reading.kind == "head" and self._step.dry[places].any()):
            return Dual(np.full(1, np.nan))
        key = reading.kind, reading.label
        if key not in self._vectors:
            self._vectors[key] = self._offered(reading)
        weights, total = np.full((1, len(places)), reading.factor), Dual(np.full(1, reading.offset))
        for name in reading.names or ("",):
            total += self._vectors[key][name][places].mapped(weights)
        return total

    def _offered(self, reading: Reading) -> Mapping[str, Dual]:
        """Return the vectors that such a reading may sum. Only a water body's have names."""
        step, label = self._step, reading.label
        if reading.kind == "body":
            return step.readings(label)
        if reading.kind == "head":
            return {"": step.head}
        if reading.kind == "crossing":
            return {"": step.equations.conductances.flows(step.head)}
        exchange = step.exchange(label)
        if settings := self._aquifer.fixed_heads.get(label):
            # These flows come in the order of their cells, and not of the entries.
            entries = np.searchsorted(exchange.cells, settings[self._period].cells)
            return {"": exchange.inflow[entries]}
        return {"": exchange.inflow}
