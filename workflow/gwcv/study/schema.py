"""The schema of the study file. Each key's docstring here is also its entry in the manual."""

from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from gwcv.errors import InputError
from gwcv.study.checks import Checks
from gwcv.study.choices import (
    AQUIFERS,
    FEWEST_MEMBERS,
    USUAL_MEMBERS,
    CalibratorName,
    SimulatorName,
)
from gwcv.study.gauges import Difference, Gauge, Point
from gwcv.study.observations import Observations
from gwcv.study.parameters import CandidateSettings, Parameters
from gwcv.study.report import ReportSettings
from gwcv.study.shipped import shipped
from gwcv.study.solver import Solver
from gwcv.study.tables import AnyCase, Count, File, Name, NotNegative, Positive, Settings, validated
from gwcv.study.uncertainty import Uncertainty
from gwcv.study.variables import VARIABLES, Variable, variables_with

Moment = float | datetime | date

Scheme = Literal[
    "wells-and-times",
    "train-test",
    "rolling-origin",
    "leave-wells-out",
    "blocked-k-fold",
    "shuffle-split",
    "leave-groups-out",
]
# These schemes train on earlier samples and test on later ones.
SCHEMES_BY_TIME: tuple[Scheme, ...] = ("wells-and-times", "train-test", "rolling-origin")
FlowProgramName = Literal["modflow-2005", "modflow6"]
TransportProgramName = Literal["mt3dms", "mt3d-usgs"]
MapUnit = Literal["m", "ft", "us-ft"]
ForecastMethod = Literal["average", "refit", "training-fit"]


def _shipped_aquifer(name: Any) -> Any:
    return shipped("models") / f"{name}.toml" if name in AQUIFERS else name


class DeckSource(Settings):
    """Where a model comes from: a deck's name files, or an aquifer description."""

    flow: File | None = None
    """MODFLOW's name file."""
    transport: File | None = None
    """MT3D's name file, if concentrations are simulated."""
    aquifer: Annotated[File, BeforeValidator(_shipped_aquifer)] | None = None
    """In place of a deck: an aquifer description, or "small", "standard" or "large"."""
    periods: Count | None = None
    """Run only this many stress periods, where the later ones are not needed."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        return self._deck_or_aquifer()

    def _deck_or_aquifer(self) -> Self:
        if bool(self.flow) == bool(self.aquifer) or (self.transport and not self.flow):
            raise ValueError("give either flow (with transport, if any) or aquifer")
        return self


class ScenarioSettings(DeckSource):
    """Another deck on the same grid, which is run with the calibrated parameters."""

    name: Name
    """The scenario's name in the results."""


