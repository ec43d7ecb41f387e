"""A column that could change the meaning is read or refused, and the refusal's advice is right."""

import re
import tomllib
from dataclasses import replace

import numpy as np
import pytest
from helpers.small_tables import GRID, WELLS

from gwcv.errors import InputError


def rows(header, *lines):
    return "\n".join([header, *lines, ""])


MIXED = rows(
    "well,date,type,analyte,part,result,unit",
    "A,2020-01-02,Normal,Zinc,Dissolved,10,mg/L",
    "A,2020-01-02,Normal,Zinc,Total,90,mg/L",
    "A,2020-01-02,Field duplicate,Zinc,Dissolved,12,mg/L",
    "A,2020-01-02,,Head,,15,m",
    "A,2020-01-03,Matrix spike,Zinc,Dissolved,1000,mg/L",
    "B,2020-01-04,Normal,Zinc,Total,70,mg/L",
    "Z,2020-01-04,Normal,Zinc,Dissolved,70,mg/L",
)


def advice_in(error):
    """The TOML that ends a refusal."""
    return tomllib.loads(re.split(r'same key(?:, and fill in each "...")?:', str(error))[1])


def followed(read, table, words, fill=None, **settings):
    """Expect one refusal, and read the table again with the lines that it gives."""
    with pytest.raises(InputError, match=words) as refusal:
        read(table, **settings)
    text = str(refusal.value)
    assert ('"..."' in text) == (fill is not None)
    advice = advice_in(text.replace('= "..."', f"= {fill}").replace('["..."]', f"[{fill}]"))
    return read(table, **settings | advice)


def test_analytes_under_an_unknown_header_are_not_averaged(read):
    table = rows("well,time,result,what", "A,1,2,Arsenic", "A,1,400,Iron", "B,1,3,Arsenic")
    assert followed(read, table, "'what'", analyte="Arsenic").value.tolist() == [2, 3]
    found = followed(read, table, "'what' tells them apart", '"Arsenic"', variable="concentration")
    assert found.value.tolist() == [2, 3]


@pytest.mark.parametrize(
    ("marks", "values"),
    [
        (["=", "ND", "<"], [12, 0, 50]),
        (["", "U", "U, J"], [12, 5, 50]),
        (["", "Not Detected", "below detection limit"], [12, "", ""]),
    ],
)
def test_marks_of_non_detects_under_an_unknown_header(read, marks, values):
    cells = zip(values, marks, [5, 5, 50], strict=True)
    table = rows(
        "well;time;conc;vq;RL", *(f"A;{n};{v};{m};{rl}" for n, (v, m, rl) in enumerate(cells))
    )
    found = followed(read, table, "line 3: vq")
    assert (found.value.tolist(), found.censored.tolist()) == ([12, 5, 50], [False, True, True])


def test_a_second_column_of_codes_joins_the_first(read):
    table = rows(
        "well,time,conc,qualifier,validated", "A,1,1,U,", "A,2,2,J,UJ", "A,3,3,,R", "A,4,4,,"
    )
    found = followed(read, table, "validated is 'UJ'")
    assert (found.value.tolist(), found.censored.tolist()) == ([1, 2, 4], [True, True, False])


def test_a_result_that_has_its_sign_only_in_a_second_column(read):
    table = rows("well,time,result,analyte,as reported", "A,1,0.25,TCE,<0.5", "A,2,3,TCE,3.0")
    found = followed(read, table, "as reported")
    assert (found.value.tolist(), found.censored.tolist()) == ([0.5, 3], [True, False])


def test_a_blank_result_whose_text_is_a_non_detect(read):
    table = rows("well,time,result,analyte,text", "A,1,,TCE,<5", "A,2,3,TCE,3", "A,3,5,TCE,5 U")
    assert followed(read, table, "text").censored.tolist() == [True, False, True]


def test_only_the_user_knows_what_yes_means(read):
    table = rows("well,time,conc,hit", "A,1,1,N", "A,2,2,Y")
    assert followed(read, table, "'hit'", '"hit"').censored.tolist() == [True, False]
    assert not read(table, columns={"detected": ""}).censored.any()


