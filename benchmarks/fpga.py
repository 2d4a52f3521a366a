"""Verilog on an iCE40 UP5K, and what the integer exports lose.

`place` puts each table's default design on the part, and `integers` scores the integer reference on
the test rows. No figure depends on timing: the clock is nextpnr's estimate.
"""

import argparse
import warnings
from pathlib import Path

import pandas as pd
from sklearn.metrics import accuracy_score

from benchmarks.tables import Table, load_tables
from pellucid import Model, export
from pellucid.estimators.methods import make_estimator

MOST_BYTES = 4096  # of a network that is meant to fit the part
QUICK = ["iris"]


def fit(table: Table, rows, method: str) -> Model:
    estimator = make_estimator(method, table.task, n_jobs=1)
    return estimator.fit(table.X.iloc[rows], table.y[rows]).model_


def placed(table: Table, method: str) -> dict:
    model = fit(table, table.folds()[0][0], method)
    sizes = {"bytes": model.size_bytes}
    if model.size_bytes >= MOST_BYTES:
        return sizes
    try:
        figures = export.to_verilog(model, part="up5k").figures
    except ValueError as error:
        return sizes | {"refused": str(error)}
    keys = ("logic_cells", "dsp_blocks", "block_rams", "cycles", "clock_mhz", "answers_a_second")
    return sizes | {key: figures[key] for key in keys}


def losses(table: Table, method: str) -> dict:
    """In points, averaged over the folds."""
    folds = []
    for train, test in table.folds():
        model, X, y = fit(table, train, method), table.X.iloc[test], table.y[test]
        values, exact, found = model.values(X), model.predict(X), {}
        statuses = model.guard.statuses(values, model.scores(X))
        for bits in (16, 8):
            integers = export.quantise(model, bits)
            answers = model.classes_[integers.winners(values)]
            found[f"lost to {bits}"] = accuracy_score(y, exact) - accuracy_score(y, answers)
            found[f"other class {bits}"] = (answers != exact).mean()
            own = integers.statuses(integers.integers(values))
            found[f"other status {bits}"] = (own != statuses).mean()
        folds.append(found)
    return (100 * pd.DataFrame(folds).mean()).round(3).to_dict()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["place", "integers"])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--method", default="prototype")
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--quick", action="store_true", help="one small table")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    measure, results = placed if options.part == "place" else losses, {}
    names = QUICK if options.quick else options.tables
    for table in load_tables(options.data, "classification", names):
        results[table.name] = measure(table, options.method)
        print(table.name, results[table.name], flush=True)
    numbers = pd.DataFrame.from_dict(results, orient="index").select_dtypes("number")
    print(numbers.agg(["count", "min", "mean", "max"]).round(3).to_string())


if __name__ == "__main__":
    main()
