"""Download the public programs with FloPy's and pyemu's own downloaders."""

import io
import platform
import sys
import tarfile
import tempfile
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from http.client import HTTPException
from pathlib import Path
from zipfile import BadZipFile

from flopy.utils import get_modflow
from pyemu.utils import get_pestpp

from gwcv.errors import InputError, RunError
from gwcv.simulators.programs.executables import PROGRAMS

# The version that the tests run on. .ci/run reads this line.
MODFLOW6_VERSION = "6.8.1"
EXECUTABLES_RELEASE = "20.0"
PESTPP_RELEASE = "5.2.23"
# The downloaders turn most HTTP errors into RuntimeError.
_FAILURES = (OSError, ValueError, RuntimeError, HTTPException, BadZipFile, tarfile.TarError)

Download = tuple[str, Callable[..., object], str, list[str]]
"""A title, a downloader, the release to ask it for and the programs to unpack."""


def _downloads() -> list[Download]:
    bundled = [name for name in PROGRAMS if not name.startswith("pestpp")]
    found: list[Download] = []
    # MODFLOW 6 is no longer published for Intel Macs, which keep the bundle's older version.
    if sys.platform != "darwin" or platform.machine() == "arm64":
        bundled.remove("mf6")
        # FloPy takes the first file whose name holds the tag, and "win64" is also in "win64ext".
        tag = {"win32": "win64.zip", "darwin": "macarm"}.get(sys.platform, "linux")
        file = "mf6.exe" if sys.platform == "win32" else "mf6"
        download = partial(get_modflow, repo="modflow6", ostag=tag)
        found.append(("MODFLOW 6", download, MODFLOW6_VERSION, [file]))
    return [
        *found,
        ("MODFLOW and MT3D", get_modflow, EXECUTABLES_RELEASE, bundled),
        ("PEST++", get_pestpp, PESTPP_RELEASE, ["pestpp-glm", "pestpp-ies"]),
    ]


def install_programs(folder: Path) -> None:
    if sys.platform == "linux" and platform.machine() != "x86_64":
        raise InputError(
            f"The USGS publishes no Linux programs for {platform.machine()}. Build them and put "
            "them on PATH."
        )
    folder.mkdir(parents=True, exist_ok=True)
    for title, download, release, names in _downloads():
        # pyemu prints even when asked to be quiet.
        with tempfile.TemporaryDirectory(prefix="gwcv-") as scratch, redirect_stdout(io.StringIO()):
            try:
                download(
                    str(folder), release_id=release, subset=names, downloads_dir=scratch, quiet=True
                )
            except _FAILURES as error:
                raise RunError(
                    f"Could not download {title}, release {release}: {error}. Check the connection "
                    f"to GitHub, or copy the programs into {folder}."
                ) from None
