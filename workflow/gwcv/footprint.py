"""The memory that a study needs, worked out from the sizes of its arrays before any fit is made."""

from gwcv.aquifer.quantities import concentrations
from gwcv.calibrators.ensemble.smoother import EnsembleCalibrator
from gwcv.calibrators.protocol import Calibrator
from gwcv.candidates.rungs import Rung
from gwcv.comparison.plan import Plan, make_contest
from gwcv.errors import InputError
from gwcv.execution.memory import memory_in_use, tightest_allowance
from gwcv.execution.runtime import Runtime
from gwcv.site.protocol import StudySite

_BYTES_A_NUMBER = 8
# The compiled code, the drawing and GIS libraries, and the report's figures, in bytes.
_LIBRARIES = 170e6
# The rest are counts of arrays, checked against the peaks in docs/long-studies.md.
# Square arrays, parameters by parameters, in a fit's step: how many it must hold, and does hold.
_LEAST_SQUARES, _SQUARES = 3, 12
# Numbers for each cell in a run of the built-in simulator, and for each cell and direction.
_FLOW_RUN, _TRANSPORT_RUN = 250, 400
_FLOW_SLOPES, _TRANSPORT_SLOPES = 16, 60
# Numbers for each sample and direction while slopes are read off, and for each value written.
_SAMPLING, _WRITING = 5, 60
# Arrays, members by parameters or by samples, in a step of an ensemble.
_ENSEMBLE_COPIES = 8


