"""Put together the first page, which answers the client's question on one printed sheet."""

import math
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

# A sheet of US Letter, which is shorter than A4, holds this many small lines. The headings and
# margins take a few.
_SHEET, _HEADINGS = 63, 7.2
# A page that is too full is printed smaller.
_SCALES = (1.0, 0.95, 0.9, 0.85, 0.8, 0.75)
# The title, the answer, a table and small type have this many characters to a line, in a wide font.
_TITLE_LINE, _ANSWER_LINE, _TABLE_LINE, _SMALL_LINE = 52, 96, 118, 110
_LINES_AN_INCH = 5.35


@dataclass(frozen=True)
class FirstPage:
    """Everything on the first page. `alarms` say that the model is plainly wrong.

    The `further_doubts` are those that the appendix has to give in full. `scale` shrinks the
    printed page where it would not otherwise fit the sheet.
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
    scale: float


def first_page(focus: Focus) -> FirstPage:
    """Give the answer and the figures the room that they need, and the doubts what is left."""
    title, author = answer.title(focus), focus.settings["author"]
    sentences = answer.sentences(focus)
    alarms = [cut_short(text, answer.LONGEST_CAUTION) for text in disagreements(focus.results)]
    tables, whole = list(answer.tables(focus)), trust(focus)
    plates = [*first_page_forecast(focus), *first_page_map(focus)]
    # Smaller type also puts more on each line, though the figures only shrink with it.
    for scale in _SCALES:
        answer_line = _ANSWER_LINE / scale
        used = _HEADINGS + 1.7 * lines_of([title], _TITLE_LINE / scale)
        used += 1.3 * lines_of([author], answer_line) + 1.4 * lines_of(alarms, 0.87 * answer_line)
        used += 1.12 * lines_of(sentences, answer_line) + 0.3 * len(sentences)
        used += sum(_lines_of_table(table, _TABLE_LINE / scale) for table in tables)
        used += max(map(_lines_of_figure, plates), default=0)
        shown = whole.within(_SHEET / scale - used, _SMALL_LINE / scale)
        if used + shown.lines(_SMALL_LINE / scale) <= _SHEET / scale:
            break
    given = " ".join([*alarms, *sentences, *(doubt.finding for doubt in shown.spelt_out)])
    head = title, author, answer.scope(focus), alarms
    return FirstPage(*head, sentences, tables, plates, shown, in_full(focus, shown, given), scale)


def _lines_of_table(table: Table, line: float) -> float:
    width = sum(
        max(map(len, column)) + 2 for column in zip(table.headings, *table.rows, strict=True)
    )
    folded = 0.85 * (math.ceil(width / line) - 1)
    return (1.25 + folded) * (len(table.rows) + 1) + 1.3 + lines_of([table.caption], 0.8 * line)


def _lines_of_figure(plate: Plate) -> float:
    caption = lines_of([plate.caption], int(13 * plate.figure.get_figwidth()))
    return _LINES_AN_INCH * plate.figure.get_figheight() + 0.5 + 0.85 * caption
