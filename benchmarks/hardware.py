"""The exports: agreement with Python, accuracy in integers, flash beside emlearn, and iCE40 cells.

No figure depends on timing. Instructions are counted in QEMU, and cycles by the test bench.
"""

import argparse
import re
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, r2_score

import pellucid
from benchmarks.tables import Split, Table, load_tables
from pellucid import Model, export
from pellucid.estimators.methods import ESTIMATORS
from pellucid.export.integer.agreement import agreement
from pellucid.export.verify import cortex
from pellucid.export.verify.tools import call

VARIED = ["ai4i", "dry_bean", "letter", "magic", "satimage", "thyroid", "vehicle", "wall_robot"]
METHODS = ["prototype", "rbf", "perceptron"]
SYNTHESISED = ["ai4i", "satimage", "thyroid"]
SIMULATED_CYCLES = 20_000  # for each table and width; C and ONNX run every test row


def fit(table: Table, train: np.ndarray, method: str, max_bytes: int | None = None) -> Model:
    estimator = getattr(pellucid, ESTIMATORS[table.task][method])(max_bytes=max_bytes)
    return estimator.fit(table.X.iloc[train], table.y[train]).model_


def verified(made: export.Export, X: pd.DataFrame, cortex_m: bool = False) -> export.Verdict:
    with tempfile.TemporaryDirectory() as folder:
        made.write(folder)
        (verdict,) = export.verify(folder, X, cortex_m)
    return verdict


def linked(model: Model) -> tuple[int, int]:
    """The float export's flash on a Cortex-M4, and the constant data within it."""
    with tempfile.TemporaryDirectory() as folder:
        export.to_c(model).write(folder)
        flash = cortex.flash_bytes(folder, "model_predict", "model.c")
        sections = call(folder, "arm-none-eabi-size", "-A", "alone.elf")
    return flash, int(re.search(r"\.rodata +(\d+)", sections)[1])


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
        "compiled": linked(model)[1],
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


def within(table: Table, train: np.ndarray, method: str, budget: int) -> Model:
    """The default network if it fits with its code, or else one within the bytes that are left."""
    max_bytes = None
    while (flash := linked(model := fit(table, train, method, max_bytes))[0]) > budget:
        max_bytes = min(budget - (flash - model.size_bytes), model.size_bytes - 8)
    return model


def on_chip(model: Model, X: pd.DataFrame, y: np.ndarray) -> dict:
    verdict = verified(export.to_c(model), X[:200], cortex_m=True)
    if not verdict.passed:
        raise RuntimeError(verdict.problems)
    flash, instructions = verdict.figures["flash_bytes"], verdict.figures["instructions"]
    return {
        "accuracy": score(model, model.scores(X), y),
        "flash": flash,
        "instructions": instructions,
    }


def ours(table: Table, split: Split, method: str, budget: int) -> dict[str, dict]:
    """The method in the budget and in half of it, and the pick of three by validation score."""
    train, test = split
    own, half = (within(table, train, method, flash) for flash in (budget, budget // 2))
    others = [fit(table, train, name) for name in METHODS if name != method]
    fitting = [own, *(model for model in others if linked(model)[0] <= budget)]
    picked = max(fitting, key=lambda model: model.record.score.value)
    models = {method: own, "in half": half, "of three": picked}
    return {who: on_chip(m, table.X.iloc[test], table.y[test]) for who, m in models.items()}


def emlearn_part(tables: list[Table], method: str) -> None:
    """emlearn's best is picked by its accuracy on the test rows, which favours it."""
    from benchmarks.emlearn_peer import candidates

    results = []
    for table in tables:
        folds, peers = table.folds(), []
        for kB in (2, 8, 32):
            tried = pd.DataFrame(c for split in folds for c in candidates(table, split, 1024 * kB))
            peers += [
                {"kind": kind, **own.mean(numeric_only=True)}
                for kind, own in tried.groupby("kind")
                if len(own) == len(folds)
            ]
            entries = {"emlearn": max(peers, key=lambda peer: peer["accuracy"])}
            each = [ours(table, split, method, 1024 * kB) for split in folds]
            entries |= {who: pd.DataFrame(fold[who] for fold in each).mean() for who in each[0]}
            results += [{"kB": kB, "table": table.name, "who": k, **v} for k, v in entries.items()]
    frame = pd.DataFrame(results).set_index(["kB", "table", "who"])
    wide = frame.unstack(sort=False).dropna(axis=1).sort_index()
    print(wide.round(1).to_string(), "\n")
    costs = np.exp(np.log(frame[["flash", "instructions"]]).groupby(["kB", "who"]).mean())
    print("Mean accuracy, and geometric means of flash and instructions:")
    print(frame[["accuracy"]].groupby(["kB", "who"]).mean().join(costs.astype(int)).round(2))


def ice40_part(tables: list[Table], method: str) -> None:
    results = []
    for table in tables:
        model = fit(table, table.folds()[0][0], method)
        for bits, parallel in ((16, 1), (8, 1), (8, 4)):
            made = export.to_verilog(model, bits=bits, parallel=parallel)
            with tempfile.TemporaryDirectory() as folder:
                made.write(folder)
                log = call(folder, "yosys", "-p", "synth_ice40 -dsp -top model", "model.v")
            cells = re.findall(r"SB_(\w+) +(\d+)", log.rpartition("Number of cells")[2])
            counts = {
                kind: sum(int(count) for name, count in cells if name.startswith(kind))
                for kind in ("LUT4", "DFF", "MAC16", "RAM")
            }
            setting = {"table": table.name, "bits": bits, "parallel": parallel}
            results.append(setting | counts | {"cycles": made.figures["cycles"]})
    print(pd.DataFrame(results).to_string(index=False))


PARTS = {
    "agreement": (agreement_part, None),
    "emlearn": (emlearn_part, VARIED),
    "ice40": (ice40_part, SYNTHESISED),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--task", choices=ESTIMATORS, default="classification")
    parser.add_argument("--method", help="by default prototype, or rbf for regression")
    parser.add_argument("--tables", nargs="+")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    part, names = PARTS[options.part]
    tables = list(load_tables(options.data, options.task, options.tables or names))
    part(tables, options.method or next(iter(ESTIMATORS[options.task])))


if __name__ == "__main__":
    main()
