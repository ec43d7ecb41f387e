"""The ensemble behind an ensemble calibrator's bands, in which everything uncertain is free.

The chosen candidate may be far simpler, and its own members would be too sure of themselves.
"""

# An ensemble pays no more for more waves, but it cannot learn the size of the detail in log10 K.
from dataclasses import replace

import numpy as np

from gwcv.aquifer.properties import Properties
from gwcv.calibrators.ensemble.gain import moved
from gwcv.calibrators.ensemble.members import Members
from gwcv.candidates.blocks import Penalty
from gwcv.candidates.rungs import Rung
from gwcv.comparison.ensemble_fits import EnsembleFitter
from gwcv.comparison.scores import Comparison
from gwcv.comparison.splits import Fold
from gwcv.forecast.diagnosis.inputs import SuspectInput, moved_inputs
from gwcv.forecast.uncertainty.coverage import BandCheck, Predictions, band_checks
from gwcv.forecast.uncertainty.detail import Detail
from gwcv.forecast.uncertainty.posterior import Refined
from gwcv.noise.residuals import Misfit, NoiseLevels, stabilised
from gwcv.site.protocol import StudySite

# An ensemble pays nothing for more waves of detail in log10 K. It cannot learn their size, so that
# is on the large side. Tuned on synthetic sites.
_WAVES, _DETAIL_SPREAD = 48, 0.5
# In a settled ensemble, no pattern of whitened residuals has a variance above 1, but for chance.
_UNSETTLED = 3.0


def widest_rung(site: StudySite) -> Rung:
    """Return the site's own widest rung, or else its largest with all that that leaves out."""
    if site.widest_rung:
        return site.widest_rung
    largest = max(site.rungs, key=lambda rung: rung.candidate.size).candidate
    path = [rung for rung in site.rungs if rung.candidate is largest]
    rung, detail = path[len(path) // 2], Detail.of(site.map.grid if site.map else None, _WAVES)
    prior = rung.penalty(rung.weight)
    refined = Refined(largest, largest.start, prior, detail, site.held_inputs(largest))
    return Rung(
        refined.candidate, refined.prior(_DETAIL_SPREAD), Penalty.none(refined.candidate.size)
    )


class WideEnsemble:
    """The widest rung's `members` after its final fit, and the `noise` that this fit showed."""

    def __init__(self, site: StudySite, comparison: Comparison, fitter: EnsembleFitter) -> None:
        self._site, self._comparison, self._fits = site, comparison, fitter.wide_fits
        self._candidate, final = fitter.widest.candidate, self._fits[comparison.final.fold.name]
        assert final.fit.members is not None
        self._points, self.noise = final.fit.members, final.noise
        self.members: list[Properties] = list(map(self._candidate.properties, self._points))
        self._misfit = Misfit.of(site.observed, comparison.final.rows, self.noise)
        self.lost = fitter.smoother.size.members - len(self.members)

    @property
    def detail_spread(self) -> float | None:
        has_detail = self._site.map and self._candidate.blocks[0].property == "conductivity"
        return _DETAIL_SPREAD if has_detail else None

    def suspect_inputs(self) -> list[SuspectInput]:
        """List the inputs that the samples moved, and say which the chosen candidate calibrates."""
        inputs = [one for one in self._site.inputs if one.seen]
        centre, errors = self._points.mean(axis=0), self._points.std(axis=0)
        blocks = self._comparison.final.candidate.blocks
        return [
            replace(own, is_calibrated=any(map(own.input.is_source_of, blocks)))
            for own in moved_inputs(inputs, self._candidate, centre, errors)
        ]

    def settled(self, values: np.ndarray) -> np.ndarray:
        """Correct the members' values for any way in which they still stray from the samples.

        This is one more step, taken on the values themselves, so it costs no run. It leaves alone
        the patterns that have settled, since it would count their samples twice.
        """
        residuals = Members(values, values[:, self._misfit.rows]).residuals(self._misfit)
        noise = np.random.default_rng(self._comparison.contest.seed).standard_normal(
            residuals.shape
        )
        found, wet = values.copy(), ~np.isnan(values).any(axis=0)
        # A value that is always positive, such as a travel time, must stay so.
        is_positive = (values[:, wet] > 0).all(axis=0)
        scaled = np.log(values[:, wet], out=values[:, wet], where=is_positive)
        after = moved(scaled, residuals, noise - noise.mean(axis=0), 1, False, _UNSETTLED)
        reach = np.ptp(scaled, axis=0)
        after = np.clip(after, scaled.min(axis=0) - reach, scaled.max(axis=0) + reach)
        found[:, wet] = np.exp(after, out=after, where=is_positive)
        return found

    def typical_loss(self, values: np.ndarray, independent: bool = False) -> float:
        """Return the members' median training loss, given their values at the base's probes.

        If the samples' errors are taken as `independent`, the loss also shows a well whose samples
        are all missed by the same amount.
        """
        misfit = self._misfit
        misfit = replace(misfit, independent=1.0, shared={}) if independent else misfit
        return float(np.median([misfit.loss(own[misfit.rows]) for own in values]))

    def checks(self, values: np.ndarray, hold_out: np.ndarray) -> dict[str, BandCheck]:
        """Check the bands, given the members' `values` at the base forecast's probes."""
        parts = []
        for fold in self._comparison.contest.folds:
            wide = self._fits[fold.name]
            assert wide.fit.member_values is not None
            parts.append(
                self._predictions(fold, {**self.noise, **wide.noise}, wide.fit.member_values)
            )
        last = Fold("", self._comparison.final.rows, hold_out)
        final = self._predictions(last, self.noise, values[:, np.append(last.train, last.test)])
        return band_checks(self._site.observed, self.noise, Predictions.joined(parts), final, True)

    def _predictions(self, fold: Fold, noise: NoiseLevels, values: np.ndarray) -> Predictions:
        """Predict a fold's test samples from `values`, as [member, training then test row]."""
        training, unknown = (
            Misfit.of(self._site.observed, rows, noise) for rows in (fold.train, fold.test)
        )
        trained, predicted = np.split(values, [len(fold.train)], axis=1)
        gaps = np.reshape([training.gaps(own)[0] for own in trained], trained.shape).T
        testing, known = unknown.known_offsets(training, gaps)
        scale = testing.absolute, testing.relative
        errors = np.ma.masked_invalid(
            stabilised(predicted, *scale) - stabilised(testing.observed, *scale) - known.T
        )
        mean, variance = (own.filled(np.nan) for own in (errors.mean(axis=0), errors.var(axis=0)))
        return Predictions.of(testing, mean, variance)
