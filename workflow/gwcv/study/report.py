"""The study file's table for the first page of the report."""

from typing import Annotated

from pydantic import Field

from gwcv.study.tables import Settings

_Line = Annotated[str, Field(max_length=200)]


class ReportSettings(Settings):
    """What the first page of the report says of the study. None of it changes a result."""

    title: _Line = ""
    """The report's title, such as the site's name and the question. By default, what is forecast.
    """
    author: _Line = ""
    """Who prepared the report, shown under the title."""
    analyte: Annotated[str, Field(max_length=60)] = ""
    """What to call the concentration. By default, the analyte's name in the samples' table."""
    wells: list[str] = []
    """The wells, points or gauges that the client asked about, which then lead the first page. By
    default, those that are most at risk and those that have no samples.
    """
