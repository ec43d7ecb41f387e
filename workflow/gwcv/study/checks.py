"""The study file's table of thresholds for the report's checks."""

from typing import Annotated

from pydantic import Field

from gwcv.study.tables import Positive, Settings

Share = Annotated[float, Field(ge=0, le=1)]
AllowedCount = Annotated[int, Field(ge=0)]


class Checks(Settings):
    """The thresholds that the report's checks are judged against."""

    water_balance: Positive = 0.01
    """The greatest gap between water in and out, as a share of their mean."""
    solute_balance: Positive = 0.01
    """The greatest gap between solute mass in and out, as a share of their mean."""
    peclet: Positive = 2.0
    """The greatest grid Peclet number: a cell's length along the flow, over its dispersivity."""
    courant: Positive = 1.0
    """The greatest Courant number: how many cells the water crosses in one transport step."""
    unconverged_fits: AllowedCount = 0
    """How many fits may fail, be blocked, or run out of iterations or of runs."""
    bias: Share = 0.25
    """The greatest mean residual, as a share of the residuals' RMS."""
    trend: Share = 0.3
    """The greatest correlation between the residuals and time, within wells."""
    autocorrelation: Share = 0.5
    """The greatest correlation between one residual and the next at the same well."""
    unreached_wells: AllowedCount = 0
    """At how many wells the plume may be forecast, though it never reached them in training."""
    forecast_length: Positive = 2.0
    """The longest forecast, as a multiple of the record that its model was fitted to."""
    unseen_stresses: AllowedCount = 0
    """How many kinds of stress in a forecast may lie outside the record's range."""
