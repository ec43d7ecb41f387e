"""The log and the bar of a long run, by a clock that the tests move."""

import io
import itertools
import os
import re
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

import pytest
from helpers.sites import run
from helpers.wrappers import same_results, wait_for

import gwcv
from gwcv.cli import commands
from gwcv.cli.progress import ProgressDisplay
from gwcv.cli.time_left import time_left_in_words
from gwcv.execution.graph import ExpectedRuns, Job
from gwcv.execution.runtime import Runtime

LINE = re.compile(
    r"\d\d:\d\d:\d\d [^:]+: (\d+%, )?[\d,]+ runs?, "
    r"(time left not known yet|(about|up to) [\d.]+ (s|min|h|days) left in stage)"
)
UNKNOWN = "time left not known yet"


class Watched:
    """A runtime whose display ticks once in each second that its work pretends to take."""

    def __init__(self):
        self.now = 0
        self.display = ProgressDisplay(lambda: self.now)
        self.runtime = Runtime(1, progress=self.display)

    def wait(self, seconds):
        for _ in range(seconds):
            self.now += 1
            self.display.tick()

    def runs(self, *seconds):
        """Make a batch of outside runs. One that takes no time comes from the cache."""

        def one(own):
            if own:
                self.runtime.meter.launch()
            self.wait(own)

        self.runtime.count_runs(len(seconds))
        self.runtime.side_by_side(one, seconds)

    def job(self, seconds, runs=1, is_guess=True, weight=1, cost=0):
        expected = ExpectedRuns(runs, weight, is_guess)
        return Job(lambda: [self.runs(own) for own in seconds], (), cost, expected)

    def stage(self, *jobs, title="Fitting"):
        self.runtime.run_graph(title, dict(enumerate(jobs)))


@pytest.fixture
def log(capsys):
    def lines():
        found = capsys.readouterr().err.splitlines()
        assert all(LINE.fullmatch(line) and len(line) <= 80 for line in found), found
        return [line[9:] for line in found]

    return lines


def minutes(lines):
    return [int(found[1]) for line in lines if (found := re.search(r"about (\d+) min", line))]


def test_a_short_run_is_silent(log):
    watched = Watched()
    watched.stage(watched.job([1, 1]), watched.job([1, 1]))
    assert log() == []


def test_lines_keep_coming_through_one_long_run_but_thin_out(log):
    watched, times = Watched(), []
    watched.display.stage("Running the starting model")
    while watched.now < 12 * 3600:
        watched.wait(5)
        times += [watched.now for line in log() if line.endswith(f"0 runs, {UNKNOWN}")]
    waits = [later - earlier for earlier, later in itertools.pairwise(times)]
    assert times[:3] == [5, 15, 25] and waits == sorted(waits)
    assert waits[-1] == 300 and len(times) < 200


def test_a_stage_that_lasts_is_announced_but_a_brief_or_repeated_one_is_not(log):
    watched = Watched()
    watched.display.stage("Reading")
    watched.wait(3000)
    log()
    watched.stage(watched.job([1]), title="Brief")
    for _ in range(200):
        watched.stage(watched.job([3]), title="Stepping")
    titles = [line.partition(":")[0] for line in log()]
    assert set(titles) == {"Stepping"} and len(titles) < 8


def test_the_outer_stage_comes_back_after_the_jobs(log):
    watched = Watched()
    watched.display.stage("Finding the bands")
    watched.stage(watched.job([1]))
    watched.stage()
    watched.wait(4)
    assert log() == [f"Finding the bands: 1 run, {UNKNOWN}"]


def test_one_job_of_known_runs_is_timed_as_its_batch_goes(log):
    watched = Watched()
    watched.stage(Job(partial(watched.runs, *[10] * 60), runs=ExpectedRuns(60)))
    assert log()[:3] == [
        f"Fitting: 0%, 0 runs, {UNKNOWN}",
        "Fitting: 2%, 1 run, about 10 min left in stage",
        "Fitting: 3%, 2 runs, about 10 min left in stage",
    ]


def test_heavier_runs_are_given_more_time(log):
    watched = Watched()
    light, heavy = watched.job([1] * 10, 10, False), watched.job([60] * 10, 10, False, weight=60)
    watched.stage(light, heavy)
    assert minutes(log())[0] == 10


def test_a_stage_without_jobs_may_give_a_limit_to_its_runs(log):
    watched = Watched()
    watched.display.stage("Sampling")
    watched.runtime.expect_runs(300, is_limit=True)
    watched.runs(*[1] * 10)
    assert log() == ["Sampling: 1%, 4 runs, up to 5 min left in stage"]


def test_guesses_wait_for_one_job_and_are_then_scaled_by_it(log):
    watched, lines = Watched(), []
    # Each job makes three times the runs that were guessed, and the first is half of the work.
    first = watched.job([10] * 30, runs=10, cost=2)
    watched.stage(
        *[watched.job([10] * 3, runs=1)] * 10,
        first,
        Job(lambda: lines.extend(log()), cost=1, runs=ExpectedRuns(0)),
    )
    assert lines and all(line.endswith(UNKNOWN) for line in lines)
    assert minutes(log())[0] in (4, 5)


