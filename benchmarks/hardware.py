"""The exports: agreement with Python, their cost on emulated chips, and emlearn beside them.

No figure depends on timing: QEMU counts instructions, and simavr counts cycles.
"""

import argparse
import re
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, r2_score

from benchmarks.tables import Split, Table, load_tables
from pellucid import Model, export
from pellucid.estimators.methods import METHODS, make_estimator
from pellucid.export.integer.agreement import agreement
from pellucid.export.verify.chips import CHIPS
from pellucid.export.verify.tools import call

VARIED = ["ai4i", "dry_bean", "letter", "magic", "satimage", "thyroid", "vehicle", "wall_robot"]
MAKERS = {"float": export.to_c, "integer": export.to_c_int}
M4 = CHIPS["cortex-m4"]
SIMULATED_CYCLES = 20_000  # for each table and width; C and ONNX run every test row
EMULATED_ROWS = 100
BUDGETS = 2, 8, 32  # kB of flash, code included
CARD_LINES, CARD_CLASSES = 25, 8  # a scorecard suits no more classes than this


def fit(table: Table, train: np.ndarray, method: str, **settings: object) -> Model:
    estimator = make_estimator(method, table.task, **settings)
    return estimator.fit(table.X.iloc[train], table.y[train]).model_


def verified(made: export.Export, X: pd.DataFrame, chip: str | None = None) -> export.Verdict:
    with tempfile.TemporaryDirectory() as folder:
        made.write(folder)
        (verdict,) = export.verify(folder, X, chip=chip)
    return verdict


def linked(made: export.Export) -> tuple[int, int]:
    """An answer's flash on a Cortex-M4, and the constant data within it."""
    with tempfile.TemporaryDirectory() as folder:
        made.write(folder)
        flash = M4.flash_bytes(folder, ["model_predict"], "-DMODEL_ANSWER_ONLY", "model.c")
        constants = re.search(r"\.rodata +(\d+)", call(folder, M4.tool("size"), "-A", "alone.elf"))
    return flash, int(constants[1]) if constants else 0


def score(model: Model, outputs: np.ndarray, y: np.ndarray) -> float:
    """Accuracy, or R², in points."""
    if model.task == "regression":
        return 100 * r2_score(y, model.head.offsets + model.head.scales * outputs)
    return 100 * accuracy_score(y, model.classes_[outputs.argmax(1)])


