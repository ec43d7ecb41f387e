"""The study file's table of thresholds for the report's checks."""

from gwcv.study.tables import Positive, Table


class Checks(Table):
    water_balance: Positive = 0.01
    """The greatest gap between water in and out, as a share of their mean."""
