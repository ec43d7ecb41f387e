"""Read back what a run saved. A dry cell's head or concentration becomes NaN."""

from pathlib import Path

import numpy as np

from gwcv.aquifer.outputs import Budget, Series
from gwcv.aquifer.quantities import BUDGET, HEAD, Quantity
from gwcv.aquifer.saving import among
from gwcv.aquifer.timing import TIME_TOLERANCE, first_reaching, period_ends, step_ends
from gwcv.decks.mf6 import budgets, observations
from gwcv.decks.mf6.arrays import Arrays
from gwcv.decks.mf6.blocks import Package
from gwcv.decks.mf6.boundaries import COLUMNS
from gwcv.decks.mf6.saving import FLOWS, Saving, own_file
from gwcv.decks.mf6.simulation import Mf6Model
from gwcv.decks.text.output import read_grids
from gwcv.errors import RunError

# Dry and inactive cells hold -1e30 and 1e30, and an observation of nothing 3e30.
_NO_VALUE = 1e29
# These packages' rates are given, so each holds over a whole step.
_SPECIFIED_RATES = ("WEL6", "RCH6", "SRC6")


class RunOutput:
    """A reader of the files that one run of MODFLOW 6 left in `folder`."""

    def __init__(self, saving: Saving, folder: Path) -> None:
        self.saving, self.folder = saving, folder
        self.deck, self.requests = saving.deck, saving.requests

    def series(self) -> dict[Quantity, Series]:
        """Read the series of every quantity that was requested, but for the budget."""
        found = {v: self._of_cells(v) for v in self.deck.observed if v in self.requests}
        for quantity, package in self.saving.flows.items():
            cells = self.requests[quantity].cells
            times, flows = budgets.read_flows(self.folder / FLOWS, package.name, cells)
            self._check_times(FLOWS, quantity, times)
            found[quantity] = self._from_first_step(self.deck.flow, times, flows, package)
        for file, quantities in self.saving.tables.items():
            table = observations.read_table(self.folder, file, len(quantities))
            times = table[:, 0]
            for place, quantity in enumerate(quantities, 1):
                self._check_times(f"the output of {file}", quantity, times)
                column, values = self.saving.columns[quantity], table[:, [place]]
                # A plain boundary reports only flows, and has none in a period that omits it.
                values[np.abs(values) > _NO_VALUE] = 0 if column.owner.kind in COLUMNS else np.nan
                if quantity in self.saving.may_dry:
                    values[self._dry(column.cells, times)] = np.nan
                found[quantity] = self._from_first_step(column.model, times, values, column.owner)
        return found

    def budget(self) -> Budget:
        """Read the whole model's budget, up to the time that was requested."""
        solutes = [v for v in self.deck.observed if v != HEAD and v in self.requests]
        water, *tables = (self.folder / own_file(v, "csv") for v in (HEAD, *solutes))
        return budgets.read_budget(water, tables, float(self.requests[BUDGET].times.max()))

    def _of_cells(self, quantity: Quantity) -> Series:
        cells = self.requests[quantity].cells
        series = self._saved(quantity, cells)
        if quantity != HEAD and quantity in self.saving.may_dry:
            series.values[self._dry(cells, series.times)] = np.nan
        return series

    def _saved(self, quantity: Quantity, cells: np.ndarray) -> Series:
        """Read a quantity's saved values in these cells, beginning with its initial values."""
        deck, path = self.deck, self.folder / own_file(quantity, "bin")
        times, values = read_grids(path, deck.grid.shape, cells, transport=False)
        self._check_times(path.name, quantity, times)
        model = deck.observed[quantity]
        # The initial values come from the copy, whose plume may not be the deck's.
        file = model.package("IC6").file
        text = (self.folder / file).read_bytes().decode("latin-1")
        initial = Package(file, {**deck.texts, file: text}).block("GRIDDATA")
        values = np.vstack([Arrays(initial, deck.grid.shape)["STRT"].values[cells], values])
        values[np.abs(values) > _NO_VALUE] = np.nan
        if quantity == HEAD:
            values[deck.can_dry.flat[cells] & (values <= deck.grid.bottom.flat[cells])] = np.nan
        return Series(np.append(0.0, times), values, np.append(False, self._steady(model, times)))

    def _dry(self, cells: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Mark the dry cells as [time, cell], by the first heads saved at or after each time."""
        heads = self._saved(HEAD, cells)
        # Before a steady period, the initial heads are only the solver's first guess.
        first = int(self.deck.periods[0].steady)
        return np.isnan(heads.values[first_reaching(heads.times, times).clip(first)])

    def _from_first_step(
        self, model: Mf6Model, times: np.ndarray, values: np.ndarray, owner: Package
    ) -> Series:
        """Make a series of values that have none at time zero, where the first step's then hold."""
        holds = self._steady(model, times) | (owner.kind in _SPECIFIED_RATES)
        holds[0] = True
        return Series(
            np.append(0.0, times), np.vstack([values[0], values]), np.append(False, holds)
        )

    def _steady(self, model: Mf6Model, times: np.ndarray) -> np.ndarray:
        periods = self.deck.periods
        steady = np.array([period.steady and model is self.deck.flow for period in periods])
        return steady[first_reaching(period_ends(periods), times)]

    def _check_times(self, file: str, quantity: Quantity, times: np.ndarray) -> None:
        """Raise RunError unless the file's times cover the steps that were to be saved."""
        deck = self.deck
        expected = step_ends(deck.periods)[self.saving.steps[quantity]]
        if deck.runs_in_stages and deck.model_of(quantity) is deck.flow:
            # The flow stage takes longer steps of its own, and saves them all.
            whole = len(times) and times[-1] >= expected[-1] * (1 - TIME_TOLERANCE)
        else:
            whole = len(times) and among(expected, times)
        if not whole:
            raise RunError(
                f"{file} lacks some of the times expected, which run to {expected[-1]:g}"
            )
