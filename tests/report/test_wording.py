"""The report has words for every value that a study can choose."""

from typing import get_args

import pytest

from gwcv.report.sections import checks, choice, forecasts, method
from gwcv.study.checks import Checks
from gwcv.study.choices import CalibratorName
from gwcv.study.schema import ForecastMethod, Scheme
from gwcv.study.uncertainty import BandMethod


@pytest.mark.parametrize(
    ("option", "words"),
    [
        (Scheme, method.SCHEMES),
        (CalibratorName, method.CALIBRATORS),
        (ForecastMethod, choice.FORECAST_METHODS),
        (BandMethod, forecasts.BAND_METHODS),
    ],
)
def test_every_value_of_an_option_has_its_words(option, words):
    assert set(words) == set(get_args(option))


def test_every_named_check_has_a_title():
    assert set(checks.CHECKS) == set(Checks.model_fields)
