"""What a finished study hands to the writers of the results folder, which run no model."""

from dataclasses import dataclass

from gwcv.calibrators.protocol import Calibrator
from gwcv.comparison.plan import Plan
from gwcv.comparison.scores import Comparison
from gwcv.forecast.checks import Check
from gwcv.forecast.forecasts import Forecasts
from gwcv.forecast.run_budget import RunBudget
from gwcv.forecast.uncertainty.assessment import Assessment
from gwcv.site.protocol import Discrepancy, StudySite


@dataclass(frozen=True)
class FinishedStudy:
    """Everything that a study found.

    `program_check` compares the built-in simulator with the real programs on the base deck, and
    `scenario_checks` on each scenario's. `hold_out_uses` counts the different forecasts that have
    been scored on the final hold-out.
    """

    site: StudySite
    plan: Plan
    comparison: Comparison
    forecasts: Forecasts
    assessment: Assessment
    checks: list[Check]
    calibrator: Calibrator
    program_check: dict[str, Discrepancy]
    scenario_checks: dict[str, Discrepancy]
    hold_out_uses: int
    budget: RunBudget
