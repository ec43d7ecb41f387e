"""The study file's table of monitoring data."""

from gwcv.study.tables import File, Table


class Observations(Table):
    wells: File
    """A table with the columns well, x, y and layer."""
    samples: File | None = None
    """A table with the columns well, time, variable and value. Leave out with `[synthetic]`."""
    truth: File | None = None
    """Noise-free values in the same form, if known. They only score the forecasts."""
    interpolate: bool = False
    """Interpolate between cell centres in place of taking the cell that holds the well."""
