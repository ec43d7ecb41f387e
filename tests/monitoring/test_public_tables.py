"""Public monitoring files, as their agencies save them."""

from dataclasses import replace
from datetime import date

import pytest
from helpers.small_tables import GRID, WELLS

from gwcv.aquifer.grid import Placement
from gwcv.errors import InputError


@pytest.mark.shared
class TestPublicFiles:
    def test_waterweb(self, read, shared):
        columns = {
            "well": "SUN-code",
            "x": "X coordinaat",
            "y": "Y coordinaat",
            "top": "NAP hoogte bovenkant filter",
            "bottom": "NAP hoogte onderkant filter",
            "date": "Peilmoment",
            "head": "Peilstand tov NAP in Meters",
        }
        grid = replace(GRID, placement=Placement(217200, 548300))
        path = shared / "monitoring" / "waterweb_semicolon_decimal_comma.csv"
        found = read(path, None, grid, date(1996, 7, 1), columns=columns, elevation_unit="cm")
        assert (found.time[0], found.value[0]) == (18.5, 7.5)
        assert found.wells.sites.tolist() == [0, 0]
        assert found.left_out["no reading"] == 25
        assert len(found.value) + sum(found.left_out.values()) == 699

    def test_dino(self, read, shared):
        columns = {"well": "Locatie", "date": "Peildatum", "head": "Stand (cm t.o.v. NAP)"}
        path, wells = (
            shared / "monitoring" / "dino_B33F0080001_1.csv",
            WELLS.replace("A", "B33F0080"),
        )
        found = read(path, wells, start=date(1972, 11, 28), columns=columns)
        assert len(found.value) == 881
        assert found.time[:2].tolist() == [0, 9]
        assert found.value[:2] == pytest.approx([5.76, 5.77])

    def test_bore_samples(self, read, shared):
        path, wells = shared / "monitoring" / "pest_twdb_wells.smp", WELLS.replace("A", "6862108")
        found = read(path, wells, start=date(2007, 1, 1), variable="head")
        assert found.time.tolist() == [10, 368, 793, 1214]
        assert found.value.tolist() == [79.38396, 84.93132, 82.34052, 86.24196]

    def test_nwis(self, read, shared):
        path, name = shared / "monitoring" / "nwis_gwlevels.rdb", "434400121275801"
        found = read(path, WELLS.replace("A", name), start=date(2016, 10, 26))
        assert found.names == [name]
        assert found.time == pytest.approx([(9 + 22 / 60) / 24])
        assert found.value == pytest.approx([21 - 28.33 * 0.3048])

    def test_water_quality_portal(self, read, shared):
        path, wells = (
            shared / "monitoring" / "wqp_results.csv",
            WELLS.replace("A", "WIDNR_WQX-10032762"),
        )
        found = read(path, wells, start=date(2011, 5, 9), model_units=("m", "uS/cm"))
        assert found.value.tolist() == [1000, 471, 860, 750, 800]
        assert found.time[0] == pytest.approx((12 + 20 / 60) / 24)

    @pytest.mark.parametrize(
        ("name", "words"),
        [
            ("esdat_Chemistry2e", "no well column"),
            ("esdat_Sample2e", "no well column"),
            ("lab_crosstab_als", "no well column"),
            ("griftpark_btex_units_row", "no value column"),
        ],
    )
    def test_the_others_are_refused(self, read, shared, name, words):
        with pytest.raises(InputError, match=words):
            read(shared / "monitoring" / f"{name}.csv")
