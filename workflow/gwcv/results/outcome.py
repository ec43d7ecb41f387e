"""What a finished study hands to the writers of the results folder."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gwcv.comparison.scores import Comparison
from gwcv.forecast.blending import Forecast
from gwcv.forecast.forecasts import Forecasts
from gwcv.forecast.uncertainty.assessment import Assessment
from gwcv.site.engine import Engine
from gwcv.site.modflow.novelty import unseen_stresses
from gwcv.site.modflow.reading import Site
from gwcv.site.plan import Plan
from gwcv.study.variables import basis


@dataclass(frozen=True)
class FinishedStudy:
    """Everything that a study found."""

    site: Site
    plan: Plan
    engine: Engine
    comparison: Comparison
    outlook: Forecasts
    assessment: Assessment
    program_check: dict[str, Any]
    hold_out_uses: int

    @property
    def forecast(self) -> Forecast:
        return self.outlook.base

    @property
    def fitted_rows(self) -> np.ndarray:
        """The samples that the final fits were fitted to."""
        contest = self.comparison.contest
        return contest.training_sets[contest.final].train

    @cached_property
    def unseen_stresses(self) -> list[str]:
        """Those of the base forecast."""
        deck, samples, probes = self.site.deck, self.site.samples, self.site.probes
        return list(unseen_stresses(deck, samples.time.max(), deck, probes.time.max()))


def has_transport(site: Site) -> bool:
    return any(basis(variable) == "concentration" for variable in np.unique(site.probes.variable))