def test_remarks_are_heeded_only_where_they_are_plain(read):
    table = rows("well,time,head,comments", "A,1,15,windy", "A,2,,Dry", "A,3,,no key")
    assert read(table).censored.tolist() == [False, True]
    found = followed(read, table + "A,4,11,dry\n", "line 5", '"dry"')
    assert found.censored.tolist() == [False, True, True]
    assert len(read(rows("well,time,head,notes", "A,1,15,new lock/R")).value) == 1
    assert read(rows("well,time,conc,notes", "A,1,15,dry")).value.tolist() == [15]
    table = rows("well,time,conc,notes", "A,1,5,result is less than the reporting limit")
    assert followed(read, table, "notes", '"non-detect"').censored.tolist() == [True]


def test_a_remark_is_not_taken_for_another_reading_in_its_row(read):
    found = read(rows("well,time,head,conc,remark", "A,1,15,2,<"))
    assert dict(zip(found.variable, found.censored, strict=True)) == {"head": 0, "concentration": 1}
    assert read(rows("time,A,B,notes", "1,15,,dry"), variable="head").names == ["A"]


def test_codes_beside_other_analytes_are_theirs(read):
    table = rows(
        "well,time,PCE,PCE_Q,TCE,TCE_Q,DCE,VC",
        "A,1,1,U,2,,<1,ND",
        "A,2,3,,4,U,5,ND",
        "B,1,3,,6,,5,ND",
    )
    assert followed(read, table, "TCE_Q", analyte="TCE").censored.tolist() == [False, True, False]
    table = rows("well,time,PCE,Q,TCE,Q", "A,1,1,U,2,", "A,2,3,,4,U")
    found = followed(read, table, "'column 4' and 'column 6'", '"column 6"', analyte="TCE")
    assert found.censored.tolist() == [False, True]


@pytest.mark.parametrize("others", [("ND", "ND"), ("ND", "3"), ("<1", "BDL"), ("50", "<2")])
def test_another_analyte_is_never_a_column_of_marks(read, others):
    table = rows("well,time,Benzene,Toluene", f"A,1,50,{others[0]}", f"B,1,150,{others[1]}")
    found = read(table, analyte="Benzene")
    assert (found.value.tolist(), found.censored.any()) == ([50, 150], False)


@pytest.mark.parametrize(("mine", "other"), [("NO3", "NO2"), ("Chromium VI", "Chromium")])
def test_a_column_belongs_to_the_analyte_that_it_is_named_after(read, mine, other):
    header = f"well,time,{mine},{mine} mark,{mine} in,{other},{other} mark,{other} in"
    table = rows(header, "A,1,100,<,ug/L,5,,g/L", "B,1,300,,ug/L,5,<,g/L")
    found = followed(read, table, f"{mine} mark", f'"{mine} in"', analyte=mine)
    assert (found.value.tolist(), found.censored.tolist()) == ([0.1, 0.3], [True, False])


def test_a_dry_well_on_a_sheet_with_both_depths_and_elevations(read):
    found = read(rows("well,time,DTW,GW elevation", "A,1,6.5,15", "B,1,Dry,--"))
    assert (found.names, found.censored.tolist()) == (["A", "B"], [False, True])


