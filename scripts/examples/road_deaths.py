"""One test point can fool us: road deaths "explained" by forest, population and GDP."""

import matplotlib.pyplot as plt
import numpy as np

import gwcv

FOREST = (3.485, 3.459, 3.432, 3.413, 3.399)
POPULATION = (82.49, 82.53, 82.52, 82.47, 82.38)
GDP = (394.3, 466.5, 612.9, 693.3, 747.2)
DEATHS = np.array([697, 709, 752, 773, 759])


def predictions() -> np.ndarray:
    """For years 4 and 5, from the three parameters that fit years 1 to 3 exactly."""
    models = {"three predictors": gwcv.Model(lambda slopes, x: x @ slopes, [0.0, 0.0, 0.0])}
    predictors = np.column_stack([FOREST, POPULATION, GDP])
    found = gwcv.select(models, predictors, DEATHS, time=range(1, 6), train_until=3)
    return found.held_out["predicted"].to_numpy()


def main() -> None:
    predicted = predictions()
    for year, value in enumerate(predicted, 4):
        print(f"Year {year}: predicted {value:.1f}, observed {DEATHS[year - 1]}")
    figure, panel = plt.subplots(figsize=(6, 3.6), layout="constrained")
    panel.axvspan(0.8, 3.5, color="0.93", label="Fitted")
    panel.plot(range(1, 6), DEATHS, "ko", label="Observed")
    panel.plot([4, 5], predicted, "s--", fillstyle="none", markersize=10, label="Predicted")
    panel.set(xlabel="Year", ylabel="Road deaths", xticks=range(1, 6))
    panel.legend()
    figure.savefig("road_deaths.png")


if __name__ == "__main__":
    main()
