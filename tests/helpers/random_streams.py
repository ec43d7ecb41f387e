"""Seeded stream networks that can be added to any small written deck, and their results."""

import subprocess

import numpy as np

from gwcv.aquifer.dual import Dual
from gwcv.aquifer.timing import step_ends
from gwcv.decks.reading import read_deck
from gwcv.errors import RunError
from gwcv.simulators.builtin.flow.model import FlowSolver

MF6_FEATURES = ("diversions", "forks", "weather", "sections", "status", "changes", "series")
SFR2_FEATURES = ("diversions", "weather", "held", "sections", "ratings", "changes", "tables")
# The readings that MODFLOW 6 can observe, with the sign that it gives each.
OBSERVED = {
    "depth": ("DEPTH", 1),
    "inflow": ("INFLOW", 1),
    "outflow": ("OUTFLOW", -1),
    "external outflow": ("EXT-OUTFLOW", -1),
    "leakage": ("SFR", 1),
    "stage": ("STAGE", 1),
    "width": ("WET-WIDTH", 1),
    "specified inflow": ("EXT-INFLOW", 1),
    "evaporation": ("EVAPORATION", 1),
    "runoff": ("RUNOFF", 1),
}


def add_streams(folder, seed, features=None, **chosen):
    """Add an SFR package to the deck in a folder, and return the deck as gwcv then reads it.

    The deck's name file is mfsim.nam with flow.nam, or flow.nam alone. Its unit of time is a day.
    """
    is_mf6 = (folder / "mfsim.nam").exists()
    names = folder / ("mfsim.nam" if is_mf6 else "flow.nam")
    rng, writer = np.random.default_rng([seed, 3]), _Mf6Streams if is_mf6 else _Sfr2Streams
    drawn = [name for name in (MF6_FEATURES if is_mf6 else SFR2_FEATURES) if rng.random() < 0.6]
    deck = read_deck(names, None)
    writer(deck, rng, drawn if features is None else features, folder).write(**chosen)
    return read_deck(names, None)


def builtin_readings(deck, properties=()):
    """The stream's readings, each as [step, reach]."""
    values = {name: own.values for name, own in deck.aquifer.properties.items()} | dict(properties)
    steps = FlowSolver(deck.aquifer).steps({name: Dual(own) for name, own in values.items()})
    found = [step.readings("SFR") for step in steps]
    return {name: np.array([own[name].value for own in found]) for name in found[0]}


def program_readings(folder, program, steps):
    """Run a deck from `add_streams` in its folder, and return its readings as [step, reach]."""
    command = [program] if program == "mf6" else [program, "flow.nam"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60)
    if "normal termination" not in done.stdout.lower():
        raise RunError(done.stdout[-200:])
    if program == "mf6":
        rows = np.loadtxt(folder / "streams.csv", delimiter=",", skiprows=1, ndmin=2)[:, 1:]
        parts = np.split(rows, len(OBSERVED), axis=1)
        return {name: OBSERVED[name][1] * own for name, own in zip(OBSERVED, parts, strict=True)}
    lines = [line.split() for line in (folder / "streams.out").read_text().splitlines()]
    rows = np.array([line[6:14] for line in lines if len(line) > 13 and line[0].isdigit()], float)
    leakage, leaving, *_, depth, _ = rows.T.reshape(8, steps, -1)
    return {"leakage": leakage, "leaving": leaving, "depth": depth}


def _line(*items):
    return " ".join(f"{item:.7g}" if isinstance(item, float) else str(item) for item in items)


