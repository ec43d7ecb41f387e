"""Answer what a client asks of a curve: how high or low, when, and how likely to pass a limit."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from gwcv.forecast.uncertainty.limits import (
    DRIES_FIRST,
    OUTVOTED,
    PASSES,
    PUMP_STOPS,
    WITHIN,
    Limits,
    chance_range,
    quotable,
)
from gwcv.forecast.uncertainty.spread import Spread, in_bands, in_parts, quantiles
from gwcv.simulators.probes import Probes

# The names of the measures towards each limit. The first three of each have a band.
_UPWARDS = ("peak", "peak_time", "first_above", "last_above")
_DOWNWARDS = ("lowest", "lowest_time", "first_below", "last_below")
_AHEAD = ("peak_ahead", "lowest_ahead")
TIMES = (*_UPWARDS[1:], *_DOWNWARDS[1:], "first_dry")
# A well is not called within its limit if more than this share of the members pass that limit.
_NEARLY_ALL = 0.9


def crossing(
    times: np.ndarray, curves: np.ndarray, limit: np.ndarray, dry: np.ndarray | None = None
) -> np.ndarray:
    """Return when each curve, along the last axis, first exceeds its limit, or else infinity.

    The time is interpolated, but not to or from a value that is only the bound of a `dry` well.
    """
    if not np.isfinite(limit).any():
        return np.full(curves.shape[:-1], np.inf)
    above = curves > limit[:, None]
    after = above.argmax(axis=-1)
    before = np.maximum(after - 1, 0)
    known = curves if dry is None else np.where(dry, np.nan, curves)
    low, high = (np.take_along_axis(known, n[..., None], -1)[..., 0] for n in (before, after))
    share = np.divide(limit - low, high - low, out=np.ones(low.shape), where=high > low)
    time = np.where(share < 1, times[before] + share * (times[after] - times[before]), times[after])
    return np.where(above.any(axis=-1), time, np.inf)


def _measures(
    times: np.ndarray, least: np.ndarray, dry: np.ndarray, limit: np.ndarray
) -> list[np.ndarray]:
    """Return the peak, its time, and the first and last times above the limit.

    `least` is the least that each value can be, which matters where a well is dry.
    """
    peak = least.max(axis=-1)
    known = np.isfinite(peak)
    return [
        np.where(known, peak, np.nan),
        np.where(known, times[least.argmax(axis=-1)], np.nan),
        crossing(times, least, limit, dry),
        crossing(times[::-1], least[..., ::-1], limit, dry[..., ::-1]),
    ]


def _both_ways(
    times: np.ndarray, curves: np.ndarray, limits: Limits, ahead: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the measures of the whole curves, and the extremes of the part that is `ahead`."""
    dry = np.isnan(curves)
    least, most = limits.ranges(curves, dry)
    upwards = _measures(times, least, dry, limits.upper[:, 0])
    downwards = _measures(times, -most, dry, -limits.lower[:, 0])
    downwards[0] = -downwards[0]
    later = least.max(-1, where=ahead, initial=-np.inf), most.min(-1, where=ahead, initial=np.inf)
    values = [*upwards, *downwards, *(np.where(np.isfinite(own), own, np.nan) for own in later)]
    return dict(zip(_UPWARDS + _DOWNWARDS + _AHEAD, values, strict=True))


def _banded(
    found: dict[str, np.ndarray], members: dict[str, np.ndarray], has_gaps: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the band of each measure, widened if need be to take in its reported value."""
    bands = {}
    for name in (*_UPWARDS[:3], *_DOWNWARDS[:3], *_AHEAD):
        lower, upper = quantiles(members[name]) if members else np.full((2, 1), np.nan)
        bands[f"{name}_lower"] = np.minimum(lower, found[name])
        bands[f"{name}_upper"] = np.maximum(upper, found[name])
    # Nothing shows how far a well goes once it is dry, nor when in its step it dried.
    for edge in ("peak_upper", "lowest_lower", "peak_ahead_upper", "lowest_ahead_lower"):
        bands[edge][has_gaps] = np.nan
    for name, edge in product(("first_above", "first_below"), ("lower", "upper")):
        bands[f"{name}_{edge}"][found[name] == found["first_dry"]] = np.nan
    return bands


def _curves_alike(probes: Probes, is_ahead: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the rows, as [curve, time], of each set of forecast curves that share their times."""
    variable, well = probes.variable[probes.required :], probes.well[probes.required :]
    is_first = np.append(True, (variable[1:] != variable[:-1]) | (well[1:] != well[:-1]))
    starts = probes.required + np.flatnonzero(is_first)
    lengths = np.diff(starts, append=len(probes))
    for length in np.unique(lengths):
        rows = starts[lengths == length, None] + np.arange(length)
        rows = rows[is_ahead[rows].any(axis=1)]
        kind = np.unique(probes.time[rows], axis=0, return_inverse=True)[1].ravel()
        yield from (rows[kind == n] for n in np.unique(kind))


def answers(
    probes: Probes,
    reported: np.ndarray,
    spread: Spread | None,
    is_ahead: np.ndarray,
    limits: Limits,
    variances: np.ndarray,
    pumps_short: bool = False,
) -> Iterator[dict[str, np.ndarray]]:
    """Yield the answers for some of the curves at a time, as columns.

    `variances` holds each row's unconstrained variance, and then its whole variance.

    `pumps_short` says that pumps stop or are cut back in the reported forecast.
    """
    for part, members in (
        own
        for rows in _curves_alike(probes, is_ahead)
        for own in (in_parts(spread, rows) if spread else [(rows, None)])
    ):
        times = probes.time[part[0]]
        own, ahead, blank = limits.take(part), is_ahead[part], np.full(len(part), np.nan)
        curves = reported[part]
        found, dry = _both_ways(times, curves, own, ahead), own.is_dry(curves)
        found["first_dry"] = np.where(dry.any(axis=-1), times[dry.argmax(axis=-1)], np.nan)
        found |= {"limit": own.upper[:, 0], "lower_limit": own.lower[:, 0]}
        sure, possible = ((passed & ahead).any(axis=-1) for passed in own.passed(curves))
        verdict = np.select(
            [~own.apply[:, 0], sure, possible],
            ["", PASSES, DRIES_FIRST],
            PUMP_STOPS if pumps_short else WITHIN,
        )
        measured, least, most, found["chance_dry"] = {}, blank, blank, blank
        if spread and members is not None:
            measured = _both_ways(times, in_bands(spread, members), own, ahead)
            sure, possible = ((passed & ahead).any(axis=-1) for passed in own.passed(members))
            least, most = (
                np.where(np.isin(verdict, (PASSES, WITHIN)), chance, np.nan)
                for chance in chance_range(sure, possible, spread.failed, spread.short)
            )
            verdict = np.where((verdict == WITHIN) & (least > _NEARLY_ALL), OUTVOTED, verdict)
            dries = (own.is_dry(members) & ahead).any(axis=-1) & ~spread.failed[:, None]
            found["chance_dry"] = dries.mean(axis=0)
        found |= _banded(found, measured, np.isnan(curves).any(axis=-1))
        found |= {"chance": quotable(least, most), "chance_lower": least, "chance_upper": most}
        loose, whole = (variances[:, part] * ahead).sum(axis=-1)
        found["unconstrained"] = np.divide(loose, whole, out=blank.copy(), where=whole > 0)
        named = {
            "well": probes.well_names[probes.well[part[:, 0]]],
            "variable": probes.variable[part[:, 0]],
        }
        numbers = {key: np.where(np.isinf(values), np.nan, values) for key, values in found.items()}
        yield named | numbers | {"verdict": verdict}
