"""Sums by group."""

import numpy as np

from pellucid.kernels.jit import kernel
from pellucid.kernels.vector import Doubles, Floats, Ints


@kernel
def _add_rows(rows: Floats, groups: Ints, sums: Doubles) -> None:
    for i in range(len(rows)):
        row, own = rows[i], sums[groups[i]]
        for j in range(len(row)):
            own[j] += row[j]


def group_sums(rows: Floats, groups: Ints, n_groups: int) -> Doubles:
    """(n, width) to (n_groups, width)."""
    sums = np.zeros((n_groups, rows.shape[1]))
    _add_rows(np.ascontiguousarray(rows, np.float32), groups.astype(np.int32), sums)
    return sums
