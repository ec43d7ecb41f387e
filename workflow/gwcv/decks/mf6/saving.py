"""Make a run save what is needed and nothing else, and read it back."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gwcv.decks.deck import Balance, Request, Series
from gwcv.decks.fortran import Edit, Span
from gwcv.decks.mf6 import budgets, observations
from gwcv.decks.mf6.arrays import Arrays
from gwcv.decks.mf6.blocks import Line, Package, bare, block_text, body_text
from gwcv.decks.mf6.boundaries import COLUMNS
from gwcv.decks.mf6.simulation import Model
from gwcv.decks.output import read_grids
from gwcv.decks.quantities import BALANCE, kind_of, subject_of
from gwcv.decks.saving import among, bracketing
from gwcv.decks.timing import Period, first_reaching, period_ends, step_ends
from gwcv.errors import RunError

if TYPE_CHECKING:
    from gwcv.decks.mf6.deck import Mf6Deck

# CONTINUE would turn a run that did not converge into a success.
_UNWANTED = (
    "PRINT_",
    "EXPORT_ARRAY",
    "MEMORY_PRINT",
    "PROFILE_OPTION",
    "OBS6",
    "CONTINUE",
    "SAVE_FLOWS",
)
# Dry and inactive cells hold -1e30 and 1e30, and an observation of nothing 3e30.
_NO_VALUE = 1e29
# Their rates are given, and so hold over a step.
_SPECIFIED = ("WEL6", "RCH6", "SRC6")
_FLOWS = "gwcv-flows.bin"


class Saving:
    """What one run of a deck must save for some requests."""

    def __init__(self, deck: "Mf6Deck", requests: Mapping[str, Request]) -> None:
        self.deck, self.requests = deck, requests
        self.steps = {name: _needed(deck.periods, request) for name, request in requests.items()}
        packages = {package.name: package for package in deck.flow.packages}
        self.flows = {n: packages[subject_of(n)] for n in requests if kind_of(n) == "flow"}
        self.columns = {n: deck.columns[n] for n in sorted(requests) if kind_of(n) == "output"}
        self.tables: dict[str, list[str]] = {}
        for name, column in self.columns.items():
            self.tables.setdefault(column.file, []).append(name)
        last = max((steps[-1] for steps in self.steps.values()), default=0)
        ((self.last_period, self.last_step),) = _numbered(deck.periods, np.array([last]))

    @property
    def edits(self) -> list[Edit]:
        ending = self.deck.clock.ending(self.deck.periods, self.last_period, self.last_step)
        return [*self._options(), *self._package_lists(), *ending, *self._needed_models()]

    @property
    def files(self) -> dict[str, str]:
        controls = {_own(v, "oc"): self._output_control(v) for v in self.deck.observed}
        return controls | {
            file: observations.input_text(file, [self.columns[name] for name in names])
            for file, names in self.tables.items()
        }

    def _options(self) -> list[Edit]:
        """Drop all the deck's own output, and ask for gwcv's."""
        simulation = self.deck.simulation
        packages = [simulation, *simulation.solvers.values(), *simulation.models]
        packages += [package for model in simulation.models for package in model.packages]
        saved = {package.file for package in self.flows.values()}
        watched = {c.owner.file: c.file for c in self.columns.values() if c.owner is not c.model}
        edits = []
        for file, package in {package.file: package for package in packages}.items():
            lines: list[Line] = [line for line in package.lines("OPTIONS") if not _reports(line)]
            if package.kind in ("DIS6", "DISV6") and "NOGRB" not in package.options:
                lines.append(["NOGRB"])
            if file in saved:
                lines.append(["SAVE_FLOWS"])
            if file in watched:
                lines.append(["OBS6", "FILEIN", watched[file]])
            if package.named("OPTIONS"):
                edits.append(package.block("OPTIONS").replaced(lines))
            elif lines:
                edits.append((Span(file, 0, 0), block_text("OPTIONS", body_text(lines))))
        return edits

    def _package_lists(self) -> list[Edit]:
        edits = []
        for model in self.deck.simulation.models:
            block = model.block("PACKAGES")
            lines = [
                line
                for line in block.lines
                if bare(line[0]) not in ("OC6", "OBS6") or line[1] in self.tables
            ]
            lines += [["OC6", _own(v, "oc")] for v, m in self.deck.observed.items() if m is model]
            edits.append(block.replaced(lines))
        return edits

    def _needed_models(self) -> list[Edit]:
        """Other models act on these only through density, viscosity or adaptive steps."""
        deck = self.deck
        if deck.flow.having("BUY6", "VSC6") or deck.clock.adaptive:
            return []
        models = [deck.flow, *(column.model for column in self.columns.values())]
        models += [model for name, model in deck.observed.items() if name in self.requests]
        return deck.simulation.only({model.name for model in models})

    def _output_control(self, variable: str) -> str:
        """For the model that simulates the variable."""
        word = kind_of(variable).upper()
        options, steps = [[word, "FILEOUT", _own(variable, "bin")]], {}
        if variable in self.steps:
            steps[word] = self.steps[variable]
        if variable == "head" and self.flows:
            options.append(["BUDGET", "FILEOUT", _FLOWS])
            steps["BUDGET"] = np.unique(np.concatenate([self.steps[name] for name in self.flows]))
        if BALANCE in self.requests:
            options.append(["BUDGETCSV", "FILEOUT", _own(variable, "csv")])
        saves: dict[int, list[Line]] = {}
        for word, saved in steps.items():
            for period, step in _numbered(self.deck.periods, saved):
                when = "ALL" if period in self.deck.clock.adaptive else f"STEPS {step}"
                saves.setdefault(period, []).append(["SAVE", word, when])
                # A period block stays in force until the next one.
                saves.setdefault(period + 1, [])
        return block_text("OPTIONS", body_text(options)) + "".join(
            block_text(f"PERIOD {period + 1}", body_text(saves[period])) for period in sorted(saves)
        )

    def read(self, folder: Path) -> dict[str, Series]:
        found = {v: self._read_cells(folder, v) for v in self.deck.observed if v in self.requests}
        for name, package in self.flows.items():
            times, flows = budgets.read_flows(
                folder / _FLOWS, package.name, self.requests[name].cells
            )
            self._check(_FLOWS, name, times)
            found[name] = self._series(self.deck.flow, times, flows, package)
        for file, names in self.tables.items():
            table = observations.read_table(folder, file, len(names))
            for place, name in enumerate(names, 1):
                self._check(f"the output of {file}", name, table[:, 0])
                column, values = self.columns[name], table[:, [place]]
                # A plain boundary reports only flows, and has none in a period that omits it.
                values[np.abs(values) > _NO_VALUE] = 0 if column.owner.kind in COLUMNS else np.nan
                found[name] = self._series(column.model, table[:, 0], values, column.owner)
        return found

    def _read_cells(self, folder: Path, variable: str) -> Series:
        """Concentrations are laid out as heads are."""
        deck, cells, file = self.deck, self.requests[variable].cells, _own(variable, "bin")
        times, values = read_grids(folder / file, deck.grid.shape, cells, transport=False)
        self._check(file, variable, times)
        values[np.abs(values) > _NO_VALUE] = np.nan
        model = deck.observed[variable]
        # From the copy, whose initial plume may not be the deck's.
        file = model.package("IC6").file
        initial = Package(
            file, {**deck.texts, file: (folder / file).read_bytes().decode("latin-1")}
        )
        start = Arrays(initial.block("GRIDDATA"), deck.grid.shape)["STRT"].values[cells]
        values = np.vstack([start, values])
        if variable == "head":
            values[values < deck.dry_below[cells]] = np.nan
        return Series(np.append(0.0, times), values, np.append(False, self._steady(model, times)))

    def _series(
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
        expected = step_ends(self.deck.periods)[self.steps[name]]
        if not (len(times) and among(expected, times)):
            raise RunError(
                f"{file} lacks some of the times expected, which run to {expected[-1]:g}"
            )

    def read_balance(self, folder: Path) -> Balance:
        solutes = [v for v in self.deck.observed if v != "head" and v in self.requests]
        water, *tables = (folder / _own(variable, "csv") for variable in ("head", *solutes))
        return budgets.read_balance(water, tables, float(self.requests[BALANCE].times.max()))


def _reports(line: Line) -> bool:
    return bare(line[0]).startswith(_UNWANTED) or "FILEOUT" in map(bare, line)


def _own(variable: str, suffix: str) -> str:
    """The name of one of gwcv's files in a copy."""
    return f"gwcv-{variable.replace(':', '-')}.{suffix}"


def _needed(periods: Sequence[Period], request: Request) -> np.ndarray:
    steps = bracketing(step_ends(periods), request.times)
    return np.arange(steps[-1] + 1) if request.every_step else steps


def _numbered(periods: Sequence[Period], steps: np.ndarray) -> list[tuple[int, int]]:
    """The period of each step, from zero, and its number within it, from one."""
    starts = np.cumsum([0, *(len(period.steps) for period in periods)])
    owners = np.searchsorted(starts, steps, side="right") - 1
    return list(zip(owners.tolist(), (steps - starts[owners] + 1).tolist(), strict=True))
