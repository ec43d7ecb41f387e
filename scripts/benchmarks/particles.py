"""The real runs that each calibrator spends on a deck with particle tracking."""

import shutil
import tempfile
from pathlib import Path

import gwcv
from benchmarks.timing import table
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


def real_runs(reference: Path, under_pest: bool) -> str:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        path = prepare(reference, Path(scratch))
        for name, shape in ZONES.items():
            study = gwcv.load_study(
                path, candidates=[{"zones": shape}], uncertainty={"method": "none"}
            )
            for calibrator in CALIBRATORS[: 1 + under_pest]:
                (fit,) = gwcv.run(study, calibrator=calibrator).summary["candidates"]
                rows.append(
                    (
                        name,
                        calibrator,
                        fit["model_runs"],
                        f"{fit['train_rms']['concentration']:.2f}",
                    )
                )
    return table(("Candidate", "Calibrator", "Real runs", "Train RMS"), rows)
