"""Everything that a comparison needs, whether the model is a deck or a Python function."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from gwcv.comparison.splits import Fold
from gwcv.noise.residuals import Misfit, Noise, NoiseLevels
from gwcv.site.protocol import Site


@dataclass(frozen=True)
class Contest:
    """A site, the folds on which its rungs are to be compared, and the rules of the comparison.

    `noise` is None for a variable whose noise must be estimated, and `proportional` names the
    variables whose noise may grow with their value. `refit` holds the rows of the final fits.
    Given a `wetter_factor`, fits that begin at the starting values also begin at that multiple of
    K, and the better is kept. `usual_offsets` has the size of a well's offset in each variable.
    Under a budget, a rung may spend `runs_a_fit` on each training set. A contest that `races`
    drops the rungs that are plainly out, but keeps one of each candidate if it `lists_candidates`.
    `noise_guesses` are where the estimates start for variables that have very few samples.
    """

    site: Site
    folds: tuple[Fold, ...]
    noise: Mapping[str, Noise | None]
    inner_split: Callable[[np.ndarray], Fold]
    refit: np.ndarray | None = None
    proportional: frozenset[str] = frozenset()
    robust: bool = False
    most_iterations: int = 50
    seed: int = 0
    lists_candidates: bool = False
    wetter_factor: float | None = None
    usual_offsets: Mapping[str, float] = field(default_factory=dict)
    runs_a_fit: int | None = None
    races: bool = False
    noise_guesses: Mapping[str, Noise] = field(default_factory=dict)

    def misfit(self, rows: np.ndarray, noise: NoiseLevels) -> Misfit:
        return Misfit.of(self.site.observed, rows, noise, self.robust)

    @property
    def weighs_evidence(self) -> bool:
        """Whether marginal likelihoods count. Only the default ladder's priors are alike enough."""
        is_default = not (self.lists_candidates or any(self.noise.values()))
        return is_default and any(rung.fields for rung in self.site.rungs)

    @property
    def training_sets(self) -> tuple[Fold, ...]:
        """The folds, then the refit if there is one."""
        if self.refit is None:
            return self.folds
        return (*self.folds, Fold("refit", self.refit, self.refit[:0]))

    @property
    def final(self) -> int:
        """The number of the training set whose fits forecast: the largest, or the last such."""
        sizes = [len(fold.train) for fold in self.training_sets]
        return len(sizes) - 1 - int(np.argmax(sizes[::-1]))
