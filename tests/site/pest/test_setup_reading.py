"""A PEST setup is read as PEST would read it, or else refused."""

import numpy as np
import pandas as pd
import pyemu
import pytest
from helpers.pest_setups import PARAMETERS
from helpers.sites import edit

import gwcv
from gwcv.comparison.plan import make_plan
from gwcv.errors import InputError
from gwcv.site.reading import read_site

ADJUSTABLE = ["k1", "k2", "k3", "k4", "level"]


def site_of(setup, **tables):
    return read_site(setup.study(**tables))


def prior_of(setup):
    """The mean and covariance of the widest rung, from its penalty and from its draws."""
    rung = site_of(setup, calibration={"members": 8000}).widest_rung
    covariance = np.linalg.inv(rung.prior.matrix.T @ rung.prior.matrix)
    mean = np.linalg.solve(rung.prior.matrix, rung.prior.target)
    np.testing.assert_allclose(rung.draws.mean(axis=0), mean, atol=1e-6)
    np.testing.assert_allclose(np.cov(rung.draws.T), covariance, atol=0.06 * covariance.max())
    return mean, covariance


def test_scales_offsets_ties_and_fixed_values_reach_the_model(setup, tmp_path):
    site = site_of(setup.write())
    site.base.export(tmp_path / "deck", {"k": np.array([2.0, 3, 4, 500]), "level": np.array([4.5])})
    # k4 stops at its bound, and the twin keeps half of k1.
    assert np.loadtxt(tmp_path / "deck/model.in").tolist() == [2, 3, 4, 128, 11, 0.5, 1]


def test_both_versions_and_any_way_of_saving_give_the_same_values(setup):
    expected = gwcv.simulate(setup.write().study())
    assert expected["value"][0] == pytest.approx(10 + np.log10(8) / 10)
    text = setup.path.read_text()
    for changed in (
        text.upper().replace("PYTHON -S MODEL.PY", setup.command),
        text.replace("\n", "\n# é\n\n"),
    ):
        changed = changed.replace("MODEL.IN\n", "model.in\n").replace("MODEL.OUT", "model.out")
        setup.path.write_text(changed, "utf-8-sig", newline="\r\n")
        pd.testing.assert_frame_equal(gwcv.simulate(setup.study()), expected)
    setup.path.write_text(text.replace("* prior information\n", ""))
    pyemu.Pst(str(setup.path)).write(str(setup.path), version=2)
    table = setup.folder / "case.obs_data.csv"
    table.write_text(table.read_text().replace(",", ", "), "utf-16")
    pd.testing.assert_frame_equal(gwcv.simulate(setup.study()), expected)
    table.write_text(table.read_text("utf-16").replace(", 0.0, sums", ", , sums"))
    with pytest.raises(InputError, match=r"case\.obs_data\.csv has no usable"):
        site_of(setup)


def test_names_and_numbers_from_windows_and_fortran_are_read(setup):
    setup.rename(lambda n, name: name.replace("w", "untied#"))
    for own in list(setup.observations.values())[:48]:
        own[2] = "great_lake"
    edit(setup.write().path, "k2 log factor 8", "k2 log factor 0.8D+01")
    edit(setup.path, "model.in\nmodel.ins model.out", "MODEL.IN\n.\\Model.ins MODEL.OUT")
    (setup.folder / "model.in").write_text("as the user left it")
    found = gwcv.simulate(setup.study())
    assert found["well"][9] == "untied#2" and not site_of(setup).samples.censored.any()
    assert found["value"][9] == pytest.approx(10.5 + np.log10(8) / 10)


