"""A cooperative-competitive genetic algorithm, for quantities (after Whitehead and Choate, 1996).

An individual is one unit, and the generation is the network. Its genes are a centre and a width
along each input.
"""

import numpy as np

from pellucid.kernels.sweep import compete
from pellucid.learn.data import Job
from pellucid.learn.rbf.units import PlacingRows, Units, spacing
from pellucid.network.layers import Array

_BETA = 1.5
_GENERATIONS, _LEAST_GENERATIONS, _ROUGH_GENERATIONS = 4000, 5, 2
_WORK = 5e9  # rows × units² × generations, at most
_EPOCH = 100  # generations, which must take a hundredth off the error for the search to go on
_CROSSOVER = 0.3
_GENTLEST, _WILDEST = 0.01, 0.7  # mutations, in widths


def breed(
    sample: PlacingRows, count: int, rough: bool, job: Job, rng: np.random.Generator
) -> Units:
    centres = sample.x[sample.draw(count, rng)].astype(np.float64)
    widths = spacing(centres, 2, sample.radius).clip(0.05 * sample.radius) * (1 if rough else 2)
    genes = np.stack([centres, np.log(np.broadcast_to(widths, centres.shape))], axis=1)
    lowest, highest = _bounds(sample)
    answers, credits, before = sample.answers(_units(genes)), np.ones(count), np.inf
    ridge = 1e-3 if rough else 1e-8
    most = int(np.clip(_WORK / (len(sample.x) * count**2), _LEAST_GENERATIONS, _GENERATIONS))

    for generation in range(_ROUGH_GENERATIONS if rough else most):
        young = _offspring(genes, fitness(credits), max(count, 16), rng).clip(lowest, highest)
        genes = np.concatenate([genes, young])
        answers = np.concatenate([answers, sample.answers(_units(young))])
        tableau, pool = sample.gram(answers), np.arange(len(genes))
        tableau[pool, pool] += ridge * tableau[pool, pool].clip(1)
        members = np.arange(count)
        compete(tableau, members, len(pool), credits)
        genes, answers = genes[members], answers[members]
        if generation % _EPOCH == 0:
            error = tableau.diagonal()[len(pool) + 1 :].sum()
            if not error < 0.99 * before:
                break
            before = error
        if job.out_of_time:
            break
    return _units(genes)


def fitness(credits: Array) -> Array:
    """|w|^β over the population's mean of it."""
    powers = np.nan_to_num(credits, posinf=0) ** _BETA + 1e-30
    return np.asarray(powers / powers.mean())


def _units(genes: Array) -> Units:
    return Units(genes[:, 0], np.exp(genes[:, 1]))


def _bounds(sample: PlacingRows) -> tuple[Array, Array]:
    """The least and the greatest genes. A centre may lie a little outside the rows."""
    low, high = sample.x.min(0), sample.x.max(0)
    margin, radius = (high - low) / 2, np.full(len(low), sample.radius)
    lowest, highest = (low - margin, np.log(radius / 100)), (high + margin, np.log(radius * 30))
    return np.stack(lowest), np.stack(highest)


def _offspring(genes: Array, fitnesses: Array, brood: int, rng: np.random.Generator) -> Array:
    """Children (brood, 2, inputs) of parents drawn by fitness, each with a mate from its niche."""
    chances = fitnesses / fitnesses.sum()
    mothers = genes[rng.choice(len(genes), brood, p=chances)]
    suitors = genes[rng.choice(len(genes), (brood, 3), p=chances)]
    gaps = ((suitors[:, :, 0] - mothers[:, None, 0]) ** 2).sum(2)
    fathers = suitors[np.arange(brood), np.where(gaps > 0, gaps, np.inf).argmin(1)]

    per_input = (brood, 1, genes.shape[2])
    crossed = (rng.random((brood, 1, 1)) < _CROSSOVER) & (rng.random(per_input) < 0.5)
    young = np.where(crossed, fathers, mothers)

    strength = np.exp(rng.uniform(np.log(_GENTLEST), np.log(_WILDEST), (brood, 1, 1)))
    struck = rng.random(young.shape) < 3 / genes.shape[2]
    change = strength * rng.standard_normal(young.shape) * struck
    young[:, 0] += change[:, 0] * np.exp(young[:, 1]).clip(max=2)
    young[:, 1] += change[:, 1] + strength[:, 0] * rng.standard_normal((brood, 1)) / 2
    return young
