"""The site whose model is a PEST setup. Its variables are the observation groups."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from gwcv.aquifer.properties import Properties
from gwcv.candidates.blocks import Candidate
from gwcv.candidates.inputs import Input
from gwcv.candidates.rungs import Rung
from gwcv.noise.residuals import Noise, Observed
from gwcv.sentences import joined, some_of
from gwcv.simulators.pest.running import SetupRunner
from gwcv.simulators.pest.simulator import SetupSimulator
from gwcv.simulators.probes import Probes
from gwcv.site.pest.control import Control
from gwcv.site.pest.equations import BOUND_PREFIXES
from gwcv.site.pest.ladder import SetupLadder
from gwcv.site.pest.prior_files import prior_files
from gwcv.site.pest.trial import fewest_digits
from gwcv.site.protocol import NamedObservations, Scenario, StudySite
from gwcv.study.choices import SimulatorName

# A finite difference must stand clear of the rounding in an output with so many digits.
_COARSE = 5
_INCREMENTS = {_COARSE: 0.25, 6: 0.1, 7: 0.025}
_FEW_MEMBERS = 100
_HANDOVER = """This is the PEST setup as gwcv ran it, with what gwcv found.

{case}        The control file, starting from the chosen candidate's calibrated values.
gwcv_members.csv  If present, the models behind the bands. PESTPP-IES takes it as ++ies_par_en.

The weights are the original ones. gwcv fitted under the noise in ../../noise.csv.
"""


@dataclass(frozen=True)
class SetupScenario(Scenario):
    """A setup's one future. Its probes are the observations at these `places` in the setup."""

    runs: SetupSimulator
    runner: SetupRunner
    places: np.ndarray

    def watching(self, probes: Probes) -> SetupSimulator:
        # The only other probes are the samples, which come first.
        return self.runs.watching(self.places[: len(probes)])

    def export(self, folder: Path, fitted: Properties) -> None:
        self.runner.files.write(folder)
        self.runner.write_inputs(folder, fitted)


