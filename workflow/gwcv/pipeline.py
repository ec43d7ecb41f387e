"""Carry a study from its settings to the results folder."""

from dataclasses import replace
from pathlib import Path

from threadpoolctl import threadpool_limits

from gwcv.budgeting import check_budget, check_least_squares, record_short_fits
from gwcv.calibrators.ensemble.smoother import EnsembleCalibrator
from gwcv.calibrators.protocol import Calibrator
from gwcv.comparison.plan import Plan, make_plan
from gwcv.comparison.scores import compare
from gwcv.ensemble_study import ensemble_work, schedule_fits
from gwcv.errors import ExtrasFailed, InputError, RunError
from gwcv.execution.meter import LimitReached
from gwcv.execution.records import fingerprint
from gwcv.execution.runtime import Progress, Runtime
from gwcv.footprint import Footprint
from gwcv.forecast.blending import Blender
from gwcv.forecast.checks import make_checks
from gwcv.forecast.fields import map_times
from gwcv.forecast.forecasts import make_forecasts, runs_a_forecast, with_maps_and_balances
from gwcv.forecast.run_budget import RunBudget
from gwcv.forecast.uncertainty.assessment import Assessor
from gwcv.forecast.uncertainty.mcmc import require_emcee
from gwcv.results.columns import at_probes
from gwcv.results.finished import FinishedStudy
from gwcv.results.folder import ResultsFolder, finish_swap
from gwcv.results.summary import read_summary
from gwcv.results.swap import SetAside
from gwcv.results.writing import write_results
from gwcv.site.protocol import Scenario, StudySite
from gwcv.site.reading import read_site
from gwcv.site.starting import check_signs, dry_samples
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
        try:
            site, calibrator = after_trial(site, plan, calibrator, calibration)
            finished = carry_out(
                site, plan, calibrator, runtime, folder, report, calibration.budget
            )
        except LimitReached:
            raise RunError(
                f"The study stopped at its budget of {calibration.budget:,} real runs, since runs "
                "that could not be foreseen used it up: repeats of failed runs, or runs that the "
                "built-in simulator passed on. Finished runs are kept. Raise the budget, or use "
                "--simulator modflow, which plans for every run."
            ) from None
        _deliver(finished, folder, report)


def prepare(
    study: Study, calibration: Calibration, runtime: Runtime
) -> tuple[StudySite, Plan, Calibrator]:
    """Read and check everything that a study needs, without running a real program."""
    site = read_site(study, runtime, calibration)
    plan = make_plan(site)
    site.choose_simulator()
    check_budget(site, calibration, runtime)
    return site, plan, _calibrator(site, plan, calibration)


def after_trial(
    site: StudySite, plan: Plan, calibrator: Calibrator, calibration: Calibration
) -> tuple[StudySite, Calibrator]:
    """Let the site try its model out, and choose the calibrator again if its output is coarse."""
    site = site.tried_out()
    return site, _calibrator(site, plan, calibration) if site.has_coarse_output else calibrator


def _calibrator(site: StudySite, plan: Plan, calibration: Calibration) -> Calibrator:
    # Each calibrator is slow to import, and a study uses only one.
    if work := ensemble_work(site, plan, calibration):
        settings = work.within(calibration.budget), plan.usable, work.contest.seed
        if calibration.calibrator != "pestpp-ies":
            return EnsembleCalibrator(*settings)
        from gwcv.calibrators.pest.ies import IesCalibrator

        return IesCalibrator(*settings)
    if calibration.budget is not None:
        check_least_squares(site, plan, calibration.budget)
    if calibration.calibrator == "pestpp":
        from gwcv.calibrators.pest.glm import PestCalibrator

        return PestCalibrator(site)
    from gwcv.calibrators.least_squares import BuiltinCalibrator

    return BuiltinCalibrator()


def carry_out(
    site: StudySite,
    plan: Plan,
    calibrator: Calibrator,
    runtime: Runtime,
    folder: ResultsFolder,
    report: bool,
    most_runs: int | None = None,
) -> FinishedStudy:
    """Make every model run of a study, the most valuable first, within `most_runs` real ones."""
    runtime.progress.stage("Running the starting model")
    budget, site = RunBudget(most_runs, runtime.meter), site.sampled()
    starting = site.first_run(site.starting_properties)
    check_signs(site, starting)
    schedule = schedule_fits(site, plan, calibrator, starting, budget)
    at_start, site, plan = None, schedule.site, schedule.plan
    later = schedule.least + sum(future.can_cross_check for future in site.futures)
    if report and (tries := _tries_to_check(site.base, budget, "the starting model", later)):
        at_start = site.check_start(site.starting_properties, starting, tries)
    runtime.progress.stage("Comparing the candidates")
    fitter, fits = schedule.fit(calibrator, runtime, budget)
    comparison = compare(fitter.contest, fits, starting)
    record_short_fits(comparison, budget)
    blender = Blender(
        comparison, comparison.weights(site.study.forecast.method == "average"), runtime
    )
    tries = budget.tries(len(blender.wanted) * runs_a_forecast(site), schedule.least_bands)
    runtime.progress.stage("Forecasting")
    forecasts = make_forecasts(site, replace(blender, tries=max(tries, 1)))
    assessor = Assessor(site, comparison, fitter, budget, *schedule.member_costs)
    assessment, bands = assessor.assess(forecasts, plan.hold_out)
    runtime.progress.stage("Making checks and maps")
    at_end = {}
    for future in site.futures if report else ():
        what = f'scenario "{future.name}"' if future.name else "the forecast"
        tries = _tries_to_check(future, budget, what)
        properties = comparison.final.properties
        at_end[future.name] = site.check_forecast(properties, future.name, tries) if tries else None
    if report and site.map:
        forecasts = with_maps_and_balances(site, site.map, forecasts, blender, budget)
        if bands:
            assessor.add_maps(assessment, bands, site.map, forecasts)
    assessor.add_surface(assessment)
    runtime.progress.stage("Writing")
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
        budget,
    )


def _tries_to_check(future: Scenario, budget: RunBudget, what: str, kept_back: int = 0) -> int:
    """Return how often the real programs may try to confirm a run of the built-in simulator."""
    check = f"the real programs' check of {what}"
    return budget.tries_or_give_up(future.can_cross_check, check, kept_back)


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
    # Nothing is fitted, so the calibrator is the one that sets no limit on the parameters.
    site = read_site(study, runtime, study.calibration.overridden(simulator, "ensemble"))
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
