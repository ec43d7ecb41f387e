"""The sentences on how the model was chosen, and the cautions in full."""

from collections.abc import Iterator

from gwcv.report.formatting import chance, number
from gwcv.report.variables import disagreements, named
from gwcv.results.reading import Results
from gwcv.sentences import joined
from gwcv.study.schema import ForecastMethod

FORECAST_METHODS: dict[ForecastMethod, str] = {
    "average": "an average of the candidates, each refitted to {samples} and weighted by how "
    "well the samples support it",
    "refit": 'that of "{chosen}", refitted to {samples}',
    "training-fit": 'that of "{chosen}" as trained in {fold}, with no refit',
}


def has_rivals(results: Results) -> bool:
    return len({*results.candidates["name"], *results.dropped["name"]}) > 1


def sentences(results: Results) -> Iterator[str]:
    """Say what was compared, which candidate won, and how clearly."""
    summary = results.summary
    if has_rivals(results):
        yield (
            "Too little detail in a model forecasts badly, and so does too much, which fits the "
            "noise in the samples. Candidates with more and less detail were therefore each fitted "
            "to some of the samples, and judged on those that were held out."
        )
    headline = summary["headline"]
    # The first page has given the cautions that the headline holds.
    for text in summary["cautions"].values():
        headline = headline.replace(text, "")
    yield headline.strip()
    yield f"{_clarity(results)} {summary['cautions'].get('ladder', '')}".strip()


def forecast_method(results: Results) -> Iterator[str]:
    """Say how the reported forecast was made, and give its error if the truth is known."""
    summary = results.summary
    fitted = "all the samples" + (" outside the final hold-out" if summary["hold_out"] else "")
    method = summary["forecast_method"]
    if method == "average" and len(results.rungs) == 1:
        method = "refit"
    text = FORECAST_METHODS[method].format(
        samples=fitted, chosen=results.selected, fold=summary["final_fold"]
    )
    errors = [
        f"{number(rms)} {summary['units'].get(name, '')}".strip() + f" in {named(results, name)}"
        for name, rms in summary["forecast_rms"].items()
    ]
    against_truth = f" Against the true forecast its RMS is {joined(errors)}." if errors else ""
    largest = results.candidates.nlargest(1, "forecast_weight")["name"].tolist()
    if method == "average" and largest and largest[0] != results.selected:
        text += (
            f', so the largest share can go to another than the winner, as here to "{largest[0]}"'
        )
    yield f"The reported forecast is {text}.{against_truth}"


def optimism(results: Results) -> Iterator[str]:
    """Warn that the winner's score is optimistic, if there was a choice to make."""
    if len(results.rungs) + len(results.dropped) > 1:
        hold_out = "A final hold-out would give a clean test; this study has none."
        if results.summary["hold_out"]:
            hold_out = "The final hold-out, under Checks, played no part in the choice."
        yield (
            "The chosen candidate's own held-out score is slightly optimistic, because it was "
            f"chosen on those same samples. {hold_out}"
        )


def _clarity(results: Results) -> str:
    candidates, doubts = results.candidates.set_index("name"), results.summary["cautions"]
    if not has_rivals(results):
        return (
            "With no other candidate, the study cannot say whether more or less detail is better."
        )
    if disagreements(results):
        wrong = "The chosen candidate is at best the least wrong, so the choice settles nothing."
        return f"{wrong} {doubts.get('unclear', '')}".strip()
    if "budget_choice" in doubts:
        short = "The budget cut the comparison short, so the choice is provisional."
        return f"{short} {doubts.get('unclear', '')}".strip()
    if "poor_fit" in doubts:
        return f"The choice is provisional. {doubts.get('unclear', '')}".strip()
    if len(candidates) == 1:
        return "The choice is clear: every other candidate was dropped after the opening folds."
    wins = chance(candidates.loc[results.selected, "win_share"])
    first = f"it comes first in {wins} of resamplings of the held-out data"
    if rivals := doubts.get("unclear"):
        return f"The choice is not clear: {first}, and t{rivals[1:]}"
    if results.samples["well"].nunique() == 1:
        return f"The choice rests on a single well, at which {first}."
    return f"The choice is clear: {first}, and no rival is within one standard error."
