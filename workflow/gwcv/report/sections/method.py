"""The sentences and tables on how the study was done: its folds, programs, noise and inputs."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from gwcv.report.formatting import NONE, Cell, Table, fixed, number, table_of_columns, with_unit
from gwcv.report.timeline import Timeline
from gwcv.report.variables import named, sampled
from gwcv.results.reading import Results
from gwcv.results.upgrading import has_earlier_methods
from gwcv.study.choices import CalibratorName, simulator_in_words
from gwcv.study.schema import Scheme

SCHEMES: dict[Scheme, str] = {
    "wells-and-times": "Wells and times: each fold trains up to a date without some of the wells. "
    "It is tested on those wells, and on the samples that come next at all of them.",
    "train-test": "One split by date: the earlier samples train and the later ones test.",
    "rolling-origin": "Rolling origins: each fold trains on all samples up to a date, and is "
    "tested on those that come next.",
    "leave-wells-out": "Wells left out: each fold is tested on wells that it did not train on.",
    "blocked-k-fold": "Blocked folds: each is tested on one block of the record, and trains on "
    "the rest.",
    "shuffle-split": "Shuffled splits: each fold is tested on samples drawn at random.",
    "leave-groups-out": "Groups left out: each fold is tested on observation groups that it did "
    "not train on, or on series if there is one group.",
}

CALIBRATORS: dict[CalibratorName, str] = {
    "auto": "the default calibrator",
    "builtin": "the built-in calibrator",
    "pestpp": "PEST++",
    "ensemble": "the built-in ensemble smoother",
    "pestpp-ies": "an ensemble smoother whose steps PESTPP-IES took",
}
# These bands estimate the noise once more for themselves.
_ESTIMATING = ("linear", "ensemble")


def scheme(results: Results) -> Iterator[str]:
    """Describe the validation scheme."""
    text, samples = SCHEMES[results.summary["scheme"]], results.samples
    if "pest" in results.summary and results.summary["scheme"] == "leave-wells-out":
        text = "Each fold is tested on series, or single observations, that it did not train on."
    later = samples["time"][samples["role"] == "training"] > results.folds["train_until"].max()
    note = (
        " One round of a steady state counts from the start of its period, whatever its date. A "
        "variable that was sampled only after a fold's date has no part in that fold."
    )
    yield text + note if Timeline(results).split_by_date and later.any() else text


def folds(results: Results) -> Iterator[Table]:
    timeline, found = Timeline(results), results.folds
    columns, note, setup = {"Fold": found["fold"]}, "", results.summary.get("pest")
    if timeline.leaves_wells_out:
        found = found.assign(test_from=timeline.first_later_tests())
    for kind, word in (("train", "Training"), ("test", "Test")):
        times = f"{word} dates" if timeline.start else with_unit(results, f"{word} times", "time")
        ends = found[[f"{kind}_from", f"{kind}_until"]].map(timeline.words).to_numpy()
        if not (setup and set(results.samples["variable"]) <= set(setup["timeless"])):
            columns[times] = [" to ".join(dict.fromkeys(pair)) for pair in ends]
        columns |= {f"{word} {n}": found[f"{kind}_{n}"].map(str) for n in ("samples", "wells")}
    if timeline.leaves_wells_out:
        columns["Wells tested earlier too"] = _wells_tested_earlier(results).map(str)
        note = (
            "The wells in the last column are left out of training and tested over its span as "
            "well. The test samples include theirs."
        )
    yield table_of_columns("folds", "What each fold fits and tests", columns.items(), note)


def _wells_tested_earlier(results: Results) -> pd.Series:
    until, tested = results.folds.set_index("fold")["train_until"], results.held_out
    earlier = tested[tested["time"] <= tested["fold"].map(until)]
    return earlier.groupby("fold")["well"].nunique().reindex(until.index, fill_value=0)


def procedure(results: Results) -> Iterator[str]:
    """Say which simulator and calibrator ran, and how the candidates were scored."""
    summary = results.summary
    simulator = simulator_in_words(summary["simulator"])
    calibrator = CALIBRATORS.get(summary["calibrator"], summary["calibrator"])
    yield (
        f"The model ran on {simulator} ({summary['simulator_reason']}), and was fitted by "
        f"{calibrator}. These results are from gwcv {summary['gwcv_version']}."
    )
    text = (
        "Every candidate was fitted to each fold's training samples and scored on its test "
        "samples, by one loss that includes no regularisation penalty."
    )
    if summary["robust"]:
        text += " The loss is robust: large errors count linearly."
    if (results.noise["drift_time"] > 0).any():
        text += (
            " A held-out sample is judged after allowing for the offset that its well showed in "
            "training, so no candidate gains by fitting that offset."
        )
    if len(variables := sampled(results)) == 1:
        text += f" All of the loss comes from the samples of {variables[0].words}."
    yield text


def _shared_part(row: Any, column: str) -> Cell:
    """Format an error that samples share. It is a share of the value if the noise is relative."""
    if not row.drift_time:
        return Cell(NONE, None)
    size = getattr(row, column)
    return fixed(size, ".1%") if row.relative > 0 else number(size)


def noise(results: Results) -> Iterator[Table]:
    found = results.noise
    columns = {
        "Fold": found["fold"],
        "Variable": [with_unit(results, named(results, name), name) for name in found["variable"]],
        "Origin": ["estimated" if estimated else "given" for estimated in found["estimated"]],
        "Absolute": map(number, found["absolute"]),
        "Relative": [fixed(share, ".1%") for share in found["relative"]],
    }
    caption = "The noise that weights the samples"
    note = (
        "Each part is one standard deviation, and a sample's whole noise is their root sum of "
        "squares. A percentage is a share of the value. An estimate uses only that fold's training "
        "samples."
    )
    if (found["drift_time"] > 0).any():
        parts = {"Well offset": "well_offset", "Round shift": "round_shift", "Drift": "drift"}
        for heading, column in parts.items():
            columns[heading] = [_shared_part(row, column) for row in found.itertuples()]
        times = [number(time or None) for time in found["drift_time"]]
        columns[with_unit(results, "Drift time", "time")] = times
        note += (
            " All of a well's samples share its offset, all the wells share a round's shift, and a "
            "well's drift fades over the drift time."
        )
    if not has_earlier_methods(results.summary):
        if found["estimated"].any():
            columns["Outliers"] = [fixed(count, ",d") for count in found["outliers"]]
            note += " Outliers are the samples that count for less than the rest."
        if not found["estimated"].all() and results.summary["bands"]["method"] in _ESTIMATING:
            note += (
                " Where the noise is given, the bands still allow for errors that samples share."
            )
    yield table_of_columns("noise", caption, columns.items(), note, words=3)


def provenance(results: Results) -> Iterator[Table]:
    """Tabulate the software's versions and the hashes of the inputs."""
    rows = [list(row) for row in results.versions.itertuples(index=False)]
    yield Table("versions", "Versions", ["Software", "Version"], rows, words=2)
    yield Table(
        "inputs",
        "The inputs and programs",
        ["Role", "File", "Bytes", "SHA-256"],
        [
            [row.role, row.file, fixed(row.bytes, ",d"), Cell(row.sha256[:16], row.sha256)]
            for row in results.inputs.itertuples()
        ],
        "The first 16 digits of each hash. A deck's files are hashed as gwcv ran them, so those "
        "that it adapts, such as the name file, differ from the originals. A scenario lists only "
        "the files that differ from the base deck's.",
        words=2,
    )
