"""A FloPy model is taken as it stands in memory, in full, and is left as it was."""

import copy
import gc
import shutil
import subprocess
import sys
from pathlib import Path

import flopy
import numpy as np
import pytest
from helpers import flopy_models as models
from helpers.flopy_models import CONDUCTIVITY, POROSITY, STRENGTH, files_in, study_of

import gwcv
from gwcv.decks.reading import read_deck

QUICK = {"candidates": [{"zones": (1, 1)}], "errors": {"head": {"absolute": 0.1}}}


def deck_of(**model):
    study = gwcv.load_study(study_of(**model))
    return read_deck(study.model.flow, study.model.transport)


def values(deck, name):
    return deck.properties[name].values


def simulated(variable="head", simulator="builtin", **model):
    return gwcv.simulate(study_of(variable, **model), simulator=simulator)["value"].to_numpy()


@pytest.mark.parametrize("is_free", [True, False])
def test_modflow_and_mt3d_keep_every_digit(tmp_path, is_free):
    flow = models.modflow(tmp_path, is_free=is_free)
    flopy.modflow.ModflowHfb(flow, hfb_data=[[0, 0, 2, 0, 3, 0.0012345678]])
    times = [*range(1, 10), 957.53125]
    transport = models.mt3d(flow, basic={"timprs": times, "dt0": 12.34567, "cinact": -999.0})
    deck = deck_of(flow=flow, transport=transport)
    assert (values(deck, "conductivity").astype("f") == CONDUCTIVITY.ravel().astype("f")).all()
    assert set(values(deck, "porosity")) == {POROSITY}
    assert values(deck, "pumping:WEL").tolist() == [12.345678]
    assert values(deck, "source").tolist() == [STRENGTH]
    assert deck.aquifer.transport.save_times.tolist() == times
    assert "0.0012345678" in deck.texts["site.hfb"]
    assert {"12.34567", "-999"} <= set(deck.texts["plume.btn"].split())


def test_a_period_of_twenty_years_in_seconds_keeps_its_length(tmp_path):
    flow = models.modflow(tmp_path, length=631152000.0)
    deck = deck_of(flow=flow, transport=models.mt3d(flow, basic={"dt0": 1e7}))
    assert deck.end("head") == deck.end("concentration") == 631152000


def test_each_species_keeps_its_source(tmp_path):
    flow = models.modflow(tmp_path)
    sources = {"stress_period_data": {0: [[0, 1, 1, STRENGTH, 2, STRENGTH, 1234567.0]]}}
    basic = {"ncomp": 2, "mcomp": 2, "sconc2": 0.0}
    deck = deck_of(flow=flow, transport=models.mt3d(flow, sources, basic))
    found = [own.values.tolist() for name, own in deck.properties.items() if "source" in name]
    assert found == [[STRENGTH], [1234567.0]]


@pytest.mark.programs("mf2005", "mt3dms", "mt3dusgs")
@pytest.mark.parametrize(
    ("version", "is_styled"), [("mt3dms", False), ("mt3d-usgs", False), ("mt3d-usgs", True)]
)
def test_the_real_programs_read_the_copy_as_gwcv_does(tmp_path, version, is_styled):
    flow = models.modflow(tmp_path, is_free=False)
    basic = {"prsity": CONDUCTIVITY / 30, "timprs": [100, 500, 1000], "MFStyleArr": is_styled}
    builtin = simulated("concentration", flow=flow, transport=models.mt3d(flow, basic=basic))
    pair = {"flow": flow, "transport": models.mt3d(flow, basic=basic, version=version)}
    assert builtin.max() > STRENGTH / 10
    assert simulated("concentration", "modflow", **pair) == pytest.approx(builtin, abs=1e-7)


def test_edits_count_and_the_model_and_its_folder_are_left_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flow = models.modflow(tmp_path / "my model", external_path="arrays", name="my site")
    transport = models.mt3d(flow, ftlfilename=str(tmp_path / "my model" / "link.ftl"))
    flow.lpf.file_name = [str(tmp_path / "elsewhere.lpf")]
    flow.write_input()
    before = files_in(tmp_path), flow.model_ws, flow.lpf.fn_path, flow.lpf.hk.get_value()
    flow.lpf.hk = 3.0
    assert set(values(deck_of(flow=flow, transport=transport), "conductivity")) == {3.0}
    assert (files_in(tmp_path), flow.model_ws, flow.lpf.fn_path) == before[:3]
    assert flow.external_path == "arrays" and type(flow.lpf.hk[0]) is flopy.utils.Util2d
    assert transport.ssm.stress_period_data[0].dtype["css"] == np.float32


