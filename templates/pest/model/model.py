"""A strip of aquifer from a divide to a river, month by month. It stands in for your own model."""

from calendar import monthrange
from pathlib import Path

CELLS, WIDTH, THICKNESS, POROSITY = 30, 50.0, 20.0, 0.2
RIVER_LEVEL, PUMP_CELL, WELL_CELLS = 10.0, 12, {"mw1": 2, "mw2": 9, "mw3": 16, "mw4": 23}
# The pump takes this much from each metre of the strip, in m3/d, from this month on.
PUMP_RATE, PUMP_START = 0.25, 24


def read(name: str) -> list[float]:
    return [float(word) for word in Path(name).read_text().split()]


def step(
    heads: list[float], conductances: list[float], storage: float, inflows: list[float]
) -> list[float]:
    """Solve for the next heads. The last conductance leads to the river."""
    ratios, levels = [0.0], [0.0]
    for cell in range(CELLS):
        behind, ahead = conductances[cell - 1] if cell else 0.0, conductances[cell]
        pivot = storage + ahead + behind * (1 - ratios[-1])
        ratios.append(ahead / pivot)
        levels.append((storage * heads[cell] + inflows[cell] + behind * levels[-1]) / pivot)
    found = [RIVER_LEVEL]
    for cell in range(CELLS, 0, -1):
        found.append(levels[cell] + ratios[cell] * found[-1])
    return found[:0:-1]


k, monthly = read("k.txt"), read("recharge.txt")
mean_recharge, specific_yield = read("aquifer.txt")
resistances = [1 / near + 1 / far for near, far in zip(k, [*k[1:], float("inf")], strict=True)]
conductances = [2 * THICKNESS / WIDTH / resistance for resistance in resistances]
heads = step([0.0] * CELLS, conductances, 0.0, [mean_recharge * WIDTH] * CELLS)
with Path("heads.csv").open("w") as file:
    print("date", *WELL_CELLS, "baseflow", sep=",", file=file)
    for n, factor in enumerate(monthly):
        year, month = 2024 + n // 12, 1 + n % 12
        days = monthrange(year, month)[1]
        inflows = [mean_recharge * factor * WIDTH] * CELLS
        inflows[PUMP_CELL] -= PUMP_RATE * (n >= PUMP_START)
        heads = step(heads, conductances, specific_yield * WIDTH / days, inflows)
        baseflow = conductances[-1] * (heads[-1] - RIVER_LEVEL)
        values = (f"{value:.8g}" for value in (*(heads[c] for c in WELL_CELLS.values()), baseflow))
        print(f"{year}-{month:02}-{days}", *values, sep=",", file=file)
with Path("travel.txt").open("w") as file:
    # Under the mean recharge, the flow past a cell is all the recharge that falls behind it.
    days = sum(POROSITY * THICKNESS / (mean_recharge * (cell + 0.5)) for cell in range(20, CELLS))
    print(f"Travel time to the river: {days:.8g} days", file=file)
