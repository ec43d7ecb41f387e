"""How well the default study forecasts at untidy synthetic sites, and whether its bands hold.

    python scripts/untidy_benchmark.py [--first 2000] [--sites 66] [--family pond] [--table FILE]

Each site's deck is wrong in every input, and its samples share errors. Its study names only the
files, any gauge or scenario, and the forecast's end. Seeds below 2000 are for tuning.

The interval score is a 90% band's width plus 20 times any miss. A site's coverage is the mean over
its scored quantities, and is zero if its study fails. Brackets hold 90% intervals, by a bootstrap
over sites.
"""

import argparse
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import asdict
from itertools import count, islice
from pathlib import Path

import numpy as np
import pandas as pd
from skill_benchmark import interval
from untidy_sites import FAMILIES, Design, make
from untidy_sites.scoring import quantities, scores

import gwcv

__all__ = ["make", "measure", "scores", "summary"]


def measure(seed: int) -> pd.DataFrame:
    """Run the default study of one site, and give a row for each quantity that it scores."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        study, began = make(seed, folder), time.perf_counter()
        try:
            results = gwcv.run(gwcv.load_study(study), folder / "out", jobs=1, report=False)
        except Exception as error:
            blank = {"rows": 0, "rms": np.nan, "interval_score": np.nan, "coverage": 0.0}
            table = pd.DataFrame({"quantity": list(quantities(folder)), **blank})
            chosen, cautions, failure = "", "", " ".join(f"{type(error).__name__}: {error}".split())
        else:
            table = scores(results, folder)
            chosen, cautions, failure = results.selected, " ".join(results.summary["cautions"]), ""
        seconds = round(time.perf_counter() - began, 1)
    site = pd.DataFrame({"seed": seed, **asdict(Design.of(seed))}, table.index)
    return site.join(table).assign(
        seconds=seconds, candidate=chosen, cautions=cautions, failure=failure
    )


def site_line(rows: pd.DataFrame) -> str:
    site = rows.iloc[0]
    held = ", ".join(f"{row.quantity} {row.coverage:.0%}" for row in rows.itertuples())
    outcome = f"FAILED, {site.failure}" if site.failure else f"{held} ({site.candidate})"
    design = f"{site.family:<10}{site.pattern:<8}x{site.scale:<4g}"
    return f"{site.seed:>5} {design}{site.seconds:>5.1f} s  {outcome}"


def summary(table: pd.DataFrame) -> list[str]:
    """Give the lines that sum up the rows of every site."""
    groups = {
        "all": table,
        **dict(list(table.groupby("family"))),
        "channels": table[table["pattern"] == "channel"],
        **{f"errors x{scale:g}": rows for scale, rows in table.groupby("scale")},
        "scenario changes": table[table["quantity"].str.endswith(" change")],
    }
    lines = ["Coverage of the 90% bands"]
    for name, rows in groups.items():
        if len(sites := rows.groupby("seed")["coverage"].mean().dropna()):
            low, high = interval(sites.to_numpy())
            figures = f"{sites.mean():>4.0%}  ({low:.0%} to {high:.0%})"
            lines.append(f"  {name:<26}{figures}, {len(sites)} sites")
    lines.append(f"{'Geometric means':<28}{'RMS':>9}{'Interval score':>16}{'Sites':>7}")
    for (family, quantity), rows in table.groupby(["family", "quantity"]):
        if len(known := rows[["rms", "interval_score"]].dropna()):
            rms, score = np.exp(np.log(known).mean())
            lines.append(f"  {f'{family}, {quantity}':<26}{rms:>9.3g}{score:>16.3g}{len(known):>7}")
    if failed := table.loc[table["failure"] != "", "seed"].unique().tolist():
        lines.append(f"Failed, and left out of the geometric means: {', '.join(map(str, failed))}")
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--first", type=int, default=2000, help="the first site's seed")
    parser.add_argument("--sites", type=int, default=66, help="how many sites to run")
    parser.add_argument("--jobs", type=int, help="by default, all cores")
    parser.add_argument("--family", choices=list(FAMILIES), help="skip the other families' seeds")
    parser.add_argument("--table", type=Path, help="a CSV file, for each site's scores")
    given = parser.parse_args()
    if given.first < 0 or given.sites < 1:
        parser.error("--first must be at least 0, and --sites at least 1")
    seeds = (seed for seed in count(given.first) if given.family in (None, Design.of(seed).family))
    done = []
    with ProcessPoolExecutor(given.jobs) as pool:
        for job in as_completed([pool.submit(measure, s) for s in islice(seeds, given.sites)]):
            done.append(job.result())
            print(site_line(done[-1]), flush=True)
            table = pd.concat(done).sort_values("seed", kind="stable")
            # It is written after every site, so that an interrupted run keeps what it has.
            if given.table:
                table.to_csv(given.table, index=False, float_format="%.6g")
    print("", *summary(table), sep="\n")


if __name__ == "__main__":
    main()
