"""Put together the first page, which answers the client's question on one printed sheet."""

from dataclasses import dataclass

from gwcv.report.drawing.figures import Plate
from gwcv.report.drawing.first_forecast import first_page_forecast
from gwcv.report.drawing.site_map import first_page_map
from gwcv.report.focus import Focus
from gwcv.report.formatting import Table
from gwcv.report.sections import answer
from gwcv.report.sections.trust import Trust, in_full, lines_of, trust
from gwcv.report.variables import disagreements
from gwcv.results.doubts import Doubt
from gwcv.sentences import cut_short

# A sheet of US Letter, which is shorter than A4, holds this many small lines beside the headings.
_SHEET = 56
# The title and the answer have this many characters to a line, in a wide font.
_TITLE_LINE, _ANSWER_LINE = 52, 96
_LINES_AN_INCH = 5.35


@dataclass(frozen=True)
class FirstPage:
    """Everything on the first page. `alarms` say that the model is plainly wrong.

    The `further_doubts` are those that the appendix has to give in full.
    """

    title: str
    author: str
    scope: str
    alarms: list[str]
    answer: list[str]
    tables: list[Table]
    plates: list[Plate]
    trust: Trust
    further_doubts: list[Doubt]


def first_page(focus: Focus) -> FirstPage:
    """Give the answer and the figures the room that they need, and the doubts what is left."""
    results = focus.results
    title, sentences = answer.title(results), answer.sentences(focus)
    author = results.summary["report"]["author"] if "report" in results.summary else ""
    alarms = [cut_short(text, answer.LONGEST_CAUTION) for text in disagreements(results)]
    tables = list(answer.tables(focus))
    plates = [*first_page_forecast(focus), *first_page_map(focus)]
    used = 1.7 * lines_of([title], _TITLE_LINE) + 1.3 * lines_of([author], _ANSWER_LINE)
    used += 1.4 * lines_of(alarms, _ANSWER_LINE - 12)
    used += 1.12 * lines_of(sentences, _ANSWER_LINE) + 0.3 * len(sentences)
    used += sum(1.25 * len(own.rows) + 2.5 + lines_of([own.caption], 90) for own in tables)
    used += max((_LINES_AN_INCH * plate.figure.get_figheight() + 2 for plate in plates), default=0)
    shown = trust(results, int(_SHEET - used))
    given = " ".join([*alarms, *sentences, *(doubt.finding for doubt in shown.spelt_out)])
    head = title, author, answer.scope(results), alarms
    return FirstPage(*head, sentences, tables, plates, shown, in_full(results, shown, given))
