"""Seeded synthetic sites on the small grid, for the skill benchmark."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from gwcv.candidates.layouts import block_zonation
from gwcv.decks.builders.build import build_deck
from gwcv.decks.deck import Deck
from gwcv.study.aquifer import AquiferDescription
from gwcv.study.shipped import shipped
from gwcv.study.tables import read_toml

# Sites take their class in turn, and their noise alternates every four.
CLASSES = ("zoned", "smooth", "zoned", "channel")
ZONATIONS = ((3, 2), (3, 4), (9, 4))


@dataclass(frozen=True)
class SyntheticSite:
    seed: int

    @property
    def kind(self) -> str:
        return CLASSES[self.seed % 4]

    @property
    def relative_noise(self) -> float:
        return (0.15, 0.30)[self.seed // 4 % 2]

    def log_conductivity(self) -> np.ndarray:
        """Base-10 logarithms about a mean that is near 5 m/d but unknown to the study."""
        generator, grid = np.random.default_rng(self.seed), _deck().grid
        x, y = (centre.ravel() for centre in grid.centres)
        mean = np.log10(5) + generator.normal(0, 0.15)
        if self.kind == "zoned":
            blocks = block_zonation(grid, *ZONATIONS[self.seed // 2 % 3])
            return mean + generator.normal(0, 0.3, len(blocks.names))[blocks.zone.ravel()]
        if self.kind == "smooth":
            waves = generator.normal(0, 1 / generator.uniform(120, 250), (2, 200))
            phases = np.column_stack([x, y]) @ waves + generator.uniform(0, 2 * np.pi, 200)
            return mean + 0.3 * np.sqrt(2 / 200) * np.cos(phases).sum(axis=1)
        level, swing, length, phase, width, contrast = generator.uniform(
            (300, 80, 600, 0, 100, 0.6), (600, 200, 1400, 2 * np.pi, 180, 1.0)
        )
        inside = np.abs(y - level - swing * np.sin(2 * np.pi * x / length + phase)) < width / 2
        return mean + contrast * (inside - 1 / 3)

    def settings(self, folder: Path) -> dict[str, Any]:
        """Write the true deck, and return the changes that point a study at this site."""
        deck = _deck()
        deck.write(folder, {"conductivity": 10 ** self.log_conductivity()})
        flow, transport = (str(folder / name) for name in deck.name_files)
        noise = {"concentration": {"relative": self.relative_noise, "absolute": 5.0}}
        return {
            "model": {"aquifer": None, "flow": flow, "transport": transport},
            # The noise has a stream of its own, apart from the one that drew the aquifer.
            "synthetic": {
                "every": 365,
                "until": 6205,
                "seed": 1_000_000 + self.seed,
                "noise": noise,
            },
        }


@cache
def _deck() -> Deck:
    return build_deck(read_toml(shipped("models") / "small.toml", AquiferDescription))
