"""Tables as people save them give the right numbers, or a message that names the remedy."""

from dataclasses import replace
from datetime import datetime, time

import numpy as np
import pytest
import shapely
from helpers.random_decks import named_probes
from helpers.small_tables import GRID, START, WELLS

from gwcv.aquifer.grid import Placement
from gwcv.aquifer.outputs import Series
from gwcv.aquifer.quantities import HEAD
from gwcv.candidates.points import read_points
from gwcv.candidates.zonations import read_zonation
from gwcv.errors import InputError
from gwcv.gis import write_layer

LOGGER = {"well": "A", "variable": "head", "columns": {"value": "cm"}}


def values(*cells, header="concentration"):
    return f"well\ttime\t{header}\n" + "".join(f"A\t{n}\t{c}\n" for n, c in enumerate(cells))


def dates(*cells, header="date"):
    return f"well\thead\t{header}\n" + "".join(f"A\t1\t{cell}\n" for cell in cells)


@pytest.mark.parametrize(
    "table",
    [
        "well,time,variable,value\nA,31,head,1.5\nB,31,head,2.5\n",
        "Site, 4\n\nWELL ID ; Date;Head (m)\n a ;2020-02-01;1,5\n;;\nb;43862;2,5\nEnd\n",
        "well,date,head\n,,cm\nA,1 Feb 2020,150\nwell,date,head\nB,20200201,250\n",
        "well\ttime (hours)\thead_cm\tnote\nA\t744\t150\nB\t744\t250\tok\t\t\n",
        "date,a,B (cm),Comments,unit,variable\n2020-02-01,1.5,250,windy,m,Water level\n",
        "well,time,DTW\nA,31,20\nB,31,20\n",
        "well,time,Water level (m bgs)\nA,31,19.5\nB,31,19.5\n",
        "well,time,date,head\nA,31,2020-02-01,1.5\nB,31,2020-02-01,2.5\n",
    ],
)
def test_layouts_of_the_same_two_heads(read, table):
    found = read(table)
    assert found.names == ["A", "B"]
    assert found.variable.tolist() == ["head"] * 2
    assert found.time == pytest.approx([31, 31])
    assert found.value == pytest.approx([1.5, 2.5])
    assert np.isnan(found.error).all()


@pytest.mark.parametrize(
    ("cells", "settings", "expected"),
    [
        (["1,234", "0,5"], {}, [1.234, 0.5]),
        (["1,234", "2,000.5"], {}, [1234, 2000.5]),
        (["1.234", "2.000,5"], {}, [1234, 2000.5]),
        (["1,234", "0.5"], {"decimal": "point"}, [1234, 0.5]),
        (["1,234"], {"decimal": "comma"}, [1.234]),
        (["1.234", "1 234.5", "1E-3", "\u22122"], {}, [1.234, 1234.5, 0.001, -2]),
        (["500 \u00b5g/L", "2 mg/l"], {}, [0.5, 2]),
        (["500"], {"unit": "ppb"}, [0.5]),
        (["1", "", "NA", "dry", "-9999", "--", "lost", "99"], {"missing": ["Lost", 99]}, [1]),
    ],
)
def test_numbers(read, cells, settings, expected):
    found = read(values(*cells), **settings)
    assert found.value == pytest.approx(expected)
    assert len(expected) + sum(found.left_out.values()) == len(cells)


@pytest.mark.parametrize(
    ("header", "cell"),
    [
        *[("conc", c) for c in ("<0.5", "< 0,5", "ND<0.5", "nd (0.5)", "0.5 U", "<500 ug/L")],
        ("conc\tqualifier", "0.5\tUJ"),
        ("conc\tprefix", "0.5\t<"),
        ("conc\tdetect_flag", "0.5\tN"),
        ("conc\tRL", "ND\t0.5"),
        ("conc\tRL (ug/L)", "<RL\t500"),
        ("conc\tunit\tflag\tdetection limit", "\tug/L\tU\t500"),
        ("conc\tflag\tRL", "0\tU\t0.5"),
    ],
)
def test_non_detects(read, header, cell):
    found = read(values(cell, header=header))
    assert (found.value.tolist(), found.censored.tolist()) == ([0.5], [True])


