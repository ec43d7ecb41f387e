"""The Aquifer that each reader gives, and the connections that each kind of grid gives."""

import pickle

import flopy
import numpy as np
import pytest
from helpers import mf6_decks
from helpers.random_decks import probes_at, random_deck, values_from
from helpers.typed_decks import small_deck

from gwcv.aquifer.grid import StructuredGrid
from gwcv.aquifer.mesh import Mesh
from gwcv.aquifer.quantities import HEAD
from gwcv.decks.reading import read_deck
from gwcv.simulators.builtin.coverage import uncovered
from gwcv.simulators.builtin.simulator import BuiltinSimulator


def as_table(links):
    columns = (
        links.first,
        links.second,
        links.vertical,
        links.width,
        *links.lengths,
        links.angle,
    )
    return np.array(sorted(zip(*columns, strict=True)), float)


def test_a_mesh_of_rectangles_has_the_connections_of_its_lattice():
    layers = np.ones((2, 3, 4)), np.zeros((2, 3, 4)), np.ones((2, 3, 4), bool)
    grid = StructuredGrid(*layers, np.array([1.0, 2, 3, 5]), np.array([7.0, 4, 6]))
    vertices, rings = np.unique(grid.corners.reshape(-1, 2), axis=0, return_inverse=True)
    plan = vertices, rings.reshape(-1, 4), grid.corners.mean(axis=1)
    mesh = Mesh(*(array.reshape(2, 1, -1) for array in layers), *plan)
    assert len(grid.connections()) == 12 + 2 * (8 + 9)
    assert as_table(mesh.connections()) == pytest.approx(as_table(grid.connections()))
    assert mesh.area.ravel() == pytest.approx(grid.area.ravel())


def test_a_readers_aquifer_holds_no_text(tmp_path):
    aquifer = random_deck(tmp_path, 0).aquifer
    parts = [getattr(aquifer, name) for name in vars(aquifer) if name != "identity"]
    assert b"gwcv.decks" not in pickle.dumps(parts)


def test_a_refusal_gives_packages_options_and_inputs_together(tmp_path):
    wetting = "0 -1e30 0\n1 0\n0 0\n1 1\n0 0\n1 0\n1 1 0\n" + "CONSTANT 1\n" * 5
    deck = small_deck(tmp_path, res="", lpf=wetting, ets="1 0 0 1\n1 1 1\nCONSTANT high\n")
    assert uncovered(deck.aquifer, {HEAD})[:3] == [
        "the RES package",
        "rewetting (LAYWET or IWDFLG)",
        "ETS input that gwcv cannot read (flow.ets, line 3: expected a number but found 'high')",
    ]


@pytest.mark.parametrize("form", ["bounded", "disv"])
def test_modflow6_is_translated_with_all_its_boundaries(tmp_path, form):
    deck = mf6_decks.opened(mf6_decks.build(tmp_path, form))
    aquifer = deck.aquifer
    assert uncovered(aquifer, {HEAD}) == []
    labels = {*aquifer.boundaries, *aquifer.fixed_heads, *aquifer.omitted_boundaries}
    assert labels == set(deck.flow_packages)
    assert len(aquifer.transport.species) == 1


def test_a_bed_with_no_conductivity_closes_only_the_way_down(tmp_path):
    model = flopy.modflow.Modflow("flow", model_ws=tmp_path, exe_name=None)
    flopy.modflow.ModflowDis(model, 2, 1, 5, top=0, botm=[-5, -6, -9], laycbd=[1, 0])
    start = [[[8, 0, 0, 0, 4]], [[1] * 5]]
    flopy.modflow.ModflowBas(model, ibound=[[[-1, 1, 1, 1, -1]]] * 2, strt=start)
    flopy.modflow.ModflowLpf(model, vkcb=0.0)
    model.write_input()
    aquifer = read_deck(tmp_path / "flow.nam", None).aquifer
    assert uncovered(aquifer, {HEAD}) == []
    found = values_from(BuiltinSimulator(aquifer, probes_at(range(10), head=[1])))
    assert found == pytest.approx([8, 7, 6, 5, 4, 1, 1, 1, 1, 1])
