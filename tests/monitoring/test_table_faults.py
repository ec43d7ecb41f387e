"""Each study in shared/faults/tables gives its right samples, or a refusal that leads to them."""

import tomllib

import numpy as np
import pytest

import gwcv
from gwcv.site.reading import read_site

pytestmark = pytest.mark.shared


@pytest.fixture
def site_of(shared):
    def read(case, **changes):
        return read_site(
            gwcv.load_study(shared / "faults" / "tables" / case / "study.toml", **changes)
        )

    return read


@pytest.mark.parametrize(
    ("case", "values", "non_detects", "left_out"),
    [
        ("nondetect-column-unread", [5, 12, 50], 8, []),
        ("date-column-unread", [50, 51, 52, 53], 0, []),
        ("blank-well-name", [9], 0, [1]),
        ("empty-well-column", [9], 0, []),
        ("unit-as-n", [2500], 0, []),
        ("side-by-side-tables", [9], 0, []),
        ("nwis-static-code", [50.5], 0, [2]),
        ("nwis-year-only", [50.5], 0, [2, 1]),
        ("rdb-long-preamble", [50.5], 0, [600]),
    ],
)
def test_tables_that_load(site_of, case, values, non_detects, left_out):
    site = site_of(case)
    assert (len(site.samples), site.samples.censored.sum()) == (12, non_detects)
    assert np.unique(site.samples.value) == pytest.approx(values)
    assert [entry.count for entry in site.left_out] == left_out


@pytest.mark.parametrize(
    ("case", "cause", "count", "value"),
    [
        ("analyte-ignored", "param_name", 12, 2),
        ("equis-unit-pairing", "REPORT_RESULT_UNIT", 12, 120),
        ("no-row-filter", "Total or Filtered", 12, 10),
        ("one-well-logger", "observations.well", 4, 50.5),
    ],
)
def test_tables_that_load_once_the_advice_is_taken(site_of, case, cause, count, value):
    with pytest.raises(gwcv.InputError, match=cause) as refusal:
        site_of(case)
    line = str(refusal.value).rpartition(":")[2].replace("...", "A")
    samples = site_of(case, observations=tomllib.loads(line)).samples
    assert samples.value == pytest.approx([value] * count)


@pytest.mark.parametrize(
    ("case", "cause"),
    [("transposed-message", "a column for each sample"), ("wide-table-slow", "'Zinc'.*no effect")],
)
def test_tables_that_are_refused(site_of, case, cause):
    with pytest.raises(gwcv.InputError, match=cause):
        site_of(case)


@pytest.mark.parametrize(
    ("case", "candidate", "size"),
    [
        ("pilot-point-files", {"pilot_points": "hk1pp.dat"}, 6),
        ("pilot-point-files", {"pilot_points": "pp.shp"}, 6),
        ("pilot-point-files", {"pilot_points": "outside.csv"}, 8),
        ("bowtie-polygon", {"zones": "bowtie.shp", "zone_field": "unit"}, 2),
    ],
)
def test_points_and_polygons(site_of, case, candidate, size):
    site = site_of(case, candidates=[candidate], parameters={})
    assert {rung.candidate.size for rung in site.rungs} == {size}