def test_qualifiers_and_a_stated_limit(read):
    table = values("1\tJ", "2\tR", "3\tP", "ND\t", "4 J\t", header="conc\tqualifier")
    found = read(table, qualifiers={"p": "leave-out"}, detection_limit=0.1)
    assert found.value.tolist() == [1, 0.1, 4]
    assert found.censored.tolist() == [False, True, False]
    assert found.left_out == {"rejected by its qualifier": 2}


@pytest.mark.parametrize(
    ("table", "settings", "expected"),
    [
        (dates("01/02/2020", "13/01/2020"), {}, [31, 12]),
        (dates("01/02/2020", "1/13/2020 6:00 PM"), {}, [1, 12.75]),
        (dates("01.02.20"), {"date_order": "day-first"}, [31]),
        (dates("20-02-01"), {"date_order": "year-first"}, [31]),
        (
            dates("2-Jan-20", "January 3rd, 2020", "2020/1/4", "2020-01-05T12:00Z"),
            {},
            [1, 2, 3, 4.5],
        ),
        (dates("43832", "43833.25"), {}, [1, 2.25]),
        (dates("2020-01-02", "43833", header="time"), {}, [1, 2]),
        (dates("2020-01-02\t12:00 AM", "2020-01-02\t0.5", header="date\ttime"), {}, [1, 1.5]),
        (dates("2019-12-31", "2020-01-02"), {"skip_outside_times": True}, [1]),
        (dates("1987-06-01", "unknown"), {"steady_period": 1, "start": None}, [1]),
    ],
)
def test_times(read, table, settings, expected):
    assert read(table, **settings).time == pytest.approx(expected)


@pytest.mark.parametrize(
    ("table", "settings", "words"),
    [
        (values("1,234", "0.5"), {}, "line 2.*observations.decimal"),
        (values("312.595", "0,5"), {}, "observations.decimal"),
        ("well;time;head\nA;1;1.234\n", {}, "observations.decimal"),
        (values("0.5"), {"decimal": "comma"}, "not a number with a decimal comma"),
        (values("1", "ND"), {}, "line 3.*observations.detection_limit"),
        (values(">100"), {}, "observations.missing"),
        (values("1e999"), {}, "not a number"),
        (values("1\tZ", header="conc\tflag"), {}, "observations.qualifiers"),
        (values("1\tuS/cm", header="conc\tunit"), {}, "cannot be converted"),
        (values("1\tug/L", "1\t", header="conc\tunit"), {}, "observations.unit"),
        (values("1 ug/L"), {"model_units": ("m", "")}, "concentration_unit"),
        (values("1", header="head (ft)"), {"model_units": ("", "")}, "deck_length_unit"),
        (values("1", header="value"), {}, "observations.variable"),
        (values("1\tft bgs", header="head\tunit"), {}, "depth-to-water"),
        (values("1\tTCE", "2\tPCE", header="result\tanalyte"), {}, "TCE, PCE.*analyte"),
        (values("1\t2", header="result\tvalue"), {}, "observations.columns.value"),
        (values("1"), {"columns": {"error": "spread"}}, "columns.error, which is 'spread'"),
        (values("NA"), {}, "No sample is left.*no reading"),
        (values("1"), {"exclude": ["Z"]}, "exclude lists 'Z'"),
        (dates("01/02/2020"), {}, "observations.date_order"),
        (dates("21-03-15"), {}, "observations.date_order"),
        (dates("13/01/2020", "01/13/2020"), {}, "not a date"),
        (dates("2020-02-30"), {}, "not a date"),
        (dates("2020"), {}, "not a date"),
        (dates("2020-01-02\t0975", header="date\ttime"), {}, "columns.time"),
        (dates("2020-02-02\t120", header="date\tElapsed time (min)"), {}, "columns.time"),
        (dates("2020-01-02"), {"start": None}, r"\[model\] start"),
        (dates("43832", header="time"), {}, "columns.date"),
        (dates("2020-01-02"), {"steady_period": 2}, "steady periods are: 1"),
        ("well,head\nA,1\n", {}, "steady_period"),
        ("well,time,head\nA,1,1,5\n", {}, "line 2 has 4 cells"),
        ('well,time,head,note\nA,1,1,"open\nA,2,1,\n', {}, "line 2 has a quote"),
        ("time,A,C\n1,2,3\n", {"variable": "head"}, "'C'.*not in the wells table"),
        ("", {}, "holds no table"),
        ("time,A,North\n1,2,3\n", {"wells": WELLS + "North,5,5,1,,\n"}, "columns.y"),
        (values("1"), {"wells": "well;x;y;layer\nA;1.234;5;1\n"}, "wells_decimal"),
        (values("1"), {"wells": WELLS + "a,150,150,1,,\n"}, "used twice"),
        (values("1"), {"wells": WELLS + "C,950,150,1,,\n"}, "C at x = 950.*skip_off_grid"),
        (values("1"), {"wells": "well,x,y,top,bottom\nA,5,5,2,8\n"}, "top_depth"),
        (values("1"), {"wells": "well,x,y\nA,5,5\n"}, "needs a layer"),
        (values("1", header="dtw"), {"wells": "well,x,y,layer\nA,5,5,1\n"}, "no ground level"),
    ],
)
def test_refusals(read, table, settings, words):
    with pytest.raises(InputError, match=words):
        read(table, **settings)


