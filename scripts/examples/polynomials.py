"""A better fit is not a better forecast: polynomials through y = x^2 with noise of +/-50."""

import matplotlib.pyplot as plt
import numpy as np

import gwcv

DEGREES = (1, 2, 4, 6)
X = np.arange(1.0, 21.0)


def polynomial(coefficients: np.ndarray, x: np.ndarray) -> np.ndarray:
    # Chebyshev's basis spans the same curves as plain powers, and is far better conditioned.
    return np.polynomial.chebyshev.chebval(x / 10 - 1, coefficients)


def study(noise: float = 50.0, seed: int = 0) -> tuple[np.ndarray, gwcv.Selection]:
    y = X**2 + np.random.default_rng(seed).uniform(-noise, noise, len(X))
    models = {f"degree {n}": gwcv.Model(polynomial, [0.0] * (n + 1)) for n in DEGREES}
    return y, gwcv.select(models, X, y, train_until=15)


def main() -> None:
    y, found = study()
    print(found.candidates[["name", "train_rms", "test_rms"]].to_string(index=False))
    print(found.headline)
    figure, (curves, errors) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
    ahead = np.linspace(0, 26, 200)
    curves.plot(X, y, "ko", markersize=4, label="Samples")
    curves.plot(ahead, ahead**2, "k:", label="Truth")
    for name in found.models:
        curves.plot(ahead, found.predict(ahead, name), label=name)
    curves.set(xlabel="x", ylabel="y", ylim=(-100, 800), title="Fitted to all the samples")
    errors.semilogy(DEGREES, found.candidates["train_rms"], "o--", label="Training, x to 15")
    errors.semilogy(DEGREES, found.candidates["test_rms"], "s-", label="Held out, x over 15")
    errors.set(xlabel="Degree", ylabel="RMS", xticks=DEGREES, title="Error against detail")
    curves.legend()
    errors.legend()
    figure.savefig("polynomials.png")


if __name__ == "__main__":
    main()