class ModelSettings(DeckSource):
    """The model to calibrate, with its dates, units and place on the map."""

    pest: File | None = None
    """In place of a deck: the control file of a PEST or PEST++ setup, around any model."""
    program: Annotated[FlowProgramName, AnyCase] = "modflow-2005"
    """Which program's deck to build from `aquifer`."""
    transport_program: Annotated[TransportProgramName, AnyCase] | None = None
    """Which program runs the MT3D decks, the scenarios' included. By default, MT3D-USGS for a deck
    that needs it or is labelled with its name, and otherwise MT3DMS.
    """
    start: datetime | date | None = None
    """The date of model time zero. With it, times may be given as dates.

    By default, MODFLOW 6's START_DATE_TIME.
    """
    concentration_unit: str = ""
    """The unit of the deck's concentrations, such as "mg/L"."""
    origin: tuple[float, float] | None = None
    """Map coordinates of the grid's south-west corner. By default, the deck's own, or zero."""
    rotation: float | None = None
    """The grid's rotation, in degrees anticlockwise about `origin`. By default, the deck's own, or
    zero.
    """
    map_unit: Annotated[MapUnit, AnyCase] | None = None
    """The unit of map coordinates. By default, the one that the deck's notes give, or else the
    deck's length unit.
    """
    crs: str | None = None
    """The map's coordinate system, such as "EPSG:3070". It labels the GIS layers written. If its
    unit is not the deck's, set `map_unit` too.
    """
    species: dict[Name, Count | str] = {}
    """For several species: each analyte's name, with its number in MT3D or the name of its
    transport model in MODFLOW 6, such as `{ TCE = 1, DCE = 2 }`. The names are then variables.
    """
    calibrated_until: Moment | None = None
    """The last time whose samples the deck was already calibrated to. Only later samples then test
    the candidates, since the earlier ones would flatter the deck as it stands.
    """
    solver: Solver | None = None
    """Sturdier solver settings for gwcv's copy of the deck."""
    time_limit: Positive | None = None
    """Seconds allowed for a program run. By default, 30 times the first run and at least 60."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if not self.pest:
            return self._deck_or_aquifer()
        others = self.model_fields_set - {"pest", "start", "calibrated_until", "time_limit"}
        self._refuse_idle_keys(dict.fromkeys(sorted(others), False), "on a PEST setup. Remove it")
        return self

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name in self.species:
            if name.lower() in (*VARIABLES, "mass") or name.endswith("_removed"):
                raise ValueError(f'a species cannot be called "{name}". Use the analyte\'s name')
        self._refuse_idle_keys({"program": not self.flow}, "on an existing deck. Remove it")
        return self


class ErrorModel(Settings):
    """The standard deviation of a variable's noise, in an absolute and a relative part."""

    absolute: Positive
    """One standard deviation at a value of zero."""
    relative: NotNegative = 0.0
    """The part of the standard deviation that is proportional to the value: 0.15 is 15%."""


class ByVariable(Settings):
    """A noise model for each variable."""

    head: ErrorModel | None = None
    """The noise in heads."""
    concentration: ErrorModel | None = None
    """The noise in concentrations."""
    drawdown: ErrorModel | None = None
    """The noise in drawdowns."""
    head_change: ErrorModel | None = None
    """The noise in changes of head."""
    head_difference: ErrorModel | None = None
    """The noise in differences between screens."""
    stage: ErrorModel | None = None
    """The noise in lake and stream levels."""
    flow: ErrorModel | None = None
    """The noise in flows."""
    mass_removed: ErrorModel | None = None
    """The noise in masses removed."""
    species: dict[str, ErrorModel] = {}
    """The noise in one species, in place of `concentration`."""

    def of(self, variable: Variable) -> ErrorModel | None:
        """Return a variable's noise, if given. A species falls back on that of all species."""
        if variable in VARIABLES:
            return getattr(self, variable)
        solute = variable.dimension == "concentration"
        return self.species.get(variable, self.concentration if solute else self.mass_removed)


class Errors(ByVariable):
    """The noise that the study states for its samples, by which the fits are weighted."""

    robust: bool = False
    """Let residuals beyond two standard deviations count linearly, to resist outliers."""
    groups: dict[Name, ErrorModel] = {}
    """For a PEST setup: the noise in an observation group, at that group's median weight."""

    def of(self, variable: Variable) -> ErrorModel | None:
        if variable.dimension != "unknown":
            return super().of(variable)
        return next((own for name, own in self.groups.items() if name.lower() == variable), None)


class Synthetic(Settings):
    """How to make samples from the model itself, for an experiment whose truth is known."""

    every: Positive
    """Model time between sampling rounds."""
    until: Moment
    """The time of the last sampling round."""
    noise: ByVariable
    """The variables to sample, and the noise to add to each."""
    seed: Annotated[int, Field(ge=0)] = 0
    """The seed of the random noise."""


