"""A rung of the ladder: one candidate under one strength of regularisation."""

from dataclasses import dataclass

from gwcv.candidates.blocks import Candidate, Penalty


@dataclass(frozen=True)
class Rung:
    """A candidate with its penalty, which is `prior + regularisation x weight`.

    With `target_misfit` the calibrator finds the weight itself. With `stop_early` the number of
    iterations comes from an inner split of the training data.
    """

    candidate: Candidate
    prior: Penalty
    regularisation: Penalty
    weight: float | None = None
    target_misfit: float | None = None
    stop_early: bool = False

    @classmethod
    def plain(cls, candidate: Candidate) -> "Rung":
        """Return the rung of a candidate that has no prior and no regularisation."""
        return cls(candidate, Penalty.none(candidate.size), Penalty.none(candidate.size))

    def penalty(self, weight: float | None) -> Penalty:
        return self.prior + self.regularisation * weight if weight else self.prior