@pytest.mark.parametrize(
    ("header", "cells", "settings"),
    [
        ("well,time,conc,Aquifer", ["A,1,5,U", "B,1,6,L"], {}),
        ("well,time,conc,State", ["A,1,5,ND", "B,1,6,ND"], {}),
        ("well,time,conc,Filtered", ["A,1,5,T", "A,2,6,F"], {}),
        ("well,time,conc,type", ["A,1,5,Normal", "A,2,6,Low flow", "A,3,0,Field blank"], {}),
        ("well,time,conc,part", ["A,1,5,Total", "A,2,6,Total", "A,3,4,Dissolved"], {}),
        ("well,time,conc,form", ["A,1,5,as N", "A,2,22,as NO3"], {}),
        ("well,time,conc,Lab Sample ID", ["A,1,5,L20-01", "A,1,9,L20-01 MS"], {}),
        ("well,time,conc,sample", ["A,1,5,A-0315", "A,2,0,EB-0315"], {}),
        ("well,time,conc,zz,RL", ["A,1,5,ug/L,500", "A,2,ND,ug/L,500"], {}),
        ("well,time,conc (mg/L),zz,RL", ["A,1,5,ug/L,500", "A,2,ND,ug/L,500"], {}),
        ("well,time,conc,Validation", ["A,1,5,V", "A,2,6,R"], {}),
        ("well,time,conc,notes", ["A,1,5,<5", "A,2,6,"], {}),
        ("well,time,conc,zz", ["A,1,5,10.5", "A,1,80,15.5", "B,1,5,9", "B,2,5,8", "B,3,5,7"], {}),
        ("well,time,TCE,PCE,Qual", ["A,1,5,1,U", "A,2,6,7,"], {"analyte": "TCE"}),
        ("well,time,head,Screen", ["A,1,15,Shallow", "A,2,12,Deep"], {}),
        ("well,time,head,Measured from", ["A,1,15,TOC", "A,2,15.5,Ground"], {}),
        ("well,time,value,zz", ["A,1,15,Water level", "A,2,12,Heat"], {"variable": "head"}),
        ("well,time,head", ["A,1,15", "A (resample),1,15"], {}),
        ("well,time,zz,head,conc", ["A,1,Total,15,9", "A,1,Dissolved,,6"], {}),
        (
            "well,time,variable,value,zz",
            ["A,1,head,15,Static", "A,2,head,9,Pumping", "A,1,conc,500,Matrix spike"],
            {},
        ),
        ("well,x,y,,Bore ref,time,head", ["A,5,5,,B,1,15", "B,9,9,,A,1,16"], {}),
        (
            "well,x,y,top,bottom,time,conc",
            ["A,5,5,18,15,1,900", "A,5,5,18,2,1,10"],
            {"wells": None},
        ),
    ],
)
def test_what_only_the_user_can_know_is_left_open(read, header, cells, settings):
    with pytest.raises(InputError, match="fill in each"):
        read(rows(header, *cells), **settings)


@pytest.mark.parametrize(
    ("table", "settings", "words"),
    [
        (rows("time,A,A flag,B,B flag", "1,5,U,20,"), {"variable": "concentration"}, "one well"),
        (MIXED.replace("Head,,", "Head,Total,"), {"analyte": "Zinc"}, "drop readings of head"),
    ],
)
def test_no_line_is_given_that_would_spoil_other_readings(read, table, settings, words):
    with pytest.raises(InputError, match=words) as refusal:
        read(table, **settings)
    assert not re.search(r'qualifier =|part = "Dissolved"', str(refusal.value))


def test_naming_one_variable_does_not_lose_the_other(read):
    table = rows("well,time,conc,RWL", "A,1,5,15.1", "A,2,6,15.2")
    assert len(followed(read, table, "'RWL'", '"RWL"').value) == 4
    with pytest.raises(InputError, match="'conc'"):
        read(table, columns={"head": "RWL"})
    assert (
        len(read(table.replace("conc", "Zinc"), columns={"head": "RWL"}, analyte="Zinc").value) == 4
    )


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        ("A,1,Arsenic,2,mg/L", "B,2,Iron,400,mg/L", "'Arsenic' and lab.csv has 'Iron'"),
        ("A,1,Nitrate,2,mg/L as N", "B,2,Nitrate,9,mg/L as NO3", "as N' and"),
        ("A,1,Zinc,10,mg/L", "A,1,Zinc,90,mg/L", "disagree"),
        ("A,1,Head,10,m", "A,1,Head,15,m", "disagree"),
    ],
)
def test_two_tables_must_hold_the_same_thing(read, tmp_path, first, second, words):
    (tmp_path / "lab.csv").write_text(rows("well,time,analyte,result,unit", second))
    with pytest.raises(InputError, match=words):
        read(rows("well,time,analyte,result,unit", first), more=[{"samples": "lab.csv"}])


def test_the_only_dates_and_times_of_day(read):
    table = rows("well,dag,uur,head", "A,2020-01-02,06:00,5", "A,2020-01-03,18:00,6")
    with pytest.raises(InputError) as refusal:
        read(table)
    assert "steady_period" not in str(refusal.value)
    assert followed(read, table, "(?s)'dag'.*'uur'", '"uur"').time.tolist() == [1.25, 2.75]


