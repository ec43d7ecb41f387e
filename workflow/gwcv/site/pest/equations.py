"""Read a setup's prior information as linear equations in its adjustable parameters."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from gwcv.site.pest.control import Control

_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[ed][+-]?\d+)?"
_TERM = re.compile(rf"\s*([+-]?)\s*({_NUMBER})\s*\*\s*(?:log\(\s*(\S+?)\s*\)|([^\s=]+))\s*")
BOUND_PREFIXES = {False: ("l_", "less", "<@"), True: ("g_", "greater", ">@")}


@dataclass(frozen=True)
class PriorEquations:
    """Weighted equations, for which `matrix @ parameters - target` is standard normal.

    Their weights are only relative if PEST would have rescaled them as regularisation.
    """

    matrix: sparse.csr_array
    target: np.ndarray
    is_relative: bool


def read_equations(
    control: Control, table: pd.DataFrame, root: sparse.csr_array
) -> tuple[PriorEquations, ...]:
    """Return the regularisation, and then the equations whose weights stand as they are given.

    A typical equation of each regularisation group counts as much as the prior with this `root`.
    """
    given = control.equations
    given = given[given.weight.astype(float) > 0] if len(given) else given
    if not len(given):
        return ()
    groups = given.obgnme.str.lower()
    control.refuse(
        given.index[groups.str.startswith(sum(BOUND_PREFIXES.values(), ()))],
        "makes the prior information {} an inequality, which gwcv does not honour",
        "Remove it",
    )
    matrix, target = _parsed(control, given, table)
    weights = given.weight.to_numpy(float)
    is_relative = groups.str.startswith("regul").to_numpy() & control.is_regularised
    spreads = pd.Series(weights * np.sqrt((matrix @ root).power(2).sum(axis=1)))
    typical = spreads.groupby(groups.to_numpy()).transform("median").to_numpy()
    weights = np.where(is_relative & (typical > 0), weights / np.maximum(typical, 1e-300), weights)
    matrix, target = sparse.csr_array(sparse.diags_array(weights) @ matrix), weights * target
    kinds = ((kind, np.flatnonzero(is_relative == kind)) for kind in (True, False))
    return tuple(
        PriorEquations(matrix[rows], target[rows], kind) for kind, rows in kinds if len(rows)
    )


def number(text: str) -> float:
    return float(text.lower().replace("d", "e"))


def _parsed(
    control: Control, given: pd.DataFrame, table: pd.DataFrame
) -> tuple[sparse.csr_array, np.ndarray]:
    places = {name: n for n, name in enumerate(table.index)}
    is_log, entries, target = (table.partrans == "log").to_numpy(), [], []
    for row, (label, equation) in enumerate(given.equation.str.lower().items()):
        left, _, right = equation.partition("=")
        if _TERM.sub("", left) or not left.strip() or not re.fullmatch(_NUMBER, right.strip()):
            control.refuse([label], "has the prior information {} in a form that is not PEST's")
        for sign, factor, logged, plain in _TERM.findall(left):
            n = places.get(logged or plain)
            if n is None or is_log[n] != bool(logged):
                control.refuse(
                    [f"{logged or plain} in the prior information {label}"],
                    "uses {}, where only adjustable parameters may stand, as log() if they are log",
                )
            entries.append((number(factor) * (-1 if sign == "-" else 1), row, n))
        target.append(number(right))
    factors, rows, columns = zip(*entries, strict=True)
    return sparse.csr_array((factors, (rows, columns)), (len(given), len(table))), np.array(target)
