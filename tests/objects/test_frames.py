"""A DataFrame, GeoDataFrame or array gives what the matching clean file gives."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from helpers import flopy_models as models

import gwcv
from gwcv.site.reading import read_site

CRS, CORNER = "EPSG:32615", (500000.0, 4800000.0)
WELLS = models.WELLS.assign(x=models.WELLS["x"] + CORNER[0], y=models.WELLS["y"] + CORNER[1])
POINTS = gpd.GeoDataFrame(WELLS, geometry=gpd.points_from_xy(WELLS["x"], WELLS["y"]), crs=CRS)
HALVES = gpd.GeoDataFrame(
    {"zone": ["sand", "clay"]},
    geometry=[shapely.box(x, 0, x + 300, 400) for x in (0, 300)],
    crs=CRS,
).pipe(lambda own: own.set_geometry(own.translate(*CORNER)))
CLEAN = """well,date,concentration
A,2020-02-03,1.234
A,2020-05-01 06:30:00,<0.5
A,2021-01-01,0.1
B,2020-02-03,2.5
B,2020-05-01 06:30:00,
B,2021-01-01,7
"""
DATES = pd.to_datetime(["2020-02-03", "2020-05-01 06:30", "2021-01-01"] * 2, format="ISO8601")
HELD = pd.DataFrame(
    {"well": [*"AAABBB"], "date": DATES, "concentration": [1.234, "<0.5", 0.1, 2.5, np.nan, 7]}
)
FORMS = {
    "plain": HELD,
    "filtered": HELD.set_axis([3, 9, 4, 20, 21, 7]),
    "by well": HELD.set_index("well"),
    "by well, which is kept": HELD.set_index("well", drop=False),
    "by unnamed well": HELD.set_index("well").rename_axis(None),
    "by unnamed date": HELD.set_index("date").rename_axis(None),
    "by unnamed date as text": HELD.astype({"date": str}).set_index("date").rename_axis(None),
    "by both": HELD.set_index(["well", "date"]),
    "by both, unnamed": HELD.set_index(["well", "date"]).rename_axis([None, None]),
    "series": HELD.set_index(["well", "date"])["concentration"],
    "labelled rows": HELD.set_axis([f"S{n}" for n in range(6)]),
    "categories": HELD.astype("category"),
    "strings with NA": HELD.astype("string"),
    "categories with a time zone": HELD.assign(date=pd.Categorical(DATES.tz_localize("UTC"))),
    "time zone": HELD.assign(date=DATES.tz_localize("America/Chicago")),
    "datetime objects": HELD.assign(date=pd.Series(DATES.to_pydatetime(), dtype=object)),
}


@pytest.fixture(scope="module")
def deck(tmp_path_factory):
    flow = models.modflow(tmp_path_factory.mktemp("model"))
    flow.modelgrid.set_coord_info(*CORNER)
    study = gwcv.load_study(models.study_of(flow=flow, transport=models.mt3d(flow)))
    return {"flow": study.model.flow, "transport": study.model.transport, "start": "2020-01-01"}


@pytest.fixture
def site_of(deck):
    def read(model=None, candidates=(), gauges=(), **observations):
        settings = {
            "model": deck | (model or {}),
            "observations": {"wells": WELLS, "samples": HELD} | observations,
        }
        return read_site(gwcv.load_study(settings, candidates=candidates, gauges=gauges))

    return read


def readings(site):
    own = site.samples
    parts = site.wells.names[own.well], own.time, own.value, own.censored
    return sorted(zip(*(part.tolist() for part in parts), strict=True))


@pytest.mark.parametrize("form", FORMS)
def test_a_frame_reads_as_the_clean_file_does(form, site_of, tmp_path):
    (tmp_path / "clean.csv").write_text(CLEAN)
    frame, before = FORMS[form], FORMS[form].copy()
    expected = readings(site_of(samples=tmp_path / "clean.csv"))
    assert len(expected) == 5 and readings(site_of(samples=frame)) == expected
    assert frame.equals(before)


def test_a_frame_may_have_a_column_for_each_well(site_of):
    wide = HELD.pivot(index="date", columns="well", values="concentration")
    assert readings(site_of(samples=wide, variable="concentration")) == readings(site_of())


def test_a_logger_may_be_a_series_by_model_time(site_of):
    record = pd.Series([1.5, 2.5], [10.0, 20.5])
    found = readings(site_of(samples=record, well="A", variable="concentration"))
    assert found == [("A", 10, 1.5, False), ("A", 20.5, 2.5, False)]


@pytest.mark.parametrize("kind", ["float32", "Float32", "float64", "Float64"])
def test_floats_keep_their_digits_whatever_the_decimal_mark(kind, site_of):
    values = [1.234, 0.1, 1 / 3 if kind.endswith("64") else 0.25, 2.5, None, 7e-9]
    frame = HELD.assign(concentration=pd.array(values, kind))
    found = site_of(samples=frame, decimal="comma").samples.value
    assert sorted(found) == sorted(filter(None, values))


@pytest.mark.parametrize("kind", ["timedelta64[s]", "category"])
def test_elapsed_times_numbered_wells_and_flags_are_read(kind, site_of):
    frame = pd.DataFrame(
        {
            "well": [1.0, 1.0, 2.0],
            "time (h)": pd.to_timedelta([36, 48, 60], "h").astype(kind),
            "concentration": [1, 2, 3],
            "detected": [True, False, True],
        }
    )
    found = readings(site_of(samples=frame, wells=WELLS.assign(well=[1, 2, 3])))
    assert found == [("1", 1.5, 1, False), ("1", 2, 2, True), ("2", 2.5, 3, False)]


def test_a_fault_names_the_key_and_the_line(site_of):
    frame = HELD.assign(concentration=[1, 2, "lots", 4, 5, 6])
    with pytest.raises(gwcv.InputError, match=r"observations\.samples\.csv, line 4.*'lots'"):
        site_of(samples=frame)


def places(site):
    return np.column_stack([site.wells.x, site.wells.y])


@pytest.mark.parametrize(
    ("wells", "crs"),
    [
        (POINTS.drop(columns=["x", "y"]).set_index("well"), None),
        (POINTS.set_crs(None, allow_override=True), None),
        (POINTS.to_crs("EPSG:4326"), CRS),
        (POINTS.to_crs("EPSG:3070").rename_geometry("place"), POINTS.crs),
        (POINTS.assign(x=0.0, y=0.0).rename(columns={"x": "Easting (ft)", "y": "Northing"}), CRS),
    ],
)
def test_wells_lie_at_their_points_in_the_grids_system(wells, crs, site_of):
    found = places(site_of({"crs": crs}, wells=wells))
    assert found == pytest.approx(WELLS[["x", "y"]].to_numpy(), abs=0.01)


def test_columns_that_the_study_names_outrank_the_points(site_of):
    wells = POINTS.set_geometry(POINTS.translate(50, 0))
    found = places(site_of(wells=wells, well_columns={"x": "x", "y": "y"}))
    assert (found == WELLS[["x", "y"]].to_numpy()).all()


def test_shapes_are_projected_to_the_system_that_a_deck_notes(tmp_path):
    flow = models.modflow(tmp_path)
    flow.modelgrid.set_coord_info(*CORNER, crs=CRS)
    flow.write_input()
    for model in (flow, tmp_path / "site.nam"):
        study = gwcv.load_study(
            models.study_of(flow=model), observations={"wells": POINTS.to_crs("EPSG:26715")}
        )
        assert places(read_site(study)) == pytest.approx(WELLS[["x", "y"]].to_numpy(), abs=0.01)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"wells": POINTS.to_crs("EPSG:4326")}, "in degrees.*Set model.crs"),
        ({"wells": POINTS, "candidates": [{"zones": HALVES.to_crs(3070)}]}, "different coordinate"),
        ({"wells": POINTS.to_crs("EPSG:3419")}, "another unit"),
        ({"wells": POINTS, "model": {"crs": "nowhere"}}, "cannot be projected to nowhere"),
        ({"wells": POINTS.set_crs(4326, allow_override=True), "model": {"crs": CRS}}, "do not fit"),
        ({"wells": POINTS.set_geometry(POINTS.buffer(1))}, "holds a Polygon"),
        ({"samples": HELD.iloc[:0]}, "is empty"),
        ({"samples": HELD.pivot(index="date", columns="well")}, "several rows of headers"),
        ({"candidates": [{"zones": np.full((4, 6), 1.5)}]}, "1.5, which is not a zone"),
        ({"candidates": [{"zones": np.ones((6, 4))}]}, "4 rows of 6 cells"),
        ({"candidates": [{"zones": np.ones((2, 3, 4))}]}, "4 rows of 6 cells"),
        ({"candidates": [{"zones": POINTS}]}, "must hold polygons"),
    ],
)
def test_what_could_be_misplaced_is_refused(changes, words, site_of):
    with pytest.raises(gwcv.InputError, match=words):
        _ = site_of(**changes).rungs


def layouts(site):
    blocks = {rung.candidate.name: rung.candidate.blocks[0] for rung in site.rungs}
    return {name: list(block.names) for name, block in blocks.items()}


def test_zones_and_pilot_points_come_from_layers_frames_and_arrays(site_of):
    numbers = np.repeat([[1, 1, 1, 2, 2, 2]], 4, axis=0)
    candidates = [
        {"zones": HALVES.to_crs("EPSG:4326")},
        {"zones": HALVES.set_index("zone").geometry},
        {"zones": numbers, "name": "array"},
        {"zones": pd.DataFrame(numbers), "name": "frame"},
        {"zones": np.array([1, 2])},
        {"pilot_points": POINTS.to_crs("EPSG:3070")},
        {"pilot_points": WELLS.set_index("well"), "name": "table"},
        {"pilot_points": WELLS[["x", "y"]].to_numpy(), "within": numbers, "name": "pairs"},
    ]
    found = layouts(site_of({"crs": CRS}, candidates))
    assert found["given zones"] == found["given-2 zones"] == ["clay", "sand"]
    assert found["array"] == found["frame"] == ["1", "2"] and len(found["2 zones"]) == 2
    assert found["given pilot points"] == found["table"] == ["A", "B", "C"]
    assert len(found["pairs"]) == 3


def test_a_property_takes_its_zones_from_an_array(deck):
    numbers = np.repeat([[1, 1, 1, 2, 2, 2]], 4, axis=0)
    parameters = {"porosity": {"layout": numbers}, "pumping": {"WEL": {"layout": HALVES}}}
    settings = {"model": deck, "observations": {"wells": WELLS, "samples": HELD}}
    study = gwcv.load_study(settings, parameters=parameters, candidates=[{"zones": (1, 1)}])
    names = [block.names for block in read_site(study).rungs[0].candidate.blocks]
    assert ("1", "2") in names and ("sand",) in names


def test_a_gauge_counts_the_cells_of_a_polygon(deck):
    gauge = {"name": "west", "package": "CHD"}
    flows = pd.DataFrame({"well": ["west"], "time": [100], "flow": [1.0]})
    observations = {"wells": WELLS, "samples": flows}
    found = [
        gwcv.simulate({"model": deck, "observations": observations, "gauges": [gauge | where]})
        for where in ({"zones": HALVES, "zone": "sand"}, {"x": (CORNER[0], CORNER[0] + 300)})
    ]
    assert found[0].equals(found[1]) and found[0]["value"].item() != 0
