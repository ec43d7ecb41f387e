"""A rung of the ladder: one candidate under one strength of regularisation."""

from dataclasses import dataclass, replace

import numpy as np

from gwcv.candidates.blocks import Candidate, Penalty
from gwcv.candidates.geostatistics import RandomField, Variogram


@dataclass(frozen=True)
class Rung:
    """A candidate with its penalty, which is `prior + regularisation x weight`.

    With `target_misfit` the calibrator finds the weight itself. With `stop_early` the number of
    iterations comes from an inner split of the training data. With `fields`, the regularisation is
    their prior under the `variogram`, which each training set estimates afresh. A rung whose
    prior is too large for a penalty has `draws` from it, as [member, parameter], for an ensemble.
    """

    candidate: Candidate
    prior: Penalty
    regularisation: Penalty
    weight: float | None = None
    target_misfit: float | None = None
    stop_early: bool = False
    fields: tuple[RandomField, ...] = ()
    variogram: Variogram | None = None
    draws: np.ndarray | None = None

    @classmethod
    def plain(cls, candidate: Candidate) -> "Rung":
        """Return the rung of a candidate that has no prior and no regularisation."""
        return cls(candidate, Penalty.none(candidate.size), Penalty.none(candidate.size))

    def under(self, variogram: Variogram | None) -> "Rung":
        """Return the rung with this variogram, if it has any use for one."""
        if not (self.fields and variogram):
            return self
        parts = (field.penalty(variogram) for field in self.fields)
        regularisation = sum(parts, Penalty.none(self.candidate.size))
        return replace(self, regularisation=regularisation, variogram=variogram)

    def penalty(self, weight: float | None) -> Penalty:
        return self.prior + self.regularisation * weight if weight else self.prior
