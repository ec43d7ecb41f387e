"""Find a program's own reason for failing, in what it printed or in its listing."""

import re
import textwrap
from collections.abc import Sequence
from pathlib import Path

from gwcv.errors import RunError

_NOT_CONVERGED = re.compile(
    r"failed to (converge|meet solver convergence)|convergence failure", re.IGNORECASE
)
# A listing names the step that failed. Numbers too long for their columns are asterisks.
_FAILED_STEP = (
    re.compile(r"\*FAILED TO .* IN TIME STEP *(?P<step>\S+) OF STRESS PERIOD *(?P<period>\d+|\*)"),
    re.compile(r"did not converge for stress period (?P<period>\d+) and time step (?P<step>\d+)"),
)
# The console names each period and step as it begins.
_BEGUN = re.compile(r"(stress period|time step)(?::| NO\.) *(\d+|\*)", re.IGNORECASE)
# MODFLOW 6 numbers its reasons, and names the file under a second heading.
_REPORT_MARKS = re.compile(
    r"UNIT ERROR REPORT:|^ +\d+\. |Error occurred while reading file 'stderr'", re.MULTILINE
)
_PROGRESS = re.compile(r"Run start date|Solving:|Outer Iter\.|Transport Step:|Using NAME")
# From programs compiled with gfortran, and with Intel's compiler.
_CRASH = re.compile(
    r"(?:At line .*\s+)?Fortran runtime error:.*|Program received signal.*|forrtl: .*"
    r"|(?:Operating system error|Error allocating).*"
)
_LISTING_ENTRY = re.compile(r"^[ \t]*LIST[ \t]+\d+[ \t]+(\S+)", re.IGNORECASE | re.MULTILINE)
_LONGEST_QUOTE = 500


def explained(title: str, printed: str, code: int, listing: str) -> RunError:
    """Return the error for a run that printed this and exited with `code`."""
    if _NOT_CONVERGED.search(printed):
        return not_converged(title, _failed_step(printed, listing))
    if report := printed.partition("ERROR REPORT:")[2]:
        reason = _shortened(_REPORT_MARKS.sub("", report))
    elif crash := _CRASH.search(printed):
        reason = _shortened(crash[0])
        if step := last_step_begun(printed):
            reason += f" (in {step})"
    else:
        # The older programs write the reason last in the listing, and often nowhere else.
        spoken = [w for w in _last_lines(printed, 1 if listing else 3) if not _PROGRESS.search(w)]
        reason = " / ".join(spoken + _last_lines(listing, 3))
        reason = reason or ("it gave no reason" if printed else "it printed nothing")
        if code < 0:
            reason = f"it was ended by signal {-code}, perhaps for lack of memory"
    return RunError(f"{title} failed: {reason.rstrip('.')}")


def stopped_late(title: str, time_limit: float | None) -> RunError:
    return RunError(
        f"{title} was stopped after {time_limit:.3g} s. If the model needs longer, raise [model] "
        "time_limit"
    )


def ended_unconverged(printed: str) -> bool:
    """Tell whether a solver gave up, and no program ended normally after that."""
    return bool(_NOT_CONVERGED.search(printed.lower().rpartition("normal termination")[2]))


def last_words(printed: str) -> str:
    return " / ".join(_last_lines(printed, 2)).rstrip(".")


def not_converged(title: str, step: str = "") -> RunError:
    where = f" in {step}" if step else ""
    return RunError(
        f"{title} did not converge{where}. Allow more iterations or loosen the closure criteria "
        "in the deck's solver package"
    )


def read_listing(folder: Path, name_files: Sequence[str]) -> str:
    """Read the listing that a name file asks for, or MODFLOW 6's. It is blank if there is none."""
    entries = (_LISTING_ENTRY.search(_text(folder / name)) for name in name_files)
    return _text(folder / next((entry[1] for entry in entries if entry), "mfsim.lst"))


def last_step_begun(printed: str) -> str:
    """Name the last period and step that a console shows, or return blank if it shows none."""
    last = {label.lower(): number for label, number in _BEGUN.findall(printed)}
    return _in_words(last.get("stress period", ""), last.get("time step", ""))


def _failed_step(printed: str, listing: str) -> str:
    found = next(filter(None, (form.search(listing) for form in _FAILED_STEP)), None)
    stated = _in_words(found["period"], found["step"]) if found else ""
    # The console's last step is the one that failed, unless MODFLOW was told to carry on.
    stopped = not found or "STOPPING SIMULATION" in listing
    return stated or (last_step_begun(printed) if stopped else "")


def _in_words(period: str, step: str) -> str:
    known = period.isdigit() and step.isdigit()
    return f"stress period {period}, time step {step}" if known else ""


def _text(path: Path) -> str:
    return path.read_text("latin-1") if path.is_file() else ""


def _last_lines(text: str, count: int) -> list[str]:
    lines = [line for line in text[-4000:].splitlines() if any(map(str.isalnum, line))]
    return [_shortened(line) for line in lines[-count:]]


def _shortened(text: str) -> str:
    return textwrap.shorten(text, _LONGEST_QUOTE, placeholder=" ...")
