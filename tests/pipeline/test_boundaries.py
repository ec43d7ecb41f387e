"""Boundaries, recharge, source histories and species are recovered from a known truth."""

import numpy as np
import pandas as pd
import pytest
from helpers.described import PROGRAMS, RIVER, STREAM, VALLEY, Case, refitted
from helpers.sites import fitted

from gwcv.decks.reading import read_deck

PERIOD = VALLEY["periods"][0]
HELD = {"k": {"fixed": True}}
FINE = {"head": {"absolute": 0.001}, "concentration": {"absolute": 0.05}}
FINE["flow"] = {"absolute": 0.1}
POND = {"x": [100, 200], "y": [200, 400], "infiltration": 4e-4, "concentration": 800}
TRANSPORT = {"porosity": 0.1, "dispersivity": [30, 6, 1], "step": 100}


def by_kind(results):
    return {name.partition(":")[0]: value for (name, _), value in refitted(results).items()}


@pytest.mark.parametrize(
    ("program", "calibrator"),
    [
        ("modflow-2005", "builtin"),
        pytest.param("modflow6", "builtin", marks=[pytest.mark.programs("mf6"), pytest.mark.slow]),
        *(
            pytest.param(
                p, "pestpp", marks=[pytest.mark.programs(e, "pestpp-glm"), pytest.mark.slow]
            )
            for p, e in (("modflow-2005", "mf2005"), ("modflow6", "mf6"))
        ),
    ],
)
def test_conductance_and_offsets_are_recovered(tmp_path, program, calibrator):
    """A second period with no recharge tells the stage from the conductance."""
    west = {"side": "west", "head": 25}
    case = Case(
        tmp_path,
        VALLEY | {"boundaries": [west], "periods": [PERIOD, PERIOD | {"recharge": 0}]},
        program,
        errors=FINE,
        parameters=HELD | {"conductance": {"RIV": {}}, "head_offset": {"RIV": {}, "CHD": {}}},
        validation={"scheme": "shuffle-split", "folds": 1},
        calibration={"iterations": 4 if calibrator == "pestpp" else 50},
    )
    river = RIVER | {"stage": 21.2, "conductance": 0.004}
    case.sample(case.rows("head", [1000, 2000]), rivers=[river], boundaries=[west | {"head": 26.5}])
    found = fitted(case.run({"calibrator": calibrator}, forecast={"method": "training-fit"}))
    assert list(found) == pytest.approx([0.4, -0.8, 1.5], rel=0.02)


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize(("kind", "package"), [("general-head", "GHB"), ("drain", "DRN")])
@pytest.mark.slow
def test_other_boundaries_are_recovered(tmp_path, kind, package, program):
    east = {"side": "east", "kind": kind, "head": 22, "conductance": 0.05}
    case = Case(
        tmp_path,
        VALLEY
        | {"rivers": [], "boundaries": [east], "periods": [PERIOD, PERIOD | {"recharge": 1e-4}]},
        program,
        errors=FINE,
        parameters=HELD | {"conductance": {package: {}}, "head_offset": {package: {}}},
        validation={"folds": 2},
    )
    case.sample(
        case.rows("head", [1000, 2000]), boundaries=[east | {"head": 23, "conductance": 0.02}]
    )
    assert by_kind(case.run()) == pytest.approx({"conductance": 0.4, "level": 1}, rel=0.01)


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_stage_is_never_lowered_through_its_bed(tmp_path, program):
    case = Case(tmp_path, program=program, parameters=HELD | {"head_offset": {"RIV": {}}})
    case.sample(case.rows("head", [1000]), rivers=[RIVER | {"stage": 15, "bed": 14}])
    lower = case.variant("low water", rivers=[RIVER | {"stage": 20}])
    options = {"out": tmp_path / "out", "report": False}
    case.run(options, scenarios=[lower], errors=FINE, validation={"folds": 2})
    for folder in ("deck", "deck-scenario-1"):
        name_file = "mfsim.nam" if program == "modflow6" else "flow.nam"
        properties = read_deck(tmp_path / "out" / folder / name_file).properties
        (stage,) = (own.values for name, own in properties.items() if name.startswith("level:RIV"))
        assert ((stage > 19) & (stage < 19.01)).all()


