"""The tutorial's study of Pleasant Lake, with a new well of 2,000 m3/d.

    python scripts/pleasant_lake.py SOURCE WORK

SOURCE holds the USGS's model/ and observations/ folders. WORK takes the study and its results.
The script then prints what each candidate says of the new well.
"""

import argparse
import shutil
from pathlib import Path

import numpy as np

import gwcv

NEW_WELL = """BEGIN dimensions
  MAXBOUND 1
END dimensions
BEGIN period 1
  4 27 31 -2000
END period
"""


def prepare(source: Path, work: Path) -> Path:
    copies = {"model": "model", "new-well": "model", "observations": "observations"}
    for copy, original in copies.items():
        for path in filter(Path.is_file, (source / original).rglob("*")):
            target = work / copy / path.relative_to(source / original)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
    (work / "new-well" / "new.wel").write_text(NEW_WELL)
    names = work / "new-well" / "pleasant.nam"
    names.write_text(names.read_text().replace("END packages", "  WEL6 new.wel new\nEND packages"))
    return shutil.copyfile(Path(__file__).with_suffix(".toml"), work / "study.toml")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--jobs", type=int, help="by default, all cores")
    parser.add_argument("--set-up-only", action="store_true", help="do not run the study")
    given = parser.parse_args()
    study = prepare(given.source, given.work)
    if given.set_up_only:
        return
    results = gwcv.run(study, given.work / "results", jobs=given.jobs)

    maps, table = results.maps, results.candidates.set_index("name")
    factors = maps["conductivity"][:, maps["active"]] / maps["deck_conductivity"][maps["active"]]
    table = table[["test_rms_head", "test_loss", "at_bounds", "model_runs"]]
    table = table.assign(k_factor=np.exp(np.log(factors).mean(axis=1)))
    last = results.candidate_scenarios.drop_duplicates(["candidate", "well"], keep="last")
    changes = last.pivot(index="candidate", columns="well", values="change")
    print(table.join(-changes[["new well", "lake"]]).round(4).to_string())
    for yardstick in results.summary["yardsticks"]:
        print(yardstick["name"], yardstick["test_rms"], yardstick["test_loss"])
    print(results.scenarios[results.scenarios["well"].isin(["new well", "lake"])].to_string())
    print(results.summary["headline"], *results.summary["cautions"].values())


if __name__ == "__main__":
    main()