class _Network:
    """Seven branches. The third is diverted from the first, and the fifth begins with no flow.

    The beds lie about the starting heads, so that some reaches gain, some lose, some stand clear
    of the water table and some run dry.
    """

    # The branch that each one flows into, and the branch from which each diversion is taken.
    OUTLETS = (1, 5, 5, None, 5, 6, None)
    DIVERTED = ((2, 0), (3, 0))

    def __init__(self, deck, rng, features, folder):
        self.deck, self.rng, self.features, self.folder = deck, rng, features, folder
        grid, self.periods = deck.grid, len(deck.periods)
        self.branch = np.repeat(np.arange(7), rng.integers(1, 4, 7))
        self.count = len(self.branch)
        self.firsts = np.searchsorted(self.branch, np.arange(7))
        self.lasts = np.searchsorted(self.branch, np.arange(7), "right") - 1
        head, bottom = deck.starting_head.ravel(), grid.bottom.ravel()
        suits = (
            grid.active.ravel() & (head > bottom + 5) & (head > head[grid.active.ravel()].max() - 6)
        )
        self.cells = rng.choice(np.flatnonzero(suits)[:40], self.count)
        self.top = head[self.cells] + rng.uniform(-3, 0.5, self.count)
        self.size = np.sqrt(np.broadcast_to(grid.area, grid.shape).ravel()[self.cells].mean())
        self.length = self.size * rng.uniform(0.3, 1.2, self.count)
        self.flow = 3 * self.size
        # The second reach lies in an inactive cell, if the top layer has one.
        idle = np.flatnonzero(~grid.active.ravel()[: grid.plan_size])[:1]
        self.cells[1 : 1 + len(idle)] = idle
        self.diverted = dict(self.DIVERTED if "diversions" in features else ())

    def draw(self, low, high):
        return float(self.rng.uniform(low, high))

    def chance(self, feature, share=0.5):
        return feature in self.features and self.rng.random() < share

    def place(self, reach):
        return [int(n) + 1 for n in np.unravel_index(self.cells[reach], self.deck.grid.index_shape)]

    def diversion(self, is_fraction):
        return self.draw(0.1, 0.6) * (1 if is_fraction else self.flow)

    def save(self, name, lines):
        (self.folder / name).write_text("\n".join([*lines, ""]))


