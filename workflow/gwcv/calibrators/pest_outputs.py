"""The model run of the hand-over's PEST folder: parameters in, samples and forecasts out.

It starts thousands of times, so it imports NumPy and nothing else that is heavy. The folders that
users have stored import this module by name and hold an `OutputSetup`, so keep both readable.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gwcv.calibrators import pest_forward as forward
from gwcv.candidates.blocks import Candidate
from gwcv.execution import records
from gwcv.simulators.probes import Probes
from gwcv.simulators.programs.outside import TimeLimits
from gwcv.simulators.programs.simulator import ProgramSimulator
from gwcv.simulators.protocol import needed_run
from gwcv.simulators.transfer import Transfer

OUTPUTS = "outputs.txt"


@dataclass(frozen=True)
class OutputRules:
    """The rules that make each observation from the values at the probes of all the decks.

    An observation has `counts` of the `sources`, and takes their highest value, or their lowest
    where its `sign` is -1. It subtracts the value at its `baseline`, unless that is -1. If any of
    these is dry, it takes `if_dry`. It is then raised to `least`, and is last replaced by
    asinh(value / scale) where `scale` is not NaN.
    """

    sources: np.ndarray
    counts: np.ndarray
    sign: np.ndarray
    baseline: np.ndarray
    if_dry: np.ndarray
    least: np.ndarray
    scale: np.ndarray

    def physical(self, by_deck: Sequence[np.ndarray]) -> np.ndarray:
        """Return each observation's value in the model's own units, or NaN where it is dry."""
        values = np.concatenate(by_deck)
        signed = values[self.sources] * np.repeat(self.sign, self.counts)
        extreme = self.sign * np.maximum.reduceat(signed, np.cumsum(self.counts) - self.counts)
        return extreme - np.where(self.baseline >= 0, values[self.baseline], 0)

    def for_pest(self, physical: np.ndarray) -> np.ndarray:
        """Return measured or simulated values as PEST++ compares them."""
        values = np.maximum(np.where(np.isfinite(physical), physical, self.if_dry), self.least)
        return np.where(np.isnan(self.scale), values, np.arcsinh(values / self.scale))


@dataclass(frozen=True)
class StoredFuture:
    """The deck of the base forecast or of a scenario, in a `folder`, and what is read from it."""

    folder: str
    name_files: tuple[str, ...]
    probes: Probes


@dataclass(frozen=True)
class OutputSetup:
    """What the run needs beside the decks and the parameters. The base deck is the first future."""

    time_limit: float | None
    candidate: Candidate
    futures: tuple[StoredFuture, ...]
    names: tuple[str, ...]
    rules: OutputRules


def write_outputs(folder: Path) -> None:
    """Run every deck with the parameters in a folder, and write the observations' values there."""
    kinds = OutputSetup, StoredFuture, OutputRules, *forward.MODEL_RECORDS
    setup: OutputSetup = records.load(folder / forward.SETUP, kinds)
    decks = [forward.stored_deck(folder / own.folder, own.name_files) for own in setup.futures]
    fitted, by_deck = forward.trial_properties(folder, setup.candidate, decks[0]), []
    for future, deck in zip(setup.futures, decks, strict=True):
        properties = fitted if deck is decks[0] else Transfer(decks[0], deck).properties(fitted)
        simulator = ProgramSimulator(deck, future.probes, limits=TimeLimits(setup.time_limit))
        # PEST++ decides whether a failed run is repeated.
        by_deck.append(needed_run(simulator, properties, np.arange(len(future.probes)), tries=1))
    texts = forward.as_text(setup.rules.for_pest(setup.rules.physical(by_deck)))
    lines = (f"{text:>20} {name}\n" for text, name in zip(texts, setup.names, strict=True))
    (folder / OUTPUTS).write_text("".join(lines))


def main() -> None:
    forward.main(write_outputs)
