"""How well each method forecasts a known truth, on seeded synthetic sites.

    python scripts/skill_benchmark.py [--first 100] [--sites 96]

Each figure is a geometric mean over sites of a method's forecast RMS divided by that of one
train-test split with equal weights. The defaults were tuned on seeds 0 to 23.

The 90% bands are scored wherever the truth or the forecast exceeds 10 mg/L: by how often they hold
the truth, and by their interval score over that of the winner's own linear bands.
"""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from synthetic_sites import SyntheticSite

import gwcv
from gwcv.study.shipped import shipped

SINGLE_SPLIT: dict[str, Any] = {
    "errors": {"concentration": {"absolute": 25.0}},
    "validation": {"train_until": 5110},
    "forecast": {"method": "training-fit"},
}
DEFAULT = {"candidates": None}
# The one fold is only there to be scored: the refit to all the samples makes the forecast.
TARGET_MISFIT = {
    "candidates": [{"pilot_points": [7, 9], "regularisation": "target-misfit"}],
    "validation": {"folds": 1},
}
WINNER_ALONE = DEFAULT | {"forecast": {"method": "refit"}, "uncertainty": {"method": "fosm"}}


def band_scores(default: gwcv.Results, plain: gwcv.Results) -> dict[str, float]:
    keys = ["well", "time"]
    truth = default.forecast[keys].astype({"time": float}).merge(default.truth, on=keys)["value"]
    scored = (truth > 10) | (default.forecast["value"] > 10)
    held, scores = [], []
    for results in (default, plain):
        lower, upper = results.forecast["lower"], results.forecast["upper"]
        miss = np.maximum(lower - truth, truth - upper).clip(lower=0)[scored]
        held.append((miss == 0).mean())
        scores.append(np.log(((upper - lower)[scored] + 20 * miss).mean()))
    return {"interval score": scores[0] - scores[1], "coverage": held[0], "plain coverage": held[1]}


def measure(seed: int) -> dict[str, Any]:
    site, template = SyntheticSite(seed), shipped("templates") / "synthetic-zones" / "study.toml"
    with tempfile.TemporaryDirectory() as folder:
        own = site.settings(Path(folder))
        single, default, plain, target = (
            gwcv.run(
                gwcv.load_study(template, **own, **changes),
                Path(folder, "out"),
                jobs=1,
                report=False,
            )
            for changes in (SINGLE_SPLIT, DEFAULT, WINNER_ALONE, TARGET_MISFIT)
        )
    by_name = default.candidates.set_index("name")["forecast_rms_concentration"]
    errors = {
        "default": default.summary["forecast_rms"]["concentration"],
        "refit": by_name[default.selected],
        "BIC": by_name[default.summary["other_choices"]["bic"]],
        "PHIMLIM": target.summary["forecast_rms"]["concentration"],
    }
    base = single.summary["forecast_rms"]["concentration"]
    ratios = {method: np.log(rms / base) for method, rms in errors.items()}
    return {"class": site.kind} | ratios | band_scores(default, plain)


def interval(values: np.ndarray) -> np.ndarray:
    """Of the mean, at 90%, by a bootstrap over sites."""
    draws = np.random.default_rng(0).choice(values, (5000, len(values)))
    return np.quantile(draws.mean(axis=1), [0.05, 0.95])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=100, help="the first site's seed")
    parser.add_argument("--sites", type=int, default=96)
    parser.add_argument("--jobs", type=int, help="by default, all cores")
    given = parser.parse_args()
    with ProcessPoolExecutor(given.jobs) as pool:
        sites = pd.DataFrame(pool.map(measure, range(given.first, given.first + given.sites)))
    for name, group in [*sites.groupby("class"), ("all", sites)]:
        print(f"{name} ({len(group)} sites)")
        for method in sites.columns[1:]:
            figures = np.append(group[method].mean(), interval(group[method].to_numpy()))
            mean, low, high = figures if "coverage" in method else np.exp(figures)
            print(f"  {method:<16}{mean:.3f}  ({low:.2f} to {high:.2f})")


if __name__ == "__main__":
    main()
