"""The section on what the samples settle, what they leave free, and what each well is worth."""

from collections.abc import Iterator

from gwcv.report.drawing.figures import Plate
from gwcv.report.drawing.identifiability import worth_bars
from gwcv.report.formatting import Heading, Table, counted, fixed, number, span, table_of_columns
from gwcv.report.variables import ShownVariable
from gwcv.results.reading import Results
from gwcv.study.variables import spoken

_MOST_PAIRS, _MOST_WELLS = 10, 20


def stiffness(results: Results) -> Iterator[str]:
    """Explain stiff and sloppy combinations, and count those of the chosen candidate."""
    chosen = results.spectrum.loc[results.spectrum["candidate"] == results.selected, "eigenvalue"]
    yield (
        "A combination of parameters is stiff if the samples settle it to within a factor of 2. "
        "The others are sloppy: they rest on the bounds and the regularisation, which matters only "
        f'where a forecast depends on them. "{results.selected}" has '
        f"{counted((chosen > 1).sum(), 'stiff combination')} and "
        f"{counted((chosen <= 1).sum(), 'sloppy one')}."
    )


def parameters(results: Results) -> Iterator[Table]:
    """Tabulate the chosen candidate's parameters and their strongest correlations."""
    found = results.identifiability
    found = found[found["candidate"] == results.selected]
    found = found.sort_values(["at_bound", "scaled_sensitivity"], ascending=False, kind="stable")
    columns = {
        "Property": map(spoken, found["property"]),
        "Parameter": found["parameter"],
        "Value": map(number, found["value"]),
        "90% range": map(span, map(number, found["lower"]), map(number, found["upper"])),
        "Identifiability": [fixed(share, ".2f") for share in found["identifiability"]],
        "Scaled sensitivity": map(number, found["scaled_sensitivity"]),
        "At a bound": ["yes" if at_bound else "no" for at_bound in found["at_bound"]],
    }
    caption = f'The parameters of "{results.selected}"'
    note = (
        "Those at a bound come first, then the most sensitive. Values are in the deck's units "
        "where the study gives an initial value, and otherwise multiply or offset the deck's own. "
        "Identifiability runs from 0 (free) to 1 (settled). The sensitivity is the composite "
        "scaled one."
    )
    flagged = tuple(range(found["at_bound"].sum()))
    yield table_of_columns("parameters", caption, columns.items(), note, words=2, flagged=flagged)
    if len(pairs := results.correlations[:_MOST_PAIRS]):
        yield Table(
            "correlations",
            "The most strongly correlated parameters",
            ["Parameter", "With", "Correlation"],
            [[a, b, fixed(r, ".3f")] for a, b, r in pairs.itertuples(index=False)],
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
        "Where this is high, the band rests on the bounds and on the assumed detail in K.",
        most=_MOST_WELLS,
    )


def worth(results: Results) -> Iterator[Heading | Plate]:
    """Show the wells that constrain the forecast most, if there are several to compare."""
    found = results.worth.dropna().sort_values("variance_increase", ascending=False)
    if len(found) > 1:
        yield Heading("Data worth")
        yield worth_bars(found, _MOST_WELLS)
