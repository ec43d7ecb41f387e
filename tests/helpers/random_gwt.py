"""Small seeded MODFLOW 6 decks with transport, on the flows of `RandomSimulation`."""

import numpy as np
from flopy import mf6

from gwcv.aquifer.properties import of_species
from gwcv.aquifer.timing import step_ends
from gwcv.decks.reading import read_deck
from helpers.random_decks import probes_at
from helpers.random_mf6 import RandomSimulation


def random_gwt_deck(folder, seed, **chosen):
    """Keywords override the draws of the flow's options and of `RandomPlumes.solute`."""
    RandomPlumes(folder, seed, **chosen).simulation.write_simulation(silent=True)
    return read_deck(folder / "mfsim.nam", None)


def every_concentration(deck):
    """Every species in every active cell, at time zero, at each step's end and between two."""
    ends = step_ends(deck.periods)
    times = np.union1d(ends, [0, 0.7 * ends[-1]])
    names = [of_species("concentration", n) for n in range(len(deck.species))]
    return probes_at(np.flatnonzero(deck.grid.active), **dict.fromkeys(names, times))


class RandomPlumes(RandomSimulation):
    """The flow's listed packages carry a concentration for each species."""

    def __init__(self, folder, seed, **chosen):
        rng = np.random.default_rng([seed, 1])
        drawn = {
            "species": int(rng.choice([1, 1, 2])),
            "scheme": str(rng.choice(["upstream", "central", "tvd"])),
            "dispersion": rng.random() < 0.8,
            "diffusion": rng.random() < 0.4,
            "sorption": rng.random() < 0.5,
            "decay": rng.random() < 0.5,
            "xt3d": False,
            "clean": rng.random() < 0.3,
        }
        self.solute = drawn | chosen
        self.names = [f"solute{n}" for n in range(self.solute["species"])]
        self.carriers = []
        if self.solute["scheme"] == "central":
            chosen = {"dry": False} | chosen
        super().__init__(folder, seed, **chosen)
        self.flow, self.model.npf.thickstrt = self.model, None
        self.porosity, self.density = self._varied(0.25, 0.35), self._varied(1.4, 1.9)
        ranges = {"alh": (10, 60), "ath1": (1, 9), "alv": (2, 9), "ath2": (0.1, 1), "atv": (0.5, 3)}
        self.dispersivities = {
            name: self._varied(*own)
            for name, own in ranges.items()
            if self.solute["dispersion"] and (name in ("alh", "ath1") or self._chance(0.5))
        }
        for name in self.names:
            self._transport(name)

    def _pick(self, where, count):
        """Inactive cells keep away from the corners, where they could leave a dead end."""
        if where is self.inner:
            row, column = np.divmod(np.arange(self.plan.count), self.plan.columns)
            where = where & (row > 0) & (row < self.plan.rows - 1) & (column > 1) & (column < 4)
        return super()._pick(where, count)

    def _varied(self, low, high):
        return self._array(self.rng.uniform(low, high, self.shape))

    def _listed(self, kind, cells, columns, *others, **options):
        if isinstance(self.model, mf6.ModflowGwt) or not self._chance(0.8):
            return super()._listed(kind, cells, columns, *others, **options)
        # MODFLOW cannot converge if a dry cell keeps the solute of the water that it loses.
        is_mixed = (kind is mf6.ModflowGwfevt or self._chance(0.1)) and not self.dry
        options["auxiliary"] = [*options.get("auxiliary", []), *self.names]
        options["pname"] = f"carrier{len(self.carriers)}"
        self.carriers.append((options["pname"], "auxmixed" if is_mixed else "aux"))
        strengths = [(0, 0, False) if is_mixed else (0, 60)] * len(self.names)
        return super()._listed(kind, cells, lambda n: [*columns(n), *strengths], *others, **options)

    def _as_arrays(self, kind, layer_name, **ranges):
        if kind is not mf6.ModflowGwfrcha or self._chance(0.3):
            return super()._as_arrays(kind, layer_name, **ranges)

        def plan(low, high):
            return self._array(self.rng.uniform(low, high, self.plan.count), layered=False)

        periods = self._given_periods()
        self.carriers.append(("rain", "aux"))
        return kind(
            self.model,
            pname="rain",
            auxiliary=self.names,
            recharge={n: plan(*ranges["recharge"]) for n in periods},
            aux={n: [plan(0, 40) for _ in self.names] for n in periods},
        )

    def _transport(self, name):
        solute, simulation = self.solute, self.simulation
        self.model = model = mf6.ModflowGwt(simulation, modelname=name)
        solver = mf6.ModflowIms(
            simulation,
            filename=f"{name}.ims",
            outer_dvclose=1e-7,
            outer_maximum=2000,
            under_relaxation="simple",
            under_relaxation_gamma=0.6,
            inner_dvclose=1e-11,
            inner_maximum=300,
            rcloserecord=1e-8,
            linear_acceleration="bicgstab",
        )
        simulation.register_ims_package(solver, [name])
        mf6.ModflowGwfgwt(simulation, exgmnamea="flow", exgmnameb=name, filename=f"{name}.exg")
        kind = self.options["grid"]
        grid = self.flow.get_package(kind)
        sizes = {"dis": "nlay nrow ncol delr delc botm", "disv": "nlay ncpl botm"}
        names = sizes.get(kind, "nodes nja bot area iac ja ihc cl12 hwva angldegx").split()
        given = {key: getattr(grid, key).get_data() for key in (*names, "top", "idomain")}
        if kind != "dis":
            given |= self.plan.polygons(self.layers if self._is_disu else 1)
        getattr(mf6, f"ModflowGwt{kind}")(model, **given)
        mf6.ModflowGwtic(model, strt=0.0 if solute["clean"] else self._varied(0, 20))
        mf6.ModflowGwtoc(model)
        if solute["scheme"]:
            mf6.ModflowGwtadv(model, scheme=solute["scheme"])
        spreading = self.dispersivities | (
            {"diffc": self._varied(0.01, 0.3)} if solute["diffusion"] else {}
        )
        if spreading:
            mf6.ModflowGwtdsp(model, xt3d_off=not solute["xt3d"], **spreading)
        self._storage_and_reactions()
        mf6.ModflowGwtssm(model, sources=[(*own, name) for own in self.carriers] or None)
        if self._chance(0.3):
            mf6.ModflowGwtfmi(model, flow_imbalance_correction=True)
        if solute["clean"] or self._chance(0.6):
            self._listed(
                mf6.ModflowGwtcnc, lambda: self._pick(True, 2), lambda _: [(30, 100)], always=True
            )
        if self._chance(0.6):
            self._listed(mf6.ModflowGwtsrc, lambda: self._pick(self._wet, 2), lambda _: [(0, 3000)])

    def _storage_and_reactions(self):
        given = {}
        if self.solute["sorption"]:
            given |= {"sorption": "linear", "bulk_density": self.density}
            given["distcoef"] = self._varied(0.02, 0.3)
        if self.solute["decay"]:
            given |= {"first_order_decay": True, "decay": self._varied(5e-4, 5e-3)}
            given |= {"decay_sorbed": self._varied(0, 3e-3)} if given.get("sorption") else {}
        mf6.ModflowGwtmst(self.model, porosity=self.porosity, **given)
