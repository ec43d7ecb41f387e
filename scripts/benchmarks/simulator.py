"""Forward runs and Jacobians, built in and by the real programs."""

from dataclasses import replace

from benchmarks.cases import Case, builtin_cost, real_run
from benchmarks.timing import apart, figure, table

SCHEMES = {"upstream": "finite differences", "tvd": "TVD"}


def runs_and_jacobians() -> str:
    rows = []
    for case in (Case(grid, scheme) for grid in ("standard", "large") for scheme in SCHEMES):
        real, cost = apart(real_run, case), apart(builtin_cost, case)
        found = [
            ("One run", cost.run, 1, cost.run_memory),
            ("Jacobian, 36 zones", cost.jacobian, 37, cost.jacobian_memory),
        ]
        if case == Case():
            many = apart(builtin_cost, replace(case, layout="pilot_points", shape=(10, 20)))
            found.append(("Jacobian, 200 pilot points", many.jacobian, 201, many.jacobian_memory))
        where = f"{case.grid}, {cost.cells:,} cells", SCHEMES[case.advection]
        rows += [
            (work, *where, spent, runs * real, f"{figure(runs * real / spent)}x", memory)
            for work, spent, runs, memory in found
        ]
    headings = "Work", "Grid", "Advection", "Built in, s", "Programs, s", "Faster by", "Peak MB"
    return table(headings, rows)
