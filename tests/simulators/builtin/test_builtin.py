"""The built-in simulator against calculus, closed forms and the real programs."""

import flopy
import numpy as np
import pandas as pd
import pytest
from helpers.random_decks import (
    probes_at,
    probes_throughout,
    random_deck,
    random_models,
    values_from,
)
from scipy.special import erfc, erfcx

from gwcv.aquifer.quantities import CONCENTRATION, HEAD
from gwcv.decks.builders.build import build_deck
from gwcv.decks.reading import read_deck
from gwcv.errors import InputError
from gwcv.simulators.builtin.simulator import BuiltinSimulator
from gwcv.simulators.composing import choose_simulator
from gwcv.simulators.programs.simulator import ProgramSimulator
from gwcv.study.aquifer import AquiferDescription

BOTH = frozenset({HEAD, CONCENTRATION})


@pytest.mark.parametrize(
    ("layers", "weighting", "cross_terms", "count"), [(3, 1, 1, 19), (2, 2, 0, 3), (1, 1, 1, 1)]
)
def test_taylor_remainder_is_second_order(tmp_path, layers, weighting, cross_terms, count):
    # A fixed step, since sensitivities hold the time steps still.
    settings = {"weighting": weighting, "cross_terms": cross_terms, "first_step": 7.0}
    deck = random_deck(tmp_path, 0, shape=(layers, 5, 6), periods=2, **settings)
    probes = probes_throughout(deck)
    simulator, rng = BuiltinSimulator(deck.aquifer, probes), np.random.default_rng(0)
    own = {name: found.values for name, found in deck.properties.items()}
    directions = {n: v[:, None] * rng.uniform(-1, 1, (len(v), count)) for n, v in own.items()}
    # No water moves between equal fixed heads, and its speed has a kink if they part.
    directions["level:CHD"] = own["level:CHD"][:, None] * rng.uniform(-1, 1, count)
    slopes = simulator.sensitivities(own, directions, np.arange(len(probes)))
    start = values_from(simulator)
    for n in range(count):
        coarse, fine = (
            values_from(simulator, {name: own[name] + h * directions[name][:, n] for name in own})
            - (start + h * slopes[:, n])
            for h in (1e-4, 5e-5)
        )
        for variable in ("head", "concentration"):
            mine = probes.variable == variable
            ratio = np.linalg.norm(coarse[mine]) / np.linalg.norm(fine[mine])
            assert ratio == pytest.approx(4, rel=0.02), (variable, n)


@pytest.mark.parametrize("name", ["anisotropy", "recharge", "porosity", "dispersivity", "source"])
def test_each_property_alone_has_its_own_slope(tmp_path, name):
    deck = random_deck(tmp_path, 2, shape=(2, 5, 6), periods=3, first_step=7.0, diffusion=0.05)
    simulator, own = (
        BuiltinSimulator(deck.aquifer, probes_throughout(deck)),
        deck.properties[name].values,
    )
    along = own * np.random.default_rng(0).uniform(0, 1, len(own))
    slope = simulator.sensitivities({}, {name: along[:, None]}, np.arange(len(simulator.probes)))
    up, down = (values_from(simulator, {name: own + h * along}) for h in (1e-5, -1e-5))
    assert np.abs(slope).max() > 0.1
    assert slope[:, 0] == pytest.approx((up - down) / 2e-5, abs=1e-6 * np.abs(slope).max())


def test_directions_split_into_passes_give_the_same_slopes(tmp_path, monkeypatch):
    deck = random_deck(tmp_path, 1)
    simulator = BuiltinSimulator(deck.aquifer, probes_throughout(deck))
    directions = {"conductivity": np.random.default_rng(0).normal(size=(deck.grid.size, 37))}
    rows = np.arange(len(simulator.probes))
    together = simulator.sensitivities({}, directions, rows)
    monkeypatch.setattr("gwcv.simulators.builtin.simulator._SLOPE_BUDGET", 1)
    assert np.allclose(simulator.sensitivities({}, directions, rows), together, 1e-9, 1e-11)


def gaps_from_the_programs(folder, seed, **chosen):
    """For each variable, the largest difference as a share of the largest value."""
    deck = random_deck(folder, seed, **chosen)
    probes = probes_throughout(deck)
    rng = np.random.default_rng(seed)
    changed = {
        name: own.values * rng.lognormal(0, 0.3, len(own.values))
        for name, own in deck.properties.items()
    }
    real = values_from(ProgramSimulator(deck, probes), changed)
    gap = np.abs(values_from(BuiltinSimulator(deck.aquifer, probes), changed) - real)
    return {
        v: gap[probes.variable == v].max() / abs(real[probes.variable == v]).max()
        for v in ("head", "concentration")
    }


@pytest.mark.programs("mf2005", "mt3dms")
@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(n, marks=pytest.mark.slow) for n in range(6, 66))]
)
def test_agrees_with_the_real_programs(tmp_path, seed):
    gaps = gaps_from_the_programs(tmp_path, seed)
    assert gaps["head"] < 1e-5
    assert gaps["concentration"] < 1e-4


REORDERED = {"one_flow_period": True, "periods": 2, "reorder_sources": True}


def test_sources_reordered_under_one_flow_period_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"change places in the SSM list.*--simulator modflow"):
        choose_simulator("builtin", random_deck(tmp_path, 0, **REORDERED), BOTH, False)