@pytest.mark.parametrize("program", PROGRAMS)
def test_recharge_is_recovered_by_zone(tmp_path, program):
    np.savetxt(tmp_path / "soils.txt", np.repeat([[1] * 4 + [2] * 6], 6, 0), "%d")
    parameters = HELD | {"recharge": {"layout": "soils.txt"}}
    case = Case(tmp_path, program=program, errors=FINE, gauges=[STREAM], parameters=parameters)
    case.sample(
        [*case.rows("head", [1000]), ("stream", 1000, "flow")],
        periods=[PERIOD | {"recharge": 6e-4}],
        covers=[{"x": [0, 400], "y": [0, 600], "infiltration": 1e-4}],
    )
    expected = {("recharge", "1"): 0.25, ("recharge", "2"): 1.5}
    assert refitted(case.run(validation={"folds": 2})) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_source_history_and_a_starting_plume_are_recovered(tmp_path, program):
    plume = {"x": [300, 600], "y": [100, 400], "concentration": 40}
    aquifer = {
        "periods": [PERIOD] * 3,
        "sources": [POND],
        "plumes": [plume],
        "transport": TRANSPORT,
    }
    case = Case(
        tmp_path,
        VALLEY | aquifer,
        program,
        errors=FINE,
        parameters=HELD | {"source": {"layout": "periods"}, "initial_plume": {}},
        validation={"train_until": 2600},
    )
    history = [
        POND | {"concentration": c, "periods": [n]} for n, c in enumerate([400, 1600, 80], 1)
    ]
    rows = case.rows("concentration", range(500, 3001, 500))
    case.sample(rows, sources=history, plumes=[plume | {"concentration": 100}])
    expected = {("source", f"period-{n}"): factor for n, factor in enumerate([0.5, 2, 0.1], 1)}
    expected["initial_plume", "all"] = 2.5
    # The source stops after its first period, which keeps its own factor.
    results = case.run(scenarios=[case.variant("dug out", sources=[POND | {"periods": [1]}])])
    assert refitted(results) == pytest.approx(expected, rel=0.01)
    rows = case.rows("concentration", [3000])
    truth = case.sample(rows, sources=history[:1], plumes=[plume | {"concentration": 100}])
    np.testing.assert_allclose(results.scenarios["value"], truth["value"], rtol=0.01, atol=1e-3)


@pytest.mark.parametrize("program", PROGRAMS)
def test_two_species_in_one_laboratory_table_have_their_own_reactions(tmp_path, program):
    reactions = {"decay": 3e-4, "sorption": 0.05, "bulk_density": 1.6}
    aquifer = {
        "periods": [PERIOD | {"length": 3000}],
        "sources": [POND | {"concentration": [800, 300]}],
        "transport": TRANSPORT | reactions,
    }
    own = {"decay": {}, "sorption": {}}
    case = Case(
        tmp_path,
        VALLEY | aquifer,
        program,
        model={"species": {"TCE": 1, "cis-1,2-DCE": 2}},
        errors=FINE,
        parameters=HELD | {"species": {"TCE": own, "cis-1,2-DCE": own}},
        validation={"train_until": 2000},
    )
    rows = [row for name in ("TCE", "cis-1,2-DCE") for row in case.rows(name, [500, 1500, 2500])]
    table = case.sample(rows, transport={"decay": [1.5e-4, 9e-4], "sorption": [0.1, 0.02]})
    names = table["variable"].map({"TCE": "tce", "cis-1,2-DCE": "CIS 1,2 DCE"})
    sheet = table[["well", "time"]].assign(
        analyte=names, result=1000 * table["value"], units="ug/L"
    )
    case.save(pd.concat([sheet, sheet[:3].assign(analyte="Benzene")]))
    results = case.run()
    found = {name: value for (name, _), value in refitted(results).items()}
    expected = {"decay": 0.5, "decay:2": 3, "sorption": 2, "sorption:2": 0.4}
    assert found == pytest.approx(expected, rel=0.02)
    assert set(results.forecast["variable"]) == {"TCE", "cis-1,2-DCE"}
    assert "Benzene" in "".join(results.summary["left_out"])
