"""Seeded flow decks, written by FloPy, that mix every option of the built-in simulator."""

from dataclasses import replace

import flopy
import numpy as np

from gwcv.aquifer.timing import step_ends
from gwcv.decks.reading import read_deck
from helpers.random_decks import probes_at

OPTIONAL = ("WEL", "CHD", "RCH", "RIV", "DRN", "GHB", "EVT", "HFB")
LPF_OPTIONS = ("constantcv", "nocvcorrection", "novfc", "storagecoefficient")


def random_flow_model(folder, seed, scaled=(), **chosen):
    """FloPy's model, not yet written, to which transport can be added.

    Keywords override the draws. `scaled` maps properties to a factor, or for levels an offset.
    """
    rng = np.random.default_rng(seed)
    plans = [(5, 6), (4, 7), (7, 5), (6, 6), (1, 9), (8, 1)]
    drawn = {
        "shape": (int(rng.integers(1, 5)), *plans[rng.integers(6)]),
        "steady": rng.random(rng.integers(1, 4)) < 0.4,
        "package": rng.choice(["LPF", "BCF"]),
        "convertible": rng.random() < 0.7,
        "beds": rng.random() < 0.4,
        "perched": rng.random() < 0.35,
        "packages": [kind for kind in OPTIONAL if rng.random() < 0.65],
        "options": [option for option in LPF_OPTIONS if rng.random() < 0.25],
        "marked": rng.random() < 0.6,
        "ramps": rng.random() < 0.5,
        "fixed_to_fixed": rng.random() < 0.3,
        "free": bool(rng.integers(2)),
    }
    return _Builder(folder, rng, drawn | chosen, dict(scaled)).model


def random_flow_deck(folder, seed, scaled=(), **chosen):
    random_flow_model(folder, seed, scaled, **chosen).write_input()
    return read_deck(folder / "flow.nam", None)