def test_an_analyte_is_chosen_by_row_or_by_column(read):
    rows = values(
        "1\tPCE\tmg/L", "2\ttce \tmg/L", "7\tpH\t-", "9\tHead\tm", header="result\tparameter\tunits"
    )
    found = read(rows, analyte="TCE")
    assert (found.value.tolist(), found.variable.tolist()) == ([2, 9], ["concentration", "head"])
    assert found.left_out == {"another analyte or variable": 2}
    found = read(values("1\t2000\t9", header="PCE\tTCE (ug/L)\thead"), analyte="TCE")
    assert dict(zip(found.variable, found.value, strict=True)) == {"concentration": 2, "head": 9}
    found = read(
        values("9\tGWL", "11\tTemp", header="value\tparameter"), analyte="GWL", variable="head"
    )
    assert (found.value.tolist(), found.variable.tolist()) == ([9], ["head"])


@pytest.mark.parametrize(("rule", "first"), [("mean", 2), ("highest", 3)])
def test_duplicates(read, rule, first):
    found = read("well,time,conc\nB,1,1\nA,1,<2\nb,1,3\nA,1,<1\nB,1,<9\n", duplicates=rule)
    assert (found.value.tolist(), found.censored.tolist()) == ([first, 1], [False, True])
    assert sum(found.left_out.values()) == 3


def test_errors_have_a_floor_and_ignore_the_values(read):
    def errors(head, **settings):
        cells = zip("ABCDE", ["1", "50", "100", "300", ""], strict=True)
        rows = "".join(f"{well},5,5,1,1,{head},{error}\n" for well, error in cells)
        return read("well,x,y,layer,time,head,stdev (cm)\n" + rows, None, **settings).error

    assert errors(1) == pytest.approx([0.75, 0.75, 1, 3, 3])
    assert errors(1).tolist() == errors(70).tolist()
    assert errors(1, error_floor={"head": 0.1}) == pytest.approx([0.1, 0.5, 1, 3, 3])


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("screen top,screen bottom", "16,8", {0: 0.5, 4: 0.5}),
        ("ground (cm),top depth,bottom depth", "2100,5,13", {0: 0.5, 4: 0.5}),
        ("ground,toc,top (m btoc),bottom (m btoc)", "21,22,6,14", {0: 0.5, 4: 0.5}),
        ("top,bottom", "5,5", {4: 1}),
        ("top,bottom", "30,10", {0: 1}),
        ("layer,last layer", "1,2", {0: 0.25, 4: 0.75}),
    ],
)
def test_screens_are_weighted_by_transmissivity(read, header, cells, expected):
    wells = read(values("1"), f"well,x,y,{header}\nA,50,150,{cells}\n").wells
    assert dict(zip(wells.cells[0], wells.weights[0], strict=True)) == pytest.approx(expected)


