"""An aquifer description, from which FloPy builds decks. x and y run from the south-west corner."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from gwcv.errors import InputError
from gwcv.study.calendar import TimeUnit
from gwcv.study.tables import (
    AnyCase,
    Count,
    File,
    NotNegative,
    Positive,
    Range,
    Settings,
    merged,
    read_toml,
    validated,
)

GridSide = Literal["west", "east", "north", "south"]
SideCondition = Literal["fixed-head", "general-head", "drain"]
AdvectionName = Literal["upstream", "central", "tvd"]
# The user gives one number for all species, or a list with one for each.
BySpecies = Annotated[
    list[NotNegative],
    Field(min_length=1),
    BeforeValidator(lambda given: given if isinstance(given, list) else [given]),
]


class GridSettings(Settings):
    size: tuple[Positive, Positive]
    """Extent from west to east, and from south to north."""
    cell: Positive | None = None
    """The side of a square cell."""
    column_widths: list[Positive] | None = None
    """Uneven spacing, from the west."""
    row_heights: list[Positive] | None = None
    """Uneven spacing, from the north."""
    top: float
    """Elevation of the top of layer 1."""
    bottoms: Annotated[list[float], Field(min_length=1)]
    """Elevation of the bottom of each layer."""

    def spacing(self, axis: int) -> list[float]:
        given, length = (self.column_widths, self.row_heights)[axis], self.size[axis]
        if given is None and self.cell is None:
            raise ValueError("give cell, or both column_widths and row_heights")
        count = round(length / self.cell) if self.cell else 0
        if count > 10_000:
            raise ValueError(f"cell gives {count:,} cells along one side; the limit is 10,000")
        widths = given or [self.cell or 0] * count
        if abs(sum(widths) - length) > 1e-6 * length:
            raise ValueError(f"the cells add up to {sum(widths):g}, but size gives {length:g}")
        return widths

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self.spacing(0), self.spacing(1)
        if any(bottom >= top for top, bottom in pairwise([self.top, *self.bottoms])):
            raise ValueError("each bottom must lie below the surface above it")
        return self


class Area(Settings):
    """The cells whose centres lie in a rectangle."""

    x: Range
    """West and east edges."""
    y: Range
    """South and north edges."""


class Patch(Area):
    value: Positive
    """K inside the rectangle."""
    layers: list[Count] | None = None
    """By default, all."""


class ConductivitySettings(Settings):
    zones: Annotated[list[Annotated[list[Positive], Field(min_length=1)]], Field(min_length=1)]
    """Horizontal K of equal blocks, in rows from the north."""
    layer_factors: list[Positive] | None = None
    """Multiplies the zones in each layer."""
    patches: list[Patch] = []
    """Rectangles laid over the zones."""
    anisotropy: Positive = 10.0
    """Horizontal over vertical K."""

    @model_validator(mode="after")
    def _rectangular(self) -> Self:
        if len({len(row) for row in self.zones}) > 1:
            raise ValueError("every row of zones needs the same number of values")
        return self


class BoundarySettings(Settings):
    side: Annotated[GridSide, AnyCase]
    """The edge of the grid, through all layers."""
    kind: Annotated[SideCondition, AnyCase] = "fixed-head"
    """How the head acts."""
    head: float
    """The head, or a drain's elevation."""
    conductance: Positive | None = None
    """For each unit of area of the side, unless the head is fixed."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.kind == "fixed-head") != (self.conductance is None):
            raise ValueError(
                "general-head and drain boundaries, and only those, need a conductance"
            )
        return self


class River(Area):
    stage: float
    """The level of its water."""
    bed: float
    """The elevation of the bottom of its bed, in layer 1."""
    conductance: Positive
    """For each unit of area of its cells."""

    @model_validator(mode="after")
    def _holds_water(self) -> Self:
        if self.stage <= self.bed:
            raise ValueError("stage must lie above bed")
        return self


class Well(Settings):
    x: float
    """Distance east."""
    y: float
    """Distance north."""
    layer: Count = 1
    """Counted from the top."""
    rate: float
    """Volume per time; negative pumps water out."""
    concentration: BySpecies = [0.0]
    """Of injected water."""
    periods: list[Count] | None = None
    """When it runs; by default, always."""


class Source(Area):
    infiltration: Positive
    """Replaces the recharge over the area."""
    concentration: BySpecies
    """Of the infiltrating water."""
    periods: list[Count] | None = None
    """When it leaks; by default, always."""


class Cover(Area):
    infiltration: NotNegative
    """The most water that passes, whether recharge or a source's leakage."""
    periods: list[Count] | None = None
    """When it is in place; by default, always."""


class Plume(Area):
    concentration: BySpecies
    """At time zero."""
    layers: list[Count] | None = None
    """By default, all."""


