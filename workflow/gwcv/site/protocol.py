"""What a study needs of any model. Nothing above this package knows what kind of model it has."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol, Self

import numpy as np

from gwcv.aquifer.properties import Properties
from gwcv.aquifer.timing import TIME_TOLERANCE, Period, first_reaching, period_ends
from gwcv.candidates.blocks import Candidate
from gwcv.candidates.inputs import Input
from gwcv.candidates.rungs import Rung
from gwcv.errors import InputError, RunError
from gwcv.monitoring.ledger import LeftOut
from gwcv.monitoring.samples import Samples
from gwcv.monitoring.sheets import well_key
from gwcv.monitoring.units import ModelUnits
from gwcv.monitoring.wells import Wells
from gwcv.noise.residuals import Noise, Observed
from gwcv.sentences import some_of
from gwcv.simulators.probes import Probes
from gwcv.simulators.protocol import TRIES, NotCovered, Simulator, needed_run
from gwcv.site.map import SiteMap
from gwcv.study.calendar import Calendar
from gwcv.study.choices import SimulatorName, simulator_in_words
from gwcv.study.schema import Study
from gwcv.study.variables import Term, Variable, spoken

# The largest gap between two simulators in each variable, or else why the second failed.
Discrepancy = dict[str, float] | str | None
# Sums of the same steps in another order differ by less than this share.
_ROUNDING = 1e-9


def among_times(wanted: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Mark the wanted times that are among these, but for rounding."""
    return np.isclose(times[first_reaching(times, wanted)], wanted, rtol=_ROUNDING, atol=0)


def matched_times(*lists: Sequence[float] | np.ndarray) -> np.ndarray:
    """Join lists of times, giving those that differ only by rounding the value that comes first."""
    times = np.concatenate(lists)
    ordered = np.unique(times)
    groups = np.cumsum(np.diff(ordered, prepend=-np.inf) > _ROUNDING * ordered) - 1
    group = groups[np.searchsorted(ordered, times)]
    return np.asarray(times[np.unique(group, return_index=True)[1]][group])


class Site(Protocol):
    """A model with its samples and its ladder. This is all that choosing a candidate needs."""

    @property
    def observed(self) -> Observed: ...

    @property
    def rungs(self) -> tuple[Rung, ...]:
        """The ladder. A candidate's rungs stand together, from the stiffest to the loosest."""

    def simulator_of(self, candidate: Candidate) -> Simulator:
        """Return the simulator whose rows are the samples, and that takes this candidate."""


@dataclass(frozen=True)
class Scenario(ABC):
    """One future that a site forecasts. The base forecast is the scenario with a blank name.

    The probes are each well's curve, after the samples if this is the base forecast. `base_rows`
    has the base forecast's row for each probe, or -1 where that has ended.
    """

    name: str
    periods: tuple[Period, ...]
    probes: Probes
    base_rows: np.ndarray

    @abstractmethod
    def watching(self, probes: Probes) -> Simulator:
        """Return a simulator of these probes, which takes the properties that were fitted."""

    @abstractmethod
    def export(self, folder: Path, fitted: Properties) -> None:
        """Write the model's input into a folder, with these properties."""

    def carried(self, fitted: Properties) -> Properties:
        """Return the scenario's own properties, given those that were fitted."""
        return fitted

    @property
    def unseen_stresses(self) -> list[str]:
        """The ways in which its stresses leave the range of the record, in words."""
        return []

    @property
    def can_cross_check(self) -> bool:
        """Whether a more trusted simulator can check this one's runs."""
        return False

    @cached_property
    def simulator(self) -> Simulator:
        return self.watching(self.probes)

    @property
    def periods_run(self) -> tuple[Period, ...]:
        """The periods up to the last time that is forecast. The deck may go on beyond them."""
        last = first_reaching(period_ends(self.periods), self.probes.time.max())
        return self.periods[: int(last) + 1]

    def change(self, values: np.ndarray, base: np.ndarray) -> np.ndarray:
        """Subtract the base forecast's values from this scenario's. Rows are on the last axis."""
        return np.where(self.base_rows >= 0, values - base[..., self.base_rows], np.nan)

    def holds_after(self, end: float, variable: Variable) -> bool:
        """Tell whether the value at `end` stands for all later times, as a steady head does."""
        last = self.periods[int(first_reaching(period_ends(self.periods), end))]
        return last.steady and not variable.solute


