"""The study file's tables for places other than wells: gauges, pairs of screens and points."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from gwcv.study.parameters import ZoneName
from gwcv.study.tables import AnyCase, Count, File, Name, Range, Settings

GaugeMeasure = Annotated[Literal["flow", "mass_removed", "stage", "concentration"], AnyCase]
_PACKAGE_MEASURES: set[GaugeMeasure] = {"flow", "mass_removed"}


class Gauge(Settings):
    name: Name
    """Samples use it in place of a well's name."""
    package: str | None = None
    """Sum over this boundary package: its type, such as "RIV", or its name in MODFLOW 6. "CHD"
    covers all fixed heads.
    """
    cells: Annotated[list[list[Count]], Field(min_length=1)] | None = None
    """Only these cells, each as [layer, row, column] or, on a DISV grid, [layer, cell]."""
    x: Range | None = None
    """Only cells whose centres lie between these map coordinates."""
    y: Range | None = None
    """Likewise."""
    zones: File | None = None
    """Only cells in a zone of this array or polygon layer."""
    zone: ZoneName | None = None
    """That zone's name or number. By default, any."""
    zone_field: str | None = None
    """The attribute that names the zones in a polygon layer."""
    column: str | None = None
    """In place of `package`: a column of a MODFLOW 6 observation file."""
    file: str | None = None
    """That file, if several have the column."""
    measures: Annotated[list[GaugeMeasure], Field(min_length=1)] | None = None
    """For a package, "flow" (the default) and "mass_removed". For a column, one of "stage" (the
    default), "flow" and "concentration".
    """
    positive: Annotated[Literal["in", "out"], AnyCase] = "in"
    """Whether flow into the aquifer is positive, as in MODFLOW, or flow out, as for baseflow.
    For a column, "out" reverses its sign.
    """

    @property
    def measured(self) -> list[GaugeMeasure]:
        return self.measures or ["flow" if self.package else "stage"]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if bool(self.package) == bool(self.column):
            raise ValueError("give either package or column")
        has_effect = dict.fromkeys(("cells", "x", "y", "zones"), bool(self.package))
        has_effect |= dict.fromkeys(("zone", "zone_field"), bool(self.zones))
        self._refuse_idle_keys(has_effect | {"file": not self.package}, "on this gauge. Remove it")
        if self.package and not set(self.measured) <= _PACKAGE_MEASURES:
            raise ValueError('a package measures "flow" or "mass_removed"')
        if self.column and (len(self.measured) > 1 or "mass_removed" in self.measured):
            raise ValueError('a column measures one of "stage", "flow" and "concentration"')
        return self


class Difference(Settings):
    name: Name
    """Samples of "head_difference" use it in place of a well's name."""
    well: str
    """The head in this well or screen..."""
    minus: str
    """...less the head in this one."""


class Point(Settings):
    name: Name
    """As it appears in the results."""
    x: float
    """The easting, in map coordinates."""
    y: float
    """The northing."""
    layer: Count = 1
    """Counted from the top."""