def test_interpolation_keeps_to_active_cells(read):
    grid = replace(GRID, active=np.arange(8).reshape(2, 2, 2) != 5)
    wells = read(values("1"), "well,x,y,top,bottom\nA,75,150,16,8\n", grid, interpolate=True).wells
    assert np.bincount(wells.cells[0], wells.weights[0], 8) == pytest.approx(
        [0.375, 0.125, 0, 0, 0.5, 0, 0, 0]
    )


def test_names_match_however_their_accents_are_stored(read):
    found = read("well,time,head\nbru\u0308cke\u00a0 4,1,1\n", WELLS.replace("A", "Br\u00fccke 4"))
    assert found.names == ["Br\u00fccke 4"]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("\u5531\u5bc7\u9505\u5395\u5531", "utf-8"), ("Br\u00fccke", "cp1252"), ("\u5531", "utf-16")],
)
def test_one_rare_name_keeps_its_letters(read, tmp_path, name, encoding):
    rows = "".join(f"B,2020-01-{day:02},Chloride,9.24,mg/L\n" for day in range(2, 30))
    table = f"Well,Date,Analyte,Result,Units\n{name},2020-01-02,Chloride,9,mg/L\n{rows}"
    (path := tmp_path / "lab.csv").write_text(table, encoding)
    assert read(path, WELLS.replace("A", name)).names[0] == name


def test_an_analyte_is_one_however_it_is_punctuated(read):
    names = ["1,1-DCE", "1,1 dce", "1,1-DCE.", "1,1-\uff24\uff23\uff25", "1,2-DCE"]
    table = values(*(f"{n}\t{name}" for n, name in enumerate(names)), header="result\tanalyte")
    assert read(table, analyte="1,1-DCE").value.tolist() == [0, 1, 2, 3]


def test_a_point_with_no_place_is_named(tmp_path):
    (path := tmp_path / "points.csv").write_text("name,x,y\nP1,5,5\nP2,9,\n")
    with pytest.raises(InputError, match="line 3: y is ''"):
        read_points(path, GRID)


def test_a_rotated_grid(read, tmp_path):
    grid = replace(GRID, placement=Placement(1000, 2000, 90))
    wells = read(values("1"), "name,easting,northing,layer\nA,950,2150,1\n", grid).wells
    assert (wells.x[0], wells.y[0], wells.cells[0, 0]) == (950, 2150, 3)
    assert read_points(tmp_path / "wells.csv", grid)[1][0] == pytest.approx([150, 50])


def test_every_row_is_used_or_counted(read):
    rows = ["A,5,5,9,8,1", "B,500,5,9,8,1", "C,5,5,-1,-2,1", "D,150,5,9,8,1", "E,?,?,,,1", "A,,,,,"]
    grid = replace(GRID, active=np.arange(8).reshape(2, 2, 2) != 7)
    table = "\n".join(["well,x,y,top,bottom,head", *rows])
    found = read(table, None, grid, skip_off_grid=True, exclude=["e"], steady_period=1)
    assert found.names == found.wells.names.tolist() == ["A"]
    assert list(found.left_out.values()) == [1] * 5


def test_a_workbook_and_further_tables(read, tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    tables = {
        "Wells": [["Well", "X", "Y", "Layer"], [101, 50, 150, 1]],
        "Levels": [[], ["Levels"], ["Well", "Date", "Time", "Head"], [101, START, time(6), 1.234]],
        "Lab": [
            ["Well", "Date", "Conc"],
            ["101", datetime(2020, 1, 2, 12), 1.234],
            [101, 43833, "<0,5"],
        ],
    }
    for name, rows in tables.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path := tmp_path / "site.xlsx")
    with pytest.raises(InputError, match=r"Levels, Lab.*observations\.sheet"):
        read(path, path)
    found = read(path, path, sheet="levels", more=[{"samples": path, "sheet": "Lab"}])
    assert found.names == ["101"] * 3
    assert found.time.tolist() == [0.25, 1.5, 2]
    assert found.value.tolist() == [1.234, 1.234, 0.5]
    path.write_text("not a workbook")
    with pytest.raises(InputError, match="as a workbook"):
        read(path)


