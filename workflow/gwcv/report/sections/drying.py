"""The tables of wells that dry and of pumps that fall short."""

from collections.abc import Iterator

import pandas as pd

from gwcv.report.formatting import Column, Table, fixed, number, table_of_columns, with_unit
from gwcv.report.timeline import Timeline
from gwcv.results.reading import Results

_WEIGHT_NOTE = (
    "Weight is the share of the forecast that is made up by the candidates in which it happens."
)


def _onset_columns(results: Results, found: pd.DataFrame, *subject: Column) -> list[Column]:
    """Return columns for the future in which the subject dries, when, and with what weight."""
    timeline = Timeline(results)
    return [
        ("Future", found["scenario"].fillna("Base") + ", " + found["during"]),
        *subject,
        ("Period", [fixed(period, "d") for period in found["period"]]),
        (timeline.label, map(timeline.band, found["start"], found["end"])),
        ("Weight", [fixed(weight, ".0%") for weight in found["weight"]]),
    ]


def dry_wells(results: Results) -> Iterator[Table]:
    if len(found := results.dry_wells):
        columns = _onset_columns(results, found, ("Well", found["well"]))
        levels = [fixed(level, ",.2f") for level in found["level"]]
        columns.append((with_unit(results, "Dry below", "head"), levels))
        note = (
            "A well is dry when its cells are, or when the head is below its screen. The time is "
            f"that of the first step in which it is dry. {_WEIGHT_NOTE}"
        )
        yield table_of_columns("dry-wells", "Wells that dry", columns, note, words=2)


def lost_pumping(results: Results) -> Iterator[Table]:
    if not len(found := results.lost_pumping):
        return
    length = results.summary["units"]["length"]
    unit = f" ({length}³)" if length else ""
    parts = ["layer", "row", "column"] if results.maps["structured"] else ["layer", "column"]
    heading = "Layer, row, column" if "row" in parts else "Layer, cell"
    if "nodes" in results.maps:
        parts, heading = ["column"], "Node"
    cells = [", ".join(map(str, place)) for place in found[parts].itertuples(index=False)]
    causes = ["dries" if dries else "rate cut" for dries in found["dries"]]
    columns = _onset_columns(results, found, (heading, cells), ("Cause", causes))
    columns.append((f"Asked{unit}", map(number, found["asked"])))
    columns.append((f"Not delivered{unit}", map(number, found["undelivered"])))
    caption = "Pumped cells that dry or do not deliver their rate"
    note = f"The time is that of the first step in which it dries or falls short. {_WEIGHT_NOTE}"
    yield table_of_columns("lost-pumping", caption, columns, note, words=3)
