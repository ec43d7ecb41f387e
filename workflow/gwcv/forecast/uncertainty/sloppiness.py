"""Find which combinations of parameters the samples settle, and which they leave free."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gwcv.comparison.final_fit import FinalFit
from gwcv.comparison.tables import Record
from gwcv.errors import InputError, RunError
from gwcv.forecast.uncertainty.matrices import eigenpairs, inverse

_MOST_CORRELATIONS = 2000
_NINETY = 1.645


@dataclass(frozen=True)
class Sloppiness:
    """The sloppiness of a final fit, which must have its curvature."""

    final: FinalFit

    @cached_property
    def information(self) -> np.ndarray:
        final = self.final
        assert final.fit.curvature is not None
        return final.fit.curvature * final.scatter_misfit.shares.sum() / final.misfit.shares.sum()

    @cached_property
    def units(self) -> np.ndarray:
        """The unit of each parameter: a factor of 2, or for an offset a tenth of its range."""
        candidate = self.final.candidate
        return np.where(candidate.logarithmic, np.log10(2), np.ptp(candidate.bounds, axis=0) / 10)

    @cached_property
    def spectrum(self) -> tuple[np.ndarray, np.ndarray]:
        """The eigenvalues, the stiffest first, and their directions as columns."""
        values, vectors = eigenpairs(self.information * np.outer(self.units, self.units))
        vectors *= np.where(vectors.sum(axis=0) < 0, -1, 1)
        return np.maximum(values[::-1], 0), vectors[:, ::-1]

    @cached_property
    def identifiability(self) -> np.ndarray:
        """The share of each parameter that lies in the directions that the samples settle."""
        values, vectors = self.spectrum
        return (vectors[:, values > 1] ** 2).sum(axis=1)

    @cached_property
    def covariance(self) -> np.ndarray:
        prior = self.final.prior.matrix
        return inverse(self.information + prior.T @ prior)

    def _within(self, deviations: float) -> np.ndarray:
        reach = np.outer([-deviations, deviations], np.sqrt(np.diag(self.covariance)))
        return np.clip(self.final.parameters + reach, *self.final.candidate.bounds)

    def spectrum_records(self) -> Iterator[Record]:
        for rank, value in enumerate(self.spectrum[0], 1):
            yield {"candidate": self.final.candidate.name, "rank": rank, "eigenvalue": value}

    def parameter_records(self) -> Iterator[Record]:
        candidate, fit = self.final.candidate, self.final.fit
        assert fit.curvature is not None
        lower, upper = map(candidate.natural, self._within(_NINETY))
        # Hill's composite scaled sensitivity is to the logarithm, or here to a unit of an offset.
        per_unit = np.where(candidate.logarithmic, 1 / np.log(10), 1)
        columns = {
            "value": candidate.natural(fit.parameters),
            "lower": lower,
            "upper": upper,
            "identifiability": self.identifiability,
            "scaled_sensitivity": np.sqrt(np.diag(fit.curvature) / len(fit.training_values))
            * per_unit,
            "at_bound": candidate.at_bounds(fit.parameters),
        }
        for n, (kind, name) in enumerate(candidate.labels):
            labels = {"candidate": self.final.candidate.name, "property": kind, "parameter": name}
            yield labels | {key: column[n] for key, column in columns.items()}

    @property
    def names(self) -> list[str]:
        return [f"{kind} {name}" for kind, name in self.final.candidate.labels]

    def correlation_records(self) -> Iterator[Record]:
        spread, names = np.sqrt(np.diag(self.covariance)), self.names
        first, second = np.triu_indices(len(spread), 1)
        found = (self.covariance / np.outer(spread, spread))[first, second]
        for n in np.argsort(-np.abs(found), kind="stable")[:_MOST_CORRELATIONS]:
            yield {"first": names[first[n]], "second": names[second[n]], "correlation": found[n]}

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

    def surface_records(self, first: int, second: int, side: int = 15) -> Iterator[Record]:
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
