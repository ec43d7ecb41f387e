"""The study file's table of monitoring data."""

from datetime import date, datetime
from typing import Annotated, Literal, Self

from pydantic import model_validator

from gwcv.study.tables import AnyCase, Count, File, NotNegative, Positive, Settings

TableVariable = Literal[
    "head",
    "depth-to-water",
    "concentration",
    "drawdown",
    "head_change",
    "head_difference",
    "stage",
    "flow",
    "mass_removed",
]
DateOrder = Literal["day-first", "month-first", "year-first"]
DecimalMark = Annotated[Literal["point", "comma"], AnyCase]
Meaning = Literal["use", "non-detect", "dry", "leave-out"]
CellValue = str | int | float


class WellColumns(Settings):
    """The columns that say where a well is and how it is built.

    Each key takes a column's header, or its number as in "column 7". "" says that the table has no
    such column, even if one would be recognised.
    """

    well: str | None = None
    """The well's name."""
    screen: str | None = None
    """A port or screen number, joined to the well's name with a hyphen."""
    x: str | None = None
    """The easting, in map coordinates."""
    y: str | None = None
    """The northing, in map coordinates."""
    node: str | None = None
    """On a DISU grid, the node that holds the screen, from 1. Where it is filled in, x and y are
    not needed, and the layer and the screen's levels do not place the well.
    """
    layer: str | None = None
    """The screened layer, from 1. Where it is filled in, the screen's levels are not used."""
    last_layer: str | None = None
    """The deepest layer of a screen that starts in `layer`."""
    top: str | None = None
    """The elevation of the top of the screen."""
    bottom: str | None = None
    """The elevation of the bottom of the screen."""
    top_depth: str | None = None
    """The depth of the top of the screen below `ground`."""
    bottom_depth: str | None = None
    """The depth of the bottom of the screen below `ground`."""
    ground: str | None = None
    """The elevation of the ground."""
    datum: str | None = None
    """The elevation that depths to water are measured from, such as the top of the casing.
    Without this column they are measured from `ground`.
    """


class SampleColumns(WellColumns):
    """The columns of a table of samples, which may also describe the wells."""

    date: str | None = None
    """Dates, as text or Excel serial numbers, with or without a time of day."""
    year: str | None = None
    """In place of `date`, with `month` and `day`: the year."""
    month: str | None = None
    """The month, as a number or a name."""
    day: str | None = None
    """The day of the month."""
    time: str | None = None
    """Model times or dates. Beside a date column, the time of day."""
    value: str | None = None
    """The reading, of whichever variable the row or the `variable` setting names."""
    head: str | None = None
    """In place of `value`: water-level elevations."""
    depth_to_water: str | None = None
    """In place of `value`: water levels below the well's datum."""
    concentration: str | None = None
    """In place of `value`: concentrations."""
    drawdown: str | None = None
    """In place of `value`: falls in head since `reference_time`."""
    flow: str | None = None
    """In place of `value`: flows at gauges."""
    variable: str | None = None
    """What each row measures: a variable such as head or flow, or an analyte's name."""
    analyte: str | None = None
    """The substance that each row measures."""
    unit: str | None = None
    """The unit of each row's value."""
    qualifier: str | list[str] | None = None
    """Laboratory codes, such as U, J and R. A list names several such columns."""
    remark: str | list[str] | None = None
    """Free text, in which only a cell such as "dry" or "not detected" counts as a code."""
    prefix: str | None = None
    """A second column of codes, such as the < before a detection limit."""
    detected: str | None = None
    """Yes or no; no marks a non-detect."""
    censored: str | None = None
    """Yes or no; yes marks a non-detect."""
    detection_limit: str | None = None
    """The limit of a non-detect that has no number of its own."""
    limit_unit: str | None = None
    """The unit of `detection_limit`, if it differs from the value's."""
    error: str | None = None
    """One standard deviation of each reading, in the value's unit unless its header gives one."""


