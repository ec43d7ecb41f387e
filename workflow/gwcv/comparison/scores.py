"""Score the fits on their held-out samples, and choose."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from gwcv.calibrators.protocol import Fit
from gwcv.candidates.rungs import Rung
from gwcv.comparison import choice
from gwcv.comparison.contest import Contest
from gwcv.comparison.criteria import criteria, r_squared
from gwcv.comparison.final_fit import FinalFit
from gwcv.comparison.fits import Fits
from gwcv.comparison.race import Race
from gwcv.comparison.splits import Fold
from gwcv.comparison.testing import Examiner
from gwcv.errors import RunError
from gwcv.noise.outliers import typos
from gwcv.noise.residuals import Misfit, Observed, errors, known_mean, known_rms

# Weights below this are not worth a model run.
_LEAST_WEIGHT = 0.005
# Where a fold's fit happens to stop can move a held-out loss by about this share.
_STOPPING = 0.02
# With this many times the loss, a fit misses the samples by twice as much.
_FAR_WORSE = 4


@dataclass(frozen=True)
class Agreement:
    """The match of simulated values to samples, pooled over the folds. Keys are variables."""

    loss: float
    loss_shares: dict[str, float]
    rms: dict[str, float]
    r2: dict[str, float]
    losses: np.ndarray


@dataclass(frozen=True)
class Score:
    """A model's agreement with the samples that it was fitted to, and with those held out."""

    training: Agreement
    held_out: Agreement


@dataclass(frozen=True)
class ScoredRung:
    """A rung that was fitted to every training set. `final` makes its forecast."""

    rung: Rung
    fits: tuple[Fit, ...]
    final: FinalFit
    score: Score
    criteria: dict[str, float]

    @property
    def name(self) -> str:
        return self.rung.candidate.name


@dataclass(frozen=True)
class DroppedRung:
    """A rung that was plainly out after some folds, with its held-out `loss` in the opening ones.

    `best_loss` is the lowest that any rung had in the same folds.
    """

    rung: Rung
    loss: float
    best_loss: float


@dataclass(frozen=True)
class Comparison:
    """The scored rungs and the choice among them.

    `leaders` numbers the entries that stand for the candidates, which are each one's best rung.
    """

    contest: Contest
    fits: Fits
    entries: tuple[ScoredRung, ...]
    failures: dict[str, str]
    yardsticks: dict[str, Score]
    held_out: choice.HeldOut
    leaders: list[int]
    chosen: int
    dropped: tuple[DroppedRung, ...]

    @property
    def winner(self) -> ScoredRung:
        return self.entries[self.chosen]

    @property
    def leading(self) -> list[ScoredRung]:
        return [self.entries[n] for n in self.leaders]

    @property
    def tried(self) -> list[Rung]:
        """The rungs that were scored, and then those that were dropped."""
        return [entry.rung for entry in self.entries] + [own.rung for own in self.dropped]

    @property
    def final(self) -> FinalFit:
        """The winner's final fit. The others have the same rows and noise."""
        return self.winner.final

    @property
    def close(self) -> list[int]:
        """The leaders within one paired standard error of the winner, simplest first."""
        near = choice.within_one_error(self.held_out, self.chosen)
        return sorted(
            (n for n in self.leaders if near[n]), key=lambda n: self.entries[n].final.effective
        )

    @property
    def rivals(self) -> list[int]:
        """The other leaders that are `close`, or so near that longer fits might favour them."""
        scores = self.held_out.scores
        near = [n for n in self.leaders if scores[n] <= (1 + _STOPPING) * scores[self.chosen]]
        return [n for n in dict.fromkeys([*self.close, *near]) if n != self.chosen]

    def weights(self, average: bool) -> np.ndarray:
        """Return each entry's part in the forecast."""
        if not average:
            return np.eye(len(self.entries))[self.chosen]
        deviance = np.zeros(len(self.entries))
        if self.contest.weighs_evidence:
            deviance = np.array([entry.final.deviance for entry in self.entries])
        deviance[ruled_out(self.entries)] = np.inf
        weights = choice.skill_weights(self.held_out, self.contest.seed, deviance)
        weights[weights < min(_LEAST_WEIGHT, weights.max())] = 0
        return weights / weights.sum()


def ruled_out(entries: Sequence[ScoredRung]) -> np.ndarray:
    """Mark the fits that miss the samples by far, where another fit does not.

    Only ensembles and PEST setups have such marks. Their bands come from members that do fit the
    samples, so even a small share of a marked fit could pull the forecast outside its band. Other
    studies' bands take in every candidate.
    """
    losses = np.array([own.final.loss for own in entries])
    applies = entries[0].final.fit.effective is not None or entries[0].rung.draws is not None
    return applies & (losses > _FAR_WORSE * max(losses.min(), 1))


