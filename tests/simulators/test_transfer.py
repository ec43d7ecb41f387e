"""How a calibration carries over to a scenario, whose own decisions stay exact."""

from types import SimpleNamespace

import flopy
import numpy as np
import pytest
from helpers.random_decks import probes_at

from gwcv.aquifer.properties import Property
from gwcv.decks.reading import read_deck
from gwcv.simulators.composing import DeckSimulators
from gwcv.simulators.programs.simulator import ProgramSimulator
from gwcv.simulators.transfer import Transfer


def outline(name, entries, lengths=(10, 10, 10), multiplier=1.0):
    """Each entry is a value, a cell, a period and the number of periods that it lasts."""
    values, *places = map(np.array, zip(*entries, strict=True))
    return SimpleNamespace(
        properties={name: Property(values * 1.0, *places, multiplier=multiplier)},
        periods=lengths,
        period_starts=np.append(0.0, np.cumsum(lengths)),
        grid=SimpleNamespace(size=5, active=np.ones(5, bool)),
    )


def carried(name, base, scenario, lengths=(10, 10, 10), **own):
    """The scenario's values under a factor of 1.2, whose slopes are checked on the way."""
    base = outline(name, base, lengths)
    transfer = Transfer(base, outline(name, scenario, own.pop("own_lengths", lengths), **own))
    values = base.properties[name].values
    given, found = (transfer.properties({name: f * values})[name] for f in (1, 1.2))
    assert given == pytest.approx([entry[0] for entry in scenario])
    slopes = transfer.directions({name: values}, {name: values[:, None]})[name]
    assert 0.2 * slopes[:, 0] == pytest.approx(found - given)
    return pytest.approx(found.tolist(), rel=1e-5)


@pytest.mark.parametrize("name", ["pumping:WEL", "inflow:SFR"])
@pytest.mark.parametrize(
    ("base", "scenario", "expected"),
    [
        ([(-100, 0, 0, 3)], [(-100, 0, 0, 3), (-70, 1, 0, 3)], [-120, -70]),
        ([(-100, 0, 0, 3)], [(-150, 0, 0, 1), (-50, 0, 1, 1), (0, 0, 2, 1)], [-170, -60, 0]),
        ([(-100, 0, 0, 3)], [(100, 0, 0, 3)], [100]),
        ([(-100, 0, 0, 1)], [(-100, 0, 0, 1), (-100, 0, 2, 1)], [-120, -100]),
        ([(-100, 0, 0, 1), (0, 0, 1, 2)], [(-100, 0, 0, 1), (-100, 0, 1, 2)], [-120, -100]),
        ([(-100, 0, 2, 1)], [(-100, 0, 0, 2), (-100, 0, 2, 1)], [-100, -120]),
        ([(-100, 0, 0, 3)], [(-50, 0, 0, 3), (-100, 0, 0, 3)], [-50, -120]),
        ([(-100, 0, 0, 3), (30, 0, 0, 3)], [(-100, 0, 0, 3), (30, 0, 0, 3)], [-120, 36]),
        ([(-90, 0, 0, 1)], [(-90, 0, 0, 3)], [-96]),
        ([(0, 0, 0, 3)], [(-90, 0, 0, 3)], [-90]),
    ],
)
def test_only_the_rate_that_the_base_also_has_takes_the_factor(name, base, scenario, expected):
    assert carried(name, base, scenario) == expected


def test_rates_are_compared_by_time_and_after_their_multipliers():
    name, base = "pumping:WEL", [(-10, 0, 0, 1), (-100, 0, 1, 1)]
    longer = [(-10, 0, 0, 1), (-100, 0, 1, 1), (-150, 0, 2, 1)]
    assert carried(name, base, longer, (0, 10), own_lengths=(0, 30, 5)) == [-12, -120, -170]
    assert carried(name, base, base, (5, 10), multiplier=2.0) == [-11, -110]


@pytest.mark.parametrize(
    ("base", "scenario", "expected"),
    [
        ([10] * 5, [15] * 5, [18] * 5),
        ([10] * 5, [1, 1, 1, 10, 0], [1.2, 1.2, 1.2, 12, 0]),
        ([10] * 5, [10, 10, 10, 10, 90], [12, 12, 12, 12, 92]),
        ([10] * 5, [15, 15, 15, 5, 90], [18, 18, 18, 6, 93]),
        ([0] * 5, [0, 0, 0, 0, 90], [0, 0, 0, 0, 90]),
        ([0] * 5, [5] * 5, [6] * 5),
    ],
)
def test_a_change_of_climate_takes_the_factor_and_a_basin_does_not(base, scenario, expected):
    def entries(later):
        return [(10, n, 0, 1) for n in range(5)] + [(v, n, 1, 2) for n, v in enumerate(later)]

    assert carried("recharge", entries(base), entries(scenario)) == [12] * 5 + expected


def test_a_source_that_the_fit_starts_earlier_does_so_in_the_scenario():
    base = outline("source", [(0, 0, 0, 1), (8, 0, 1, 1), (8, 0, 2, 1)])
    fitted = {"source": np.array([5.0, 12, 12])}
    for entries, expected in [
        ([(0, 0, 0, 1), (8, 0, 1, 1), (0, 0, 2, 1), (0, 1, 0, 1)], [5, 12, 0, 0]),
        ([(0, 0, 0, 3)], [0]),
    ]:
        transfer = Transfer(base, outline("source", entries))
        assert transfer.properties(fitted)["source"].tolist() == expected
        slopes = transfer.directions(fitted, {"source": fitted["source"][:, None]})
        assert slopes["source"][:, 0].tolist() == expected


def test_a_list_that_outlasts_the_base_decks_is_given_by_period(tmp_path):
    def deck(name, rates):
        model = flopy.modflow.Modflow(name, model_ws=tmp_path)
        flopy.modflow.ModflowDis(model, nper=2)
        flopy.modflow.ModflowBas(model)
        flopy.modflow.ModflowLpf(model)
        wells = {period: [[0, 0, 0, rate]] for period, rate in enumerate(rates)}
        flopy.modflow.ModflowWel(model, stress_period_data=wells)
        model.write_input()
        return read_deck(tmp_path / f"{name}.nam")

    probes, kept_on = probes_at([0], head=[2]), deck("on", [-100])
    base = DeckSimulators(ProgramSimulator(deck("off", [-100, 0]), probes), "auto", False)
    transfer = base.of_scenario(kept_on, probes).transfer
    found = transfer.properties({"pumping:WEL": np.array([-120.0, 0])})
    assert found["pumping:WEL"].tolist() == [-120, -100]
    same = DeckSimulators(ProgramSimulator(kept_on, probes), "auto", False)
    assert same.of_scenario(kept_on, probes).programs.deck is kept_on