@dataclass(frozen=True)
class ForwardModel:
    """What another process needs to simulate the samples, beside their probes and the model.

    `scenario_files` holds the name files of each scenario.
    """

    simulator: SimulatorName
    name_files: tuple[str, ...]
    time_limit: float | None
    increment: float
    scenario_files: tuple[tuple[str, ...], ...] = ()


@dataclass(frozen=True)
class NamedObservations:
    """What a site whose observations come with `names` knows of them, with an entry for each probe.

    A probe that `has_time` false stands at time zero. The `leading` names are the forecasts that
    matter most. `are_placed` says whether every sample has a place.
    """

    names: np.ndarray
    has_time: np.ndarray
    are_placed: bool
    leading: list[str]


@dataclass(frozen=True)
class StudySite(ABC):
    """A `Site` that a study file describes, which also has wells, forecasts and perhaps a map.

    `sample_probes` hold the samples alone, so that no forecast setting can change a fit. `futures`
    holds the base forecast and then the scenarios. `reported` names the forecast's variables.
    `truth` holds the noise-free value of each base probe where that is known, and otherwise NaN.
    `left_out` says which rows of the user's tables were not used.
    """

    study: Study
    calendar: Calendar
    model_units: ModelUnits
    wells: Wells
    samples: Samples
    sample_probes: Probes
    futures: Sequence[Scenario]
    reported: list[Variable]
    reported_times: np.ndarray
    truth: np.ndarray
    left_out: list[LeftOut]
    map: SiteMap | None

    @property
    @abstractmethod
    def rungs(self) -> tuple[Rung, ...]: ...

    @property
    def named(self) -> NamedObservations | None:
        """The observations' own names, which a PEST setup has and a deck does not."""
        return None

    def tried_out(self) -> Self:
        """Return the site as it stands after any runs that it needs to learn about its model."""
        return self

    @property
    def has_coarse_output(self) -> bool:
        """Whether the model's values are known to be rounded too far for small differences."""
        return False

    def hand_over(self, folder: Path, fitted: Properties, members: Sequence[Properties]) -> bool:
        """Write the site's own PEST folder with these models, and tell whether it has one."""
        return False

    @property
    def widest_rung(self) -> Rung | None:
        """The rung in which everything uncertain is free, if the site has one of its own."""
        return None

    @property
    def has_penalties(self) -> bool:
        """Whether the rungs' priors are given as penalties, as least squares needs them."""
        return True

    @property
    def noise_guesses(self) -> Mapping[str, Noise]:
        """What the site knows of the size of each variable's noise, without its samples' values."""
        return {}

    @property
    def inputs(self) -> Sequence[Input]:
        """The model's uncertain inputs other than K, whether or not they are calibrated."""
        return ()

    def held_inputs(self, candidate: Candidate) -> Sequence[Input]:
        """Return the uncertain inputs that a candidate leaves as the model has them."""
        return ()

    def with_candidates(self, names: Collection[str]) -> Self:
        """Return the site with only these of its default candidates, if it has any."""
        return self

    @abstractmethod
    def choose_simulator(self) -> tuple[SimulatorName, str]:
        """Return the simulator's name and the reason for it. Raises InputError if none runs."""

    def sampled(self) -> Self:
        """Return the site with a value for every sample, even if a known truth must be run."""
        return self

    def description(self) -> Mapping[str, list[str]]:
        """Say what was understood of the model, as lines under the headings of `gwcv check`."""
        return {}

    def cautions(self) -> dict[str, str]:
        """Return what the headline must say of the model itself, by key."""
        return {}

    def programs(self, cross_checked: bool) -> list[str]:
        """Name the outside programs that made the results, or that checked them."""
        return []

    def model_files(self) -> Iterator[tuple[str, str, bytes]]:
        """Yield the role, name and content of each file of the model, for the results' record."""
        return iter(())

    def check_start(
        self, properties: Properties, values: np.ndarray, tries: int = TRIES
    ) -> Discrepancy:
        """Compare these simulated samples with a more trusted simulator's, if there is one."""
        return None

    def check_forecast(
        self, properties: Properties, scenario: str = "", tries: int = TRIES
    ) -> Discrepancy:
        """Compare the base forecast, or a scenario's, with that of any more trusted simulator."""
        return None

    def forward_model(self, on_programs: bool = False) -> ForwardModel:
        """Describe the model for PEST++, as the study runs it or else on the real programs."""
        raise InputError("PEST++ cannot run this kind of model. Use --calibrator builtin.")

    @cached_property
    def simulator(self) -> Simulator:
        return self.base.watching(self.sample_probes)

    def simulator_of(self, candidate: Candidate) -> Simulator:
        return self.simulator

    def first_run(
        self,
        properties: Properties,
        simulator: Simulator | None = None,
        rows: np.ndarray | None = None,
        tries: int = TRIES,
    ) -> np.ndarray:
        """Make a run without which the study cannot begin, and explain any failure.

        By default it is a run of the site's own simulator, to every sample.
        """
        rows = self.sample_rows if rows is None else rows
        try:
            return needed_run(simulator or self.simulator, properties, rows, tries)
        except NotCovered as refusal:
            name = simulator_in_words(self.choose_simulator()[0]).capitalize()
            raise InputError(
                f"{name} cannot run this deck: {refusal}. Use the real programs: "
                "run `gwcv programs --install`, and use --simulator modflow."
            ) from None
        except RunError as failure:
            raise RunError(f"The model does not run at its starting values: {failure}.") from None

    @cached_property
    def observed(self) -> Observed:
        """The samples as the fits see them.

        Where the noise is estimated, a concentration of zero stands for zero or less. Noise about
        a clean well is otherwise all positive, and passes for an early arrival.
        """
        samples, floor = self.samples, None
        solutes = [own for own in self.sampled_variables if own.dimension == "concentration"]
        estimated = [solute for solute in solutes if self.study.errors.of(solute) is None]
        censored = samples.censored | (np.isin(samples.variable, estimated) & (samples.value == 0))
        # Only sampled places are numbered, so that a new forecast point undoes no cached fit.
        sites = np.unique(self.wells.sites[samples.well], return_inverse=True)[1]
        if self.map:
            bottoms = self.map.grid.bottom.flat[self.wells.lowest_cells[samples.well]]
            floor = np.where(samples.variable == "head", bottoms, np.nan)
        values = samples.variable, samples.value, censored
        return Observed(*values, sites, samples.error, floor, samples.time)

    @property
    def base(self) -> Scenario:
        return self.futures[0]

    @property
    def scenarios(self) -> Sequence[Scenario]:
        return self.futures[1:]

    @property
    def probes(self) -> Probes:
        return self.base.probes

    @property
    def starting_properties(self) -> Properties:
        candidate = self.rungs[0].candidate
        return candidate.properties(candidate.start)

    @property
    def sample_rows(self) -> np.ndarray:
        return np.arange(len(self.samples))

    @property
    def sampled_variables(self) -> list[Variable]:
        return [self.study.variables[name] for name in np.unique(self.samples.variable)]

    @property
    def units(self) -> dict[str, str]:
        return {name: self.model_units.of(own) for name, own in self.study.variables.items()}

    @property
    def terms(self) -> dict[str, Term]:
        """The name and the unit by which the user knows each variable, for sentences."""
        return {name: Term(spoken(name), unit) for name, unit in self.units.items()}

    def leading_wells(self) -> list[str]:
        """Return the wells that [report] names, as the tables spell them."""
        forecast = np.unique(self.probes.well[np.isin(self.probes.variable, self.reported)])
        known = {well_key(name): name for name in self.wells.names[forecast].tolist()}
        for name in (name for name in self.study.report.wells if well_key(name) not in known):
            raise InputError(
                f'report.wells names "{name}", which has no forecast. Choose from '
                f"{some_of(list(known.values()), 10)}."
            )
        return list(dict.fromkeys(known[well_key(name)] for name in self.study.report.wells))

    @cached_property
    def has_transport(self) -> bool:
        return any(self.study.variables[name].solute for name in np.unique(self.probes.variable))

    def is_ahead(self, probes: Probes) -> np.ndarray:
        """Mark the forecast's variables after the last sample, or else at the last time."""
        curve = np.isin(probes.variable, self.reported)
        curve[: probes.required] = False
        later = probes.time > self.samples.time.max() * (1 + TIME_TOLERANCE)
        return curve & (later | (probes.time == probes.time[curve].max()))

    def is_forecast(self, probes: Probes) -> np.ndarray:
        """Mark the probes that are ahead, and at the times that the study asks for."""
        return self.is_ahead(probes) & np.isin(probes.time, self.reported_times)