def test_an_uncertainty_file_may_mix_deviations_and_diagonal_matrices(setup):
    setup.ending = "++parcov(prior.unc)\n++ies_obs_en(noise.csv)"
    (setup.write().folder / "K.cov").write_text(
        "4 4 -1\n1\n2\n3\n4\n* row and column names\na\nb\nc\nd\n"
    )
    (setup.folder / "prior.unc").write_text(
        "# remark\nSTART STANDARD_DEVIATION\nstd_multiplier 2\nLEVEL 0.1\nEND STANDARD_DEVIATION\n"
        "START COVARIANCE_MATRIX\nfile K.cov\nvariance_multiplier 0.01\nfirst_parameter k1\n"
        "last_parameter k4\nEND COVARIANCE_MATRIX\n"
    )
    np.testing.assert_allclose(prior_of(setup)[1], np.diag([1, 2, 3, 4, 4]) / 100, atol=1e-6)
    assert "++ies_obs_en" in site_of(setup).cautions()["unused_options"]


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("case.pst", "estimation", "pareto", "is in pareto mode"),
        ("case.pst", "pcf", "ptf", 'does not begin with "pcf"'),
        ("case.pst", "* prior information", "* svd assist\nx", 'section "\\* svd assist"'),
        ("case.pst", "\nheads\n", "\nheads noise.cov\n", "a covariance file, noise.cov"),
        ("case.pst", "++forecasts", "++obscov(a.cov)\n++forecasts", r"\+\+obscov, which gwcv"),
        ("case.pst", "++forecasts", "++tie_by_group(true)\n++forecasts", "tie_by_group"),
        ("case.pst", "++forecasts", "++parcov(a.cov)\n++forecasts", "covariance a.cov is missing"),
        ("case.pst", "(total,", "(nothing,", r"nothing in \+\+forecasts"),
        ("case.pst", "k2 log factor 8", "k2 log factor 800", "starts k2 outside the bounds"),
        ("case.pst", "k2 log factor 8 0.5", "k2 log factor 8 0", "takes the log of k2"),
        ("case.pst", "k2 log", "k2 square", "gives k2 a transform other"),
        ("case.pst", "k2 log", "k1 log", "lists the parameter k1 twice"),
        ("case.pst", "twin k1", "twin slope", "ties twin to no adjustable"),
        ("case.pst", "total 0 0", "total 0 -1", "lacks a weight for total"),
        ("case.pst", "total 0 0", "total zero 0", "no usable OBSVAL in the row"),
        ("case.pst", "total 0 0", "total 0", "no usable WEIGHT|no usable OBGNME"),
        ("case.pst", "total 0 0", "total 1e10 1", "total, whose value looks like a placeholder"),
        ("case.pst", "w3_20201201)", "w3_20201201", r"is not \+\+name\(value\)"),
        ("case.pst", "++forecasts", "++forecasts(total)\n++forecasts", "forecasts twice"),
        ("case.pst", "model.tpl model.in", "model.tpl ../model.in", "outside a copy of its folder"),
        ("model.tpl", "k3", "k9", "has no parameter k9, which model.tpl uses"),
        ("model.tpl", "k3", "k2", "adjusts k3, which no template uses"),
        ("model.ins", "!total!", "!dum!", "the observation total, which no instruction reads"),
        ("model.ins", "!total!", "!total! !w1_20200101!", "w1_20200101 read more than once"),
    ],
)
def test_what_is_not_honoured_is_refused(setup, file, old, new, message):
    edit(setup.write().folder / file, old, new)
    with pytest.raises(InputError, match=message):
        site_of(setup)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"model": {"crs": "EPSG:3070"}}, "crs would have no effect on a PEST setup"),
        ({"forecast": {"until": 5}}, "forecast.until would have no effect on a PEST setup"),
        ({"errors": {"head": {"absolute": 1}}}, "Use errors.groups"),
        ({"errors": {"groups": {"flows": {"absolute": 1}}}}, "Choose from heads, sums"),
        ({"forecast": {"limits": {"flows": 1}}}, "Choose from heads, sums"),
        ({"candidates": [{"zones": [1, 1]}]}, "needs parameter_groups"),
        ({"candidates": [{"parameter_groups": {"hk": "free"}}]}, "They are k and level"),
        ({"candidates": [{"parameter_groups": {"*": "fixed"}}]}, "Leave one free"),
        ({"calibration": {"simulator": "builtin"}}, "runs by its own command"),
    ],
)
def test_settings_that_do_not_suit_a_setup_are_refused(setup, tables, message):
    with pytest.raises(InputError, match=message):
        site_of(setup.write(), **tables)