@pytest.mark.programs("mf2005", "mt3dms")
def test_reordering_sources_matters_only_under_one_flow_period(tmp_path):
    several = REORDERED | {"one_flow_period": False}
    assert gaps_from_the_programs(tmp_path / "several", 0, **several)["concentration"] < 1e-4
    assert gaps_from_the_programs(tmp_path / "one", 0, **REORDERED)["concentration"] > 1e-2


def strip(widths, recharge, **more):
    """One row of cells between heads of 12 and 10, with a transmissivity of 50."""
    grid = {"size": [sum(widths), 1], "column_widths": widths, "row_heights": [1]}
    description = {
        "grid": grid | {"top": 5, "bottoms": [0]},
        "conductivity": {"zones": [[10]]},
        "boundaries": [{"side": "west", "head": 12}, {"side": "east", "head": 10}],
        "periods": [{"length": 40, "recharge": recharge}],
    }
    deck = build_deck(AquiferDescription.model_validate(description | more))
    x = deck.grid.centres[0].ravel()
    return deck, x - x[0]


def test_recharge_raises_a_parabola():
    deck, x = strip([10] * 30, 2e-3)
    heads = values_from(BuiltinSimulator(deck.aquifer, probes_at(range(30), head=[40])))
    assert heads == pytest.approx(12 - 2 * x / x[-1] + 2e-3 * x * (x[-1] - x) / 100, abs=1e-9)


def test_a_front_follows_ogata_and_banks(tmp_path):
    medium = {"porosity": 0.2, "dispersivity": [2, 0, 0], "step": 0.02, "advection": "central"}
    deck, x = strip([0.25] * 401, 0, transport=medium)
    deck.write(tmp_path, {})
    inlet = "".join(f"{field:10}" for field in (1, 1, 1, 1.0, -1))
    (tmp_path / "transport.ssm").write_text(f"F F T\n{900:10}\n{-1:10}\n{1:10}\n{inlet}\n")
    deck = read_deck(tmp_path / "flow.nam", tmp_path / "transport.nam")
    found = values_from(BuiltinSimulator(deck.aquifer, probes_at(range(401), concentration=[40])))
    travel = 40 * 10 * (2 / 100) / 0.2
    behind, ahead = ((x + sign * travel) / np.sqrt(4 * 2 * travel) for sign in (-1, 1))
    assert found == pytest.approx(
        (erfc(behind) + np.exp(-(behind**2)) * erfcx(ahead)) / 2, abs=2e-3
    )


@pytest.mark.shared
def test_simulate_gives_the_reference_truth(gwcv_cli, shared, tmp_path):
    study = shared / "reference" / "study.toml"
    assert gwcv_cli("simulate", study, "--simulator", "builtin", "--out", "out").status == 0
    truth = pd.read_csv(study.with_name("truth.csv"))
    simulated = pd.read_csv(tmp_path / "out" / "simulated.csv")
    both = simulated.merge(truth, on=["well", "time", "variable"])
    gap = (both["value_x"] - both["value_y"]).abs().max() / truth["value"].max()
    assert len(both) == 170
    assert gap < 1e-4


def setting(package, **values):
    def change(flow, transport):
        found = flow.get_package(package) or transport.get_package(package)
        for name, value in values.items():
            setattr(found, name, value)

    return change


def reactions(**flags):
    return lambda _, transport: flopy.mt3d.Mt3dRct(transport, **{"igetsc": 0} | flags)


def evapotranspiration(flow, transport):
    flopy.modflow.ModflowEvt(flow)
    transport.remove_package("SSM")
    flopy.mt3d.Mt3dSsm(transport, cevt=5.0)


def source(strength, kind):
    def change(_, transport):
        transport.remove_package("SSM")
        flopy.mt3d.Mt3dSsm(transport, stress_period_data={0: [[0, 1, 1, strength, kind]]})

    return change


UNCOVERED = {
    "DRT's return flows": lambda flow, _: flopy.modflow.ModflowDrt(
        flow, stress_period_data={0: [[0, 1, 1, 1.0, 1.0, 1, 2, 3, 0.5]]}, options=["RETURNFLOW"]
    ),
    "input for MT3D-USGS": lambda _, transport: transport.set_version("mt3d-usgs"),
    "no conductivity": setting("LPF", hk=0.0),
    "no fixed head": setting("BAS6", ibound=1),
    "particle tracking": setting("ADV", mixelm=3),
    "sorption that is not linear": reactions(isothm=2),
    "other than first-order decay": reactions(ireact=100),
    "concentration of evapotranspiration": evapotranspiration,
    "recirculating wells": source(-3.0, 2),
    "point sources for other packages": source(1.0, 21),
    "flow steps that differ": setting("BTN", nstp=7),
}


@pytest.mark.parametrize("reason", UNCOVERED)
def test_a_deck_beyond_the_allow_list_is_refused_by_name(tmp_path, reason):
    models = random_models(tmp_path, 0, shape=(2, 5, 6), one_flow_period=False, periods=2)
    names = tmp_path / "flow.nam", tmp_path / "transport.nam"
    assert choose_simulator("builtin", read_deck(*names), BOTH, False)[0] == "builtin"
    UNCOVERED[reason](*models)
    for model in models:
        model.write_input()
    with pytest.raises(InputError, match=f"{reason}.*--simulator modflow"):
        choose_simulator("builtin", read_deck(*names), BOTH, False)
