"""Each example teaches what it says, and draws its figure."""

import runpy

import matplotlib as mpl
import numpy as np
import pytest
from helpers.places import ROOT

import gwcv

EXAMPLES = ROOT / "scripts" / "examples"


def example(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))


@pytest.mark.parametrize("name", [path.stem for path in sorted(EXAMPLES.glob("*.py"))])
def test_an_example_draws_its_figure(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mpl.use("agg")
    example(name)["main"]()
    assert (tmp_path / f"{name}.png").stat().st_size > 5000


def test_the_fit_always_improves_but_the_forecast_does_not():
    study = example("polynomials")["study"]
    tables = [study(seed=seed)[1].candidates for seed in range(10)]
    assert all((np.diff(table["train_rms"]) < 0).all() for table in tables)
    assert np.median([table["test_rms"] for table in tables], axis=0).argmin() == 1
    assert all(table["test_rms"][3] > table["test_rms"][1] for table in tables)


def test_without_noise_degree_two_and_up_are_exact():
    rms = example("polynomials")["study"](noise=0)[1].candidates["test_rms"]
    assert rms[0] > 50
    assert (rms[1:] < 1e-4).all()


def test_one_regression_beats_two_chained():
    direct, chained = np.mean((example("growth")["estimates"](30) - 4.5) ** 2, axis=0)
    assert direct < chained / 4


def test_one_test_point_would_have_fooled_us():
    assert example("road_deaths")["predictions"]() == pytest.approx([773.8, 788.8], abs=0.05)


LINE = {"line": gwcv.Model(lambda p, x: p[0] * x, [1.0])}


@pytest.mark.parametrize(
    ("models", "y", "words"),
    [
        (LINE, [1, 2, np.nan, 4], "finite"),
        (LINE, [1, 2, 3], "one row of x"),
        ({}, [1, 2, 3, 4], "at least one model"),
        ({"flat": gwcv.Model(lambda p, x: p[0], [1.0])}, [1, 2, 3, 4], "one value for each row"),
        ({"far": gwcv.Model(lambda p, x: p * x, [5.0], (0, 1))}, [1, 2, 3, 4], "bounds"),
    ],
)
def test_select_names_what_is_wrong(models, y, words):
    with pytest.raises(gwcv.InputError, match=words):
        gwcv.select(models, [1, 2, 3, 4], y)


def test_a_model_that_fails_in_one_fold_is_scored_in_none():
    x = np.arange(1.0, 21.0)
    models = LINE | {"fragile": gwcv.Model(lambda p, x: np.where(x < 19, p[0] * x, np.nan), [2.0])}
    found = gwcv.select(models, x, 2 * x + np.sin(x))
    assert found.candidates["name"].tolist() == ["line"]
    assert "fragile" in found.cautions["failures"]


def test_the_cooling_posterior_is_a_ribbon_and_matches_its_integral():
    found = example("cooling")["study"]()
    draws, surface = found.sample(), found.surface()
    assert draws["p1"].corr(draws["p2"]) > 0.85
    assert 0.5 < draws["noise"].median() < 2.5
    # With the noise unknown, the posterior is the loss to the power of minus half the readings.
    weights = surface["loss"] ** -4
    for drawn, gridded in (("p1", "first"), ("p2", "second")):
        mean = np.average(surface[gridded], weights=weights)
        assert abs(draws[drawn].mean() - mean) < 0.2 * draws[drawn].std()


def test_a_chain_that_has_not_converged_is_not_quoted():
    with pytest.raises(gwcv.RunError, match="not converged"):
        example("cooling")["study"]().sample(steps=100)
