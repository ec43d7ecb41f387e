"""Lay out the samples and the forecasts as PEST's observations."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from gwcv.calibrators.pest_outputs import OutputRules
from gwcv.noise.residuals import Misfit
from gwcv.results.columns import dates
from gwcv.results.finished import FinishedStudy
from gwcv.results.pest_folder.names import distinct, labels, time_endings
from gwcv.site.protocol import Scenario
from gwcv.spreadsheet import Columns, stacked

# The curves keep fewer of their times where all of them together would have more values than this.
MOST_CURVE_VALUES = 5000
# PESTPP-GLM reports on every one of the key forecasts in every iteration.
MOST_KEY_FORECASTS = 200
# Nobody can take this for a forecast, and MODFLOW marks a dry cell with it too.
DRY = 1e30

# What an observation has in each column unless it is given something else.
_USUAL: dict[str, Any] = {
    "counts": 1,
    "sign": 1.0,
    "baseline": -1,
    "least": -np.inf,
    "scale": np.nan,
    "measured": np.nan,
    "non_detect": False,
    "limit": np.nan,
    "weight": 0.0,
    "rank": np.inf,
}
_SHOWN = "scenario", "well", "variable", "time", "measured", "non_detect", "scale", "limit"


@dataclass(frozen=True)
class PestObservations:
    """The observations of a PEST folder, as `for_control` file and as a `table` for people.

    `key_forecasts` names those that lead, and `rules` makes them all from the model's values.
    """

    for_control: Columns
    table: Columns
    key_forecasts: list[str]
    rules: OutputRules

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.for_control["obsnme"])


def pest_observations(finished: FinishedStudy) -> PestObservations:
    """List the samples that were fitted, any that were held out, and then the forecasts."""
    site, chosen = finished.site, finished.comparison.chosen
    lister = _ObservationLister(finished)
    parts = [*lister.samples(), *(p for own in site.futures for p in lister.forecasts(own))]
    found = {key: np.asarray(column) for key, column in stacked(parts).items()}
    rules = OutputRules(*(found[field.name] for field in fields(OutputRules)))
    simulated = rules.physical(
        [finished.forecasts.at_wells[future.name].by_entry[chosen] for future in site.futures]
    )
    # The mark differs from that of wells, so a second sample never passes for another well's.
    names = distinct(found["stem"].tolist(), time_endings(site.calendar, found["time"]), "repeat")
    target = rules.for_pest(np.where(np.isnan(found["measured"]), simulated, found["measured"]))
    control: Columns = {
        "obsnme": names,
        "obsval": target,
        "weight": found["weight"],
        "obgnme": found["group"],
    }
    table: dict[str, Any] = {"name": names, "group": found["group"]}
    table |= {key: found[key] for key in _SHOWN} | {"simulated": simulated}
    if site.calendar.origin:
        table["date"] = dates(site.calendar, found["time"])
    ranked = np.flatnonzero(np.isfinite(found["rank"] + simulated))
    leading = ranked[np.argsort(found["rank"][ranked], kind="stable")[:MOST_KEY_FORECASTS]]
    return PestObservations(control, table, [names[n] for n in np.sort(leading)], rules)


class _ObservationLister:
    """A lister of observations, a part at a time. Each part has a column for each of the rules.

    A forecast that may be a key one has a `rank` among those of its part, with 0 for the first.
    """

    def __init__(self, finished: FinishedStudy) -> None:
        self._finished, self._site = finished, finished.site
        futures = self._site.futures
        self._wells = labels(self._site.probes.well_names.tolist(), "well")
        self._variables = labels(self._site.study.variables, "variable")
        self._scenarios = labels((future.name for future in futures[1:]), "scenario")
        sizes = [len(future.probes) for future in futures]
        self._first_rows = {own.name: sum(sizes[:n]) for n, own in enumerate(futures)}

    def _part(
        self, future: Scenario, rows: np.ndarray, kind: str, group_kind: str, **given: Any
    ) -> Columns:
        """Return observations of one variable, given their `rows` as [observation, source].

        Each is named after its `kind` and its last source, and its group after the `group_kind`.
        """
        probes, last = future.probes, rows[:, -1]
        variable, wells = probes.variable[last[0]], probes.well_names[probes.well[last]]
        subject = "_".join(filter(None, [kind, self._variables[variable]]))
        columns = _USUAL | given | {"counts": rows.shape[1], "time": probes.time[last]}
        columns |= {"scenario": future.name, "variable": variable, "well": wells}
        columns["stem"] = [f"{subject}_{self._wells[well]}" for well in wells]
        columns["group"] = "_".join(filter(None, [group_kind, subject]))
        whole = {key: np.broadcast_to(column, len(rows)) for key, column in columns.items()}
        return whole | {"sources": self._first_rows[future.name] + rows.ravel()}

    def samples(self) -> Iterator[Columns]:
        final, site = self._finished.comparison.final, self._site
        # Each sample has its whole noise, and a dense series counts for less, as in any fit that
        # does not model shared errors.
        noise = {variable: replace(own, memory=0.0) for variable, own in final.noise.items()}
        others = np.setdiff1d(site.sample_rows, final.rows)
        for rows, is_fitted in ((final.rows, True), (others, False)):
            # Several samples of one day are then numbered in the order in which they were taken.
            rows = rows[np.lexsort([site.samples.time[rows], site.samples.well[rows]])]
            misfit = Misfit.of(final.observed, rows, noise)
            for variable in np.unique(final.observed.variable[rows]):
                for is_censored in (False, True):
                    mine = final.observed.variable[rows] == variable
                    if (mine := mine & (misfit.censored == is_censored)).any():
                        yield self._sample_part(misfit, mine, is_fitted, is_censored)

    def _sample_part(
        self, misfit: Misfit, mine: np.ndarray, is_fitted: bool, is_censored: bool
    ) -> Columns:
        absolute, relative = misfit.absolute[mine], misfit.relative[mine]
        is_relative = relative.all()
        # PEST++ reads a group's meaning from its first letters, so no user's word may come first.
        roles = ["less_than" if is_censored else "measured", "" if is_fitted else "held_out"]
        return self._part(
            self._site.base,
            misfit.rows[mine, None],
            "asinh" if is_relative else "",
            "_".join(filter(None, roles)),
            measured=misfit.observed[mine],
            non_detect=is_censored,
            weight=is_fitted
            * np.sqrt(misfit.shares[mine])
            / (relative if is_relative else absolute),
            if_dry=np.asarray(misfit.if_dry)[mine],
            # PESTPP-GLM knows no inequalities, and would pull a clean well up to its limit.
            least=misfit.observed[mine] if is_censored else -np.inf,
            scale=absolute / relative if is_relative else np.nan,
        )

    def forecasts(self, future: Scenario) -> Iterator[Columns]:
        site, probes = self._site, future.probes
        ahead, asked = site.is_ahead(probes), site.is_forecast(probes)
        stride = -(-asked.sum() * len(site.futures) // MOST_CURVE_VALUES)
        for variable in np.unique(probes.variable[ahead]).tolist():
            rows = np.flatnonzero(ahead & (probes.variable == variable))
            curves = rows.reshape(-1, len(np.unique(probes.time[rows])))
            times = np.union1d(
                np.flatnonzero(asked[curves[0]])[:: -max(stride, 1)], curves.shape[1] - 1
            )
            yield from self._curve_parts(future, variable, curves, times)

    def _curve_parts(
        self, future: Scenario, variable: str, curves: np.ndarray, times: np.ndarray
    ) -> Iterator[Columns]:
        """Yield a variable's values at some `times` of its curves, which are [well, time].

        Its extremes towards any limits follow, and then a scenario's change at the end.
        """
        study, forecasts = self._site.study, self._finished.forecasts
        chosen, end = self._finished.comparison.chosen, curves[:, -1]
        values = forecasts.at_wells[future.name].by_entry[chosen]
        limits = {"highest": (study.limits, 1.0), "lowest": (study.lower_limits, -1.0)}
        limits = {word: own for word, own in limits.items() if variable in own[0]}

        def part(rows: np.ndarray, word: str, **given: Any) -> Columns:
            words = "forecast", self._scenarios.get(future.name), word
            return self._part(future, rows, "_".join(filter(None, words)), "", **given)

        # A well that dries has a low head and a large drawdown.
        if_dry = DRY if variable == "drawdown" else -DRY
        ranks = np.full((len(curves), len(times)), np.inf)
        if not limits:
            ranks[:, -1] = np.arange(len(curves))
        yield part(curves[:, times].reshape(-1, 1), "", if_dry=if_dry, rank=ranks.ravel())
        for word, (given, sign) in limits.items():
            rank = _largest_first((sign * values[curves]).max(axis=1))
            yield part(curves, word, sign=sign, if_dry=sign * DRY, limit=given[variable], rank=rank)
        if future.name and len(end := end[future.base_rows[end] >= 0]):
            change = future.change(values, forecasts.base.by_entry[chosen])[end]
            rank, baseline = _largest_first(np.abs(change)), future.base_rows[end]
            yield part(end[:, None], "change", baseline=baseline, if_dry=if_dry, rank=rank)


def _largest_first(values: np.ndarray) -> np.ndarray:
    """Return each value's rank, which is 0 for the largest."""
    return np.argsort(np.argsort(-values, kind="stable"))
