"""March a species through time, and record either its concentrations or its budget of mass."""

import numpy as np

from gwcv.aquifer.dual import joined
from gwcv.aquifer.outputs import Request, Series
from gwcv.aquifer.timing import TIME_TOLERANCE, first_reaching, is_at
from gwcv.errors import RunError
from gwcv.execution.cores import Cores
from gwcv.simulators.builtin.transport.species import SpeciesBalance


class PlumeRecord:
    """A species' concentrations at the steps on either side of the requested times.

    The cells that are dry at time zero are those in `starts_dry`, or else those of the first step.
    """

    def __init__(
        self,
        species: SpeciesBalance,
        request: Request,
        starts_dry: np.ndarray | None,
        cores: Cores | None,
    ) -> None:
        self.species, self._request, self._cores = species, request, cores
        self._times, self._seen = [np.zeros(1)], [species.state[request.cells[None]]]
        self._latest, self._time = species.state, 0.0
        # The watched cells that were dry, by the end of each march.
        self._dry = {} if starts_dry is None else {0.0: starts_dry[request.cells]}

    def march(self, ends: np.ndarray) -> None:
        """Take the steps that have these ends, if any requested time is still to come."""
        species, request = self.species, self._request
        self._dry[float(ends[-1])] = species.dry[request.cells]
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
            species.state, species.gain, steps, request.cells, kept, reached.all(), self._cores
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
        found, times = joined(self._seen), np.concatenate(self._times)
        if not all(part is None or np.isfinite(part).all() for part in (found.value, found.slope)):
            raise RunError("the transport equations have no solution for these properties")
        if (dry := np.array(list(self._dry.values()))).any():
            dry = dry[first_reaching(np.array(list(self._dry)), times)]
            found *= np.where(dry, np.nan, 1.0)
        return Series(times, found.value, None, found.slope)


class MassBudget:
    """A species' mass in and out of the cells that are free to change, storage included."""

    def __init__(self, species: SpeciesBalance) -> None:
        self.species = species
        self._in = self._out = self._time = 0.0

    def march(self, ends: np.ndarray) -> None:
        """Take the steps that have these ends one by one, and add up each one's masses."""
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
