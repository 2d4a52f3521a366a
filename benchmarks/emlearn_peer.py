"""emlearn's trees, forests and perceptrons, sized to fill a flash budget and run on a Cortex-M4.

Their preprocessing is free: it is neither in their flash nor in their instructions.
"""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

from benchmarks.peers import preparation
from benchmarks.tables import Split, Table
from pellucid.export.verify.chips import CHIPS, run_on_cortex

with np.errstate():  # emlearn makes NumPy raise on underflow as it is imported
    import emlearn

M4 = CHIPS["cortex-m4"]
MAIN = """
#include <stdint.h>
#include <stdio.h>
void start_counting(void);
unsigned long instructions(void);
int answer(const %(type)s *x);
int main(void) {
    FILE *rows = fopen("rows", "rb");
    %(type)s x[%(width)d];
    while (fread(x, sizeof x, 1, rows)) {
        start_counting();
        const int found = answer(x);
        printf("%%d %%lu\\n", found, instructions());
    }
    return 0;
}
"""
ANSWER = "\nint answer(const %(type)s *x) { return peer_predict(x, %(width)d); }\n"


def ranks(known: np.ndarray, rows: np.ndarray, dtype: type) -> np.ndarray:
    """Each number's rank in its column, which loses a tree the least in few bits."""
    top, columns = np.iinfo(dtype).max, []
    for own, cells in zip(known.T, rows.T, strict=True):
        levels = np.unique(own)
        if len(levels) > top // 2:
            levels = np.unique(np.quantile(own, np.linspace(0, 1, top // 2), method="nearest"))
        columns.append(2 * np.rint(np.interp(cells, levels, np.arange(len(levels)))))
    return np.column_stack(columns).astype(dtype)


def largest(code: Callable[[int], str], cost: tuple, budget: int, rows: np.ndarray) -> dict | None:
    """Run `code(size)` at about the largest size that fits.

    `cost` guesses the bytes that it takes: a fixed number, and a number for each step of size.
    """
    fixed, each = cost
    kind = "float" if rows.dtype.kind == "f" else f"{rows.dtype}_t"
    shape, include = {"type": kind, "width": rows.shape[1]}, f"-I{emlearn.includedir}"
    size, tried = int((budget - fixed) / each), {}
    with tempfile.TemporaryDirectory() as work:
        source = Path(work, "peer.c")
        while size >= 2 and size not in tried and len(tried) < 5:
            source.write_text(text := code(size) + ANSWER % shape)
            flash = M4.flash_bytes(work, ["answer"], include, source)
            if text in (before for _, before in tried.values()):  # it has stopped growing
                break
            tried[size] = flash, text
            if 0.93 * budget <= flash <= budget:
                break
            size += int(np.floor((0.98 * budget - flash) / max(each / 2, (flash - fixed) / size)))
        fitting = [pair for pair in tried.values() if pair[0] <= budget]
        if not fitting:
            return None
        flash, text = max(fitting)
        source.write_text(text)
        Path(work, "main.c").write_text(MAIN % shape)
        rows.tofile(Path(work, "rows"))
        answers, counts = np.loadtxt(
            run_on_cortex(M4, work, include, "main.c", source).splitlines()
        ).T
    return {"flash": flash, "answers": answers, "instructions": counts.mean()}


def candidates(table: Table, split: Split, budget: int) -> list[dict]:
    """One of each kind that fits, with its accuracy on the test rows."""
    train, test = split
    coding = preparation().fit(table.X.iloc[train])
    X, y = coding.transform(table.X), np.unique(table.y, return_inverse=True)[1]
    found = []
    for kind, code, cost, rows in _kinds(X, y, train):
        if result := largest(code, cost, budget, rows[test]):
            accuracy = 100 * (result.pop("answers") == y[test]).mean()
            found.append({"kind": kind, "accuracy": accuracy, **result})
    return found


def _kinds(X: np.ndarray, y: np.ndarray, train: np.ndarray) -> Iterator[tuple]:
    for method, dtype, fixed, node in (
        ("inline", np.uint8, 100, 7),
        ("loadable", np.int16, 700, 8),
    ):
        rows = ranks(X[train], X, dtype)
        for n_trees in (1, 7, 25):

            def trees(leaves, method=method, rows=rows, n_trees=n_trees):
                settings = {"max_leaf_nodes": leaves, "random_state": 0}
                fitted = (
                    RandomForestClassifier(n_trees, max_features=0.4, **settings)
                    if n_trees > 1
                    else DecisionTreeClassifier(**settings)
                ).fit(rows[train], y[train])
                votes = 3 if method == "loadable" and n_trees > 1 else 0  # soft, or hard
                made = emlearn.convert(
                    fitted, method=method, dtype=f"{rows.dtype}_t", leaf_bits=votes
                )
                return made.save(name="peer")

            kind = f"{n_trees} trees" if n_trees > 1 else "tree"
            yield f"{kind}, {method}", trees, (fixed, node * n_trees), rows

    def perceptron(units):
        fitted = MLPClassifier((min(units, 200),), learning_rate_init=0.003, random_state=0)
        fitted.fit(X[train], y[train])
        activations = ["relu", fitted.out_activation_]
        return emlearn.net.c_generate_net_loadable(
            activations, fitted.coefs_, fitted.intercepts_, "peer"
        )

    outputs = y.max() + 1 if y.max() > 1 else 1
    yield "MLP", perceptron, (3200, 4 * (X.shape[1] + 1 + outputs)), X.astype(np.float32)
