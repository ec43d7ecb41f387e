"""The simulator and calibrator that a study runs on, and their check against the real programs."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gwcv.aquifer.properties import Properties
from gwcv.calibrators.protocol import Calibrator
from gwcv.errors import InputError, RunError
from gwcv.execution.graph import Progress, available_cores
from gwcv.simulators.choosing import choose_simulator, programs_installed
from gwcv.simulators.nearest.simulator import GuidedSimulator
from gwcv.simulators.probes import Probes
from gwcv.simulators.programs.simulator import ProgramSimulator
from gwcv.simulators.programs.workplace import Workplace
from gwcv.simulators.protocol import AquiferSimulator, NotCovered, Simulator, needed_run
from gwcv.site.modflow.reading import Site
from gwcv.site.modflow.scenarios import Scenario
from gwcv.site.modflow.transfer import ScenarioSimulator
from gwcv.study.schema import Calibration
from gwcv.study.tables import validated

if TYPE_CHECKING:
    from gwcv.execution.cluster import Cluster
    from gwcv.simulators.builtin.simulator import BuiltinSimulator


@dataclass(frozen=True)
class Options:
    """How to carry a study out. None leaves a choice to the study file."""

    simulator: str | None = None
    calibrator: str | None = None
    jobs: int = field(default_factory=available_cores)
    report: bool = True
    progress: Progress = field(default_factory=Progress)
    resume: bool = True
    cluster: "Cluster | None" = None


class Engine:
    """`simulator` reports the samples, `forecaster` all the site's probes, and `futures` those of
    each scenario. Nothing is written to `folder` until a model is run.
    """

    def __init__(self, site: Site, options: Options, folder: Path | None = None) -> None:
        self.site = site
        self.cache = folder / "cache" if folder and options.resume else None
        for key in ("simulator", "calibrator"):
            if asked := getattr(options, key):
                validated(Calibration, {key: asked}, Path(), "options")
        settings = site.study.calibration
        self._asked = options.simulator or settings.simulator
        self._under_pest = (options.calibrator or settings.calibrator) == "pestpp"
        self.workplace = Workplace(
            options.jobs,
            site.study.model.time_limit,
            folder and folder / "failed-run",
            self.cache,
            options.progress,
            options.cluster,
        )
        self._builtin: dict[int, BuiltinSimulator] = {}
        self._refusals: set[str] = set()
        name, self._reason = choose_simulator(
            self._asked, site.deck, site.probes.quantities, self._under_pest
        )
        samples = site.sample_probes
        self.programs = ProgramSimulator(site.deck, samples, self.workplace)
        self.forecaster = self.watching(site.probes)
        self.simulator = self.watching(samples)
        self.futures = {s.name: self.watching(s.probes, s) for s in site.scenarios}
        self.calibrator = self._calibrator(name, folder)
        installed = programs_installed(site.deck, site.probes.quantities)
        self.checks_builtin = options.report and name == "builtin" and installed

    @property
    def reason(self) -> str:
        refused = f"; some runs went to the real programs, as {min(self._refusals, default='')}"
        return self._reason + refused * bool(self._refusals)

    def watching(self, probes: Probes, scenario: Scenario | None = None) -> AquiferSimulator:
        """A simulator of these probes, in the base deck or a scenario's."""
        deck, own = (
            (scenario.deck, scenario.probes) if scenario else (self.site.deck, self.site.probes)
        )
        quantities = own.quantities | probes.quantities
        simulator: AquiferSimulator
        simulator = programs = ProgramSimulator(deck, probes, self.workplace)
        if choose_simulator(self._asked, deck, quantities, self._under_pest)[0] == "builtin":
            from gwcv.simulators.backed import BackedSimulator
            from gwcv.simulators.builtin.simulator import BuiltinSimulator

            if id(deck) not in self._builtin:
                self._builtin[id(deck)] = BuiltinSimulator(deck.aquifer, own, self.workplace.cores)
            simulator = builtin = self._builtin[id(deck)].watching(probes)
            if self._asked == "auto" and programs_installed(deck, quantities):
                simulator = BackedSimulator(builtin, programs, self._refusals)
        else:
            return GuidedSimulator(programs, scenario.transfer if scenario else None)
        return ScenarioSimulator(simulator, scenario.transfer) if scenario else simulator

    def first_run(
        self, properties: Properties, rows: np.ndarray, simulator: Simulator | None = None
    ) -> np.ndarray:
        """A run that has to succeed."""
        try:
            return needed_run(simulator or self.simulator, properties, rows)
        except NotCovered as refusal:
            raise InputError(
                f"The built-in simulator cannot run this deck: {refusal}. Use the real programs: "
                "run `gwcv programs --install`, and use --simulator modflow."
            ) from None
        except RunError as failure:
            raise RunError(f"The model does not run at its starting values: {failure}.") from None

    def difference(
        self, builtin: np.ndarray, real: np.ndarray, rows: np.ndarray
    ) -> dict[str, float]:
        """The largest gap in each variable, over the head range or the peak concentration."""
        found = {}
        for variable in np.unique(self.site.probes.variable[rows]).tolist():
            mine = (self.site.probes.variable[rows] == variable) & ~np.isnan(builtin + real)
            if not mine.any():
                continue
            scale = (
                np.ptp(real[mine]) if variable in ("head", "stage") else np.abs(real[mine]).max()
            )
            found[variable] = float(
                np.abs(builtin - real)[mine].max() / (scale or np.abs(real[mine]).max() or 1)
            )
        return found

    def check_start(self, properties: Properties, builtin: np.ndarray) -> dict[str, float] | None:
        rows = self.site.sample_rows
        if not self.checks_builtin:
            return None
        return self.difference(builtin, self.first_run(properties, rows, self.programs), rows)

    def check_chosen(self, properties: Properties) -> dict[str, float] | str | None:
        """The difference over the whole forecast, or why the real programs failed."""
        if not self.checks_builtin:
            return None
        rows = np.arange(len(self.site.probes))
        try:
            programs = ProgramSimulator(self.site.deck, self.site.probes, self.workplace)
            real = needed_run(programs, properties, rows)
        except RunError as failure:
            return str(failure)
        return self.difference(needed_run(self.forecaster, properties, rows), real, rows)

    def _calibrator(self, simulator: str, folder: Path | None) -> Calibrator:
        # Each is slow to import, and a study uses only one.
        if self._under_pest and folder:
            from gwcv.calibrators.pest.glm import PestCalibrator

            return PestCalibrator(
                folder / "pest", self.site.deck, self.programs.probes, self.workplace
            )
        from gwcv.calibrators.builtin import BuiltinCalibrator

        if self.workplace.cluster and simulator == "builtin":
            from gwcv.calibrators.remote import RemoteCalibrator

            return RemoteCalibrator(BuiltinCalibrator(), self.workplace.cluster)
        return BuiltinCalibrator()
