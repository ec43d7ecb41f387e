"""PEST++ as a calibrator."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pyemu
import pytest
from helpers.described import VALLEY, WELLS, Case
from helpers.sites import fitted, run

import gwcv
from gwcv.calibrators.pest_forward import _read_setup

PEST = pytest.mark.programs("mf2005", "mt3dms", "pestpp-glm")
UNDER_PEST = {"calibrator": "pestpp"}


@pytest.mark.parametrize("module", ["pest_forward", "pest_outputs"])
def test_the_forward_run_imports_no_heavy_library(module):
    code = f"import sys, gwcv.calibrators.{module}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    heavy = {"flopy", "pyemu", "pandas", "scipy", "numba", "pydantic", "matplotlib"}
    assert "numpy" in loaded.stdout.split()
    assert not heavy & set(loaded.stdout.split())


@PEST
@pytest.mark.slow
@pytest.mark.parametrize(
    "regularisation",
    [{"weights": [10.0]}, {}, {"regularisation": "target-misfit", "target_misfit": 1.0}],
)
def test_the_two_calibrators_agree(site, regularisation):
    changes = {"candidates": [{"zones": [3, 1], **regularisation}]}
    if "target_misfit" in regularisation:
        free = run(site, candidates=[{"zones": [3, 1]}]).candidates["train_loss"][0]
        changes["candidates"][0]["target_misfit"] = 1.1 * free
    builtin, pest = run(site, **changes), run(site, options=UNDER_PEST, **changes)
    assert (pest.summary["simulator"], pest.summary["calibrator"]) == ("modflow", "pestpp")
    np.testing.assert_allclose(pest.fits["train_loss"], builtin.fits["train_loss"], rtol=0.05)
    np.testing.assert_allclose(np.log10(fitted(pest)), np.log10(fitted(builtin)), atol=0.05)
    np.testing.assert_allclose(pest.fits["weight"], builtin.fits["weight"], rtol=0.3)


@PEST
def test_a_pest_folder_works_by_hand_after_it_is_moved(site):
    changes = {"candidates": [{"zones": [1, 1]}], "calibration": {"iterations": 1}}
    results = run(site, site / "out", options=UNDER_PEST, **changes)
    (folder,) = (site / "out" / "pest").iterdir()
    folder = folder.rename(site.parent / "by hand")
    (folder / "case.bpa").unlink()
    subprocess.run(["pestpp-glm", "case.pst"], cwd=folder, check=True, capture_output=True)
    best = pyemu.pst_utils.read_parfile(str(folder / "case.bpa"))["parval1"]
    np.testing.assert_allclose(best, fitted(results), rtol=1e-6)
    weights = pyemu.Pst(str(folder / "case.pst")).observation_data["weight"].to_numpy()
    assert ((weights == 0) == (pd.read_csv(folder / "observations.csv")["time"] > 5110)).all()


@pytest.fixture
def late_source(tmp_path):
    """A default study of a strip of ten cells, whose source began later than the deck has it."""

    def pond(first):
        leak = {"x": [0, 100], "y": [0, 100], "infiltration": 1e-3, "concentration": 0}
        dirty = leak | {"concentration": 800, "periods": list(range(first, 5))}
        return [leak | {"periods": list(range(1, first))}, dirty]

    aquifer = VALLEY | {
        "grid": VALLEY["grid"] | {"size": [1000, 100]},
        "rivers": [VALLEY["rivers"][0] | {"y": [0, 100]}],
        "periods": [VALLEY["periods"][0] | {"length": 200}] * 4,
        "sources": pond(2),
        "transport": {"porosity": 0.01, "dispersivity": [50, 5, 1], "step": 100},
    }
    study = {"validation": {"folds": 2}, "calibration": {"iterations": 1}}
    case = Case(tmp_path, aquifer, wells=WELLS[:4].assign(y=50), **study)
    rows = case.rows("concentration", range(520, 801, 40))
    case.sample(rows, {"concentration": 0.5}, sources=pond(3))
    return case


def residuals_by_hand(folder):
    """Run a folder's forward run, and return its training and its held-out residuals."""
    subprocess.run([sys.executable, "forward_run.py"], cwd=folder, check=True)
    count = len(_read_setup(folder / "setup.npz").misfits[0].rows)
    return np.split(np.loadtxt(folder / "residuals.txt"), [count])


