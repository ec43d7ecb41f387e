"""The section on what the samples settle, what they leave free, and what each well is worth."""

from collections.abc import Iterator

import pandas as pd

from gwcv.candidates.targets import in_words
from gwcv.report.drawing.figures import Plate
from gwcv.report.drawing.identifiability import worth_bars
from gwcv.report.formatting import Heading, Table, counted, fixed, number, span, table_of_columns
from gwcv.report.variables import ShownVariable
from gwcv.results.reading import Results

_MOST_PAIRS, _MOST_WELLS = 10, 20


def stiffness(results: Results) -> Iterator[str]:
    """Explain stiff and sloppy combinations, and count those of the chosen candidate."""
    if results.spectrum.empty:
        return
    chosen = results.spectrum.loc[results.spectrum["candidate"] == results.selected, "eigenvalue"]
    yield (
        "A combination of parameters is stiff if the samples settle it to within a factor of 2. "
        "The others are sloppy: they rest on the priors, bounds and regularisation, which matters "
        f'only where a forecast depends on them. "{results.selected}" has '
        f"{counted((chosen > 1).sum(), 'stiff combination')} and "
        f"{counted((chosen <= 1).sum(), 'sloppy one')}."
    )


def parameters(results: Results) -> Iterator[Table]:
    """Tabulate the chosen candidate's K, and then its other inputs, which many zones would bury."""
    if (found := results.identifiability).empty:
        return
    found = found[found["candidate"] == results.selected]
    found = found.sort_values(["at_bound", "scaled_sensitivity"], ascending=False, kind="stable")
    values = (
        "Values are in the deck's units where the study gives an initial value, and otherwise "
        "multiply or offset the deck's own."
    )
    if "pest" in results.summary:
        values = "A tied group's value multiplies or shifts its initial values."
    note = (
        f"Those at a bound come first, then the most sensitive. {values} Identifiability runs from "
        "0 (free) to 1 (settled to within a factor of 2), so even a parameter near 1 may trade off "
        "against others. The sensitivity is the composite scaled one."
    )
    is_k = found["property"] == "conductivity"
    own, others = (found[is_k], found[~is_k]) if is_k.any() else (found, found[:0])
    caption = f'The parameters of {"K in " if len(others) else ""}"{results.selected}"'
    yield _parameter_table(results, own, "parameters", caption, note)
    if len(others):
        # Each input's parts stay together and in their order, as a reader would look for them.
        others = others.sort_index().sort_values("at_bound", ascending=False, kind="stable")
        caption = f'The other inputs of "{results.selected}"'
        yield _parameter_table(results, others, "other-inputs", caption, "")


def _parameter_table(
    results: Results, found: pd.DataFrame, name: str, caption: str, note: str
) -> Table:
    columns = {
        "Property": map(in_words, found["property"]),
        "Parameter": found["parameter"],
        "Value": map(number, found["value"]),
        "90% range": map(span, map(number, found["lower"]), map(number, found["upper"])),
        "Identifiability": [fixed(share, ".2f") for share in found["identifiability"]],
        "Scaled sensitivity": map(number, found["scaled_sensitivity"]),
        "At a bound": ["yes" if at_bound else "no" for at_bound in found["at_bound"]],
    }
    unit = results.summary["units"]["time"] or "the deck's time unit"
    meanings = {
        "start": f'"start" is the delay of the source\'s beginning, in {unit}.',
        "part": 'Each "part" is one separate place, numbered from the north-west.',
        "span": 'Each "span" is a further factor on one stretch of the record, in order of time.',
    }
    kinds = {
        own.partition("-")[0] for own in found["parameter"][found["property"] != "conductivity"]
    }
    note = " ".join([note, *(text for kind, text in meanings.items() if kind in kinds)]).strip()
    flagged = tuple(range(found["at_bound"].sum()))
    return table_of_columns(name, caption, columns.items(), note, words=2, flagged=flagged)


def _label_in_words(label: str) -> str:
    """Turn a label such as "level:CHD part-1" into "level of CHD, part-1"."""
    name, _, part = label.partition(" ")
    return in_words(name) if part == "all" else f"{in_words(name)}, {part}"


def correlations(results: Results) -> Iterator[Table]:
    if len(pairs := results.correlations[:_MOST_PAIRS]):
        yield Table(
            "correlations",
            "The most strongly correlated parameters",
            ["Parameter", "With", "Correlation"],
            [
                [_label_in_words(first), _label_in_words(second), fixed(correlation, ".3f")]
                for first, second, correlation in pairs.itertuples(index=False)
            ],
            "Beyond about 0.95 either way, the samples cannot tell the two apart.",
            words=2,
        )


def unconstrained(results: Results) -> Iterator[Table]:
    found = results.answers.dropna(subset="unconstrained").fillna({"scenario": ""})
    if found.empty:
        return
    shares = found.pivot_table("unconstrained", "well", ["scenario", "variable"], sort=False)
    shares = shares.loc[shares.max(axis="columns").sort_values(ascending=False).index]
    titles = [ShownVariable(results, v).title + (f', "{s}"' if s else "") for s, v in shares]
    yield Table(
        "unconstrained",
        "How much of each forecast's variance comes from what the samples do not settle",
        ["Well", *titles],
        [[well, *(fixed(share, ".0%") for share in own)] for well, own in shares.iterrows()],
        "Where this is high, the band rests on the priors and the bounds"
        + ("." if "pest" in results.summary else ", and on the assumed detail in K."),
        most=_MOST_WELLS,
    )


def worth(results: Results) -> Iterator[Heading | Plate]:
    """Show the wells that constrain the forecast most, if there are several to compare."""
    found = results.worth.dropna().sort_values("variance_increase", ascending=False)
    if len(found) > 1:
        yield Heading("Data worth")
        yield worth_bars(found, _MOST_WELLS)