def test_two_columns_that_could_be_the_unit(read):
    table = rows(
        "well,time,analyte,REPORT_VALUE,REPORT_UNIT,RESULT_NUMERIC,RESULT_UNIT",
        "A,1,Zinc,120,ug/l,0.12,mg/l",
    )
    for value in ("REPORT_VALUE", "RESULT_NUMERIC"):
        found = followed(read, table, "REPORT_UNIT", columns={"value": value})
        assert found.value == pytest.approx([0.12])


def test_a_unit_that_cannot_be_converted_is_not_passed_over(read):
    with pytest.raises(InputError, match="zz is 'umol/L'"):
        read(rows("well,time,conc,zz", "A,1,5,umol/L"))


def test_a_unit_in_the_titles_is_not_passed_over(read):
    table = "Levels in feet\n" + rows("well,time,head", "A,1,10")
    assert followed(read, table, "'feet'", '"ft"').value == pytest.approx([3.048])


def test_one_refusal_gives_every_setting_and_keeps_the_other_variable(read):
    found = followed(read, MIXED, "(?s)Matrix spike.*Total.*'Z'", '"Z"', analyte="Zinc")
    assert (found.variable.tolist(), found.value.tolist()) == (["concentration", "head"], [11, 15])


def test_where_keeps_rows_by_their_values(read):
    where = {"Type": [" normal", "FIELD DUPLICATE"], "part": "Total"}
    found = read(MIXED, analyte="Zinc", where=where)
    assert found.value.tolist() == [90, 70]
    assert sum(found.left_out.values()) == 5
    table = rows("well,time,head,port", "A,1,5,01", "A,1,6,2.0", "A,2,7,")
    assert read(table, where={"port": [2, ""]}).value.tolist() == [6, 7]
    with pytest.raises(InputError, match="'port' tells them apart"):
        read(table, where={"port": [1, 2]})
    assert read(table, where={"port": [1, 2]}, ignore=["port"]).value.tolist() == [5.5]


def test_the_advice_for_a_further_table_names_that_table(read, tmp_path):
    (tmp_path / "lab.csv").write_text(rows("well,time,conc,vq", "A,1,1,<"))
    with pytest.raises(InputError, match=r"\[\[observations.more\]\] number 1") as refusal:
        read(rows("well,time,head", "A,1,5"), more=[{"samples": "lab.csv"}])
    assert advice_in(refusal.value) == {"columns": {"qualifier": "vq"}}


def visits(extra, first, second, values=(10, 12)):
    """Six visits, of which two have a second row."""
    lines = [f"A,{n},{values[0]},{first.format(n)}" for n in range(6)]
    lines += [f"A,{n},{values[1]},{second.format(n)}" for n in range(2)]
    return rows(f"well,time,conc,{extra}", *lines)


@pytest.mark.parametrize(
    ("extra", "first", "second"),
    [
        ("sample", "S-10{}", "S-20{}"),
        ("kind,lab,run", "N,ALS,first", "FD,SGS,second"),
        ("Sample Type", "Normal", "Field duplicate"),
        ("Duplicate?", "N", "Y"),
        ("comments,sampled by", ",JS", "cloudy,KL"),
        ("analysis date,dilution", "2020-02-01,1", "2020-02-03,5"),
        ("RL,pH", "1,7.1", "5,7.2"),
        ("sample,nitrate", "A{0},4{0}", "DUP{0},5{0}"),
    ],
)
def test_field_duplicates_merge_without_fuss(read, extra, first, second):
    found = read(visits(extra, first, second), variable="concentration")
    assert found.value.tolist() == [11, 11, 10, 10, 10, 10]


@pytest.mark.parametrize(
    ("extra", "first", "second"),
    [
        ("zz", "upper", "lower"),
        ("zz", "00618", "00631"),
        ("zz", "12.5", "20"),
        ("depth", "1{}.5", "2{}.5"),
        ("Pump intake (m)", "1{}.5", "2{}.5"),
        ("layer", "1", "2"),
    ],
)
def test_rows_that_a_column_tells_apart_do_not_merge(read, extra, first, second):
    table = visits(extra, first, second)
    with pytest.raises(InputError, match=f"lines 2 and 8.*'{re.escape(extra)}' tells them apart"):
        read(table, variable="concentration")
    assert len(read(table, variable="concentration", ignore=[extra]).value) == 6


