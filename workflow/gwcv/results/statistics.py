"""The chosen candidate's fit statistics."""

import numpy as np

from gwcv.comparison.criteria import r_squared
from gwcv.noise.residuals import errors
from gwcv.results.finished import FinishedStudy
from gwcv.spreadsheet import Columns, from_records


def statistics_table(finished: FinishedStudy) -> Columns:
    """Tabulate each variable over all wells, under a blank name, and then at each well."""
    site, winner, observed = finished.site, finished.comparison.winner, finished.site.observed
    folds = finished.plan.folds
    kinds = {
        "fitted": (finished.comparison.final.rows, winner.final.fit.training_values),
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
