"""The public programs as a simulator, and their installation."""

import io
import json
import os
import socket
import struct
import subprocess
import sys
import tarfile
import urllib.error
import urllib.request
import zipfile
from pathlib import Path
from types import SimpleNamespace

import flopy
import numpy as np
import pyemu
import pytest
from helpers.places import ROOT
from helpers.random_decks import (
    probes_at,
    probes_throughout,
    random_deck,
    random_models,
    values_from,
)
from helpers.sites import coarse_aquifer

from gwcv.aquifer.quantities import CONCENTRATION
from gwcv.decks.builders.build import build_deck
from gwcv.decks.reading import read_deck
from gwcv.decks.text.output import read_observation_file
from gwcv.errors import RunError
from gwcv.execution.runtime import Runtime
from gwcv.simulators.programs import install, running
from gwcv.simulators.programs.executables import PROGRAMS, find_program, run_program
from gwcv.simulators.programs.outside import TimeLimits
from gwcv.simulators.programs.simulator import ProgramSimulator

real = pytest.mark.programs("mf2005", "mt3dms")


@pytest.fixture
def consoles(monkeypatch):
    """What each program printed, in order."""
    printed = []

    def recording(*arguments):
        printed.append(run_program(*arguments))
        return printed[-1]

    monkeypatch.setattr(running, "run_program", recording)
    return printed


@real
@pytest.mark.parametrize(("time", "periods", "steps"), [(730, 1, 4), (2190, 2, 12), (2200, 2, 13)])
def test_a_run_ends_at_the_last_time_needed(consoles, time, periods, steps):
    deck = build_deck(coarse_aquifer())
    probes = probes_at([deck.grid.locate(250, 450)], concentration=[time, 18250])
    simulator = ProgramSimulator(deck, probes)
    short, full = values_from(simulator, rows=np.array([0])), values_from(simulator)
    assert short[0] > 10
    assert short[0] == pytest.approx(full[0], rel=1e-5)
    assert consoles[0].count("Solving:") == periods
    assert [consoles[n].count("Transport Step:") for n in (1, 3)] == [steps, 100]


@real
@pytest.mark.parametrize("seed", range(4))
def test_ending_early_moves_no_step(tmp_path, seed):
    deck = random_deck(tmp_path, seed)
    probes = probes_throughout(deck)
    simulator = ProgramSimulator(deck, probes)
    rows = np.flatnonzero(probes.time < 0.5 * probes.time.max())
    full = values_from(simulator)[rows]
    # MT3DMS's table of observation cells gives times to five digits.
    assert values_from(simulator, rows=rows) == pytest.approx(full, abs=1e-4 * full.max())


@real
def test_old_output_beside_the_deck_is_never_used(tmp_path):
    deck = random_deck(tmp_path / "clean", 0)
    used, probes = tmp_path / "used", probes_throughout(deck)
    deck.write(used, {})
    for command in deck.commands(frozenset({CONCENTRATION})):
        run_program(command, used, None)
    before = {path: path.read_bytes() for path in used.iterdir()}
    simulator = ProgramSimulator(read_deck(*(used / name for name in deck.name_files)), probes)
    changed = {"conductivity": 3 * deck.properties["conductivity"].values}
    first, second = values_from(simulator), values_from(simulator, changed)
    assert not np.allclose(first, second, rtol=1e-2)
    assert np.array_equal(second, values_from(ProgramSimulator(deck, probes), changed))
    assert {path: path.read_bytes() for path in used.iterdir()} == before


@real
def test_flow_that_does_not_converge_fails_and_is_kept(tmp_path):
    flow, _ = random_models(tmp_path, 0, shape=(2, 5, 6))
    flow.pcg.mxiter = flow.pcg.iter1 = 1
    flow.write_input()
    deck = read_deck(tmp_path / "flow.nam", tmp_path / "transport.nam")
    simulator = ProgramSimulator(deck, probes_throughout(deck), Runtime(folder=tmp_path))
    with pytest.raises(RunError, match=r"MODFLOW-2005 did not converge.*iterations.*kept in"):
        values_from(simulator)
    assert (tmp_path / "failed-run" / "flow.list").is_file()


@real
@pytest.mark.parametrize(("first_step", "unreported"), [(1000.0, True), (7.0, False)])
def test_transport_that_does_not_converge_fails(tmp_path, consoles, first_step, unreported):
    clock = {"periods": 1, "flow_steps": 1, "longest": 0, "save_times": []}
    solver = {"iterations": 2, "preconditioner": 1}
    deck = random_deck(tmp_path, 0, shape=(2, 5, 6), first_step=first_step, **clock, **solver)
    with pytest.raises(RunError, match="MT3DMS did not converge in stress period 1, time step 1"):
        values_from(ProgramSimulator(deck, probes_throughout(deck)))
    assert ("Program completed" in consoles[-1]) == unreported


