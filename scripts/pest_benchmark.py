"""How gwcv's bands compare with PESTPP-IES's on the Freyberg PEST setup, where the truth is known.

    python scripts/pest_benchmark.py SETUP WORK [--first 100] [--truths 6] [--only gwcv]

SETUP is the folder mf6_freyberg among PEST++'s benchmarks. Each truth is drawn from a spatially
correlated prior whose bounds span four standard deviations, and its weighted observations get
noise of one over their weight. Both methods are given that prior as ++parcov. PESTPP-IES makes at
least as many runs as gwcv, with the control file's own localisation ("peer") and with none
("plain"). The "reference" is told the true noise, and regresses each forecast on the observations
over 700 prior runs. Finished work is kept in WORK and not repeated. Seeds below 100 are for tuning.

The scores are for the zero-weight observations, group by group. The interval score is a 90% band's
width plus 20 times any miss. Groups whose values never vary are left out.
"""

import argparse
import shutil
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyemu
from scipy.linalg import block_diag

import gwcv
from gwcv.calibrators.ensemble.gain import moved
from gwcv.site.pest.site import PestSite
from gwcv.site.reading import read_site

CASE, PRIOR = "freyberg6_run_ies", "prior.jcb"
# The correlation falls by 1/e over 1,000 m, and for the recharge over two months.
CELLS, PERIODS = 4.0, 2.0
PEER = {"ies_num_reals": 200, "ies_subset_size": 12, "ies_num_threads": 1}


def prior_blocks(parameters: pd.DataFrame) -> list[tuple[pd.Index, np.ndarray]]:
    """Return each group's names and the covariance of their logarithms."""
    blocks = []
    for group, own in parameters.groupby("pargp"):
        ends = own.index.str.split("_")
        if group.startswith("welflux"):
            correlation = np.eye(len(own))
        else:
            count, reach = (1, PERIODS) if group == "rch" else (2, CELLS)
            places = np.array([parts[-count:] for parts in ends], float)
            correlation = np.exp(-np.linalg.norm(places[:, None] - places, axis=-1) / reach)
        spread = np.log10(own.parubnd / own.parlbnd).to_numpy() / 4
        blocks.append((own.index, correlation * np.outer(spread, spread)))
    return blocks


def write_prior(path: Path, parameters: pd.DataFrame) -> None:
    names, blocks = zip(*prior_blocks(parameters), strict=True)
    pyemu.Cov(block_diag(*blocks), names=list(np.concatenate(names))).to_coo(
        str(path), droptol=1e-5
    )


def make_truth(setup: Path, folder: Path, seed: int) -> None:
    """Write a copy of the setup whose observations come from a truth, and truth.csv beside it."""
    model, generator = folder / "model", np.random.default_rng(seed)
    shutil.copytree(setup, model, dirs_exist_ok=True, copy_function=shutil.copyfile)
    control = pyemu.Pst(str(model / f"{CASE}.pst"))
    parameters, observations = control.parameter_data, control.observation_data
    if not (prior := folder.parent / PRIOR).exists():
        write_prior(prior, parameters)
    (model / PRIOR).hardlink_to(prior)
    initial = parameters.parval1.copy()
    for names, covariance in prior_blocks(parameters):
        logs = np.linalg.cholesky(covariance) @ generator.standard_normal(len(names))
        parameters.loc[names, "parval1"] *= 10**logs
    parameters["parval1"] = parameters.parval1.clip(parameters.parlbnd, parameters.parubnd)
    control.control_data.noptmax = 0
    control.write(str(model / "truth.pst"))
    subprocess.run(["pestpp-ies", "truth.pst"], cwd=model, check=True, capture_output=True)
    truth = pyemu.pst_utils.read_resfile(str(model / "truth.base.rei")).modelled
    weighted = observations.weight > 0
    noise = generator.standard_normal(weighted.sum()) / observations.weight[weighted]
    observations.loc[weighted, "obsval"] = truth[noise.index] + noise
    parameters["parval1"], control.control_data.noptmax = initial, 4
    control.pestpp_options |= {"parcov": PRIOR, **PEER}
    control.write(str(model / f"{CASE}.pst"))
    known = {"truth": truth, "group": observations.obgnme}
    pd.DataFrame(known)[~weighted.reindex(truth.index)].to_csv(folder / "truth.csv")


