"""Each scenario's spread, bands and chances, from members or from a linearisation."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from gwcv.aquifer.properties import Properties
from gwcv.errors import RunError
from gwcv.execution.runtime import Runtime
from gwcv.forecast.blending import Forecast
from gwcv.forecast.fields import Field, as_fields
from gwcv.forecast.forecasts import Forecasts
from gwcv.forecast.uncertainty.judging import Judge
from gwcv.forecast.uncertainty.linear import Linearisation
from gwcv.forecast.uncertainty.spread import SampledSpread, Spread, band, chance_of_passing
from gwcv.forecast.uncertainty.worth import Worth, variances
from gwcv.site.map import SiteMap
from gwcv.site.protocol import Scenario, StudySite
from gwcv.spreadsheet import Columns


@dataclass(frozen=True)
class Bands:
    """A finder of each scenario's spread, from the `members` or else from the linearisation.

    Of the `count` members that were wanted, any that are missing count as failed. Only a
    linearisation shows the `worth` of samples.
    """

    site: StudySite
    members: Sequence[Properties]
    count: int
    widening: Mapping[str, float]
    runtime: Runtime
    linear: Linearisation | None = None
    worth: Worth | None = None
    _shortages: dict[str, np.ndarray] = field(default_factory=dict)
    _base_runs: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)

    def values_of(self, forecast: Forecast) -> tuple[np.ndarray, np.ndarray]:
        """Run the members. Return their values as [member, row], and mark those that failed.

        The base forecast's are kept, so a correction to them holds for its bands.
        """
        is_base = forecast.probes is self.site.probes
        if is_base and self._base_runs:
            return self._base_runs[0]
        rows = np.arange(len(forecast.probes))
        values, failed = np.full((self.count, len(rows)), np.nan), np.ones(self.count, bool)
        runs = self.runtime.run_models(
            "Running the members", lambda own: forecast.simulator.run([own], rows)[0], self.members
        )
        for n, outcome in enumerate(runs):
            if not isinstance(outcome, RunError):
                values[n], failed[n] = outcome, False
        if is_base:
            self._base_runs.append((values, failed))
        return values, failed

    def _spread(self, judge: Judge, slopes: np.ndarray | None = None) -> Spread:
        forecast, linear = judge.forecast, self.linear
        if linear and not self.members:
            return linear.spread(judge, linear.slopes_of(forecast) if slopes is None else slopes)
        values, failed = self.values_of(forecast)
        if judge.name not in self._shortages:
            run_each = partial(self.runtime.run_models, "Running the members", models=self.members)
            found = run_each(judge.drying.shortage_under) if judge.drying else [(False, False)]
            self._shortages[judge.name] = np.pad(found, ((0, self.count - len(found)), (0, 0)))
        short, stopped = self._shortages[judge.name].T & ~failed
        scale = judge.scale(forecast.reported)
        if self.site.named:
            # A value that no member makes negative, such as a travel time, stays so when widened.
            scale = replace(scale, least=np.where((values < 0).any(axis=0), -np.inf, 0))
        return SampledSpread(failed, short, stopped, scale, values)

    def by_scenario(
        self, forecasts: Forecasts
    ) -> Iterator[tuple[str, Spread, dict[str, np.ndarray], Iterator[Columns]]]:
        """Yield each future's name, its spread, the columns of its bands, and its answers."""
        linear, spreads = self.linear, dict[str, Spread]()
        for scenario in self.site.futures:
            name, probes, slopes = scenario.name, scenario.probes, None
            judge = Judge(self.site, forecasts, name, widening=self.widening)
            variance = np.zeros((2, len(probes)))
            if linear:
                slopes = linear.slopes_of(judge.forecast) if name else linear.base_slopes
                variance = variances(linear.posterior, slopes)
                self._add_worth(scenario, slopes, linear.base_slopes)
            spread = self._spread(judge, slopes)
            base = spreads.setdefault("", spread)
            reported, rows = judge.forecast.reported, np.arange(probes.required, len(probes))
            edges = band(spread, reported, rows, judge.limits.if_dry)
            columns = dict(zip(("lower", "upper"), edges, strict=True))
            if name:
                change = scenario.change(reported, forecasts.base.reported)
                dry = judge.limits.if_dry.less(forecasts.base.reported[scenario.base_rows])
                edges = band(spread.less(base, scenario.base_rows), change, rows, dry)
                columns |= dict(zip(("change_lower", "change_upper"), edges, strict=True))
            yield name, spread, columns, judge.answers(spread, variance)

    def _add_worth(self, scenario: Scenario, slopes: np.ndarray, of_base: np.ndarray) -> None:
        probes, ahead = scenario.probes, self.site.is_ahead(scenario.probes)
        if scenario.name:
            ahead &= scenario.base_rows >= 0
        for variable in np.unique(probes.variable[ahead]) if self.worth else ():
            mine = ahead & (probes.variable == variable)
            assert self.worth
            self.worth.add(
                slopes[mine] - (of_base[scenario.base_rows[mine]] if scenario.name else 0)
            )

    def chance_maps(self, site_map: SiteMap, forecasts: Forecasts) -> Iterator[Field]:
        site = self.site
        limited = {*site.study.limits, *site.study.lower_limits}
        for name, forecast in forecasts.mapped.items():
            judge = Judge(site, forecasts, name, True, self.widening)
            if judge.limits.apply.any():
                chance = chance_of_passing(self._spread(judge), judge.limits)
                maps = as_fields(site_map.grid, name, "chance", forecast.probes, chance)
                yield from (one for one in maps if one.variable in limited)
