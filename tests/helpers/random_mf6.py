"""Small seeded MODFLOW 6 flow decks, written by FloPy, that mix grids, options and boundaries."""

import numpy as np
from flopy import mf6
from scipy.spatial import Voronoi

from gwcv.decks.reading import read_deck

GRIDS = ("dis", "disv", "disu")
PACKAGES = ("WEL", "RIV", "DRN", "GHB", "RCH", "EVT", "HFB")
WIDTH, HEIGHT, GROUND = 500.0, 400.0, 30.0


def random_mf6_deck(folder, seed, **chosen):
    """Keywords override the draws of `RandomSimulation.options`."""
    RandomSimulation(folder, seed, **chosen).simulation.write_simulation(silent=True)
    return read_deck(folder / "mfsim.nam", None)


def changed_properties(deck, seed):
    """Every property, with levels moved a little and the others scaled value by value."""
    rng, found = np.random.default_rng(seed), {}
    for name, own in sorted(deck.properties.items()):
        if name.startswith("level"):
            found[name] = own.values + rng.uniform(0, 0.3, len(own.values))
        else:
            found[name] = own.values * rng.uniform(0.7, 1.4, len(own.values))
    return found


class Plan:
    """One layer's cells, as polygons with centres, and the faces that they share."""

    def __init__(self, rng, is_lattice):
        self.rows, self.columns = int(rng.integers(3, 6)), int(rng.integers(5, 7))
        self.count = self.rows * self.columns
        row, column = np.divmod(np.arange(self.count), self.columns)
        self.west, self.east = column == 0, column == self.columns - 1
        if is_lattice:
            self.faces = [(n, n + 1) for n in np.flatnonzero(~self.east)]
            self.faces += [(n, n + self.columns) for n in np.flatnonzero(row < self.rows - 1)]
            return
        shares = np.column_stack([column + 0.5, self.rows - row - 0.5])
        shares += rng.uniform(-0.35, 0.35, shares.shape)
        self.centres = shares * [WIDTH / self.columns, HEIGHT / self.rows]
        # Mirror images beyond each side make the cells end exactly there.
        mirrors = [((-1, 1), (0, 0)), ((1, -1), (0, 0))]
        mirrors += [((-1, 1), (2 * WIDTH, 0)), ((1, -1), (0, 2 * HEIGHT))]
        diagram = Voronoi(np.vstack([self.centres, *(self.centres * a + b for a, b in mirrors)]))
        regions = [diagram.regions[n] for n in diagram.point_region[: self.count]]
        used = np.unique(np.concatenate(regions))
        self.vertices, self.rings = diagram.vertices[used], []
        for centre, region in zip(self.centres, regions, strict=True):
            x, y = (diagram.vertices[region] - centre).T
            self.rings.append(np.searchsorted(used, region)[np.argsort(-np.arctan2(y, x))])
        self.widths = {
            tuple(sorted(map(int, pair))): np.hypot(*np.subtract(*diagram.vertices[ends]))
            for pair, ends in zip(diagram.ridge_points, diagram.ridge_vertices, strict=True)
            if max(pair) < self.count
        }
        self.faces = sorted(self.widths)

    def areas(self):
        corners = (self.vertices[ring].T for ring in self.rings)
        return np.array([abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 for x, y in corners])

    def polygons(self, layers=1):
        """The `vertices` and `cell2d` of a grid package."""
        cells = [[*c, len(r), *r.tolist()] for c, r in zip(self.centres, self.rings, strict=True)]
        return {
            "nvert": len(self.vertices),
            "vertices": [[n, *point] for n, point in enumerate(self.vertices)],
            "cell2d": [[n, *cell] for n, cell in enumerate(cells * layers)],
        }


