"""The report has words for every value that a study can choose."""

import re
from typing import get_args

import pytest
from helpers.places import ROOT

from gwcv.report.sections import checks, choice, forecasts, method
from gwcv.results.doubts import DOUBTS, NOT_DOUBTS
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


def test_every_check_and_caution_has_a_clients_words():
    package = ROOT / "workflow" / "gwcv"
    files = ("comparison/verdict", "results/cautions", "results/diagnosis", "site/*/site")
    source = "".join(path.read_text("utf-8") for own in files for path in package.glob(f"{own}.py"))
    cautions = set(re.findall(r'found\["(\w+)"\] =', source))
    assert len(cautions) > 30 and cautions <= {*DOUBTS, *NOT_DOUBTS}
    assert {f"check {name}" for name in Checks.model_fields} <= DOUBTS.keys()
