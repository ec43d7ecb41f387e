"""Zones against pilot points on the Freyberg aquifer, whose true K field is known.

    python scripts/freyberg.py FOLDER [--seeds 5]

FOLDER is pyemu's Freyberg model: freyberg.truth.nam, and obs_rowcol.dat with its 13 wells.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import gwcv

STUDY = """
model = {}
observations.wells = "wells.csv"
synthetic = { every = 1, until = 1, noise.head.absolute = 0.1 }
parameters.k = { initial = 5.0, prior = true }
candidates = [
    { zones = [1, 1] },
    { zones = [3, 2] },
    { zones = [4, 3] },
    { pilot_points = [8, 4], weights = [3, 1] },
]
"""


def compare(deck: Path, seed: int) -> pd.DataFrame:
    cells = pd.read_csv(deck / "obs_rowcol.dat", sep=r"\s+")
    wells = cells.assign(x=250 * (cells["col"] - 0.5), y=250 * (40.5 - cells["row"]))
    with tempfile.TemporaryDirectory() as folder:
        wells[["name", "x", "y"]].to_csv(Path(folder, "wells.csv"), index=False)
        Path(folder, "study.toml").write_text(STUDY)
        model = {"flow": deck.absolute() / "freyberg.truth.nam"}
        results = gwcv.run(
            gwcv.load_study(Path(folder, "study.toml"), model=model, synthetic={"seed": seed})
        )
    maps, table = results.maps, results.candidates.set_index("name")
    active = maps["active"]
    error = np.log10(maps["conductivity"][:, active] / maps["deck_conductivity"][active])
    return table[["train_rms_head", "test_rms_head", "forecast_rms_head"]].assign(
        log_k_rms=np.sqrt(np.mean(error**2, axis=1)), chosen=table.index == results.selected
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=5, help="of the noise")
    given = parser.parse_args()
    tables = pd.concat(compare(given.folder, seed) for seed in range(given.seeds))
    print(tables.groupby("name", sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    main()