def test_occasional_duplicates_may_differ_in_whatever_differs_between_all_samples(read):
    lines = [f"A,{n},10,{'xy'[n % 2]},A" for n in range(12)] + ["A,0,12,y,QC01", "A,1,12,x,QC01"]
    found = read(rows("well,time,conc,zz,field name", *lines))
    assert found.value.tolist() == [11, 11] + [10] * 10


def test_an_empty_column_does_not_hide_those_beyond_it(read):
    table = rows("well,time,conc,,Site,Qualifier", "A,1,5,,Acme,U", "B,1,20,,Acme,")
    assert read(table).censored.tolist() == [True, False]


def test_wells_columns_with_dates_of_their_own(read):
    with pytest.raises(InputError, match="'Date 2' seems to describe one well"):
        read(rows("Date,A,Date 2,B", "2020-03-15,15,2020-06-01,16"), variable="head")


def test_one_name_for_two_places_in_two_tables(read, tmp_path):
    (tmp_path / "lab.csv").write_text(rows("well,x,y,layer,time,conc", "A,150,5,1,1,5"))
    with pytest.raises(InputError, match="another position"):
        read(rows("well,x,y,layer,time,head", "A,5,5,1,1,15"), None, more=[{"samples": "lab.csv"}])


def test_one_setting_settles_repeats_that_disagree(read):
    table = visits("key,sample,tape", "1{0},S-1{0},{0}.5", "2{0},S-2{0},{0}.7", values=(10, 50))
    found = followed(read, table, "So do", '"key"', variable="concentration")
    assert found.value.tolist() == [30, 30, 10, 10, 10, 10]


def test_a_databases_keys_are_not_taken_for_names(read):
    table = rows(
        "well,time,conc,key", "A,1,5,eb1c00b1-aecf-4ffd-92e4", "A,2,6,c8cf00b1-aecf-4ffd-92e4"
    )
    assert len(read(table).value) == 2


def test_a_column_for_each_well_is_judged_too(read):
    table = rows("time,what,A,B", "1,Arsenic,2,3", "1,Iron,400,500")
    assert followed(read, table, "'what'", analyte="Arsenic").value.tolist() == [2, 3]
    table = rows("time,zz,A,B", "1,1,12,13", "1,2,14,15", "2,1,12,13", "2,2,14,15")
    found = followed(read, table, "'zz' tells them apart", "2", variable="head", exclude=["zz"])
    assert found.value.tolist() == [14, 15, 14, 15]


def test_a_steady_period_averages_visits_but_not_screens(read):
    table = rows("well,date,head,tape", "A,2020-01-02,5,red", "A,2020-02-02,7,blue")
    assert read(table, steady_period=1).value.tolist() == [6]
    with pytest.raises(InputError, match="'tape' tells them apart"):
        read(table.replace("02-02", "01-02"), steady_period=1)


def test_screens_and_names_are_found_by_the_wells_table(read):
    wells = "well,x,y,layer\nA-1,50,150,1\nA-2,50,150,2\n"
    table = rows("put,filter,time,head", "A,1,1,5", "A,2,1,6")
    assert followed(read, table, "(?s)'put'.*'filter'", wells=wells).names == ["A-1", "A-2"]


def test_a_misspelt_well_is_not_advised_away(read):
    with pytest.raises(InputError, match="Did you mean MW-1") as refusal:
        read(rows("well,time,head", "B,1,5", "mw01,1,5"), WELLS.replace("A", "MW-1"))
    assert "exclude =" not in str(refusal.value)


def test_rows_with_no_well(read):
    table = rows("well,time,QCCODE,conc", "A,1,CS,9", "B,1,CS,8", ",1,LB1,0")
    found = read(table)
    assert (found.value.tolist(), list(found.left_out.values())) == ([9, 8], [1])
    with pytest.raises(InputError, match=r"line 4.*Fill in every name"):
        read(table.replace("LB1", "CS"))


def test_a_datum_under_an_unknown_header(read):
    wells, table = WELLS.replace("toc", "ref pt"), rows("well,time,dtw", "A,1,6.5")
    assert followed(read, table, "'ref pt'", '"ref pt"', wells=wells).value.tolist() == [15]
    assert read(table, wells, well_columns={"datum": ""}).value.tolist() == [14.5]


