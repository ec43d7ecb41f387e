"""Time whole studies beside hand-built PEST++ cases, on the same cores and in one run.

    python scripts/benchmark.py REFERENCE [--pestpp]

REFERENCE holds study.toml, and in pestpp/ one folder with a case.pst for each calibration.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gwcv.execution.graph import available_cores

DEFAULT_STUDY = """
import sys, gwcv
unset = dict(errors=None, candidates=None, validation=None, forecast={"method": None})
gwcv.run(gwcv.load_study(sys.argv[1], **unset))
"""


def seconds(*command: object, folder: Path | None = None) -> float:
    began = time.perf_counter()
    subprocess.run(list(map(str, command)), cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - began


def baseline(cases: Path, scratch: Path) -> float:
    """PESTPP-GLM on every case, the largest first, one on each core."""
    copy = shutil.copytree(cases, scratch / "baseline", copy_function=shutil.copyfile)
    for path in (copy, *copy.rglob("*")):
        path.chmod(0o755)
    largest_first = sorted(copy.glob("*/case.pst"), key=lambda case: -case.stat().st_size)
    began = time.perf_counter()
    with ThreadPoolExecutor(available_cores()) as pool:
        list(pool.map(lambda c: seconds("pestpp-glm", c.name, folder=c.parent), largest_first))
    return time.perf_counter() - began


def command_line(study: Path, *options: str) -> float:
    with tempfile.TemporaryDirectory() as out:
        return seconds(sys.executable, "-m", "gwcv", "run", study, "--out", out, *options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path)
    parser.add_argument("--pestpp", action="store_true", help="also time gwcv under PEST++")
    given = parser.parse_args()
    study = given.reference / "study.toml"
    command_line(study, "--no-report")
    with tempfile.TemporaryDirectory() as scratch:
        peer = baseline(given.reference / "pestpp", Path(scratch))
    times = {
        "PEST++ by hand": peer,
        "gwcv run --no-report": sorted(command_line(study, "--no-report") for _ in range(3))[1],
        "the default study": seconds(sys.executable, "-c", DEFAULT_STUDY, study),
    }
    if given.pestpp:
        times["gwcv run under PEST++"] = command_line(study, "--no-report", "--calibrator=pestpp")
    for work, spent in times.items():
        print(f"{work:<30}{spent:8.1f} s{peer / spent:8.2f}x")


if __name__ == "__main__":
    main()
