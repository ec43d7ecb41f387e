"""Studies on a real Dask scheduler with two worker processes, on loopback."""

import json
import os
import subprocess
import sys

import psutil
import pytest
from distributed import Client
from helpers.sites import edit, run
from helpers.wrappers import same_results, start, wait_for, wrap

import gwcv

REAL = pytest.mark.programs("mf2005", "mt3dms")


@pytest.fixture
def cluster(tmp_path):
    """Starts one, and returns its address and its workers, each with folders of its own."""
    started = []

    def dask(name, *arguments):
        (folder := tmp_path / name).mkdir()
        command = [sys.executable, "-m", "dask", *arguments, "--host=127.0.0.1", "--no-dashboard"]
        environment = os.environ | {"TMPDIR": str(folder)}
        started.append(
            psutil.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL)
        )
        return started[-1]

    def begin():
        file, private = tmp_path / "scheduler.json", "--dashboard-address=127.0.0.1:0"
        dask("scheduler", "scheduler", "--port=0", f"--scheduler-file={file}", private)
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        workers = [
            dask(f"worker-{n}", "worker", address, "--nthreads=1", "--no-nanny", private)
            for n in (1, 2)
        ]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2)
        return address, workers

    yield begin
    for process in started:
        if process.poll() is None:
            process.kill()
        process.wait()


@pytest.mark.parametrize(
    "option",
    [
        "--simulator=builtin",
        pytest.param("--simulator=modflow", marks=[REAL, pytest.mark.slow]),
        pytest.param(
            "--calibrator=pestpp",
            marks=[pytest.mark.programs("mf2005", "mt3dms", "pestpp-glm"), pytest.mark.slow],
        ),
    ],
)
def test_results_equal_the_local_runs_though_a_worker_is_killed(site, cluster, monkeypatch, option):
    starts = wrap(site, monkeypatch, "mt3dms") if "builtin" not in option else None
    edit(site / "study.toml", "train_until = 5110", "folds = 2\n[calibration]\niterations = 3")
    address, workers = cluster()
    study = start(site, site / "far", option, f"--scheduler={address}")
    if starts:
        wait_for(lambda: all(sum(f"worker-{n}" in s for s in starts()) > 2 for n in (1, 2)))
    else:
        wait_for(lambda: list(site.glob("far/cache/*.npz")))
    assert not [c for c in study.net_connections() if c.status == psutil.CONN_LISTEN]
    workers[0].kill()
    assert study.wait() == 0, study.communicate()[1]
    assert not starts or all("worker-" in folder for folder in starts())
    assert start(site, site / "near", option).wait() == 0
    same_results(gwcv.read_results(site / "far"), gwcv.read_results(site / "near"))


@pytest.mark.slow
@REAL
def test_a_client_spreads_the_runs_of_one_fit(site, cluster, monkeypatch):
    starts = wrap(site, monkeypatch, "mt3dms")
    with Client(cluster()[0], set_as_default=False) as client:
        run(
            site, options={"client": client, "simulator": "modflow"}, candidates=[{"zones": [3, 2]}]
        )
        assert client.status == "running"
    assert all(any(f"worker-{n}" in folder for folder in starts()) for n in (1, 2))


def test_an_address_that_makes_no_sense_is_named(site, gwcv_cli):
    finished = gwcv_cli("run", site / "study.toml", "--scheduler", "nonsense://127.0.0.1:1")
    assert (finished.status, "No Dask scheduler answers" in finished.err) == (2, True)
