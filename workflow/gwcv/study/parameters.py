"""The study file's tables for parameters and candidates."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from gwcv.study.tables import (
    AnyCase,
    Count,
    File,
    Name,
    NotNegative,
    Positive,
    PositiveRange,
    Range,
    Settings,
    merged,
)

Regularisation = Literal[
    "none", "tikhonov", "geostatistical", "target-misfit", "l1", "early-stopping"
]
# These methods take weights, and use these ones for a candidate that gives none.
_USUAL_WEIGHTS: dict[Regularisation, list[float]] = {
    "tikhonov": [8.0, 4.0, 2.0, 1.0, 0.5],
    "geostatistical": [1.0],
    "l1": [32.0, 16.0, 8.0, 4.0, 2.0],
}
ZoneName = Annotated[str, BeforeValidator(str)]
# A candidate has exactly one of these keys. Beside each is what one of its parameters is called.
CANDIDATE_KINDS = {"zones": "zone", "pilot_points": "pilot point", "parameter_groups": "group"}
GroupRole = Literal["fixed", "tied", "free"]


class Zone(Settings):
    """The settings of one named zone or pilot point."""

    preferred: Positive | None = None
    """This zone's starting and preferred value."""
    bounds: PositiveRange | None = None
    """This zone's range."""
    fixed: bool = False
    """Hold the zone at its preferred value."""


class Calibrated(Settings):
    """The settings that every calibrated property has."""

    layout: (
        Annotated[Literal["candidate", "uniform", "layers", "periods"], AnyCase] | File | None
    ) = None
    """One parameter for each of the candidate's zones or pilot points, one in all, one a layer,
    one a stress period, or one for each zone of a zone file.

    By default "candidate" for K and "uniform" for the rest.
    """
    zone_field: str | None = None
    """The attribute that names the zones, where `layout` is a polygon layer."""
    fixed: bool = False
    """Take it as known: keep the deck's values, or `initial` if that is given, and leave it out of
    the bands and the diagnosis.
    """


def _check_starts_at_zero(what: str, bounds: tuple[float, float] | None) -> None:
    if bounds and not bounds[0] <= 0 <= bounds[1]:
        raise ValueError(f"the {what} starts at zero, which is outside the bounds. Widen them")


class Offset(Calibrated):
    """A calibrated amount that is added to a boundary's heads, stages or elevations."""

    spread: Positive | None = None
    """The prior's standard deviation, in the deck's length unit. By default, 2 m."""
    bounds: Range | None = None
    """The range of the offset. By default, five times `spread` either way. No level is moved below
    the bottom of its cell or river bed.
    """
    prior: bool = True
    """Draw the offset towards zero."""

    @model_validator(mode="after")
    def _start_within_bounds(self) -> Self:
        _check_starts_at_zero("offset", self.bounds)
        return self


class Delay(Settings):
    """A calibrated delay in the time at which the sources begin. A negative one is an advance."""

    spread: Positive | None = None
    """The prior's standard deviation, in the deck's time unit. By default, 15% of the source's age
    at the last sample, but at most a third of the time for which it is on.
    """
    bounds: Range | None = None
    """The range of the delay. By default, five times `spread` either way."""
    fixed: bool = False
    """Take the deck's start as known."""

    @model_validator(mode="after")
    def _start_within_bounds(self) -> Self:
        _check_starts_at_zero("delay", self.bounds)
        return self


class ParameterSettings(Calibrated):
    """How one property, such as K or porosity, is calibrated."""

    initial: Positive | None = None
    """A starting value that replaces the deck's values. Without it, the parameters multiply the
    deck's own.
    """
    bounds: PositiveRange | None = None
    """The range of the value if `initial` is given, and otherwise of the multiplier.

    By default a factor of 100 either way, or 10 for recharge, porosity and specific yield.
    """
    prior: bool | None = None
    """Draw each parameter towards its preferred value.

    By default, on for multipliers and off with `initial`.
    """
    spread: Annotated[float, Field(gt=1)] | None = None
    """The prior's standard deviation, as a factor.

    By default, 2 for multipliers and 5 for values, but 1.15 for pumping and 1.3 for inflows.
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


class Solute(Settings):
    """The properties that can be calibrated for each species."""

    decay: ParameterSettings | None = None
    """The first-order decay rate."""
    sorption: ParameterSettings | None = None
    """The distribution coefficient, or the isotherm's first constant."""
    source: ParameterSettings | None = None
    """Source concentrations and mass loadings. `initial` leaves the deck's zeros as they are."""
    source_start: Delay | None = None
    """The time at which the sources begin."""
    initial_plume: ParameterSettings | None = None
    """The starting concentrations. `initial` leaves the deck's zeros as they are."""


