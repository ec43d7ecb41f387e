"""The chosen candidate's fit statistics, and measures of pattern in its residuals."""

import numpy as np

from gwcv.comparison.criteria import r_squared
from gwcv.noise.residuals import errors
from gwcv.results.outcome import FinishedStudy
from gwcv.spreadsheet import Columns, from_records


def statistics_table(outcome: FinishedStudy) -> Columns:
    """By variable, over all wells (a blank name) and then at each. Held-out samples are pooled."""
    site, winner, observed = outcome.site, outcome.comparison.winner, outcome.site.observed
    folds = outcome.plan.folds
    kinds = {
        "fitted": (outcome.fitted_rows, winner.final.training_values),
        "held out": (
            np.concatenate([fold.test for fold in folds]),
            np.concatenate([fit.held_out_values for fit in winner.fits[: len(folds)]]),
        ),
    }
    records = []
    for variable in np.unique(observed.variable).tolist():
        spread = np.ptp(observed.value[observed.variable == variable]) or np.nan
        for kind, (rows, simulated) in kinds.items():
            error = errors(observed, rows, simulated)
            mine = (observed.variable[rows] == variable) & ~np.isnan(error)
            error, value = error[mine], observed.value[rows[mine]]
            well = site.samples.well[rows[mine]]
            groups = {"": well >= 0} | {site.wells.names[n]: well == n for n in np.unique(well)}
            records += [
                {"variable": variable, "well": name, "samples": kind}
                | fit_statistics(error[own], value[own], spread)
                for name, own in groups.items()
                if own.any()
            ]
    return from_records(records)


def fit_statistics(error: np.ndarray, observed: np.ndarray, spread: float) -> dict[str, float]:
    rms = float(np.sqrt(np.mean(error**2)))
    return {
        "n": len(error),
        "mean_error": float(error.mean()),
        "mae": float(np.abs(error).mean()),
        "rms": rms,
        "scaled_rms": float(rms / spread),
        "r2": r_squared(error, observed),
    }


def patterns(
    residual: np.ndarray, well: np.ndarray, time: np.ndarray, share: np.ndarray
) -> dict[str, tuple[float, float]]:
    """Bias, trend and autocorrelation, each from -1 to 1 and with how many samples bear on it."""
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
