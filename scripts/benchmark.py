"""Time gwcv beside the programs that it stands in for, and print the tables as Markdown.

    python scripts/benchmark.py [REFERENCE] [--only PART...] [--pestpp]

REFERENCE holds study.toml, and in pestpp/ one folder with a case.pst for each calibration.
Only the parts "studies" and "particles" need it. study_cost.py times studies of public decks.
"""

import argparse
import os
import sys
import time
from pathlib import Path

from benchmarks import cluster, commands, particles, scaling, simulator, solvers, studies
from benchmarks.timing import keeping_bytecode, machine

PARTS = "studies", "simulator", "solvers", "scaling", "commands", "cluster", "particles"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path, nargs="?")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="just these parts")
    parser.add_argument("--pestpp", action="store_true", help="also time gwcv under PEST++")
    picture = Path(__file__).parents[1] / "docs" / "scaling.png"
    parser.add_argument("--figure", type=Path, default=picture, help="for the scaling curves")
    given = parser.parse_args()
    if not given.reference and {"studies", "particles"} & set(given.only):
        parser.error("the parts studies and particles need REFERENCE")
    parts = {
        "studies": lambda: studies.whole_studies(given.reference, given.pestpp),
        "simulator": simulator.runs_and_jacobians,
        "solvers": solvers.libraries,
        "scaling": lambda: scaling.curves(given.figure),
        "commands": commands.every_command,
        "cluster": cluster.overhead,
        "particles": lambda: particles.real_runs(given.reference, given.pestpp),
    }
    print(machine())
    with keeping_bytecode():
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        for name, part in parts.items():
            if name in given.only:
                began = time.perf_counter()
                print(f"\n## {name.capitalize()}\n\n{part()}", flush=True)
                print(f"({name} took {time.perf_counter() - began:.0f} s)", file=sys.stderr)


if __name__ == "__main__":
    main()
