"""Compare the default study with recorded PESTPP-IES forecasts of the same untidy sites.

    python scripts/untidy_peer.py FOLDER [--jobs N]

FOLDER holds study.toml with its deck and wells, and three tables by `site`: samples.csv, the true
concentrations in future.csv, and the peer's median and 90% band in ies.csv. It is never written to.

The RMS error and the interval score cover every future value, as geometric means over sites. The
coverage is a mean over sites, wherever the truth or the forecast exceeds 10 mg/L.
"""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd

import gwcv
from gwcv.study.choices import CalibratorName


def scored(forecast: pd.DataFrame, truth: pd.DataFrame) -> dict[str, float]:
    both = truth.merge(forecast, on=["well", "time"], suffixes=("_true", ""), validate="1:1")
    true, value = both["value_true"], both["value"]
    miss = np.maximum(both["lower"] - true, true - both["upper"]).clip(lower=0)
    return {
        "RMS error": float(np.sqrt(((value - true) ** 2).mean())),
        "interval score": float((both["upper"] - both["lower"] + 20 * miss).mean()),
        "coverage": float((miss[(true > 10) | (value > 10)] == 0).mean()),
    }


def measure(folder: Path, calibrator: CalibratorName, site: str) -> pd.DataFrame:
    """Run one site's study, and score it beside the peer."""

    def table(name: str, as_text: bool = False) -> pd.DataFrame:
        rows = pd.read_csv(folder / f"{name}.csv", dtype=str if as_text else None)
        return rows[rows["site"] == site].drop(columns="site")

    with tempfile.TemporaryDirectory() as scratch:
        samples = Path(scratch, "site.csv")
        table("samples", as_text=True).to_csv(samples, index=False)
        study = gwcv.load_study(folder / "study.toml", observations={"samples": str(samples)})
        out = Path(scratch, "out")
        forecast = gwcv.run(study, out, calibrator=calibrator, jobs=1, report=False).forecast
    forecasts = {"gwcv": forecast[forecast["variable"] == "concentration"], "peer": table("ies")}
    return pd.DataFrame({name: scored(own, table("future")) for name, own in forecasts.items()}).T


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--jobs", type=int, help="by default, all cores")
    parser.add_argument("--calibrator", default="auto", choices=get_args(CalibratorName))
    parser.add_argument("--sites", type=int, help="how many of the sites; by default, all")
    given = parser.parse_args()
    sites = pd.read_csv(given.folder / "ies.csv")["site"].unique()[: given.sites]
    with ProcessPoolExecutor(given.jobs) as pool:
        table = pd.concat(
            dict(
                zip(
                    sites,
                    pool.map(partial(measure, given.folder, given.calibrator), sites),
                    strict=True,
                )
            )
        )
    means = np.exp(np.log(table.drop(columns="coverage")).groupby(level=1).mean())
    means.loc["ratio"] = means.loc["gwcv"] / means.loc["peer"]
    means["coverage"] = table["coverage"].groupby(level=1).mean()
    print(table.round(2).to_string(), "", means.round(3).to_string(na_rep=""), sep="\n")


if __name__ == "__main__":
    main()
