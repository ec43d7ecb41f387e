"""Zones from files and from the deck, on grids placed anywhere, and properties other than K."""

import json

import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely
from helpers.sites import coarse_aquifer, fitted, resample, run

import gwcv
from gwcv.aquifer.grid import Placement, StructuredGrid
from gwcv.candidates.zonations import read_zonation
from gwcv.decks.builders.build import build_deck
from gwcv.decks.reading import read_deck
from gwcv.gis import write_layer

PLACED = Placement(500_000, 4_200_000, 30)
BLOCKS = np.kron(np.arange(1, 7).reshape(3, 2), np.ones((3, 6), int))


def moved_onto_the_map(site, placement=PLACED):
    wells = pd.read_csv(site / "wells.csv")
    wells[["x", "y"]] = placement.to_map(wells[["x", "y"]].to_numpy())
    wells.to_csv(site / "wells.csv", index=False)
    return {"origin": [placement.x, placement.y], "rotation": placement.rotation}


def six_polygons(path, placement=PLACED):
    boxes = [shapely.box(x, y, x + 600, y + 300) for y in (600, 300, 0) for x in (0, 600)]
    shapes = shapely.transform(np.array(boxes), placement.to_map)
    fields = {"Code": np.arange(1, 7), "rock": np.array(["sand", "till"] * 3, object)}
    write_layer(path, shapes, fields, "EPSG:32616")


@pytest.fixture(scope="module")
def six_blocks(pristine_site):
    return fitted(run(pristine_site, candidates=[{"zones": [3, 2]}]))


@pytest.mark.parametrize("separator", [" ", ",", ";", "\t"])
def test_an_array_gives_the_same_fit_as_blocks(site, six_blocks, separator):
    np.savetxt(site / "zones.txt", BLOCKS, "%d", separator)
    assert fitted(run(site, candidates=[{"zones": "zones.txt"}])) == pytest.approx(six_blocks)


@pytest.fixture
def read_array(tmp_path):
    """On two layers, where numbers split at their decimal commas would fill the grid."""
    tops = np.array([20.0, 10.0])[:, None, None] * np.ones((2, 1, 2))
    grid = StructuredGrid(tops, tops - 10, tops > 0, np.ones(2), np.ones(1))

    def read(text):
        (tmp_path / "zones.csv").write_text(text)
        return read_zonation(tmp_path / "zones.csv", grid, None, None).zone.tolist()

    return read


@pytest.mark.parametrize(
    "text", ["1, 20", "1,20", "1E+00,2e1", "1.0 2.0e+01", "1,0;20,0", "1,0\t20,0", '"1,0","20,0"']
)
def test_zone_numbers_as_spreadsheets_write_them(read_array, text):
    assert read_array(text) == [[[1, 20]]]


@pytest.mark.parametrize("text", ["1.5e+00 2", "1,5;2,5", "1 1e30", "1 -9999"])
def test_only_whole_numbers_are_zones(read_array, text):
    with pytest.raises(gwcv.InputError, match="not a zone number"):
        read_array(text)


def test_a_study_pasted_with_no_break_spaces(site):
    path = site / "study.toml"
    expected = gwcv.load_study(path)
    path.write_text(path.read_text().replace(" ", "\u00a0"), "utf-8")
    assert gwcv.load_study(path) == expected


@pytest.mark.parametrize("name", ["geology.shp", "geology.gpkg", "geology.geojson"])
def test_polygons_on_a_rotated_grid_give_the_same_fit(site, six_blocks, name):
    six_polygons(site / name)
    ladder = [{"zones": name, "zone_field": "code"}]
    results = run(site, model=moved_onto_the_map(site), candidates=ladder)
    assert fitted(results) == pytest.approx(six_blocks)


def test_a_map_in_feet_serves_a_deck_in_metres(site, six_blocks):
    model = moved_onto_the_map(site, Placement(1000, 2000, 0, 1 / 0.3048)) | {"map_unit": "ft"}
    assert fitted(run(site, model=model, candidates=[{"zones": [3, 2]}])) == pytest.approx(
        six_blocks
    )


def test_groups_and_attributes_make_coarser_candidates(site):
    six_polygons(site / "g.gpkg", Placement())
    groups = {"west": [1, 3, 5], "east": [2, 4, 6]}
    ladder = [
        {"zones": [1, 2]},
        {"zones": "g.gpkg", "zone_field": "rock"},
        {"zones": "g.gpkg", "zone_field": "Code", "groups": groups},
    ]
    table = run(site, candidates=ladder).parameters
    assert table["parameter"].tolist() == ["r1c1", "r1c2", "sand", "till", "west", "east"]
    assert table["value"].tolist() == pytest.approx(table["value"][:2].tolist() * 3)