class Parameters(Solute):
    """The properties to calibrate. Apart from K, one that is left out keeps the deck's values in
    the fits, but counts in the bands and the diagnosis.
    """

    calibrate_rest: bool = False
    """Also calibrate every input that is not named here, as a study with no such table does."""

    k: ParameterSettings = ParameterSettings.model_construct()
    """Horizontal hydraulic conductivity. Vertical K follows it at the deck's ratio."""

    anisotropy: ParameterSettings | None = None
    """The ratio of horizontal to vertical K."""
    specific_storage: ParameterSettings | None = None
    """Confined storage."""
    specific_yield: ParameterSettings | None = None
    """Water-table storage."""
    recharge: ParameterSettings | None = None
    """The recharge rate. `initial` leaves the deck's zeros as they are."""
    porosity: ParameterSettings | None = None
    """Effective porosity."""
    dispersivity: ParameterSettings | None = None
    """Longitudinal dispersivity. The transverse ones follow it at the deck's ratios."""
    conductance: dict[str, ParameterSettings] = {}
    """The conductance of a RIV, DRN or GHB package, or the bed of an SFR or LAK package, by its
    type or its name in MODFLOW 6.
    """
    pumping: dict[str, ParameterSettings] = {}
    """The rates of a WEL package."""
    inflow: dict[str, ParameterSettings] = {}
    """The flows that an SFR package is given at its inlets."""
    head_offset: dict[str, Offset] = {}
    """An offset added to the heads, stages or elevations of a CHD, RIV, DRN or GHB package. CHD
    takes in the heads that MODFLOW-2005's IBOUND array fixes.
    """
    species: dict[str, Solute] = {}
    """The properties of each species in `[model] species`. The keys of `[parameters]` itself mean
    the first species.
    """

    @property
    def given(self) -> dict[str, ParameterSettings | Offset | Delay]:
        """Each property's settings by its key, such as k, conductance.RIV or species.TCE.decay."""
        tables: dict[str, Iterable[tuple[str, object]]] = {"": self}
        for key in ("conductance", "head_offset", "pumping", "inflow"):
            tables[f"{key}."] = getattr(self, key).items()
        tables |= {f"species.{name}.": own for name, own in self.species.items()}
        found = {
            prefix + key: setting
            for prefix, table in tables.items()
            for key, setting in table
            if isinstance(setting, ParameterSettings | Offset | Delay)
        }
        return {"k": self.k} | found

    def overridden(self, own: "Parameters | None") -> "Parameters":
        """Return these settings with a candidate's own changes laid over them."""
        changes = own.model_dump(exclude_unset=True) if own else {}
        return Parameters.model_validate(merged(self.model_dump(exclude_unset=True), changes))


