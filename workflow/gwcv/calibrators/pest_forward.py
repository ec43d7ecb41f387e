"""The model run that PEST++ starts: parameters in, weighted residuals out.

It starts thousands of times, so it imports NumPy and nothing else that is heavy. The PEST++
folders that users have stored import this module by name and hold a `Setup`, so keep both readable.
"""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gwcv.aquifer.properties import Properties
from gwcv.aquifer.quantities import HEAD, Quantity
from gwcv.candidates.blocks import Block, Candidate
from gwcv.candidates.onset import SourceStart
from gwcv.decks.deck import Deck
from gwcv.decks.reading import read_deck
from gwcv.errors import InputError, RunError
from gwcv.execution import records
from gwcv.execution.runtime import Runtime
from gwcv.noise.residuals import Misfit
from gwcv.noise.shared import SharedErrors, Visits
from gwcv.simulators.composing import IN_PROCESS
from gwcv.simulators.probes import Probes, Terms
from gwcv.simulators.programs.outside import TimeLimits
from gwcv.simulators.programs.simulator import ProgramSimulator
from gwcv.simulators.protocol import Simulator, needed_run
from gwcv.study.choices import SimulatorName

SETUP, PARAMETERS, RESIDUALS, DECK = "setup.npz", "parameters.txt", "residuals.txt", "deck"
# Names the folder of finished runs, from which an interrupted calibration replays.
CACHE = "GWCV_RUN_CACHE"
# The classes that a stored candidate and stored probes are made of.
MODEL_RECORDS = Probes, Terms, Quantity, Candidate, Block, SourceStart


@dataclass(frozen=True)
class Setup:
    """What a forward run needs beside the deck and the parameters. It is stored as setup.npz."""

    simulator: SimulatorName
    name_files: tuple[str, ...]
    time_limit: float | None
    probes: Probes
    candidate: Candidate
    misfits: tuple[Misfit, ...]


def _read_setup(path: Path) -> Setup:
    setup = records.load(path, [Setup, *MODEL_RECORDS, Misfit, SharedErrors, Visits])
    terms = setup.probes.terms
    names = tuple(quantity_named(name) if isinstance(name, str) else name for name in terms.names)
    return replace(setup, probes=replace(setup.probes, terms=replace(terms, names=names)))


def quantity_named(name: str) -> Quantity:
    """Read a quantity as gwcv 0.1.0 stored it, in text such as "removed:RIV:concentration:2"."""
    kind, _, subject = name.partition(":")
    if kind == "removed":
        package, _, solute = subject.partition(":")
        return Quantity("removed", package, quantity_named(solute).species)
    if kind == "concentration":
        return Quantity("concentration", species=int(subject or 1) - 1)
    file, _, column = subject.partition(":")
    output = Quantity("output", file=file, column=column)
    return {"head": HEAD, "flow": Quantity("flow", subject), "output": output}[kind]


def stored_deck(folder: Path, name_files: Sequence[str]) -> Deck:
    return read_deck(*(folder / name for name in name_files))


def trial_properties(folder: Path, candidate: Candidate, deck: Deck) -> Properties:
    """Return the deck's properties under the parameters that PEST++ has written in a folder."""
    for block in candidate.blocks:
        own = deck.properties.get(block.property)
        if own is None or len(own.values) != len(block.base):
            raise InputError(
                f"the deck's {block.property} no longer matches {SETUP}, because the deck was "
                "edited or another version of gwcv wrote this folder. Run the study again"
            )
    natural = np.array((folder / PARAMETERS).read_text().split(), float)
    return candidate.properties(candidate.transformed(natural))


def as_text(values: np.ndarray) -> list[str]:
    """Write numbers as PEST++ can read them. It rejects those that are subnormal."""
    return [f"{value:.12e}" for value in np.where(np.abs(values) < 1e-90, 0, values)]


def forward_run(folder: Path) -> None:
    setup = _read_setup(folder / SETUP)
    deck = stored_deck(folder / DECK, setup.name_files)
    properties = trial_properties(folder, setup.candidate, deck)
    runtime = Runtime()
    runtime.cache = Path(os.environ[CACHE]) if os.environ.get(CACHE) else None
    simulator: Simulator = ProgramSimulator(
        deck, setup.probes, runtime, TimeLimits(setup.time_limit)
    )
    if setup.simulator in IN_PROCESS:
        simulator = IN_PROCESS[setup.simulator](deck, setup.probes, None)(setup.probes)
    # PEST++ repeats a failed run itself.
    values = needed_run(
        simulator, properties, np.concatenate([m.rows for m in setup.misfits]), tries=1
    )
    training, held_out = setup.misfits
    trained, predicted = np.split(values, [len(training.rows)])
    tested = held_out.tested(predicted, training, trained)
    residuals = np.append(training.residuals(trained), tested)
    (folder / RESIDUALS).write_text("".join(f"{text}\n" for text in as_text(residuals)))


def main(run: Callable[[Path], None] = forward_run) -> None:
    try:
        run(Path.cwd())
    except (InputError, RunError) as failure:
        sys.exit(f"The model run failed: {failure}")
