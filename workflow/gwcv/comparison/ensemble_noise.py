"""Estimate the samples' noise from an ensemble, whose regression stands in for a Jacobian."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from gwcv.calibrators.ensemble.gain import EnsembleAxes, anomalies
from gwcv.calibrators.ensemble.members import Members
from gwcv.calibrators.protocol import Problem
from gwcv.noise.estimation import PriorFamily, UnknownNoise, estimate_noise
from gwcv.noise.residuals import Misfit, NoiseLevels, Observed, stabilised, unstabilised

# A direction in which the members have kept less than this share of their prior variance shows
# too little of its slope to regress on.
_RIDGE = 1e-3


@dataclass
class NoiseLearner:
    """A fit's `noise` so far, which it estimates afresh from the members before a step."""

    observed: Observed
    problem: Problem
    noise: NoiseLevels
    unsettled: Mapping[str, UnknownNoise]
    robust: bool
    _turns: int = 2

    def __call__(self, prior: np.ndarray, members: Members) -> Problem:
        """Return the problem under the new noise, given the prior members' parameters."""
        places = EnsembleAxes.of(prior).places(members.parameters)
        for _ in range(self._turns if self.unsettled else 0):
            self._estimate(places, members.values[:, : len(self.problem.training.rows)])
        self._turns = 1
        return self.problem

    def _estimate(self, places: np.ndarray, values: np.ndarray) -> None:
        training, held_out = self.problem.training, self.problem.held_out
        simulated, slopes, departure = _linear_fit(training, places, values)
        identity = np.eye(len(departure))
        priors = PriorFamily(lambda _: (departure, identity), np.zeros(0), np.zeros(0))
        linear = training.rows, simulated, slopes
        self.noise = estimate_noise(self.observed, *linear, self.noise, self.unsettled, priors)[0]
        training, held_out = (
            Misfit.of(self.observed, own.rows, self.noise, self.robust)
            for own in (training, held_out)
        )
        self.problem = replace(self.problem, training=training, held_out=held_out)


def _linear_fit(
    misfit: Misfit, places: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fit the members' regression to the samples. Return its values, its slopes and its place.

    The regression is on the scale that evens out the noise, where a plume is nearer to linear.
    """
    scale, is_dry = (misfit.absolute, misfit.relative), np.isnan(values)
    scaled = stabilised(values, *scale)
    middle = np.nansum(scaled, axis=0) / np.maximum((~is_dry).sum(axis=0), 1)
    along, identity = anomalies(places), np.eye(places.shape[1])
    moves = along.T @ anomalies(np.where(is_dry, middle, scaled))
    slopes = linalg.solve(along.T @ along + _RIDGE * identity, moves, assume_a="pos").T
    middle[is_dry.mean(axis=0) > 0.5] = np.nan

    def linearised(scaled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        simulated = unstabilised(scaled, *scale)
        return simulated, slopes * np.hypot(scale[0], scale[1] * np.nan_to_num(simulated))[:, None]

    place = places.mean(axis=0)
    information, gradient = misfit.normal_equations(*linearised(middle))
    step = -linalg.solve(information + identity, gradient + place, assume_a="pos")
    return *linearised(middle + slopes @ step), place + step
