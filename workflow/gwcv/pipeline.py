"""The whole study, from its settings to the results folder."""

from dataclasses import replace
from pathlib import Path

from threadpoolctl import threadpool_limits

from gwcv.comparison.contest import Workshop
from gwcv.comparison.fits import fit_all
from gwcv.comparison.scores import compare
from gwcv.execution.records import fingerprint
from gwcv.forecast.fields import map_times
from gwcv.forecast.outlook import make_outlook
from gwcv.results.columns import at_probes
from gwcv.results.folder import ResultsFolder
from gwcv.results.summary import Outcome
from gwcv.results.writing import write_results
from gwcv.site.engine import Engine, Options
from gwcv.site.plan import Plan, check_signs, make_contest, make_plan, sampled
from gwcv.site.reading import read_site
from gwcv.spreadsheet import write_table
from gwcv.study.schema import Study
from gwcv.uncertainty.assessment import assess
from gwcv.uncertainty.mcmc import require_emcee


def run_study(study: Study, out: Path, options: Options) -> None:
    options.progress.stage("Reading")
    folder = ResultsFolder(out)
    site = read_site(study)
    plan = make_plan(site)
    engine = Engine(site, options, folder.path)
    engine.calibrator.check(plan.rungs)
    map_times(site)
    if study.uncertainty.method == "mcmc":
        require_emcee()
    # The jobs share out the cores, so BLAS's own threads would be more than were allowed.
    with folder.claimed(), threadpool_limits(1):
        _carry_out(engine, plan, folder, options)


def _carry_out(engine: Engine, plan: Plan, folder: ResultsFolder, options: Options) -> None:
    options.progress.stage("Running the starting model")
    site = engine.site = sampled(engine.site, engine)
    starting = engine.first_run(plan.starting_properties, site.sample_rows)
    check_signs(site, starting)
    check = {"first_run": engine.check_start(plan.starting_properties, starting)}

    workshop = Workshop(engine.calibrator, engine.workplace.jobs, engine.cache, options.progress)
    contest = make_contest(site, plan, engine.simulator)
    comparison = compare(contest, fit_all(contest, workshop), starting)
    outlook = make_outlook(engine, comparison, workshop, options.report)
    assessment = assess(engine, comparison, outlook, workshop, options.report)

    options.progress.stage("Writing")
    checks = check | {"chosen_model": engine.check_chosen(comparison.winner.properties)}
    uses = 0
    if len(rows := plan.hold_out):
        held = site.wells.names[site.samples.well[rows]], site.samples.time[rows]
        uses = folder.count_use(fingerprint(held), fingerprint(outlook.base.reported[rows]))
    outcome = Outcome(site, plan, engine, comparison, outlook, assessment, checks, uses)
    with folder.replacing("results", "report") as stage:
        write_results(stage["results"], outcome)
        if options.report:
            from gwcv.report.page import write_report
            from gwcv.results.handover import write_handover

            write_handover(stage["results"] / "handover", outcome)
            write_report(stage["results"], stage["report"])


def simulate_study(study: Study, out: Path, options: Options) -> None:
    """Run the deck as it stands, to every sample."""
    folder = ResultsFolder(out)
    site = read_site(study)
    engine = Engine(site, replace(options, resume=False), folder.path)
    with folder.claimed(), folder.replacing("simulated") as stage:
        values = engine.first_run({}, site.sample_rows)
        write_table(
            stage["simulated"] / "simulated.csv",
            at_probes(site.calendar, site.probes, site.sample_rows, values),
        )


def redraw_report(out: Path) -> None:
    from gwcv.report.page import write_report
    from gwcv.results.summary import read_summary

    read_summary(out)
    folder = ResultsFolder(out)
    with folder.claimed(), folder.replacing("report") as stage:
        write_report(folder.path, stage["report"])
