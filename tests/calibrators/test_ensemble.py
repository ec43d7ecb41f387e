"""The ensemble calibrators find the posterior, and do not collapse."""

from dataclasses import replace

import numpy as np
import pytest
from helpers.sites import run

import gwcv
from gwcv.calibrators.ensemble.size import EnsembleSize
from gwcv.calibrators.ensemble.smoother import EnsembleCalibrator
from gwcv.calibrators.protocol import Problem
from gwcv.candidates.blocks import Penalty
from gwcv.errors import InputError, RunError
from gwcv.execution.runtime import Runtime
from gwcv.noise.residuals import Misfit, Noise, Observed
from gwcv.site.function import FunctionSite, Model
from gwcv.site.reading import read_site


def ies(*settings):
    from gwcv.calibrators.pest.ies import IesCalibrator

    return IesCalibrator(*settings)


class Linear:
    """A linear model with a standard normal prior, whose posterior is known exactly."""

    def __init__(self, parameters, samples, noise, seed=0, spoil=lambda p, values: values):
        generator, self.runs = np.random.default_rng(seed), 0
        self.slopes = generator.normal(size=(samples, parameters)) / np.sqrt(parameters)
        self.truth = generator.normal(size=parameters)
        values = self.slopes @ self.truth + generator.normal(0, noise, samples)
        precision = self.slopes.T @ self.slopes / noise**2 + np.eye(parameters)
        self.covariance = np.linalg.inv(precision)
        self.mean = self.covariance @ self.slopes.T @ values / noise**2

        def model(parameters, slopes):
            self.runs += 1
            return spoil(parameters, slopes @ parameters)

        self.rows = rows = np.arange(samples)
        observed = Observed(np.full(samples, ""), values, np.zeros(samples, bool), rows)
        site = FunctionSite({"": Model(model, np.zeros(parameters))}, self.slopes, observed)
        prior = Penalty(np.eye(parameters), np.zeros(parameters), np.zeros(parameters, bool))
        self.rung = replace(site.rungs[0], prior=prior)
        self.simulator = site.simulator_of(self.rung.candidate)
        self.misfit = lambda rows: Misfit.of(observed, rows, {"": Noise(noise)})

    def fit(self, calibrator, cut=None):
        cut = cut or len(self.rows)
        misfits = self.misfit(self.rows[:cut]), self.misfit(self.rows[cut:])
        problem = Problem(self.rung, *misfits, self.rung.candidate.start, 0, cut == len(self.rows))
        return calibrator.fit(problem, self.simulator, "", Runtime(), lambda *_: problem)


@pytest.mark.parametrize(
    "kind", [EnsembleCalibrator, pytest.param(ies, marks=pytest.mark.programs("pestpp-ies"))]
)
def test_many_members_find_the_exact_posterior(kind):
    case = Linear(4, 12, 0.3)
    fit = case.fit(kind(EnsembleSize(1500, 3, 1), case.rows, 0))
    spread = np.sqrt(np.diag(case.covariance))
    assert (np.abs(fit.parameters - case.mean) < 0.3 * spread).all()
    np.testing.assert_allclose(fit.members.std(axis=0), spread, rtol=0.12)
    assert fit.effective == pytest.approx(4 - np.trace(case.covariance), rel=0.03)


def test_fewer_members_than_samples_do_not_collapse():
    """Here a plain smoother shrinks its members almost to one, and holds the truth nowhere."""
    inside = []
    for seed in range(3):
        case = Linear(300, 100, 0.1, seed)
        members = case.fit(EnsembleCalibrator(EnsembleSize(60, 3, 1), case.rows, seed)).members
        lower, upper = np.quantile(members, [0.05, 0.95], axis=0)
        inside.append(np.mean((lower < case.truth) & (case.truth < upper)))
    assert 0.8 < np.mean(inside) < 0.95


def test_the_prior_is_run_once_for_all_the_folds():
    case = Linear(30, 40, 0.3)
    calibrator = EnsembleCalibrator(EnsembleSize(100, 2, 1), case.rows, 0)
    fits = [case.fit(calibrator, cut) for cut in (10, 20, 30, None)]
    assert case.runs == sum(fit.model_runs for fit in fits) <= calibrator.size.runs(100, 4)
    assert all(fit.model_runs < 10 for fit in fits[:3])


def test_members_that_give_nonsense_do_not_swamp_the_rest():
    case = Linear(4, 12, 0.3, spoil=lambda p, values: values + 1e20 * (p[0] > 2))
    fit = case.fit(EnsembleCalibrator(EnsembleSize(400, 3, 1), case.rows, 0))
    assert (np.abs(fit.parameters - case.mean) < np.sqrt(np.diag(case.covariance))).all()


def test_a_models_bends_are_not_counted_as_parameters():
    case = Linear(2, 30, 0.01, spoil=lambda p, values: np.sin(3 * values))
    assert case.fit(EnsembleCalibrator(EnsembleSize(50, 1, 1), case.rows, 0)).effective <= 2


def test_a_prior_in_which_most_members_fail_is_an_error():
    case = Linear(4, 12, 0.3, spoil=lambda p, values: values * (1 if p[0] > 1 else np.nan))
    with pytest.raises(RunError, match=r"members of its ensemble failed.*returned NaN"):
        case.fit(EnsembleCalibrator(EnsembleSize(100, 3, 1), case.rows, 0))


def test_a_deck_is_forecast_by_an_ensemble(site, tmp_path):
    changes = {"candidates": [{"zones": [1, 1]}, {"zones": [2, 2]}], "uncertainty": None}
    changes["parameters"] = {"k": {"bounds": [0.5, 50]}}
    by_least_squares = run(site, **changes)
    exact = by_least_squares.forecast
    calibration = {"calibrator": "ensemble", "members": 60}
    results = run(site, tmp_path / "out", calibration=calibration, **changes)
    assert results.summary["bands"]["method"] == "ensemble"
    assert "The samples settle about" in results.summary["headline"]
    found = results.forecast[exact["value"] > 10]
    assert exact["value"][found.index].between(found["lower"], found["upper"]).mean() > 0.8
    # Its bounds are a prior too, and it has no Jacobian, so it fits a little less closely.
    assert results.selected == by_least_squares.selected
    assert (
        results.candidates["train_loss"] < 1.3 * by_least_squares.candidates["train_loss"]
    ).all()


@pytest.mark.parametrize(
    "changes",
    [
        {"uncertainty": {"method": "fosm"}},
        {"candidates": [{"zones": [2, 2], "regularisation": "l1"}]},
    ],
)
def test_what_needs_jacobians_is_refused(site, changes):
    with pytest.raises(InputError, match="needs Jacobians"):
        run(site, options={"calibrator": "ensemble"}, **changes)


def test_the_cap_on_parameters_is_only_for_least_squares(site, monkeypatch):
    monkeypatch.setattr("gwcv.candidates.arranging.MOST_PARAMETERS", 8)
    study = gwcv.load_study(site / "study.toml", candidates=[{"zones": [3, 3]}])
    with pytest.raises(InputError, match="or use --calibrator ensemble"):
        assert read_site(study).rungs
    calibration = study.calibration.overridden(None, "ensemble")
    assert read_site(study, None, calibration).rungs[0].candidate.size >= 9