def test_bore_samples(read, tmp_path):
    (path := tmp_path / "a.smp").write_text("a 13/01/2020 12:00:00 1.5\nB 14/01/2020 0:0:0 2 x\n")
    found = read(path, variable="head")
    assert (found.time.tolist(), found.value.tolist()) == ([12.5], [1.5])


@pytest.mark.parametrize("lanes", [(), (2,)])
def test_dry_cells_drop_out_of_a_screen(lanes):
    time, rows = np.array([1.0, 2.0, 3.0]), np.arange(3)
    cells, weights = np.array([[0, 1, 2]]), np.array([[0.25, 0.75, 0]])
    probes = named_probes(
        np.full(3, "head"), np.zeros(3, int), time, np.array(["A"]), cells, weights
    )
    heads = np.array([[0, 0, 0], [4, 8, np.nan], [np.nan, 8, 1], [np.nan, np.nan, 1]])
    series = Series(np.arange(4.0), heads, slopes=np.multiply.outer(heads, np.ones(lanes)))
    found = probes.sample(rows, probes.requests(rows), {HEAD: series}, *lanes)
    np.testing.assert_array_equal(found, np.multiply.outer([7, 8, np.nan], np.ones(lanes)))


@pytest.mark.parametrize(
    ("table", "settings"),
    [
        ("Location Code,Well,Date,Head\nA,,2020-01-02,15\n", {}),
        ("Well,Date,Head,,Well,X,Y\nA,2020-01-02,15,,B,150,50\n,,,,A,50,150\n", {}),
        ("Well,Year,Month,Day,Head\nA,2020,Jan,2,15\n", {}),
        ("Well #,Date (mm/dd/yyyy),GW Elev. (m AOD)\nA,01/02/2020,15\n", {}),
        ("Bore No.,Date measured,DTW below ground (cm)\nA,Thu 2 Jan 2020,600\n", {}),
        ("Well,Date,Water level\nA,02JAN2020,6.5\n", {"variable": "depth-to-water"}),
        ("Bore 4,1/3/2020\nDate, Time, Volts, cm\n2020-01-02,0:00,9,1500\n", LOGGER),
        ("Serial: 12\nHEAD\nUNIT: m\nID,Date,Head\n1,2020-01-02,15\n", {"well": "A"}),
        ('# "a" b, "c\n' * 1200 + "site_no\tlev_dt\thead\n5s\t10d\t5n\nA\t2020-01-02\t15\n", {}),
        ("site_no\tlev_dt\thead\tlev_status_cd\nA\t2020-01-02\t15\t1\nA\t1975\t16\t\n", {}),
    ],
    ids=lambda given: str(given)[:30],
)
def test_field_sheets_and_agencies_files(read, table, settings):
    found = read(table, **settings)
    assert (found.names, found.time.tolist()) == (["A"], [1])
    assert found.value == pytest.approx([15])


@pytest.mark.parametrize(
    "clock", ["0930", "930", "9.30", "9h30", "09:30 hrs", "9:30 AM", "09:30:00 AEST", "09:30+10"]
)
def test_times_of_day(read, clock):
    assert read(dates(f"2020-01-02\t{clock}", header="date\ttime")).time == pytest.approx(
        [1 + 9.5 / 24]
    )


def test_partial_dates(read):
    partial = ["2020-03", "Apr-20", "05/2020", "2020-06-00", "2021"]
    with pytest.raises(InputError, match='partial_dates to "middle"'):
        read(dates(*partial))
    assert read(dates(*partial), partial_dates="middle").time.tolist() == [74, 105, 135, 166, 548]
    found = read(dates("2020-01-02", *partial), partial_dates="leave-out")
    assert (found.time.tolist(), found.left_out) == ([1], {"the date has no day": 5})


