"""A fit may give members in place of its curvature, and is scored and chosen all the same."""

from dataclasses import replace

import numpy as np
import pytest
from helpers.sites import run

from gwcv.calibrators.least_squares import BuiltinCalibrator


def test_members_are_scored_as_the_curvature_is(site, monkeypatch):
    ladder = {"candidates": [{"zones": [1, 1]}, {"zones": [3, 4], "regularisation": "tikhonov"}]}
    expected, fit = run(site, **ladder), BuiltinCalibrator.fit

    def with_members(self, problem, *others):
        found = fit(self, problem, *others)
        slopes = problem.rung.penalty(found.weight).with_slopes(found.parameters)[1]
        covariance = np.linalg.inv(found.curvature + slopes.T @ slopes)
        members = np.random.default_rng(0).multivariate_normal(found.parameters, covariance, 4000)
        return replace(found, curvature=None, members=members)

    monkeypatch.setattr(BuiltinCalibrator, "fit", with_members)
    found = run(site, **ladder)
    sizes = expected.rungs["effective_parameters"]
    assert sizes[1:].max() - sizes[1:].min() > 3
    assert found.rungs["effective_parameters"].to_numpy() == pytest.approx(sizes, abs=0.2)
    assert found.selected == expected.selected
    # The bands find their own slopes, so they need no curvature either.
    np.testing.assert_allclose(found.forecast["upper"], expected.forecast["upper"], rtol=0.01)
    assert "kic" not in found.summary["other_choices"]
