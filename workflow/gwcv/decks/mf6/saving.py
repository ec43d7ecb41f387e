"""Make a run save what is needed and nothing else."""

from collections.abc import Mapping

import numpy as np

from gwcv.aquifer.outputs import Requests
from gwcv.aquifer.quantities import BUDGET, HEAD, Quantity
from gwcv.aquifer.saving import needed_steps
from gwcv.aquifer.timing import period_and_step, step_ends
from gwcv.decks.mf6 import observations, staging
from gwcv.decks.mf6.blocks import Line, bare, block_text, body_text
from gwcv.decks.mf6.geometry import GRIDS
from gwcv.decks.mf6.input import Mf6Input
from gwcv.decks.text.files import patched
from gwcv.decks.text.fortran import Edit

# CONTINUE would turn a run that did not converge into a success. CRS only labels the grid file,
# and version 6.6 rejects it.
_UNWANTED = (
    "PRINT_",
    "EXPORT_ARRAY",
    "MEMORY_PRINT",
    "PROFILE_OPTION",
    "OBS6",
    "CONTINUE",
    "CRS",
    "SAVE_FLOWS",
)
FLOWS = "gwcv-flows.bin"


class Saving:
    """The plan of what one run of a deck must save for some requests, and when it can stop."""

    def __init__(self, deck: Mf6Input, requests: Requests) -> None:
        self.deck, self.requests = deck, requests
        self.steps = {
            q: needed_steps(step_ends(deck.periods), request) for q, request in requests.items()
        }
        packages = {package.name: package for package in deck.flow.packages}
        self.flows = {n: packages[n.package] for n in requests if n.kind == "flow"}
        self.columns = {n: deck.columns[n] for n in sorted(requests) if n.kind == "output"}
        self.tables: dict[str, list[Quantity]] = {}
        for quantity, column in self.columns.items():
            self.tables.setdefault(column.file, []).append(quantity)
        # MODFLOW may give a dry cell a value, so heads are saved to show which cells are dry.
        cells = {q: requests[q].cells for q in deck.observed if q in requests}
        cells |= {quantity: column.cells for quantity, column in self.columns.items()}
        self.may_dry = {n: at for n, at in cells.items() if deck.can_dry.flat[at].any()}
        if self.may_dry:
            wanted = [self.steps[q] for q in (HEAD, *self.may_dry) if q in self.steps]
            self.steps[HEAD] = np.unique(np.concatenate([[0], *wanted]))
        last = max((steps[-1] for steps in self.steps.values()), default=0)
        ((self.last_period, self.last_step),) = period_and_step(deck.periods, np.array([last]))
        self.models = deck.models_for(requests)

    def texts(self, changes: list[Edit]) -> dict[str, str]:
        """Return the run's files, given the edits that set its properties."""
        deck = self.deck
        edits = [*changes, *self._options(), *self._package_lists()]
        edits += deck.clock.ending(deck.periods, self.last_period, self.last_step)
        edits += deck.simulation.only(self.models)
        texts = patched(deck.texts, edits)
        texts |= {own_file(v, "oc"): self._output_control(v) for v in deck.observed}
        for file, quantities in self.tables.items():
            texts[file] = observations.input_text(file, [self.columns[q] for q in quantities])
        if deck.runs_in_stages:
            return staging.staged(texts, own_file(HEAD, "bin"), FLOWS)
        return texts

    def _options(self) -> list[Edit]:
        """Return the edits that drop all the deck's own output, and ask for gwcv's."""
        simulation = self.deck.simulation
        packages = [simulation, *simulation.solvers.values(), *simulation.models]
        packages += [package for model in simulation.models for package in model.packages]
        saved = {package.file for package in self.flows.values()}
        watched = {c.owner.file: c.file for c in self.columns.values() if c.owner is not c.model}
        edits = []
        for file, package in {package.file: package for package in packages}.items():
            lines: list[Line] = [line for line in package.lines("OPTIONS") if not _unwanted(line)]
            if package.kind in GRIDS and "NOGRB" not in package.options:
                lines.append(["NOGRB"])
            if file in saved:
                lines.append(["SAVE_FLOWS"])
            if file in watched:
                lines.append(["OBS6", "FILEIN", watched[file]])
            if lines or package.named("OPTIONS"):
                edits.append(package.with_options(lines))
        return edits

    def _package_lists(self) -> list[Edit]:
        """Return the edits that list gwcv's output control, and only the OBS files needed."""
        edits = []
        for model in self.deck.simulation.models:
            block = model.block("PACKAGES")
            lines = [
                line
                for line in block.lines
                if bare(line[0]) not in ("OC6", "OBS6") or line[1] in self.tables
            ]
            simulated = [v for v, owner in self.deck.observed.items() if owner is model]
            lines += [["OC6", own_file(quantity, "oc")] for quantity in simulated]
            edits.append(block.replaced(lines))
        return edits

    def _output_control(self, quantity: Quantity) -> str:
        """Write the output control of the model that simulates the quantity."""
        word = quantity.kind.upper()
        options, steps = [[word, "FILEOUT", own_file(quantity, "bin")]], {}
        if quantity in self.steps:
            steps[word] = self.steps[quantity]
        if quantity == HEAD:
            options.append(["BUDGET", "FILEOUT", FLOWS])
        if quantity == HEAD and self.flows:
            steps["BUDGET"] = np.unique(np.concatenate([self.steps[q] for q in self.flows]))
        if BUDGET in self.requests:
            options.append(["BUDGETCSV", "FILEOUT", own_file(quantity, "csv")])
        saves = self._saves(steps)
        if quantity == HEAD and self.deck.runs_in_stages:
            # The flow takes steps of its own, and transport needs every one of them.
            words = ("HEAD", "BUDGET") if len(self.models) > 1 else steps
            saves = {0: [["SAVE", word, "ALL"] for word in words]}
        return block_text("OPTIONS", body_text(options)) + "".join(
            block_text(f"PERIOD {period + 1}", body_text(saves[period])) for period in sorted(saves)
        )

    def _saves(self, steps: Mapping[str, np.ndarray]) -> dict[int, list[Line]]:
        """Return the lines that save these steps, by period block."""
        saves: dict[int, list[Line]] = {}
        for word, saved in steps.items():
            for period, step in period_and_step(self.deck.periods, saved):
                when = "ALL" if period in self.deck.clock.adaptive else f"STEPS {step}"
                saves.setdefault(period, []).append(["SAVE", word, when])
                # A period block stays in force until the next one.
                saves.setdefault(period + 1, [])
        return saves


def _unwanted(line: Line) -> bool:
    return bare(line[0]).startswith(_UNWANTED) or "FILEOUT" in map(bare, line)


def own_file(quantity: Quantity, suffix: str) -> str:
    """Name one of gwcv's own files in a copy."""
    number = f"-{quantity.species + 1}" if quantity.species else ""
    return f"gwcv-{quantity.kind}{number}.{suffix}"
