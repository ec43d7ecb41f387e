"""Read back what a run saved. A dry cell's head or concentration becomes NaN."""

from pathlib import Path

import numpy as np

from gwcv.decks.deck import Balance, Series
from gwcv.decks.mf6 import budgets, observations
from gwcv.decks.mf6.arrays import Arrays
from gwcv.decks.mf6.blocks import Package
from gwcv.decks.mf6.boundaries import COLUMNS
from gwcv.decks.mf6.saving import FLOWS, Saving, own_file
from gwcv.decks.mf6.simulation import Model
from gwcv.decks.output import read_grids
from gwcv.decks.quantities import BALANCE
from gwcv.decks.saving import among
from gwcv.decks.timing import TIME_TOLERANCE, first_reaching, period_ends, step_ends
from gwcv.errors import RunError

# Dry and inactive cells hold -1e30 and 1e30, and an observation of nothing 3e30.
_NO_VALUE = 1e29
# Their rates are given, and so hold over a step.
_SPECIFIED = ("WEL6", "RCH6", "SRC6")


class RunOutput:
    """A reader of the files that one run of MODFLOW 6 left in `folder`."""

    def __init__(self, saving: Saving, folder: Path) -> None:
        self.saving, self.folder = saving, folder
        self.deck, self.requests = saving.deck, saving.requests

    def series(self) -> dict[str, Series]:
        found = {v: self._of_cells(v) for v in self.deck.observed if v in self.requests}
        for name, package in self.saving.flows.items():
            cells = self.requests[name].cells
            times, flows = budgets.read_flows(self.folder / FLOWS, package.name, cells)
            self._check(FLOWS, name, times)
            found[name] = self._from_first_step(self.deck.flow, times, flows, package)
        for file, names in self.saving.tables.items():
            table = observations.read_table(self.folder, file, len(names))
            times = table[:, 0]
            for place, name in enumerate(names, 1):
                self._check(f"the output of {file}", name, times)
                column, values = self.saving.columns[name], table[:, [place]]
                # A plain boundary reports only flows, and has none in a period that omits it.
                values[np.abs(values) > _NO_VALUE] = 0 if column.owner.kind in COLUMNS else np.nan
                if name in self.saving.may_dry:
                    values[self._dry(column.cells, times)] = np.nan
                found[name] = self._from_first_step(column.model, times, values, column.owner)
        return found

    def balance(self) -> Balance:
        solutes = [v for v in self.deck.observed if v != "head" and v in self.requests]
        water, *tables = (self.folder / own_file(v, "csv") for v in ("head", *solutes))
        return budgets.read_balance(water, tables, float(self.requests[BALANCE].times.max()))

    def _of_cells(self, variable: str) -> Series:
        cells = self.requests[variable].cells
        series = self._saved(variable, cells)
        if variable != "head" and variable in self.saving.may_dry:
            series.values[self._dry(cells, series.times)] = np.nan
        return series

    def _saved(self, variable: str, cells: np.ndarray) -> Series:
        """Read a variable's saved values in these cells, beginning with its initial values."""
        deck, path = self.deck, self.folder / own_file(variable, "bin")
        times, values = read_grids(path, deck.grid.shape, cells, transport=False)
        self._check(path.name, variable, times)
        model = deck.observed[variable]
        # From the copy, whose initial plume may not be the deck's.
        file = model.package("IC6").file
        text = (self.folder / file).read_bytes().decode("latin-1")
        initial = Package(file, {**deck.texts, file: text}).block("GRIDDATA")
        values = np.vstack([Arrays(initial, deck.grid.shape)["STRT"].values[cells], values])
        values[np.abs(values) > _NO_VALUE] = np.nan
        if variable == "head":
            values[values <= deck.drying_level[cells]] = np.nan
        return Series(np.append(0.0, times), values, np.append(False, self._steady(model, times)))

    def _dry(self, cells: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Mark the dry cells as [time, cell], by the first heads saved at or after each time."""
        heads = self._saved("head", cells)
        # Before a steady period, the initial heads are only the solver's first guess.
        first = int(self.deck.periods[0].steady)
        return np.isnan(heads.values[first_reaching(heads.times, times).clip(first)])

    def _from_first_step(
        self, model: Model, times: np.ndarray, values: np.ndarray, owner: Package
    ) -> Series:
        """Of something with no value at time zero, so that the first step's holds."""
        holds = self._steady(model, times) | (owner.kind in _SPECIFIED)
        holds[0] = True
        return Series(
            np.append(0.0, times), np.vstack([values[0], values]), np.append(False, holds)
        )

    def _steady(self, model: Model, times: np.ndarray) -> np.ndarray:
        periods = self.deck.periods
        steady = np.array([period.steady and model is self.deck.flow for period in periods])
        return steady[first_reaching(period_ends(periods), times)]

    def _check(self, file: str, name: str, times: np.ndarray) -> None:
        deck = self.deck
        expected = step_ends(deck.periods)[self.saving.steps[name]]
        if deck.runs_in_stages and deck.model_of(name) is deck.flow:
            # That flow saves all of its own, longer steps.
            whole = len(times) and times[-1] >= expected[-1] * (1 - TIME_TOLERANCE)
        else:
            whole = len(times) and among(expected, times)
        if not whole:
            raise RunError(
                f"{file} lacks some of the times expected, which run to {expected[-1]:g}"
            )