class _Mf6Streams(_Network):
    def write(self, options=(), settings=()):
        """Write the package, with any further lines of `options` and of first-period `settings`."""
        rng, count = self.rng, self.count
        # The reaches are numbered, and their lines written, in no particular order.
        self.number = number = (rng.permutation(count) + 1).tolist()
        self.links = [(n, n + 1) for n in range(count - 1) if self.branch[n] == self.branch[n + 1]]
        joins = [(n, outlet) for n, outlet in enumerate(self.OUTLETS) if outlet]
        joins += [(source, n) for n, source in self.diverted.items()]
        self.fractions, self.series = np.ones(count), {}
        self.fractions[self.firsts[list(self.diverted)]] = 0
        if "forks" in self.features:
            joins.append((0, 4))
            self.fractions[self.firsts[[1, 4]]] = 0.75, 0.25
        self.links += [(self.lasts[source], self.firsts[n]) for source, n in joins]
        self.rules = rng.choice(["UPTO", "THRESHOLD", "EXCESS", "FRACTION"], len(self.diverted))
        self.surveyed = [n for n in range(count) if self.chance("sections", 0.4)]
        units = [["UNIT_CONVERSION 86400"], ["TIME_CONVERSION 86400", "LENGTH_CONVERSION 3.28"]]
        # With a tighter closure, MODFLOW's search for the depth in a V-shaped channel overflows.
        closure = 1e-5 if self.surveyed else 1e-9
        opening = [
            *units[rng.integers(2)],
            f"MAXIMUM_DEPTH_CHANGE {closure}",
            "MAXIMUM_ITERATIONS 500",
            "MAXIMUM_PICARD_ITERATIONS 4",
            "OBS6 FILEIN streams.obs",
        ]
        blocks = {
            "OPTIONS": [*opening, *options],
            "DIMENSIONS": [f"NREACHES {count}"],
            "PACKAGEDATA": [self._reach(n) for n in rng.permutation(count)],
            "CROSSSECTIONS": [_line(number[n], self._section()) for n in self.surveyed],
            "CONNECTIONDATA": [_line(number[n], *self._joined(n)) for n in range(count)],
            "DIVERSIONS": [
                _line(number[self.lasts[0]], k + 1, number[self.firsts[n]], self.rules[k])
                for k, n in enumerate(self.diverted)
            ],
            "PERIOD 1": [*self._period(0), *settings],
        }
        for period in range(1, self.periods):
            blocks[f"PERIOD {period + 1}"] = list(self._period(period)) * self.chance(
                "changes", 0.8
            )
        if self.series:
            blocks["OPTIONS"].append("TS6 FILEIN streams.ts")
            times = step_ends(self.deck.periods)[-1] * np.array([0, 0.23, 0.61, 1.01])
            attributes = [
                _line("NAMES", *self.series),
                _line("METHODS", *["LINEAR"] * len(self.series)),
            ]
            rows = [_line(*row) for row in np.column_stack([times, *self.series.values()])]
            self._blocks("streams.ts", {"ATTRIBUTES": attributes, "TIMESERIES": rows})
        self._blocks("streams.sfr", blocks)
        gauges = [f"{t}{n} {t} {n + 1}" for t, _ in OBSERVED.values() for n in range(count)]
        self._blocks("streams.obs", {"CONTINUOUS FILEOUT streams.csv": gauges})
        names = self.folder / "flow.nam"
        names.write_text(
            names.read_text().replace("END packages", "SFR6 streams.sfr SFR\nEND packages")
        )

    def _blocks(self, file, blocks):
        whole = ([f"BEGIN {name}", *own, f"END {name}"] for name, own in blocks.items() if own)
        self.save(file, [line for lines in whole for line in lines])

    def _joined(self, reach):
        above = [self.number[source] for source, target in self.links if target == reach]
        return above + [-self.number[target] for source, target in self.links if source == reach]

    def _reach(self, n):
        cell = self.place(n) if n == 0 or self.rng.random() < 0.9 else [0] * len(self.place(n))
        sizes = self.length[n], self.draw(1, 3), self.draw(1e-5, 1e-4), self.top[n]
        bed = self.draw(0.5, 1.5), self.draw(0.02, 0.4), self.draw(0.03, 0.2)
        routing = len(self._joined(n)), self.fractions[n], len(self.diverted) * (n == self.lasts[0])
        return _line(self.number[n], *cell, *sizes, *bed, *routing)

    def _section(self):
        """Write a channel with banks, a V, or a flume with walls."""
        stations, heights = [
            ([0, 0.2, 0.35, 0.45, 0.7, 1.1], [0.6, 0.12, 0.1, 0, 0, 0.5]),
            ([0.1, 0.5, 1], [0.4, 0, 0.15]),
            ([0, 0, 1, 1], [1, 0, 0, 0.05]),
            ([0, 0.1, 0.3, 0.3, 1, 1], [1, 0.12, 0.1, 0, 0, 1]),
        ][self.rng.integers(4)]
        columns = [stations, np.multiply(heights, self.draw(0.5, 2))]
        columns += [self.rng.uniform(0.8, 2, len(heights))] * self.rng.integers(2)
        name, sizes = (
            f"{self.rng.integers(1e9)}.tab",
            [f"NROW {len(heights)}", f"NCOL {len(columns)}"],
        )
        self._blocks(
            name, {"DIMENSIONS": sizes, "TABLE": [_line(*r) for r in np.transpose(columns)]}
        )
        return f"TAB6 FILEIN {name}"

    def _value(self, low, high):
        if not self.chance("series", 0.15):
            return self.draw(low, high)
        self.series[f"s{len(self.series)}"] = self.rng.uniform(low, high, 4)
        return f"s{len(self.series) - 1}"

    def _period(self, period):
        number, flow = self.number, self.flow
        yield _line(number[0], "INFLOW", self._value(flow, 3 * flow))
        yield _line(number[self.rng.integers(self.count)], "INFLOW", self.draw(0, flow / 10))
        for k, rule in enumerate(self.rules):
            yield _line(
                number[self.lasts[0]], "DIVERSION", k + 1, self.diversion(rule == "FRACTION")
            )
        for n in range(self.count):
            # MODFLOW never settles if all the rain on a reach with no inflow evaporates.
            if self.chance("weather") and (n % 2 or n == 0):
                yield _line(number[n], "RAINFALL", self._value(0, 0.01))
            if self.chance("weather") and not (n % 2 or n in self.surveyed):
                yield _line(number[n], "EVAPORATION", self._value(0, 0.03))
            if self.chance("weather"):
                yield _line(number[n], "RUNOFF", self._value(-flow / 20, flow / 10))
            if self.chance("changes", 0.1):
                yield _line(number[n], "MANNING", self._value(0.03, 0.2))
            if period and n in self.surveyed and self.chance("changes", 0.2):
                yield _line(number[n], "CROSS_SECTION", self._section())
            if n and self.chance("status", 0.2):
                # The fractions below a fork must still add up to one.
                may_close = n not in self.firsts[[1, 4]]
                yield _line(
                    number[n],
                    "STATUS",
                    self.rng.choice(["ACTIVE", "SIMPLE", "INACTIVE"][: 2 + may_close]),
                )
                yield _line(number[n], "STAGE", self._value(self.top[n] - 0.1, self.top[n] + 0.6))


