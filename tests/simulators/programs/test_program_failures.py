"""A failed run quotes the program's own reason."""

import pytest
from helpers.mf6_typed import SOLVER, arrays, blocks, listed, simulated, timing, typed
from helpers.random_decks import random_deck
from helpers.sites import edit

from gwcv.errors import RunError
from gwcv.simulators.programs.executables import run_program
from gwcv.simulators.programs.failures import explained

FLOW = [pytest.param(name, marks=pytest.mark.programs(name)) for name in ("mf2005", "mfnwt")]
TRANSPORT = [
    pytest.param(name, marks=pytest.mark.programs("mf2005", name))
    for name in ("mt3dms", "mt3dusgs")
]
ONE_ITERATION = blocks(**SOLVER).replace("OUTER_MAXIMUM 200", "OUTER_MAXIMUM 1")


@pytest.fixture
def folder(tmp_path):
    """A deck whose listings have unusual names."""
    random_deck(tmp_path / "own", 0, shape=(2, 5, 6)).write(tmp_path / "copy", {})
    for model in ("flow", "transport"):
        edit(tmp_path / "copy" / f"{model}.nam", f"{model}.list", f"{model}.out")
    return tmp_path / "copy"


def set_line(path, number, text):
    """With no text, the file ends before that line."""
    lines = path.read_text().splitlines()
    lines[number:] = [] if text is None else [text, *lines[number:][1:]]
    path.write_text("".join(f"{line}\n" for line in lines))


@pytest.mark.parametrize("program", FLOW)
@pytest.mark.parametrize(
    ("file", "number", "text", "reason"),
    [
        ("flow.wel", 3, "9 9 9 1", "failed: .*Layer number in list is outside of the grid$"),
        ("flow.dis", 1, "a b c", 'failed: .*ERROR CONVERTING "a" TO AN INTEGER'),
        ("flow.lpf", 9, None, r"(?i)failed: (?=.*flow\.lpf).*end.of.file"),
        ("flow.pcg", 1, "1 1 1 0", "did not converge in stress period 1, time step 1"),
    ],
)
def test_modflow_is_quoted(folder, program, file, number, text, reason):
    set_line(folder / file, number, text)
    with pytest.raises(RunError, match=reason):
        run_program([program, "flow.nam"], folder, None)


@pytest.mark.parametrize("program", TRANSPORT)
@pytest.mark.parametrize(
    ("file", "number", "text", "reason"),
    [
        ("transport.ssm", 1, f"{1:10}", r"failed: INCREASE \[MXSS\]"),
        ("transport.btn", -1, f"{0.001:10}{2:10}{1:10}{0:10}", r"EXCEEDS .*\(MXSTRN\) = 2$"),
        ("transport.dsp", 1, None, r"(?i)failed: (?=.*transport\.dsp).*end.of.file"),
        ("transport.gcg", 0, "1 2 1 0", "did not converge in stress period 1, time step 1"),
    ],
)
def test_mt3d_is_quoted(folder, program, file, number, text, reason):
    run_program(["mf2005", "flow.nam"], folder, None)
    set_line(folder / file, number, text)
    with pytest.raises(RunError, match=reason):
        run_program([program, "transport.nam"], folder, None)


@pytest.mark.programs("mf6")
@pytest.mark.parametrize("transport", ["coupled", "apart"])
@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"flow_riv": listed("1 1 7 3 50 4")}, r"failed: RIV .* IS LESS THAN RIVER BOTTOM"),
        (
            {"solute_mst": blocks(OPTIONS="WRONG", GRIDDATA=arrays(porosity=0.2))},
            r"failed: .*WRONG.*solute\.mst",
        ),
        ({"salt_ims": ONE_ITERATION}, "did not converge in stress period 1, time step 1"),
    ],
)
def test_modflow6_is_quoted(tmp_path, transport, files, reason):
    with pytest.raises(RunError, match=reason):
        simulated(typed(tmp_path, transport, **files), "concentration", [3], [200])


@pytest.mark.programs("mf6")
def test_modflow6_names_a_late_period_that_fails(tmp_path):
    deck = typed(
        tmp_path,
        clock_tdis=timing(*[(1, 1)] * 10_001),
        flow_rch=blocks(OPTIONS="READASARRAYS", PERIOD_10001=arrays(recharge=1e-3)),
        water_ims=ONE_ITERATION,
    )
    with pytest.raises(RunError, match="converge in stress period 10001, time step 1"):
        simulated(deck, "head", [3], [10_001])


@pytest.mark.parametrize(
    ("period", "ending", "where"),
    [
        ("   7", "", " in stress period 7, time step 2"),
        ("****", "STOPPING SIMULATION", " in stress period 10001, time step 2"),
        ("****", "CONTINUING EXECUTION", ""),
    ],
)
def test_the_console_gives_a_period_that_overflows_in_the_listing(period, ending, where):
    printed = (
        "Solving:  Stress period: 10001    Time step:     2\nFAILED TO MEET SOLVER CONVERGENCE"
    )
    listing = f"****FAILED TO MEET ... IN TIME STEP    2 OF STRESS PERIOD {period}****\n{ending}"
    error = explained("MODFLOW", printed, 0, listing)
    assert str(error).startswith(f"MODFLOW did not converge{where}. ")


def test_a_crash_is_quoted_without_its_traceback():
    reason = "forrtl: severe (24): end-of-file during read, unit 15, file flow.lpf"
    printed = f"{reason}\nImage   PC   Routine   Line\nmf2005  0001 Unknown   Unknown\n"
    assert str(explained("MODFLOW", printed, 24, "READING")) == f"MODFLOW failed: {reason}"
