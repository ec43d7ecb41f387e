"""Studies of small described aquifers, whose samples come from a known truth."""

import json

import numpy as np
import pandas as pd
import pytest

import gwcv
from gwcv.study.tables import merged

PROGRAMS = [
    "modflow-2005",
    pytest.param("modflow6", marks=[pytest.mark.programs("mf6"), pytest.mark.slow]),
]

RIVER = {"x": [900, 1000], "y": [0, 600], "stage": 22, "bed": 19, "conductance": 0.01}
# All of the recharge, 240 m3/d, leaves by the river in the last of ten columns.
VALLEY = {
    "grid": {"size": [1000, 600], "cell": 100, "top": 20, "bottoms": [0]},
    "conductivity": {"zones": [[5]]},
    "rivers": [RIVER],
    "periods": [{"length": 1000, "recharge": 4e-4}],
}
WELLS = pd.DataFrame(
    [
        (f"W{n + 1}", 50 + 100 * n, y, 1)
        for n, y in enumerate([50, 350, 250, 550, 350, 150, 250, 450, 350])
    ],
    columns=["well", "x", "y", "layer"],
)
STREAM = {"name": "stream", "package": "RIV", "positive": "out"}


def known(*keys):
    """The [parameters] table that takes these inputs, such as "pumping.WEL", as exact."""
    table = {}
    for key in keys:
        *outer, last = key.split(".")
        (table.setdefault(outer[0], {}) if outer else table)[last] = {"fixed": True}
    return table


def _inline(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f'"{key}" = {_inline(item)}' for key, item in value.items()) + "}"
    return f"[{', '.join(map(_inline, value))}]" if isinstance(value, list) else json.dumps(value)


def write_toml(path, settings):
    path.write_text("".join(f"{key} = {_inline(value)}\n" for key, value in settings.items()))


class Case:
    """A description, wells and a study with one uniform candidate, in a folder."""

    def __init__(self, folder, aquifer=VALLEY, program="modflow-2005", wells=WELLS, **study):
        self.folder, self.path = folder, folder / "study.toml"
        write_toml(folder / "base.toml", aquifer)
        wells.to_csv(folder / "wells.csv", index=False)
        self.wells = list(wells["well"])
        usual = {
            "model": {"aquifer": "base.toml", "program": program, "concentration_unit": "mg/L"},
            "observations": {"wells": "wells.csv", "samples": "samples.csv"},
            "candidates": [{"zones": [1, 1]}],
        }
        if program == "modflow6":
            # The other program's cases already run on the built-in simulator.
            usual["calibration"] = {"simulator": "modflow"}
        write_toml(self.path, merged(usual, study))

    def variant(self, name, **changes):
        """The entry of `scenarios` for a description like the base."""
        write_toml(self.folder / f"{name}.toml", {"like": "base.toml"} | changes)
        return {"name": name, "aquifer": f"{name}.toml"}

    def rows(self, variable, times):
        return [(well, time, variable) for well in self.wells for time in times]

    def save(self, table):
        table.to_csv(self.folder / "samples.csv", index=False)

    def sample(self, rows, noise=None, **truth):
        """Simulate a variant, and keep that as the samples. `noise` is absolute, by variable."""
        self.save(pd.DataFrame(rows, columns=["well", "time", "variable"]).assign(value=1))
        model = {"aquifer": self.variant("truth", **truth)["aquifer"]}
        table = self.simulated(noise, model=model, scenarios=None)
        self.save(table)
        return table

    def simulated(self, noise, **changes):
        table = gwcv.simulate(self.study(**changes))
        spread = [(noise or {}).get(variable, 0) for variable in table["variable"]]
        table["value"] += spread * np.random.default_rng(0).standard_normal(len(table))
        return table

    def study(self, **changes):
        return gwcv.load_study(self.path, **changes)

    def run(self, options=None, **changes):
        return gwcv.run(self.study(**changes), **{"jobs": 1} | (options or {}))


def refitted(results):
    """The final values of the only candidate, by property and parameter."""
    table = results.parameters.query("fold == 'refit'")
    return table.set_index(["property", "parameter"])["value"].to_dict()