def run_peer(folder: Path, localised: bool = True) -> pd.DataFrame:
    scratch = shutil.copytree(folder / "model", folder / "scratch", dirs_exist_ok=True)
    if not localised:
        lines = (scratch / f"{CASE}.pst").read_text().splitlines(keepends=True)
        kept = (line for line in lines if not line.startswith(("++ies_localizer", "++ies_autoada")))
        (scratch / f"{CASE}.pst").write_text("".join(kept))
    subprocess.run(["pestpp-ies", f"{CASE}.pst"], cwd=scratch, check=True, capture_output=True)
    last = pd.read_csv(scratch / f"{CASE}.phi.actual.csv").iloc[-1]
    members = pd.read_csv(scratch / f"{CASE}.{int(last.iteration)}.obs.csv", index_col=0)
    shutil.rmtree(scratch)
    return _bands(members).assign(runs=last.total_runs)


def run_gwcv(folder: Path) -> pd.DataFrame:
    (study := folder / "study.toml").write_text(f'[model]\npest = "model/{CASE}.pst"\n')
    results = gwcv.run(gwcv.load_study(study), folder / "results", jobs=1, report=False)
    forecast = results.forecast.set_index("observation")[["lower", "value", "upper"]]
    return forecast.assign(runs=results.summary["real_runs"]["made"])


def run_reference(folder: Path) -> pd.DataFrame:
    path = folder / "model" / f"{CASE}.pst"
    if not (stored := folder.parent / "prior-runs.npy").exists():
        settings = {"calibration": {"members": 700}, "validation": {"seed": 5}}
        site = read_site(gwcv.load_study({"model": {"pest": path}, **settings}))
        assert isinstance(site, PestSite)
        rung = site.widest_rung
        assert rung.draws is not None
        runs = list(map(rung.candidate.properties, rung.draws))
        rows = np.arange(len(site.control.observations))
        np.save(stored, np.array(site.futures[0].runs.run(runs, rows)))
    values, table = np.load(stored), pyemu.Pst(str(path)).observation_data
    residuals = ((values - table.obsval.to_numpy()) * table.weight.to_numpy())[:, table.weight > 0]
    noise = np.random.default_rng(0).standard_normal(residuals.shape)
    members = np.clip(moved(values, residuals, noise, 1, False), values.min(0), values.max(0))
    return _bands(pd.DataFrame(members, columns=table.index)).assign(runs=len(values))


def _bands(members: pd.DataFrame) -> pd.DataFrame:
    return members.quantile([0.05, 0.5, 0.95]).T.set_axis(["lower", "value", "upper"], axis=1)


METHODS: dict[str, Callable[[Path], pd.DataFrame]] = {
    "gwcv": run_gwcv,
    "peer": run_peer,
    "plain": partial(run_peer, localised=False),
    "reference": run_reference,
}


def scores(truth: pd.DataFrame, bands: pd.DataFrame) -> pd.DataFrame:
    """Give each group's interval score and coverage."""
    rows = truth.join(bands)
    rows = rows[rows.groupby("group").truth.transform(np.ptp) > 0]
    miss = np.maximum(rows.lower - rows.truth, rows.truth - rows.upper).clip(lower=0)
    each = {"score": rows.upper - rows.lower + 20 * miss, "coverage": miss == 0, "runs": rows.runs}
    return pd.DataFrame(each).groupby(rows.group).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("setup", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--first", type=int, default=100)
    parser.add_argument("--truths", type=int, default=6)
    parser.add_argument("--only", choices=list(METHODS))
    given, found = parser.parse_args(), {}
    for seed in range(given.first, given.first + given.truths):
        if not ((folder := given.work / f"truth-{seed}") / "truth.csv").exists():
            make_truth(given.setup, folder, seed)
        for name in [given.only] if given.only else METHODS:
            if not (path := folder / f"{name}.csv").exists():
                METHODS[name](folder).to_csv(path)
            tables = (pd.read_csv(own, index_col=0) for own in (folder / "truth.csv", path))
            found[name, seed] = scores(*tables)
    table = pd.concat(found, names=["method", "seed"])
    table["score"] = np.log(table.score)
    for keys in (["seed", "method"], ["method"]):
        means = table.groupby(keys).mean()
        print(means.assign(score=np.exp(means.score)).round(3), end="\n\n")


if __name__ == "__main__":
    main()
