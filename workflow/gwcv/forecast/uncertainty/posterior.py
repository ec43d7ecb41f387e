"""What the samples leave unknown about one fit, to first order."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gwcv.candidates.blocks import Candidate, Penalty
from gwcv.candidates.inputs import Input
from gwcv.forecast.uncertainty.detail import Detail
from gwcv.forecast.uncertainty.matrices import lower_root, solve

# The standard deviations of log10 K that the detail may have, all equally likely beforehand.
DETAIL_SPREADS = np.array([0.05, 0.1, 0.2, 0.4])


class Refined:
    """A candidate's `parameters` with further ones, at zero, for all that it leaves out.

    They are the `held` inputs, each with its part of the parameters, and then the `detail` of K.
    """

    def __init__(
        self,
        own: Candidate,
        parameters: np.ndarray,
        prior: Penalty,
        detail: Detail,
        held: Sequence[Input],
    ) -> None:
        waves = detail.block(own)
        blocks = [*(one.block for one in held), *([waves] if waves else [])]
        self.candidate = candidate = own.joined_by(blocks)
        self.parameters = np.append(parameters, np.zeros(candidate.size - own.size))
        parts = [part for _, part in candidate.parts[len(own.blocks) :]]
        self.held, self.has_detail = list(zip(held, parts, strict=False)), waves is not None
        self._prior = prior.among(slice(own.size), candidate.size)
        for one, part in self.held:
            self._prior += one.prior.among(part, candidate.size)
        self._waves = Penalty.none(candidate.size)
        if waves:
            count = len(detail.spreads)
            of_waves = Penalty(np.diag(1 / detail.spreads), np.zeros(count), np.zeros(count, bool))
            self._waves = of_waves.among(parts[-1], candidate.size)

    def prior(self, spread: float) -> Penalty:
        """Return the prior of all the parameters, if the detail has this standard deviation."""
        return self._prior + self._waves * (1 / spread)


@dataclass(frozen=True)
class Posterior:
    """A linear posterior, from the samples' J'J and J'r and a prior for each size of detail."""

    information: np.ndarray
    gradient: np.ndarray
    parameters: np.ndarray
    priors: tuple[Penalty, ...]

    def precision(self, n: int) -> np.ndarray:
        return self.information + self.priors[n].matrix.T @ self.priors[n].matrix

    def pull(self, n: int) -> np.ndarray:
        """Return half the gradient of the misfit and the prior together, at the fit."""
        prior = self.priors[n]
        return self.gradient + prior.matrix.T @ prior.with_slopes(self.parameters)[0]

    def shift(self, n: int) -> np.ndarray:
        """Return the move to the likeliest parameters, under one size of detail."""
        return -solve(self.precision(n), self.pull(n))

    @cached_property
    def chances(self) -> np.ndarray:
        """The chance of each size of detail, from how well it accounts for the residuals."""
        evidence = []
        for n, prior in enumerate(self.priors):
            narrowing = np.linalg.slogdet(self.precision(n))[1]
            narrowing -= np.linalg.slogdet(prior.matrix.T @ prior.matrix)[1]
            evidence.append((-self.pull(n) @ self.shift(n) - narrowing) / 2)
        chances = np.exp(evidence - np.max(evidence))
        return chances / chances.sum()

    @property
    def typical(self) -> int:
        """The median size of detail."""
        return int(np.searchsorted(np.cumsum(self.chances), 0.5))

    def departures(self, count: int, generator: np.random.Generator, moved: bool) -> np.ndarray:
        """Draw changes as [member, parameter], in opposite pairs.

        If `moved`, the pairs lie about places on the way to the likeliest parameters, since a
        linear model cannot be trusted to find those exactly.
        """
        pairs = count // 2
        sizes = np.searchsorted(np.cumsum(self.chances), (np.arange(pairs) + 0.5) / pairs)
        draws = generator.standard_normal((pairs, len(self.parameters)))
        centres, along = np.zeros(draws.shape), generator.uniform(0, 1, (pairs, 1)) * moved
        for n in np.unique(sizes):
            root, mine = lower_root(self.precision(n)), sizes == n
            draws[mine], centres[mine] = solve(root.T, draws[mine].T).T, along[mine] * self.shift(n)
        return np.vstack([centres + draws, centres - draws])
