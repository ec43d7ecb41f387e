"""The true structure can lose: growth by x3 and then x1.5, with the middle size poorly measured.

Noise in a predictor biases its slope towards zero, so the chain of two regressions
underestimates the overall 4.5. One regression skips the noisy size and has no such bias.
"""

import matplotlib.pyplot as plt
import numpy as np

import gwcv

PROPORTIONAL = {"slope": gwcv.Model(lambda slope, size: slope[0] * size, [1.0])}


def slope(before: np.ndarray, after: np.ndarray) -> float:
    return float(gwcv.select(PROPORTIONAL, before, after, folds=1).parameters["slope"][0])


def estimates(seeds: int = 60, animals: int = 12) -> np.ndarray:
    """For each seed, the overall growth from one regression and from two chained ones."""
    found = []
    for generator in map(np.random.default_rng, range(seeds)):
        young = generator.uniform(1, 3, animals)
        middle = 3 * young + generator.normal(0, 2.5, animals)
        grown = 4.5 * young + generator.normal(0, 0.5, animals)
        found.append((slope(young, grown), slope(young, middle) * slope(middle, grown)))
    return np.array(found)


def main() -> None:
    figure, panel = plt.subplots(figsize=(6, 3.6), layout="constrained")
    for name, found in zip(("One regression", "Two chained"), estimates().T, strict=True):
        print(f"{name}: RMS error {np.sqrt(np.mean((found - 4.5) ** 2)):.3f}")
        panel.hist(found, np.linspace(2.5, 5, 51).tolist(), alpha=0.7, label=name)
    panel.axvline(4.5, color="k", linestyle=":", label="Truth")
    panel.set(xlabel="Estimated overall growth", ylabel="Seeds")
    panel.legend()
    figure.savefig("growth.png")


if __name__ == "__main__":
    main()
