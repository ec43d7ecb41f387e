"""What Dask adds to model runs of about a second, with its scheduler and workers on loopback."""

from itertools import islice

from benchmarks.cases import Case, points_near_start, real_run
from benchmarks.timing import elapsed, table

WORKERS, RUNS, ROUNDS = 2, 12, 2


def overhead() -> str:
    from distributed import Client

    from gwcv.execution.cluster import Cluster
    from gwcv.execution.runtime import Runtime
    from gwcv.simulators.programs.simulator import ProgramSimulator

    # A run's time is about in proportion to its steps.
    steps_a_year = round(50 / real_run(Case(step=365 / 50)))
    private = "127.0.0.1:0"
    with (
        Case(step=365 / steps_a_year).opened() as (site, candidate),
        Client(
            host="127.0.0.1",
            n_workers=WORKERS,
            threads_per_worker=1,
            dashboard_address=private,
            worker_dashboard_address=private,
            set_as_default=False,
        ) as client,
    ):
        runs = list(map(candidate.properties, islice(points_near_start(candidate), RUNS)))
        local, remote = (
            ProgramSimulator(site.deck, site.sample_probes, place)
            for place in (Runtime(WORKERS), Runtime(cluster=Cluster(client)))
        )

        def spent(programs: ProgramSimulator, count: int) -> float:
            def work() -> None:
                for outcome in programs.run(runs[:count], site.sample_rows):
                    if isinstance(outcome, Exception):
                        raise outcome

            return elapsed(work)

        # Each worker imports gwcv and receives the deck once in a study.
        spent(remote, 2 * WORKERS)
        rounds = [(spent(local, RUNS), spent(remote, RUNS)) for _ in range(ROUNDS)]
    here, there = map(sum, zip(*rounds, strict=True))
    count = RUNS * ROUNDS
    return table(
        ("Runs", "Each, s", "Local, s", "On Dask, s", "Overhead"),
        [(count, here * WORKERS / count, here, there, f"{there / here - 1:.1%}")],
    )
