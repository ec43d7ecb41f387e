"""Count the real runs that each calibrator spends on a deck with particle tracking.

    python scripts/real_runs_benchmark.py REFERENCE WORK

REFERENCE holds study.toml and its deck. WORK takes a copy with MIXELM 3, and the results, so
that the same command resumes.
"""

import argparse
import shutil
from pathlib import Path

import pandas as pd

import gwcv
from gwcv.study.schema import CalibratorName

# The hybrid method of characteristics, with 10 to 40 particles in a cell.
PARTICLE_TRACKING = """\
         3      0.75    800000         1
         3       0.5
     1e-05         2        10        40         5        80
         1         0        15
    0.0001
"""
CALIBRATORS: tuple[CalibratorName, ...] = ("builtin", "pestpp")
ZONES = {"12 zones": [3, 4], "36 zones": [9, 4]}


def prepare(reference: Path, work: Path) -> Path:
    for path in [*reference.glob("*.*"), *reference.glob("deck/*")]:
        target = work / path.relative_to(reference)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, target)
    (work / "deck" / "transport.adv").write_text(PARTICLE_TRACKING)
    return work / "study.toml"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", choices=CALIBRATORS, help="run just this calibrator")
    given = parser.parse_args()
    candidates = [{"name": name, "zones": shape} for name, shape in ZONES.items()]
    study = gwcv.load_study(
        prepare(given.reference, given.work), candidates=candidates, uncertainty={"method": "none"}
    )
    tables: dict[str, pd.DataFrame] = {}
    for calibrator in [given.only] if given.only else CALIBRATORS:
        results = gwcv.run(study, given.work / calibrator, calibrator=calibrator, report=False)
        table = results.candidates.set_index("name")
        tables[calibrator] = table[["model_runs", "train_rms_concentration"]]
    if not given.only:
        tables["pestpp over builtin"] = tables["pestpp"] / tables["builtin"]
    print(pd.concat(tables).round(3).to_string())


if __name__ == "__main__":
    main()
