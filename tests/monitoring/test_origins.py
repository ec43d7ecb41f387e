"""Each sample can say where it stands in the user's files."""

from dataclasses import fields, replace

import numpy as np
import openpyxl
import pytest

from gwcv.monitoring.samples import Samples, joined, merge_duplicates

LEVELS = "well,time,head\nA,1,1.5\nB,1,2.5\nA,2,1.6\n"


@pytest.fixture
def samples(read):
    def tables(*given, **settings):
        found = read(*given, **settings)
        return Samples(*(getattr(found, part.name) for part in fields(Samples)))

    return tables


def places(found):
    return [found.where(row) for row in range(len(found))]


def test_lines_count_titles_blanks_and_rows_that_were_left_out(samples):
    table = "Site 4\n\nwell,time,head\nA,1,1.5\nB,1,2.5\nA,2,\n\nA,3,dry\nA,4,1.7\n"
    assert places(samples(table, exclude=["B"])) == [f"samples.csv, line {n}" for n in (4, 8, 9)]


def test_a_wide_table_names_the_column(samples):
    assert places(samples("time,A,B\n1,1.5,2.5\n2,,2.6\n", variable="head")) == [
        "samples.csv, line 2, column 'A'",
        "samples.csv, line 2, column 'B'",
        "samples.csv, line 3, column 'B'",
    ]


def test_a_workbook_names_the_sheet(samples, tmp_path):
    book = openpyxl.Workbook()
    book.active.title = "Levels"
    for row in (["well", "time", "head"], ["A", 1, 1.5]):
        book.active.append(row)
    book.save(path := tmp_path / "site.xlsx")
    assert places(samples(path)) == ["site.xlsx [Levels], line 2"]


def test_a_merged_sample_names_its_lines_in_every_table(samples, tmp_path):
    (tmp_path / "more.csv").write_text("well,time,head\nB,5,2.4\nA,1,1.5\n")
    assert places(samples(LEVELS + "A,1,1.5\n", more=[{"samples": "more.csv"}])) == [
        "samples.csv, lines 2 and 5; more.csv, line 3",
        "samples.csv, line 3",
        "samples.csv, line 4",
        "more.csv, line 2",
    ]


def test_only_the_first_few_of_many_lines_are_named(samples):
    found = samples(LEVELS + "B,1,2.5\n" * 5)
    assert found.where(1) == "samples.csv, lines 3, 5, 6 and 7 (and 2 more)"


def test_places_follow_their_samples(samples):
    found = samples(LEVELS + "A,1,1.5\n")
    first, second, third = places(found)
    assert places(found.take(np.array([2, 0]))) == [third, first]
    assert places(found.take(found.value > 2)) == [second]
    synthetic = replace(found, origins=None).take(np.array([1]))
    assert places(synthetic) == [""]
    both = joined([synthetic, found.take(np.array([2, 0]))])
    assert places(both) == ["", third, first]
    # The last sample joins the first, which was merged once already.
    again = merge_duplicates(replace(both, time=np.ones(3)), [])[0]
    assert places(again) == ["", "samples.csv, lines 4, 2 and 5"]
