"""PEST++ as a calibrator."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pyemu
import pytest
from helpers.sites import fitted, run

import gwcv
from gwcv.calibrators.pest_forward import _read_setup

PEST = pytest.mark.programs("mf2005", "mt3dms", "pestpp-glm")
UNDER_PEST = {"calibrator": "pestpp"}


def test_the_forward_run_imports_no_heavy_library():
    code = "import sys, gwcv.calibrators.pest_forward; print(*sys.modules)"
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
