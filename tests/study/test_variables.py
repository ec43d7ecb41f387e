"""The study file's tables spell out the variables' names, and must agree with the one list."""

from typing import get_args

from gwcv.study.gauges import GaugeMeasure
from gwcv.study.observations import TableVariable
from gwcv.study.schema import ByVariable
from gwcv.study.variables import VARIABLES


def test_a_table_can_hold_every_variable():
    # A depth to water is read as a head.
    assert set(get_args(TableVariable)) == {*VARIABLES, "depth-to-water"}


def test_every_variable_can_be_given_its_noise():
    assert set(ByVariable.model_fields) == {*VARIABLES, "species"}


def test_gauges_measure_concentration_and_whatever_wells_cannot():
    measures = get_args(get_args(GaugeMeasure)[0])
    elsewhere = {name for name, variable in VARIABLES.items() if not variable.is_in_wells}
    assert set(measures) == {*elsewhere, "concentration"} - {"head_difference"}