class SampleTable(Settings):
    """One file of samples, and how to read it."""

    samples: File | None = None
    """The readings: a CSV, TSV, Excel or PEST .smp file, with a row for each reading or a column
    for each well. Leave out with `[synthetic]`.
    """
    sheet: str | None = None
    """The workbook's sheet of samples. Needed only if several sheets could be meant."""
    columns: SampleColumns = SampleColumns.model_construct()
    """Headers that are not recognised, such as `{ well = "Bore", head = "RWL" }`."""
    where: dict[str, CellValue | list[CellValue]] = {}
    """Keeps the rows that have these values: `{ "Sample Type" = "Normal" }`. A list allows several
    values, and "" allows a blank.
    """
    ignore: list[str] = []
    """The headers of columns that say nothing about the readings, whatever they hold."""
    well: str | None = None
    """The well that all the readings are from, for a file with no well column, such as a logger's.
    """
    variable: Annotated[TableVariable, AnyCase] | None = None
    """What the values are, where the table does not say. Where it does, other variables' rows are
    left out.
    """
    analyte: str | None = None
    """The substance that the deck simulates, as the table names it in a cell or a header. Other
    substances are left out. With `variable`, it picks water levels that have an unusual name.
    """
    unit: str | None = None
    """The unit of values for which the table gives none, such as "ft" or "ug/L". By default, the
    model's.
    """
    elevation_unit: str | None = None
    """The unit of screen, ground and datum levels whose headers give none. By default, the
    model's.
    """
    date_order: Annotated[DateOrder, AnyCase] | None = None
    """How to read 03/04/2020. Needed only if no date in the column settles it."""
    partial_dates: Annotated[Literal["leave-out", "middle"], AnyCase] | None = None
    """What to do with a date that has no day: leave its row out, or take the middle of its month or
    year. By default such rows are left out, and a table that has mostly such dates is refused.
    """
    decimal: DecimalMark | None = None
    """The decimal mark. Needed only if no number in a column settles what 1,234 means."""
    detection_limit: Positive | None = None
    """The limit, in the model's unit, of non-detects for which the table gives none."""
    missing: list[str | float] = []
    """Values that mean "no reading", beyond the usual ones such as a blank, NA and -9999."""
    qualifiers: dict[str, Annotated[Meaning, AnyCase]] = {}
    """What codes mean, beyond or in place of the usual ones: `{ P = "leave-out", X = "use" }`.
    The other meanings are "non-detect" and, for a water level, "dry".
    """
    steady_period: Count | None = None
    """Compare heads of any date with this steady stress period, counted from 1. Each well's
    readings are averaged.
    """
    trust_values: bool = False
    """Accept values that seem not to be what their header says, such as heads far below the model.
    """


class Observations(SampleTable):
    """The first table of samples, the wells table, and the settings for all the tables."""

    wells: File | None = None
    """A table of each well's name, x, y and screen. Not needed if the samples have these."""
    places: File | None = None
    """For a PEST setup: a table of the well, x, y and date or time of its observations, each named
    in the column "observation". A row may name a whole series instead.
    """
    wells_sheet: str | None = None
    """The workbook's sheet of wells. Needed only if several sheets could be meant."""
    wells_decimal: DecimalMark | None = None
    """The decimal mark of the wells table, as `decimal` is for the samples."""
    well_columns: WellColumns = WellColumns.model_construct()
    """Headers of the wells table that are not recognised."""
    more: list[SampleTable] = []
    """Further tables of samples, each an `[[observations.more]]` with settings of its own."""
    truth: File | None = None
    """Noise-free values in the same form as the samples, if known. They only score forecasts."""
    reference_time: float | datetime | date = 0.0
    """Drawdown and head change are measured from the head at this time. At time zero that is the
    starting head, or the steady head if the first period is steady.
    """
    interpolate: bool = False
    """Interpolate between cell centres in place of taking the cell that holds the well."""
    exclude: list[str] = []
    """Wells to leave out, by name."""
    skip_off_grid: bool = False
    """Leave out wells that lie off the grid, above or below it, or in inactive cells. By default
    they are refused.
    """
    skip_outside_times: bool = False
    """Leave out samples from before the model's start or after its end. By default they are
    refused.
    """
    duplicates: Annotated[Literal["mean", "highest"], AnyCase] = "mean"
    """How concentrations of one well and time are merged. A detection always outranks a
    non-detect, and heads are always averaged.
    """
    error_floor: dict[str, NotNegative] = {}
    """The least standard deviation taken from an error column, in the model's units, such as
    `{ head = 0.5 }`. By default, the error of the median well.
    """
    deck_length_unit: Annotated[Literal["m", "ft", "cm"], AnyCase] | None = None
    """The deck's length unit, for a deck that leaves it undefined and a table that states one."""

    @model_validator(mode="after")
    def _has_tables(self) -> Self:
        if not (self.wells or self.samples or self.places):
            raise ValueError("give wells, or samples that have the wells' positions")
        if not all(table.samples for table in self.more):
            raise ValueError("each [[observations.more]] needs samples")
        return self