@pytest.mark.parametrize(
    ("table", "settings"),
    [
        (rows("well,time,conc", "A,1,5"), {"analyte": "Zinc"}),
        (rows("well,time,head", "A,1,5"), {"variable": "depth-to-water"}),
        (rows("well,time,head", "A,1,5"), {"variable": "drawdown"}),
        (rows("well,time,head (m)", "A,1,5"), {"unit": "ft"}),
        (rows("well,time,head", "A,1,5"), {"sheet": "Levels"}),
        (rows("well,time,conc", "A,1,5"), {"steady_period": 1}),
        (rows("well,time,conc", "A,1,0"), {"detection_limit": 1}),
        (rows("well,time,conc,zz", "A,1,5,"), {"qualifiers": {"X": "leave-out"}}),
        (
            rows("well,time,head", "A,1,5"),
            {"wells": "well,x,y,layer\nA,5,5,1\n", "elevation_unit": "ft"},
        ),
    ],
)
def test_a_setting_with_no_effect(read, table, settings):
    with pytest.raises(InputError, match=rf"observations\.{[*settings][-1]}.* no effect"):
        read(table, **settings)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"where": {"typ": "Normal"}}, "where names 'typ'.*'type'"),
        (
            {"where": {"type": ["Normal", "Feild duplicate"]}},
            "'Feild duplicate'.*'Field duplicate'",
        ),
        ({"where": {"type": "Matrix spike", "part": "Total"}}, "No row"),
        ({"ignore": ["colour"]}, "ignore lists 'colour'"),
        ({"well": "A"}, "names 'A', 'B', 'Z'"),
    ],
)
def test_a_setting_that_the_table_contradicts(read, settings, words):
    with pytest.raises(InputError, match=words):
        read(MIXED, analyte="Zinc", **settings)


def levels(header, *values):
    return rows(f"well,time,{header}", *(f"A,{n},{value}" for n, value in enumerate(values)))


@pytest.mark.parametrize(
    ("header", "values", "cause"),
    [
        ("Water level", [3.5, 3.25], "depths to water"),
        ("head", [3.5, 3.25], "depths to water"),
        ("Depth to water", [118, 118.25], "elevations"),
    ],
)
def test_depths_and_elevations_taken_for_each_other(read, header, values, cause):
    grid = replace(GRID, top=GRID.top + 100, bottom=GRID.bottom + 100)
    site = {"wells": "well,x,y,layer,toc\nA,5,5,1,121.5\n", "grid": grid, "starting_head": 118}
    found = followed(read, levels(header, *values), f"look like {cause}", f'"{header}"', **site)
    assert found.value.tolist() == [118, 118.25]
    assert len(read(levels(header, *values), trust_values=True, **site).value) == 2


def test_possible_values_are_doubted_only_under_a_header_that_could_mean_either(read):
    assert read(levels("head", 3.5, 3.25), starting_head=18).value.tolist() == [3.5, 3.25]
    assert read(levels("dtw", 18.5, 18.25), starting_head=18).value.tolist() == [3, 3.25]
    with pytest.raises(InputError, match="look like depths"):
        read(levels("water level", 3.5, 3.25), starting_head=18)


def test_other_values_that_cannot_be(read):
    found = followed(read, levels("head", 59.1, 60), "no unit", '"ft"', starting_head=18)
    assert found.value == pytest.approx(np.array([59.1, 60]) * 0.3048)
    for table, words in [
        (levels("head (m)", 118.1, 118.3), "another datum"),
        (levels("dtw", -3.5, -3.2), "signs"),
        (levels("conc", -1, -2, -1.5, -0.2), "negative"),
    ]:
        with pytest.raises(InputError, match=words):
            read(table, starting_head=18)


def test_heads_that_only_look_odd_are_read(read):
    assert len(read(levels("head", 18.1, 181, 17.9), starting_head=18).value) == 3
    assert len(read(levels("head", 25.5, 26), starting_head=18).value) == 2
    # In a model of changes in head, the layers' elevations mean nothing.
    assert (
        len(read(levels("head", -3.5, -8), "well,x,y,layer\nA,5,5,1\n", starting_head=0).value) == 2
    )
