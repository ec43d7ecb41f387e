"""The commands. Each imports what it needs when it runs, so that the others start quickly."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gwcv import __version__
from gwcv.cli import display
from gwcv.cli.progress import ProgressDisplay
from gwcv.errors import ExtrasFailed, InputError
from gwcv.execution.runtime import Runtime
from gwcv.study.choices import AquiferSize, CalibratorName, SimulatorName
from gwcv.study.shipped import shipped
from gwcv.study.templates import copy_template

if TYPE_CHECKING:
    from gwcv.study.schema import Calibration, Study

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="The study file.")]
Out = Annotated[
    Path | None,
    typer.Option(help="The results folder. By default, NAME-results in the current folder."),
]
SimulatorOption = Annotated[
    SimulatorName | None,
    typer.Option(help="By default, the built-in one where it covers the deck."),
]
CalibratorOption = Annotated[
    CalibratorName | None,
    typer.Option(
        help="By default, the built-in one, or an ensemble where Jacobians cost too much."
    ),
]
BudgetOption = Annotated[
    int | None,
    typer.Option(min=0, metavar="N", help="Make at most N runs of the real programs."),
]
Jobs = Annotated[int | None, typer.Option(min=1, help="How many cores to use. By default, all.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
]
NoReport = Annotated[
    bool,
    typer.Option(
        "--no-report",
        help="Skip the report, the check against the real programs and the hand-over.",
    ),
]


def _print_version(asked: bool) -> None:
    if asked:
        display.say(f"gwcv {__version__}")
        raise typer.Exit


@app.callback()
def _main(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Find how much parameter detail your monitoring data support."""


def _run(
    study: "Study",
    out: Path,
    calibration: "Calibration",
    jobs: int | None,
    report: bool,
    scheduler: str | None,
    resume: bool = True,
) -> None:
    from gwcv.execution.cluster import connected
    from gwcv.pipeline import run_study
    from gwcv.results.summary import read_summary

    try:
        with ProgressDisplay() as progress, connected(scheduler) as cluster:
            runtime = Runtime(jobs, out, progress, cluster, resume)
            run_study(study, out, calibration, runtime, report)
    except ExtrasFailed:
        display.show_summary(read_summary(out), out, has_report=False)
        raise
    display.show_summary(read_summary(out), out, report)


def _load(study: Path, out: Path | None) -> tuple["Study", Path]:
    from gwcv.objects.studies import load_study

    return load_study(study), out or Path(f"{study.stem}-results")


@app.command()
def demo(
    grid: Annotated[
        AquiferSize, typer.Option(help="Cells of 50 m, 25 m, or 6.25 m in three layers.")
    ] = "standard",
    seed: Annotated[int, typer.Option(min=0, help="Seeds the noise in the samples.")] = 0,
    out: Out = None,
    simulator: SimulatorOption = None,
    calibrator: CalibratorOption = None,
    jobs: Jobs = None,
    no_report: NoReport = False,
    scheduler: Scheduler = None,
) -> None:
    """Build a known truth, sample it with noise, and run the zone-count study."""
    from gwcv.objects.studies import load_study

    path = shipped("templates") / "synthetic-zones" / "study.toml"
    study = load_study(path, model={"aquifer": grid}, synthetic={"seed": seed})
    calibration = study.calibration.overridden(simulator, calibrator)
    folder = out or Path("demo-results")
    _run(study, folder, calibration, jobs, not no_report, scheduler, resume=False)


@app.command()
def init(
    template: Annotated[str, typer.Argument(help="A template's name; a wrong one lists them.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to put it.")],
) -> None:
    """Copy a template that runs as it stands."""
    copy_template(template, folder)
    display.say(f"Edit {folder / 'study.toml'}, then give it to `gwcv check` and `gwcv run`.")


@app.command()
def check(
    study: StudyFile,
    out: Out = None,
    simulator: SimulatorOption = None,
    calibrator: CalibratorOption = None,
    budget: BudgetOption = None,
    jobs: Jobs = None,
) -> None:
    """Read everything, say what was understood, run the model once and estimate the cost."""
    from gwcv.checking import check_study

    settings, folder = _load(study, out)
    calibration = settings.calibration.overridden(simulator, calibrator, budget)
    with ProgressDisplay() as progress:
        runtime = Runtime(jobs, folder, progress, resume=False)
        findings = check_study(settings, folder, calibration, runtime)
    display.show_findings(findings.sections)
    if findings.idle:
        raise InputError(
            f"No sample responds to {' or '.join(findings.idle)}, so it cannot be calibrated. "
            "Remove it from [parameters], fix it, or add samples that depend on it."
        )


@app.command()
def simulate(
    study: StudyFile, out: Out = None, simulator: SimulatorOption = None, jobs: Jobs = None
) -> None:
    """Run the deck as it stands, and write its value at every sample."""
    from gwcv.pipeline import simulate_study

    settings, folder = _load(study, out)
    runtime = Runtime(jobs, folder, ProgressDisplay(), resume=False)
    dry = simulate_study(settings, folder, simulator, runtime)
    display.say(f"Wrote {folder / 'simulated.csv'}")
    if dry:
        display.say(dry)


@app.command()
def run(
    study: StudyFile,
    out: Out = None,
    simulator: SimulatorOption = None,
    calibrator: CalibratorOption = None,
    budget: BudgetOption = None,
    jobs: Jobs = None,
    no_report: NoReport = False,
    scheduler: Scheduler = None,
) -> None:
    """Run the whole study. The same command resumes it."""
    settings, folder = _load(study, out)
    calibration = settings.calibration.overridden(simulator, calibrator, budget)
    _run(settings, folder, calibration, jobs, not no_report, scheduler)


@app.command()
def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A results folder.")],
    everything: Annotated[
        bool, typer.Option("--all", help="Draw every well and scenario, however many there are.")
    ] = False,
) -> None:
    """Redraw the report from a results folder."""
    from gwcv.pipeline import redraw_report

    redraw_report(folder, ProgressDisplay(), everything)
    display.say(f"Wrote {folder / 'report.html'}")


@app.command()
def programs(
    install: Annotated[bool, typer.Option("--install", help="Download them first.")] = False,
) -> None:
    """Show which external programs were found, or download them."""
    from gwcv.simulators.programs.executables import PROGRAMS, find_program, install_folder

    if install:
        from gwcv.simulators.programs.install import install_programs

        install_programs(install_folder())
    paths = {name: find_program(name) for name in PROGRAMS}
    for name, path in paths.items():
        display.say(f"{PROGRAMS[name].title:<14}{name:<12}{path or 'not found'}")
    if not all(paths.values()):
        display.say("Run `gwcv programs --install` to download those that are missing.")
