"""Seeded damage to a deck's files, for any family of programs.

    tally = survey(folder, lambda: read_everything(folder), range(200))
    assert not tally.failures, tally

A mutator takes a file's bytes and a random generator, and returns other bytes.
"""

import random
import re
import signal
import traceback
import tracemalloc
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from gwcv.errors import InputError

# The decks are a few kilobytes and read in milliseconds, so only a runaway reaches either limit.
MOST_BYTES = 200_000_000
MOST_PROCESSOR_SECONDS = 20

_WORD = re.compile(rb"[^\s,]+")
_ODD_WORDS = (
    *(b"0", b"-1", b"1", b"2", b"3", b"7", b"-7", b"100", b"101", b"102", b"103", b"0.5", b"-0.0"),
    *(b"99999", b"999999999", b"-999999999", b"9" * 30, b"1e30", b"-1e30", b"1e-300", b"1e999"),
    *(b"nan", b"NaN", b"inf", b"-Infinity", b"****", b"999999999*1", b"0*1", b"1_0", b"1.2.3"),
    *(b"", b"x", b"#", b"'", b'"', b"(", b"()", b"(0F0.0)", b"(999999999F10.0)", b"(BINARY)"),
    *(b"CONSTANT", b"INTERNAL", b"EXTERNAL", b"OPEN/CLOSE", b"BEGIN", b"END", b".", b"..", b"/"),
    *(b"\xb2", b"\xe9", b"\x00", b"a" * 300),
)


def _lines(data):
    return data.splitlines(keepends=True) or [b""]


def _some_line(lines, rng):
    """Half of the picks fall in the first lines, where the counts and options are."""
    return rng.randrange(len(lines) if rng.random() < 0.5 else min(len(lines), 8))


def _with_word(data, rng, new_word):
    lines = _lines(data)
    n = _some_line(lines, rng)
    if found := list(_WORD.finditer(lines[n])):
        start, stop = rng.choice(found).span()
        word = new_word(lines[n][start:stop])
        if rng.random() < 0.5:
            # Keep the line's fixed columns, by taking up the blanks before the word.
            start = max(len(lines[n][:start].rstrip()), min(start, stop - len(word)))
            word = word.rjust(stop - start)
        lines[n] = lines[n][:start] + word + lines[n][stop:]
    return b"".join(lines)


def cut_short(data, rng):
    return data[: rng.randrange(len(data) + 1)]


def cut_after_a_line(data, rng):
    lines = _lines(data)
    return b"".join(lines[: _some_line(lines, rng)])


def cut_a_line_short(data, rng):
    lines = _lines(data)
    n = _some_line(lines, rng)
    lines[n] = cut_short(lines[n].rstrip(), rng) + b"\n"
    return b"".join(lines)


def drop_a_line(data, rng):
    lines = _lines(data)
    del lines[_some_line(lines, rng)]
    return b"".join(lines)


def repeat_a_line(data, rng):
    lines = _lines(data)
    n = _some_line(lines, rng)
    return b"".join([*lines[: n + 1], *lines[n:]])


def add_a_blank_line(data, rng):
    lines = _lines(data)
    lines.insert(_some_line(lines, rng), b"\n")
    return b"".join(lines)


def swap_lines(data, rng):
    lines = _lines(data)
    first, second = _some_line(lines, rng), _some_line(lines, rng)
    lines[first], lines[second] = lines[second], lines[first]
    return b"".join(lines)


def put_an_odd_word(data, rng):
    return _with_word(data, rng, lambda _: rng.choice(_ODD_WORDS))


def put_another_of_its_words(data, rng):
    return _with_word(data, rng, lambda _: rng.choice(_WORD.findall(data)))


def negate_a_word(data, rng):
    return _with_word(data, rng, lambda word: b"-" + word)


def change_bytes(data, rng):
    changed = bytearray(data)
    for _ in range(rng.randint(1, 4) if data else 0):
        changed[rng.randrange(len(data))] = rng.randrange(256)
    return bytes(changed)


MUTATORS = (
    *(cut_short, cut_after_a_line, cut_a_line_short, drop_a_line, repeat_a_line),
    *(add_a_blank_line, swap_lines, put_another_of_its_words, negate_a_word, change_bytes),
    # Single values reach the most checks, so they are drawn the most.
    *[put_an_odd_word] * 8,
)


@contextmanager
def corrupted(folder, seed):
    """Damage one to three of the folder's files, say how, and mend them afterwards."""
    rng = random.Random(seed)
    paths = sorted(path for path in Path(folder).rglob("*") if path.is_file())
    originals, done = {}, []
    try:
        for _ in range(rng.choice((1, 1, 1, 2, 3))):
            path, other, chance = rng.choice(paths), rng.choice(paths), rng.random()
            data, others = path.read_bytes(), other.read_bytes()
            originals.setdefault(path, data)
            if chance < 0.05:
                originals.setdefault(other, others)
                path.write_bytes(others)
                other.write_bytes(data)
                done.append(f"swap {path.name} and {other.name}")
            else:
                mutator = rng.choice(MUTATORS)
                path.write_bytes(mutator(data, rng))
                done.append(f"{mutator.__name__} in {path.name}")
        yield ", ".join(done)
    finally:
        for path, data in originals.items():
            path.write_bytes(data)


class Runaway(BaseException):
    """The reader did not stop. No handler of ordinary errors may swallow this."""


@contextmanager
def _watched():
    """Stop a reader that hangs, and catch one that allocates far more than its input."""

    def stop(*_):
        raise Runaway("it hangs")

    # Windows has no such timer, and there a hang simply hangs the test.
    timer = getattr(signal, "ITIMER_VIRTUAL", None)
    if timer is not None:
        previous = signal.signal(signal.SIGVTALRM, stop)
        signal.setitimer(timer, MOST_PROCESSOR_SECONDS)
    tracemalloc.start()
    try:
        yield
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        if timer is not None:
            signal.setitimer(timer, 0)
            signal.signal(signal.SIGVTALRM, previous)
        if peak > MOST_BYTES:
            raise Runaway(f"it allocates {peak:,} bytes")


@dataclass
class Tally:
    """`counts` has the decks read and refused. `failures` has anything else, by seed."""

    counts: Counter = field(default_factory=Counter)
    failures: dict = field(default_factory=dict)
    messages: list = field(default_factory=list)

    def __str__(self):
        lines = [f"seed {seed}: {failure}" for seed, failure in self.failures.items()]
        return "\n".join([f"{dict(self.counts)}, {len(self.failures)} failed", *lines])


def survey(folder, read, seeds):
    """Call `read()` on the folder as each seed damages it."""
    tally = Tally()
    for seed in seeds:
        with corrupted(folder, seed) as damage:
            try:
                with _watched():
                    read()
                tally.counts["read"] += 1
            except InputError as refusal:
                tally.counts["refused"] += 1
                tally.messages.append(str(refusal))
            except (Exception, Runaway) as error:
                frames = traceback.extract_tb(error.__traceback__)
                frame = next((f for f in frames[::-1] if "gwcv" in f.filename), frames[-1])
                place = f"{Path(frame.filename).name}:{frame.lineno}"
                tally.failures[seed] = f"{error!r:.200} at {place}, after {damage}"
    return tally
