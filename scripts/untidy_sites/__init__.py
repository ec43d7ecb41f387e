"""Seeded synthetic sites whose decks are wrong in every input, and whose samples share errors.

A site's folder holds `study.toml` and the files that it names. `truth.csv` and, where there is a
scenario, `true_changes.csv` are for scoring only.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gwcv.errors import RunError
from untidy_sites import layered, pond, transient
from untidy_sites.conductivity import PATTERNS
from untidy_sites.errors import Mistakes

FAMILIES = {"pond": pond.draw, "layered": layered.draw, "transient": transient.draw}
SCALES = (0.5, 1.0, 2.0)
_MOST_DRAWS = 10


@dataclass(frozen=True)
class Design:
    """A site's family, the pattern of its true K, and the scale of its deck's errors."""

    family: str
    pattern: str
    scale: float

    @classmethod
    def of(cls, seed: int) -> "Design":
        """Give a seed's design. Any 27 seeds in a row hold every combination once."""
        turn = seed // 3
        # The scale changes at every turn too, so that a short run is also nearly balanced.
        return cls(list(FAMILIES)[seed % 3], PATTERNS[turn % 3], SCALES[(turn + turn // 3) % 3])


def make(seed: int, folder: str | Path) -> Path:
    """Write a seed's site to a folder, and return the path of its study file."""
    design = Design.of(seed)
    for attempt in range(_MOST_DRAWS):
        mistakes = Mistakes(np.random.default_rng([seed, attempt]), design.scale)
        try:
            site = FAMILIES[design.family](mistakes, design.pattern)
        except RunError:
            # A truth that dries a cell is no site, so another is drawn.
            continue
        return site.write(Path(folder))
    raise RunError(f"None of {_MOST_DRAWS} truths drawn for seed {seed} could be simulated.")
