"""What a client asks of each curve: how high, when, and how likely to pass a limit."""

from collections.abc import Iterator, Mapping

import numpy as np

from gwcv.monitoring.probes import Probes
from gwcv.spreadsheet import Columns
from gwcv.uncertainty.spread import Spread, in_parts, quantiles

TIMES = ("peak_time", "first_above", "last_above")


def crossing(times: np.ndarray, curves: np.ndarray, limit: np.ndarray) -> np.ndarray:
    """When each curve, along the last axis, first stands above its limit; infinite if never."""
    above = curves > limit[:, None]
    after = above.argmax(axis=-1)
    before = np.maximum(after - 1, 0)
    low, high = (np.take_along_axis(curves, n[..., None], -1)[..., 0] for n in (before, after))
    share = np.divide(limit - low, high - low, out=np.ones(low.shape), where=high > low)
    return np.where(
        above.any(axis=-1), times[before] + share * (times[after] - times[before]), np.inf
    )


def _measures(times: np.ndarray, curves: np.ndarray, limit: np.ndarray) -> dict[str, np.ndarray]:
    peak, wet = np.fmax.reduce(curves, axis=-1), np.nan_to_num(curves, nan=-np.inf)
    return {
        "peak": peak,
        "peak_time": np.where(np.isnan(peak), np.nan, times[wet.argmax(axis=-1)]),
        "first_above": crossing(times, curves, limit),
        "last_above": crossing(times[::-1], curves[..., ::-1], limit),
    }


def answers(
    probes: Probes,
    reported: np.ndarray,
    spread: Spread | None,
    is_ahead: np.ndarray,
    limits: Mapping[str, float],
    variances: np.ndarray,
) -> Iterator[Columns]:
    """`variances` holds each row's unconstrained variance, and its whole one."""
    times = np.unique(probes.time[probes.required :])
    rows = np.arange(probes.required, len(probes)).reshape(-1, len(times))
    rows = rows[is_ahead[rows].any(axis=1)]
    for part, members in in_parts(spread, rows) if spread else [(rows, None)]:
        variable, ahead = probes.variable[part[:, 0]], is_ahead[part]
        limit = np.array([limits.get(name, np.nan) for name in variable.tolist()])
        found = _measures(times, reported[part], limit) | {"limit": limit}
        possible = {} if members is None else _measures(times, members, limit)
        blank = np.full(len(part), np.nan)
        for name in ("peak", "peak_time", "first_above"):
            lower, upper = quantiles(possible[name]) if possible else (blank, blank)
            found[f"{name}_lower"] = np.minimum(lower, found[name])
            found[f"{name}_upper"] = np.maximum(upper, found[name])
        found["chance"] = blank
        if members is not None:
            passed = ((members > limit[:, None]) & ahead).any(axis=-1).mean(axis=0)
            found["chance"] = np.where(np.isnan(limit), np.nan, passed)
        loose, whole = (variances[:, part] * ahead).sum(axis=-1)
        found["unconstrained"] = np.divide(loose, whole, out=blank.copy(), where=whole > 0)
        named = {"well": probes.well_names[probes.well[part[:, 0]]], "variable": variable}
        yield named | {key: np.where(np.isinf(v), np.nan, v) for key, v in found.items()}
