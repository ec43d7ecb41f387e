"""Work out the readings of an aquifer's own gauges from a solved step."""

from collections.abc import Mapping

import numpy as np

from gwcv.aquifer.dual import Dual
from gwcv.aquifer.model import Aquifer
from gwcv.aquifer.readings import Reading
from gwcv.aquifer.streams import Stream
from gwcv.simulators.builtin.flow.model import SolvedStep
from gwcv.simulators.protocol import NotCovered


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
        if reading.names in (("stage",), ("depth",)):
            self._check_flowing(reading.label, places, self._vectors[key])
        weights, total = np.full((1, len(places)), reading.factor), Dual(np.full(1, reading.offset))
        for name in reading.names or ("",):
            total += self._vectors[key][name][places].mapped(weights)
        return total

    def _check_flowing(self, label: str, reaches: np.ndarray, found: Mapping[str, Dual]) -> None:
        """Refuse the level of a reach that runs empty, where programs stop at arbitrary depths."""
        stream = self._aquifer.boundaries[label][self._period]
        if isinstance(stream, Stream):
            loses = (found["depth"].value > 0) | (stream.reaches["runoff"] < 0)
            stops = (found["outflow"] + found["external outflow"]).value <= 0
            if len(empty := reaches[(loses & stops)[reaches]]):
                raise NotCovered(f"the stage is gauged in reach {empty[0] + 1}, which runs empty")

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