@pytest.mark.parametrize("unit", ["mg/l as N", "mg N/L", "mg-N/L", "mg/L-N", "mg/l asN"])
def test_a_concentration_reported_as_one_element(read, unit):
    table = values(f"2.5\t{unit}", header="conc\tunit")
    assert read(table, model_units=("m", "ug/L")).value == pytest.approx([2500])
    with pytest.raises(InputError, match="cannot be converted"):
        read(table, model_units=("m", "mg/L as NO3"))
    with pytest.raises(InputError, match="reported as N"):
        read(table + "A\t5\t11\tmg/l as NO3\n")


def test_the_same_code_in_a_laboratory_and_in_the_field(read):
    assert read(values("5\tD", header="conc\tflag")).censored.tolist() == [False]
    assert read(values("15\tD", header="head\tlev_status_cd")).censored.tolist() == [True]
    for code, header in ("D", "flag"), ("R", "lev_status_cd"):
        with pytest.raises(InputError, match="qualifiers"):
            read(values(f"15\t{code}", header=f"head\t{header}"))


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (",A,A,B\nCollected,2020-03-15,2020-06-15,2020-03-15\nBoron,ND,ND,5\n", "each sample"),
        ("well,time,head,,well,time,head\nA,1,5,,B,1,6\n", "side by side"),
        ("well,time,head\nA,1,5\nwell,time,dtw\nB,1,6\n", "line 3.*another table"),
        (values("BRL", "trace", "12 X"), "'trace'.*'X'"),
    ],
)
def test_refusals_name_the_cause(read, table, words):
    with pytest.raises(InputError, match=words):
        read(table)


@pytest.mark.parametrize(
    ("place", "origin", "cause"),
    [("2050,1050", (1000, 2000), "swapped"), ("-89.5,44", (500_000, 4_000_000), "degrees")],
)
def test_a_well_off_the_grid_for_a_likely_cause(read, place, origin, cause):
    grid = replace(GRID, placement=Placement(*origin))
    with pytest.raises(InputError, match=cause) as refusal:
        read(values("1"), f"well,x,y,layer\nA,{place},1\n", grid)
    assert "Write this" not in str(refusal.value)


def test_pilot_points_from_pest_and_from_a_layer(tmp_path):
    places = [[50, 50], [150, 120], [-40, 100]]
    (pest := tmp_path / "hk1pp.dat").write_text(
        "".join(f"pp_{n}  {x}.0 {y}.0\t1 5.0\n" for n, (x, y) in enumerate(places))
    )
    names = np.array(["pp_0", "pp_1", "pp_2"], object)
    write_layer(tmp_path / "pp.shp", shapely.points(places), {"name": names}, None)
    for path in (pest, tmp_path / "pp.shp"):
        found = read_points(path, GRID)
        assert (found[0], found[1].tolist()) == (names.tolist(), places)
    (bare := tmp_path / "bare.dat").write_text("150 50 5.0\n50 150 5.0\n")
    with pytest.raises(InputError, match="has no well column"):
        read_points(bare, GRID)
    bare.write_text("a 5.201 52.001 1 5.0\nb 5.202 52.003 1 5.0\n")
    with pytest.raises(InputError, match="degrees"):
        read_points(bare, GRID)
    pest.write_text(pest.read_text() + "far 5000 50 1 5.0\n")
    with pytest.raises(InputError, match="line 4: far"):
        read_points(pest, GRID)


def test_a_polygon_that_crosses_itself_keeps_both_its_loops(tmp_path):
    bowtie = shapely.Polygon([(0, 0), (200, 120), (200, 0), (0, 120)])
    zones = {"zone": np.array(["all", "bow"], object)}
    write_layer(
        path := tmp_path / "z.shp", np.array([shapely.box(0, 0, 200, 200), bowtie]), zones, None
    )
    assert read_zonation(path, GRID, None, None).zone.tolist() == [[0, 0], [1, 1]]
