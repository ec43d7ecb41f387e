"""Forecast bands, answers, sloppiness and data worth."""

import numpy as np
import pandas as pd
import pyemu
import pytest
from helpers.described import known
from helpers.sites import resample, run

from gwcv.candidates.blocks import Penalty
from gwcv.decks.reading import read_deck
from gwcv.forecast.uncertainty.answers import crossing
from gwcv.forecast.uncertainty.posterior import Posterior
from gwcv.forecast.uncertainty.worth import Worth, variances

NOISE = {"concentration": {"absolute": 2.0, "relative": 0.1}}
TRUE_ZONES = {"candidates": [{"zones": [3, 4]}], "errors": NOISE}


def width(results):
    return (results.forecast["upper"] - results.forecast["lower"]).mean()


@pytest.fixture
def linear_problem():
    generator = np.random.default_rng(0)
    jacobian, slopes = generator.normal(size=(9, 5)), generator.normal(size=(3, 5))
    spreads = generator.uniform(0.2, 2, 5)
    prior = Penalty(np.diag(1 / spreads), np.zeros(5), np.zeros(5, bool))
    posterior = Posterior(jacobian.T @ jacobian, np.zeros(5), np.zeros(5), (prior,))
    parameters, samples = [f"p{n}" for n in range(5)], [f"o{n}" for n in range(9)]

    def schur(rows=slice(None), extra=()):
        matrix = np.vstack([jacobian[rows], *extra])
        names = [*np.array(samples)[rows], *["new"] * len(extra)]
        return pyemu.Schur(
            jco=pyemu.Jco(matrix, names, parameters),
            parcov=pyemu.Cov(np.diag(spreads**2), parameters),
            obscov=pyemu.Cov(np.eye(len(names)), names),
            forecasts=pyemu.Matrix(slopes.T, parameters, ["a", "b", "c"]),
        )

    return posterior, jacobian, slopes, schur


@pytest.mark.filterwarnings("ignore")
def test_linear_analysis_agrees_with_pyemu(linear_problem):
    posterior, _, slopes, schur = linear_problem
    theirs = np.array(list(schur().posterior_forecast.values()))
    np.testing.assert_allclose(np.linalg.inv(posterior.precision(0)), schur().posterior_parameter.x)
    np.testing.assert_allclose(variances(posterior, slopes)[1], theirs)
    members = posterior.departures(40_000, np.random.default_rng(1), moved=False) @ slopes.T
    np.testing.assert_allclose(members.var(axis=0), theirs, rtol=0.03)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("lost", [3, 7])
def test_data_worth_agrees_with_pyemu(linear_problem, lost):
    posterior, jacobian, slopes, schur = linear_problem
    worth, new = Worth(posterior), np.arange(5.0)
    worth.add(slopes)
    worth.add(1000 * slopes)
    now, fewer, more = (
        sum(found.posterior_forecast.values())
        for found in (schur(), schur(slice(lost, None)), schur(extra=[new]))
    )
    assert worth.without(jacobian[:lost]) == pytest.approx(fewer / now - 1)
    assert worth.of_new(new[None]) == pytest.approx([1 - more / now])


def test_a_crossing_is_interpolated_from_either_end():
    times, curves = np.array([1.0, 2, 3, 4]), np.array([[0, 4, 8, 0], [9, 0, 0, 0], [1, 1, 1, 1.0]])
    limit = np.full(3, 2.0)
    assert crossing(times, curves, limit).tolist() == [1.5, 1, np.inf]
    assert crossing(times[::-1], curves[:, ::-1], limit)[0] == 3.75


def test_bands_hold_the_forecast_and_follow_the_noise(site):
    # Inputs that are uncertain but held would draw the bands to one side.
    exact = known("recharge", "head_offset.CHD", "source", "source_start", "porosity")
    study = TRUE_ZONES | {"parameters": exact | known("dispersivity")}
    noisy = run(site, **study)
    table = noisy.forecast
    assert list(table)[:6] == ["well", "time", "variable", "value", "lower", "upper"]
    # The code widens a band to take in its value, so only a margin on each side shows anything.
    plume = table[table["value"] > 10]
    below, above = plume["value"] - plume["lower"], plume["upper"] - plume["value"]
    assert len(plume) > 10 and (below / above).between(0.4, 1.2).all()
    resample(site, ["concentration"], relative=0.01, absolute=0.2)
    precise = {"concentration": {"absolute": 0.2, "relative": 0.01}}
    assert width(run(site, **study | {"errors": precise})) < width(noisy) / 3


def test_one_zone_does_not_look_falsely_certain(site):
    one = {"candidates": [{"zones": [1, 1]}], "errors": NOISE}
    assert width(run(site, **one)) > 2 * width(run(site, **one, uncertainty={"method": "fosm"}))