def test_by_default_the_bounds_span_four_deviations(setup):
    mean, covariance = prior_of(setup.write())
    np.testing.assert_allclose(mean, [*np.log10([8] * 4), 4])
    np.testing.assert_allclose(covariance, np.diag([np.log10(4) ** 2] * 4 + [0.25]), atol=1e-5)


@pytest.mark.parametrize("name", ["prior.cov", "prior.jcb", "prior.unc"])
def test_a_named_covariance_is_the_prior(setup, name):
    setup.ending = f"++parcov({name})"
    folder, given = setup.write().folder, 0.01 * (np.eye(4) + 0.5) * np.outer(*[[1, 2, 3, 4]] * 2)
    # Its order is not the control file's, and it lacks the level.
    matrix = pyemu.Cov(given[::-1, ::-1].copy(), names=ADJUSTABLE[3::-1])
    matrix.to_ascii(str(folder / "prior.cov"))
    matrix.to_coo(str(folder / "prior.jcb"))
    (folder / "prior.unc").write_text(
        "START COVARIANCE_MATRIX\nfile prior.cov\nvariance_multiplier 1.0\nEND COVARIANCE_MATRIX\n"
    )
    covariance = prior_of(setup)[1]
    np.testing.assert_allclose(covariance[:4, :4], given, rtol=1e-4)
    assert covariance[4, 4] == pytest.approx(0.25, rel=1e-4)


@pytest.mark.parametrize("value", [1e6, -999999, 9.999e7])
def test_a_marker_for_a_missing_value_is_refused(setup, value):
    setup.observations["w1_20200101"][0] = value
    with pytest.raises(InputError, match="looks like a placeholder"):
        site_of(setup.write())


def test_a_source_zones_huge_value_is_no_marker(setup):
    setup.observations["w1_20200101"][0] = 1658070
    assert site_of(setup.write()).observed.value.max() == 1658070


def test_a_named_ensemble_gives_the_members(setup):
    setup.ending = "++ies_par_en(members.csv)"
    members = pd.DataFrame(np.random.default_rng(0).uniform(3, 5, (30, 5)), columns=ADJUSTABLE)
    members.rename(columns=str.upper).to_csv(setup.write().folder / "members.csv")
    rung = site_of(setup).widest_rung
    np.testing.assert_allclose(list(map(rung.candidate.natural, rung.draws)), members)
    members.drop(columns="k2").to_csv(setup.folder / "members.csv")
    with pytest.raises(InputError, match=r"members.csv lacks a usable value of k2"):
        site_of(setup)


def test_prior_information_narrows_the_prior_as_bayes_says(setup):
    before = prior_of(setup.write())
    setup.equations = ("pi1 1.0 * log(k1) - 2.0 * log(k2)\n& + 0.5 * level = 1.5 10.0 known",)
    row = np.array([1, -2, 0, 0, 0.5])
    gain = before[1] @ row / (row @ before[1] @ row + 0.01)
    mean, covariance = prior_of(setup.write())
    np.testing.assert_allclose(mean, before[0] + gain * (1.5 - row @ before[0]), atol=1e-4)
    np.testing.assert_allclose(covariance, before[1] - np.outer(gain, row @ before[1]), atol=1e-4)


def test_regularisation_shapes_the_prior_whatever_its_weight_but_does_not_narrow_it(setup):
    before, setup.mode, found = prior_of(setup.write())[1], "regularisation", []
    for weight in (0.01, 1000):
        setup.equations = (f"pi1 1.0 * log(k1) - 1.0 * log(k2) = 0.0 {weight} regul_k",)
        found.append(prior_of(setup.write())[1])
    np.testing.assert_allclose(*found, atol=1e-9)
    np.testing.assert_allclose(np.diag(found[0]), np.diag(before), rtol=1e-4)
    assert found[0][0, 1] > 0.3 * found[0][0, 0]


@pytest.mark.parametrize(
    "equation", ["1.0 * k1 = 1", "1.0 * log(twin) = 1", "log(k1) = 1", "1.0 * log(k1) + 2 = 1"]
)
def test_faulty_prior_information_is_refused(setup, equation):
    setup.equations = (f"pi1 {equation} 1.0 known",)
    with pytest.raises(InputError, match="prior information pi1"):
        site_of(setup.write())


