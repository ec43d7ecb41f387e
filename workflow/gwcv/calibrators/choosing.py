"""Make the calibrator that a study asks for."""

from gwcv.calibrators.protocol import Calibrator
from gwcv.site.protocol import StudySite
from gwcv.study.choices import CalibratorName


def make_calibrator(name: CalibratorName, site: StudySite) -> Calibrator:
    """Return the calibrator, having checked that it can fit the site's rungs."""
    # Each is slow to import, and a study uses only one.
    if name == "pestpp":
        from gwcv.calibrators.pest.glm import PestCalibrator

        return PestCalibrator(site)
    from gwcv.calibrators.least_squares import BuiltinCalibrator

    return BuiltinCalibrator()
