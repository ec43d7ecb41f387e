"""Seeded decks that mix the built-in simulator's transport options with its flow options.

Run this file, with the real programs installed, to write the recorded decks afresh.
"""

import shutil
import tempfile
from pathlib import Path

import flopy
import numpy as np

from gwcv.aquifer.properties import of_species
from gwcv.decks.reading import read_deck
from gwcv.simulators.programs.simulator import ProgramSimulator
from helpers.places import RECORDINGS
from helpers.random_decks import probes_at, values_from
from helpers.random_flow import random_flow_model

RECORDED = RECORDINGS / "transport"
SCHEMES = {"upstream": (0, 1), "central": (0, 2), "TVD": (-1, 1)}
LIST_KINDS = {"WEL": 2, "DRN": 3, "RIV": 4, "GHB": 5}


def mixed_deck(folder, seed, flow=(), **chosen):
    """Keywords override the draws for transport, and `flow` those for flow."""
    water = random_flow_model(folder, seed, **linked_flow(seed) | dict(flow))
    solute = transport_model(water, seed, **chosen)
    water.write_input()
    solute.write_input()
    return read_deck(folder / "flow.nam", folder / "transport.nam")


def linked_flow(seed):
    """The link file is not true to the flow model under other draws of these two options."""
    return {"ramps": False, "options": [["constantcv"], ["storagecoefficient"], []][seed % 3]}


def transport_model(water, seed, **chosen):
    """FloPy's transport model on the flow model `water`, not yet written."""
    rng = np.random.default_rng([seed, 1])
    drawn = {
        "scheme": rng.choice(["upstream", "central", "TVD", "TVD"]),
        "species": int(rng.choice([1, 1, 2, 3])),
        "dispersion": rng.random() < 0.85,
        "cross_terms": [(0, 1), (1, 1), (0, 200)][rng.integers(3)],
        "diffusion": rng.choice(["none", "by layer", "by species"]),
        "sorption": rng.random() < 0.5,
        "decay": rng.random() < 0.5,
        "holes": rng.random() < 0.3,
        "first_step": float(rng.choice([0, 0, 1.7])),
        "growth": float(rng.choice([1, 1.2])),
        "longest": float(rng.choice([0, 6.1])),
        "saves": rng.random() < 0.5,
        "uptake": rng.choice([-1.0, -1.0, -1.0, 0.0]),
    }
    options = drawn | {"thicker": 1.0, "layer_types": None, "places": ()} | chosen
    solute = flopy.mt3d.Mt3dms(
        "transport", modflowmodel=water, model_ws=water.model_ws, ftlfilename="f.ftl", exe_name=None
    )
    for add in (_medium, _processes, _sources):
        add(solute, water, rng, options)
    return solute


def _by_species(options, **draws):
    """FloPy's keywords: sp1 for the first species, then sp12 and so on."""
    suffixes = ["", *range(2, options["species"] + 1)]
    return {f"{name}{n}": draw() for name, draw in draws.items() for n in suffixes}


def _medium(solute, water, rng, options):
    shape, lengths = water.bas6.ibound.shape, water.dis.perlen.array
    status = np.ones(shape, int)
    status.flat[rng.choice(status.size, 2, replace=False)] = -1, not options["holes"]
    # FloPy counts confining beds among the layers.
    beds = water.dis.laycbd.array
    surfaces = np.concatenate([water.dis.top.array[None], water.dis.botm.array])
    thickness = -np.diff(surfaces, axis=0)[np.arange(len(beds)) + np.cumsum(beds) - beds]
    saves = (lengths.sum() * np.array([0.23, 0.71])).round(1).tolist() * options["saves"]
    flopy.mt3d.Mt3dBtn(
        solute,
        ncomp=options["species"],
        mcomp=options["species"],
        icbund=status,
        dz=thickness * options["thicker"],
        laycon=options["layer_types"],
        prsity=rng.uniform(0.15, 0.35, shape),
        dt0=options["first_step"],
        ttsmult=options["growth"],
        ttsmax=options["longest"],
        nprs=len(saves),
        timprs=saves or None,
        **_by_species(options, sconc=lambda: rng.uniform(10, 60, shape)),
    )


