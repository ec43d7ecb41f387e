"""The default candidates follow the deck, and pilot points keep within its zones."""

import numpy as np
import pandas as pd
import pytest
from helpers.described import VALLEY, Case

from gwcv.candidates.geostatistics import Variogram
from gwcv.site.reading import read_site

FINE = VALLEY | {"grid": VALLEY["grid"] | {"cell": 50}}
USUAL = ["1 zone", "6 zones", "12 zones", "36 zones", "66 pilot points"]
METHODS = ("tikhonov", "geostatistical")
# The middle zone is too narrow to hold one of four pilot points.
STRIPED = FINE | {"conductivity": {"zones": [[2, 2, 9, 30, 30]]}}


def rungs_of(folder, aquifer, **changes):
    case = Case(folder, aquifer)
    rows = pd.DataFrame(case.rows("head", [1000]), columns=["well", "time", "variable"])
    case.save(rows.assign(value=23 + 0.1 * np.arange(len(rows))))
    site = read_site(case.study(**{"candidates": None} | changes))
    return {rung.candidate.name: rung for rung in site.rungs}


def log_factors(candidate, parameters):
    """The change in log10 K in each cell."""
    at = (candidate.properties(own)["conductivity"] for own in (parameters, candidate.start))
    return np.log10(next(at) / next(at))


def test_a_uniform_deck_of_one_layer_has_the_usual_ladder(tmp_path):
    rungs = rungs_of(tmp_path, FINE)
    assert list(rungs) == USUAL
    assert [bool(rung.fields) for rung in rungs.values()] == [False, True, True, True, True]


def test_layers_get_candidates_of_their_own(tmp_path):
    layered = FINE | {"grid": FINE["grid"] | {"bottoms": [12, 6, 0]}}
    rungs = rungs_of(tmp_path, layered)
    assert set(rungs) == {*USUAL, "1 zone per layer", "32 pilot points per layer"}
    for name, each in (("1 zone per layer", 1), ("32 pilot points per layer", 32)):
        candidate = rungs[name].candidate
        assert len(candidate.blocks[0].names) == 3 * each
        second = (np.arange(candidate.size) // each == 1) * 1.0
        found = log_factors(candidate, second).reshape(3, -1)
        np.testing.assert_allclose(found, np.broadcast_to([[0], [1], [0]], found.shape), atol=1e-9)


def test_the_decks_own_zones_are_a_candidate(tmp_path):
    rungs = rungs_of(tmp_path, STRIPED)
    assert set(rungs) == {*USUAL, "the deck's zones"}
    block = rungs["the deck's zones"].candidate.blocks[0]
    assert len({*zip(block.base, block.columns[:, 0], strict=True)}) == len(block.names) == 3


def test_a_k_that_the_study_replaces_lends_no_zones(tmp_path):
    assert list(rungs_of(tmp_path, STRIPED, parameters={"k": {"initial": 5}})) == USUAL


def test_pilot_points_within_zones_never_mix_them(tmp_path):
    given = {"pilot_points": [2, 2], "within": "deck"}
    candidates = [given | {"name": name, "regularisation": name} for name in METHODS]
    for rung in rungs_of(tmp_path, STRIPED, candidates=candidates, parameters={}).values():
        candidate = rung.candidate
        deck = candidate.blocks[0].base
        moved = np.array([log_factors(candidate, one) for one in np.eye(candidate.size)])
        zones = np.array([np.unique(deck[np.abs(own) > 1e-12]).item() for own in moved])
        assert zones.tolist() == [2, 2, 9, 30, 30]
        np.testing.assert_allclose(moved.sum(axis=0), 1)
        ties = np.abs(rung.regularisation.matrix.T @ rung.regularisation.matrix) > 1e-12
        assert (ties == (zones[:, None] == zones)).all()


def test_the_geostatistical_prior_has_the_variograms_covariance(tmp_path):
    candidates = [{"zones": [1, 2], "regularisation": "geostatistical"}]
    (rung,) = rungs_of(tmp_path, FINE, candidates=candidates, parameters={}).values()
    root = rung.under(Variogram(spread=0.4, reach=250)).regularisation.matrix
    difference = np.array([1, -1])
    # The two zones' centres are 500 m apart.
    expected = 2 * 0.4**2 * (1 - np.exp(-500 / 250))
    assert difference @ np.linalg.inv(root.T @ root) @ difference == pytest.approx(expected, 0.002)


def test_one_candidate_imitates_another(tmp_path):
    one, six, twelve, _, points = (rung.candidate for rung in rungs_of(tmp_path, FINE).values())
    fitted = np.random.default_rng(0).normal(0, 0.3, six.size)
    field, finer = log_factors(six, fitted), twelve.imitating(six, fitted)
    np.testing.assert_allclose(log_factors(twelve, finer), field)
    np.testing.assert_allclose(six.imitating(twelve, finer), fitted)
    assert one.imitating(six, fitted) == pytest.approx([field.mean(), *fitted[6:]])
    smooth = points.imitating(six, fitted)
    assert np.corrcoef(log_factors(points, smooth), field)[0, 1] > 0.9
    assert smooth[66:].tolist() == fitted[6:].tolist()