class _Sfr2Streams(_Network):
    def write(self, by_reach=None, options=(), closure=None):
        """Write the package, with its beds `by_reach` or by segment, `options`, and a `closure`."""
        rng, count = self.rng, self.count
        self.by_reach = bool(rng.integers(2)) if by_reach is None else by_reach
        wanted = {"held": [0], "sections": [2], "ratings": [3, 4]}
        self.methods = rng.choice([1, 1, *(n for f in self.features for n in wanted.get(f, []))], 7)
        self.priorities = -rng.integers(4, size=7)
        by_word, has_table = self.by_reach and self.chance("changes"), self.chance("tables")
        options = [*options, *["REACHINPUT"] * by_word, *["TABFILES 1 4"] * has_table]
        signed = -count if self.by_reach and not by_word else count
        lines = [_line(*options)] * bool(options)
        # With a tighter closure, rounding can end MODFLOW's search for a cross-section's depth.
        closure = closure or (1e-7 if 2 in self.methods else 1e-9)
        lines.append(_line(signed, 7, 0, 0, 86400.0, closure, 0, 88, *[1, 0] * self.by_reach))
        for n, branch in enumerate(self.branch):
            bed = [self.top[n], self.draw(1e-5, 1e-4), self.draw(0.5, 1.5), self.draw(0.02, 0.4)]
            place = *self.place(n), branch + 1, n - self.firsts[branch] + 1
            lines.append(_line(*place, self.length[n], *bed * self.by_reach))
        for period in range(self.periods):
            given = [n for n in rng.permutation(7) if not period or self.chance("changes")]
            lines.append(_line(len(given) or -1, 0, 0))
            lines += [line for n in given for line in self._segment(n)]
            lines += ["1 4 89"] * (has_table and not period)
        self.save("streams.sfr", lines)
        files = ["SFR 87 streams.sfr", "DATA 88 streams.out"]
        if has_table:
            times = step_ends(self.deck.periods)[-1] * np.array([0, 0.23, 0.61, 0.93])
            self.save("flows.tab", [_line(time, self.draw(1, 3) * self.flow) for time in times])
            files.append("DATA 89 flows.tab")
        steps = [(n, k) for n, own in enumerate(self.deck.periods) for k in range(len(own.steps))]
        asked = "PERIOD {} STEP {}\n SAVE BUDGET"
        self.save("streams.oc", [asked.format(n + 1, k + 1) for n, k in steps])
        kept = (self.folder / "flow.nam").read_text().splitlines()
        kept = [line for line in kept if line.split()[:1] != ["OC"]]
        self.save("flow.nam", [*kept, *files, "OC 90 streams.oc"])

    def _segment(self, n):
        method, flow, outlet = self.methods[n], self.flow, self.OUTLETS[n]
        routing = [n + 1, method, outlet + 1 if outlet else 0, 0]
        inflow = {0: self.draw(flow, 3 * flow), 5: self.draw(-flow / 2, flow / 5)}.get(n, 0.0)
        if n in self.diverted:
            routing[3:] = self.diverted[n] + 1, self.priorities[n]
            inflow = self.diversion(self.priorities[n] == -2)
        runoff = self.draw(-flow / 20, flow / 5) * self.chance("weather")
        weather = [
            self.draw(0, most) * (self.chance("weather") and method < 2) for most in (0.03, 0.01)
        ]
        # MODFLOW cannot start a flow in a channel that has no width without one.
        runoff = abs(runoff) + flow / 50 if method >= 3 else runoff
        roughness = [self.draw(0.03, 0.2), self.draw(0.05, 0.3)]
        shape = {1: roughness[:1], 2: roughness, 3: [self.draw(0.01, 0.03), 0.4, 0.5, 0.25]}
        yield _line(
            *routing, *[3] * int(method == 4), inflow, runoff, *weather, *shape.get(method, [])
        )
        for drop in (0, self.draw(0.01, 0.03)):
            bed = [self.draw(0.02, 0.4), self.draw(0.5, 1.5), self.top[self.firsts[n]] - drop]
            sizes = [self.draw(1, 3), self.draw(0.1, 0.5)][: max(2 - method, 0)]
            if end := bed * (not self.by_reach) + sizes:
                yield _line(*end)
        if method == 2:
            yield _line(*np.array([0, 0.3, 0.8, 1, 1.6, 2, 2.5, 2.5]) * self.draw(0.7, 1.4))
            yield _line(*np.array([0.6, 0.1, 0.06, 0, 0.01, 0.08, 0.1, 0.7]) * self.draw(0.5, 1.5))
        if method == 4:
            yield _line(flow / 20, flow / 2, 8 * flow)
            yield _line(0.03, self.draw(0.1, 0.15), self.draw(0.4, 0.6))
            yield _line(1.0, self.draw(1.2, 1.8), self.draw(2, 3))
