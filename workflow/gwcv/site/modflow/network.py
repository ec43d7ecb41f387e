"""Turn variables at wells and gauges into probes of any deck on the study's grid."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gwcv.aquifer.quantities import HEAD, Quantity
from gwcv.decks.deck import Deck
from gwcv.monitoring.units import ModelUnits
from gwcv.monitoring.wells import Wells
from gwcv.simulators.probes import Probes, Terms
from gwcv.site.map import SiteMap
from gwcv.site.modflow.gauges import gauged
from gwcv.study.schema import Study
from gwcv.study.variables import Variable

Rows = tuple[np.ndarray, np.ndarray, np.ndarray]


def at_every_time(wells: Mapping[Variable, np.ndarray], times: np.ndarray) -> Rows:
    """Return the variable, well and time of a row for each variable's wells at each time."""
    parts = [np.meshgrid(name, numbers, times, indexing="ij") for name, numbers in wells.items()]
    variable, well, time = (np.concatenate(part, axis=None) for part in zip(*parts, strict=True))
    return variable, well, time


@dataclass(frozen=True)
class Network:
    """A study's wells, gauges and differences, on its map."""

    study: Study
    map: SiteMap
    wells: Wells
    units: ModelUnits

    def curves(self, deck: Deck, variables: Sequence[Variable], times: np.ndarray) -> Rows:
        """Return the variable, well and time of every value on the curves."""
        return at_every_time({v: self.wells.simulated(deck, v) for v in variables}, times)

    def probes(self, deck: Deck, rows: Rows, required: int = 0) -> Probes:
        """Return the probes of these rows in a deck. The first `required` rows are samples."""
        (variable, well, time), study, wells = rows, self.study, self.wells
        names: dict[Quantity, int] = {}
        shape = len(time), 2
        quantity, sign = np.zeros(shape, np.int16), np.tile([1.0, 0.0], (len(time), 1))
        places, times = (np.column_stack([column, column]) for column in (well, time))
        for name in map(study.variables.__getitem__, np.unique(variable)):
            mine = variable == name
            if not all(n in wells.features for n in wells.simulated(deck, name)):
                quantity[mine] = names.setdefault(self.map.field_of(name), len(names))
            if name in ("drawdown", "head_change"):
                times[mine, 1] = self.map.reference_time
                sign[mine] = (1, -1) if name == "head_change" else (-1, 1)
        numbers, groups = list(wells.features), {}
        for n, gauge in zip(numbers, study.gauges, strict=False):
            source, groups[n] = gauged(gauge, deck, self.map.grid)
            for name in map(study.variables.__getitem__, wells.features[n]):
                mine = (well == n) & (variable == name)
                if source is None:
                    sign[mine, 0] = 0
                    continue
                called, size = source, 1.0
                if name.dimension == "mass":
                    called = Quantity("removed", source.package, self.map.field_of(name).species)
                    size = self.units.kilograms or 1.0
                elif gauge.positive == "out":
                    size = -1.0
                quantity[mine] = names.setdefault(called, len(names))
                sign[mine, 0] = size if len(groups[n]) else 0
        for n, pair in zip(numbers[len(study.gauges) :], study.differences, strict=True):
            key, mine = f'Difference "{pair.name}"', well == n
            quantity[mine], sign[mine] = names.setdefault(HEAD, len(names)), (1, -1)
            places[mine] = wells.number(pair.well, key), wells.number(pair.minus, key)
        used = slice(2 if sign[:, 1].any() else 1)
        terms = Terms(tuple(names), *(a[:, used] for a in (quantity, places, times, sign)))
        cells, weights, screened = _with_groups(wells, groups)
        return Probes(*rows, wells.names, cells, weights, required, terms, screened)


def _with_groups(wells: Wells, groups: Mapping[int, np.ndarray]) -> tuple[np.ndarray, ...]:
    """Return the wells' cells, weights and screened cells, with a gauge's own cells in its row."""
    width = max([wells.cells.shape[1], *map(len, groups.values())])
    more = (0, 0), (0, width - wells.cells.shape[1])
    cells, weights = np.pad(wells.cells, more, "edge"), np.pad(wells.weights, more)
    screened = np.pad(wells.screened, more)
    for n, group in groups.items():
        if len(group):
            cells[n] = np.pad(group, (0, width - len(group)), "edge")
            weights[n] = screened[n] = np.arange(width) < len(group)
    return cells, weights, screened
