"""Test the deck's inputs against the samples, with the model taken as linear about its fit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gwcv.candidates.blocks import Candidate
from gwcv.candidates.inputs import Input
from gwcv.forecast.uncertainty.linear import Linearisation
from gwcv.forecast.uncertainty.matrices import inverse

# An input is suspect if the samples move it by this many of its remaining standard deviations.
_HELD_DEVIATIONS, _CALIBRATED_DEVIATIONS = 3.0, 2.5
# The move must also be this share of its prior's standard deviation, or it hardly matters.
_OF_PRIOR = 0.5
_MOST_HELD = 3
# A move of this many of the prior's standard deviations is more than an ordinary error.
_IMPLAUSIBLE = 3


@dataclass(frozen=True)
class SuspectInput:
    """The samples suggest that one `part` of an input should change from the deck's by `change`.

    `change` is in the units of the input's parameters, such as the logarithm of a factor.
    """

    input: Input
    part: str
    change: float
    is_calibrated: bool

    @property
    def is_implausible(self) -> bool:
        block = self.input.block
        room = min(
            _IMPLAUSIBLE * self.input.spread,
            0.99 * (block.upper if self.change > 0 else -block.lower)[0],
        )
        return bool(abs(self.change) > room)


def suspect_inputs(linear: Linearisation, inputs: Sequence[Input]) -> list[SuspectInput]:
    """List the held inputs that the samples dispute, and then those that the fit had to move."""
    posterior, final = linear.posterior, linear.final
    errors = np.sqrt(np.diag(inverse(posterior.precision(posterior.typical))))
    return [*_held(linear), *moved_inputs(inputs, final.candidate, final.parameters, errors)]


def _held(linear: Linearisation) -> Iterator[SuspectInput]:
    """Free the held input that best explains the misfit, and go on while another explains more.

    Inputs can stand in for one another, so a test of all at once could find none of them guilty.
    """
    posterior = linear.posterior
    precision, pull = posterior.precision(posterior.typical), posterior.pull(posterior.typical)
    owners = {
        n: (one, name)
        for one, part in linear.refined.held
        if one.seen and not one.is_weather
        for n, name in enumerate(one.block.names, part.start)
    }
    tested = np.array(list(owners), int)
    if not len(tested):
        return
    # The other parameters stay free throughout, so they are solved for once.
    free = np.setdiff1d(np.arange(len(pull)), tested)
    crossed = precision[np.ix_(tested, free)]
    through = crossed @ inverse(precision[np.ix_(free, free)])
    precision = precision[np.ix_(tested, tested)] - through @ crossed.T
    pull = pull[tested] - through @ pull[free]
    spreads = np.array([one.spread for one, _ in owners.values()])

    def freed(among: list[int]) -> tuple[np.ndarray, np.ndarray]:
        covariance = inverse(precision[np.ix_(among, among)])
        return -covariance @ pull[among], np.sqrt(np.diag(covariance))

    guilty: list[int] = []
    while len(guilty) < _MOST_HELD:
        evidence = {}
        for n in set(range(len(tested))) - set(guilty):
            change, error = (own[-1] for own in freed([*guilty, n]))
            if abs(change) > max(_HELD_DEVIATIONS * error, _OF_PRIOR * spreads[n]):
                evidence[n] = (change / error) ** 2 - 2 * np.log(spreads[n] / error)
        if not evidence:
            break
        guilty.append(max(evidence, key=evidence.__getitem__))
    for n, change in zip(guilty, freed(guilty)[0] if guilty else (), strict=True):
        one, name = owners[tested[n]]
        within = np.clip(change, one.block.lower[0], one.block.upper[0])
        if abs(change) > _OF_PRIOR * one.spread:
            yield SuspectInput(one, name, float(within), False)


def moved_inputs(
    inputs: Sequence[Input], candidate: Candidate, parameters: np.ndarray, errors: np.ndarray
) -> Iterator[SuspectInput]:
    """Yield the inputs that a fit moved by far more than the `errors` that it left in them."""
    for one in (one for one in inputs if not one.is_weather):
        for block, part in candidate.parts:
            if not one.is_source_of(block):
                continue
            for name, change, error in zip(
                block.names, parameters[part], errors[part], strict=True
            ):
                if abs(change) > max(_CALIBRATED_DEVIATIONS * error, _OF_PRIOR * one.spread):
                    yield SuspectInput(one, name, float(change), True)