def _processes(solute, water, rng, options):
    packages, shape = flopy.mt3d, water.bas6.ibound.shape
    method, weighting = SCHEMES[options["scheme"]]
    packages.Mt3dAdv(solute, mixelm=method, nadvfd=weighting, percel=0.75)
    if options["dispersion"]:
        own = options["diffusion"] == "by species"
        most = 0.2 * (options["diffusion"] != "none")
        packages.Mt3dDsp(
            solute,
            al=rng.uniform(2, 10, shape),
            trpt=rng.uniform(0.1, 0.4, shape[0]),
            trpv=rng.uniform(0.02, 0.1, shape[0]),
            multiDiff=own,
            **(
                _by_species(options, dmcoef=lambda: rng.uniform(0, most, shape))
                if own
                else {"dmcoef": rng.uniform(0, most, (shape[0], 1))}
            ),
        )
    if options["sorption"] or options["decay"]:
        packages.Mt3dRct(
            solute,
            isothm=int(options["sorption"]),
            ireact=int(options["decay"]),
            igetsc=0,
            rhob=rng.uniform(1.4, 1.9, shape),
            **_by_species(
                options,
                sp1=lambda: rng.uniform(0.05, 0.3, shape),
                rc1=lambda: rng.uniform(1e-3, 1e-2, shape),
                rc2=lambda: rng.uniform(1e-3, 1e-2, shape),
            ),
        )
    implicit, outer = options["cross_terms"]
    packages.Mt3dGcg(solute, mxiter=outer, iter1=500, ncrs=implicit, cclose=1e-6)


def _sources(solute, water, rng, options):
    status, periods = water.bas6.ibound.array, range(water.nper)

    def point(cell, kind):
        strengths = rng.uniform(20, 100, options["species"]).round(1).tolist()
        if kind == -1 and len(strengths) > 1:
            strengths[rng.integers(len(strengths))] = -1
        return [*cell, strengths[0], kind, *strengths * (len(strengths) > 1)]

    def points(period):
        held, loaded = rng.permutation(np.argwhere(status > 0))[:2].tolist()
        places = [(held, -1), (loaded, 15), *((cell, 1) for cell in np.argwhere(status < 0))]
        places += options["places"]
        for name, kind in {"CHD": 1, **LIST_KINDS}.items():
            if package := water.get_package(name):
                given = package.stress_period_data.data
                rows = given[max(n for n in given if n <= period)]
                places += [(tuple(row)[:3], kind) for row in rows]
        return [point(*place) for place in places if place[1] == 15 or rng.random() < 0.7]

    def some_periods(draw):
        return {n: draw(n) for n in periods if n == 0 or rng.random() < 0.6}

    areal, recharged = {}, some_periods(int)
    if water.get_package("RCH"):
        areal["crch"] = lambda: {n: rng.uniform(5, 50, status.shape[1:]) for n in recharged}
    if water.get_package("EVT"):
        areal["cevt"] = lambda: float(options["uptake"])
    flopy.mt3d.Mt3dSsm(
        solute,
        stress_period_data=some_periods(points),
        mxss=10 * status.size + 50,
        **_by_species(options, **areal),
    )


def plume_probes(deck):
    """Every species in every active cell, at the ends of periods and between steps."""
    ends = np.cumsum([period.length for period in deck.transport.basic.periods])
    times = np.union1d(ends, ends[-1] * np.array([0, 0.013, 0.37, 0.81]))
    names = [of_species("concentration", n) for n in range(len(deck.species))]
    return probes_at(np.flatnonzero(deck.active("concentration")), **dict.fromkeys(names, times))


def plume_gap(probes, found, expected):
    """The worst species' largest difference, as a share of its peak."""
    error, species = np.abs(found - expected), np.unique(probes.variable)
    return max(error[m].max() / expected[m].max() for m in probes.variable == species[:, None])


EVERYTHING = {
    "species": 2,
    "uptake": -1,
    "dispersion": True,
    "sorption": True,
    "decay": True,
    "holes": True,
}
WATER_TABLE = {
    "shape": (3, 4, 5),
    "steady": [True, False],
    "convertible": True,
    "perched": False,
    "packages": ["WEL", "CHD", "RCH", "RIV", "DRN", "GHB", "EVT"],
}


def record():
    kinds = {
        "upstream": {"cross_terms": (0, 1), "species": 1},
        "central": {"cross_terms": (1, 1), "holes": False},
        "TVD": {"cross_terms": (0, 200)},
    }
    for seed, (scheme, options) in enumerate(kinds.items()):
        with tempfile.TemporaryDirectory() as scratch:
            chosen = EVERYTHING | options | {"scheme": scheme}
            deck = mixed_deck(Path(scratch), seed, WATER_TABLE, **chosen)
        folder = RECORDED / scheme.lower()
        shutil.rmtree(folder, ignore_errors=True)
        deck.write(folder, {})
        found = values_from(ProgramSimulator(deck, plume_probes(deck)))
        np.save(folder / "concentrations.npy", found.astype("f4"))


if __name__ == "__main__":
    record()
