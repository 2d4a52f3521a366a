"""Draw accuracy against size, from the CSV file that `benchmarks.suite --csv` writes."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

PEER_NAMES = {
    "lightgbm": "LightGBM",
    "catboost": "CatBoost",
    "ebm": "InterpretML",
    "svm": "tuned SVM",
    "mlp": "scikit-learn MLP",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("picture", type=Path)
    options = parser.parse_args()
    each = pd.read_csv(options.results).groupby(["method", "table"])[["score", "kB"]].mean()

    figure = Figure((7, 3.6), dpi=130, layout="constrained")
    axes = figure.subplots()
    for method, own in each.groupby("method"):
        point = np.exp(np.log(own.kB).mean()), own.score.mean()
        colour = "#6b7280" if method in PEER_NAMES else "#0f62a8"
        axes.scatter(*point, s=55, color=colour)
        name = PEER_NAMES.get(method, f"Pellucid {method}")
        axes.annotate(name, point, (8, -3), textcoords="offset points", color=colour)
    axes.set(xscale="log", xlabel="Size in kB, geometric mean")
    axes.set(ylabel=f"Mean accuracy on {len(each.loc[method])} tables, %")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(x=0.2, y=0.12)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(options.picture)


if __name__ == "__main__":
    main()