def agreement(
    contest: Contest,
    misfits: Sequence[Misfit],
    values: Sequence[np.ndarray],
    residuals: Iterable[np.ndarray],
    suspect: np.ndarray,
) -> Agreement:
    """Pool the match over some sets of samples. The `suspect` rows are left out of RMS and R2."""
    observed, rows = contest.site.observed, np.concatenate([misfit.rows for misfit in misfits])
    losses = np.concatenate(list(residuals)) ** 2
    error = errors(observed, rows, np.concatenate(values))
    error[np.isin(rows, suspect)] = np.nan
    groups = {v: observed.variable[rows] == v for v in np.unique(observed.variable[rows]).tolist()}
    return Agreement(
        float(losses.sum() / sum(misfit.shares.sum() for misfit in misfits)),
        {v: float(losses[mine].sum() / (losses.sum() or 1)) for v, mine in groups.items()},
        {v: known_rms(error[mine]) for v, mine in groups.items()},
        {v: r_squared(error[mine], observed.value[rows[mine]]) for v, mine in groups.items()},
        losses,
    )


def compare(contest: Contest, fits: Fits, starting: np.ndarray | None = None) -> Comparison:
    """Score the fits and choose. `starting` holds the uncalibrated value of every sample."""
    folds, observed = contest.folds, contest.site.observed
    examiner, sets = Examiner(contest, fits.estimates), range(len(contest.training_sets))
    suspect = typos(observed, examiner.doubted)

    def score(values: Sequence[tuple[np.ndarray, ...]]) -> Score:
        fitted, predicted = zip(*values[: len(folds)], strict=True)
        trained = examiner.training[: len(folds)]
        tested = map(examiner.residuals, sets, fitted, predicted)
        return Score(
            agreement(contest, trained, fitted, map(Misfit.residuals, trained, fitted), suspect),
            agreement(contest, examiner.testing, predicted, tested, suspect),
        )

    entries, failures, unfinished = [], {}, []
    for r, rung in enumerate(contest.site.rungs):
        attempts = [fits.attempts.get((r, f)) for f in sets]
        if failed := [attempt for attempt in attempts if isinstance(attempt, RunError)]:
            # Scoring it on the remaining folds would compare it on different samples.
            failures[rung.candidate.name] = str(failed[0])
            continue
        done = tuple(attempt for attempt in attempts if isinstance(attempt, Fit))
        if len(done) < len(sets):
            unfinished.append(r)
            continue
        final = examiner.in_context(rung, done[contest.final], contest.final)
        count, fit = float(final.misfit.shares.sum()), final.fit
        squares = count * final.loss
        ranks = criteria(squares, count, final.effective, fit.curvature)
        scored = score([(fit.training_values, fit.held_out_values) for fit in done])
        entries.append(ScoredRung(final.rung, done, final, scored, ranks))
    if not entries:
        name, reason = next(iter(failures.items()))
        raise RunError(f'No candidate could be fitted to every fold. For "{name}": {reason}')

    held_out = examiner.by_well([entry.score.held_out.losses for entry in entries])
    complexity = np.array([entry.final.effective for entry in entries])
    names = np.array([entry.name for entry in entries])

    def best(eligible: np.ndarray) -> int:
        return choice.lowest(np.where(eligible, held_out.scores, np.inf), complexity)

    leaders = [best(names == name) for name in dict.fromkeys(names)]
    yardsticks = {}
    if starting is not None:
        debiased = [_debiased(observed, starting, fold, suspect) for fold in folds]
        yardsticks["starting model"] = score([(starting[f.train], starting[f.test]) for f in folds])
        yardsticks["starting model less its bias"] = score(debiased)
    chosen = best(np.isin(np.arange(len(entries)), leaders))
    opening = Race(examiner).opening_losses(fits.attempts) if unfinished else {}
    dropped = tuple(
        DroppedRung(contest.site.rungs[r], opening[r], min(opening.values())) for r in unfinished
    )
    return Comparison(
        contest, fits, tuple(entries), failures, yardsticks, held_out, leaders, chosen, dropped
    )


def _debiased(
    observed: Observed, starting: np.ndarray, fold: Fold, suspect: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Return a fold's training and test values at the start, less the mean error in training."""
    train, shifted = fold.train, starting.copy()
    for variable in np.unique(observed.variable[train]):
        rows = np.setdiff1d(train[observed.variable[train] == variable], suspect)
        error = np.where(np.isnan(starting[rows]), np.nan, errors(observed, rows, starting[rows]))
        bias = known_mean(error, observed.shares(rows))
        shifted[observed.variable == variable] -= np.nan_to_num(bias)
    return shifted[train], shifted[fold.test]
