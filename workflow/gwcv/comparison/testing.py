"""The samples as each training set weighs them, and the losses of those that it holds out."""

from collections.abc import Sequence

import numpy as np

from gwcv.calibrators.protocol import Fit
from gwcv.candidates.rungs import Rung
from gwcv.comparison.choice import HeldOut
from gwcv.comparison.contest import Contest
from gwcv.comparison.final_fit import FinalFit
from gwcv.comparison.preliminary import Estimates
from gwcv.noise.outliers import alike_in_outliers


class Examiner:
    """The `training` misfit of every training set, and the `testing` misfit of every fold."""

    def __init__(self, contest: Contest, estimates: Sequence[Estimates]) -> None:
        self.contest, self._estimates = contest, estimates
        sets = list(zip(contest.training_sets, estimates, strict=True))
        self.training = [contest.misfit(fold.train, known.noise) for fold, known in sets]
        # A typo is no test of any candidate, so the largest set's outliers count for as little.
        self.doubted = estimates[contest.final].noise
        # A group that is left out whole has only that set's noise to be scored under.
        self.testing = [
            contest.misfit(
                fold.test, alike_in_outliers({**self.doubted, **known.noise}, self.doubted)
            )
            for fold, known in sets[: len(contest.folds)]
        ]

    def residuals(self, f: int, fitted: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Return a fold's held-out residuals, given a model's values in training and in test."""
        return self.testing[f].tested(predicted, self.training[f], fitted)

    def by_well(self, losses: Sequence[np.ndarray]) -> HeldOut:
        """Sum by well each model's losses, which run over the held-out samples of all the folds."""
        tested = np.concatenate([misfit.rows for misfit in self.testing])
        _, well = np.unique(self.contest.site.observed.site[tested], return_inverse=True)
        shares = np.concatenate([misfit.shares for misfit in self.testing])
        return HeldOut(
            np.array([np.bincount(well, own) for own in losses]), np.bincount(well, shares)
        )

    def in_context(self, rung: Rung, fit: Fit, f: int) -> FinalFit:
        """Return a rung's fit to a training set, with everything that it was fitted under."""
        contest, known = self.contest, self._estimates[f]
        fold, observed = contest.training_sets[f], contest.site.observed
        stated = any(contest.noise.values()) or bool(observed.own_error(fold.train).any())
        simulator, under = contest.site.simulator_of(rung.candidate), rung.under(known.variogram)
        return FinalFit(
            under, fit, simulator, observed, fold, known.noise, stated, self.training[f]
        )