HEADS = struct.pack("<2i2f16s3i9f", 1, 1, 1, 1, b"HEAD", 9, 1, 1, *range(9))
FINISH = "print('Normal termination of simulation')"


def saving(heads):
    return f"open('gwcv.hds', 'wb').write({heads!r})\n"


@pytest.fixture
def fake(no_programs, tmp_path):
    """Gives a simulator whose MODFLOW is a Python script."""
    if os.name == "nt":
        pytest.skip("a script cannot stand in for a program on Windows")
    deck = random_deck(tmp_path / "deck", 0, shape=(1, 1, 9), periods=1, flow_steps=1)

    def simulator(script, time_limit=None):
        program = no_programs / "mf2005"
        program.with_suffix(".py").write_text(script)
        program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -IS "$0.py"\n')
        program.chmod(0o755)
        return ProgramSimulator(deck, probes_at([4], head=[50]), limits=TimeLimits(time_limit))

    return simulator


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (saving(HEADS[:-4]) + FINISH, "gwcv.hds is missing or cut short"),
        (saving(HEADS * 2) + FINISH, "gwcv.hds holds 2 of the 1 times expected"),
        (saving(HEADS) + "print('BAD UNIT')", "MODFLOW-2005 failed: BAD UNIT"),
        (saving(HEADS) + FINISH + "\nraise SystemExit(2)", "MODFLOW-2005 failed"),
        ("", "it printed nothing"),
    ],
    ids=["truncated", "extra times", "no success text", "exit code", "silent"],
)
def test_success_needs_the_exit_code_the_text_and_the_output(fake, script, message):
    with pytest.raises(RunError, match=message):
        values_from(fake(script))


def test_a_run_that_writes_nothing_does_not_inherit_the_last_output(fake):
    simulator = fake(saving(HEADS) + FINISH)
    assert values_from(simulator).tolist() == [4]
    fake(FINISH)
    with pytest.raises(RunError, match=r"gwcv.hds is missing"):
        values_from(simulator)


def test_a_hang_is_stopped_at_the_time_limit(fake):
    with pytest.raises(RunError, match=r"stopped after 0.2 s.*time_limit"):
        values_from(fake("import time; time.sleep(60)", time_limit=0.2))


@pytest.mark.parametrize("lost", [1, 4, 8])
def test_a_truncated_table_of_concentrations_is_refused(tmp_path, lost):
    table, path = "STEP TIME\n 1 1 1 1 1 2\n 1 5.0 1.25 2.125\n", tmp_path / "MT3D001.OBS"
    path.write_text(table)
    assert read_observation_file(path, 2)[1].tolist() == [[1.25, 2.125]]
    path.write_text(table[:-lost])
    with pytest.raises(RunError, match="cut short"):
        read_observation_file(path, 2)


class Response(io.BytesIO):
    headers = {}  # noqa: RUF012


def releases():
    """Stand-ins for the pinned releases, laid out like the published ones, by address."""
    suffix = ".exe" if os.name == "nt" else ""
    usgs, pest, names = io.BytesIO(), io.BytesIO(), {*PROGRAMS, "mp7"} - {"pestpp-glm"}
    with zipfile.ZipFile(usgs, "w") as archive:
        archive.writestr("code.json", json.dumps({name: {"version": "1"} for name in names}))
        for name in names:
            archive.writestr(name + suffix, name)
    with tarfile.open(fileobj=pest, mode="w:gz") as archive:
        for name in ("pestpp-glm", "pestpp-ies"):
            archive.addfile(tarfile.TarInfo(f"bin/{name}{suffix}"))
    version = install.MODFLOW6_VERSION
    found, listed = {}, []
    for system in ("win64ext", "win64", "macarm", "linux"):
        name, content = f"mf{version}_{system}", io.BytesIO()
        with zipfile.ZipFile(content, "w") as archive:
            for file in ("bin/mf6", "bin/zbud6", "doc/mf6io"):
                archive.writestr(f"{name}/{file}{'.exe' * system.startswith('win')}", name)
        address = f"https://archives.invalid/modflow6/{system}"
        listed.append({"name": f"{name}.zip", "browser_download_url": address, "updated_at": ""})
        found[f"modflow6/{system}"] = content.getvalue()
    release = {"tag_name": version, "assets": listed}
    found[f"/modflow6/releases/tags/{version}"] = json.dumps(release).encode()
    for project, tag, content, assets in (
        ("executables", install.EXECUTABLES_RELEASE, usgs, "linux.zip macarm.zip win64.zip"),
        ("pestpp", install.PESTPP_RELEASE, pest, "linux.tar.gz mac.tar.gz win.tar.gz"),
    ):
        address = f"https://archives.invalid/{project}/archive"
        listed = [
            {"name": name, "browser_download_url": address, "updated_at": ""}
            for name in assets.split()
        ]
        release = {"tag_name": tag, "assets": listed}
        found[f"{project}/releases/tags/{tag}"] = json.dumps(release).encode()
        found[f"{project}/archive"] = content.getvalue()
    return found


