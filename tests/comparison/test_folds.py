"""The default validation works wherever there are samples enough."""

import numpy as np
import pytest
from helpers.sites import resample, run, samples, save

from gwcv.comparison.folds import Splitter
from gwcv.errors import InputError
from gwcv.noise.residuals import Observed
from gwcv.study.calendar import Calendar
from gwcv.study.schema import Validation


@pytest.fixture
def one_round_of_heads(site):
    """The heads are dated after every concentration, at the end of the first steady period."""
    resample(site, ["concentration", "head"], times=range(365, 3651, 365))
    table = samples(site)
    save(site, table[(table["variable"] == "head") == (table["time"] == 3650)])
    return site


def test_one_round_of_steady_heads_is_tested_by_the_wells_that_are_left_out(one_round_of_heads):
    results = run(one_round_of_heads, validation=None)
    assert results.summary["scheme"] == "wells-and-times" and len(results.folds) == 3
    assert (results.noise.groupby("fold")["variable"].nunique() == 2).all()
    assert results.held_out.query("variable == 'head'")["well"].nunique() == 10
    assert "untested" not in results.summary["cautions"]


def test_one_round_of_steady_heads_trains_every_rolling_origin(one_round_of_heads):
    results = run(one_round_of_heads, validation={"scheme": "rolling-origin", "train_until": None})
    assert results.summary["scheme"] == "rolling-origin" and len(results.folds) == 3
    assert (results.noise.groupby("fold")["variable"].nunique() == 2).all()
    assert set(results.held_out["variable"]) == {"concentration"}
    assert "samples of head could not be held out" in results.summary["cautions"]["untested"]
    assert (results.folds["train_until"] < results.folds["test_from"]).all()


def test_dates_that_the_study_gives_are_refused_if_they_leave_a_variable_untrained(site):
    resample(site, ["concentration", "head"])
    table = samples(site)
    save(site, table[(table["variable"] != "head") | (table["time"] > 5110)])
    with pytest.raises(InputError, match="train_until leaves no head sample to train on"):
        run(site)
    assert len(run(site, validation=None).folds) == 3


def random_design(generator):
    """Each variable has its own wells and rounds. The first has three of one or the other."""
    rows = []
    for n, variable in enumerate(generator.permutation(["head", "concentration", "flow"])):
        counts = generator.integers(0, 7, 2)
        if n == 0:
            counts = np.maximum(counts, generator.permutation([1, 3]))
        wells, times = (generator.choice(12, count, replace=False) for count in counts)
        rows += [(variable, well, time + 1.0) for well in wells for time in times]
    variable, well, time = map(np.array, zip(*rows, strict=True))
    x, y = generator.uniform(size=(2, 12))[:, well]
    observed = Observed(variable, np.ones(len(rows)), np.zeros(len(rows), bool), well)
    return Splitter(Validation(), Calendar(None, ""), observed, time, x, y)


def test_every_design_with_three_wells_or_three_rounds_has_default_folds():
    generator = np.random.default_rng(0)
    for _ in range(400):
        splitter = random_design(generator)
        rows, variable = np.arange(len(splitter.time)), splitter.observed.variable
        for fold in splitter.folds(rows):
            assert len(fold.test) and not np.isin(fold.test, fold.train).any()
            assert set(variable[fold.test]) <= set(variable[fold.train])
            if splitter.scheme(rows) == "rolling-origin":
                assert splitter.time[fold.train].max() < splitter.time[fold.test].min()