def test_the_decks_own_values_become_zones(site):
    ladder = [{"zones": "deck"}, {"name": "binned", "zones": "deck", "bins": 3}]
    results = run(site, candidates=ladder)
    own = results.maps["deck_conductivity"].ravel()
    assert results.candidates["n_parameters"].tolist() == [len(set(own)), 3]
    assert len(set(zip(own, results.maps["conductivity"][1].ravel(), strict=True))) == len(set(own))


def test_each_layer_can_have_its_own_zones(site):
    build_deck(coarse_aquifer(grid={"cell": 100, "bottoms": [10, 0]})).write(site / "deck", {})
    ladder = [{"zones": [1, 1], "per_layer": True}, {"zones": [1, 2], "per_layer": True}]
    assert run(site, candidates=ladder).parameters["parameter"].tolist() == [
        *("layer-1", "layer-2"),
        *(f"r1c{column}-layer-{layer}" for layer in (1, 2) for column in (1, 2)),
    ]


@pytest.mark.parametrize(
    ("candidate", "words"),
    [
        ({"zones": "turned.txt"}, "9 rows of 12"),
        ({"zones": "wells.csv"}, "line 1: 'well' is not a zone number"),
        ({"zones": "absent.shp"}, "no file"),
        ({"zones": "g.gpkg"}, "attributes Code, rock. Set zone_field"),
        ({"zones": "g.gpkg", "zone_field": "rock"}, "grid's coordinates"),
        ({"zones": [1, 2], "groups": {"all": ["r1c1", "r2c2"]}}, "r2c2"),
        ({"zones": [1, 1], "parameters": {"specific_yield": {}}}, "no specific_yield"),
        ({"zones": [1, 1], "parameters": {"k": {"fixed": True}}}, "is fixed"),
        ({"zones": [1, 1], "parameters": {"porosity": {"initial": 25}}}, "fraction"),
        ({"zones": [80, 80]}, "limit is 5,000"),
    ],
)
def test_a_fault_is_named(site, candidate, words):
    np.savetxt(site / "turned.txt", BLOCKS.T, "%d")
    six_polygons(site / "g.gpkg")
    with pytest.raises(gwcv.InputError, match=words):
        run(site, candidates=[candidate])


@pytest.mark.parametrize(
    ("key", "initial", "truth"),
    [("porosity", 0.15, 0.25), ("dispersivity", 50, 20), ("source", 1000, 3000)],
)
def test_other_properties_are_recovered(site, key, initial, truth):
    resample(site, ["concentration"], relative=0, absolute=0)
    parameters = {"k": {"fixed": True, "initial": None}, key: {"initial": initial}}
    results = run(site, parameters=parameters, candidates=[{"zones": [1, 1]}])
    assert fitted(results) == pytest.approx([truth], rel=1e-3)


def test_one_candidate_can_add_a_property(site):
    wetter = {"name": "r", "zones": [1, 2], "parameters": {"recharge": {"layout": "periods"}}}
    table = run(site, candidates=[{"zones": [1, 2]}, wetter]).parameters
    assert table["property"].tolist() == ["conductivity"] * 4 + ["recharge"] * 2
    assert table["parameter"].tolist()[-2:] == ["period-1", "period-2"]


def test_the_hand_over_holds_the_chosen_model(site):
    model = moved_onto_the_map(site) | {"crs": "EPSG:32616"}
    results, out = run(site, site / "out", model=model, options={"report": True}), site / "out"
    in_deck = read_deck(out / "deck" / "flow.nam").properties["conductivity"].values
    array = np.loadtxt(out / "handover" / "conductivity-layer-1.txt")
    meta, _, shapes, (_, _, in_layer) = pyogrio.raw.read(out / "handover" / "conductivity.gpkg")
    np.testing.assert_allclose([array.ravel(), in_layer], [in_deck] * 2, rtol=1e-8)
    north_west = shapely.get_coordinates(shapely.centroid(shapely.from_wkb(shapes[0])))
    np.testing.assert_allclose(PLACED.to_grid(north_west), [[50, 850]])
    assert meta["crs"] == "EPSG:32616"
    np.testing.assert_allclose(
        np.loadtxt(out / "handover/pest/parameters.txt"), fitted(results)[1:]
    )
    rms = np.sqrt((results.residuals["held_out_residual"] ** 2).mean())
    summary = json.loads((out / "summary.json").read_text())
    assert rms == pytest.approx(summary["candidates"][1]["test_rms"]["concentration"])