class Validation(Settings):
    """How the samples are split into folds and a final hold-out."""

    scheme: Annotated[Scheme, AnyCase] | None = None
    """How the folds are made. By default "wells-and-times"; or "rolling-origin" with fewer than
    four wells; or "leave-wells-out" if most wells have only one or two readings. A PEST setup
    that gives no places or times has "leave-groups-out".
    """
    train_until: Moment | None = None
    """For "train-test": the last training time. By default, about 80% of the samples train."""
    origins: Annotated[list[Moment], Field(min_length=1)] | None = None
    """For "rolling-origin": the last training time of each fold."""
    folds: Annotated[int, Field(ge=1, le=1000)] | Literal["each-well"] | None = None
    """How many folds: 3 origins or 5 groups by default. "each-well" leaves wells out singly."""
    test_share: Annotated[float, Field(gt=0, lt=1)] = 0.2
    """For "shuffle-split": the part of the samples that each fold tests."""
    hold_out_after: Moment | None = None
    """Later samples form a final hold-out that no fit or choice sees."""
    hold_out_wells: list[str] = []
    """These wells' samples join the final hold-out."""
    race: bool = True
    """Drop what is plainly out after a third of the folds. Listed candidates are always scored."""
    seed: Annotated[int, Field(ge=0)] = 0
    """The seed of the shuffles and the bootstrap."""

    @property
    def implied_scheme(self) -> Scheme | None:
        """The scheme that the other keys call for, if they call for one."""
        if self.train_until is not None:
            return "train-test"
        if self.folds == "each-well":
            return "leave-wells-out"
        return "rolling-origin" if self.origins else None

    @model_validator(mode="after")
    def _keys_suit_the_scheme(self) -> Self:
        scheme = self.scheme or self.implied_scheme
        has_effect = {
            "train_until": scheme == "train-test",
            "origins": scheme == "rolling-origin",
            "test_share": scheme == "shuffle-split",
            "folds": scheme == "leave-wells-out"
            or (self.folds != "each-well" and scheme != "train-test" and not self.origins),
        }
        self._refuse_idle_keys(has_effect, "here. Remove it or change the scheme")
        return self


class ForecastSettings(Settings):
    """What to forecast, how far ahead, and against which limits."""

    until: Moment | None = None
    """The end of the forecast. By default, the end of the deck."""
    every: Positive | None = None
    """Model time between forecast values. By default, about a fiftieth of the forecast."""
    method: Annotated[ForecastMethod, AnyCase] = "average"
    """Which model makes the forecast: all candidates refitted and weighted by held-out skill; the
    winner refitted; or the winner as trained.
    """
    variables: list[str] | None = None
    """The variables to forecast. By default, those that were sampled and those of the gauges and
    differences. A variable that has a limit is always forecast.
    """
    points: list[Point] = []
    """Places to forecast that have no samples. A row in the wells table does the same."""
    maps: list[Moment] | None = None
    """The times of the maps and contours. By default, the last sample and the end."""
    limits: dict[str, float] = {}
    """A limit for each variable, such as `{ concentration = 250 }`. The results then say when it
    is exceeded, and how likely that is.
    """
    lower_limits: dict[str, float] = {}
    """As `limits`, for a least head, stage or flow, such as `{ head = 12.5 }`."""
    hold_last_period: bool = False
    """Hold the last period's stresses, to forecast past the deck's end."""


class Calibration(Settings):
    """The simulator and the calibrator, and how long a fit and the study may go on."""

    simulator: Annotated[SimulatorName, AnyCase] = "auto"
    """What runs the model. The default takes the built-in simulator where it covers the deck.

    `--simulator` overrides this.
    """
    calibrator: Annotated[CalibratorName, AnyCase] = "auto"
    """What fits the parameters: least squares, built in or by PESTPP-GLM; or an ensemble, built in
    or by PESTPP-IES. The default is "builtin", or "ensemble" where Jacobians would cost too many
    runs. `--calibrator` overrides this.
    """
    iterations: Count = 50
    """The most iterations of one fit by least squares."""
    members: Annotated[int, Field(ge=FEWEST_MEMBERS, le=10_000)] | None = None
    """For an ensemble calibrator or a PEST setup: how many models make the bands. By default,
    200, or 130 for an ensemble calibrator on outside programs.
    """
    steps: Annotated[int, Field(ge=1, le=100)] | None = None
    """For an ensemble calibrator: the steps of every fit, each of which runs every member. By
    default, outside programs take 5 for the bands, 3 for a simpler candidate and 1 for a fold. The
    built-in simulator takes 6, 6 and 3. A prior that is very far from the samples is given more.
    """
    budget: Annotated[int, Field(ge=0)] | None = None
    """The most runs of the real programs that the study may make. The built-in simulator's runs
    are not counted. `--budget` overrides this.
    """

    def overridden(
        self, simulator: str | None, calibrator: str | None, budget: int | None = None
    ) -> "Calibration":
        """Return these settings with any choices made on the command line or in a call."""
        asked = {"simulator": simulator, "calibrator": calibrator, "budget": budget}
        given = {key: value for key, value in asked.items() if value not in (None, "")}
        return validated(Calibration, self.model_dump() | given, Path(), "options")


