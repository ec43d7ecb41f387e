"""What the samples leave unknown about one fit, to first order."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gwcv.candidates.blocks import Penalty
from gwcv.comparison.final_fit import FinalFit
from gwcv.forecast.uncertainty.detail import Detail
from gwcv.forecast.uncertainty.matrices import lower_root, solve

# The standard deviations of log10 K that the detail may have, all equally likely beforehand.
DETAIL_SPREADS = np.array([0.05, 0.1, 0.2, 0.4])


class Refined:
    """A final fit with `added` parameters, at zero, for the detail that its candidate lacks."""

    def __init__(self, final: FinalFit, detail: Detail) -> None:
        self.candidate, self.added = detail.added_to(final.candidate)
        self.parameters, prior = np.zeros(len(self.added)), final.prior
        self.parameters[~self.added] = final.parameters
        matrix = np.zeros((len(prior), len(self.added)))
        matrix[:, ~self.added] = prior.matrix
        self._own_prior = replace(prior, matrix=matrix)
        self._spreads = detail.spreads[: self.added.sum()]

    def prior(self, spread: float) -> Penalty:
        rows = np.eye(len(self.added))[self.added] / (spread * self._spreads)[:, None]
        return self._own_prior + Penalty(rows, np.zeros(len(rows)), np.zeros(len(rows), bool))


@dataclass(frozen=True)
class Posterior:
    """A linear posterior, from a weighted `jacobian` and a prior for each size of detail."""

    jacobian: np.ndarray
    residuals: np.ndarray
    parameters: np.ndarray
    priors: tuple[Penalty, ...]

    @cached_property
    def information(self) -> np.ndarray:
        return self.jacobian.T @ self.jacobian

    def precision(self, n: int) -> np.ndarray:
        return self.information + self.priors[n].matrix.T @ self.priors[n].matrix

    @cached_property
    def chances(self) -> np.ndarray:
        """The chance of each size of detail, from how well it accounts for the residuals."""
        evidence = []
        for n, prior in enumerate(self.priors):
            precision = self.precision(n)
            pull = self.jacobian.T @ self.residuals
            pull += prior.matrix.T @ prior.with_slopes(self.parameters)[0]
            narrowing = np.linalg.slogdet(precision)[1]
            narrowing -= np.linalg.slogdet(prior.matrix.T @ prior.matrix)[1]
            evidence.append((pull @ solve(precision, pull) - narrowing) / 2)
        chances = np.exp(evidence - np.max(evidence))
        return chances / chances.sum()

    @property
    def typical(self) -> int:
        """The median size of detail."""
        return int(np.searchsorted(np.cumsum(self.chances), 0.5))

    def departures(self, count: int, generator: np.random.Generator) -> np.ndarray:
        """Draw changes as [member, parameter], in opposite pairs so that they average zero."""
        pairs = count // 2
        sizes = np.searchsorted(np.cumsum(self.chances), (np.arange(pairs) + 0.5) / pairs)
        draws = generator.standard_normal((pairs, len(self.parameters)))
        for n in np.unique(sizes):
            root = lower_root(self.precision(n))
            draws[sizes == n] = solve(root.T, draws[sizes == n].T).T
        return np.vstack([draws, -draws])
