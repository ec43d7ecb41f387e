"""Samples with known errors, and the dense covariance of those errors, without any groundwater."""

import numpy as np

from gwcv.noise.estimation import PriorFamily, UnknownNoise, estimate_noise, first_guess
from gwcv.noise.residuals import Observed


def observed(values, site, time, censored=False, error=None):
    """Samples of one variable, called "c"."""
    count = len(values)
    marks = np.broadcast_to(censored, count)
    return Observed(np.full(count, "c"), np.asarray(values, float), marks, site, error, None, time)


def network(wells, rounds):
    """The well and the time of each sample, when every well is read every 90 days."""
    return np.repeat(np.arange(wells), rounds), np.tile(90.0 * np.arange(rounds), wells)


def shared_covariance(site, time, noise):
    """The covariance of the offsets, shifts and drifts, written out sample by sample."""
    same_well, apart = site[:, None] == site, np.abs(time[:, None] - time)
    of_wells = noise.offset**2 + noise.drift**2 * np.exp(-apart / noise.memory)
    return same_well * of_wells + noise.shift**2 * (apart == 0)


def drawn_errors(site, time, noise, generator):
    """Errors with this absolute noise, drawn from its dense covariance."""
    covariance = shared_covariance(site, time, noise) + noise.absolute**2 * np.eye(len(site))
    return np.linalg.cholesky(covariance) @ generator.standard_normal(len(site))


def noise_about(table, simulated, jacobian=None, proportional=False, least=None):
    """The noise that is estimated about these values, for parameters with unit normal priors."""
    rows = np.arange(len(simulated))
    jacobian = np.zeros((len(rows), 1)) if jacobian is None else jacobian
    size, name = jacobian.shape[1], str(table.variable[0])
    priors = PriorFamily(lambda _: (np.zeros(size), np.eye(size)), np.zeros(0), np.zeros(0))
    guess = {name: first_guess(table.value, proportional)}
    unsettled = {name: UnknownNoise(proportional, least)}
    return estimate_noise(table, rows, simulated, jacobian, guess, unsettled, priors)[0][name]
