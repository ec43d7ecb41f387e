"""The command line: commands, progress and all printing."""

import ctypes
import errno
import gc
import io
import os
import sys


def _keep_freed_memory() -> None:
    """Stop glibc from handing back, page by page, the memory that the next run needs again."""
    trim_threshold, top_pad, mmap_threshold, most_arenas = -1, -2, -3, -8
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        for setting, megabytes in ((trim_threshold, 128), (top_pad, 64), (mmap_threshold, 32)):
            mallopt(setting, megabytes << 20)
        # Otherwise each thread would keep its own peak, which no other could use.
        mallopt(most_arenas, 1)


def _collect_garbage_seldom() -> None:
    """Make the first search for garbage wait for the imports, whose many objects never die."""
    gc.set_threshold(350_000)
    gc.callbacks.append(lambda *_: gc.set_threshold(100_000))


def main() -> None:
    # The fits share out the cores, so BLAS's own threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    _collect_garbage_seldom()
    _keep_freed_memory()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A file's code page may lack a character. Python already does this for stderr.
        sys.stdout.reconfigure(errors="backslashreplace")
    from gwcv.cli.commands import app
    from gwcv.errors import InputError, RunError, explaining_lack_of_memory

    try:
        with explaining_lack_of_memory():
            app(prog_name="gwcv")
    except (InputError, RunError, OSError) as error:
        full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        remedy = ". Free some space; the same command carries on from here." if full else ""
        print(f"Error: {error}{remedy}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        gc.freeze()
