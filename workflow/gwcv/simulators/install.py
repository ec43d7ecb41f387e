"""Download the public programs with FloPy's and pyemu's own downloaders."""

import io
import platform
import sys
import tarfile
import tempfile
from contextlib import redirect_stdout
from http.client import HTTPException
from pathlib import Path
from zipfile import BadZipFile

from flopy.utils import get_modflow
from pyemu.utils import get_pestpp

from gwcv.errors import InputError, RunError
from gwcv.simulators.executables import PROGRAMS

EXECUTABLES_RELEASE = "20.0"
PESTPP_RELEASE = "5.2.23"
# The downloaders turn most HTTP errors into RuntimeError.
_FAILURES = (OSError, ValueError, RuntimeError, HTTPException, BadZipFile, tarfile.TarError)


def install_programs(folder: Path) -> None:
    if sys.platform == "linux" and platform.machine() != "x86_64":
        raise InputError(
            f"The USGS publishes no Linux programs for {platform.machine()}. Build them and put "
            "them on PATH."
        )
    folder.mkdir(parents=True, exist_ok=True)
    usgs = [name for name in PROGRAMS if not name.startswith("pestpp")]
    downloads = (
        ("MODFLOW and MT3D", get_modflow, EXECUTABLES_RELEASE, usgs),
        ("PEST++", get_pestpp, PESTPP_RELEASE, ["pestpp-glm"]),
    )
    for title, download, release, names in downloads:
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
