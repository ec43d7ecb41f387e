"""Every command and the Python API, on a small and a large aquifer."""

import sys
import tempfile
from importlib import import_module
from pathlib import Path

import numpy as np

import gwcv
from benchmarks.cases import Case
from benchmarks.timing import apart, command_line, elapsed, seconds, table, typical

# A whole ladder on the large grid takes many minutes, so its study is one short fit.
SHORT_STUDY = """
[[candidates]]
zones = [3, 2]
[validation]
train_until = 5110
[calibration]
iterations = 2
[uncertainty]
method = "none"
"""


def _study(grid: str, folder: Path) -> Path:
    study = Case(grid).write(folder)
    study.write_text(study.read_text().partition("[[candidates]]")[0] + SHORT_STUDY)
    return study


def _in_python(study: Path, out: Path) -> dict[str, float]:
    """Time the Python API, with its imports and compiled code loaded beforehand."""
    import_module("gwcv.calibrators.least_squares")
    gwcv.simulate(gwcv.load_study(study, model={"aquifer": "small"}))
    settings = gwcv.load_study(study)
    return {
        "`gwcv.load_study`": elapsed(lambda: gwcv.load_study(study)),
        "`gwcv.simulate`": elapsed(lambda: gwcv.simulate(settings)),
        "`gwcv.run`": elapsed(lambda: gwcv.run(settings)),
        "`gwcv.read_results`": elapsed(lambda: gwcv.read_results(out)),
    }


def _selecting(samples: int) -> float:
    """Polynomials of one to six terms."""
    x = np.linspace(0, 1, samples)
    y = np.sin(4 * x) + np.random.default_rng(0).normal(0, 0.1, samples)
    models = {str(n): gwcv.Model(np.polyval, [0.0] * n) for n in range(1, 7)}
    return typical(lambda: elapsed(lambda: gwcv.select(models, x, y)), 3)


def _on_grid(grid: str, samples: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        study, out = _study(grid, Path(scratch)), Path(scratch) / "results"
        real = "--simulator=modflow"
        run = "run", study, "--no-report", "--out", out
        return {
            "`gwcv simulate`": command_line("simulate", study),
            f"`gwcv simulate {real}`": command_line("simulate", study, real),
            "`gwcv check`": command_line("check", study),
            "`gwcv run --no-report`": command_line(*run),
            "The same again, resumed": command_line(*run),
            "`gwcv report`": command_line("report", out),
            **apart(_in_python, study, out),
            "`gwcv.select`": apart(_selecting, samples),
        }


def every_command() -> str:
    command_line("demo", "--grid=small", "--no-report")
    alone = {"`python -c pass`": typical(lambda: seconds(sys.executable, "-c", "pass"))}
    for words in ("--version", "programs", "init own-deck site", "demo --grid small", "demo"):
        alone[f"`gwcv {words}`"] = typical(lambda: command_line(*words.split()), 3)  # noqa: B023
    small, large = _on_grid("small", 100), _on_grid("large", 10_000)
    return "\n\n".join(
        [
            table(("Command", "Seconds"), alone.items()),
            table(("Work", "Small, s", "Large, s"), [(w, small[w], large[w]) for w in small]),
        ]
    )
