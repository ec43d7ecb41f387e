"""The simulator and calibrator that a study runs on, and their check against the real programs."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from gwcv.calibrators.protocol import Calibrator
from gwcv.decks.deck import Properties
from gwcv.decks.mf2005 import Mf2005Deck
from gwcv.errors import RunError
from gwcv.execution.graph import Progress, available_cores
from gwcv.simulators.choosing import choose_simulator, programs_installed
from gwcv.simulators.programs import ProgramSimulator
from gwcv.simulators.protocol import Simulator, needed_run
from gwcv.site.reading import Site
from gwcv.study.schema import Calibration
from gwcv.study.tables import validated


@dataclass(frozen=True)
class Options:
    """How to carry a study out. None leaves a choice to the study file."""

    simulator: str | None = None
    calibrator: str | None = None
    jobs: int = field(default_factory=available_cores)
    report: bool = True
    progress: Progress = field(default_factory=Progress)
    resume: bool = True


class Engine:
    def __init__(self, site: Site, options: Options, folder: Path | None = None) -> None:
        """Nothing is written to `folder` until a model is run."""
        self.site = site
        self.cache = folder / "cache" if folder and options.resume else None
        for key in ("simulator", "calibrator"):
            if asked := getattr(options, key):
                validated(Calibration, {key: asked}, Path(), "options")
        settings = site.study.calibration
        under_pest = (options.calibrator or settings.calibrator) == "pestpp"
        name, self.reason = choose_simulator(
            options.simulator or settings.simulator, site.deck, site.variables, under_pest
        )
        self.programs = ProgramSimulator(
            site.deck,
            site.probes,
            site.study.model.time_limit,
            options.jobs,
            folder and folder / "failed-run",
            self.cache,
        )
        self.simulator: Simulator = self.programs
        if name == "builtin":
            from gwcv.simulators.builtin.simulator import BuiltinSimulator

            assert isinstance(site.deck, Mf2005Deck)
            self.simulator = BuiltinSimulator(site.deck, site.probes)
        self.calibrator = _calibrator(site, under_pest, folder)
        self.checks_builtin = (
            options.report and name == "builtin" and programs_installed(site.deck, site.variables)
        )

    def first_run(
        self, properties: Properties, rows: np.ndarray, simulator: Simulator | None = None
    ) -> np.ndarray:
        """A run that has to succeed. With the real programs it also sets their time limit."""
        simulator = simulator or self.simulator
        try:
            outcome = needed_run(simulator, properties, rows)
        except RunError as failure:
            raise RunError(f"The model does not run at its starting values: {failure}.") from None
        if simulator is self.programs and self.programs.time_limit is None:
            # Later runs may go on to the end of the forecast.
            longer = self.site.probes.time.max() / max(self.site.probes.time[rows].max(), 1e-300)
            self.programs.time_limit = max(60, 30 * self.programs.seconds * min(longer, 100))
        return outcome

    def difference(
        self, builtin: np.ndarray, real: np.ndarray, rows: np.ndarray
    ) -> dict[str, float]:
        """The largest gap in each variable, over the head range or the peak concentration."""
        found = {}
        for variable in np.unique(self.site.probes.variable[rows]).tolist():
            mine = self.site.probes.variable[rows] == variable
            scale = np.ptp(real[mine]) if variable == "head" else np.abs(real[mine]).max()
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
            real = needed_run(self.programs, properties, rows)
        except RunError as failure:
            return str(failure)
        return self.difference(needed_run(self.simulator, properties, rows), real, rows)


def _calibrator(site: Site, under_pest: bool, folder: Path | None) -> Calibrator:
    # Each is slow to import, and a study uses only one.
    if under_pest and folder:
        from gwcv.calibrators.pestpp import PestCalibrator

        return PestCalibrator(folder / "pest", site.deck, site.probes)
    from gwcv.calibrators.builtin import BuiltinCalibrator

    return BuiltinCalibrator()
