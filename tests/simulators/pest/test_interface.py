"""Templates are filled in, and instructions followed, as PEST does."""

import numpy as np
import pytest

from gwcv.errors import InputError, RunError
from gwcv.simulators.pest.instructions import Instructions
from gwcv.simulators.pest.templates import Template

OUTPUT = b"""TITLE 7
 step 1 head = 1.5 flow = -2.5D+01
 step 2 head = 2.5 flow = 3.0-100
a,10.25,20.5,30.75

 12.3456.78   99.5  1.0E+30 *****
"""


def read(instructions, output=OUTPUT):
    own = Instructions.read("a.ins", f"pif ~\n{instructions}\n".encode())
    return dict(zip(own.observations, own.values("a.out", output), strict=True))


@pytest.mark.parametrize(
    ("instructions", "expected"),
    [
        ("l1 w !A!", {"a": 7}),
        ("l2 w w w w w !a!", {"a": 1.5}),
        ("~head =~ !a! ~flow =~ !b!", {"a": 1.5, "b": -25}),
        ("~head =~ !dum!\n\n~flow =~ !a!", {"a": 3e-100}),
        ("~step~ ~2 head =~ !a!", {"a": 2.5}),
        ("l4 ~,~ !a! ~,~ !dum! ~,~ !b!", {"a": 10.25, "b": 30.75}),
        ("l4 w !a! !b!", {"a": 10.25, "b": 20.5}),
        ("l4 ~,~!a!~.~", {"a": 10}),
        ("l6 [a]2:6 [b]7:11", {"a": 12.34, "b": 56.78}),
        ("l6 (a)13:16", {"a": 99.5}),
        ("l6 (a)17:17", {"a": 99.5}),
        ("L6 t12\n& !a!", {"a": 99.5}),
    ],
)
@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_each_instruction_finds_its_number(instructions, expected, ending):
    assert read(instructions, OUTPUT.replace(b"\n", ending)) == expected


def test_modflows_mark_for_a_dry_cell_is_no_value():
    assert np.isnan(read("l6 t19 !a!")["a"])


@pytest.mark.parametrize(
    ("instructions", "message"),
    [
        ("l7 !a!", "line 2 fails on a.out: it needs line 7, but the file ends at 6"),
        ("l1\n~missing~ !a!", 'line 3 fails on a.out: no line after line 1 holds "missing"'),
        ("l1 ~head~ !a!", 'the rest of line 1 does not hold "head"'),
        ("l1 !a!", 'line 1 has "TITLE" for a, and not a number'),
        ("l6 t28 !a!", r'has "\*\*\*\*\*" for a'),
        ("l5 [a]1:5", 'line 5 has "" for a'),
        ("l6 (a)12:13", "line 6 has no value for a"),
        ("l1 w w !a!", "line 1 has too few values"),
        ("!a!", "before any line"),
    ],
)
def test_an_instruction_that_fails_says_where(instructions, message):
    with pytest.raises(RunError, match=message):
        read(instructions)


@pytest.mark.parametrize("instructions", ["l1 x3", "l1 ~open", "l1 [a]0:4"])
def test_what_is_no_instruction_is_refused(instructions):
    with pytest.raises(InputError, match=r"a.ins, line 2 has"):
        read(instructions)


@pytest.mark.parametrize(("width", "error"), [(10, 5e-4), (13, 1e-6), (16, 1e-8), (30, 1e-15)])
def test_a_field_keeps_its_width_and_as_many_digits_as_fit(width, error):
    template = Template.read("a.tpl", f"ptf #\r\nx#{'P':^{width - 2}}#\xe9\r\n".encode("latin-1"))
    generator = np.random.default_rng(0)
    for value in [0.0, 5.0, *generator.normal(size=300) * 10.0 ** generator.integers(-30, 30, 300)]:
        text = template.filled({"p": value})
        assert text[:1] + text[width + 1 :] == b"x\xe9\r\n" and b"." in text
        assert float(text[1 : width + 1]) == pytest.approx(value, rel=error, abs=0)


def test_a_field_that_would_round_a_value_away_fails_the_run():
    template = Template.read("a.tpl", b"ptf ~\n~ k ~")
    assert template.filled({"k": 0.125}) == b".1250"
    with pytest.raises(RunError, match=r"k in a.tpl has 5 columns, which is too few for 0.00123"):
        template.filled({"k": 0.00123})


@pytest.mark.parametrize("text", [b"~ k ~", b"ptf\n", b"ptf ~\n\n~ k "])
def test_a_faulty_template_is_refused(text):
    with pytest.raises(InputError, match=r"a.tpl"):
        Template.read("a.tpl", text)
