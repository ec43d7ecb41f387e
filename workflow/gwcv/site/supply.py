"""Watch a model for wells that dry, and for pumps that do not deliver what is asked of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gwcv.aquifer.outline import Outline
from gwcv.aquifer.properties import Properties
from gwcv.aquifer.quantities import HEAD, Quantity
from gwcv.aquifer.timing import TIME_TOLERANCE, first_reaching, period_ends, step_ends
from gwcv.monitoring.wells import Wells
from gwcv.simulators.probes import Probes
from gwcv.study.variables import VARIABLES

# These work out their own rates, and gwcv does not read what was asked of them.
_MULTI_NODE = ("MNW1", "MNW2", "MAW")
# Each watched step saves the whole grid, so a long run of a large one is watched at fewer steps.
_MOST_SAVED, _MOST_READ, _FEWEST_STEPS = 50_000_000, 2_000_000, 50
# A smaller shortfall, as a share of the rate, is the rounding in MODFLOW's budget file.
_LEAST_CUT = 1e-3


@dataclass(frozen=True)
class Supply:
    """The heads and rates of one run, as [time, well] or [time, pumped cell]. Rates are positive.

    `reference_head` is each well's head at the time from which drawdown is measured.
    `pump_dry` marks the cells that are dry while they are being pumped.
    """

    reference_head: np.ndarray
    head: np.ndarray
    pump_dry: np.ndarray
    asked: np.ndarray
    shortfall: np.ndarray


class SupplyWatch:
    """Probes of each well's head, and of each pumped cell's head and rate, at every step.

    `wells` numbers the wells that are watched. `packages` and `cells` name the pumped cells.
    """

    def __init__(
        self, model: Outline, wells: Wells, until: float, reference_time: float = 0.0
    ) -> None:
        self.model, self.wells = model, wells.simulated(model, VARIABLES["head"])
        pumps = dict(self._pumped_cells())
        self.packages = np.repeat(np.array(list(pumps), str), list(map(len, pumps.values())))
        self.cells = np.concatenate([np.zeros(0, int), *pumps.values()])
        self.times = self._watched_times(until)
        self.periods = first_reaching(period_ends(model.periods), self.times)
        self.probes = self._probes(wells, np.append(reference_time, self.times), list(pumps))

    @property
    def unchecked(self) -> list[str]:
        """The packages of wells whose rates could be cut without gwcv seeing it."""
        return [
            name
            for name, package in self.model.flow_packages.items()
            if package.kind in _MULTI_NODE or (package.kind == "WEL" and not self._is_read(name))
        ]

    def _is_read(self, package: str) -> bool:
        return f"pumping:{package}" in self.model.properties

    def _pumped_cells(self) -> Iterator[tuple[str, np.ndarray]]:
        """Yield each package's pumped cells, less the inactive and fixed that MODFLOW ignores."""
        model = self.model
        solved = (model.grid.active & ~model.fixed_head).ravel()
        for name in filter(self._is_read, model.flow_packages):
            rates = model.properties[f"pumping:{name}"]
            cells = np.unique(rates.cells[(rates.values != 0) & solved[rates.cells]])
            if len(cells):
                yield name, cells

    def _watched_times(self, until: float) -> np.ndarray:
        ends = step_ends(self.model.periods)
        ends = np.append(ends[(ends > 0) & (ends < until * (1 - TIME_TOLERANCE))], until)
        columns = len(self.wells) + 2 * len(self.cells) + 1
        most = max(min(_MOST_SAVED // self.model.grid.size, _MOST_READ // columns), _FEWEST_STEPS)
        return np.unique(ends[np.linspace(len(ends) - 1, 0, min(most, len(ends))).astype(int)])

    def _probes(self, wells: Wells, times: np.ndarray, packages: list[str]) -> Probes:
        """Return probes with, at each time, the wells' heads, the pumps' heads and their rates."""
        pumps = len(wells.names) + np.arange(len(self.cells))
        place = np.concatenate([self.wells, pumps, pumps])
        rates = [1 + packages.index(name) for name in self.packages]
        quantity = np.append(np.zeros(len(place) - len(pumps), int), np.array(rates, int))
        time = np.repeat(times, len(place))
        place, quantity = np.tile(place, len(times)), np.tile(quantity, len(times))
        names = (HEAD, *(Quantity("flow", name) for name in packages))
        first = np.zeros((len(pumps), wells.cells.shape[1]), bool)
        first[:, 0] = True
        return replace(
            Probes.in_cells(names, quantity, place, time),
            cells=np.vstack([wells.cells, np.broadcast_to(self.cells[:, None], first.shape)]),
            weights=np.vstack([wells.weights, first]),
            screened=np.vstack([wells.screened, first]),
        )

    def read(self, values: np.ndarray, properties: Properties) -> Supply:
        """Interpret the values at the probes, from a run of this model with these properties."""
        table = values.reshape(len(self.times) + 1, -1)
        edges = [len(self.wells), len(self.wells) + len(self.cells)]
        head, pump_head, delivered = np.split(table[1:], edges, axis=1)
        asked = self._asked(properties)
        shortfall = np.abs(asked) - np.sign(asked) * np.nan_to_num(delivered)
        shortfall[shortfall <= _LEAST_CUT * np.abs(asked)] = 0
        # Under Newton, water that is injected above the water table simply sinks to it.
        pump_dry = np.isnan(pump_head) & ((asked < 0) | (shortfall > 0))
        return Supply(table[0, : edges[0]], head, pump_dry, np.abs(asked), shortfall)

    def _asked(self, properties: Properties) -> np.ndarray:
        """Return the net rate that is asked of each pumped cell, by watched time."""
        by_period = np.zeros((len(self.model.periods), len(self.cells)))
        for name in np.unique(self.packages).tolist():
            own, columns = self.model.properties[f"pumping:{name}"], self.packages == name
            assert own.periods is not None and own.lasting is not None
            rates = properties.get(f"pumping:{name}", own.values) * own.multiplier
            watched = np.flatnonzero(np.isin(own.cells, self.cells[columns]))
            entry = np.repeat(watched, own.lasting[watched])
            period = own.periods[entry] + np.arange(len(entry)) - np.searchsorted(entry, entry)
            column = columns.argmax() + np.searchsorted(self.cells[columns], own.cells[entry])
            np.add.at(by_period, (period, column), rates[entry])
        return by_period[self.periods]
