"""The report's sentences."""

from collections.abc import Iterator

from gwcv.report.cells import counted, number
from gwcv.report.variables import sampled
from gwcv.results.reading import Results
from gwcv.study.variables import spoken

_SCHEMES = {
    "train-test": "One split by date: the earlier samples train and the later ones test.",
    "rolling-origin": "Rolling origins: each fold trains on all samples up to a date, and is "
    "tested on those that come next.",
    "leave-wells-out": "Wells left out: each fold is tested on wells that it did not train on.",
    "blocked-k-fold": "Blocked folds: each is tested on one block of the record, and trains on "
    "the rest.",
    "shuffle-split": "Shuffled splits: each fold is tested on samples drawn at random.",
}
_SIMULATORS = {"builtin": "the built-in simulator", "modflow": "the real programs"}
_CALIBRATORS = {"builtin": "the built-in calibrator", "pestpp": "PEST++"}


def scope(results: Results) -> str:
    samples = results.samples
    parts = [counted(samples["well"].nunique(), "well"), counted(len(samples), "sample")]
    censored = samples.loc[samples["non_detect"], "variable"] == "head"
    for count, noun in (((~censored).sum(), "non-detect"), (censored.sum(), "dry reading")):
        if count:
            parts.append(counted(count, noun))
    parts.append(counted(len(results.folds), "fold"))
    if results.summary["synthetic"]:
        parts.append("synthetic data")
    return " · ".join(parts)


def optimism(results: Results) -> Iterator[str]:
    if len(results.rungs) > 1:
        yield (
            "The chosen candidate's own held-out score is slightly optimistic, because it was "
            "chosen on those same samples. "
            + (
                "The final hold-out, under Checks, played no part in the choice."
                if results.summary["hold_out"]
                else "A final hold-out would give a clean test; this study has none."
            )
        )


def forecast(results: Results) -> Iterator[str]:
    summary = results.summary
    fitted = "all the samples" + (" outside the final hold-out" if summary["hold_out"] else "")
    text = {
        "average": f"an average of the candidates, each refitted to {fitted} and weighted by its "
        "held-out skill",
        "refit": f'that of "{results.selected}", refitted to {fitted}',
        "training-fit": f'that of "{results.selected}" as trained in {summary["final_fold"]}, '
        "with no refit",
    }[summary["forecast_method"]]
    errors = " and ".join(
        f"{number(rms)} {summary['units'].get(variable, '')}".strip() + f" in {spoken(variable)}"
        for variable, rms in summary["forecast_rms"].items()
    )
    against_truth = f" Against the true forecast its RMS is {errors}." if errors else ""
    yield f"The reported forecast is {text}.{against_truth}"


def curves(results: Results) -> Iterator[str]:
    text = "Each candidate's curve comes from its final fit."
    if results.summary["forecast_method"] == "training-fit":
        yield f"{text} The chosen candidate's lies under the reported forecast."
    else:
        yield (
            f"{text} That fit has seen the test samples, so the curves lie closer to them than the "
            "held-out scores imply."
        )


def bands(results: Results) -> Iterator[str]:
    found = results.summary["bands"]
    if found["method"] == "none":
        yield "The study asked for no bands, so the forecast is shown without its uncertainty."
        return
    text = {
        "linear": "The 90% bands come from a linearisation about the chosen fit, and from the "
        "disagreement between candidates.",
        "fosm": "The 90% bands come from a linearisation in the chosen candidate's own parameters, "
        "as in PEST's FOSM. They allow for no other candidate and no missing detail, so they are "
        "too narrow to rely on.",
        "ensemble": f"The 90% bands come from {found['members']:,} models, each refitted to "
        "perturbed samples.",
        "mcmc": f"The 90% bands come from {found['members']:,} draws of the chosen candidate's "
        "parameters by MCMC, with the noise level estimated. They allow for no other candidate.",
    }[found["method"]]
    if found["detail_spread"]:
        text += (
            " They allow for detail in K that the candidates leave out, with a standard deviation "
            f"of about {found['detail_spread']:g} in log10 K."
        )
    yield (
        f"{text} They are for the true value, so noisy samples may lie outside them. They do not "
        "cover a wrong conceptual model, or future stresses that differ from the deck's."
    )


def checks(results: Results) -> Iterator[str]:
    summary, fits = results.summary, results.fits
    failed, runs = fits["failed_runs"].sum(), counted(fits["model_runs"].sum(), "model run")
    yield f"The scored fits made {runs}, of which {failed or 'none'} failed."
    yield from summary["left_out"]
    if summary["simulator"] == "builtin" and not any(summary["program_check"].values()):
        yield (
            "The built-in simulator was not checked against the real programs: they were not "
            "installed, or the study ran with --no-report."
        )


def scheme(results: Results) -> Iterator[str]:
    name, samples = results.summary["scheme"], results.samples
    later = samples["time"][samples["role"] == "training"] > results.folds["train_until"].max()
    note = (
        " One round of a steady state counts from the start of its period, whatever its date. A "
        "variable that was sampled only after a fold's date has no part in that fold."
    )
    yield _SCHEMES[name] + note * bool(name in ("train-test", "rolling-origin") and later.any())


def method(results: Results) -> Iterator[str]:
    summary = results.summary
    simulator = _SIMULATORS.get(summary["simulator"], summary["simulator"])
    calibrator = _CALIBRATORS.get(summary["calibrator"], summary["calibrator"])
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
