"""Setups as consultants inherit them, on the real programs."""

import re
import shutil
import subprocess

import flopy
import numpy as np
import pandas as pd
import pyemu
import pytest
from helpers.pest_setups import contents
from helpers.report_text import text_of

import gwcv
from gwcv.simulators.programs.executables import find_program, run_program
from gwcv.site.reading import read_site

WELLS = [(row, column) for row in (1, 4, 7) for column in (1, 4, 7, 10)]
FORWARD = """import subprocess
import pandas as pd

def tabulate():
    subprocess.run("mf6", cwd="particles", check=True)
    track = pd.read_csv("particles/track.csv")
    pd.DataFrame({"particle": [1], "days": [track.t.max()]}).to_csv("travel.csv", index=False)
"""


def build_flow_and_particles(folder, conductivity):
    """Recharge flows east to a fixed head, and one particle goes with it."""
    grid = {"nrow": 9, "ncol": 12, "delr": 50.0, "delc": 50.0, "top": 20.0, "botm": 0.0}
    flow = flopy.mf6.MFSimulation(sim_ws=folder)
    flopy.mf6.ModflowTdis(flow, time_units="days")
    flopy.mf6.ModflowIms(flow, inner_dvclose=1e-8, outer_dvclose=1e-7, rcloserecord=1e-6)
    model = flopy.mf6.ModflowGwf(flow, modelname="flow", save_flows=True)
    flopy.mf6.ModflowGwfdis(model, **grid)
    flopy.mf6.ModflowGwfic(model, strt=21)
    flopy.mf6.ModflowGwfnpf(
        model, k=conductivity, save_saturation=True, save_specific_discharge=True
    )
    flopy.mf6.ModflowGwfrcha(model, recharge=1e-3)
    flopy.mf6.ModflowGwfchd(model, stress_period_data=[((0, row, 11), 21.0) for row in range(3, 6)])
    files = {"head_filerecord": "flow.hds", "budget_filerecord": "flow.cbc"}
    flopy.mf6.ModflowGwfoc(model, saverecord=[("head", "all"), ("budget", "all")], **files)
    heads = [(f"w{n}", "head", (0, *cell)) for n, cell in enumerate(WELLS)]
    flopy.mf6.ModflowUtlobs(model, continuous={"heads.csv": heads})
    flow.set_all_data_external()
    flow.write_simulation(silent=True)
    tracking = flopy.mf6.MFSimulation(sim_ws=folder / "particles")
    flopy.mf6.ModflowTdis(tracking, time_units="days")
    model = flopy.mf6.ModflowPrt(tracking, modelname="particles")
    flopy.mf6.ModflowPrtdis(model, **grid)
    flopy.mf6.ModflowPrtmip(model, porosity=0.2)
    release = [(0, (0, 1, 2), 125.0, 375.0, 10.0)]
    flopy.mf6.ModflowPrtprp(
        model, nreleasepts=1, packagedata=release, perioddata={0: ["first"]}, extend_tracking=True
    )
    flopy.mf6.ModflowPrtoc(model, trackcsv_filerecord="track.csv")
    flopy.mf6.ModflowPrtfmi(
        model, packagedata=[("gwfhead", "../flow.hds"), ("gwfbudget", "../flow.cbc")]
    )
    tracking.register_solution_package(flopy.mf6.ModflowEms(tracking), ["particles"])
    tracking.write_simulation(silent=True)
    for own in (folder, folder / "particles"):
        run_program(["mf6"], own, None)
    days = pd.read_csv(folder / "particles/track.csv").t.max()
    pd.DataFrame({"particle": [1], "days": [days]}).to_csv(folder / "travel.csv", index=False)
    return pd.read_csv(folder / "heads.csv").iloc[0, 1:].to_numpy(), days, model.modelgrid