class Study(Settings):
    """A whole study file, checked and with its defaults filled in."""

    model: ModelSettings
    """The deck, or the description to build it from."""
    observations: Observations = Observations.model_construct()
    """The monitoring data. A PEST setup has its own, and may leave this out."""
    gauges: list[Gauge] = []
    """Flows, masses removed and MODFLOW 6 observations, to sample and to forecast."""
    differences: list[Difference] = []
    """Pairs of screens whose difference in head is sampled or forecast."""
    scenarios: list[ScenarioSettings] = []
    """Other decks on the same grid, which take the calibrated parameters."""
    synthetic: Synthetic | None = None
    """Make the samples by running the model as it stands and adding noise."""
    errors: Errors = Errors.model_construct()
    """The noise of each variable. One left out is estimated from each fold's training data."""
    parameters: Parameters = Parameters.model_construct()
    """What is calibrated. Without this table, here or in any candidate, every input is."""
    candidates: list[CandidateSettings] = []
    """The candidates to compare. By default, a few nested zonations and then pilot points, all
    regularised.
    """
    validation: Validation = Validation.model_construct()
    """How samples are held out."""
    forecast: ForecastSettings = ForecastSettings.model_construct()
    """What is forecast, and by which model."""
    uncertainty: Uncertainty = Uncertainty.model_construct()
    """The bands about the forecast."""
    checks: Checks = Checks.model_construct()
    """The thresholds of the report's checks."""
    calibration: Calibration = Calibration.model_construct()
    """Which programs do the work."""
    report: ReportSettings = ReportSettings.model_construct()
    """The title of the report, and the wells that lead it."""
    _groups: dict[str, Variable] = {}

    def with_groups(self, names: list[str]) -> Self:
        """Return the study of a PEST setup, whose variables are these observation groups."""
        study = self.model_copy()
        study._groups = {name: Variable(name, "unknown") for name in names}
        try:
            study._check_variables()
        except ValueError as error:
            raise InputError(f"{error}.") from None
        return study

    def members(self, calibration: Calibration, usual: int = USUAL_MEMBERS) -> int:
        """Return how many members the study asks for, or else the usual number."""
        is_given = "members" in self.uncertainty.model_fields_set
        return calibration.members or (self.uncertainty.members if is_given else usual)

    @property
    def shared_parameters(self) -> Parameters:
        """The [parameters] table, or one that calibrates every input if no table is given."""
        if "parameters" in self.model_fields_set or any(c.parameters for c in self.candidates):
            return self.parameters
        return Parameters(calibrate_rest=True)

    @property
    def needs_jacobians(self) -> str:
        """The first setting that only least squares can serve, in words, or else blank."""
        if self.uncertainty.method in ("fosm", "mcmc"):
            return f'uncertainty.method = "{self.uncertainty.method}"'
        if self.uncertainty.surface:
            return "uncertainty.surface"
        own = (c for c in self.candidates if c.method in ("l1", "early-stopping", "target-misfit"))
        return next((f'The regularisation of candidate "{c.label}"' for c in own), "")

    @property
    def solutes(self) -> list[str]:
        """The species' names, or just "concentration" if the study names none."""
        return list(self.model.species) or ["concentration"]

    @property
    def variables(self) -> dict[str, Variable]:
        """All the variables that this study could sample or forecast, by name."""
        if self.model.pest:
            return self._groups
        return variables_with(self.solutes) if self.model.species else VARIABLES

    @property
    def limits(self) -> dict[str, float]:
        return {self.variable_called(k, ""): v for k, v in self.forecast.limits.items()}

    @property
    def lower_limits(self) -> dict[str, float]:
        return {self.variable_called(k, ""): v for k, v in self.forecast.lower_limits.items()}

    def variable_called(self, name: str, key: str) -> Variable:
        """Return the variable that the user means by a name. `key` is quoted in a refusal."""
        known = {variable.casefold(): variable for variable in self.variables.values()}
        for spelling in (name, name.replace("-", "_").replace(" ", "_")):
            if spelling.casefold() in known:
                return known[spelling.casefold()]
        raise ValueError(f'{key} names "{name}". Choose from {", ".join(self.variables)}')

    def _check_variables(self) -> None:
        for name in self.errors.groups:
            self.variable_called(name, "errors.groups")
        for name in self.forecast.variables or ():
            self.variable_called(name, "forecast.variables")
        for key in ("limits", "lower_limits"):
            for name in getattr(self.forecast, key):
                self.variable_called(name, f"forecast.{key}")
        for name, least in self.lower_limits.items():
            if least >= self.limits.get(name, float("inf")):
                raise ValueError(f"the lower limit of {name} is not below its limit. Correct one")

    def _check_keys_of_a_setup(self) -> None:
        """Refuse the keys that only a deck has a use for. A setup's groups are checked later."""
        of_tables = "places", "sheet", "columns", "date_order", "decimal"
        allowed = {
            "": {"model", "candidates", "validation", "uncertainty", "checks", "calibration"},
            "observations": set(of_tables),
            "errors": {"groups", "robust"},
            "forecast": {"method", "limits", "lower_limits"},
            "report": {"title", "author", "wells"},
        }
        allowed[""] |= set(allowed)
        for table, keys in allowed.items():
            for key in sorted(getattr(self, table, self).model_fields_set - keys):
                name = f"{table}.{key}".lstrip(".")
                other = {"observations": "observations.places", "errors": "errors.groups"}.get(
                    table
                )
                remedy = f"Use {other}, or remove it" if other else "Remove it"
                raise ValueError(f"{name} would have no effect on a PEST setup. {remedy}")
        for own in self.candidates:
            if not own.parameter_groups:
                raise ValueError(f'candidate "{own.label}" needs parameter_groups, on a PEST setup')

    def _check_keys_of_a_deck(self) -> None:
        if "observations" not in self.model_fields_set:
            raise ValueError("observations is missing. Add it")
        for key, is_given in {
            "observations.places": self.observations.places,
            "errors.groups": self.errors.groups,
            "parameter_groups": any(own.parameter_groups for own in self.candidates),
            '"leave-groups-out"': self.validation.scheme == "leave-groups-out",
        }.items():
            if is_given:
                raise ValueError(f"{key} is only for a PEST setup. Remove it")
        self._check_variables()
        if self.report.analyte and self.model.species:
            raise ValueError("report.analyte would have no effect beside model.species. Remove it")
        noises = [self.errors, *([self.synthetic.noise] if self.synthetic else [])]
        for name in {n for noise in noises for n in noise.species} - set(self.model.species):
            raise ValueError(f"noise is given for {name}, which is not in model.species. Add it")
        if bool(self.synthetic) == bool(self.observations.samples):
            raise ValueError("give either observations.samples or a [synthetic] table")
        if self.synthetic and not any(map(self.synthetic.noise.of, self.variables.values())):
            raise ValueError("synthetic.noise needs a table for a variable, such as head")
        if self.synthetic and not (self.parameters.k.initial or self.parameters.k.fixed):
            raise ValueError(
                "a synthetic study needs parameters.k.initial, or its fits start at the truth"
            )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.model.pest:
            self._check_keys_of_a_setup()
        else:
            self._check_keys_of_a_deck()
        for kind, names in (
            ("candidates", [candidate.label for candidate in self.candidates]),
            ("scenarios", [scenario.name for scenario in self.scenarios]),
        ):
            if repeated := [name for name in names if names.count(name) > 1]:
                raise ValueError(f'two {kind} are called "{repeated[0]}". Give each its own name')
        return self
