"""Each fault gives one plain message with its remedy, the right exit status, and no results."""

import pytest
from helpers.sites import edit


@pytest.fixture
def refused(site, gwcv_cli):
    def check(status, *words, options=()):
        finished = gwcv_cli("run", site / "study.toml", "--out", "out", "--no-report", *options)
        (message,) = finished.err.splitlines()
        assert finished.status == status
        assert [word for word in words if word not in message] == []
        assert not [p for p in (site.parent / "out").glob("*.*") if not p.name.startswith(".")]

    return check


@pytest.mark.parametrize(
    ("option", "name", "program"),
    [("--simulator", "modflow", "mf2005"), ("--calibrator", "pestpp", "pestpp-glm")],
)
def test_a_missing_program(refused, no_programs, option, name, program):
    refused(2, program, "gwcv programs --install", options=(option, name))


@pytest.mark.parametrize(
    ("file", "words"),
    [
        ("samples.csv", ["observations.samples", "samples.csv"]),
        ("deck/flow.lpf", ["flow.nam", "flow.lpf", "correct the name"]),
        ("study.toml", ["study.toml", "Check the path"]),
    ],
)
def test_a_missing_file(site, refused, file, words):
    (site / file).unlink()
    refused(2, *words)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("train_until", "train_untill", ["validation.train_untill", "Did you mean train_until?"]),
        ("[forecast]", "[forcast]", ["forcast", "Did you mean forecast?"]),
        ("= 5110", "= 9000", ["validation.train_until", "test set", "empty"]),
        ("= 5110", "= 10", ["validation.train_until", "training set", "empty"]),
        ("initial = 5.0", "initial = 5,0", ["line", "decimal point"]),
        ("initial = 5.0", "initial = 5000.0", ["parameters.k", "outside the bounds"]),
        ("[3, 2]", "[30, 2]", ["60 zones", "9 rows"]),
        ("every = 1825", "until = 20000", ["forecast.until", "hold_last_period"]),
    ],
)
def test_a_fault_in_the_study_file(site, refused, old, new, words):
    edit(site / "study.toml", old, new)
    refused(2, *words)


def test_a_well_off_the_grid(site, refused):
    edit(site / "wells.csv", "937.5", "9375")
    refused(2, "wells.csv", "MW-10", "off the grid")


def test_a_deck_that_the_builtin_simulator_does_not_cover(site, refused):
    (site / "deck" / "transport.adv").write_text(f"{3:10}{1:10}{1000:10}{1:10}\n")
    refused(2, "particle tracking", "--simulator modflow", options=("--simulator", "builtin"))


@pytest.mark.programs("mf2005", "mt3dms")
def test_a_model_that_does_not_converge(site, refused):
    (site / "deck" / "flow.pcg").write_text("1 1 1 0\n1e-9 1e-9 1.0 0 0 3 1.0\n")
    refused(1, "did not converge", "solver package", options=("--simulator", "modflow"))


def test_files_that_gwcv_did_not_make_are_kept(site, gwcv_cli):
    finished = gwcv_cli("run", site / "study.toml", "--out", site)
    assert finished.status == 2
    assert "did not make" in finished.err
    assert not (site / "summary.json").exists()
