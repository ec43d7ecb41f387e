"""Named checks of a study, against the thresholds in its [checks] table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gwcv.aquifer.outline import Outline
from gwcv.aquifer.outputs import Budget
from gwcv.calibrators.protocol import BLOCKED, ITERATION_LIMIT, OUT_OF_RUNS
from gwcv.comparison.final_fit import FinalFit
from gwcv.comparison.scores import Comparison
from gwcv.errors import RunError
from gwcv.forecast.forecasts import Forecasts
from gwcv.forecast.grid_numbers import grid_numbers
from gwcv.noise.residuals import Misfit, stabilised
from gwcv.site.map import SiteMap
from gwcv.site.protocol import StudySite

# A concentration this many standard deviations above zero is the plume, and not noise.
_PLUME_DEVIATIONS = 3
# On a map, the plume is where the concentration exceeds this share of its peak.
_PLUME_SHARE = 0.01
# The cells beside a pumping well would otherwise decide the grid numbers.
_CELL_QUANTILE = 0.9
_MOST_NAMES = 8
_NEEDS_REPORT = "It is made only with the report, and needs a model run that succeeds."


@dataclass(frozen=True)
class Check:
    """The result of one check, whose key in [checks] is `check`.

    `status` is "passed", "warning", "inconclusive" or "not run".
    """

    check: str
    variable: str
    scenario: str
    value: float
    threshold: float
    status: str
    detail: str


def _judged(
    site: StudySite, key: str, value: float, detail: str, variable: str = "", scenario: str = ""
) -> Check:
    threshold = getattr(site.study.checks, key)
    status = "not run" if np.isnan(value) else "warning" if abs(value) > threshold else "passed"
    return Check(key, variable, scenario, float(value), threshold, status, detail)


def make_checks(site: StudySite, comparison: Comparison, forecasts: Forecasts) -> list[Check]:
    return [
        *(() if site.named else _balances(site, forecasts)),
        *(_grid(site, site.map, comparison.final, forecasts) if site.map else ()),
        *_convergence(site, comparison),
        *_residuals(site, comparison.final),
        *_arrivals(site, comparison.final.misfit, forecasts.base.reported),
        *_length(site, comparison.final.rows),
        *(() if site.named else _stresses(site)),
    ]


def _named(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more:,} more" if more > 0 else "")


def water_error(budget: Budget) -> float:
    inflow, outflow = sum(budget.inflow.values()), sum(budget.outflow.values())
    return 2 * (inflow - outflow) / (inflow + outflow or 1)


def _balances(site: StudySite, forecasts: Forecasts) -> Iterator[Check]:
    budgets = {name: budget for name, budget in forecasts.budgets.items() if name}
    gaps = {"water_balance": {name: water_error(budget) for name, budget in budgets.items()}}
    if site.has_transport:
        errors = {name: budget.solute_error for name, budget in budgets.items()}
        gaps["solute_balance"] = {name: gap for name, gap in errors.items() if gap is not None}
    for key, by_candidate in gaps.items():
        if by_candidate:
            name, gap = max(by_candidate.items(), key=lambda item: abs(item[1]))
            detail = f'In less out, over their mean, during the record. "{name}" has the largest.'
            yield _judged(site, key, gap, detail)
        else:
            yield _judged(site, key, np.nan, _NEEDS_REPORT)


def _plume_cells(model: Outline, forecasts: Forecasts) -> np.ndarray:
    """Mark the cells of the mapped plumes or, if there are none, all that carry solute."""
    plumes = [
        field.values > _PLUME_SHARE * np.nan_to_num(field.values).max()
        for field in forecasts.fields
        if (field.scenario, field.kind) == ("", "value") and field.variable != "head"
    ]
    cells = np.any(plumes, axis=0) if np.any(plumes) else model.active("concentration")
    return np.ravel(np.asarray(cells))


def _grid(
    site: StudySite, site_map: SiteMap, final: FinalFit, forecasts: Forecasts
) -> Iterator[Check]:
    model, step = site_map.base, site_map.base.longest_transport_step
    if not site.has_transport:
        return
    if not (heads := forecasts.heads):
        yield from (_judged(site, key, np.nan, _NEEDS_REPORT) for key in ("peclet", "courant"))
        return
    properties = {name: own.values for name, own in model.properties.items()}
    properties |= final.properties
    numbers = np.fmax.reduce([grid_numbers(site_map.grid, properties, h, step or 0) for h in heads])
    inside = numbers[:, _plume_cells(model, forecasts) & ~np.isnan(numbers).any(axis=0)]
    peclet, courant = (
        np.quantile(inside, _CELL_QUANTILE, axis=1, method="higher") if inside.size else (0.0, 0.0)
    )
    most = f"{_CELL_QUANTILE:.0%} of the plume's cells are at or below it"
    why = "Above the threshold, the grid may smear the front; smaller cells would help."
    yield _judged(site, "peclet", peclet, f"{most}. {why}")
    if step is None:
        yield _judged(site, "courant", np.nan, "The program shortens its steps to suit the flow.")
    else:
        why = "Above the threshold, the time steps may smear the front; shorter ones would help."
        yield _judged(site, "courant", courant, f"{most}, before retardation. {why}")


def _convergence(site: StudySite, comparison: Comparison) -> Iterator[Check]:
    attempts = [
        (comparison.contest.site.rungs[r].candidate.name, attempt)
        for (r, _), attempt in comparison.fits.attempts.items()
    ]
    unconverged = ITERATION_LIMIT, OUT_OF_RUNS, BLOCKED
    names = [
        name
        for name, attempt in attempts
        if isinstance(attempt, RunError) or attempt.stop_reason in unconverged
    ]
    whose = f" They belong to {_named(list(dict.fromkeys(names)))}." if names else ""
    detail = f"Those that failed or were cut short, of {len(attempts):,}.{whose}"
    yield _judged(site, "unconverged_fits", len(names), detail)


def _detected(misfit: Misfit) -> np.ndarray:
    return ~misfit.censored & (misfit.observed > _PLUME_DEVIATIONS * misfit.absolute)


_PATTERNS = {
    "bias": "The mean residual over their RMS. Positive means that the model is too high.",
    "trend": "The correlation with time, within wells. A drift will carry on into the forecast.",
    "autocorrelation": "The correlation of each residual with the next at its well. If high, the "
    "misfit is more than noise, and the samples say less than their number suggests.",
}


def patterns(
    residual: np.ndarray, well: np.ndarray, time: np.ndarray, share: np.ndarray
) -> dict[str, tuple[float, float]]:
    """Return the bias, trend and autocorrelation, each from -1 to 1 and with its sample count."""
    order = np.lexsort([time, well])
    residual, time, share = residual[order], time[order], share[order]
    well = np.unique(well[order], return_inverse=True)[1]
    follows = np.flatnonzero(well[1:] == well[:-1])
    pairs = float(share[follows].sum())

    def cosine(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> float:
        size = np.sqrt((weights @ first**2) * (weights @ second**2))
        return float(weights @ (first * second) / size) if size else 0.0

    def within_wells(values: np.ndarray) -> np.ndarray:
        return values - (np.bincount(well, values) / np.bincount(well))[well]

    about_mean = residual - np.average(residual, weights=share)
    return {
        "bias": (cosine(residual, np.ones(len(residual)), share), float(share.sum())),
        "trend": (cosine(within_wells(residual), within_wells(time), share), pairs),
        "autocorrelation": (
            cosine(about_mean[follows], about_mean[follows + 1], share[follows]),
            pairs,
        ),
    }


def _residuals(site: StudySite, final: FinalFit) -> Iterator[Check]:
    misfit = final.misfit
    samples = site.samples.take(final.rows)
    simulated = final.fit.training_values
    noise = misfit.absolute, misfit.relative
    residual = stabilised(simulated, *noise) - stabilised(misfit.observed, *noise)
    # No reading is negative, so the noise about a clean well would pass for a bias.
    least = np.maximum(_PLUME_DEVIATIONS * misfit.absolute, misfit.observed * misfit.censored)
    in_plume = (simulated > least) | _detected(misfit)
    for variable in map(site.study.variables.__getitem__, np.unique(samples.variable)):
        mine = (samples.variable == variable) & ~np.isnan(simulated)
        # Neither "dry" nor a PEST setup's bound is a level for the model to be above or below.
        mine &= ~samples.censored | (variable != "head" and variable.dimension != "unknown")
        if variable.dimension == "concentration":
            mine &= in_plume
        if not mine.any():
            yield _judged(site, "bias", np.nan, "No sample stands clear of the noise.", variable)
            continue
        found = patterns(
            residual[mine], samples.well[mine], samples.time[mine], misfit.shares[mine]
        )
        for key, (value, count) in found.items():
            if not count:
                continue
            check = _judged(site, key, value, _PATTERNS[key], variable)
            if check.status == "warning" and abs(value) < 2 / np.sqrt(count):
                chance = " With so few samples, chance could give this."
                check = replace(check, status="inconclusive", detail=check.detail + chance)
            yield check


def _arrivals(site: StudySite, misfit: Misfit, reported: np.ndarray) -> Iterator[Check]:
    samples, probes = site.samples.take(misfit.rows), site.probes
    for solute in sorted({*site.study.solutes} & {*samples.variable.tolist()}):
        mine = samples.variable == solute
        clean = np.setdiff1d(samples.well[mine], samples.well[mine & _detected(misfit)])
        level = _PLUME_DEVIATIONS * np.median(misfit.absolute[mine])
        ahead = (probes.variable == solute) & (probes.time > samples.time.max())
        ahead[: probes.required] = False
        later = np.intersect1d(clean, probes.well[ahead & (reported > level)])
        above = site.terms[solute].amount(level)
        detail = (
            f"Wells that never stood clear of the noise ({above}) in training: {len(clean):,} of "
            f"{len(np.unique(samples.well[mine])):,}."
        )
        if len(later):
            names = _named(site.wells.names[later].tolist())
            detail += f" No sample fixes the arrival that is forecast at {names}."
        yield _judged(site, "unreached_wells", len(later), detail, solute)


def _length(site: StudySite, fitted_rows: np.ndarray) -> Iterator[Check]:
    times = site.samples.time[fitted_rows]
    for future in site.futures:
        steady = all(period.steady for period in future.periods_run) and not site.has_transport
        # A scenario that ends with the base forecast has nothing to add.
        end, record = future.probes.time.max(), np.ptp(times)
        if steady or (future.name and end <= site.probes.time.max()):
            continue
        ahead = max(end - times.max(), 0)
        spans = map(site.calendar.duration, (ahead, record))
        detail = "It runs {} beyond fitted samples that span {}.".format(*spans)
        ratio = ahead / record if record else np.inf if ahead else 0
        yield _judged(site, "forecast_length", ratio, detail, scenario=future.name)


def _stresses(site: StudySite) -> Iterator[Check]:
    for future in site.futures:
        unseen = future.unseen_stresses
        detail = "; ".join(unseen) or "every stress stays within the record's range"
        sentence = f"{detail[0].upper()}{detail[1:]}."
        yield _judged(site, "unseen_stresses", len(unseen), sentence, scenario=future.name)
