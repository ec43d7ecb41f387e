"""The sentences and tables on how the study was done: its folds, programs, noise and inputs."""

from collections.abc import Iterator

from gwcv.report.formatting import Cell, Table, fixed, number, table_of_columns, with_unit
from gwcv.report.timeline import Timeline
from gwcv.report.variables import sampled
from gwcv.results.reading import Results
from gwcv.study.choices import CalibratorName, simulator_in_words
from gwcv.study.schema import Scheme
from gwcv.study.variables import spoken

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
}

CALIBRATORS: dict[CalibratorName, str] = {"builtin": "the built-in calibrator", "pestpp": "PEST++"}


def scheme(results: Results) -> Iterator[str]:
    """Describe the validation scheme."""
    text, samples = SCHEMES[results.summary["scheme"]], results.samples
    later = samples["time"][samples["role"] == "training"] > results.folds["train_until"].max()
    note = (
        " One round of a steady state counts from the start of its period, whatever its date. A "
        "variable that was sampled only after a fold's date has no part in that fold."
    )
    yield text + note if Timeline(results).split_by_date and later.any() else text


def folds(results: Results) -> Iterator[Table]:
    timeline, found = Timeline(results), results.folds
    columns = {"Fold": found["fold"]}
    for kind, word in (("train", "Training"), ("test", "Test")):
        times = f"{word} dates" if timeline.start else with_unit(results, f"{word} times", "time")
        ends = found[[f"{kind}_from", f"{kind}_until"]].map(timeline.words).to_numpy()
        columns[times] = [" to ".join(dict.fromkeys(pair)) for pair in ends]
        columns |= {f"{word} {n}": found[f"{kind}_{n}"].map(str) for n in ("samples", "wells")}
    yield table_of_columns("folds", "What each fold fits and tests", columns.items())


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
    if len(variables := sampled(results)) == 1:
        text += f" All of the loss comes from the samples of {variables[0].words}."
    yield text


def noise(results: Results) -> Iterator[Table]:
    found = results.noise
    columns = {
        "Fold": found["fold"],
        "Variable": [with_unit(results, spoken(name), name) for name in found["variable"]],
        "Origin": ["estimated" if estimated else "given" for estimated in found["estimated"]],
        "Absolute": map(number, found["absolute"]),
        "Relative": [fixed(share, ".1%") for share in found["relative"]],
    }
    caption = "The noise that weights the samples"
    note = (
        "One standard deviation is the root sum of squares of the two parts. An estimate uses only "
        "that fold's training samples."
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