def test_external_arrays_and_lists_are_brought_in(tmp_path):
    np.savetxt(tmp_path / "k.txt", np.full((4, 6), 2.5))
    (tmp_path / "rates.txt").write_text("1 2 3 -7.25\n1 3 3 -1.5\n")
    flow = models.modflow(tmp_path / "model")
    flow.lpf.hk = str(tmp_path / "k.txt")
    flow.lpf.hk[0].cnstnt = 2.0
    flow.wel.stress_period_data = {0: str(tmp_path / "rates.txt")}
    study = gwcv.load_study(study_of(flow=flow))
    for name in ("k.txt", "rates.txt"):
        (tmp_path / name).unlink()
    deck = read_deck(study.model.flow)
    assert set(values(deck, "conductivity")) == {5.0}
    assert values(deck, "pumping:WEL").tolist() == [-7.25, -1.5]
    assert deck.properties["pumping:WEL"].cells.tolist() == [8, 14]


def test_a_loaded_deck_gives_what_its_files_give(site):
    folder = site / "deck"
    flow = flopy.modflow.Modflow.load("flow.nam", model_ws=folder, check=False, exe_name=None)
    transport = flopy.mt3d.Mt3dms.load("transport.nam", model_ws=folder, modflowmodel=flow)
    study = gwcv.load_study(site / "study.toml", model={"flow": flow, "transport": transport})
    expected = gwcv.simulate(site / "study.toml")["value"]
    assert gwcv.simulate(study)["value"].tolist() == pytest.approx(expected.tolist(), rel=1e-6)


def test_a_concentration_for_recharge_that_is_not_there_loses_no_source(tmp_path):
    flow = models.modflow(tmp_path)
    deck = deck_of(flow=flow, transport=models.mt3d(flow, {"crch": 0.0}))
    assert values(deck, "source").tolist() == [STRENGTH]


def test_recharge_that_the_sources_know_nothing_of_is_refused(tmp_path):
    flow = models.modflow(tmp_path)
    transport = models.mt3d(flow)
    flopy.modflow.ModflowRch(flow)
    with pytest.raises(gwcv.InputError, match=r"has RCH, but .* no crch"):
        deck_of(flow=flow, transport=transport)


def test_a_package_that_flopy_skipped_is_missed_but_one_that_was_removed_is_not(tmp_path):
    flow = models.modflow(tmp_path)
    flow.write_input()
    flow.remove_package("WEL")
    assert "pumping:WEL" not in deck_of(flow=flow).properties
    with (tmp_path / "site.nam").open("a") as names:
        names.write("ETS 50 site.ets\n")
    with pytest.raises(gwcv.InputError, match=r"lacks the ETS that site\.nam lists"):
        deck_of(flow=flow)


def test_sources_that_flopy_misreads_are_refused(tmp_path):
    flow = models.modflow(tmp_path)
    (tmp_path / "plume.ssm").write_text("# From ModelMuse\n       128         0\n")
    with pytest.raises(gwcv.InputError, match=r"reads plume\.ssm one line off"):
        deck_of(flow=flow, transport=models.mt3d(flow))


def test_modflow6_keeps_every_digit_and_any_of_its_models_stands_for_it(tmp_path):
    whole = models.simulation(tmp_path)
    flow = models.groundwater_flow(whole, CONDUCTIVITY / 4000)
    transport = models.groundwater_transport(whole)
    deck = deck_of(flow=whole)
    assert (values(deck, "conductivity") == CONDUCTIVITY.ravel() / 4000).all()
    assert values(deck, "pumping:WEL").tolist() == [12.3456789012345]
    for model in ({"flow": flow}, {"flow": transport}, {"flow": flow, "transport": transport}):
        assert deck_of(**model).identity == deck.identity
    assert not files_in(tmp_path) and whole.sim_path == tmp_path
    assert whole.simulation_data.float_precision == 8


def test_modflow6_transport_may_be_a_simulation_of_its_own(tmp_path):
    together, flows, solutes = (models.simulation(tmp_path / n) for n in ("both", "flow", "salt"))
    for first, second in ((together, together), (flows, solutes)):
        models.groundwater_flow(first)
        transport = models.groundwater_transport(second)
    expected = simulated("concentration", flow=together)
    assert expected.max() > 0
    assert simulated("concentration", flow=flows, transport=transport) == pytest.approx(expected)


@pytest.mark.parametrize("binary", [False, True])
def test_modflow6_brings_in_external_data_and_writes_nothing_among_them(tmp_path, binary):
    whole = models.simulation(tmp_path / "model")
    flow = models.groundwater_flow(whole, {"data": np.full(models.SHAPE, 2.5), "factor": 2.0})
    whole.set_all_data_external(external_data_folder="../arrays", binary=binary)
    whole.write_simulation(silent=True)
    expected = values(read_deck(tmp_path / "model" / "mfsim.nam"), "conductivity")
    flow.ic.filename = str(tmp_path / "elsewhere.ic")
    flow.wel.stress_period_data.set_data({0: [((0, 1, 1), -4.0, 0.0)]})
    before = files_in(tmp_path)
    deck = deck_of(flow=whole)
    assert values(deck, "conductivity").tolist() == expected.tolist() == [5.0] * 24
    assert values(deck, "pumping:WEL").tolist() == [-4.0]
    assert files_in(tmp_path) == before


