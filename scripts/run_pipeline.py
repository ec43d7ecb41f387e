"""Run a study on the public programs: FloPy builds the decks, MODFLOW and MT3D simulate,
and pyemu and PESTPP-GLM calibrate. Copy this script and adapt it.

    python scripts/run_pipeline.py                  # the synthetic study on the small grid
    python scripts/run_pipeline.py site/study.toml --out site-results
"""

import argparse
import sys
from pathlib import Path

import gwcv
from gwcv.study.choices import AQUIFERS
from gwcv.study.shipped import shipped


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("study", nargs="?", type=Path, help="by default, the synthetic study")
    parser.add_argument("--grid", choices=AQUIFERS, default="small", help="of the synthetic study")
    parser.add_argument("--out", type=Path, default=Path("pipeline-results"))
    parser.add_argument("--jobs", type=int, help="by default, all cores")
    given = parser.parse_args()

    if given.study:
        study = gwcv.load_study(given.study)
    else:
        template = shipped("templates") / "synthetic-zones" / "study.toml"
        # One split with equal weights, so that PEST++ calibrates each candidate once.
        study = gwcv.load_study(
            template,
            model={"aquifer": given.grid},
            errors={"concentration": {"absolute": 25.0}},
            validation={"train_until": 5110},
            forecast={"method": "training-fit"},
        )
    results = gwcv.run(study, given.out, simulator="modflow", calibrator="pestpp", jobs=given.jobs)

    print(results.candidates.filter(regex="^name$|n_parameters|_rms|model_runs").to_string())
    print(results.summary["headline"], *results.summary["cautions"].values())
    print(
        f"The report is {given.out / 'report.html'}; the PEST++ cases are in {given.out / 'pest'}."
    )


if __name__ == "__main__":
    try:
        main()
    except (gwcv.InputError, gwcv.RunError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, gwcv.InputError) else 1)
