"""The study file's tables for places other than wells: gauges, pairs of screens and points."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from gwcv.study.parameters import ZoneName
from gwcv.study.tables import AnyCase, Count, File, Name, Range, Settings

GaugeMeasure = Annotated[Literal["flow", "mass_removed", "stage", "concentration"], AnyCase]
_PACKAGE_MEASURES: set[GaugeMeasure] = {"flow", "mass_removed"}


class Gauge(Settings):
    """A named part of a boundary package, or a column of a MODFLOW 6 observation file."""

    name: Name
    """The gauge's name, which samples use in place of a well's."""
    package: str | None = None
    """The boundary package to sum over: its type, such as "RIV", or its name in MODFLOW 6. "CHD"
    covers all fixed heads.
    """
    cells: Annotated[list[list[Count]], Field(min_length=1)] | None = None
    """Count only these cells, each as [layer, row, column], or [layer, cell] on a DISV grid, or
    [node] on a DISU grid.
    """
    x: Range | None = None
    """Count only cells whose centres lie between these eastings, in map coordinates."""
    y: Range | None = None
    """Count only cells whose centres lie between these northings, in map coordinates."""
    zones: File | None = None
    """Count only cells in a zone of this array or polygon layer."""
    zone: ZoneName | None = None
    """The name or number of the zone to count. By default, every zone counts."""
    zone_field: str | None = None
    """The attribute that names the zones in a polygon layer."""
    column: str | None = None
    """In place of `package`: a column of a MODFLOW 6 observation file."""
    file: str | None = None
    """The observation file, if several have the column."""
    measures: Annotated[list[GaugeMeasure], Field(min_length=1)] | None = None
    """What the gauge measures. For a package, "flow" (the default) and "mass_removed". For a
    column, one of "stage" (the default), "flow" and "concentration".
    """
    positive: Annotated[Literal["in", "out"], AnyCase] = "in"
    """Whether flow into the aquifer is positive, as in MODFLOW, or flow out, as for baseflow.
    For a column, "out" reverses its sign.
    """

    @property
    def measured(self) -> list[GaugeMeasure]:
        """The gauge's `measures`, or their default."""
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
    """The difference in head between two wells or screens."""

    name: Name
    """The name that samples of "head_difference" use in place of a well's."""
    well: str
    """The difference is the head in this well or screen, less that in `minus`."""
    minus: str
    """The well or screen whose head is subtracted."""


class Point(Settings):
    """A place to forecast that has no samples."""

    name: Name
    """The point's name in the results."""
    x: float | None = None
    """The easting, in map coordinates."""
    y: float | None = None
    """The northing, in map coordinates."""
    layer: Count = 1
    """The layer, counted from the top."""
    node: Count | None = None
    """On a DISU grid, the node, from 1, in place of x, y and layer."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.node and None in (self.x, self.y):
            raise ValueError("give both x and y, or on a DISU grid a node")
        idle = dict.fromkeys(("x", "y", "layer"), not self.node)
        self._refuse_idle_keys(idle, "beside node. Remove it")
        return self
