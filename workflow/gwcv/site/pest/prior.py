"""The prior of a setup's adjustable parameters, as PEST transforms them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from gwcv.errors import InputError
from gwcv.site.pest.control import Control
from gwcv.site.pest.equations import PriorEquations, read_equations
from gwcv.site.pest.prior_files import named_covariance, named_ensemble

# In a group larger than this, such as an array or pilot points, the parameters are taken to be
# alike. Without that, their mean would be known almost exactly.
_SMALL_GROUP = 20
# Bounds this far apart, in factors of ten or in initial values, say only that there are none.
_OPEN_DECADES, _OPEN_MULTIPLES = 10, 1e6
# An ensemble's few members are given this share of their variance as each parameter's own.
_NUGGET = 0.01


@dataclass(frozen=True)
class Prior:
    """A normal prior, which is `centre + root @ z` for standard normal z, before any `equations`.

    The `members` of an ensemble that the setup names stand in for draws. `source` says in words
    where the prior came from, and `is_open` marks the parameters of which the setup says nothing.
    """

    centre: np.ndarray
    root: sparse.csr_array
    source: str
    is_open: np.ndarray
    members: np.ndarray | None = None
    equations: tuple[PriorEquations, ...] = ()

    @property
    def spreads(self) -> np.ndarray:
        return np.sqrt(np.asarray(self.root.power(2).sum(axis=1)))

    def draws(self, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean, and departures from it as [parameter, member]."""
        generator = np.random.default_rng(seed)
        if self.members is not None:
            departures = (self.members[:count] - self.centre).T
        else:
            normal = generator.standard_normal((count, self.root.shape[1]))
            departures = self.root @ (normal - normal.mean(axis=0)).T
        count = departures.shape[1]
        errors = [generator.standard_normal((len(own.target), count)) for own in self.equations]
        return self._conditioned(departures, [own - own.mean(axis=1)[:, None] for own in errors])

    def exactly(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean, and a dense root of the covariance."""
        sizes = [self.root.shape[1], *(len(own.target) for own in self.equations)]
        first, *errors = np.split(np.eye(sum(sizes)), np.cumsum(sizes)[:-1])
        return self._conditioned(self.root @ first, errors)

    def _conditioned(
        self, departures: np.ndarray, errors: list[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Move the mean and some departures to honour the equations, given their own errors.

        Equations that PEST rescales shape the prior, but do not narrow it, since their strength
        is not known.
        """
        centre = self.centre
        for own, error in zip(self.equations, errors, strict=True):
            slopes = own.matrix @ self.root
            factors = splu(sparse.csc_array(slopes.T @ slopes + sparse.eye_array(slopes.shape[1])))
            gaps = np.column_stack(
                [own.target - own.matrix @ centre, error - own.matrix @ departures]
            )
            moves = self.root @ factors.solve(slopes.T @ gaps)
            before = np.linalg.norm(departures, axis=1)
            centre, departures = centre + moves[:, 0], departures + moves[:, 1:]
            if own.is_relative:
                departures *= (before / np.maximum(np.linalg.norm(departures, axis=1), 1e-300))[
                    :, None
                ]
        return centre, departures


def transformed(table: pd.DataFrame, values: np.ndarray | pd.Series) -> np.ndarray:
    """Take the logarithm of the values, along their last axis, of the log parameters."""
    values = np.array(values, float)
    return np.log10(values, out=values, where=(table.partrans == "log").to_numpy())


def read_prior(control: Control, table: pd.DataFrame) -> Prior:
    """Return the prior of the parameters in a table, from what the setup names or from bounds."""
    centre, (spreads, is_open) = transformed(table, table.parval1), _from_bounds(control, table)
    if ensemble := named_ensemble(control, table):
        name, members = ensemble[0], transformed(table, ensemble[1])
        centre, own = members.mean(axis=0), np.maximum(members.std(axis=0), 1e-6 * spreads)
        departures = (members - centre).T / np.sqrt(len(members) - 1)
        root = sparse.hstack([sparse.csr_array(departures), sparse.diags_array(own * _NUGGET**0.5)])
        source = f"the {len(members):,} members of {name}"
        prior = Prior(centre, sparse.csr_array(root), source, np.zeros(len(table), bool), members)
    elif covariance := named_covariance(control, table):
        name, matrix = covariance
        is_listed = matrix.diagonal() > 0
        rest = sparse.diags_array(1.0 * ~is_listed) @ _alike_in_groups(table, spreads)
        root = sparse.hstack([_root(name, matrix), *([] if is_listed.all() else [rest])])
        source = f"the covariance in {name}"
        if not is_listed.all():
            source += f", and the bounds of the {(~is_listed).sum():,} parameters that it lacks"
        prior = Prior(centre, sparse.csr_array(root), source, is_open & ~is_listed)
    else:
        source = f"the bounds, taken to span {_bounds_span(control):g} standard deviations"
        prior = Prior(centre, _alike_in_groups(table, spreads), source, is_open)
    return replace(prior, equations=read_equations(control, table, prior.root))


def _bounds_span(control: Control) -> float:
    span = pd.to_numeric(control.options.get("par_sigma_range", "4"), errors="coerce")
    control.refuse([] if span > 0 else ["++par_sigma_range"], "needs a positive number for {}")
    return float(span)


def _from_bounds(control: Control, table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return each parameter's standard deviation, and mark those whose bounds are no guide."""
    ranges = transformed(table, table.parubnd) - transformed(table, table.parlbnd)
    is_log, size = (
        (table.partrans == "log").to_numpy(),
        table.parval1.abs().replace(0, 1).to_numpy(),
    )
    is_open = ranges >= np.where(is_log, _OPEN_DECADES, _OPEN_MULTIPLES * size)
    spreads = np.where(is_open, np.where(is_log, 1, size), ranges / _bounds_span(control))
    if "standard_deviation" in table:
        stated = pd.to_numeric(table.standard_deviation, errors="coerce").to_numpy()
        return np.where(stated > 0, stated, spreads), is_open & ~(stated > 0)
    return spreads, is_open


def _alike_in_groups(table: pd.DataFrame, spreads: np.ndarray) -> sparse.csr_array:
    """Return a root under which a large group's variance falls into three equal parts.

    The whole group shares one, neighbours in the control file share another, and the third is
    each parameter's own.
    """
    rows, blocks = [], []
    for places in table.groupby(["pargp", "partrans"], sort=False).indices.values():
        count, block = len(places), sparse.eye_array(len(places))
        if count > _SMALL_GROUP:
            knot, share = np.divmod(np.arange(count) / np.sqrt(count), 1)
            weights = np.append(np.cos(share * np.pi / 2), np.sin(share * np.pi / 2))
            entries = np.tile(np.arange(count), 2), np.append(knot, knot + 1).astype(int)
            parts = [np.ones((count, 1)), sparse.coo_array((weights, entries)), block]
            block = sparse.hstack(parts) / np.sqrt(3)
        rows.append(places)
        blocks.append(block)
    root = sparse.csr_array(sparse.block_diag(blocks))[np.argsort(np.concatenate(rows))]
    return sparse.csr_array(sparse.diags_array(spreads) @ root)


def _root(name: str, covariance: sparse.csr_array) -> sparse.csr_array:
    """Return a root of a covariance, found for each set of correlated parameters by itself."""
    count, label = connected_components(covariance, directed=False)
    sizes = np.bincount(label, minlength=count)
    alone = np.flatnonzero(sizes[label] == 1)
    rows, blocks = [alone], [sparse.diags_array(np.sqrt(covariance.diagonal()[alone]))]
    for own in np.flatnonzero(sizes > 1):
        rows.append(places := np.flatnonzero(label == own))
        block = covariance[places][:, places].toarray()
        try:
            blocks.append(sparse.coo_array(linalg.cholesky(block, lower=True)))
        except linalg.LinAlgError:
            # Rounding, or dropping small entries, leaves a covariance slightly indefinite.
            values, vectors = linalg.eigh(block, driver="evd")
            if values[0] < -0.01 * values[-1]:
                raise InputError(
                    f"{name} is no covariance, since it gives some combination of parameters a "
                    "negative variance. Correct it."
                ) from None
            blocks.append(sparse.coo_array(vectors * np.sqrt(np.maximum(values, 0))))
    return sparse.csr_array(sparse.block_diag(blocks))[np.argsort(np.concatenate(rows))]