class CandidateSettings(Settings):
    """One candidate: how its parameters are laid over the grid, and how they are regularised."""

    name: Name | None = None
    """The candidate's name in the results. By default, a description such as "12 zones"."""
    zones: tuple[Count, Count] | Annotated[Literal["deck"], AnyCase] | File | None = None
    """Rows and columns of equal blocks, the first row in the north; "deck" for the deck's
    distinct K values; or a zone array, shapefile, GeoPackage or GeoJSON file.
    """
    zone_field: str | None = None
    """The attribute that names the zones in a polygon layer."""
    zone_layer: str | None = None
    """The layer of zones or of pilot points, in a GeoPackage that has several."""
    bins: Count | None = None
    """For "deck": the greatest number of zones. By default, 5 where K has over 20 distinct values.
    """
    groups: dict[str, Annotated[list[ZoneName], Field(min_length=1)]] = {}
    """Merge zones: each new name, with the zones that it takes in."""
    per_layer: bool = False
    """Give each layer its own zones or pilot points, in place of one set through all layers."""
    pilot_points: tuple[Count, Count] | File | None = None
    """Rows and columns of a regular grid; a table with the columns name, x and y; PEST's
    pilot-point file, whose zones and values are not used; or a GIS layer of points. Points may lie
    outside the grid by up to its length.
    """
    within: Annotated[Literal["deck"], AnyCase] | File | None = None
    """For pilot points: zones whose edges the kriging never crosses, given as for `zones`."""
    reach: Positive | None = None
    """The distance of the kriging variogram. By default, twice the spacing of the points."""
    regularisation: Annotated[Regularisation, AnyCase] | None = None
    """The method of regularisation. By default, "tikhonov" for pilot points or where `weights` are
    given, and otherwise "none". Under "geostatistical", the samples set the spread and the reach.
    """
    weights: Annotated[list[Positive], Field(min_length=1)] | None = None
    """The regularisation weights among which cross-validation chooses."""
    smoothness: NotNegative = 1.0
    """How much the regularisation penalises differences between neighbours."""
    preference: NotNegative = 1.0
    """How much the regularisation penalises departure from the preferred values."""
    target_misfit: Positive = 1.0
    """For "target-misfit": the mean squared residual to aim for.

    PHIMLIM is this times the sample count.
    """
    parameters: Parameters | None = None
    """Changes to `[parameters]` for this candidate alone."""
    parameter_groups: dict[Name, Annotated[GroupRole, AnyCase]] = {}
    """For a PEST setup, in place of zones: whether each group of parameters is "fixed", "tied" to
    one multiplier or "free", as in `{ "hk*" = "free", rch = "fixed" }`. The rest are tied.
    """

    @property
    def kind(self) -> str:
        """The one key of `CANDIDATE_KINDS` that this candidate has."""
        return next(key for key in CANDIDATE_KINDS if getattr(self, key))

    @property
    def shape(self) -> Any:
        """The value of the key that `kind` names, such as rows and columns, or a file."""
        return getattr(self, self.kind)

    @property
    def blocks(self) -> tuple[int, int] | None:
        """The rows and columns of equal blocks, if its zones or pilot points are laid out so."""
        given = self.zones or self.pilot_points
        return given if isinstance(given, tuple) else None

    def counted(self, count: int) -> str:
        """Return a number of this candidate's parameters in words, such as "12 zones"."""
        return f"{count} {CANDIDATE_KINDS[self.kind]}{'' if count == 1 else 's'}"

    @property
    def label(self) -> str:
        """The candidate's name, or else a description such as "12 zones per layer"."""
        if self.name:
            return self.name
        if self.parameter_groups:
            return ", ".join(f"{group} {role}" for group, role in self.parameter_groups.items())
        if self.blocks:
            label = self.counted(self.blocks[0] * self.blocks[1])
        else:
            label = f"{getattr(self.shape, 'stem', self.shape)} {CANDIDATE_KINDS[self.kind]}s"
        label += ", grouped" if self.groups else " within zones" if self.within else ""
        return f"{label} per layer" if self.per_layer else label

    @property
    def method(self) -> Regularisation:
        """The candidate's `regularisation`, or its default."""
        return self.regularisation or ("tikhonov" if self.pilot_points or self.weights else "none")

    @property
    def is_penalised(self) -> bool:
        return self.method in _USUAL_WEIGHTS or self.method == "target-misfit"

    @property
    def weights_to_try(self) -> list[float]:
        """The regularisation weights, from the strongest to the weakest."""
        return sorted(set(self.weights or _USUAL_WEIGHTS[self.method]), reverse=True)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if sum(bool(getattr(self, key)) for key in CANDIDATE_KINDS) != 1:
            raise ValueError(
                "give either zones or pilot_points; zones = [1, 1] is uniform. For a PEST setup, "
                "give parameter_groups"
            )
        if self.parameter_groups:
            others = self.model_fields_set - {"name", "parameter_groups"}
            self._refuse_idle_keys(
                dict.fromkeys(sorted(others), False), "on a PEST setup. Remove it"
            )
        has_effect = {
            "zone_field": isinstance(self.zones or self.within, Path),
            "zone_layer": isinstance(self.shape, Path) or isinstance(self.within, Path),
            "bins": "deck" in (self.zones, self.within),
            "within": bool(self.pilot_points),
            "groups": not self.pilot_points,
            "reach": bool(self.pilot_points),
            "weights": self.method in _USUAL_WEIGHTS,
            "smoothness": self.is_penalised and self.method != "geostatistical",
            "preference": self.is_penalised and self.method != "geostatistical",
            "target_misfit": self.method == "target-misfit",
        }
        self._refuse_idle_keys(has_effect, "on this candidate. Remove it")
        if self.is_penalised and not (self.smoothness or self.preference):
            raise ValueError("smoothness and preference cannot both be zero")
        return self