@pytest.fixture
def github(monkeypatch, no_programs, tmp_path):
    """The downloaders' answers, by the end of the address: bytes, or an error to raise."""
    answers = releases()

    def urlopen(request, **_):
        address = getattr(request, "full_url", request)
        (answer,) = (answer for end, answer in answers.items() if address.endswith(end))
        if isinstance(answer, Exception):
            raise answer
        return Response(answer)

    def urlretrieve(address, path):
        Path(path).write_bytes(urlopen(address).read())

    monkeypatch.setattr(urllib.request, "urlopen", urlopen)
    monkeypatch.setattr(urllib.request, "urlretrieve", urlretrieve)
    for name in ("getaddrinfo", "create_connection"):
        monkeypatch.setattr(socket, name, lambda *_, **__: pytest.fail("reached for the network"))
    monkeypatch.delenv("GITHUB_TOKEN", raising=False)
    monkeypatch.setattr(flopy.utils.get_modflow_module, "flopy_appdata_path", tmp_path / "flopy")
    monkeypatch.setattr(pyemu.utils.get_pestpp_module, "pyemu_appdata_path", tmp_path / "pyemu")
    machine = "arm64" if sys.platform == "darwin" else "x86_64"
    monkeypatch.setattr(install.platform, "machine", lambda: machine)
    return answers


def test_install_unpacks_just_the_programs_needed(gwcv_cli, github, no_programs):
    assert gwcv_cli("programs").out.count("not found") == len(PROGRAMS)
    finished = gwcv_cli("programs", "--install")
    assert finished.status == 0
    assert finished.out.startswith("MODFLOW-2005")
    assert "not found" not in finished.out
    assert {find_program(name) for name in PROGRAMS} == set(no_programs.iterdir())


@pytest.mark.parametrize(
    ("system", "machine", "file", "content"),
    [
        ("linux", "x86_64", "mf6", "mf{}_linux"),
        ("win32", "AMD64", "mf6.exe", "mf{}_win64"),
        ("darwin", "arm64", "mf6", "mf{}_macarm"),
        ("darwin", "x86_64", "mf6.exe" if os.name == "nt" else "mf6", "mf6"),
    ],
)
def test_install_replaces_an_older_modflow6(
    github, no_programs, monkeypatch, system, machine, file, content
):
    monkeypatch.setattr(install, "sys", SimpleNamespace(platform=system))
    monkeypatch.setattr(install.platform, "machine", lambda: machine)
    (no_programs / file).write_text("older")
    install.install_programs(no_programs)
    assert (no_programs / file).read_text() == content.format(install.MODFLOW6_VERSION)


@pytest.mark.skipif(os.name == "nt", reason="the script needs a POSIX shell")
def test_the_ci_script_installs_the_modflow6_that_users_get(tmp_path):
    """Runs a copy of the script as far as a stand-in for micromamba, which prints its orders."""
    for file in (".ci/run", "workflow/gwcv/simulators/programs/install.py"):
        (tmp_path / file).parent.mkdir(parents=True)
        (tmp_path / file).write_text((ROOT / file).read_text())
    (tmp_path / "micromamba").write_text('#!/bin/sh\necho "$@"\nexit 1\n')
    (tmp_path / "micromamba").chmod(0o755)
    path = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    ran = subprocess.run(["sh", tmp_path / ".ci/run"], env=path, capture_output=True, text=True)
    assert ran.stdout.split()[-1] == f"modflow6=={install.MODFLOW6_VERSION}"


@pytest.mark.parametrize(("project", "title"), [("executables", "MODFLOW"), ("pestpp", "PEST++")])
@pytest.mark.parametrize("fault", ["offline", "server error", "cut short"])
def test_a_failed_download_gives_one_message(gwcv_cli, github, no_programs, project, title, fault):
    release, archive = (end for end in github if end.startswith(project))
    github |= {
        "offline": {release: urllib.error.URLError("no route")},
        "server error": {release: urllib.error.HTTPError("", 500, "down", {}, None)},
        "cut short": {archive: github[archive][:40]},
    }[fault]
    finished = gwcv_cli("programs", "--install")
    assert finished.status == 1
    assert finished.err.startswith(f"Error: Could not download {title}")
    assert finished.err.endswith(f"copy the programs into {no_programs}.\n")
