"""Choose among models, as a pure function of their held-out losses."""

from dataclasses import dataclass

import numpy as np

_RESAMPLES = 2000
# Held-out samples share their errors, so this many count as one. Tuned on synthetic sites.
_SAMPLES_AS_ONE = 4
# The marginal likelihood trusts the priors and the noise too far, so it counts to this power.
_TEMPERING = 0.5


@dataclass(frozen=True)
class HeldOut:
    """The held-out losses as [model, well], and the number of samples at each well."""

    losses: np.ndarray
    counts: np.ndarray

    def among(self, models: list[int]) -> "HeldOut":
        return HeldOut(self.losses[models], self.counts)

    @property
    def scores(self) -> np.ndarray:
        """Each model's mean loss, which is infinite if it failed in any fold."""
        scores = self.losses.sum(axis=1) / self.counts.sum()
        return np.where(np.isnan(scores), np.inf, scores)

    def standard_errors(self, against: int | None = None) -> np.ndarray:
        """Return the standard error, over wells, of each score or of its gap from one model's."""
        losses = self.losses if against is None else self.losses - self.losses[against]
        sites, total = len(self.counts), self.counts.sum()
        if sites < 2:
            return np.full(len(losses), np.nan)
        scatter = losses - losses.sum(axis=1, keepdims=True) * self.counts / total
        return np.sqrt(sites / (sites - 1) * (scatter**2).sum(axis=1)) / total

    def resampled(self, seed: int) -> np.ndarray:
        """Return the scores under a bootstrap over wells, as [resample, model]."""
        sites = len(self.counts)
        draws = np.random.default_rng(seed).multinomial(
            sites, np.full(sites, 1 / sites), _RESAMPLES
        )
        scores = draws @ self.losses.T / (draws @ self.counts)[:, None]
        return np.where(np.isnan(scores), np.inf, scores)


def lowest(scores: np.ndarray, complexity: np.ndarray) -> int:
    """Return the model with the lowest score, or the simplest of those that all but tie."""
    tied = scores <= scores.min() * (1 + 1e-9)
    return int(np.argmin(np.where(tied, complexity, np.inf)))


def within_one_error(held_out: HeldOut, best: int) -> np.ndarray:
    """Mark the models that the data cannot tell from the best."""
    margin = np.nan_to_num(held_out.standard_errors(against=best))
    return held_out.scores - held_out.scores[best] <= margin


def win_shares(held_out: HeldOut, seed: int) -> np.ndarray:
    """Return the share of the bootstrap's resamples that each model wins."""
    winners = held_out.resampled(seed).argmin(axis=1)
    return np.bincount(winners, minlength=len(held_out.losses)) / len(winners)


def skill_weights(held_out: HeldOut, seed: int, deviance: np.ndarray | float = 0.0) -> np.ndarray:
    """Weight each model by its held-out likelihood, averaged over the bootstrap.

    `deviance` is minus twice the log of each model's marginal likelihood.
    """
    scores = np.maximum(held_out.resampled(seed), 1e-300)
    logs = -(held_out.counts.sum() / _SAMPLES_AS_ONE * np.log(scores) + _TEMPERING * deviance) / 2
    likelihood = np.exp(logs - logs.max(axis=1, keepdims=True))
    return (likelihood / likelihood.sum(axis=1, keepdims=True)).mean(axis=0)
