"""The foot of the first page: how the model did in its tests, and what could still be wrong."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from gwcv.report.formatting import counted, number
from gwcv.report.sections.answer import LONGEST_CAUTION
from gwcv.report.variables import disagreements, sampled
from gwcv.results.doubts import GRAVE, Doubt, doubts
from gwcv.results.reading import Results
from gwcv.results.summary import later_cautions
from gwcv.sentences import cut_short, joined, some_of

# About this many characters of small type fill a printed line.
LINE = 110
_MOST_ERRORS, _FEWEST_DOUBTS = 3, 2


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


def lines_of(texts: Iterable[str], width: int = LINE) -> int:
    """Estimate how many printed lines these paragraphs take."""
    return sum(math.ceil(len(text) / width) for text in texts)


def all_doubts(results: Results) -> list[Doubt]:
    warnings = results.checks[results.checks["status"] == "warning"]
    rows = warnings.astype({"variable": object, "scenario": object}).fillna("").to_dict("records")
    suspect = results.samples[results.samples["suspect"]]
    wells = some_of(suspect["well"].unique().tolist(), 4) if len(suspect) else "some wells"
    samples = f"The rest of the record cannot explain {counted(len(suspect), 'sample')} at {wells}."
    return doubts(results.summary, rows, samples)


def trust(results: Results, room: int) -> Trust:
    """Spell out as many doubts as fit in `room` lines, the gravest first, and name the rest."""
    found = [
        replace(own, finding=cut_short(own.finding, LONGEST_CAUTION)) for own in all_doubts(results)
    ]
    # What the top of the page has already said needs no line of its own, unless it has a remedy.
    found = [own for own in found if own.finding or own.remedy]
    is_grave, evidence = (
        any(key in results.summary["cautions"] for key in GRAVE),
        _evidence(results),
    )
    for count in range(len(found), -1, -1):
        shown = Trust(is_grave, evidence, found[:count], found[count:])
        texts = [f"{d.label}. {d.finding} Next: {d.remedy}" + " " * 8 for d in shown.spelt_out]
        rest = [shown.others + " " * 30] if shown.named else []
        if count <= _FEWEST_DOUBTS or lines_of([evidence, *texts, *rest]) <= room:
            break
    return shown


def _evidence(results: Results) -> str:
    """Say how well the chosen model predicted samples that it had not seen."""
    summary, bands = results.summary, results.summary["bands"]
    (chosen,) = (own for own in summary["candidates"] if own["name"] == results.selected)
    errors = [
        f"{number(rms)} {own.unit}".strip() + f" in {own.words}"
        for own in sampled(results)
        if (rms := chosen["test_rms"].get(own.name)) is not None
        and not own.of(results.samples)["non_detect"].all()
    ]
    tested = counted((results.samples["role"] == "test").sum(), "sample")
    text = f"The chosen model was tested on {tested}, each hidden from the fit that predicted it."
    if errors:
        text += f" Its typical error (RMS) was {joined(errors[:_MOST_ERRORS])}."
    if not bands["members"]:
        return f"{text} The forecast assumes that the conceptual model is right."
    if count := sum(own["samples"] for own in bands["held_out"].values()):
        inside = sum(own["samples"] * own["inside"] for own in bands["held_out"].values()) / count
        is_widened = any(own["factor"] > 1.005 for own in bands["held_out"].values())
        text += f" Its 90% bands held the sample in {inside:.0%} of those tests"
        text += ", and the forecast's bands have been widened to suit." if is_widened else "."
    if disagreements(results):
        return f"{text} Since the model is wrong, the truth may lie far outside its bands."
    return (
        f"{text} A 90% band should hold the true value nine times in ten, provided that the "
        "conceptual model is right and the site is run as modelled."
    )


def in_full(results: Results, shown: Trust, given: str) -> list[Doubt]:
    """Return each doubt that the first page, whose text is `given`, names or cuts short.

    A caution stands in its own words here, so that none of its particulars is lost.
    """
    said, found = results.summary["cautions"] | later_cautions(results.summary), []
    for doubt in all_doubts(results):
        finding = said.get(doubt.key, doubt.finding)
        if doubt.key in (own.key for own in shown.named) or finding not in given:
            found.append(replace(doubt, finding=finding))
    return found
