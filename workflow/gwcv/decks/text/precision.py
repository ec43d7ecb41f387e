"""Form and write numbers so that a single-precision program holds what it did in the original deck.

The last bit matters, because particle tracking can turn it into a visible change in a plume.
"""

import numpy as np

# Nine digits tell all single-precision numbers apart, and rounding to them moves a value by no more
# than this share of it.
_DIGITS, _ROUNDING = 9, 5.1e-9


def single(values: np.ndarray | float) -> np.ndarray:
    """Round to single precision. A value that is too large becomes infinite."""
    with np.errstate(over="ignore"):
        return np.asarray(values, np.float32)


def combined(operator: np.ufunc, left: np.ndarray | float, right: np.ndarray | float) -> np.ndarray:
    """Combine two numbers or arrays of a deck into values that round to the program's own.

    The program rounds both operands first, so its result can be a neighbour of the number to which
    the exact result rounds. The exact result is kept wherever the two agree.
    """
    with np.errstate(all="ignore"):
        exact, held = operator(left, right), operator(single(left), single(right))
    return np.where((single(exact) == held) | ~np.isfinite(held), exact, held)


def multiplied(values: np.ndarray, factor: np.ndarray | float) -> np.ndarray:
    """Apply a deck's multiplier as the program does."""
    return values if np.all(factor == 1) else combined(np.multiply, values, factor)


def free_field(value: float) -> str:
    """Write a number to nine digits, or to more if nine would round it to another single."""
    for digits in range(_DIGITS, 17):
        text = f"{value:.{digits}g}"
        if single(float(text)) == single(value):
            return text
    return repr(value)


def free_rows(values: np.ndarray) -> list[str]:
    """Write each row of a table as a line of `free_field` words, quickly."""
    plain = f"%.{_DIGITS}g"
    # Only a value almost halfway between two singles can need more digits.
    longer = single(values * (1 - _ROUNDING)) != single(values * (1 + _ROUNDING))
    longer &= ~np.isnan(values)
    near = values[longer]
    read = np.array([float(plain % value) for value in near.tolist()])
    longer[np.nonzero(longer)] = single(read) != single(near)
    forms = [[plain] * values.shape[1]] * len(values)
    rows = values.tolist()
    for row, column in np.argwhere(longer).tolist():
        forms[row] = forms[row].copy()
        forms[row][column], rows[row][column] = "%s", free_field(rows[row][column])
    return [" ".join(form) % tuple(row) for form, row in zip(forms, rows, strict=True)]
