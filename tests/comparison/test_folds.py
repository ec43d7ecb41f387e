"""The default validation works wherever there are samples enough."""

from typing import get_args

import numpy as np
import pytest
from helpers.sites import resample, run, samples, save

from gwcv.comparison.folds import Splitter
from gwcv.errors import InputError
from gwcv.noise.residuals import Observed
from gwcv.study.calendar import Calendar
from gwcv.study.schema import Scheme, Validation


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


def network(counts, until=-np.inf, **settings):
    """Each variable has this many places of its own on a grid, read at the times 1 to 20."""
    variable = np.repeat(list(counts), 20 * np.array(list(counts.values())))
    well, time = np.divmod(np.arange(len(variable)), 20)
    observed = Observed(variable, np.ones(len(well)), np.zeros(len(well), bool), well)
    places = (100.0 * own for own in np.divmod(well, 3))
    return Splitter(
        Validation(**settings), Calendar(None, ""), observed, time + 1.0, *places, until
    )


def made(splitter):
    rows = np.arange(len(splitter.time))
    return splitter.scheme(rows), splitter.folds(rows)


def test_by_default_each_fold_is_tested_on_later_times_and_on_wells_that_it_never_saw():
    splitter = network({"head": 12})
    (scheme, folds), well, time = made(splitter), splitter.observed.site, splitter.time
    assert scheme == "wells-and-times"
    unseen = [np.setdiff1d(well, well[fold.train]) for fold in folds]
    assert sorted(np.concatenate(unseen)) == list(range(12))
    for fold, left, (origin, end) in zip(
        folds, unseen, [(11, 14), (14, 17), (17, 20)], strict=True
    ):
        is_trained = (time <= origin) & ~np.isin(well, left)
        assert fold.train.tolist() == np.flatnonzero(is_trained).tolist()
        assert fold.test.tolist() == np.flatnonzero(~is_trained & (time <= end)).tolist()
        # They are spread over the site, so that no fold has to extrapolate.
        assert len(left) == 4 and np.ptp(splitter.x[np.isin(well, left)]) >= 200


def test_a_gauge_is_never_left_out_with_the_wells_but_its_later_readings_test():
    splitter = network({"head": 9, "flow": 2})
    (scheme, folds), is_flow = made(splitter), splitter.observed.variable == "flow"
    assert scheme == "wells-and-times" and len(folds) == 3
    for fold in folds:
        earlier = splitter.time <= splitter.time[fold.train].max()
        assert np.isin(np.flatnonzero(is_flow & earlier), fold.train).all()
        assert is_flow[fold.test].sum() == 2 * 3
        assert len(np.unique(splitter.observed.site[fold.train])) < 11


@pytest.mark.parametrize("counts", [{"head": 3}, {"head": 3, "flow": 2}])
def test_fewer_than_four_wells_are_only_cut_by_time(counts):
    scheme, folds = made(network(counts))
    asked = made(network(counts, scheme="wells-and-times"))[1]
    assert scheme == "rolling-origin"
    assert [f.train.tolist() for f in asked] == [f.train.tolist() for f in folds]
    assert made(network({"head": 4}))[0] == "wells-and-times"


@pytest.mark.parametrize("scheme", [None, *get_args(Scheme)])
@pytest.mark.parametrize("until", [5, 15, 19])
def test_samples_that_the_deck_was_calibrated_to_test_nothing(scheme, until):
    splitter = network({"head": 12}, until, scheme=scheme)
    tested = np.concatenate([fold.test for fold in made(splitter)[1]])
    assert splitter.time[tested].min() > until and splitter.time[tested].max() == 20


def test_every_sample_after_the_decks_calibration_tests_under_the_default():
    splitter = network({"head": 12}, until=14)
    folds = made(splitter)[1]
    tested = np.unique(np.concatenate([fold.test for fold in folds]))
    assert len(folds) == 3 and tested.tolist() == np.flatnonzero(splitter.time > 14).tolist()


def test_a_study_says_so_if_no_sample_is_later_than_the_decks_calibration(site):
    def study(until):
        one = [{"zones": [1, 1]}]
        return run(site, model={"calibrated_until": until}, validation=None, candidates=one)

    later, none_later = study(5110), study(6205)
    assert later.held_out["time"].min() == 5475
    assert "calibrated_until" not in later.summary["cautions"]
    assert "no later ones to test on" in none_later.summary["cautions"]["calibrated_until"]
    assert none_later.held_out.equals(study(None).held_out)