def one_fold(model: Model, X: pd.DataFrame, y: np.ndarray, first: bool) -> dict:
    floats = [verified(make(model), X) for make in (export.to_c, export.to_onnx)]
    result = {
        "rows": len(y),
        "other labels": sum(verdict.figures.get("other_classes", 0) for verdict in floats),
        "float failures": sum(not verdict.passed for verdict in floats),
        "integer failures": 0,
        "Verilog rows": 0,
        "size_bytes": model.size_bytes,
        "compiled": linked(export.to_c(model))[1],
    }
    values, exact = model.values(X), score(model, model.scores(X), y)
    for bits in (16, 8):
        integers = export.quantise(model, bits)
        outputs = integers.outputs(integers.integers(values)) * integers.output_step
        result[f"lost to {bits}"] = exact - score(model, outputs, y)
        refused = result[f"refused {bits}"] = int(agreement(model, integers, values).poor)
        if refused:
            continue
        runs = [(export.to_c_int(model, bits=bits, X=X), X)]
        if first:
            made = export.to_verilog(model, bits=bits, parallel=64 // bits, X=X)
            runs.append((made, few := X[: max(6, SIMULATED_CYCLES // made.figures["cycles"])]))
            result["Verilog rows"] += len(few)
        for made, rows in runs:
            problems = verified(made, rows).problems
            result["integer failures"] += any("too poor" not in problem for problem in problems)
    return result


def agreement_part(tables: list[Table], method: str) -> None:
    results = pd.DataFrame(
        {"table": table.name}
        | one_fold(fit(table, train, method), table.X.iloc[test], table.y[test], i == 0)
        for table in tables
        for i, (train, test) in enumerate(table.folds())
    )
    lost, sizes = ["lost to 16", "lost to 8"], ["size_bytes", "compiled"]
    how = {key: "mean" if key in lost + sizes else "sum" for key in results.columns[1:]}
    each = results.groupby("table").agg(how)
    print(each.round(2).to_string(), "\n")
    print(each.drop(columns=lost + sizes).sum().to_string(), "\n")
    print(each[lost].agg(["mean", "max"]).round(3).to_string(), "\n")
    gaps = (results["compiled"] - results["size_bytes"]).abs()
    print(f"size_bytes is within {gaps.max()} bytes of the compiled constants.")


def on_chip(made: export.Export, X: pd.DataFrame, chip: str = "cortex-m4") -> dict:
    verdict = verified(made, X[:: 1 + len(X) // EMULATED_ROWS], chip)
    if problems := [problem for problem in verdict.problems if "too poor" not in problem]:
        raise RuntimeError(problems)
    figures = verdict.figures
    return {
        "time": figures[CHIPS[chip].counts],
        "flash": figures["flash_bytes"],
        "stack": figures["stack_bytes"],
    }


def chips_part(tables: list[Table], method: str) -> None:
    """Time is in instructions on a Cortex-M, and in cycles on the ATmega328P."""
    results = []
    for table in tables:
        train, test = table.folds()[0]
        lines = CARD_LINES if method == "scorecard" else None
        model = fit(table, train, method, max_lines=lines)
        for kind, make in MAKERS.items():
            made = make(model)
            for chip in CHIPS:
                try:
                    costs = on_chip(made, table.X.iloc[test], chip)
                except ValueError as error:
                    print(f"{table.name}, {kind}: {error}")
                else:
                    results.append({"table": table.name, "C": kind, "chip": chip, **costs})
    frame = pd.DataFrame(results).set_index(["table", "C", "chip"])
    print(frame.unstack(sort=False).to_string(float_format="%.0f"), "\n")
    everywhere = frame.unstack(["C", "chip"]).dropna()
    print(f"Geometric means over the {len(everywhere)} tables that fit every chip:")
    print(np.exp(np.log(everywhere).mean()).unstack(0).round().astype(int))


def within(table: Table, train: np.ndarray, method: str, budget: int) -> export.Export:
    """The default network if it fits with its code, or else one within the bytes that are left."""
    max_bytes = None
    while True:
        model = fit(table, train, method, max_bytes=max_bytes)
        flash = linked(made := export.to_c_int(model))[0]
        if flash <= budget:
            return made
        max_bytes = min(budget - (flash - model.size_bytes), model.size_bytes - 8)


def measured(made: export.Export, table: Table, test: np.ndarray) -> dict:
    model, integers, X = made.check.model, made.check.integers, table.X.iloc[test]
    accuracy = score(model, integers.outputs(integers.integers(model.values(X))), table.y[test])
    costs = on_chip(made, X)
    return {
        "accuracy": accuracy,
        "flash": costs["flash"],
        "instructions": costs["time"],
        "validated": model.record.score.value,
    }


def ours(table: Table, split: Split, method: str) -> Iterator[dict]:
    """In each budget, in integer C: the method, a scorecard where that suits, and the pick of the
    two by validation score."""
    train, test = split
    cards = own = None
    if len(np.unique(table.y)) <= CARD_CLASSES:
        model = fit(table, train, "scorecard", max_lines=CARD_LINES)
        cards = measured(export.to_c_int(model), table, test)
    for kB in sorted(BUDGETS, reverse=True):
        if not own or own["flash"] > 1024 * kB:
            own = measured(within(table, train, method, 1024 * kB), table, test)
        other = cards if cards and cards["flash"] <= 1024 * kB else own
        picked = max(other, own, key=lambda entry: entry["validated"])
        for who, entry in ((method, own), ("scorecard", other), ("picked", picked)):
            yield {"kB": kB, "who": who, **entry}


def emlearn_best(table: Table, budget: int, smaller: list[dict]) -> dict:
    """Picked by its accuracy on the test rows, which favours it. `smaller` gathers the entries."""
    from benchmarks.emlearn_peer import candidates

    folds = table.folds()
    tried = pd.DataFrame(c for split in folds for c in candidates(table, split, budget))
    smaller += [
        {"kind": kind, **own.mean(numeric_only=True)}
        for kind, own in tried.groupby("kind")
        if len(own) == len(folds)
    ]
    return max(smaller, key=lambda peer: peer["accuracy"])


def budgets_part(tables: list[Table], method: str, peer: bool = False) -> None:
    results = []
    for table in tables:
        own = [entry for split in table.folds() for entry in ours(table, split, method)]
        peers: list[dict] = []
        for kB in BUDGETS if peer else ():
            own.append({"kB": kB, "who": "emlearn", **emlearn_best(table, 1024 * kB, peers)})
        results += [{"table": table.name, **entry} for entry in own]
    each = pd.DataFrame(results).groupby(["kB", "who", "table"])
    frame = each[["accuracy", "flash", "instructions"]].mean()
    print(frame.round(1).to_string(), "\n")
    costs = np.exp(np.log(frame[["flash", "instructions"]]).groupby(["kB", "who"]).mean())
    print("Mean accuracy, and geometric means of flash and instructions:")
    print(frame[["accuracy"]].groupby(["kB", "who"]).mean().join(costs.astype(int)).round(2))


PARTS = {
    "agreement": (agreement_part, None),
    "chips": (chips_part, VARIED),
    "budgets": (budgets_part, VARIED),
    "emlearn": (partial(budgets_part, peer=True), VARIED),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS, help="budgets is emlearn without the peer")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument(
        "--task", choices=["classification", "regression"], default="classification"
    )
    parser.add_argument("--method", help="by default prototype, or rbf for regression")
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--quick", action="store_true", help="one small table")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    part, names = PARTS[options.part]
    if options.quick:
        names = ["thyroid" if options.task == "classification" else "power_plant"]
    tables = list(load_tables(options.data, options.task, options.tables or names))
    part(tables, options.method or next(iter(METHODS[options.task])))


if __name__ == "__main__":
    main()
