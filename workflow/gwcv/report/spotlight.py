"""Choose the wells and scenarios that get figures, so that a large study is as quick to draw."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, zip_longest

import numpy as np
import pandas as pd

from gwcv.forecast.uncertainty.limits import CONTRADICTED, WITHIN
from gwcv.report.variables import ShownVariable, reported
from gwcv.results.reading import Results

MOST_WELLS, MOST_SCENARIOS = 24, 4
# A steady state's wells stand side by side in one panel, so many more cost no more.
_MOST_STEADY_WELLS = 200
DRAW_ALL = "the command gwcv report --all draws them all."


@dataclass(frozen=True)
class Spotlight:
    """The wells and scenarios of some results that are drawn, which is all if `everything`."""

    results: Results
    everything: bool = False

    def wells(self, variable: ShownVariable, wells: Sequence[str]) -> list[str]:
        """Return those of the `wells` to draw, in their given order.

        Each reason to look at a well takes its turn to name one, so that none crowds out the rest.
        """
        most = _MOST_STEADY_WELLS if self.results.summary["steady"] else MOST_WELLS
        if self.everything or len(wells) <= most:
            return list(wells)
        turns, known = chain(*zip_longest(*self._rankings(variable)), wells), set(wells)
        chosen = set([well for well in dict.fromkeys(turns) if well in known][:most])
        return [well for well in wells if well in chosen]

    def _rankings(self, variable: ShownVariable) -> list[Sequence[str]]:
        results = self.results
        answers, samples = variable.of(results.answers), variable.of(results.samples)
        base, curve = answers[answers["scenario"].isna()], variable.of(results.curve)
        fit = variable.of(results.statistics).dropna(subset="well")
        ranges = curve.groupby("well")["value"].agg(["min", "max"])
        sizes = [ranges["max"] if variable.peaks else ranges["max"] - ranges["min"]]
        if variable.lower_limit is not None:
            sizes.append(-ranges["min"])
        unsampled = ~ranges.index.isin(results.samples["well"])
        rankings = [
            base.loc[base["verdict"] == CONTRADICTED, "well"],
            curve.loc[curve["value"].isna(), "well"],
            sizes[-1][unsampled].sort_values(ascending=False, kind="stable").index,
            *(size.sort_values(ascending=False, kind="stable").index for size in sizes),
            fit.sort_values("rms", ascending=False, kind="stable")["well"],
            samples.loc[samples["suspect"], "well"],
        ]
        return [ranking.unique().tolist() for ranking in rankings]

    @cached_property
    def scenarios(self) -> list[str]:
        """The names of the scenarios to draw one by one, in the study's order."""
        results = self.results
        names = [scenario["name"] for scenario in results.summary["scenarios"]]
        if self.everything or len(names) <= MOST_SCENARIOS:
            return names
        answers, rows = results.answers, reported(results)[0].of(results.scenarios)
        at_risk = (answers["verdict"].fillna(WITHIN) != WITHIN) | answers["first_dry"].notna()
        concern = pd.DataFrame(
            {
                "at_risk": at_risk.groupby(answers["scenario"]).sum(),
                "chance": answers.groupby("scenario")["chance_upper"].max().round(2),
                "change": np.abs(rows["change"]).groupby(rows["scenario"], observed=True).max(),
            }
        ).reindex(names)
        first = concern.sort_values(list(concern), ascending=False).index[:MOST_SCENARIOS]
        return [name for name in names if name in first]

    @property
    def leaves_out_scenarios(self) -> bool:
        return len(self.scenarios) < len(self.results.summary["scenarios"])
