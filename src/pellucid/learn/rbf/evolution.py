"""Cooperative-competitive evolutionary programming, for classes (Konovalov's twelve steps).

The population is one network, and each unit is an individual. docs/rbf.md says which choices are
the paper's and which fill its gaps.
"""

import numpy as np

from pellucid.learn.data import Job
from pellucid.learn.rbf.units import PlacingRows, Units, best_stretch, spacing
from pellucid.network.layers import Array

_ROUNDS, _ROUGH_ROUNDS = 5, 2  # more gain nothing on large tables, and memorise small ones
_GENERATIONS = 3  # in a round: the paper's b
_NARROWEST, _WIDEST = 0.25, 1.0  # the interval of widths, as shares of the founders' spacing
_ALIKE = 0.9  # the cosine between two units' answers that makes them duplicates
_MOST_MOVED = 0.15  # of the units, in one round
_ITERATIONS = 15  # of the gradient rule, each time the output layer is trained


def evolve(
    sample: PlacingRows, count: int, rough: bool, job: Job, rng: np.random.Generator
) -> Units:
    x, labels = sample.x, sample.targets.argmax(1)
    balanced = sample.shares / np.sqrt(np.bincount(labels, sample.shares))[labels]
    rows = _founders(sample, labels, balanced, count, rng)  # step 1
    typical = float(np.median(spacing(x[rows], 2, sample.radius)))
    low, high = _NARROWEST * typical, _WIDEST * typical
    units = Units(
        x[rows].astype(np.float64), rng.triangular(low, (low + high) / 2, high, (count, 1))
    )
    classes, answers = labels[rows], sample.answers(units)
    output, need = np.zeros((count + 1, sample.targets.shape[1])), np.ones(len(x))
    best, least = units, np.inf

    for _ in range(_ROUGH_ROUNDS if rough else _ROUNDS):
        stakes = (sample.targets * (balanced * need)[:, None]).astype(np.float32)
        merit = efficiency(answers @ stakes, classes)  # step 2
        for _ in range(_GENERATIONS):  # steps 3 and 12
            young = _mutants(units, low, high, x, rng)  # step 9
            young_answers = sample.answers(young)
            rival = efficiency(young_answers @ stakes, classes)  # step 10
            won = rival > merit  # step 11
            units.centres[won], units.widths[won] = young.centres[won], young.widths[won]
            answers[won], merit[won] = young_answers[won], rival[won]

        gram = sample.gram(answers)
        output = gradient_rule(gram, output)  # step 4
        misses = answers.T @ output[:-1].astype(np.float32) + output[-1] - sample.targets
        errors = np.einsum("nc,nc->n", misses, misses)
        if (error := sample.shares @ errors) < least:  # step 5
            best, least = Units(units.centres.copy(), units.widths.copy()), error
        if error < 1e-4 or job.out_of_time:  # step 6
            break
        need = (need + errors / error + 0.02) / 2  # rows that stay wrong attract units

        moved = duplicates(gram[:count, :count], merit, classes)  # step 7
        moved = moved[: int(np.ceil(_MOST_MOVED * count))]
        rows = sample.draw(len(moved), rng, balanced * errors**2)  # step 8
        units.centres[moved], classes[moved], output[moved] = x[rows], labels[rows], 0
        answers[moved] = sample.answers(Units(x[rows], units.widths[moved]))
    return best if rough else best_stretch(sample, best)


def efficiency(sums: Array, classes: Array) -> Array:
    """Each unit's summed answer over its class, less that over all other rows.

    `sums` is (units, classes). A unit keeps its class until it is moved; if it could take whichever
    has the largest sum, every unit would drift to the largest class.
    """
    return np.asarray(2 * sums[np.arange(len(sums)), classes] - sums.sum(1))


def gradient_rule(gram: Array, start: Array) -> Array:
    """Conjugate gradient steps on the squared error, from the weights (units + 1, outputs)."""
    size = len(start)
    curvature = gram[:size, :size] + 1e-7 * np.eye(size)
    scale = 1 / curvature.diagonal()[:, None]
    weights, downhill = start, gram[:size, size:] - curvature @ start
    direction, before = np.zeros_like(start), np.ones(start.shape[1])
    for _ in range(_ITERATIONS):
        steepness = (scale * downhill**2).sum(0) + 1e-30
        direction = scale * downhill + steepness / before * direction
        bend = curvature @ direction
        step = steepness / ((direction * bend).sum(0) + 1e-20)
        weights, downhill, before = weights + step * direction, downhill - step * bend, steepness
    return weights


def duplicates(products: Array, merit: Array, classes: Array) -> Array:
    """The units that answer much as a more efficient one of their class does, worst first."""
    lengths = np.sqrt(products.diagonal())
    alike = products >= _ALIKE * np.outer(lengths, lengths)
    order = np.argsort(merit, kind="stable")
    rank = np.argsort(order)
    outdone = (alike & (classes[:, None] == classes) & (rank[:, None] < rank)).any(1)
    return np.asarray(order[outdone[order]])


def _founders(
    sample: PlacingRows, labels: Array, chances: Array, count: int, rng: np.random.Generator
) -> Array:
    """Rows to start on: one of each class, and then any."""
    rows = sample.draw(max(count, len(labels)), rng, chances)
    later = np.ones(len(rows), bool)
    later[np.unique(labels[rows], return_index=True)[1]] = False
    return np.asarray(rows[np.argsort(later, kind="stable")[:count]])


def _mutants(units: Units, low: float, high: float, x: Array, rng: np.random.Generator) -> Units:
    """Each centre moves along the line between two rows, which keeps it where the data is."""
    count = len(units.centres)
    first, second = x[rng.integers(len(x), size=(2, count))]
    line = first - second
    line /= np.sqrt(np.einsum("kj,kj->k", line, line))[:, None] + 1e-20
    stride, swell = rng.standard_normal((2, count, 1))
    centres = units.centres + 0.3 * stride * units.widths * line
    return Units(centres, (units.widths * np.exp(0.15 * swell)).clip(low, high))
