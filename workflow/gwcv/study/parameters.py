"""The study file's tables for parameters and candidates."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from gwcv.study.tables import (
    AnyCase,
    Count,
    File,
    NotNegative,
    Positive,
    PositiveRange,
    Table,
    merged,
)

Regularisation = Literal["none", "tikhonov", "target-misfit", "l1", "early-stopping"]


class Zone(Table):
    preferred: Positive | None = None
    """This zone's starting and preferred value."""
    bounds: PositiveRange | None = None
    """This zone's range."""
    fixed: bool = False
    """Hold the zone at its preferred value."""


class Parameter(Table):
    initial: Positive | None = None
    """Replaces the deck's values. Left out, the parameters multiply the deck's own."""
    bounds: PositiveRange | None = None
    """Limits the value if `initial` is given, otherwise the multiplier.

    By default, a factor of 100 either way.
    """
    prior: bool | None = None
    """Draw each parameter towards its preferred value.

    By default, on for multipliers and off with `initial`.
    """
    spread: Annotated[float, Field(gt=1)] | None = None
    """The prior's standard deviation, as a factor.

    By default, 2 for multipliers and 5 for values.
    """
    zones: dict[str, Zone] = {}
    """Settings for zones or pilot points by name, such as `r1c2` for row 1, column 2."""

    @model_validator(mode="after")
    def _start_within_bounds(self) -> Self:
        for name, zone in {"": Zone(), **self.zones}.items():
            start, bounds = zone.preferred or self.initial or 1.0, zone.bounds or self.bounds
            if bounds and not zone.fixed and not bounds[0] <= start <= bounds[1]:
                what = "value" if self.initial else "multiplier (there is no initial value)"
                where = f" in zone {name}" if name else ""
                raise ValueError(
                    f"the starting {what}, {start:g}, is outside the bounds{where}. Widen them"
                )
        return self


class Parameters(Table):
    k: Parameter = Parameter.model_construct()
    """Horizontal hydraulic conductivity. Vertical K follows it at the deck's ratio."""

    def overridden(self, own: "Parameters | None") -> "Parameters":
        changes = own.model_dump(exclude_unset=True) if own else {}
        return Parameters.model_validate(merged(self.model_dump(exclude_unset=True), changes))


class Candidate(Table):
    name: Annotated[str, Field(min_length=1, max_length=200)] | None = None
    """By default, a description such as "12 zones"."""
    zones: tuple[Count, Count] | None = None
    """Rows and columns of equal blocks, the first row in the north, through all layers."""
    pilot_points: tuple[Count, Count] | File | None = None
    """Rows and columns of a regular grid, or a table with the columns name, x and y."""
    reach: Positive | None = None
    """The distance of the kriging variogram. By default, twice the spacing of the points."""
    regularisation: Annotated[Regularisation, AnyCase] | None = None
    """By default, "tikhonov" for pilot points or where `weights` are given, and otherwise "none".
    """
    weights: Annotated[list[Positive], Field(min_length=1)] | None = None
    """The regularisation weights among which cross-validation chooses."""
    smoothness: NotNegative = 1.0
    """How much the regularisation penalises differences between neighbours."""
    preference: NotNegative = 1.0
    """How much it penalises departure from the preferred values."""
    target_misfit: Positive = 1.0
    """For "target-misfit": the mean squared residual to aim for.

    PHIMLIM is this times the sample count.
    """
    parameters: Parameters | None = None
    """Changes to `[parameters]` for this candidate alone."""

    @property
    def label(self) -> str:
        if self.name:
            return self.name
        if self.zones:
            count = self.zones[0] * self.zones[1]
            return f"{count} zone" + "s" * (count > 1)
        points = self.pilot_points
        return (
            f"{points[0] * points[1]} pilot points" if isinstance(points, tuple) else "pilot points"
        )

    @property
    def method(self) -> Regularisation:
        return self.regularisation or ("tikhonov" if self.pilot_points or self.weights else "none")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if bool(self.zones) == bool(self.pilot_points):
            raise ValueError("give either zones or pilot_points")
        penalised = self.method in ("tikhonov", "l1", "target-misfit")
        suited = {
            "reach": bool(self.pilot_points),
            "weights": self.method in ("tikhonov", "l1"),
            "smoothness": penalised,
            "preference": penalised,
            "target_misfit": self.method == "target-misfit",
        }
        for key, suits in suited.items():
            if key in self.model_fields_set and not suits:
                raise ValueError(
                    f"{key} would have no effect here. Remove it or change the regularisation"
                )
        if penalised and not (self.smoothness or self.preference):
            raise ValueError("smoothness and preference cannot both be zero")
        return self
