"""The foot of the first page: how the model did in its tests, and what could still be wrong."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from gwcv.report.focus import Focus
from gwcv.report.formatting import counted, number
from gwcv.report.sections.answer import LONGEST_CAUTION
from gwcv.report.variables import ShownVariable, chosen_record, disagreements, sampled
from gwcv.results.doubts import Doubt, doubts, is_grave
from gwcv.results.summary import later_cautions
from gwcv.sentences import cut_short, joined, some_of

_MOST_ERRORS, _FEWEST_DOUBTS = 3, 3
# A forecast rests mostly on the priors if they give over this share of its variance.
_MOSTLY = 0.5


@dataclass(frozen=True)
class Trust:
    """The `evidence` for the forecast, the doubts that are `spelt_out`, and those only `named`."""

    is_grave: bool
    evidence: str
    spelt_out: list[Doubt]
    named: list[Doubt]

    @property
    def others(self) -> str:
        return "; ".join(own.label[0].lower() + own.label[1:] for own in self.named)

    def lines(self, width: float) -> int:
        """Estimate how many printed lines of this many characters all this takes."""
        texts = [f"{d.label}. {d.finding} Next: {d.remedy}" + " " * 8 for d in self.spelt_out]
        rest = [self.others + " " * 30] if self.named else []
        opening = self.evidence + (" " * 35 if self.is_grave else "")
        return lines_of([opening], width) + (lines_of(texts + rest, width) or 2)

    def within(self, room: float, width: float) -> "Trust":
        """Spell out as many doubts as fit in `room` lines, the gravest first, and name the rest."""
        every, shown = self.spelt_out + self.named, self
        for count in range(len(every), _FEWEST_DOUBTS - 1, -1):
            shown = replace(self, spelt_out=every[:count], named=every[count:])
            if shown.lines(width) <= room:
                break
        return shown


def lines_of(texts: Iterable[str], width: float) -> int:
    """Estimate how many printed lines these paragraphs take."""
    return sum(math.ceil(len(text) / width) for text in texts)


def all_doubts(focus: Focus) -> list[Doubt]:
    results = focus.results
    warnings = results.checks[results.checks["status"] == "warning"]
    rows = warnings.astype({"variable": object, "scenario": object}).fillna("").to_dict("records")
    suspect = results.samples[results.samples["suspect"]]
    wells = some_of(suspect["well"].unique().tolist(), 4) if len(suspect) else "some wells"
    samples = f"The other data cannot explain {counted(len(suspect), 'sample')} at {wells}."
    return doubts(results.summary, rows, samples, dict(_own_findings(focus)))


def _own_findings(focus: Focus) -> Iterator[tuple[str, str]]:
    """Yield the doubts that are neither cautions nor checks, each with its key."""
    summary, timeline = focus.results.summary, focus.timeline
    if (method := summary["bands"]["method"]) in ("none", "fosm"):
        yield "no bands" if method == "none" else "narrow bands", ""
    if not (timeline.steady or timeline.looks_ahead or summary["scenarios"] or "pest" in summary):
        yield "no future", ""
    # The share is that of the values, and says nothing of a scenario's change.
    for topic in (own for own in focus.topics[:1] if not own.is_change):
        row = topic.rows.iloc[0]
        if row["unconstrained"] > _MOSTLY:
            yield "unsettled", f"At {row['well']}, {row['unconstrained']:.0%}"


def trust(focus: Focus) -> Trust:
    """Return the evidence with every doubt spelt out, the gravest first."""
    # What the top of the page has already said needs no line of its own, unless it has a remedy.
    found = [
        replace(own, finding=cut_short(own.finding, LONGEST_CAUTION))
        for own in all_doubts(focus)
        if own.finding or own.remedy
    ]
    return Trust(is_grave(focus.results.summary), " ".join(_evidence(focus)), found, [])


def _evidence(focus: Focus) -> Iterator[str]:
    """Say how well the chosen model predicted samples that it had not seen."""
    results, leading = focus.results, [own.variable.name for own in focus.topics]
    bands, rms = results.summary["bands"], chosen_record(results)["test_rms"]
    variables = [
        own
        for own in sorted(sampled(results), key=lambda own: own.name not in leading)
        if rms.get(own.name) is not None and not own.of(results.samples)["non_detect"].all()
    ][:_MOST_ERRORS]

    def amount(error: float, variable: ShownVariable) -> str:
        return f"{number(error)} {variable.unit}".strip()

    tested = counted((results.samples["role"] == "test").sum(), "sample")
    yield f'The chosen model, "{results.selected}", was tested on {tested} hidden from its fits.'
    if variables:
        errors = joined([f"{amount(rms[own.name], own)} in {own.words}" for own in variables])
        first = variables[0]
        aside = ", suspect samples aside" if results.samples["suspect"].any() else ""
        yield f"Its typical error (RMS) was {errors}{aside}."
        before = [own["test_rms"].get(first.name) for own in results.summary["yardsticks"]]
        if len(before) == 2 and None not in before:
            plain, shifted = (amount(error, first) for error in before)
            yield f"Uncalibrated, it was {plain} in {first.words}, or {shifted} without the bias."
    if not bands["members"]:
        yield "The forecast assumes that the conceptual model is right."
        return
    checks = {own.words: c for own in variables if (c := bands["held_out"].get(own.name))}
    if shares := [f"{own['inside']:.0%} for {words}" for words, own in checks.items()]:
        is_widened = any(own["factor"] > 1.005 for own in bands["held_out"].values())
        widened = ", so the forecast's bands were widened" if is_widened else ""
        yield f"The share of those tests inside the 90% band was {joined(shares)}{widened}."
    if disagreements(results):
        yield "Since the model is wrong, the truth may lie far outside its bands."
    else:
        yield "The bands assume a sound conceptual model, and that the site is run as modelled."


def in_full(focus: Focus, shown: Trust, given: str) -> list[Doubt]:
    """Return each doubt that the first page, whose text is `given`, names or cuts short.

    A caution stands in its own words here, so that none of its particulars is lost.
    """
    summary = focus.results.summary
    said, found = summary["cautions"] | later_cautions(summary), []
    for doubt in all_doubts(focus):
        finding = said.get(doubt.key, doubt.finding)
        if doubt.key in (own.key for own in shown.named) or finding not in given:
            found.append(replace(doubt, finding=finding))
    return found
