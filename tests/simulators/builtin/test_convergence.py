"""Newton's method finds heads that balance, and does not stop at a change that is merely small."""

from dataclasses import replace

import numpy as np
import pytest
from helpers.hillsides import hillside
from helpers.mf6_typed import arrays, blocks, listed, recharge, timing, typed
from helpers.random_decks import builtin_simulator, probes_at, values_from
from helpers.random_flow import flow_probes
from helpers.random_mf6 import random_mf6_deck

from gwcv.aquifer.dual import Dual
from gwcv.simulators.builtin.flow.drying import DryingNewton
from gwcv.simulators.builtin.flow.model import FlowSolver
from gwcv.simulators.builtin.simulator import BuiltinSimulator
from gwcv.simulators.protocol import NotCovered


def imbalance(aquifer, factor=1.0):
    """The worst step's sum of the cells' imbalances, as a share of all its flows."""
    properties = {name: Dual(own.values) for name, own in aquifer.properties.items()}
    properties["conductivity"] *= factor
    with np.errstate(all="ignore"):
        return max(
            np.abs(step.equations.surplus(step.state).value).sum()
            / np.abs(np.concatenate(list(step.budget().values()))).sum()
            for step in FlowSolver(aquifer).steps(properties)
        )


@pytest.mark.parametrize("factor", [0.1, 1.0, 10.0])
@pytest.mark.parametrize("count", [12, pytest.param(200, marks=pytest.mark.slow)])
def test_steep_aquifers_converge_from_any_start_over_a_hundredfold_range_of_k(count, factor):
    found = [imbalance(hillside(seed, 12), factor) for seed in range(count)]
    # In an aquifer that is all but dry, films whose depth is below the closure carry the flow.
    assert np.quantile(found, 0.98) < 1e-4 and max(found) < 1e-2


@pytest.mark.parametrize("skipped", [["_BOLD"], ["_BOLD", "_CAUTIOUS"]])
def test_each_slower_way_to_converge_finds_the_same_heads(monkeypatch, skipped):
    aquifer, probes = hillside(2, 10), probes_at(np.arange(100), head=[1.0])
    expected = values_from(BuiltinSimulator(aquifer, probes))
    iterated, attempts = DryingNewton._iterated, {}

    def failing_at_first(self, equations, *given, **options):
        made = attempts.setdefault(id(equations), [equations])
        made.append(options)
        return iterated(self, equations, *given, **options) if made[len(skipped) + 1 :] else None

    monkeypatch.setattr(DryingNewton, "_iterated", failing_at_first)
    found = values_from(BuiltinSimulator(aquifer, probes))
    assert np.isfinite(expected).sum() > 10
    assert np.nanmax(np.abs(found - expected)) < 1e-4


def test_a_dry_cell_that_the_last_change_moves_is_left_in_balance(tmp_path):
    assert imbalance(random_mf6_deck(tmp_path, 189).aquifer) < 1e-6


@pytest.mark.parametrize("newton", [False, True])
def test_heads_fall_below_a_drain_of_huge_conductance(tmp_path, newton):
    def heads(folder, conductance):
        cells = (f"1 {row} {column}" for row in range(1, 6) for column in range(1, 8))
        deck = typed(
            folder,
            newton=newton,
            head=-5,
            convertible=1,
            clock_tdis=timing((1, 1), (1, 1)),
            flow_chd=listed("2 1 1 -5"),
            flow_rch=recharge(arrays(recharge=0.1, salt=0), arrays(recharge=0, salt=0)),
            flow_drn=blocks(
                DIMENSIONS="MAXBOUND 35", PERIOD_1="\n".join(f"{c} -2 {conductance}" for c in cells)
            ),
        )
        probes = probes_at(np.arange(35, 70), head=[2.0])
        return values_from(builtin_simulator(deck, probes))

    # With no recharge and no storage, everything drains to the one fixed head.
    assert heads(tmp_path, 1e13) == pytest.approx(-5, abs=1e-5)


def test_a_cell_that_keeps_only_a_film_is_dry_and_named_as_the_deck_names_it(tmp_path):
    deck = random_mf6_deck(tmp_path / "film", 468)
    with pytest.raises(NotCovered, match="layer 1, row 1, column 3 goes dry"):
        values_from(builtin_simulator(deck, flow_probes(deck)))
    mesh = random_mf6_deck(tmp_path / "mesh", 0, grid="disv", newton=True, dry=True)
    standard = replace(mesh.aquifer, rules=replace(mesh.aquifer.rules, upstream=None))
    with pytest.raises(NotCovered, match=r"in layer \d+, cell \d+ goes dry"):
        values_from(BuiltinSimulator(standard, flow_probes(mesh)))


@pytest.mark.parametrize("until", [1.0, 301.0])
def test_slopes_are_the_same_whether_the_run_is_recalled_in_part_or_in_whole(monkeypatch, until):
    aquifer = next(a for seed in range(9) if len((a := hillside(seed, 10)).periods) == 2)
    probes = probes_at(np.arange(100), head=[1.0, 301.0])
    rows, own = np.arange(len(probes)), aquifer.properties["conductivity"].values
    along = {"conductivity": own[:, None]}
    cold = BuiltinSimulator(aquifer, probes).sensitivities({}, along, rows)
    warm = BuiltinSimulator(aquifer, probes)
    warm.run([{}], rows[probes.time <= until])
    if until > 1:
        monkeypatch.delattr(DryingNewton, "_iterated")
    assert cold.any() and np.array_equal(warm.sensitivities({}, along, rows), cold)