def bytes_in_words(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 0.995e9 else f"{round(size / 1e6, -1):.0f} MB"


class Footprint:
    """An estimate of the memory of gwcv's own process, without the programs that it starts."""

    def __init__(
        self, site: StudySite, plan: Plan, calibrator: Calibrator, runtime: Runtime
    ) -> None:
        self.site, self.calibrator, self.runtime = site, calibrator, runtime
        self._cells = site.map.grid.size if site.map else 0
        self._largest = max(site.rungs, key=lambda rung: rung.candidate.size)
        self._training_sizes = [len(fold.train) for fold in make_contest(site, plan).training_sets]
        # Each finished fit keeps J'J until the study ends, and an ensemble keeps its prior runs.
        self._kept = len(self._training_sizes) * sum(rung.candidate.size**2 for rung in site.rungs)
        self._members = calibrator.size.members if isinstance(calibrator, EnsembleCalibrator) else 0
        if self._members:
            self._kept = self._members * sum(
                r.candidate.size + len(site.samples) for r in site.rungs
            )

    def fits_at_once(self) -> int:
        """Return one fit for each core, or fewer where memory would not hold that many.

        Raises InputError if the study cannot fit even with one at a time.
        """
        allowance, jobs = tightest_allowance(), self.runtime.threads
        least = self._least() + (_LIBRARIES if allowance.on_addresses else 0)
        if least > allowance.room:
            largest = self._largest.candidate
            raise InputError(
                f"The study needs up to about {bytes_in_words(allowance.used + self._growth(1))} "
                f"of memory, and at least {bytes_in_words(allowance.used + least)} even with one "
                f"fit at a time, but {allowance.source} {bytes_in_words(allowance.limit)}. The "
                f'largest candidate, "{largest.name}", has {largest.size:,} parameters for '
                f"{max(self._training_sizes):,} samples and {self._cells:,} cells. "
                "Give it fewer pilot points or zones, use fewer samples, or run with more memory."
            )
        at_once = next((n for n in range(jobs, 1, -1) if self._fitting(n) <= allowance.room), 1)
        notify = self.runtime.progress.notify
        if (growth := self._growth(at_once)) > allowance.room:
            notify(
                f"Memory may run out: the study may need {bytes_in_words(allowance.used + growth)} "
                f"with fits run {at_once} at a time, and {allowance.source} "
                f"{bytes_in_words(allowance.limit)}."
            )
        elif at_once < jobs:
            notify(f"To stay within memory, fits will run {at_once} at a time.")
        return at_once

    def peak(self, fits_at_once: int) -> float:
        """Return the likely peak in bytes, should the largest candidate be chosen."""
        return memory_in_use() + self._growth(fits_at_once)

    def _growth(self, fits_at_once: int) -> float:
        return max(self._fitting(fits_at_once), self._forecasting())

    @property
    def _fits_elsewhere(self) -> bool:
        return bool(self.runtime.cluster) and self.site.simulator.has_sensitivities

    def _least(self) -> int:
        """Count the bytes that are certain to be held together, so that no refusal is needless."""
        if self._members:
            return (
                _BYTES_A_NUMBER
                * self._members
                * (self._largest.candidate.size + len(self.site.probes))
            )
        size = self._largest.candidate.size
        held = max(self._training_sizes) * size
        if not self.calibrator.programs:
            # Each cell's directions are let go before the step, and fill at least a page.
            site_map = self.site.map if self.site.simulator.has_sensitivities else None
            cells = int(site_map.grid.active.sum()) if site_map else 0
            held += max(_LEAST_SQUARES * size**2, cells * min(size, 512))
        return _BYTES_A_NUMBER * max(self._kept, 0 if self._fits_elsewhere else held)

    def _fitting(self, at_once: int) -> float:
        # The rungs of one candidate are fitted in turn, and the largest fits start first.
        rungs = {rung.candidate.name: rung for rung in self.site.rungs}.values()
        fits = [self._one_fit(rung, rows) for rung in rungs for rows in self._training_sizes]
        held = 0 if self._fits_elsewhere else sum(sorted(fits)[-at_once:])
        return _LIBRARIES + _BYTES_A_NUMBER * (self._kept + held)

    def _one_fit(self, rung: Rung, rows: int) -> float:
        size, penalties = rung.candidate.size, len(rung.prior) + len(rung.regularisation)
        if self._members:
            of_prior = (size + penalties) * size * (rung.draws is None)
            return _ENSEMBLE_COPIES * self._members * (size + rows) + 2 * of_prior
        # Beside the real programs' Jacobian, a guide holds its own and a correction.
        jacobians = 1 if self.site.simulator.has_sensitivities else 3
        step = (_SQUARES * size + 3 * penalties) * size
        return jacobians * rows * size + step + self._slopes(rung, rows)

    def _slopes(self, rung: Rung, rows: int, extra: int = 0) -> float:
        """Count the numbers held while a Jacobian with `extra` further columns is found."""
        # The compiled code is slow to load.
        from gwcv.simulators.builtin.simulator import directions_a_pass

        cells, size = self._cells, rung.candidate.size + extra
        lanes = min(size, directions_a_pass(cells or 1, rows))
        run, slopes = _FLOW_RUN, _FLOW_SLOPES
        if concentrations(self.site.probes.quantities):
            run, slopes = _TRANSPORT_RUN, _TRANSPORT_SLOPES
        directions = size * sum(len(block.base) for block in rung.candidate.blocks)
        return directions + cells * (run + slopes * lanes) + _SAMPLING * rows * lanes

    def _forecasting(self) -> float:
        site, rung = self.site, self._largest
        size, penalties = rung.candidate.size, len(rung.prior) + len(rung.regularisation)
        values = sum(len(future.probes) for future in site.futures)
        held: float = _WRITING * values + 8 * size**2
        if self._members:
            models = sum(len(block.base) for block in rung.candidate.blocks)
            held = _WRITING * values + self._members * (models + 3 * (values + 2 * self._cells))
        elif site.study.uncertainty.method != "none":
            # The bands hold the slopes of the forecast, the samples, a fold and a map.
            rows = values + 1.3 * max(self._training_sizes) + 2 * self._cells
            held += rows * size + 6 * (penalties + size) * size
            held += self._slopes(rung, len(site.probes), extra=16)
        return _LIBRARIES + _BYTES_A_NUMBER * (self._kept + held)
