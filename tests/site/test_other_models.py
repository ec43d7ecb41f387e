"""A model that is not a deck, and has no map, goes from its samples to a results folder."""

from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import pytest

import gwcv
from gwcv.aquifer.timing import Period
from gwcv.calibrators.least_squares import BuiltinCalibrator
from gwcv.candidates.blocks import Block, Candidate
from gwcv.candidates.rungs import Rung
from gwcv.comparison.fits import Fitter, fit_all
from gwcv.comparison.plan import make_contest, make_plan
from gwcv.comparison.scores import compare
from gwcv.execution.runtime import Runtime
from gwcv.monitoring.samples import Samples
from gwcv.monitoring.units import ModelUnits
from gwcv.monitoring.wells import Wells
from gwcv.pipeline import carry_out
from gwcv.results.folder import ResultsFolder
from gwcv.results.writing import write_results
from gwcv.simulators.probes import Probes
from gwcv.simulators.protocol import Simulator
from gwcv.site.protocol import Scenario, StudySite
from gwcv.study.calendar import Calendar

NAMES, RATES = np.array(["A", "B", "C", "D"]), np.array([0.01, 0.01, 0.03, 0.03])
SAMPLED, FORECAST = np.arange(1.0, 31), np.arange(0.0, 101, 10)


def heads(rates, well, time):
    return 10 * np.exp(-rates[well] * time)


@dataclass
class Recession(Simulator):
    """Each well's head falls at a rate of its own."""

    probes: Probes
    identity, increment = None, 1e-6

    def run(self, runs, rows):
        return [heads(run["rate"], self.probes.well[rows], self.probes.time[rows]) for run in runs]


class RecessionScenario(Scenario):
    def watching(self, probes):
        return Recession(probes)

    def export(self, folder, fitted):
        folder.mkdir()
        np.savetxt(folder / "rates.txt", fitted["rate"])


def rung(zone):
    names, start = tuple(map(str, range(zone.max() + 1))), np.zeros(zone.max() + 1)
    basis = zone[:, None], np.ones((len(zone), 1))
    block = Block("rate", names, True, np.full(4, 0.02), *basis, start, start - 2, start + 2)
    return Rung.plain(Candidate(f"{len(names)} rates", (block,), {}))


class RecessionSite(StudySite):
    rungs = (rung(np.zeros(4, int)), rung(np.arange(4) // 2))

    def choose_simulator(self):
        return "recession", "it is the only one"


def at_each_well(times):
    return np.repeat(np.arange(4), len(times)), np.tile(times, 4)


def recession_site(study):
    well, time = at_each_well(SAMPLED)
    values = heads(RATES, well, time) + np.random.default_rng(0).normal(0, 0.05, len(time))
    censored, error = np.zeros(len(time), bool), np.full(len(time), np.nan)
    samples = Samples(well, time, np.full(len(time), "head"), values, censored, error)

    def probes(well, time):
        return Probes(np.full(len(time), "head"), well, time, NAMES, None, None, len(samples), None)

    whole = probes(*map(np.append, (well, time), at_each_well(FORECAST)))
    base = RecessionScenario("", (Period(np.array([100.0]), False),), whole, None)
    wells = Wells(NAMES, np.arange(4.0), np.zeros(4), None, None, None, np.full(4, np.nan))
    described = study, Calendar(None, "days"), ModelUnits("m", "days", ""), wells, samples
    truth = heads(RATES, whole.well, whole.time)
    return RecessionSite(
        *described, probes(well, time), [base], ["head"], FORECAST, truth, [], None
    )


@pytest.mark.parametrize("method", ["linear", "ensemble", "none"])
def test_it_is_chosen_forecast_and_written(site, tmp_path, method):
    study = gwcv.load_study(
        site / "study.toml",
        errors=None,
        validation=None,
        forecast={"lower_limits": {"head": 2.0}},
        uncertainty={"method": method} | ({"members": 20} if method == "ensemble" else {}),
    )
    own, out = recession_site(study), tmp_path / "out"
    out.mkdir()
    settings = make_plan(own), BuiltinCalibrator(), Runtime(), ResultsFolder(out)
    write_results(out, carry_out(own, *settings, report=True))
    results = gwcv.read_results(out)
    assert results.selected == "2 rates"
    assert results.summary["forecast_rms"]["head"] < 0.05
    assert results.answers["verdict"].tolist() == ["within", "within", "passes", "passes"]
    np.testing.assert_allclose(np.loadtxt(out / "deck" / "rates.txt"), RATES, rtol=0.02)
    if method != "none":
        # Each well has a rate of its own, so the bands carry most of an unknown offset of 5 cm.
        width = (results.forecast["upper"] - results.forecast["lower"]).mean()
        assert 0.03 < width < 2 * 1.645 * 0.05


@pytest.mark.parametrize("has_identity", [True, False])
def test_a_changed_model_never_gets_the_cached_fits_of_the_old(site, tmp_path, has_identity):
    class Scaled(Recession):
        def run(self, runs, rows):
            return super().run([{"rate": run["rate"] * scale} for run in runs], rows)

    def simulator_of(candidate):
        simulator = Scaled(own.sample_probes)
        simulator.identity = scale if has_identity else None
        return simulator

    own = recession_site(gwcv.load_study(site / "study.toml", errors=None, validation=None))
    anew = SimpleNamespace(observed=own.observed, rungs=own.rungs, simulator_of=simulator_of)
    contest = replace(make_contest(own, make_plan(own)), site=anew)
    for scale in (1, 2):
        fits = fit_all(Fitter(contest, BuiltinCalibrator(), Runtime(1, tmp_path)))
        rates = compare(contest, fits).final.properties["rate"]
        np.testing.assert_allclose(rates * scale, RATES, rtol=0.02)