def test_modflow6_brings_in_a_file_that_flopy_only_names(tmp_path):
    whole = models.simulation(tmp_path / "model")
    flow = models.groundwater_flow(whole)
    (tmp_path / "model").mkdir(exist_ok=True)
    (tmp_path / "heads.obs").write_text(
        "BEGIN CONTINUOUS FILEOUT h.csv\n mine WEL 1 2 2\nEND CONTINUOUS\n"
    )
    flow.wel._obs_filerecord.set_data([("../heads.obs",)])
    assert any("mine WEL" in text for text in deck_of(flow=whole).texts.values())


@pytest.mark.parametrize("program", ["modflow-2005", "modflow6"])
def test_the_grid_lies_where_flopy_puts_it(tmp_path, program):
    is_old = program == "modflow-2005"
    flow = models.modflow(tmp_path) if is_old else None
    flow = flow or models.groundwater_flow(models.simulation(tmp_path))
    flow.modelgrid.set_coord_info(500123.25, 4800456.5, 12.5, crs="EPSG:32615")
    study = gwcv.load_study(study_of(flow=flow))
    place = read_deck(study.model.flow).grid.placement
    assert (place.x, place.y, place.rotation) == (500123.25, 4800456.5, 12.5)
    assert study.model.crs == "EPSG:32615"


def test_an_origin_that_was_edited_after_the_grid_was_drawn_counts(tmp_path):
    flow = models.groundwater_flow(models.simulation(tmp_path))
    flow.dis.idomain, flow.dis.xorigin = 1, 100.0
    assert flow.modelgrid.xoffset == 100
    flow.dis.xorigin.set_data(200.0)
    assert deck_of(flow=flow).grid.placement.x == 200
    flow.modelgrid.set_coord_info(xoff=0.0)
    assert deck_of(flow=flow).grid.placement.x == 0


@pytest.mark.programs("mf2005")
def test_a_failure_names_no_folder_that_has_gone(tmp_path):
    flow = models.modflow(tmp_path)
    flow.pcg.mxiter = flow.pcg.iter1 = 1
    flow.pcg.hclose = flow.pcg.rclose = 1e-30
    with pytest.raises(gwcv.RunError, match="kept only if you pass a folder as out"):
        simulated(simulator="modflow", flow=flow)


def test_a_scenario_may_be_a_model(tmp_path):
    base, pumped = models.modflow(tmp_path), models.modflow(tmp_path)
    pumped.wel.stress_period_data = {0: [[0, 1, 1, -50.0]]}
    settings = study_of(flow=base) | QUICK | {"scenarios": [{"name": "pumped", "flow": pumped}]}
    settings["observations"]["samples"] = models.samples().query("time < 1000")
    assert (gwcv.run(settings, jobs=1).scenarios["change"] < 0).all()


@pytest.mark.parametrize("program", ["modflow-2005", "modflow6"])
def test_the_same_objects_find_their_fits_in_the_cache(tmp_path, program):
    flow = models.modflow(tmp_path)
    if program == "modflow6":
        flow = models.groundwater_flow(models.simulation(tmp_path))
    settings, out = study_of(flow=flow) | QUICK, tmp_path / "out"
    first = gwcv.run(settings, out, jobs=1, report=False)
    cached = files_in(out / "cache")
    second = gwcv.run(settings, out, jobs=1, report=False)
    assert cached and files_in(out / "cache") == cached
    assert second.inputs.equals(first.inputs)


def test_the_files_last_as_long_as_any_part_of_the_study_that_names_them(tmp_path):
    study = gwcv.load_study(study_of(flow=models.modflow(tmp_path)))
    folder = Path(study.model.flow.parent)
    changed = copy.deepcopy(gwcv.load_study(study, forecast={"method": "refit"}))
    del study
    gc.collect()
    assert len(gwcv.simulate(changed)) == 9
    del changed
    gc.collect()
    assert not folder.exists()


def test_the_results_outlast_the_process_and_nothing_else_does(tmp_path, gwcv_cli, monkeypatch):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    for name in ("TMPDIR", "TEMP", "TMP"):
        monkeypatch.setenv(name, str(scratch))
    shutil.copy(models.__file__, tmp_path)
    script = (
        "import gwcv, flopy_models as m\n"
        f"study = gwcv.load_study(m.study_of(flow=m.modflow('model')) | {QUICK})\n"
        "gwcv.run(study, 'out', jobs=1)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert not files_in(scratch)
    assert not any(bytes(scratch) in (own or b"") for own in files_in(tmp_path / "out").values())
    assert gwcv.read_results("out").selected and gwcv_cli("report", "out").status == 0
    assert len(simulated(flow="out/deck/site.nam")) == 9
