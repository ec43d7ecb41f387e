"""Two parameters that the data settle only together: a drink cooling towards room temperature."""

import matplotlib.pyplot as plt
import numpy as np

import gwcv

START, ROOM, RATE, NOISE = 350.0, 302.3, 0.11, 1.3
MINUTES = np.linspace(2.5, 20, 8)


def temperature(parameters: np.ndarray, minutes: np.ndarray) -> np.ndarray:
    room, rate = parameters
    return room + (START - room) * np.exp(-rate * minutes)


def study(seed: int = 0) -> gwcv.Selection:
    readings = temperature(np.array([ROOM, RATE]), MINUTES)
    readings += np.random.default_rng(seed).normal(0, NOISE, len(MINUTES))
    model = gwcv.Model(temperature, [295.0, 0.05], bounds=([270, 0.01], [330, 0.5]))
    return gwcv.select({"cooling": model}, MINUTES, readings, folds=1)


def main() -> None:
    found = study()
    draws = found.sample()
    print(draws.quantile([0.05, 0.5, 0.95]).set_axis(["room", "rate", "noise"], axis=1))
    loss = found.surface().pivot(index="second", columns="first", values="loss")
    likelihood = (loss / loss.min(axis=None)) ** (-len(MINUTES) / 2)
    figure, (ribbon, *marginals) = plt.subplots(1, 3, figsize=(10, 3.2), layout="constrained")
    ribbon.contourf(loss.columns, loss.index, likelihood, cmap="Blues")
    ribbon.plot(ROOM, RATE, "k+", markersize=12)
    labels = "Room temperature (K)", "Rate (per minute)"
    ribbon.set(xlabel=labels[0], ylabel=labels[1], title="Likelihood, and the truth")
    for panel, column, label, truth in zip(marginals, draws, labels, (ROOM, RATE), strict=False):
        panel.hist(draws[column], 40, density=True)
        panel.axvline(truth, color="k")
        panel.set(xlabel=label, yticks=[], title="MCMC marginal")
    figure.savefig("cooling.png")


if __name__ == "__main__":
    main()