@PEST
def test_the_forward_run_has_the_builtin_calibrators_shared_errors_and_start(late_source, tmp_path):
    changes = {"validation": {"folds": 1}}
    changes |= {"forecast": {"method": "training-fit"}, "uncertainty": {"method": "none"}}
    options = {"report": False, "simulator": "modflow"}
    builtin = late_source.run(options, **changes)
    pest = late_source.run(options | UNDER_PEST | {"out": tmp_path / "out"}, **changes)
    assert builtin.noise.equals(pest.noise) and (pest.noise["well_offset"] > 0).all()
    (folder,) = (tmp_path / "out" / "pest").iterdir()
    for results in (builtin, pest):
        assert results.parameters.set_index("parameter").loc["start", "value"] > 10
        np.savetxt(folder / "parameters.txt", fitted(results))
        misfits = _read_setup(folder / "setup.npz").misfits
        assert all(misfit.shared for misfit in misfits)
        losses = [m.mean_square(r) for m, r in zip(misfits, residuals_by_hand(folder), strict=True)]
        np.testing.assert_allclose(
            losses, results.fits.loc[0, ["train_loss", "test_loss"]].astype(float), 1e-4
        )


@PEST
@pytest.mark.parametrize("iterations", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_the_hand_over_of_a_default_study_runs(late_source, tmp_path, iterations):
    results = late_source.run({"out": tmp_path / "out"})
    folder = tmp_path / "out" / "handover" / "pest"
    control = pyemu.Pst(str(folder / "case.pst"))
    delay = control.parameter_data.loc["source_delay"]
    start = results.parameters.query("parameter == 'start'")["value"].iloc[-1]
    assert delay["parval1"] * delay["scale"] + delay["offset"] == pytest.approx(start)
    assert "allowed for them in concentration" in " ".join(
        (folder / "README.txt").read_text().split()
    )
    control.control_data.noptmax = iterations
    control.write(str(folder / "case.pst"))
    subprocess.run(["pestpp-glm", "case.pst"], cwd=folder, check=True, capture_output=True)
    phi = pd.read_csv(folder / "case.iobj")["total_phi"]
    assert len(phi) == iterations + 1 and phi.iloc[-1] <= phi.iloc[0]
    if not iterations:
        keys = pd.read_csv(folder / "observations.csv", index_col="name").dropna(subset="measured")
        found = pyemu.pst_utils.read_resfile(str(folder / "case.rei")).loc[keys.index]
        simulated = keys["scale"] * np.sinh(found["modelled"])
        np.testing.assert_allclose(simulated, results.residuals["simulated"], rtol=1e-3)
        parts = results.noise.iloc[-1][["relative", "well_offset", "round_shift", "drift"]]
        np.testing.assert_allclose(found["weight"], (parts**2).sum() ** -0.5, rtol=1e-4)


@PEST
def test_regularisation_that_pestpp_lacks_is_refused(site):
    with pytest.raises(gwcv.InputError, match="--calibrator builtin"):
        run(site, options=UNDER_PEST, candidates=[{"zones": [2, 2], "regularisation": "l1"}])


@pytest.mark.programs("mf2005", "mt3dms", "pestpp-glm")
def test_the_runs_of_a_synthetic_study_have_a_time_limit(site):
    synthetic = {"every": 1825, "until": 7300, "noise": {"concentration": {"absolute": 2}}}
    small = {"candidates": [{"zones": [1, 1]}], "calibration": {"iterations": 1}}
    changes = small | {"synthetic": synthetic, "observations": {"samples": None}}
    run(site, site / "out", options={"calibrator": "pestpp"}, **changes)
    (setup,) = (site / "out" / "pest").glob("*/setup.npz")
    assert _read_setup(setup).time_limit >= 60