def test_bounds_that_say_nothing_are_no_prior(setup):
    setup.parameters |= {"k2": "log factor 8 1e-10 1e10 k 1 0 1"}
    assert prior_of(setup.write())[1][1, 1] == pytest.approx(1, rel=1e-4)
    assert "The bounds in k are too wide" in site_of(setup).cautions()["open_bounds"]


def test_groups_are_fixed_tied_or_free(setup):
    assert [(r.candidate.name, r.candidate.size) for r in site_of(setup.write()).rungs] == [
        ("one multiplier a group", 2),
        ("everything free", 5),
    ]
    setup.parameters = PARAMETERS | {"k2": "log factor 2 0.5 128 k 1 0 1"}
    listed = [{"parameter_groups": {"*": "fixed", "K": "tied"}}]
    site = site_of(setup.write(), candidates=listed)
    (candidate,) = (rung.candidate for rung in site.rungs)
    assert candidate.labels == [("k", "multiplier")]
    np.testing.assert_allclose(candidate.properties(np.log10([3]))["k"], [24, 6, 24, 24])
    # What it leaves out still counts in the bands.
    assert site.widest_rung.candidate.size == 5
    assert [len(own.block.names) for own in site.held_inputs(candidate)] == [3, 1]


@pytest.mark.parametrize(
    ("name_of", "series", "times", "scheme"),
    [
        (lambda n, name: name, "w2", [0, 31], "wells-and-times"),
        (lambda n, _: f"w{n // 12}.2020-{n % 12 + 1:02}-01", "w1", [0, 31], "wells-and-times"),
        (
            lambda n, _: f"oname:hd_otype:lst_usecol:w{n // 12}_time:{n % 12 + 0.5}",
            "hd:w1",
            [0.5, 1.5],
            "wells-and-times",
        ),
        (
            lambda n, _: f"oname:hd_otype:lst_usecol:w{n // 12}_kper:{n % 12}_totim:{n % 12 * 9}",
            "hd:w1",
            [0, 9],
            "wells-and-times",
        ),
        (lambda n, _: f"oname:hd_otype:arr_i:{n // 7}_j:{n % 7}", None, [0, 0], "leave-wells-out"),
        # These digits are no date.
        (lambda n, _: f"gauge_0402{n:04}", None, [0, 0], "leave-groups-out"),
    ],
)
def test_folds_follow_what_the_names_say(setup, name_of, series, times, scheme):
    setup.rename(name_of)
    for own in list(setup.observations.values())[24:48]:
        own[2] = "heads" if series else "other_heads"
    site = site_of(setup.write())
    assert make_plan(site).scheme == scheme
    assert site.samples.time[:2].tolist() == times
    assert not series or site.wells.names[site.samples.well[9]] == series


def test_a_side_table_gives_wells_places_and_dates(setup, tmp_path):
    setup.rename(lambda n, _: f"o{n}")
    rows = [f"O{n};MW {n // 12};{n // 12},5;7;{n % 12 + 13}/01/2020" for n in range(48)]
    (places := tmp_path / "places.csv").write_text("\n".join(["OBSNME;Well;X;Y;Date", *rows]))
    site = site_of(setup.write(), observations={"places": places})
    assert site.wells.names.tolist() == ["MW 0", "MW 1", "MW 2", "MW 3", "o48"]
    assert site.wells.x[:4].tolist() == [0.5, 1.5, 2.5, 3.5] and site.wells.on_map
    assert site.calendar.spoken(site.samples.time[1]) == "2020-01-14"
    places.write_text("observation,time\no1,3\no99,4\n")
    with pytest.raises(InputError, match="line 3: observation is 'o99', which is no observation"):
        site_of(setup, observations={"places": places})


def test_a_dataframe_may_place_whole_series(setup):
    places = pd.DataFrame({"well": ["W1", "w2", "w3", "w4"], "x": [4.0, 3, 2, 1], "y": 0.0})
    site = site_of(setup.write(), observations={"places": places})
    assert site.wells.x[:4].tolist() == [4, 3, 2, 1] and site.named.are_placed