@pytest.mark.slow
@pytest.mark.programs("mf6")
def test_a_pstfrom_setup_forecasts_a_particles_travel_time(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows, columns = np.indices((9, 12))
    true_k = 8 * 10 ** (0.3 * np.sin(rows / 3 + 1) + 0.3 * np.cos(columns / 3))
    heads, days, _ = build_flow_and_particles(tmp_path / "truth", true_k)
    *_, grid = build_flow_and_particles(tmp_path / "deck", np.full((9, 12), 3.0))
    np.savetxt(tmp_path / "deck/flow.npf_k.txt", np.full((9, 12), 3.0))
    (tmp_path / "forward.py").write_text(FORWARD)
    maker = pyemu.utils.PstFrom("deck", "setup", spatial_reference=grid, zero_based=True)
    structure = pyemu.geostats.GeoStruct(
        variograms=pyemu.geostats.ExpVario(1.0, 200), transform="log"
    )
    for kind, reach in (("grid", 20), ("constant", 10)):
        bounds = {"lower_bound": 1 / reach, "upper_bound": reach}
        names = {"par_name_base": f"k{kind}", "pargp": f"k{kind}"}
        maker.add_parameters("flow.npf_k.txt", kind, geostruct=structure, **bounds, **names)
    wells = [f"W{n}" for n in range(len(WELLS))]
    maker.add_observations(
        "heads.csv", index_cols="time", use_cols=wells, prefix="h", obsgp="heads"
    )
    maker.add_observations("travel.csv", index_cols="particle", use_cols="days", prefix="travel")
    maker.mod_sys_cmds.append("mf6")
    maker.extra_py_imports.append("subprocess")
    maker.add_py_function("forward.py", "tabulate()", is_pre_cmd=False)
    control = maker.build_pst("case.pst")
    maker.build_prior(fmt="coo", filename=str(tmp_path / "setup/prior.jcb"))
    table = control.observation_data
    measured = [f"oname:h_otype:lst_usecol:w{n}_time:1" for n in range(len(WELLS))]
    table["weight"] = 0.0
    table.loc[measured, "obsval"] = heads + np.random.default_rng(0).normal(0, 0.02, len(heads))
    table.loc[measured, ["weight", "obgnme"]] = 3.0, "heads"
    (travel,) = table.index.difference(measured)
    control.pestpp_options |= {"forecasts": travel, "parcov": "prior.jcb"}
    control.write(str(tmp_path / "setup/case.pst"), version=2)
    before = contents(tmp_path / "setup")
    study = {"model": {"pest": "setup/case.pst"}, "calibration": {"members": 40}}
    results = gwcv.run(study, tmp_path / "out")
    assert contents(tmp_path / "setup") == before and results.summary["calibrator"] == "ensemble"
    (row,) = results.forecast.itertuples()
    assert row.observation == travel and row.lower < days < row.upper < 3 * row.lower
    assert f"for {travel} (90% band" in text_of(tmp_path / "out")


USG_FORWARD = """import struct, subprocess
subprocess.run(["mfusg", "freyberg.usg.nam"], check=True)
saved, size = open("freyberg.usg.hds", "rb").read(), 44 + 4 * 1499
with open("heads.txt", "w") as file:
    for period in range(25):
        for node in {nodes}:
            place = (3 * period + 2) * size + 44 + 4 * node
            print(*struct.unpack_from("f", saved, place), file=file)
"""


def wrap_freyberg_usg(deck, folder):
    """Give K and storage in every node of the top and bottom layers a parameter of its own."""
    shutil.copytree(deck, folder, copy_function=shutil.copyfile)
    lines, values = (folder / "freyberg.usg.lpf").read_text().splitlines(), {}
    for group, label in (("k1", "#hk layer 1"), ("sy", "#sy layer 1"), ("k3", "#hk layer 3")):
        n = next(n for n, line in enumerate(lines) if label in line)
        own = {f"{group}_{node}": float(word) for node, word in enumerate(lines[n + 1].split())}
        lines[n + 1], values = "".join(f"~{name:^13}~" for name in own), values | own
    (folder / "lpf.tpl").write_text("\n".join(["ptf ~", *lines, ""]))
    nodes, dates = list(range(100, 1499, 170)), pd.date_range("2015-12-31", periods=25, freq="ME")
    names = [f"n{node}_{date:%Y%m%d}" for date in dates for node in nodes]
    (folder / "heads.ins").write_text("pif ~\n" + "".join(f"l1 !{name}!\n" for name in names))
    (folder / "forward.py").write_text(USG_FORWARD.format(nodes=nodes))
    control = pyemu.Pst.from_par_obs_names(list(values), names)
    table, initial = control.parameter_data, pd.Series(values)
    table["parval1"], table["parlbnd"], table["parubnd"] = initial, initial / 5, initial * 5
    table["pargp"] = table.index.str[:2]
    control.parameter_data = table.loc[list(values)]
    control.observation_data["obsval"] = 0.0
    control.observation_data["obgnme"], control.model_command = "heads", ["python -S forward.py"]
    for kind, pair in (
        ("input", ("lpf.tpl", "freyberg.usg.lpf")),
        ("output", ("heads.ins", "heads.txt")),
    ):
        setattr(
            control, f"model_{kind}_data", pd.DataFrame([pair], columns=["pest_file", "model_file"])
        )
    return control


@pytest.mark.slow
@pytest.mark.shared
@pytest.mark.programs("mfusg")
def test_a_setup_around_modflow_usg_forecasts_its_heads(shared, tmp_path):
    control = wrap_freyberg_usg(shared / "decks/freyberg_usg", tmp_path / "setup")
    path, parameters = tmp_path / "setup/case.pst", control.parameter_data
    study, initial = (
        {"model": {"pest": path}, "calibration": {"members": 60}},
        parameters.parval1.copy(),
    )
    node = parameters.index.str[3:].astype(int)
    factors = {"k1": 2.0, "sy": 1.6, "k3": 0.6}
    parameters["parval1"] *= parameters.pargp.map(factors) * 10 ** (0.2 * np.sin(node / 200))
    control.write(str(path))
    truth = gwcv.simulate(study).set_index("observation")["value"]
    table, parameters["parval1"] = control.observation_data, initial
    table["obsval"] = truth + np.random.default_rng(0).normal(0, 0.02, len(truth))
    table["weight"] = 1.0 * (table.index.str[-8:] < "20170000")
    control.write(str(path))
    results = gwcv.run(study, tmp_path / "out")
    found = results.forecast.set_index("observation").assign(truth=truth)
    error, held = (
        found["value"] - found["truth"],
        found["truth"].between(found["lower"], found["upper"]),
    )
    assert len(found) == 108 and held.mean() >= 0.8 and np.sqrt(np.mean(error**2)) < 0.05
    assert "yardstick" not in results.summary["cautions"]


@pytest.mark.shared
@pytest.mark.programs("mf6", "pestpp-ies")
def test_freyberg_is_written_and_read_as_pestpp_does_it(shared, tmp_path):
    source = shared / "decks/freyberg_pest_setup/model"
    folder = shutil.copytree(source, tmp_path / "setup", copy_function=shutil.copyfile)
    control = pyemu.Pst(str(folder / "freyberg6_run_ies.pst"))
    control.control_data.noptmax, control.observation_data["weight"] = 0, 1.0
    control.write(str(folder / "once.pst"))
    runner = read_site(gwcv.load_study({"model": {"pest": folder / "once.pst"}})).base.runner
    subprocess.run([find_program("pestpp-ies"), "once.pst"], cwd=folder, check=True)
    values, found = runner.parameters.for_model({}), {}
    for template, name in runner.templates:
        texts = template.filled(values), (folder / name).read_bytes()
        ours, theirs = (np.array(re.findall(rb"(?<!\S)-?\d\S*", own), float) for own in texts)
        np.testing.assert_allclose(ours, theirs, rtol=1e-9)
    for own, name in runner.instructions:
        found |= zip(own.observations, own.values(name, (folder / name).read_bytes()), strict=True)
    expected = pyemu.pst_utils.read_resfile(str(folder / "once.base.rei")).modelled
    assert len(found) == 1025
    np.testing.assert_allclose(pd.Series(found)[expected.index], expected, rtol=1e-5)


@pytest.mark.slow
@pytest.mark.shared
@pytest.mark.programs("mf6")
@pytest.mark.parametrize(("case", "size"), [("ies", 8175), ("glm", 330)])
def test_freyberg_needs_only_its_control_file(shared, tmp_path, case, size):
    folder = shared / "decks/freyberg_pest_setup/model"
    before = contents(folder)
    results = gwcv.run({"model": {"pest": folder / f"freyberg6_run_{case}.pst"}}, tmp_path)
    assert contents(folder) == before
    assert results.candidates["n_parameters"].max() == size
    assert results.summary["real_runs"]["made"] <= 1500
    assert len(results.forecast) == 989 and results.forecast["upper"].notna().all()
    assert ("for headwater_20171130 (90% band" in text_of(tmp_path)) == (case == "glm")
