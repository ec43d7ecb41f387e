"""Time series averaged over flow steps, against values worked out by hand."""

import numpy as np
import pytest

from gwcv.aquifer.timing import Period
from gwcv.decks.mf6.blocks import Package
from gwcv.decks.mf6.series import PackageSeries
from gwcv.errors import InputError

# A steady period of no length comes before four steps of one day.
PERIODS = Period(np.zeros(1), steady=True), Period(np.ones(4), steady=False)
RECORDS = "BEGIN TIMESERIES\n0 1 1\n1.5 2 2\n3 5 5\nEND TIMESERIES\n"
ARRAYS = "BEGIN TIME 0\nCONSTANT 1\nEND TIME\nBEGIN TIME 4\nINTERNAL FACTOR 2\n1 2\n3 4\nEND TIME\n"


def series(attributes, kind="TS6", records=RECORDS):
    texts = {
        "package": f"BEGIN OPTIONS\n{kind} FILEIN series\nEND OPTIONS\n",
        "series": f"BEGIN ATTRIBUTES\n{attributes}\nEND ATTRIBUTES\n{records}",
    }
    return PackageSeries(Package("package", texts), PERIODS)


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("stepwise", [1, 1, 1.5, 2, np.nan]),
        ("linear", [1, 4 / 3, 13 / 6, 4, np.nan]),
        ("linearend", [1, 5 / 3, 3, 5, np.nan]),
    ],
)
def test_each_method_averages_over_a_step_and_gives_nothing_past_the_end(method, expected):
    found = series(f"NAMES a b\nMETHOD {method}\nSFACS 1 10")
    assert found.values("A") == pytest.approx(expected, nan_ok=True)
    assert found.values("b") == pytest.approx(np.multiply(expected, 10), nan_ok=True)


def test_a_number_holds_throughout_and_an_unknown_name_has_no_value():
    found = series("NAMES a b\nMETHODS linear stepwise\nSFAC 2")
    assert found.values("b")[found.steps(1)][:3] == pytest.approx([2, 3, 4])
    assert found.values("1.5D0").tolist() == [1.5] * 5
    assert np.isnan(found.values("c")).all()


def test_series_that_share_a_file_skip_the_times_at_which_they_have_no_record():
    records = "BEGIN TIMESERIES\n0 0 3e30 3e30\n1 3.0E30 1 3e30\n4 8 4 3e30\nEND TIMESERIES\n"
    found = series("NAMES a b c\nMETHOD linearend\nSFAC 2", records=records)
    assert found.values("a") == pytest.approx([0, 4, 8, 12, 16])
    assert found.values("b") == pytest.approx([np.nan, 2, 4, 6, 8], nan_ok=True)
    assert np.isnan(found.values("c")).all()


def test_a_series_of_arrays_is_averaged_place_by_place():
    found = series("NAME rain\nMETHOD linear\nSFAC 8", "TAS6", ARRAYS).arrays("rain", (2, 2), 1)
    assert found[[0, 3]] == pytest.approx(np.array([[9, 11, 13, 15], [15, 29, 43, 57]]))


@pytest.mark.parametrize("methods", ["METHOD cubic", "METHODS linear", ""])
def test_a_missing_or_unknown_method_is_an_error_in_the_input(methods):
    with pytest.raises(InputError, match="each series"):
        series(f"NAMES a b\n{methods}").values("a")


def test_records_out_of_order_are_an_error_in_the_input():
    with pytest.raises(InputError, match="in order of time"):
        series("NAMES a b\nMETHOD linear", records=RECORDS.replace("1.5 ", "7 ")).values("a")
