"""Run a study on a Slurm cluster, from a login node. Needs `pip install dask-jobqueue`.

python scripts/slurm_study.py study.toml --queue normal --interface ib0 --nodes 10
"""

import argparse
from pathlib import Path

from dask_jobqueue import SLURMCluster
from distributed import Client

import gwcv


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    parser.add_argument("--queue", required=True)
    parser.add_argument("--interface", required=True, help="the private network of the nodes")
    parser.add_argument("--nodes", type=int, default=4)
    parser.add_argument("--cores", type=int, default=16, help="of each node")
    given = parser.parse_args()
    with SLURMCluster(
        queue=given.queue,
        cores=given.cores,
        processes=given.cores,
        memory=f"{2 * given.cores}GB",
        walltime="04:00:00",
        interface=given.interface,
        scheduler_options={"dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        # Jobs that reach their wall time are replaced, and their work is repeated.
        cluster.adapt(maximum_jobs=given.nodes)
        with Client(cluster) as client:
            results = gwcv.run(gwcv.load_study(given.study), "results", client=client)
    print(results.summary["headline"])


if __name__ == "__main__":
    main()
