"""The fit that makes a rung's forecast, with everything that it was fitted under."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gwcv.calibrators.protocol import Fit
from gwcv.candidates.blocks import Candidate, Penalty
from gwcv.candidates.rungs import Rung
from gwcv.comparison.criteria import effective_parameters
from gwcv.comparison.splits import Fold
from gwcv.noise.residuals import Misfit, NoiseLevels, Observed
from gwcv.simulators.protocol import Simulator

# With fewer samples left unspent by the fit, a small scatter may be luck.
_SPARE_SAMPLES = 20


def effective_size(rung: Rung, fit: Fit) -> float:
    """Count the parameters that the samples decide, rather than the penalty."""
    if fit.effective is not None:
        return fit.effective
    slopes = rung.penalty(fit.weight).with_slopes(fit.parameters)[1]
    if fit.curvature is not None:
        return effective_parameters(fit.curvature, slopes.T @ slopes)
    assert fit.members is not None
    # Each parameter counts as one, less the share of the penalty's own variance that is left in it.
    left = np.var(fit.members @ slopes.T, axis=0, ddof=1).sum()
    return float(max(len(fit.parameters) - left, 0))


def prior_at(rung: Rung, parameters: np.ndarray, weight: float | None) -> Penalty:
    """Return a fit's penalties and, as in PEST, its bounds taken to span four deviations."""
    if rung.draws is not None:
        # Such a rung's prior is whole, and may have come from its bounds already.
        return rung.penalty(weight)
    lower, upper = rung.candidate.bounds
    within = np.diag(4 / (upper - lower))
    bounds = Penalty(within, within @ parameters, np.zeros(len(lower), bool))
    return rung.penalty(weight).quadratic_at(parameters) + bounds


@dataclass(frozen=True)
class FinalFit:
    """A rung's fit to the largest training set, with its rows, its noise and its prior.

    `misfit` compares values with the training rows of `fold`, weighted by `noise`. The `fit` holds
    either the curvature or the members. `noise_is_stated` is true if the study or its tables
    gave any noise.
    """

    rung: Rung
    fit: Fit
    simulator: Simulator
    observed: Observed
    fold: Fold
    noise: NoiseLevels
    noise_is_stated: bool
    misfit: Misfit

    @property
    def candidate(self) -> Candidate:
        return self.rung.candidate

    @property
    def parameters(self) -> np.ndarray:
        return self.fit.parameters

    @property
    def properties(self) -> dict[str, np.ndarray]:
        return self.candidate.properties(self.parameters)

    @property
    def rows(self) -> np.ndarray:
        return self.fold.train

    @cached_property
    def loss(self) -> float:
        return self.misfit.loss(self.fit.training_values)

    @cached_property
    def effective(self) -> float:
        return effective_size(self.rung, self.fit)

    @cached_property
    def deviance(self) -> float:
        """Minus twice the log of the samples' likelihood over the whole prior, less a constant."""
        if self.fit.curvature is None:
            return 0.0
        departures, slopes = self.prior.with_slopes(self.parameters)
        residuals, before = self.misfit.residuals(self.fit.training_values), slopes.T @ slopes
        narrowing = np.linalg.slogdet(self.fit.curvature + before)[1] - np.linalg.slogdet(before)[1]
        return float(residuals @ residuals + departures @ departures + narrowing)

    def misfit_of(self, rows: np.ndarray) -> Misfit:
        """Return the misfit of other samples under this fit's noise."""
        return Misfit.of(self.observed, rows, self.noise, self.misfit.robust)

    @property
    def scatter_misfit(self) -> Misfit:
        """The misfit with its noise scaled to the residuals that the fit left.

        Noise that the study or a table states is a lower limit.
        """
        misfit, count = self.misfit, self.misfit.shares.sum()
        spare = count - self.effective
        excess = self.loss / max(spare / count, 0.25)
        trusted = spare > _SPARE_SAMPLES and not self.noise_is_stated
        return misfit.inflated(max(excess, 0.01 if trusted else 1))

    @property
    def prior(self) -> Penalty:
        return prior_at(self.rung, self.parameters, self.fit.weight)
