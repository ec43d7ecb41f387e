"""Wait for gwcv to end, however it ends, then kill its programs and clear their scratch folder.

Run as a script. Its input closes when gwcv's process goes.
"""

import shutil
import sys
from contextlib import suppress

# The programs, and all that they start, carry the scratch folder in this variable.
MARK = "GWCV_SCRATCH"


def main(scratch: str) -> None:
    sys.stdin.buffer.read()
    import psutil

    # A program may start another while it is being killed, so look until none is left.
    for _ in range(100):
        marked = [
            process
            for process in psutil.process_iter(["environ"])
            if (process.info["environ"] or {}).get(MARK) == scratch
        ]
        for process in marked:
            with suppress(psutil.Error):
                process.kill()
        if not marked:
            break
    shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1])
