"""Add multi-aquifer wells and lakes, with all that can be observed of them, to the random decks."""

import re
import subprocess
from functools import partial

import numpy as np
from flopy import mf6
from flopy.utils import HeadFile

from gwcv.decks.reading import read_deck
from gwcv.errors import RunError
from gwcv.simulators.programs.executables import find_program
from helpers.random_mf6 import RandomSimulation

# MODFLOW's name for each reading of a pool, and then of a connection.
WELL_READINGS = {"stage": "head", "rate": "rate", "overflow": "fw-rate", "storage": "storage"}
LAKE_READINGS = {"inflow": "ext-inflow"} | {
    name: name.replace(" ", "-")
    for name in (
        *("stage", "rainfall", "evaporation", "runoff", "withdrawal"),
        *("outlet inflow", "storage", "volume", "surface area"),
    )
}


def random_pool_deck(folder, seed, *kinds, **chosen):
    """`kinds` are "MAW" and "LAK", which are also the packages' labels."""
    drawn = RandomPools(folder, seed, **{"perched": False} | chosen)
    for kind in kinds:
        getattr(drawn, f"_{kind.lower()}")()
    # MODFLOW solves a lake apart from the heads, and is slow to close in on the answer.
    drawn.simulation.ims.outer_dvclose = 1e-8
    drawn.simulation.ims.outer_maximum = 1000
    drawn.model.oc.head_filerecord = "flow.hds"
    drawn.model.oc.saverecord = [("HEAD", "ALL")]
    drawn.model.oc.printrecord = [("BUDGET", "ALL")]
    drawn.simulation.write_simulation(silent=True)
    return read_deck(folder / "mfsim.nam", None)


def observed(folder, label):
    """Run MODFLOW. Return its heads as [step, cell], and each reading as [step, item]."""
    done = subprocess.run(
        [find_program("mf6")], cwd=folder, capture_output=True, text=True, timeout=60
    )
    if "Normal termination" not in done.stdout:
        raise RunError(done.stdout[-600:])
    # MODFLOW can stall beside a lake, far from any balance, and still end normally.
    errors = re.findall(
        r"(?s)VOLUME BUDGET.*?DISCREPANCY.*?DISCREPANCY = *(\S+)", (folder / "flow.lst").read_text()
    )
    if any(abs(float(error)) > 0.1 for error in errors):
        raise RunError(f"the budget is out by {errors} percent")
    with HeadFile(folder / "flow.hds") as saved:
        heads = saved.get_alldata()
    readings = {
        path.stem.split(".")[1].replace("_", " "): np.loadtxt(
            path, delimiter=",", skiprows=1, ndmin=2
        )[:, 1:]
        for path in folder.glob(f"{label}.*.csv")
    }
    idle_as_nan = {name: np.where(own == 3e30, np.nan, own) for name, own in readings.items()}
    return heads.reshape(len(heads), -1), idle_as_nan