class RandomSimulation:
    """A deck that draws only options which the built-in simulator is meant to cover.

    Water flows from fixed heads near 24 in the west to others near 21 in the east.

    The top layer's bottom is at about 12, or at about 22 if some of it is to be `dry`. Where the
    water is `perched`, the fixed heads of the lowest layer are below that layer's top.
    """

    def __init__(self, folder, seed, **chosen):
        rng = self.rng = np.random.default_rng(seed)
        drawn = {
            "grid": GRIDS[rng.integers(len(GRIDS))],
            "layers": int(rng.integers(1, 4)),
            "newton": rng.random() < 0.6,
            "dry": rng.random() < 0.7,
            "perched": rng.random() < 0.4,
            "steady": [[True], [True, False, False], [False, False], [True, True, False]][
                rng.integers(4)
            ],
            "series": rng.random() < 0.5,
            "packages": [name for name in PACKAGES if rng.random() < 0.65],
        }
        self.options = options = drawn | chosen
        self.layers, self.newton = options["layers"], options["newton"]
        self.dry = options["dry"] and self.newton and self.layers > 1
        self.perched = options["perched"] and not self.newton and self.layers > 1
        self.plan = Plan(rng, options["grid"] == "dis")
        self.shape = self.layers, self.plan.count
        self.simulation = mf6.MFSimulation(sim_ws=folder, verbosity_level=0)
        self.simulation.simulation_data.float_precision = 14
        self.simulation.simulation_data.float_characters = 22
        self._clock_and_solver()
        newton = ("NEWTON", "UNDER_RELAXATION")[: rng.integers(1, 3)] if self.newton else None
        self.model = mf6.ModflowGwf(
            self.simulation, modelname="flow", newtonoptions=newton and " ".join(newton)
        )
        self._grid()
        self._conductivity()
        self._storage()
        start = rng.uniform(24, 25, self.shape)
        if self.perched:
            start[-1] = self.top[-1].mean() - 3
        mf6.ModflowGwfic(self.model, strt=self._array(start))
        mf6.ModflowGwfoc(self.model)
        self._chd()
        for name in options["packages"]:
            getattr(self, f"_{name.lower()}")()

    def _chance(self, share):
        return bool(self.rng.random() < share)

    def _array(self, values, layered=True):
        plan = (self.plan.rows, self.plan.columns) if self.options["grid"] == "dis" else (-1,)
        return np.reshape(values, (self.layers, *plan) if layered and not self._is_disu else plan)

    @property
    def _is_disu(self):
        return self.options["grid"] == "disu"

    def _id(self, cell):
        layer, place = divmod(int(cell), self.plan.count)
        if self.options["grid"] == "dis":
            return layer, *divmod(place, self.plan.columns)
        return (int(cell),) if self._is_disu else (layer, place)

    def _pick(self, where, count):
        cells = np.flatnonzero(np.broadcast_to(where, self.shape) & (self.domain > 0))
        return self.rng.permutation(cells)[:count]

    def _clock_and_solver(self):
        rng, self.periods = self.rng, len(self.options["steady"])
        rows = [
            (rng.choice([30.0, 100.0, 250.0]), rng.integers(1, 4), rng.choice([1, 1.4]))
            for _ in range(self.periods)
        ]
        self.end = sum(row[0] for row in rows)
        mf6.ModflowTdis(self.simulation, nper=self.periods, perioddata=rows)
        mf6.ModflowIms(
            self.simulation,
            complexity="moderate",
            outer_dvclose=1e-9,
            outer_maximum=2000,
            inner_dvclose=1e-11,
            inner_maximum=300,
            rcloserecord=1e-8,
            linear_acceleration="bicgstab",
        )

    def _grid(self):
        rng, plan = self.rng, self.plan
        first = 22.0 if self.dry else 12.0
        levels = np.array([first, 2.0, -8.0][: self.layers])[:, None]
        self.bottom = levels + rng.uniform(-1.5, 1.5, self.shape)
        self.bottom[-1] -= 30 * self.perched
        self.top = np.vstack([rng.uniform(GROUND - 6, GROUND, plan.count), self.bottom[:-1]])
        self.domain = np.ones(self.shape, int)
        self.inner = ~(plan.west | plan.east)
        self.layer = np.arange(self.layers)[:, None]
        self.domain.flat[self._pick(self.inner, 2)] = 0
        if self.layers == 3 and not self._is_disu:
            self.domain.flat[self._pick(self.inner & (self.layer == 1), rng.integers(4))] = -1
        if self._is_disu:
            return self._unstructured()
        arrays = {"botm": self._array(self.bottom), "idomain": self._array(self.domain)}
        arrays |= {"top": self._array(self.top[0], layered=False), "nlay": self.layers}
        if self.options["grid"] == "disv":
            return mf6.ModflowGwfdisv(self.model, ncpl=plan.count, **arrays, **plan.polygons())
        sizes = {
            "delr": rng.uniform(60, 120, plan.columns),
            "delc": rng.uniform(60, 120, plan.rows),
        }
        return mf6.ModflowGwfdis(self.model, nrow=plan.rows, ncol=plan.columns, **arrays, **sizes)

    def _unstructured(self):
        plan, areas, thickness = self.plan, self.plan.areas(), (self.top - self.bottom).ravel()
        is_staggered = self._chance(0.7) and "HFB" not in self.options["packages"]
        size, sideways = thickness.size, 1 + is_staggered
        # Each row holds the other cell, IHC, CL12, HWVA and ANGLDEGX.
        links = [[] for _ in range(size)]
        for offset in range(0, size, plan.count):
            for pair, width in plan.widths.items():
                for one, other in (pair, pair[::-1]):
                    x, y = plan.centres[other] - plan.centres[one]
                    face = np.hypot(x, y) / 2, width, np.degrees(np.arctan2(y, x)) % 360
                    links[offset + one].append((offset + other, sideways, *face))
        for upper in range(size - plan.count):
            for one, other in ((upper, upper + plan.count), (upper + plan.count, upper)):
                links[one].append((other, 0, thickness[one] / 2, areas[upper % plan.count], 0))
        table = np.array([row for n in range(size) for row in [(n, 1, 0, 0, 0), *sorted(links[n])]])
        return mf6.ModflowGwfdisu(
            self.model,
            nodes=size,
            nja=len(table),
            top=self.top.ravel(),
            bot=self.bottom.ravel(),
            area=np.tile(areas, self.layers),
            idomain=self.domain.ravel(),
            iac=[len(own) + 1 for own in links],
            ja=table[:, 0].astype(int),
            ihc=table[:, 1].astype(int),
            cl12=table[:, 2],
            hwva=table[:, 3],
            angldegx=table[:, 4],
            **plan.polygons(self.layers),
        )

    def _conductivity(self):
        rng, shape, given = self.rng, self.shape, {}
        along = rng.lognormal(1, 0.5, shape)
        kinds = np.broadcast_to(rng.integers(2, size=(self.layers, 1)), shape).copy()
        kinds[0] |= self.dry or self._chance(0.7)
        if self.dry or self.perched:
            kinds[:] = 1
        elif self._chance(0.3):
            kinds = rng.integers(-1, 2, shape)
            given["thickstrt"] = not self.newton and self._chance(0.7)
        self.kinds = kinds
        ratios = {"k33": rng.uniform(0.02, 0.5, shape)}
        if self.perched:
            ratios["k33"][-2] = rng.uniform(2e-5, 8e-5, self.plan.count)
        if self._chance(0.4):
            ratios["k22"] = rng.uniform(0.3, 2, shape)
            if self._chance(0.6):
                given["angle1"] = self._array(rng.uniform(-90, 90, shape))
        for name, ratio in ratios.items():
            given[f"{name}overk"] = is_ratio = self._chance(0.3)
            given[name] = self._array(ratio if is_ratio else ratio * along)
        if self._chance(0.5):
            given["alternative_cell_averaging"] = str(
                rng.choice(["logarithmic", "amt-lmk", "amt-hmk"])
            )
        # MODFLOW allows neither of these under Newton.
        if not self.newton:
            given["perched"] = self._chance(0.6)
            if self._chance(0.5) and not given.get("thickstrt"):
                given["cvoptions"] = [("VARIABLECV", "DEWATERED")[: rng.integers(1, 3)]]
        mf6.ModflowGwfnpf(self.model, icelltype=self._array(kinds), k=self._array(along), **given)

    def _storage(self):
        rng, steady = self.rng, self.options["steady"]
        if all(steady) and self._chance(0.5):
            return
        is_storativity = self._chance(0.3)
        converts = (
            self.kinds != 0 if self.dry or self._chance(0.7) else rng.random(self.shape) < 0.5
        )
        mf6.ModflowGwfsto(
            self.model,
            storagecoefficient=is_storativity,
            ss_confined_only=self._chance(0.3),
            iconvert=self._array(converts.astype(int)),
            ss=self._array(rng.uniform(1e-4, 2e-3, self.shape) * (10 if is_storativity else 1)),
            sy=self._array(rng.uniform(0.05, 0.25, self.shape)),
            steady_state={n: True for n, own in enumerate(steady) if own},
            transient={n: True for n, own in enumerate(steady) if not own},
        )

    def _given_periods(self, always=False):
        """The periods that have a block. A package may start late."""
        found = [n for n in range(self.periods) if self._chance(0.6) or (always and n == 0)]
        return found or [0]

    def _times(self):
        return [0.0, *np.sort(self.rng.uniform(0, self.end, 3)), self.end + self.rng.integers(2)]

    def _listed(self, kind, cells, columns, multiplier=(0.5, 1.5), always=False, **options):
        """Add a package, given functions for a period's cells and for one cell's `columns`.

        Those give the range of each value, and any series for that value keeps to the range.
        """
        rng, series, periods = self.rng, {}, {}
        ranges = [multiplier] * self._chance(0.35)
        if ranges:
            options["auxiliary"] = [*options.get("auxiliary", []), "factor"]
            options["auxmultname"] = "factor"
        has_series = self.options["series"] and self._chance(0.6)

        def value(low, high, may_vary=True):
            if not (has_series and may_vary and len(series) < 4 and self._chance(0.15)):
                return float(rng.uniform(low, high))
            series[f"s{len(series)}"] = rng.uniform(low, high, 5)
            return f"s{len(series) - 1}"

        for n in self._given_periods(always):
            chosen = cells() if always or not periods or self._chance(0.8) else []
            periods[n] = [
                (self._id(cell), *(value(*own) for own in [*columns(cell), *ranges]))
                for cell in chosen
            ]
        package = kind(self.model, stress_period_data=periods, **options)
        if series:
            factors = rng.choice([1.0, 2.0], len(series))
            methods = rng.choice(["stepwise", "linear", "linearend"], len(series))
            records = np.column_stack([self._times(), np.transpose([*series.values()]) / factors])
            package.ts.initialize(
                filename=f"{package.filename}.ts",
                timeseries=list(map(tuple, records)),
                time_series_namerecord=[tuple(series)],
                interpolation_methodrecord=[tuple(methods.tolist())],
                sfacrecord=[tuple(factors.tolist())],
            )

    @property
    def _wet(self):
        """The cells that a level of 19 or more suits."""
        return self.bottom < 17

    def _chd(self):
        plan, lowest = self.plan, self.layer == self.layers - 1
        self.outlet = plan.east & lowest & self.perched

        def cells():
            sides = (self._pick(side & self._wet, 3) for side in (plan.west, plan.east))
            if self.perched:
                upper = (plan.west | plan.east) & (self.layer == 0)
                sides = self._pick(upper, 8), self._pick(self.outlet, 3)
            return np.concatenate(list(sides))

        def columns(cell):
            if self.outlet.flat[cell]:
                return [(self.top[-1].mean() - 5, self.top[-1].mean() - 4)]
            return [(23.5, 24.5) if plan.west[cell % plan.count] else (20.5, 21.5)]

        self._listed(mf6.ModflowGwfchd, cells, columns, (0.99, 1.01), always=True)

    def _wel(self):
        options, extra = {}, []
        if self.dry or self._chance(0.6):
            is_length = self._chance(0.4)
            options["flow_reduction_length"] = is_length
            options["auto_flow_reduce"] = float(
                self.rng.choice([2.0, 15.0] if is_length else [0.0, 0.3, 0.9, 1.5])
            )
            if not is_length and self._chance(0.3):
                options |= {"auxiliary": ["ramp"], "auto_flow_reduce_auxname": "ramp"}
                extra = [(0.3, 1)]
        rates = (-20, 10) if self.perched else (-80, 20)
        self._listed(
            mf6.ModflowGwfwel, lambda: self._pick(True, 4), lambda _: [rates, *extra], **options
        )

    def _leaky(self, kind, *columns, **options):
        where = self._wet & ((self.layer == 0) | (not self.perched))
        self._listed(kind, lambda: self._pick(where, 4), lambda _: columns, **options)

    def _riv(self):
        self._leaky(mf6.ModflowGwfriv, (23, 24), (5, 60), (20, 22.9))

    def _ghb(self):
        self._leaky(mf6.ModflowGwfghb, (20, 25), (2, 30))

    def _drn(self):
        if self._chance(0.6):
            options = {"auxiliary": ["depth"], "auxdepthname": "depth"}
            self._leaky(mf6.ModflowGwfdrn, (20, 23.5), (10, 90), (-2, 3), **options)
        else:
            self._leaky(mf6.ModflowGwfdrn, (20, 23.5), (10, 90))

    def _as_arrays(self, kind, layer_name, **ranges):
        rng, options, series = self.rng, {"fixed_cell": self._chance(0.3)}, None
        periods = self._given_periods()

        def arrays(low, high, periods):
            return {n: self._array(rng.uniform(low, high, self.plan.count), False) for n in periods}

        # Any but the first array may be kept from an earlier period.
        options |= {
            name: arrays(*own, periods[: None if n == 0 or self._chance(0.5) else 1])
            for n, (name, own) in enumerate(ranges.items())
        }
        if self._chance(0.3) and not self.perched:
            layers = rng.integers(self.layers, size=self.plan.count)
            options[layer_name] = {periods[0]: self._array(layers, layered=False)}
        if self._chance(0.3):
            factors = {n: [own] for n, own in arrays(0.5, 1.5, periods).items()}
            options |= {"auxiliary": ["factor"], "auxmultname": "factor", "aux": factors}
        if self.options["series"] and self._chance(0.5):
            name, own = next(iter(ranges.items()))
            options[name] = dict.fromkeys(periods, "TIMEARRAYSERIES rates")
            series = arrays(*own, map(float, self._times()))
        package = kind(self.model, **options)
        if series:
            package.tas.initialize(
                filename=f"{package.filename}.tas",
                tas_array=series,
                time_series_namerecord="rates",
                interpolation_methodrecord=str(rng.choice(["stepwise", "linear"])),
            )

    def _surface(self):
        return self._pick(self.layer == 0, 12)

    def _rch(self):
        if self._is_disu or self._chance(0.4):
            fixed = self._chance(0.3)
            self._listed(mf6.ModflowGwfrch, self._surface, lambda _: [(0, 2e-3)], fixed_cell=fixed)
        else:
            self._as_arrays(mf6.ModflowGwfrcha, "irch", recharge=(0, 1e-3))

    def _evt(self):
        rate, surface, depth = (0, 1.5e-3), (22, 26), (2, 5)
        if not self._is_disu and self._chance(0.4):
            return self._as_arrays(
                mf6.ModflowGwfevta, "ievt", rate=rate, surface=surface, depth=depth
            )
        bends = int(self.rng.integers(3))
        stated = bends > 0 and self._chance(0.5)
        shares = [*[(0.2, 0.45), (0.55, 0.8)][:bends], *[(0.4, 0.7), (0.05, 0.3)][:bends]]
        # MODFLOW crashes if a time series gives one of these.
        fixed = [(*share, False) for share in [*shares, *[(0.7, 1)] * stated]]
        columns = [surface, rate, depth, *fixed]
        return self._listed(
            mf6.ModflowGwfevt,
            self._surface,
            lambda _: columns,
            nseg=bends + 1,
            surf_rate_specified=stated,
        )

    def _hfb(self):
        faces = np.array(self.plan.faces)
        pairs = np.concatenate([faces + layer * self.plan.count for layer in range(self.layers)])
        pairs = self.rng.permutation(pairs[(self.domain.flat[pairs] > 0).all(axis=1)])[:6]
        walls = [(*map(self._id, pair), self.rng.uniform(0.002, 0.05)) for pair in pairs]
        mf6.ModflowGwfhfb(self.model, stress_period_data={0: walls})