@dataclass(frozen=True)
class PestSite(StudySite):
    """This site is a PEST setup. `table` describes the observation of each probe.

    `notes` say how the setup was read. Once it is tried out, the `digits` of its output are known.
    """

    futures: Sequence[SetupScenario]
    control: Control
    table: pd.DataFrame
    ladder: SetupLadder
    notes: list[str]
    digits: int | None = None

    @property
    def rungs(self) -> tuple[Rung, ...]:
        return self.ladder.rungs

    @property
    def widest_rung(self) -> Rung:
        return self.ladder.widest

    @property
    def has_penalties(self) -> bool:
        return self.ladder.has_penalties

    def held_inputs(self, candidate: Candidate) -> Sequence[Input]:
        return self.ladder.held_inputs(candidate)

    def with_candidates(self, names: Collection[str]) -> Self:
        ladder = copy(self.ladder)
        ladder.rungs = tuple(rung for rung in self.rungs if rung.candidate.name in names)
        return replace(self, ladder=ladder)

    def tried_out(self) -> Self:
        digits, runs = fewest_digits(self), copy(self.futures[0].runs)
        runs.increment = max(runs.increment, _INCREMENTS.get(max(digits, _COARSE), 0))
        return replace(self, futures=[replace(self.futures[0], runs=runs)], digits=digits)

    @property
    def has_coarse_output(self) -> bool:
        return self.digits is not None and self.digits <= _COARSE

    def choose_simulator(self) -> tuple[SimulatorName, str]:
        return "modflow", f"the model is the PEST setup {self.control.path.name}"

    @property
    def _weighted(self) -> pd.DataFrame:
        return self.table[: len(self.samples)]

    @cached_property
    def observed(self) -> Observed:
        samples, table = self.samples, self._weighted
        scale = table.groupby("obgnme").weight.transform("median") / table.weight
        is_floor = table.obgnme.str.startswith(BOUND_PREFIXES[True]).to_numpy()
        sites = np.unique(self.wells.sites[samples.well], return_inverse=True)[1]
        values = samples.variable, samples.value, samples.censored
        return Observed(
            *values, sites, samples.error, None, samples.time, scale.to_numpy(), is_floor
        )

    @property
    def noise_guesses(self) -> Mapping[str, Noise]:
        weights = self._weighted.groupby("obgnme").weight.median()
        return {str(group): Noise(1 / weight) for group, weight in weights.items()}

    @cached_property
    def named(self) -> NamedObservations:
        table, leading = self.table, self.table[len(self.samples) :].query("lead >= 0")
        return NamedObservations(
            np.array(table.index, str),
            table.time.notna().to_numpy(),
            bool(self._weighted.x.notna().all()),
            leading.sort_values("lead").index.tolist(),
        )

    def is_forecast(self, probes: Probes) -> np.ndarray:
        """Mark the zero-weight observations and the named forecasts, or else all observations."""
        is_curve = np.arange(len(probes)) >= probes.required
        wanted = is_curve & ((self.table.weight == 0) | (self.table.lead >= 0)).to_numpy()
        return wanted if wanted.any() else is_curve

    def is_ahead(self, probes: Probes) -> np.ndarray:
        """Mark the forecasts after the last sample, or all of a series that has none such."""
        wanted = self.is_forecast(probes)
        later = pd.Series(wanted & (probes.time > self.samples.time.max()))
        has_later = later.groupby([probes.variable, probes.well]).transform("any")
        return wanted & (later | ~has_later).to_numpy()

    def description(self) -> Mapping[str, list[str]]:
        control, prior, kinds = self.control, self.ladder.prior, self.control.parameters.partrans
        runner = self.futures[0].runner
        counts = [f"{count:,} {kind}" for kind, count in kinds.value_counts().items()]
        size = sum(map(len, files := runner.files.contents.values()))
        model = [
            f"the PEST setup {control.path}",
            *(f"each run executes: {command}" for command in runner.commands),
            f"in a copy of its folder: {len(files):,} files, {size / 1e6:,.1f} MB",
            f"{len(control.inputs):,} templates and {len(control.outputs):,} instruction files",
            f"{len(kinds):,} parameters: {joined(counts)}",
            f"the prior is {prior.source}",
        ]
        for own in prior.equations:
            how = "shape the prior as regularisation" if own.is_relative else "narrow the prior"
            model.append(f"{len(own.target):,} equations of prior information {how}")
        forecasts = f"{(control.observations.weight == 0).sum():,} observations have no weight"
        if leading := self.named.leading:
            forecasts += f", and the report leads with {some_of(leading)}"
        return {
            "Model": model,
            "Samples": [*self.notes, forecasts],
            "Cautions": list(self.cautions().values()),
        }

    def cautions(self) -> dict[str, str]:
        found, is_open = {}, self.ladder.prior.is_open
        if groups := [own.name for own in self.ladder.groups if is_open[own.places].any()]:
            found["open_bounds"] = (
                f"The bounds in {some_of(groups)} are too wide to serve as a prior. One standard "
                "deviation was taken as a factor of 10, or as the initial value if not log. Give "
                "realistic bounds or ++parcov, since the bands depend on this."
            )
        if unused := self.control.unused_options:
            found["unused_options"] = (
                f"gwcv does not use {joined(unused)}. It estimates the noise itself, starts from "
                "the prior, and has its own localisation."
            )
        if (draws := self.ladder.prior.members) is not None and len(draws) < _FEW_MEMBERS:
            found["few_members"] = (
                f"The prior ensemble has only {len(draws)} members, so the bands are inexact. Draw "
                "more, or name a covariance in ++parcov instead."
            )
        if not (self.control.observations.weight == 0).any():
            found["no_forecasts"] = (
                "Every observation has weight, so the forecast holds only their fitted values. Add "
                "what you want to predict as observations of zero weight."
            )
        return found

    def model_files(self) -> Iterator[tuple[str, str, bytes]]:
        for name, content in self.futures[0].runner.files.contents.items():
            yield "setup", name, content
        for path in prior_files(self.control):
            yield "prior", path.name, path.read_bytes()

    def hand_over(self, folder: Path, fitted: Properties, members: Sequence[Properties]) -> bool:
        control, parameters = self.control, self.futures[0].runner.parameters
        self.base.export(folder, fitted)
        for path in prior_files(control):
            if (home := control.path.parent) in path.parents and ".." not in path.relative_to(
                home
            ).parts:
                (folder / path.relative_to(home)).write_bytes(path.read_bytes())
        control.write(folder / "gwcv_calibrated.pst", parameters.values(fitted))
        (folder / "gwcv_README.txt").write_text(_HANDOVER.format(case="gwcv_calibrated.pst"))
        if members:
            table = pd.DataFrame(map(parameters.values, members), columns=parameters.names)
            table.to_csv(folder / "gwcv_members.csv", index_label="real_name", float_format="%.8g")
        return True
