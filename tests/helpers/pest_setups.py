"""A small PEST setup whose model is a few lines of Python, and whose truth is known."""

import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

import gwcv

MODEL = """import math
values = [float(word) for word in open("model.in").read().split()]
*k, level, slope, twin = values
with open("model.out", "w") as file:
    for n, own in enumerate(k):
        for month in range(1, 13):
            print("head", level + slope * n + month * math.log10(own) / 10, file=file)
    print("total", sum(k) + twin, file=file)
"""
TRUE_K, TRUE_LEVEL = [2.0, 3.0, 20.0, 30.0], 10.4
PARAMETERS = {
    **{f"k{n}": "log factor 8 0.5 128 k 1 0 1" for n in range(1, 5)},
    # The model reads 2 x 4 + 2, which is 10.
    "level": "none relative 4 3 5 level 2 2 1",
    "slope": "fixed relative 0.5 0 1 level 1 0 1",
    "twin": "tied factor 4 0.01 1000 k 1 0 1",
}
TRUE_TOTAL = sum(TRUE_K) + TRUE_K[0] / 2


def true_head(well, month):
    return TRUE_LEVEL + 0.5 * (well - 1) + month * math.log10(TRUE_K[well - 1]) / 10


def _observations():
    noise = np.random.default_rng(0).normal(0, 0.02, (5, 13))
    found = {
        f"w{well}_2020{month:02}01": [true_head(well, month) + noise[well, month], 7, "heads"]
        for well in range(1, 5)
        for month in range(1, 13)
    }
    for name, own in found.items():
        if int(name[-4:-2]) > 9:
            own[:2] = 0, 0
    return found | {"total": [0, 0, "sums"]}


@dataclass
class SmallSetup:
    """Change any field, and then `write`. An observation is its value, weight and group."""

    folder: Path
    parameters: dict = field(default_factory=PARAMETERS.copy)
    observations: dict = field(default_factory=_observations)
    command: str = "python -S model.py"
    mode: str = "estimation"
    equations: tuple = ()
    ending: str = "++forecasts(total,w3_20201201)"

    @property
    def path(self):
        return self.folder / "case.pst"

    def rename(self, name_of):
        self.observations = {
            name_of(n, name): own for n, (name, own) in enumerate(self.observations.items())
        }
        self.ending = ""

    def write(self):
        self.folder.mkdir(exist_ok=True)
        groups = dict.fromkeys(own[2] for own in self.observations.values())
        groups |= dict.fromkeys(line.split()[-1] for line in self.equations)
        counts = len(self.parameters), len(self.observations), 2, len(self.equations), len(groups)
        lines = [
            "pcf\n* control data",
            f"restart {self.mode}",
            " ".join(map(str, counts)),
            "1 1 single point 1\n10 -3 0.3 0.01 10\n10 10 0.001\n0.1\n0 0.01 3 3 0.01 3\n0 0 0",
            "* parameter groups",
            *(f"{name} relative 0.01 0 switch 2 parabolic" for name in ("k", "level")),
            "* parameter data",
            *(f"{name} {own}" for name, own in self.parameters.items()),
            *(f"{name} k1" for name, own in self.parameters.items() if own.startswith("tied")),
            "* observation groups",
            *groups,
            "* observation data",
            *(f"{name} {' '.join(map(str, own))}" for name, own in self.observations.items()),
            f"* model command line\n{self.command}",
            "* model input/output\nmodel.tpl model.in\nmodel.ins model.out",
            "* prior information",
            *self.equations,
            self.ending,
        ]
        self.path.write_text("\n".join(lines) + "\n")
        (self.folder / "model.py").write_text(MODEL)
        fields = (f"~{name:^20}~" for name in PARAMETERS)
        (self.folder / "model.tpl").write_text("\n".join(["ptf ~", *fields, ""]))
        reads = (f"l1 w !{name}!" for name in self.observations)
        (self.folder / "model.ins").write_text("\n".join(["pif ~", *reads, ""]))
        return self

    def study(self, model=None, **tables):
        return gwcv.load_study({"model": {"pest": self.path, **(model or {})}, **tables})

    def run(self, options=None, **tables):
        options = {"report": False, "jobs": 2} | (options or {})
        return gwcv.run(self.study(**tables), self.folder.parent / "out", **options)


def contents(folder):
    return {p: (p.read_bytes(), p.stat().st_mtime_ns) for p in folder.rglob("*") if p.is_file()}
