"""True fields of K, which belong to none of gwcv's candidates."""

import numpy as np

from gwcv.decks.deck import Deck
from untidy_sites.errors import Mistakes

PATTERNS = ("smooth", "patchy", "channel")


def true_conductivity(deck: Deck, pattern: str, mistakes: Mistakes) -> np.ndarray:
    """Give each cell's K: the deck's, with a wrong mean in each layer, times a pattern."""
    random, layers = mistakes.random, deck.grid.shape[0]
    x, y = (centre[0].ravel() for centre in deck.grid.centres)
    # Lengths are shares of the site's width, so that one recipe suits every family.
    places = np.column_stack([x - x.min(), y - y.min()]) / np.ptp(x)
    if pattern == "channel":
        logs = _channels(random, places, layers)
    else:
        field = _smooth if pattern == "smooth" else _patchy
        shared, *own = (field(random, places) for _ in range(layers + 1))
        parts = (shared + np.array(own)) / np.sqrt(2) if layers > 1 else shared[None]
        logs = random.uniform(0.2, 0.4) * parts
    means = mistakes.factor(1.5) * mistakes.factors(1.3, layers)
    return deck.properties["conductivity"].values * (means[:, None] * 10**logs).ravel()


def _smooth(random: np.random.Generator, places: np.ndarray) -> np.ndarray:
    """Draw a field of unit variance as a sum of waves."""
    count = 200
    waves = random.normal(0, 1 / random.uniform(0.08, 0.25), (2, count))
    phases = places @ waves + random.uniform(0, 2 * np.pi, count)
    return np.sqrt(2 / count) * np.cos(phases).sum(axis=1)


def _patchy(random: np.random.Generator, places: np.ndarray) -> np.ndarray:
    """Draw a field of unit variance, in which each cell follows the nearest of a few centres."""
    centres = random.uniform(0, places.max(axis=0), (random.integers(6, 16), 2))
    nearest = np.linalg.norm(places[:, None] - centres, axis=2).argmin(axis=1)
    return random.standard_normal(len(centres))[nearest]


def _channels(random: np.random.Generator, places: np.ndarray, layers: int) -> np.ndarray:
    """Draw log10 K for a winding channel, whose course shifts a little from layer to layer."""
    (x, y), height = places.T, places[:, 1].max()
    middle, swing = height * random.uniform((0.35, 0.08), (0.65, 0.22))
    length, phase = random.uniform((0.5, 0), (1.2, 2 * np.pi))
    logs = []
    for _ in range(layers):
        shift, turn = random.normal(0, (0.04, 0.6))
        width, contrast = random.uniform((0.09, 0.6), (0.16, 1.0))
        course = middle + shift + swing * np.sin(2 * np.pi * x / length + phase + turn)
        inside = np.abs(y - course) < width / 2
        logs.append(contrast * (inside - 1 / 3) + 0.1 * _smooth(random, places))
    return np.array(logs)
