"""How time and memory grow with the cells, time steps, wells and parameters."""

from pathlib import Path

from benchmarks.cases import Case, Cost, builtin_cost
from benchmarks.timing import apart, table

# From the standard study: 1,728 cells, 170 steps, 10 wells and 36 zones.
GROWN = {
    "cells": [(1728, Case()), (4800, Case(cell=15)), (17328, Case(cell=300 / 38))],
    "time steps": [(170 * n, Case(step=36.5 / n if n > 1 else None)) for n in (1, 4, 10)],
    "wells": [(10, Case()), (30, Case(wells=30)), (100, Case(wells=100))],
    "parameters": [(36, Case()), (108, Case(shape=(9, 12))), (360, Case(shape=(18, 20)))],
}


def curves(picture: Path) -> str:
    cases = dict.fromkeys(case for sizes in GROWN.values() for _, case in sizes)
    costs = {case: apart(builtin_cost, case, 2.0) for case in cases}
    _draw(costs, picture)
    rows = [
        (f"{size:,} {name}", cost.run, cost.jacobian, cost.run_memory, cost.jacobian_memory)
        for name, sizes in GROWN.items()
        for size, case in sizes
        for cost in [costs[case]]
    ]
    return table(("Size", "Run, s", "Jacobian, s", "Run, peak MB", "Jacobian, peak MB"), rows)


def _draw(costs: dict[Case, Cost], picture: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((9, 2.7), layout="constrained")
    lines = {"run": "Run time", "jacobian": "Jacobian time", "jacobian_memory": "Peak memory"}
    panels = figure.subplots(1, len(GROWN), sharey=True)
    for panel, (name, grown) in zip(panels, GROWN.items(), strict=True):
        sizes = [size for size, _ in grown]
        panel.loglog(sizes, [size / sizes[0] for size in sizes], "k:", label="In proportion")
        for field, label in lines.items():
            values = [getattr(costs[case], field) for _, case in grown]
            panel.plot(sizes, [value / values[0] for value in values], "o-", label=label)
        panel.minorticks_off()
        panel.set_xticks(sizes, [f"{size:,}" for size in sizes])
        panel.set_yticks([1, 3, 10, 30], ["1x", "3x", "10x", "30x"])
        panel.set_xlabel(name.capitalize())
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    figure.savefig(picture, dpi=100)
