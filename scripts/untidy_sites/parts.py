"""The parts from which each family makes a site: decks, wells, rounds and true values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gwcv.aquifer.properties import Properties
from gwcv.aquifer.quantities import CONCENTRATION, HEAD, Quantity
from gwcv.decks.builders.build import build_deck
from gwcv.decks.deck import Deck
from gwcv.errors import RunError
from gwcv.simulators.builtin.simulator import BuiltinSimulator
from gwcv.simulators.probes import Probes
from gwcv.study.aquifer import AquiferDescription

YEAR = 365
GAUGE, SCENARIO = "river", "new well"
TRUTH, TRUE_CHANGES = "truth.csv", "true_changes.csv"
_QUANTITIES = {"head": HEAD, "concentration": CONCENTRATION, "flow": Quantity("flow", "RIV")}
_DAYS_IN_A_ROUND = 4


@dataclass(frozen=True)
class UntidySite:
    """What the user has, and the true values that the forecasts are scored against."""

    deck: Deck
    wells: pd.DataFrame
    samples: pd.DataFrame
    truth: pd.DataFrame
    scenario: Deck | None = None
    true_changes: pd.DataFrame | None = None

    def write(self, folder: Path) -> Path:
        """Write the site's files, and return the path of its study file."""
        lines = ["[model]", *_written(self.deck, folder / "deck")]
        lines += ["", "[observations]", 'wells = "wells.csv"', 'samples = "samples.csv"']
        if (self.samples["well"] == GAUGE).any():
            lines += ["", "[[gauges]]", f'name = "{GAUGE}"', 'package = "RIV"', 'positive = "out"']
        if self.scenario:
            lines += ["", "[[scenarios]]", f'name = "{SCENARIO}"']
            lines += _written(self.scenario, folder / "scenario")
        lines += ["", "[forecast]", f"until = {self.deck.end('head'):g}", ""]
        tables = {"wells.csv": self.wells, "samples.csv": self.samples}
        for name, table in (tables | {TRUTH: self.truth, TRUE_CHANGES: self.true_changes}).items():
            if table is None:
                # Another site may have been written here before, and its changes would be scored.
                (folder / name).unlink(missing_ok=True)
            else:
                table.to_csv(folder / name, index=False, float_format="%.8g")
        (study := folder / "study.toml").write_text("\n".join(lines), "utf-8")
        return study


def _written(deck: Deck, folder: Path) -> list[str]:
    """Write a deck, and return the lines by which a study names it."""
    folder.mkdir(parents=True, exist_ok=True)
    deck.write(folder, {})
    files = zip(("flow", "transport"), deck.name_files, strict=False)
    return [f'{key} = "{folder.name}/{name}"' for key, name in files]


def completed(aquifer: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy of an aquifer description, with every default filled in."""
    return AquiferDescription.model_validate(aquifer).model_dump()


def built(aquifer: Mapping[str, Any]) -> Deck:
    return build_deck(AquiferDescription.model_validate(aquifer))


def drilled(
    random: np.random.Generator, plan: Sequence[tuple[float, float, int]], within: float
) -> pd.DataFrame:
    """Make a wells table, with each well moved some way from its planned x and y."""
    wells = pd.DataFrame(plan, columns=["x", "y", "layer"])
    # The odd half keeps a well off the edges of the cells.
    wells[["x", "y"]] += np.floor(random.uniform(-within, within, (len(plan), 2))) + 0.5
    wells.insert(0, "well", [f"MW-{n:02}" for n in range(1, len(plan) + 1)])
    return wells


def at_times(names: Sequence[str], variable: str, times: np.ndarray) -> pd.DataFrame:
    """List a variable at each of these wells and times."""
    wells = np.repeat(np.array(names), len(times))
    return pd.DataFrame({"well": wells, "time": np.tile(times, len(names)), "variable": variable})


def in_rounds(
    random: np.random.Generator, names: Sequence[str], variables: Sequence[str], starts: np.ndarray
) -> pd.DataFrame:
    """List the samples of rounds that begin at these times, and take a few days each."""
    visits = at_times(names, "", starts)
    visits["time"] += random.integers(0, _DAYS_IN_A_ROUND, len(visits))
    visits["round"] = np.tile(np.arange(len(starts)), len(names))
    return pd.concat([visits.assign(variable=variable) for variable in variables])


def simulated(
    deck: Deck, properties: Properties, wells: pd.DataFrame, rows: pd.DataFrame
) -> pd.DataFrame:
    """Sort rows by time, and add each one's true value. A flow is the river's whole gain."""
    rows, grid = rows.sort_values(["time", "well", "variable"], ignore_index=True), deck.grid
    cells: dict[str, Any] = {
        well.well: [grid.column(well.x, well.y)[well.layer - 1]] for well in wells.itertuples()
    }
    if "RIV" in deck.flow_packages:
        cells[GAUGE] = np.unique(deck.flow_packages["RIV"].cells)
    terms = rows.assign(cell=[cells[well] for well in rows["well"]]).explode("cell")
    codes, variables = pd.factorize(terms["variable"])
    names = [_QUANTITIES[variable] for variable in variables]
    cell, time = terms["cell"].to_numpy(int), terms["time"].to_numpy(float)
    probes = Probes.in_cells(names, codes, cell, time)
    (values,) = BuiltinSimulator(deck.aquifer, probes).run([properties], np.arange(len(probes)))
    if isinstance(values, RunError):
        raise values
    sign = np.where(rows["variable"] == "flow", -1, 1)
    return rows.assign(value=sign * np.bincount(terms.index, values))