class PeriodSettings(Settings):
    length: Positive
    """In the time unit."""
    recharge: float = 0.0
    """Length per time, everywhere."""
    steady: bool = True
    """Whether storage is left out."""
    steps: Annotated[int, Field(ge=1, le=1000)] = 1
    """Equal flow steps."""


class TransportSettings(Settings):
    porosity: Annotated[float, Field(gt=0, le=1)]
    """Effective porosity."""
    dispersivity: tuple[Positive, NotNegative, NotNegative]
    """Along the flow, across it, and vertically."""
    step: Positive
    """Length of a transport step."""
    save_every: Positive | None = None
    """Interval between saved plumes; by default, only at the ends of periods."""
    advection: Annotated[AdvectionName, AnyCase] = "upstream"
    """The scheme that moves solute with the flow."""
    decay: BySpecies = [0.0]
    """The first-order rate, of dissolved and sorbed solute alike."""
    sorption: BySpecies = [0.0]
    """The linear distribution coefficient."""
    bulk_density: Positive | None = None
    """In the inverse of the unit of `sorption`."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if any(self.sorption) and not self.bulk_density:
            raise ValueError("sorption needs bulk_density. Add it")
        return self


class AquiferDescription(Settings):
    length_unit: Literal["m", "ft"] = "m"
    """Of every length."""
    time_unit: TimeUnit = "days"
    """Of every time."""
    specific_storage: Positive = 1e-5
    """Used in periods that are not steady."""
    grid: GridSettings
    """Cells and confined layers."""
    conductivity: ConductivitySettings
    """The true K of a synthetic experiment."""
    boundaries: list[BoundarySettings] = []
    """Sides not listed are closed."""
    rivers: list[River] = []
    """Reaches that exchange water with layer 1."""
    periods: Annotated[list[PeriodSettings], Field(min_length=1)]
    """Stress periods, in order."""
    wells: list[Well] = []
    """Pumping and injection."""
    sources: list[Source] = []
    """Leaking areas."""
    covers: list[Cover] = []
    """Areas where less water enters."""
    plumes: list[Plume] = []
    """Solute that is already in the aquifer."""
    transport: TransportSettings | None = None
    """Leave out for a flow model alone."""

    @property
    def _by_species(self) -> list[list[float]]:
        carriers: list[Well | Source | Plume] = [*self.wells, *self.sources, *self.plumes]
        reactions = [self.transport.decay, self.transport.sorption] if self.transport else []
        return [carrier.concentration for carrier in carriers] + reactions

    @property
    def species(self) -> int:
        return max(map(len, self._by_species), default=1)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not (self.boundaries or self.rivers):
            raise ValueError("nothing holds the heads. Add [[boundaries]] or [[rivers]]")
        if any(river.bed < self.grid.bottoms[0] for river in self.rivers):
            raise ValueError("a river's bed lies below layer 1. Raise it")
        if any(len(values) not in (1, self.species) for values in self._by_species):
            raise ValueError(
                f"each concentration, decay and sorption needs one number, or {self.species}: one "
                "for each species"
            )
        return self

    @model_validator(mode="after")
    def _references_exist(self) -> Self:
        layers, factors = len(self.grid.bottoms), self.conductivity.layer_factors
        if factors and len(factors) != layers:
            raise ValueError(
                f"conductivity.layer_factors needs one value for each of the {layers} layers"
            )
        areas: list[Patch | Plume] = [*self.conductivity.patches, *self.plumes]
        named = [well.layer for well in self.wells] + [n for a in areas for n in a.layers or ()]
        if max(named, default=1) > layers:
            raise ValueError(f"layer {max(named)} is named, but grid.bottoms gives {layers}")
        stresses: list[Well | Source | Cover] = [*self.wells, *self.sources, *self.covers]
        last = max((n for stress in stresses for n in stress.periods or ()), default=1)
        if last > len(self.periods):
            raise ValueError(f"period {last} is named, but there are {len(self.periods)} periods")
        return self


class _Extension(Settings):
    model_config = ConfigDict(extra="allow")
    like: File | None = None


def read_aquifer(path: Path, extended_by: tuple[Path, ...] = ()) -> AquiferDescription:
    """A description that is `like` another changes its tables key by key, and replaces lists."""
    if path.resolve() in extended_by:
        raise InputError(f"{path} is like itself, directly or through others. Remove a `like`.")
    own, inherited = read_toml(path, _Extension), {}
    if own.like:
        parent = read_aquifer(own.like, (*extended_by, path.resolve()))
        inherited = parent.model_dump(exclude_unset=True)
    return validated(
        AquiferDescription, merged(inherited, own.model_extra or {}), path.parent, str(path)
    )
