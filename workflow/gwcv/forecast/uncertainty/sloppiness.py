"""Find which combinations of parameters the samples settle, and which they leave free."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from gwcv.comparison.final_fit import FinalFit
from gwcv.comparison.tables import Record
from gwcv.errors import InputError, RunError
from gwcv.forecast.uncertainty.matrices import eigenpairs, inverse
from gwcv.spreadsheet import Columns

_MOST_CORRELATIONS = 2000
_NINETY = 1.645
SURFACE_SIDE = 15


class Sloppiness:
    """How tightly the samples fix each combination of a fit's parameters, from its curvature."""

    def __init__(self, final: FinalFit) -> None:
        assert final.fit.curvature is not None
        self.final, self._curvature = final, final.fit.curvature
        self.names = [f"{kind} {name}" for kind, name in final.candidate.labels]
        scattered, assumed = final.scatter_misfit.shares.sum(), final.misfit.shares.sum()
        self._information = self._curvature * scattered / assumed
        prior = final.prior.matrix
        self._covariance = inverse(self._information + prior.T @ prior)

    @cached_property
    def spectrum(self) -> tuple[np.ndarray, np.ndarray]:
        """The eigenvalues, the stiffest first, and their directions as columns."""
        candidate = self.final.candidate
        # A parameter's unit is a factor of 2, or for an offset a tenth of its range.
        units = np.where(candidate.logarithmic, np.log10(2), np.ptp(candidate.bounds, axis=0) / 10)
        values, vectors = eigenpairs(self._information * np.outer(units, units))
        vectors *= np.where(vectors.sum(axis=0) < 0, -1, 1)
        return np.maximum(values[::-1], 0), vectors[:, ::-1]

    @cached_property
    def identifiability(self) -> np.ndarray:
        """The share of each parameter that lies in the directions that the samples settle."""
        values, vectors = self.spectrum
        return (vectors[:, values > 1] ** 2).sum(axis=1)

    def _within(self, deviations: float) -> np.ndarray:
        reach = np.outer([-deviations, deviations], np.sqrt(np.diag(self._covariance)))
        return np.clip(self.final.parameters + reach, *self.final.candidate.bounds)

    def spectrum_table(self) -> Columns:
        name, values = self.final.candidate.name, self.spectrum[0]
        ranks = np.arange(len(values)) + 1
        return {"candidate": [name] * len(values), "rank": ranks, "eigenvalue": values}

    def parameter_table(self) -> Columns:
        candidate, fit = self.final.candidate, self.final.fit
        lower, upper = map(candidate.natural, self._within(_NINETY))
        # Hill's composite scaled sensitivity is to the logarithm, or here to a unit of an offset.
        per_unit = np.where(candidate.logarithmic, 1 / np.log(10), 1)
        sensitivity = np.sqrt(np.diag(self._curvature) / len(fit.training_values))
        return {
            "candidate": [candidate.name] * candidate.size,
            "property": [kind for kind, _ in candidate.labels],
            "parameter": [name for _, name in candidate.labels],
            "value": candidate.natural(fit.parameters),
            "lower": lower,
            "upper": upper,
            "identifiability": self.identifiability,
            "scaled_sensitivity": sensitivity * per_unit,
            "at_bound": candidate.at_bounds(fit.parameters),
        }

    def correlation_table(self) -> Columns:
        spread, names = np.sqrt(np.diag(self._covariance)), np.array(self.names)
        first, second = np.triu_indices(len(spread), 1)
        found = (self._covariance / np.outer(spread, spread))[first, second]
        top = np.argsort(-np.abs(found), kind="stable")[:_MOST_CORRELATIONS]
        return {"first": names[first[top]], "second": names[second[top]], "correlation": found[top]}

    def on_cells(self) -> dict[str, np.ndarray]:
        """Map the stiffest and sloppiest directions in K, and its identifiability."""
        vectors = self.spectrum[1]
        shown = {
            "stiff": vectors[:, 0],
            "sloppy": vectors[:, -1],
            "identifiability": self.identifiability,
        }
        return {
            kind: np.where(
                block.weights.any(axis=1),
                (block.weights * values[part][block.columns]).sum(axis=1),
                np.nan,
            )
            for block, part in self.final.candidate.parts
            if block.property == "conductivity"
            for kind, values in shown.items()
        }

    def numbered(self, name: str) -> int:
        labels = self.final.candidate.labels
        for n, (whole, (_, own)) in enumerate(zip(self.names, labels, strict=True)):
            if name.casefold() in (whole.casefold(), own.casefold()):
                return n
        raise InputError(
            f'uncertainty.surface names "{name}", which is no parameter of the chosen candidate, '
            f'"{self.final.candidate.name}". Choose from {", ".join(self.names[:40])}, and run '
            "again."
        )

    def surface_records(
        self, first: int, second: int, side: int = SURFACE_SIDE
    ) -> Iterator[Record]:
        """Yield the training loss over two parameters, with the others held as they were fitted."""
        candidate, misfit = self.final.candidate, self.final.scatter_misfit
        low, high = self._within(4)[:, [first, second]]
        sides = np.linspace(low, high, side).T
        points = np.tile(self.final.parameters, (side**2, 1))
        points[:, first], points[:, second] = (axis.ravel() for axis in np.meshgrid(*sides))
        for row in np.split(points, side):
            outcomes = self.final.simulator.run(list(map(candidate.properties, row)), misfit.rows)
            for point, outcome in zip(map(candidate.natural, row), outcomes, strict=True):
                loss = np.nan if isinstance(outcome, RunError) else misfit.loss(outcome)
                yield {"first": point[first], "second": point[second], "loss": loss}