class RandomPools(RandomSimulation):
    """A simulation whose `packages` may include MAW and LAK.

    If it is `harsh`, wells are drawn down below their screens, and lakes may run dry.
    """

    @property
    def _harsh(self):
        return self.options.get("harsh", False)

    def _value(self, series, low, high):
        """A number, or the name of a time series that is added to `series`."""
        if not (self.options["series"] and len(series) < 4 and self._chance(0.2)):
            return float(self.rng.uniform(low, high))
        series[f"s{len(series)}"] = self.rng.uniform(low, high, 5)
        return f"s{len(series) - 1}"

    def _statuses(self, pool, keyword, level):
        """The lines that change a pool's status, by period. None wakes from a steady sleep."""
        found, steady = {}, self.options["steady"]
        for n in range(self.periods):
            status = self.rng.choice(["active", "constant", "inactive"], p=[0.7, 0.15, 0.15])
            if status == "inactive" and steady[n] and n:
                status = "active"
            found[n] = [(pool, "status", str(status))]
            if status == "constant" and self._chance(0.8):
                found[n].append((pool, keyword, level()))
        return found

    def _finish(self, package, series, of_pools, counts, **others):
        """Add the series and the observations. `counts` are each pool's connections."""
        label = package.package_name.upper()
        if series:
            package.ts.initialize(
                filename=f"{label}.ts",
                timeseries=list(map(tuple, np.column_stack([self._times(), *series.values()]))),
                time_series_namerecord=[tuple(series)],
                interpolation_methodrecord=[("linear",) * len(series)],
            )
        links = [(n + 1, k + 1) for n, count in enumerate(counts) for k in range(count)]
        pools = [(n + 1,) for n in range(len(counts))]
        wanted = {name: (kind, pools) for name, kind in of_pools.items()}
        wanted |= {"exchange": (label, links), "conductance": ("conductance", links), **others}
        files = {
            f"{label}.{name.replace(' ', '_')}.csv": [
                (f"{kind}{n}", kind, *own) for n, own in enumerate(items)
            ]
            for name, (kind, items) in wanted.items()
            if items
        }
        package.obs.initialize(filename=f"{label}.obs", digits=14, continuous=files)

    def _maw(self):
        rng, series, wells, screens = self.rng, {}, [], []
        periods = {n: [] for n in range(self.periods)}
        # A well may stand in a cell whose head is fixed.
        deep = self._pick(self.layer == self.layers - 1, rng.integers(2, 5)) % self.plan.count
        for well, place in enumerate(deep):
            equation = str(rng.choice(["specified", "thiem", "skin", "cumulative", "mean"]))
            cells = np.arange(self.layers) * self.plan.count + place
            cells = cells[self.domain.flat[cells] > 0]
            floor = self.bottom.flat[cells[-1]] - 1
            wells.append((well, rng.uniform(0.1, 1), floor, 24.0, equation, len(cells)))
            for n, cell in enumerate(cells):
                top, bottom = self.top.flat[cell], self.bottom.flat[cell]
                ends = np.array([top, bottom]) + rng.uniform(-0.2, 0.2, 2) * (top - bottom)
                skin = rng.uniform(5, 60) if equation == "specified" else rng.uniform(0.1, 0.3)
                screens.append((well, n, self._id(cell), *ends, skin, rng.uniform(1.2, 1.6)))
            lowest, most = (floor + 1.5, 500) if self._harsh else (20, 90)
            control = rng.choice(["none", "limit", "scaling", "flowing"])
            if control == "flowing":
                periods[0].append((well, "flowing_well", *rng.uniform([21, 20, 0.5], [24, 90, 2])))
            statuses = self._statuses(well, "well_head", partial(self._value, series, lowest, 25))
            for n, lines in statuses.items():
                periods[n] += lines
                if self._chance(0.7):
                    periods[n].append((well, "rate", self._value(series, -most, most / 2)))
                if control == "limit" and self._chance(0.7):
                    limit = "OFF" if self._chance(0.2) else repr(rng.uniform(2 * lowest - 20, 25))
                    periods[n].append((well, "head_limit", limit))
                if control == "scaling" and self._chance(0.7):
                    periods[n].append((well, "rate_scaling", *rng.uniform([lowest, 2], [22, 5])))
        package = mf6.ModflowGwfmaw(
            self.model,
            pname="maw",
            no_well_storage=self._chance(0.3),
            flow_correction=self._chance(0.5),
            flowing_wells=True,
            packagedata=wells,
            connectiondata=[screens[n] for n in rng.permutation(len(screens))],
            perioddata=periods,
        )
        self._finish(package, series, WELL_READINGS, [well[-1] for well in wells])

    def _lak(self):
        rng, series, lakes, links, tables, outlets = self.rng, {}, [], [], [], []
        periods, count = {n: [] for n in range(self.periods)}, int(rng.integers(1, 4))
        # MODFLOW cannot balance a lake that touches a fixed head.
        under = self.top < 26 if self.layers == 1 else self.layer == 1
        beds = self._pick(under & self.inner, 3 * count)
        bare, embedded = self._chance(0.15), self._chance(0.3)
        for lake in range(count):
            own = self._embedded(beds) if embedded and not lake else self._open(beds[lake::count])
            for n, (cell, kind, *sizes) in enumerate(own):
                leakance = 3e30 if bare and kind == "horizontal" else rng.uniform(0.002, 0.02)
                links.append((lake, n, self._id(cell), kind, leakance, *sizes))
            lakes.append((lake, rng.uniform(23, 25), len(own)))
            if own[0][1].startswith("embedded") or self._chance(0.4):
                tables.append((lake, self._lake_table(lake, own[0][1].startswith("embedded"))))
            for _ in range(rng.integers(3)):
                kind, target = rng.choice(["manning", "weir", "specified"]), lake + 1
                target = target if target < count and self._chance(0.7) else -1
                sill, width = self._value(series, 22, 24), rng.uniform(0.002, 0.02)
                outlets.append((len(outlets), lake, target, str(kind), sill, width, 0.04, 1e-3))
            flows = {"rainfall": 3e-3, "evaporation": 3e-3, "runoff": 40, "inflow": 40}
            if self._harsh:
                flows = {"rainfall": 4e-3, "evaporation": 2e-2, "runoff": 5, "inflow": 5}
            statuses = self._statuses(lake, "stage", lambda: self._value(series, 22.5, 25))
            for n, lines in statuses.items():
                periods[n] += lines + [
                    (lake, name, self._value(series, 0, most))
                    for name, most in (flows | {"withdrawal": 200 if self._harsh else 20}).items()
                    if self._chance(0.6)
                ]
        changes = {"rate": (-20, 0), "invert": (22, 24), "rough": (0.02, 0.1), "slope": (0, 2e-3)}
        for lines in periods.values():
            lines += [
                (n, name, self._value(series, *own))
                for n in range(len(outlets))
                for name, own in changes.items()
                if self._chance(0.3)
            ]
        package = mf6.ModflowGwflak(
            self.model,
            pname="lak",
            surfdep=float(rng.choice([0, 0.2, 2])),
            time_conversion=86400,
            length_conversion=float(rng.choice([1, 3.28081])),
            maximum_stage_change=1e-9,
            maximum_iterations=20,
            nlakes=count,
            ntables=len(tables),
            noutlets=len(outlets),
            packagedata=lakes,
            connectiondata=[links[n] for n in rng.permutation(len(links))],
            tables=tables or None,
            outlets=outlets or None,
            perioddata=periods,
        )
        spills = "outlet", [(n + 1,) for n in range(len(outlets))]
        wetted = "wetted-area", [(link[0] + 1, link[1] + 1) for link in links]
        others = {"outlet": spills, "wetted area": wetted}
        self._finish(package, series, LAKE_READINGS, [lake[-1] for lake in lakes], **others)

    def _embedded(self, beds):
        suits = self._wet & self.inner & (self.top > 19)
        suits.flat[beds] = False
        kind, length = str(self.rng.choice(["embeddedh", "embeddedv"])), self.rng.uniform(5, 30)
        return [(cell, kind, 0, 0, length, 0) for cell in self._pick(suits, 1)]

    def _open(self, beds):
        """Each connection's cell, kind, lower and upper elevations, length and width."""
        rng, low = self.rng, self._wet & self.inner
        found = [(cell, "vertical", 0, 0, 0, 0) for cell in beds]
        for cell in [*self._pick(low, 2), *self._pick(self.inner & (self.layer == 0), 2)][
            : rng.integers(5) if self._harsh and found else None
        ]:
            top, bottom = self.top.flat[cell], self.bottom.flat[cell]
            ends = bottom + (top - bottom) * rng.uniform([0, 0.7], [0.3, 1])
            sizes = rng.uniform(30, 60), rng.uniform(50, 100)
            found.append((cell, "horizontal", *ends * self._chance(0.5), *sizes))
        return found

    def _lake_table(self, lake, is_embedded):
        levels = np.array([14.0, 18.0, 21.5, 22.5, self.rng.uniform(23, 27)])
        surface = np.append(0, self.rng.uniform(2e3, 6e3, 4).cumsum() * (1 if self._harsh else 4))
        volume = np.append(0, np.cumsum(np.diff(levels) * (surface[1:] + surface[:-1]) / 2))
        table = np.column_stack([levels, volume, surface, 1.1 * surface][: 3 + is_embedded])
        name = f"lake{lake}.tab"
        mf6.ModflowUtllaktab(
            self.model, nrow=5, ncol=table.shape[1], table=table.tolist(), filename=name
        )
        return name
