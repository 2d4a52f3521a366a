"""A network as one array, since each array that Python hands to a kernel costs time."""

from typing import NamedTuple

import numpy as np

from pellucid.kernels.jit import inline
from pellucid.kernels.units import Links
from pellucid.kernels.vector import Doubles, Floats, Indices

CODE, DENSE, DISTANCE, PLAIN_DISTANCE, GROUP, PRODUCT, ACTIVATE = range(7)
CURVE, FLAG, STEP, LOOKUP = range(4)

type Words = Indices  # the width, the column count, where each part starts, and the parts

WIDTH, COLUMNS, _STARTS = range(3)
_HEADER = 12  # words: an even number, so that the doubles that follow are aligned


class Program(NamedTuple):
    """`network.compile` says what each step keeps in these arrays."""

    shifts: Doubles  # a column's offset and scale, column after column
    steps: Indices  # four a step: the operation, its first unit, its end, and its output's width
    links: Links
    place: Indices  # a unit's column (CODE), activation (ACTIVATE), or the output it competes for
    gain: Floats
    bias: Floats


def packed(program: Program) -> Words:
    parts = [part.view(np.uint32) for part in (*program[:2], *program.links, *program[3:])]
    n_columns = len(program.shifts) // 2
    starts = np.cumsum([_HEADER, *map(len, parts)])
    header = np.array([max(n_columns, *program.steps[3::4]), n_columns, *starts], np.uint32)
    return np.concatenate([header, *parts])


@inline
def unpacked(words: Words) -> Program:
    """Only an `@inline` may call this: a kernel would free views that it never counted."""
    at, floats = words[_STARTS:], words.view(np.float32)
    return Program(
        words[at[0] : at[1]].view(np.float64),
        words[at[1] : at[2]],
        Links(
            words[at[2] : at[3]], words[at[3] : at[4]], floats[at[4] : at[5]], floats[at[5] : at[6]]
        ),
        words[at[6] : at[7]],
        floats[at[7] : at[8]],
        floats[at[8] : at[9]],
    )
