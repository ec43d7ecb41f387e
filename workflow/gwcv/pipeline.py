"""Carry a study from its settings to the results folder."""

from pathlib import Path

from threadpoolctl import threadpool_limits

from gwcv.calibrators.protocol import Calibrator
from gwcv.comparison.fits import Fitter, fit_all
from gwcv.comparison.plan import Plan, make_contest, make_plan
from gwcv.comparison.scores import compare
from gwcv.errors import ExtrasFailed, InputError, RunError
from gwcv.execution.records import fingerprint
from gwcv.execution.runtime import Progress, Runtime
from gwcv.footprint import Footprint
from gwcv.forecast.checks import make_checks
from gwcv.forecast.fields import map_times
from gwcv.forecast.forecasts import make_forecasts
from gwcv.forecast.uncertainty.assessment import assess
from gwcv.forecast.uncertainty.mcmc import require_emcee
from gwcv.results.columns import at_probes
from gwcv.results.finished import FinishedStudy
from gwcv.results.folder import ResultsFolder, finish_swap
from gwcv.results.summary import read_summary
from gwcv.results.swap import SetAside
from gwcv.results.writing import write_results
from gwcv.site.protocol import StudySite
from gwcv.site.reading import read_site
from gwcv.site.starting import check_signs, dry_samples, wetter_factor
from gwcv.spreadsheet import write_table
from gwcv.study.schema import Calibration, Study

# They are made from the results, so they must not outlast them.
_EXTRAS = ("report", "handover")


def run_study(
    study: Study, out: Path, calibration: Calibration, runtime: Runtime, report: bool = True
) -> None:
    """Run a study into a folder. Without `report`, what only the report needs is skipped too."""
    runtime.progress.stage("Reading")
    folder = ResultsFolder(out, ["results", *(_EXTRAS if report else ())], runtime.progress.notify)
    site, plan, calibrator = prepare(study, calibration, runtime)
    map_times(site)
    if study.uncertainty.method == "mcmc":
        require_emcee()
    runtime.jobs_at_once = Footprint(site, plan, calibrator, runtime).fits_at_once()
    # The jobs share out the cores, so BLAS's own threads would be more than were allowed.
    with folder.claimed(), threadpool_limits(1):
        _deliver(carry_out(site, plan, calibrator, runtime, folder, report), folder, report)


def prepare(
    study: Study, calibration: Calibration, runtime: Runtime
) -> tuple[StudySite, Plan, Calibrator]:
    """Read and check everything that a study needs, without running a model."""
    site = read_site(study, runtime, calibration)
    plan = make_plan(site)
    site.choose_simulator()
    # Each calibrator is slow to import, and a study uses only one.
    if calibration.calibrator == "pestpp":
        from gwcv.calibrators.pest.glm import PestCalibrator

        return site, plan, PestCalibrator(site)
    from gwcv.calibrators.least_squares import BuiltinCalibrator

    return site, plan, BuiltinCalibrator()


def carry_out(
    site: StudySite,
    plan: Plan,
    calibrator: Calibrator,
    runtime: Runtime,
    folder: ResultsFolder,
    report: bool,
) -> FinishedStudy:
    """Make every model run of a study: the fits, the forecasts and the bands."""
    runtime.progress.stage("Running the starting model")
    site = site.sampled()
    starting = site.first_run(site.starting_properties)
    check_signs(site, starting)
    at_start = site.check_start(site.starting_properties, starting) if report else None
    fitter = Fitter(make_contest(site, plan, wetter_factor(site, starting)), calibrator, runtime)
    comparison = compare(fitter.contest, fit_all(fitter), starting)
    forecasts = make_forecasts(site, comparison, runtime, report)
    assessment = assess(site, comparison, forecasts, fitter, plan.hold_out, report)
    runtime.progress.stage("Writing")
    at_end = {
        future.name: site.check_forecast(comparison.final.properties, future.name)
        for future in (site.futures if report else ())
    }
    uses = 0
    if len(rows := plan.hold_out):
        held = site.wells.names[site.samples.well[rows]], site.samples.time[rows]
        uses = folder.count_use(fingerprint(held), fingerprint(forecasts.base.reported[rows]))
    return FinishedStudy(
        site,
        plan,
        comparison,
        forecasts,
        assessment,
        make_checks(site, comparison, forecasts),
        calibrator,
        {"first_run": at_start, "chosen_model": at_end.pop("", None)},
        at_end,
        uses,
    )


def _deliver(finished: FinishedStudy, folder: ResultsFolder, with_extras: bool) -> None:
    """Put the results in place before anything else is tried, so no later failure loses them."""
    try:
        with folder.replacing("results", outdated=_EXTRAS) as stage:
            write_results(stage, finished)
    except SetAside as refusal:
        aside = ResultsFolder(refusal.folder)
        with aside.claimed():
            failures = _add_extras(finished, aside) if with_extras else []
        raise RunError(" ".join([str(refusal), *failures])) from None
    if with_extras and (failures := _add_extras(finished, folder)):
        raise ExtrasFailed(" ".join([f"The results are complete, in {folder.path}.", *failures]))


def _add_extras(finished: FinishedStudy, folder: ResultsFolder) -> list[str]:
    """Write the report and the hand-over. For each that fails, say why and how to go on."""
    failures = []
    try:
        _draw_report(folder)
    except Exception as error:
        failures.append(
            f"The report could not be drawn ({_cause(error)}). To try again, run "
            f'`gwcv report "{folder.path}"`.'
        )
    try:
        from gwcv.results.handover import write_handover

        with folder.replacing("handover") as stage:
            write_handover(stage / "handover", finished)
    except Exception as error:
        failures.append(
            f"The hand-over could not be written ({_cause(error)}). To try again, run the study "
            "again into the same folder."
        )
    return failures


def _cause(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "memory ran out"
    plain = isinstance(error, InputError | RunError | OSError)
    return str(error).rstrip(".") if plain else f"{type(error).__name__}: {error}"


def _draw_report(folder: ResultsFolder, everything: bool = False) -> None:
    from gwcv.report.page import write_report

    with folder.replacing("report") as stage:
        write_report(folder.path, stage, everything)


def simulate_study(study: Study, out: Path, simulator: str | None, runtime: Runtime) -> str:
    """Run the model as it stands, to every sample. Returns a sentence on any that are dry."""
    folder = ResultsFolder(out, ["simulated"], runtime.progress.notify)
    site = read_site(study, runtime, study.calibration.overridden(simulator, "builtin"))
    site.choose_simulator()
    with folder.claimed(), folder.replacing("simulated") as stage:
        values = site.first_run({})
        write_table(stage / "simulated.csv", at_probes(site, site.sample_rows, values))
    return dry_samples(site, values)


def redraw_report(out: Path, progress: Progress, everything: bool = False) -> None:
    finish_swap(out, progress.notify)
    read_summary(out)
    folder = ResultsFolder(out, ["report"], progress.notify)
    with folder.claimed():
        try:
            _draw_report(folder, everything)
        except (InputError, RunError, OSError, MemoryError):
            raise
        except Exception as error:
            raise RunError(
                f"The report could not be drawn ({_cause(error)}). The results in {folder.path} "
                "are unchanged. If you edited them, run the study again."
            ) from error
        if edited := [name for name in folder.edited("results") if "/" not in name]:
            progress.notify(
                f"The report was drawn from files that were edited after the run: "
                f"{', '.join(edited)}. Run the study again for a report of gwcv's own results."
            )
