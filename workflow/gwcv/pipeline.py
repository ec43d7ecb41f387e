"""The whole study, from its settings to the results folder."""

from dataclasses import replace
from pathlib import Path

from threadpoolctl import threadpool_limits

from gwcv.comparison.contest import Workshop
from gwcv.comparison.fits import fit_all
from gwcv.comparison.scores import compare
from gwcv.errors import ExtrasFailed, InputError, RunError
from gwcv.execution.graph import Progress
from gwcv.execution.records import fingerprint
from gwcv.forecast.fields import map_times
from gwcv.forecast.forecasts import make_forecasts
from gwcv.forecast.uncertainty.assessment import assess
from gwcv.forecast.uncertainty.mcmc import require_emcee
from gwcv.results.columns import at_probes
from gwcv.results.folder import ResultsFolder, finish_swap
from gwcv.results.outcome import FinishedStudy
from gwcv.results.summary import read_summary
from gwcv.results.swap import SetAside
from gwcv.results.writing import write_results
from gwcv.site.engine import Engine, Options
from gwcv.site.footprint import Footprint
from gwcv.site.modflow.reading import read_site
from gwcv.site.modflow.wetting import dry_samples, wetter_factor
from gwcv.site.plan import Plan, check_signs, make_contest, make_plan, sampled
from gwcv.spreadsheet import write_table
from gwcv.study.schema import Study

# They are made from the results, so they must not outlast them.
_EXTRAS = ("report", "handover")


def run_study(study: Study, out: Path, options: Options) -> None:
    options.progress.stage("Reading")
    groups = ["results", *(_EXTRAS if options.report else ())]
    folder = ResultsFolder(out, groups, options.progress.notify)
    site = read_site(study)
    plan = make_plan(site)
    engine = Engine(site, options, folder.path)
    engine.calibrator.check(plan.rungs)
    map_times(site)
    if study.uncertainty.method == "mcmc":
        require_emcee()
    at_once = Footprint(engine, plan).fits_at_once()
    workshop = Workshop(engine.calibrator, at_once, engine.cache, options.progress)
    # The jobs share out the cores, so BLAS's own threads would be more than were allowed.
    with folder.claimed(), threadpool_limits(1):
        _deliver(_carry_out(engine, plan, workshop, folder, options), folder, options.report)


def _carry_out(
    engine: Engine, plan: Plan, workshop: Workshop, folder: ResultsFolder, options: Options
) -> FinishedStudy:
    options.progress.stage("Running the starting model")
    site = engine.site = sampled(engine.site, engine)
    starting = engine.first_run(plan.starting_properties, site.sample_rows)
    check_signs(site, starting)
    check = {"first_run": engine.check_start(plan.starting_properties, starting)}

    factor = wetter_factor(engine, plan.rungs[0].candidate, starting)
    contest = make_contest(site, plan, engine.simulator, factor)
    comparison = compare(contest, fit_all(contest, workshop), starting)
    outlook = make_forecasts(engine, comparison, workshop, options.report)
    assessment = assess(engine, comparison, outlook, workshop, options.report)

    options.progress.stage("Writing")
    checks = check | {"chosen_model": engine.check_chosen(comparison.winner.properties)}
    uses = 0
    if len(rows := plan.hold_out):
        held = site.wells.names[site.samples.well[rows]], site.samples.time[rows]
        uses = folder.count_use(fingerprint(held), fingerprint(outlook.base.reported[rows]))
    return FinishedStudy(site, plan, engine, comparison, outlook, assessment, checks, uses)


def _deliver(outcome: FinishedStudy, folder: ResultsFolder, with_extras: bool) -> None:
    """The results are in place before anything else is tried, so no later failure loses them."""
    try:
        with folder.replacing("results", outdated=_EXTRAS) as stage:
            write_results(stage, outcome)
    except SetAside as refusal:
        aside = ResultsFolder(refusal.folder)
        with aside.claimed():
            failures = _add_extras(outcome, aside) if with_extras else []
        raise RunError(" ".join([str(refusal), *failures])) from None
    if with_extras and (failures := _add_extras(outcome, folder)):
        raise ExtrasFailed(" ".join([f"The results are complete, in {folder.path}.", *failures]))


def _add_extras(outcome: FinishedStudy, folder: ResultsFolder) -> list[str]:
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
            write_handover(stage / "handover", outcome)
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


def _draw_report(folder: ResultsFolder) -> None:
    from gwcv.report.page import write_report

    with folder.replacing("report") as stage:
        write_report(folder.path, stage)


def simulate_study(study: Study, out: Path, options: Options) -> str:
    """Run the deck as it stands, to every sample. Returns a sentence on any that are dry."""
    folder = ResultsFolder(out, ["simulated"], options.progress.notify)
    site = read_site(study)
    engine = Engine(site, replace(options, resume=False), folder.path)
    with folder.claimed(), folder.replacing("simulated") as stage:
        values = engine.first_run({}, site.sample_rows)
        write_table(
            stage / "simulated.csv", at_probes(site.calendar, site.probes, site.sample_rows, values)
        )
    return dry_samples(site, values)


def redraw_report(out: Path, progress: Progress) -> None:
    finish_swap(out, progress.notify)
    read_summary(out)
    folder = ResultsFolder(out, ["report"], progress.notify)
    with folder.claimed():
        try:
            _draw_report(folder)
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