class _Builder:
    def __init__(self, folder, rng, options, scaled):
        self.rng, self.options, self.scaled = rng, options, scaled
        self.shape, self.periods = options["shape"], range(len(options["steady"]))
        version = "mfnwt" if options["package"] == "UPW" else "mf2005"
        self.model = flopy.modflow.Modflow("flow", model_ws=folder, exe_name=None, version=version)
        self._grid()
        self._cells()
        self._aquifer()
        self._lists()
        self._areal()
        if version == "mfnwt":
            flopy.modflow.ModflowNwt(self.model, headtol=1e-7, fluxtol=1e-4, maxiterout=500)
        else:
            flopy.modflow.ModflowPcg(self.model, mxiter=500, iter1=200, hclose=2e-7, rclose=1e-3)

    def _times(self, name, values):
        return values * self.scaled.get(name, 1)

    def _level(self, kind, value):
        return round(value, 2) + self.scaled.get(f"level:{kind}", 0)

    def _pick(self, where, count):
        return self.rng.permutation(np.argwhere(where))[:count].tolist()

    def _grid(self):
        rng, (layers, *plan), count = self.rng, self.shape, len(self.periods)
        self.beds = (rng.random(layers) < 0.6) & self.options["beds"]
        self.perched = self.options["perched"] and self.options["convertible"] and layers > 1
        self.beds[0] |= self.perched
        self.beds[-1] = False
        parts = [size for bed in self.beds for size in ([14, 2] if bed else [14])]
        top = rng.uniform(6, 8, plan).round(1)
        surfaces = top - np.cumsum([size + rng.uniform(0, 1, plan).round(1) for size in parts], 0)
        self.dis = flopy.modflow.ModflowDis(
            self.model,
            *self.shape,
            nper=count,
            delr=rng.uniform(10, 30, plan[1]).round(1),
            delc=rng.uniform(10, 30, plan[0]).round(1),
            laycbd=self.beds.astype(int),
            top=top,
            botm=surfaces,
            perlen=rng.choice([10.0, 40.0, 150.0], count),
            nstp=rng.integers(1, 5, count),
            tsmult=rng.choice([1, 1.5], count),
            steady=list(self.options["steady"]),
        )

    def _cells(self):
        """Heads cross the top of the first layer. Under a perched one, the second drains."""
        along = 2 if self.shape[2] > 1 else 1
        place = np.indices(self.shape)[along]
        self.inlet, self.outlet = place == 0, place == place.max()
        self.status = np.ones(self.shape, int)
        self.inner = ~(self.inlet | self.outlet)
        if min(self.shape[1:]) > 1:
            for cell in self._pick(self.inner, 2):
                self.status[tuple(cell)] = 0
        self.inner &= self.status > 0
        self.datum = np.zeros(self.shape)
        self.datum[1:] = -16 * self.perched
        head = self.datum + 8 - 4 * place / place.max()
        if self.options["marked"]:
            self.status[self.inlet] = -1
            head[self.inlet] += self.scaled.get("level:CHD", 0)
        flopy.modflow.ModflowBas(
            self.model,
            ibound=self.status,
            strt=head,
            ifrefm=self.options["free"],
            ichflg=self.options["fixed_to_fixed"],
        )

    def _aquifer(self):
        rng, shape, options = self.rng, self.shape, self.options
        conductivity = self._times("conductivity", rng.lognormal(1, 0.6, shape))
        storage = self._times("specific_storage", rng.uniform(1e-4, 2e-3, shape))
        drained = self._times("specific_yield", rng.uniform(0.05, 0.25, shape))
        ratio = self._times("anisotropy", rng.uniform(2, 50, shape))
        bed = rng.uniform(1e-3, 4e-3, shape) * (1 if self.perched else 10)
        kinds = (rng.random(shape[0]) < 0.6) & options["convertible"]
        kinds[0] = options["convertible"]
        kinds[1:2] |= self.perched
        if options["package"] == "BCF":
            codes = kinds * rng.choice([2, 3], shape[0])
            codes[0] = kinds[0] * rng.choice([1, 2, 3])
            leakance = np.where(self.beds[:, None, None], bed / 2, conductivity / ratio / 14)
            flopy.modflow.ModflowBcf(
                self.model,
                laycon=codes,
                trpy=rng.choice([1, 0.5], shape[0]),
                tran=14 * conductivity,
                hy=conductivity,
                vcont=leakance[:-1] if shape[0] > 1 else 1,
                sf1=np.where(codes[:, None, None] == 1, drained, 14 * storage),
                sf2=drained,
            )
            return
        as_ratio, upstream = rng.integers(2, size=shape[0]), options["package"] == "UPW"
        (flopy.modflow.ModflowUpw if upstream else flopy.modflow.ModflowLpf)(
            self.model,
            laytyp=kinds.astype(int),
            hk=conductivity,
            chani=rng.choice([1, 0.5, -1], shape[0]),
            hani=rng.uniform(0.5, 2, shape),
            layvka=as_ratio,
            vka=np.where(as_ratio[:, None, None], ratio, conductivity / ratio),
            vkcb=bed,
            ss=storage,
            sy=drained,
            **dict.fromkeys([] if upstream else options["options"], True),
        )

    def _by_period(self, draw):
        """Some periods reuse the one before."""
        return {n: draw() for n in self.periods if n == 0 or self.rng.random() < 0.6}

    def _leaky(self, kind, cells, low, high, bed=False):
        rng = self.rng

        def row(cell):
            level = self.datum[tuple(cell)] + rng.uniform(low, high)
            conductance = self._times(f"conductance:{kind}", round(rng.uniform(5, 60), 1))
            bottom = [round(level - rng.uniform(0.3, 2), 2)] * bed
            return [*cell, self._level(kind, level), conductance, *bottom]

        return self._by_period(lambda: [row(cell) for cell in cells()])

    def _lists(self):
        rng, packages, model = self.rng, flopy.modflow, self.model
        present, anywhere = self.options["packages"], np.ones(self.shape, bool)
        if "CHD" in present:
            packages.ModflowChd(model, stress_period_data=self._by_period(self._fixed_heads))
        if "GHB" in present or not self.options["marked"] or self.perched:
            edges = np.argwhere(self.inlet | self.outlet).tolist()
            packages.ModflowGhb(model, stress_period_data=self._leaky("GHB", lambda: edges, 3, 8))
        if "RIV" in present:
            rivers = self._leaky("RIV", lambda: 2 * self._pick(anywhere, 3), 5, 9, bed=True)
            packages.ModflowRiv(model, stress_period_data=rivers)
        if "DRN" in present:
            drains = self._leaky("DRN", lambda: self._pick(anywhere, 5), 3, 8)
            packages.ModflowDrn(model, stress_period_data=drains)
        if "WEL" in present:
            rates = self._by_period(
                lambda: [
                    [*cell, self._times("pumping:WEL", round(rng.uniform(-25, 10), 1))]
                    for cell in self._pick(anywhere, 4)
                ]
            )
            packages.ModflowWel(model, stress_period_data=rates)
        if "HFB" in present:
            steps = [(0, 1)] * (self.shape[2] > 1) + [(1, 0)] * (self.shape[1] > 1)
            walls = [
                [k, i, j, i + down, j + right, round(rng.uniform(0.01, 0.2), 3)]
                for down, right in steps
                for k, i, j in self._pick(anywhere[:, down:, right:], 3)
            ]
            packages.ModflowHfb(model, nphfb=0, nhfbnp=len(walls) + 1, hfb_data=walls + walls[:1])

    def _fixed_heads(self):
        rows = []
        for cell in self._pick(self.outlet, 3):
            start = self.datum[tuple(cell)] + self.rng.uniform(3, 5)
            end = start + self.rng.uniform(-1, 1) * self.options["ramps"]
            rows.append([*cell, self._level("CHD", start), self._level("CHD", end)])
        return rows

    def _areal(self):
        rng, plan, present = self.rng, self.shape[1:], self.options["packages"]
        if "RCH" in present:
            flopy.modflow.ModflowRch(
                self.model,
                nrchop=int(rng.integers(1, 4)),
                rech=self._by_period(lambda: self._times("recharge", rng.uniform(0, 5e-3, plan))),
                irch=rng.integers(self.shape[0], size=plan),
            )
        if "EVT" in present:
            flopy.modflow.ModflowEvt(
                self.model,
                nevtop=int(rng.integers(1, 4)),
                surf=rng.uniform(5, 9, plan),
                evtr=self._by_period(lambda: rng.uniform(0, 4e-3, plan)),
                exdp=rng.uniform(1, 3, plan),
                ievt=rng.integers(self.shape[0], size=plan),
            )


def flow_probes(deck, times=None):
    """Heads and every package's flow in all active cells, at and between the ends of steps."""
    ends = step_ends(deck.periods)
    times = (
        np.union1d(ends, ends[-1] * np.array([0, 0.013, 0.37, 0.81])) if times is None else times
    )
    names = ["head", *(f"flow:{name}" for name in deck.flow_packages)]
    probes = probes_at(np.flatnonzero(deck.grid.active), **dict.fromkeys(names, times))
    return replace(probes, required=0)


def gaps(probes, found, expected):
    """The worst difference in head as a share of the range, and in flow of the largest flow.

    Both are infinite unless the same cells are dry.
    """
    if not np.array_equal(wet := np.isfinite(expected), np.isfinite(found)):
        return np.inf, np.inf
    heads, error = wet & (probes.variable == "head"), np.abs(found - expected)
    flows = wet & ~heads
    worst = error[flows].max() / np.abs(expected[flows]).max()
    return error[heads].max() / np.ptp(expected[heads]), worst