def test_answers_are_read_from_the_curves(site):
    changes = {"forecast": {"every": 365, "limits": {"concentration": 30}}}
    results = run(site, site / "out", options={"report": True}, **TRUE_ZONES, **changes)
    answers = results.answers.set_index("well")
    for well, curve in results.curve.groupby("well"):
        own, above = answers.loc[well], curve["time"][curve["value"] > 30]
        assert own["peak"] == curve["value"].max()
        at_peak = curve.loc[curve["value"].idxmax()]
        for edge in ("lower", "upper"):
            assert own[f"peak_{edge}"] == pytest.approx(at_peak[edge], rel=0.05, abs=0.1)
        assert above.empty or above.min() - 365 <= own["first_above"] <= above.min()
        assert above.empty or above.max() <= own["last_above"] <= above.max() + 365
    edges = results.forecast.groupby("well")[["lower", "upper"]].max()
    assert (answers["chance"][edges["lower"] > 30] >= 0.95).all()
    assert (answers["chance"][edges["upper"] < 15] < 0.05).all()
    maps = results.maps
    value, chance = (maps["fields"][maps["field_kind"] == kind] for kind in ("value", "chance"))
    assert chance[value > 90].min() > 0.5 > chance[value < 5].max()
    (worth,) = maps["fields"][maps["field_kind"] == "worth"]
    assert 0 <= np.nanmin(worth) < np.nanmax(worth) < 1


def test_a_zone_that_no_sample_feels_is_sloppy(site):
    results = run(site, candidates=[{"zones": [9, 4]}], uncertainty={"surface": ["r5c1", "r5c2"]})
    zones = results.identifiability.set_index("parameter")
    assert zones["identifiability"]["r5c2"] > 0.5 > zones["identifiability"]["r1c4"]
    assert zones["identifiability"].sum() == pytest.approx(
        (results.spectrum["eigenvalue"] > 1).sum()
    )
    assert results.surface["loss"].min() >= 0.99 * results.fits["train_loss"].iloc[-1]


@pytest.mark.slow
def test_the_ensemble_agrees_with_the_linear_bands_and_is_exported(site):
    asked = {"method": "ensemble", "members": 20, "export": True}
    results = run(site, site / "out", **TRUE_ZONES, uncertainty=asked)
    assert 0.5 < width(results) / width(run(site, **TRUE_ZONES)) < 2
    decks = [read_deck(folder / "flow.nam") for folder in (site / "out" / "ensemble").iterdir()]
    assert len({deck.properties["conductivity"].values.sum() for deck in decks}) == 20


@pytest.mark.slow
def test_mcmc_agrees_with_the_linear_analysis_or_is_not_quoted(site):
    resample(site, ["head"], times=[1000, 2000, 6000])
    small = {"candidates": [{"zones": [1, 1]}], "errors": {"head": {"absolute": 0.02}}}
    small["parameters"] = {"k": {"initial": None, "bounds": None}}
    held = run(site, **small, uncertainty={"method": "mcmc", "members": 300})
    # FOSM knows only the candidate's own parameters, so the other inputs are taken as known.
    others = "recharge", "head_offset.CHD", "source", "porosity", "dispersivity"
    small["parameters"] |= known(*others)
    sampled = run(site, **small, uncertainty={"method": "mcmc", "members": 300})
    assert width(held) > 2 * width(sampled)
    assert sampled.summary["bands"]["method"] == "mcmc"
    assert sampled.summary["bands"]["noise_factor"] == pytest.approx(1, abs=0.35)
    plain = run(site, **small, uncertainty={"method": "fosm"})
    assert width(sampled) == pytest.approx(width(plain), rel=0.35)
    cut = run(site, **small, uncertainty={"method": "mcmc", "steps": 100})
    assert cut.summary["bands"]["method"] == "linear"
    assert "not converged" in cut.summary["cautions"]["bands"]


def test_a_scenario_that_changes_nothing_has_no_spread_in_its_change(site):
    same = [{"name": "same", "flow": "deck/flow.nam", "transport": "deck/transport.nam"}]
    results = run(site, scenarios=same)
    np.testing.assert_allclose(results.scenarios[["change_lower", "change_upper"]], 0, atol=1e-9)
    pd.testing.assert_series_equal(results.scenarios["upper"], results.forecast["upper"])


def test_a_coarse_forecast_misses_no_peak(site):
    fine, coarse = (run(site, forecast={"every": every}) for every in (365, 9125))
    assert sorted(set(coarse.forecast["time"])) == [9125, 18250]
    assert coarse.curve["time"].min() == 0
    np.testing.assert_allclose(coarse.answers["peak"], fine.answers["peak"])
