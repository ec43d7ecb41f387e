"""Run other programs in scratch folders, so that neither outlives this process."""

import atexit
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, Any

from gwcv.execution import orphan_killer
from gwcv.execution.waiting import interruptibly

# Ctrl-C goes to gwcv alone, so that a program's death is never taken for the model's failure.
_APART: dict[str, Any] = (
    {"creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)}
    if sys.platform == "win32"
    else {"start_new_session": True}
)
_STARTING = threading.Lock()


@cache
def _guarded_folder() -> str:
    """Return the scratch folder. A program that gwcv started shares that of its parent."""
    if inherited := os.environ.get(orphan_killer.MARK):
        return inherited
    folder = str(Path(tempfile.gettempdir(), f"gwcv-{os.urandom(6).hex()}").absolute())
    command = [sys.executable, "-P", orphan_killer.__file__, folder]
    quiet = subprocess.DEVNULL
    keeper = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, **_APART)
    atexit.register(keeper.communicate)
    Path(folder).mkdir(0o700)
    return folder


def _scratch_root() -> str:
    with _STARTING:
        return _guarded_folder()


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=_scratch_root(), ignore_cleanup_errors=True) as folder:
        yield Path(folder)


class Children:
    """The programs that one study is running."""

    def __init__(self) -> None:
        self._running: set[subprocess.Popen[bytes]] = set()
        self._stopped = False

    def run(
        self,
        command: Sequence[str | Path],
        folder: Path,
        console: IO[bytes],
        time_limit: float | None,
        environment: Mapping[str, str],
    ) -> int | None:
        """Run a program, and return its exit code, or None if the time ran out."""
        child = subprocess.Popen(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=console,
            stderr=subprocess.STDOUT,
            env={**os.environ, **environment, orphan_killer.MARK: _scratch_root()},
            **_APART,
        )
        self._running.add(child)
        late = threading.Event()

        def expire() -> None:
            late.set()
            _kill(child)

        # Popen's own timeout polls, which delays the end of every run.
        timer = threading.Timer(time_limit or threading.TIMEOUT_MAX, expire)
        timer.daemon = True
        try:
            timer.start()
            if not self._stopped:
                interruptibly(child.wait)
        finally:
            timer.cancel()
            _kill(child)
            child.wait()
            self._running.discard(child)
        if self._stopped:
            raise CancelledError
        return None if late.is_set() else child.returncode

    def stop(self) -> None:
        self._stopped = True
        for child in list(self._running):
            _kill(child)


def _kill(child: subprocess.Popen[bytes]) -> None:
    """Kill a program and every process that it started."""
    if child.returncode is not None:
        return
    import psutil

    with suppress(psutil.Error):
        parent = psutil.Process(child.pid)
        for process in (parent, *parent.children(recursive=True)):
            with suppress(psutil.Error):
                process.kill()
