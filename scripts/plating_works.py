"""Make the samples of the contaminated-site template from the site as it truly is.

    python scripts/plating_works.py

The template's own model has one K and too weak a source. The true site is known only here.
"""

import tempfile
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd

import gwcv
from gwcv.study.shipped import shipped

TEMPLATE = shipped("templates") / "contaminated-site"
TRUE_SITE = """
conductivity.zones = [[2, 1.5, 3], [3, 4.5, 3.5], [1.5, 2.5, 5]]
sources = [{ x = [175, 250], y = [400, 475], infiltration = 1e-3, concentration = 3.0 }]
"""
# These are in ug/L, as the laboratory reports them.
DETECTION_LIMIT, LEAST_NOISE = 5, 1.5


def true_values(readings: pd.DataFrame, description: Path | None = None) -> pd.DataFrame:
    """Return the true value, in the deck's units, for each row of well, date and variable."""
    description = description or shipped("models") / "plating-works.toml"
    model = tomllib.loads((TEMPLATE / "study.toml").read_text("utf-8"))["model"]
    with tempfile.TemporaryDirectory() as folder:
        site = Path(folder, "true.toml")
        site.write_text(f"like = '{description}'\n{TRUE_SITE}", "utf-8")
        tables = {"wells": TEMPLATE / "wells.csv", "samples": readings.assign(value=1.0)}
        study = {
            "model": model | {"aquifer": site},
            "observations": tables | {"trust_values": True},
        }
        return gwcv.simulate(study)


def write_samples(folder: Path) -> None:
    generator = np.random.default_rng(0)
    rounds = {
        "concentration": pd.date_range("2012-06-15", "2024-06-15", freq=pd.DateOffset(years=1)),
        "head": pd.date_range("2012-06-15", "2024-06-15", freq=pd.DateOffset(years=3)),
    }
    wells = pd.read_csv(TEMPLATE / "wells.csv")["well"]
    rows = [(well, date, name) for name, own in rounds.items() for date in own for well in wells]
    truth = true_values(pd.DataFrame(rows, columns=["well", "date", "variable"]))
    solute, heads = (truth[truth["variable"] == name] for name in rounds)

    noise = generator.normal(size=(2, len(solute)))
    found = 1000 * solute["value"].to_numpy() * np.exp(0.15 * noise[0]) + LEAST_NOISE * noise[1]
    # One result has lost its decimal point.
    found[(solute["well"] == "MW-4") & (solute["date"].dt.year == 2021)] *= 10
    results = [
        f"{float(f'{v:.3g}'):g}" if v >= DETECTION_LIMIT else f"<{DETECTION_LIMIT}" for v in found
    ]
    laboratory = solute[["well", "date"]].assign(analyte="Chromium", result=results, unit="ug/L")
    laboratory.to_csv(folder / "laboratory.csv", index=False)

    levels = (heads["value"] + generator.normal(0, 0.03, len(heads))).round(2)
    heads[["well", "date"]].assign(**{"head (m)": levels}).to_csv(
        folder / "levels.csv", index=False
    )


if __name__ == "__main__":
    write_samples(TEMPLATE)
