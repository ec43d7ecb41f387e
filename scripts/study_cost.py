"""Measure whole studies in bare runs of their decks' own programs, and print a Markdown table.

    python scripts/study_cost.py SHARED [ROW...] [--keep FOLDER] [--with=OPTION]

SHARED holds decks/, faults/ and reference/. A ROW is a row's name, a group's name or any study
file. The groups are "default", "modflow", "large" and "reference". It runs on Linux.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import geometric_mean, median

from benchmarks.costs import Cost, bare_run, baseline_alone, baseline_run, study_cost
from benchmarks.timing import command_line, figure, keeping_bytecode, machine, table, table_row

GROUPS = {
    "default": ("pleasant_nwt", "plainfield", "class_voronoi", "shellmound", "hatari_hillslope"),
    "modflow": (
        "mf6_pleasant_lake",
        "lake2tr_mf6",
        "uzf_lak_mvr",
        "muse_gwt_p03",
        "freyberg_pest_setup",
    ),
    "large": ("300k-cells", "memory-2000-points"),
}
HEADINGS = (
    "Study",
    "Bare run, s",
    "Study, s",
    "Of which gwcv's own, s",
    "Bare runs' worth",
    "Programs started",
    "Peak MB",
)


def study_file(shared: Path, row: str) -> Path:
    if Path(row).is_file():
        return Path(row).absolute()
    return shared / ("faults/results" if row in GROUPS["large"] else "decks") / row / "study.toml"


def measure(study: Path, options: tuple[str, ...], out: Path) -> float:
    """Print a study's row, and return its cost in bare runs."""
    bare = bare_run(study)
    # This leaves bytecode and most of the compiled loops for the study to find.
    command_line("check", study, *(o for o in options if o.startswith("--simulator")))
    cost = study_cost(study, options, out)
    name, worth = " ".join([study.parent.name, *options]), cost.processor / bare
    started = ", ".join(f"{count} {program}" for program, count in cost.launches.items()) or "none"
    own = cost.processor - cost.programs
    print(table_row((name, bare, cost.processor, own, worth, started, cost.peak_megabytes)))
    return worth


def against_baseline(reference: Path, options: tuple[str, ...], out: Path) -> str:
    """Compare the reference study's wall time with that of the baseline's model runs alone."""
    one_run = baseline_run(reference)
    # The first reading only leaves bytecode for the others.
    costs: list[Cost] = [study_cost(reference / "study.toml", options, out) for _ in range(6)][1:]
    wall, alone = median(cost.wall for cost in costs), baseline_alone(one_run)
    row = {
        "One model run, s": one_run,
        "The baseline's runs alone, s": alone,
        "The reference study, wall s": wall,
        "Processor s": median(cost.processor for cost in costs),
        "Faster by": f"{figure(alone / wall)}x",
        "Peak MB": max(cost.peak_megabytes for cost in costs),
    }
    return table(list(row), [list(row.values())])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("rows", nargs="*", default=[*GROUPS, "reference"], metavar="row")
    parser.add_argument("--keep", type=Path, help="keep each row's results in a folder under this")
    parser.add_argument(
        "--with", action="append", default=[], dest="options", help="an option for `gwcv run`"
    )
    given = parser.parse_args()
    shared, options = given.shared.absolute(), tuple(given.options)
    rows = [row for name in given.rows for row in GROUPS.get(name, [name])]
    studies = {row: study_file(shared, row) for row in rows if row != "reference"}
    for row, study in studies.items():
        if not study.is_file():
            parser.error(f"{row} is neither a study file nor a row; there is no {study}")
    print(machine())
    with keeping_bytecode(), tempfile.TemporaryDirectory() as scratch:
        kept, worth = (given.keep or Path(scratch)).absolute(), {}
        if studies:
            print(f"\n{table(HEADINGS, [])}")
        for row, study in studies.items():
            real = ("--simulator=modflow",) if row in GROUPS["modflow"] else ()
            worth[row] = measure(study, real + options, kept / f"{study.parent.name}-results")
        if own := [worth[row] for row in GROUPS["default"] if row in worth]:
            mean = figure(geometric_mean(own))
            print(f'\nGeometric mean of {len(own)} in the group "default": {mean} bare runs.')
        if "reference" in rows:
            print(
                f"\n{against_baseline(shared / 'reference', options, kept / 'reference-results')}"
            )


if __name__ == "__main__":
    main()
