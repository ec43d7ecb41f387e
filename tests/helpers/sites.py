"""A coarse copy of the reference site, on which a whole study takes under a second."""

import shutil

import numpy as np
import pandas as pd

import gwcv
from gwcv.decks.builders.build import build_deck
from gwcv.study.aquifer import AquiferDescription
from gwcv.study.shipped import shipped
from gwcv.study.tables import read_toml

STUDY = """
[model]
flow = "deck/flow.nam"
transport = "deck/transport.nam"

[observations]
wells = "wells.csv"
samples = "samples.csv"

[errors.concentration]
absolute = 25.0

[parameters.k]
initial = 5.0
bounds = [0.01, 1000.0]

[[candidates]]
zones = [1, 1]

[[candidates]]
zones = [3, 2]

[validation]
train_until = 5110

[forecast]
every = 1825
method = "training-fit"
"""


def coarse_aquifer(**changes):
    coarse = {"grid": {"cell": 100}, "transport": {"step": 182.5}}
    return read_toml(shipped("models") / "small.toml", AquiferDescription, coarse | changes)


def make_site(folder):
    build_deck(coarse_aquifer()).write(folder / "deck", {})
    shutil.copy(shipped("templates") / "synthetic-zones" / "wells.csv", folder)
    (folder / "study.toml").write_text(STUDY)
    resample(folder, ["concentration"])
    return folder


def resample(folder, variables, times=range(365, 6206, 365), relative=0.1, absolute=2.0):
    """Replace the samples by the deck's own values with noise."""
    wells = pd.read_csv(folder / "wells.csv")["well"]
    rows = [(well, time, variable, 0) for variable in variables for well in wells for time in times]
    save(folder, pd.DataFrame(rows, columns=["well", "time", "variable", "value"]))
    table = gwcv.simulate(gwcv.load_study(folder / "study.toml", errors=None))
    first, second = np.random.default_rng(1).standard_normal((2, len(table)))
    solute = np.maximum(table["value"] * (1 + relative * first) + absolute * second, 0)
    table["value"] = np.where(table["variable"] == "head", table["value"] + 0.02 * first, solute)
    save(folder, table)


def samples(folder):
    return pd.read_csv(folder / "samples.csv", float_precision="round_trip")


def save(folder, table):
    table.to_csv(folder / "samples.csv", index=False)


def run(folder, out=None, *, options=None, **changes):
    study = gwcv.load_study(folder / "study.toml", **changes)
    return gwcv.run(study, out, **{"report": False} | (options or {}))


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def fitted(results, fold=None):
    table = results.parameters
    return (table if fold is None else table[table["fold"] == fold])["value"].to_numpy()
