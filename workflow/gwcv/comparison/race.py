"""Race the ladder: fit every rung to a few folds, and only those that can matter to the rest.

The race decides which fits are made. It changes no fit, so nothing held out leaks into one.
"""

from collections.abc import Mapping
from itertools import compress

import numpy as np

from gwcv.calibrators.protocol import Fit
from gwcv.comparison import choice
from gwcv.comparison.contest import Contest
from gwcv.comparison.testing import Examiner
from gwcv.errors import RunError

Attempt = Fit | RunError

# A rung is out if, even with luck in its other folds, it would win fewer of the bootstrap's
# resamples than this, and take less of the forecast than this.
_LEAST_WINS, _LEAST_WEIGHT = 0.05, 0.02
_FEWEST_FOLDS = 2


def opening_folds(contest: Contest) -> list[int]:
    """Return the training sets to which every rung is fitted, which are all if there is no race.

    They are a third of the folds. The largest are taken, since few samples favour simple models.
    """
    count = max(_FEWEST_FOLDS, -(-len(contest.folds) // 3))
    # Where only the refit could be saved, a user's own weights are worth their places in the table.
    left = len(contest.folds if contest.lists_candidates else contest.training_sets) - count
    if not contest.races or left <= 0:
        return list(range(len(contest.training_sets)))
    sizes = [(len(fold.train), f) for f, fold in enumerate(contest.folds)]
    return sorted(f for _, f in sorted(sizes)[-count:])


class Race:
    """A judge of which rungs are still in the race. Attempts are keyed by rung and training set."""

    def __init__(self, examiner: Examiner) -> None:
        self._examiner, self._contest = examiner, examiner.contest
        self._opening = [f for f in opening_folds(self._contest) if f < len(self._contest.folds)]
        self._deviances: dict[int, float] = {}

    def contenders(self, attempts: Mapping[tuple[int, int], Attempt]) -> set[int]:
        """Return the rungs to fit to every training set, with one of each listed candidate."""
        losses, rungs, seed = self._losses(attempts), self._contest.site.rungs, self._contest.seed
        if not losses:
            return set()
        held_out = self._examiner.by_well(self._with_luck(losses))
        deviance = np.array([self._deviance(r, attempts) for r in losses])
        contends = choice.win_shares(held_out, seed) >= _LEAST_WINS
        contends |= choice.skill_weights(held_out, seed, deviance) >= _LEAST_WEIGHT
        contends[held_out.scores.argmin()] = True
        found, opening = set(compress(losses, contends)), self.opening_losses(attempts)
        if self._contest.lists_candidates:
            worst_first = sorted(opening, key=lambda r: (-opening[r], -r))
            found |= set({rungs[r].candidate.name: r for r in worst_first}.values())
        return found

    def opening_losses(self, attempts: Mapping[tuple[int, int], Attempt]) -> dict[int, float]:
        """Return the held-out loss in the opening folds of each rung that has not failed."""
        losses = self._losses(attempts)
        return {r: self._mean({f: own[f] for f in self._opening}) for r, own in losses.items()}

    def _losses(
        self, attempts: Mapping[tuple[int, int], Attempt]
    ) -> dict[int, dict[int, np.ndarray]]:
        """Return the held-out samples' losses, by rung and fold, unless the rung has failed."""
        failed = {r for (r, _), attempt in attempts.items() if isinstance(attempt, RunError)}
        losses: dict[int, dict[int, np.ndarray]] = {}
        for (r, f), fit in attempts.items():
            if isinstance(fit, Fit) and r not in failed and f < len(self._contest.folds):
                values = fit.training_values, fit.held_out_values
                losses.setdefault(r, {})[f] = self._examiner.residuals(f, *values) ** 2
        return losses

    def _mean(self, losses: Mapping[int, np.ndarray]) -> float:
        shares = sum(self._examiner.testing[f].shares.sum() for f in losses)
        return float(sum(own.sum() for own in losses.values()) / shares)

    def _with_luck(self, losses: dict[int, dict[int, np.ndarray]]) -> list[np.ndarray]:
        """Give each rung the best losses that any has had in each fold that it has not tried.

        Those are scaled down to the rung's own mean if that is lower. A simple model that was
        dropped thus comes back when its rivals fail badly in a later fold.
        """
        means = {r: self._mean(own) for r, own in losses.items()}
        best = []
        for f, misfit in enumerate(self._examiner.testing):
            tried = [own[f] for own in losses.values() if f in own]
            best.append(min(tried, key=np.sum) if tried else min(means.values()) * misfit.shares)
        levels = [max(self._mean({f: own}), 1e-300) for f, own in enumerate(best)]
        return [
            np.concatenate(
                [own.get(f, lucky * min(1, means[r] / levels[f])) for f, lucky in enumerate(best)]
            )
            for r, own in losses.items()
        ]

    def _deviance(self, r: int, attempts: Mapping[tuple[int, int], Attempt]) -> float:
        """Return the rung's deviance in the opening fold in which it has the most to go on."""
        if r not in self._deviances:
            f = max(self._opening, key=lambda f: len(self._contest.folds[f].train))
            fit, rung = attempts[r, f], self._contest.site.rungs[r]
            assert isinstance(fit, Fit)
            counts = self._contest.weighs_evidence
            self._deviances[r] = self._examiner.in_context(rung, fit, f).deviance if counts else 0.0
        return self._deviances[r]
