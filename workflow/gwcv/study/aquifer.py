"""The schema of an aquifer description, from which FloPy builds a deck.

x and y are distances from the grid's south-west corner.
"""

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
    """A rectangular grid with flat layers."""

    size: tuple[Positive, Positive]
    """The grid's extent from west to east, and from south to north."""
    cell: Positive | None = None
    """The side of a square cell."""
    column_widths: list[Positive] | None = None
    """The width of each column from the west, for uneven spacing."""
    row_heights: list[Positive] | None = None
    """The height of each row from the north, for uneven spacing."""
    top: float
    """The elevation of the top of layer 1."""
    bottoms: Annotated[list[float], Field(min_length=1)]
    """The elevation of the bottom of each layer."""

    def spacing(self, axis: int) -> list[float]:
        """Return the cells' widths along x (axis 0) or y (axis 1)."""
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
    """The west and east edges."""
    y: Range
    """The south and north edges."""


class Patch(Area):
    """A rectangle that has a K of its own."""

    value: Positive
    """The K inside the rectangle."""
    layers: list[Count] | None = None
    """The layers that it applies to. By default, all."""


class ConductivitySettings(Settings):
    """The hydraulic conductivity, given as equal blocks with patches laid over them."""

    zones: Annotated[list[Annotated[list[Positive], Field(min_length=1)]], Field(min_length=1)]
    """The horizontal K of equal blocks, in rows from the north."""
    layer_factors: list[Positive] | None = None
    """A factor for each layer, which multiplies the zones' K."""
    patches: list[Patch] = []
    """Rectangles laid over the zones."""
    anisotropy: Positive = 10.0
    """The ratio of horizontal to vertical K."""

    @model_validator(mode="after")
    def _rectangular(self) -> Self:
        if len({len(row) for row in self.zones}) > 1:
            raise ValueError("every row of zones needs the same number of values")
        return self


class BoundarySettings(Settings):
    """A boundary condition along one side of the grid."""

    side: Annotated[GridSide, AnyCase]
    """The edge of the grid, through all layers."""
    kind: Annotated[SideCondition, AnyCase] = "fixed-head"
    """The kind of boundary condition."""
    head: float
    """The head, or a drain's elevation."""
    conductance: Positive | None = None
    """The conductance for each unit of the side's area. A fixed head has none."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.kind == "fixed-head") != (self.conductance is None):
            raise ValueError(
                "general-head and drain boundaries, and only those, need a conductance"
            )
        return self


class River(Area):
    """A reach of river that covers a rectangle of layer 1."""

    stage: float
    """The level of its water."""
    bed: float
    """The elevation of the bottom of its bed, in layer 1."""
    conductance: Positive
    """The bed's conductance for each unit of its cells' area."""

    @model_validator(mode="after")
    def _holds_water(self) -> Self:
        if self.stage <= self.bed:
            raise ValueError("stage must lie above bed")
        return self


class Well(Settings):
    """A well that pumps or injects water."""

    x: float
    """The distance east of the grid's corner."""
    y: float
    """The distance north of the grid's corner."""
    layer: Count = 1
    """The screened layer, counted from the top."""
    rate: float
    """The volume injected per unit of time. A negative rate pumps water out."""
    concentration: BySpecies = [0.0]
    """The concentration of the injected water."""
    periods: list[Count] | None = None
    """The stress periods in which it runs. By default, all."""


class Source(Area):
    """An area where contaminated water leaks into the aquifer."""

    infiltration: Positive
    """The rate of leakage, which replaces the recharge over the area."""
    concentration: BySpecies
    """The concentration of the infiltrating water."""
    periods: list[Count] | None = None
    """The stress periods in which it leaks. By default, all."""


class Cover(Area):
    """A cap that limits the water that enters an area."""

    infiltration: NotNegative
    """The most water that passes, whether recharge or a source's leakage."""
    periods: list[Count] | None = None
    """The stress periods in which it is in place. By default, all."""


class Plume(Area):
    """An area that already holds solute when the model starts."""

    concentration: BySpecies
    """The concentration at time zero."""
    layers: list[Count] | None = None
    """The layers that hold it. By default, all."""


class PeriodSettings(Settings):
    """One stress period."""

    length: Positive
    """The period's length, in the time unit."""
    recharge: float = 0.0
    """The recharge over the whole grid, as a length per unit of time."""
    steady: bool = True
    """Whether storage is left out."""
    steps: Annotated[int, Field(ge=1, le=1000)] = 1
    """The number of equal time steps for flow."""


class TransportSettings(Settings):
    """The properties and time steps of solute transport."""

    porosity: Annotated[float, Field(gt=0, le=1)]
    """Effective porosity."""
    dispersivity: tuple[Positive, NotNegative, NotNegative]
    """The dispersivities along the flow, across it, and vertically."""
    step: Positive
    """The length of a transport step."""
    save_every: Positive | None = None
    """The time between saved plumes. By default, they are saved only at the ends of periods."""
    advection: Annotated[AdvectionName, AnyCase] = "upstream"
    """The scheme that moves solute with the flow."""
    decay: BySpecies = [0.0]
    """The first-order decay rate, of dissolved and sorbed solute alike."""
    sorption: BySpecies = [0.0]
    """The linear distribution coefficient."""
    bulk_density: Positive | None = None
    """The bulk density, in the inverse of the unit of `sorption`."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if any(self.sorption) and not self.bulk_density:
            raise ValueError("sorption needs bulk_density. Add it")
        return self


class AquiferDescription(Settings):
    """A whole synthetic aquifer: its grid, properties, boundaries and stresses."""

    length_unit: Literal["m", "ft"] = "m"
    """The unit of every length."""
    time_unit: TimeUnit = "days"
    """The unit of every time."""
    specific_storage: Positive = 1e-5
    """The specific storage, used in periods that are not steady."""
    grid: GridSettings
    """Cells and confined layers."""
    conductivity: ConductivitySettings
    """The true K of a synthetic experiment."""
    boundaries: list[BoundarySettings] = []
    """The conditions on the grid's sides. A side that is not listed is closed."""
    rivers: list[River] = []
    """Reaches that exchange water with layer 1."""
    periods: Annotated[list[PeriodSettings], Field(min_length=1)]
    """Stress periods, in order."""
    wells: list[Well] = []
    """Wells that pump or inject."""
    sources: list[Source] = []
    """Leaking areas."""
    covers: list[Cover] = []
    """Areas where less water enters."""
    plumes: list[Plume] = []
    """Solute that is already in the aquifer."""
    transport: TransportSettings | None = None
    """The settings for transport. Leave them out for a flow model alone."""

    @property
    def _by_species(self) -> list[list[float]]:
        carriers: list[Well | Source | Plume] = [*self.wells, *self.sources, *self.plumes]
        reactions = [self.transport.decay, self.transport.sorption] if self.transport else []
        return [carrier.concentration for carrier in carriers] + reactions

    @property
    def species(self) -> int:
        """The number of species."""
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
    """Read and check an aquifer description.

    A description that is `like` another changes that one's tables key by key, and replaces its
    lists. `extended_by` holds the files that led here, so that a loop can be refused.
    """
    if path.resolve() in extended_by:
        raise InputError(f"{path} is like itself, directly or through others. Remove a `like`.")
    own, inherited = read_toml(path, _Extension), {}
    if own.like:
        parent = read_aquifer(own.like, (*extended_by, path.resolve()))
        inherited = parent.model_dump(exclude_unset=True)
    settings = merged(inherited, own.model_extra or {})
    return validated(AquiferDescription, settings, path.parent, str(path))