@pytest.mark.parametrize("is_guess", [False, True])
def test_what_the_cache_holds_does_not_make_the_estimate_optimistic(log, is_guess):
    watched = Watched()
    job = partial(watched.job, runs=10, is_guess=is_guess)
    watched.stage(*[job([])] * 89, job([0] * 9 + [6]), *[job([6] * 10)] * 10)
    lines = log()
    assert minutes(lines)[0] == 10 and lines[0].startswith("Fitting: 90%")


def test_the_runs_that_fits_share_do_not_make_it_pessimistic(log):
    watched = Watched()
    watched.stage(*[watched.job([0, 2])] * 300)
    assert minutes(log())[1] == 10


def test_the_estimate_is_withdrawn_while_a_run_hangs(log):
    watched = Watched()
    watched.stage(watched.job([1] * 10 + [600], runs=1000, is_guess=False))
    lines = log()
    assert minutes(lines[:1]) and lines[-1].endswith(UNKNOWN)


@pytest.mark.parametrize(
    ("seconds", "words"),
    [
        (0, "10 s"),
        (44, "40 s"),
        (56, "1 min"),
        (731, "12 min"),
        (2600, "45 min"),
        (5500, "1.5 h"),
        (40_000, "11 h"),
        (260_000, "3 days"),
    ],
)
def test_the_time_is_rounded(seconds, words):
    assert time_left_in_words(seconds) == f"about {words} left in stage"


def test_a_users_name_cannot_spoil_a_line(log):
    watched = Watched()
    watched.stage(watched.job([5]), title="Running \x1b[31m\n" + "long " * 30)
    (line,) = log()
    assert line.isprintable() and "...: 0%" in line


def test_the_bar_shows_the_same_time_left(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    for name, value in {"TERM": "xterm", "COLUMNS": "80", "TTY_INTERACTIVE": "1"}.items():
        monkeypatch.setenv(name, value)
    watched = Watched()
    with watched.display:
        watched.stage(
            watched.job([1] * 10, runs=600, is_guess=False), title="Fitting the contenders"
        )
    assert "5 runs, about 10 min left in stage" in terminal.getvalue()
    assert "Fitting the contenders" in terminal.getvalue()


def test_forced_colour_puts_no_bar_in_a_log(log, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    watched = Watched()
    watched.stage(watched.job([5]))
    assert len(log()) == 1


def test_the_thread_writes_while_the_work_is_stuck_and_ends_with_an_error(capsys):
    watched = Watched()
    with pytest.raises(KeyboardInterrupt), watched.display:
        watched.display.stage("Reading")
        watched.now = 60
        wait_for(lambda: "Reading" in capsys.readouterr().err)
        raise KeyboardInterrupt
    assert "progress" not in [thread.name for thread in threading.enumerate()]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a full device and a shell")
@pytest.mark.parametrize("redirection", ["2>/dev/full", "2>&-", ""])
def test_a_full_closed_or_broken_stderr_does_no_harm(redirection):
    code = (
        "from gwcv.cli.progress import ProgressDisplay\n"
        "with ProgressDisplay(iter(range(0, 10**9, 100)).__next__) as shown:\n"
        "    shown.stage('Reading'), shown.tick(), shown.notify('Mind')\n"
        "print('done')"
    )
    reader, broken = os.pipe()
    os.close(reader)
    command = ["sh", "-c", f'"$0" -c "$1" {redirection}', sys.executable, code]
    finished = subprocess.run(command, stdout=subprocess.PIPE, stderr=broken)
    os.close(broken)
    assert (finished.returncode, finished.stdout) == (0, b"done\n")


@pytest.mark.parametrize("calibrator", ["builtin", "ensemble"])
def test_a_study_logs_from_the_command_line_but_not_from_python(
    site, gwcv_cli, capsys, monkeypatch, calibrator
):
    class Hurried(ProgressDisplay):
        """A display for which each request for runs takes three seconds."""

        def __init__(self):
            self.now = 0
            super().__init__(lambda: self.now)

        def model_runs(self, job, count):
            super().model_runs(job, count)
            self.now += 3
            self.tick()

    monkeypatch.setattr(commands, "ProgressDisplay", Hurried)
    options = "--no-report", "--jobs=1", f"--calibrator={calibrator}"
    finished = gwcv_cli("run", site / "study.toml", "--out", "out", *options)
    lines = finished.log
    assert finished.status == 0 and all(LINE.fullmatch(line) and len(line) <= 80 for line in lines)
    assert re.search(r"Fitting: \d+%, .* left in stage", "\n".join(lines))
    silent = run(site, options={"calibrator": calibrator})
    assert capsys.readouterr().err == ""
    same_results(gwcv.read_results("out"), silent)
