"""A cooperative-competitive genetic algorithm, for quantities (after Whitehead and Choate, 1996).

An individual is one unit, and the generation is the network. Its genes are a centre and a width
along each input.
"""

import numpy as np

from pellucid.kernels.survival import compete
from pellucid.learn.data import Job
from pellucid.learn.rbf.units import Sample, Units, spacing
from pellucid.network.layers import Array

G = dict(gen=1000, rough=5, ridge=1e-8, rridge=1e-3, cross=0.3, lo=0.01, hi=0.7, brood=1.0, w=2.0)
_BETA = 1.5


def breed(sample: Sample, count: int, rough: bool, job: Job, rng: np.random.Generator) -> Units:
    centres = sample.x[sample.draw(count, rng)].astype(np.float64)
    widths = spacing(centres, 2, sample.radius).clip(0.05 * sample.radius) * (
        1 if rough else G["w"]
    )
    genes = np.stack([centres, np.log(np.broadcast_to(widths, centres.shape))], axis=1)
    reach = np.ptp(sample.x, axis=0) / 2
    lowest = np.stack([sample.x.min(0) - reach, np.full_like(reach, np.log(sample.radius / 100))])
    highest = np.stack([sample.x.max(0) + reach, np.full_like(reach, np.log(sample.radius * 30))])
    answers, credits = sample.answers(_units(genes)), np.ones(count)
    brood = max(int(G["brood"] * count), 16)
    ridge = G["rridge"] if rough else G["ridge"]

    for _ in range(G["rough"] if rough else G["gen"]):
        young = _offspring(genes, fitness(credits), brood, rng).clip(lowest, highest)
        genes = np.concatenate([genes, young])
        answers = np.concatenate([answers, sample.answers(_units(young))])
        tableau, pool = sample.gram(answers), np.arange(len(genes))
        tableau[pool, pool] += ridge * tableau[pool, pool].clip(1)
        members = np.arange(count)
        compete(tableau, members, len(genes), credits)
        genes, answers = genes[members], answers[members]
        if job.out_of_time:
            break
    return _units(genes)


def fitness(credits: Array) -> Array:
    """|w|^β over the population's mean of it."""
    powers = np.nan_to_num(credits, posinf=0) ** _BETA + 1e-30
    return np.asarray(powers / powers.mean())


def _units(genes: Array) -> Units:
    return Units(genes[:, 0], np.exp(genes[:, 1]))


def _offspring(genes: Array, fitnesses: Array, brood: int, rng: np.random.Generator) -> Array:
    """Children (brood, 2, inputs) of parents drawn by fitness, each with a mate from its niche."""
    chances = fitnesses / fitnesses.sum()
    mothers = genes[rng.choice(len(genes), brood, p=chances)]
    suitors = genes[rng.choice(len(genes), (brood, 3), p=chances)]
    gaps = ((suitors[:, :, 0] - mothers[:, None, 0]) ** 2).sum(2)
    fathers = suitors[np.arange(brood), np.where(gaps > 0, gaps, np.inf).argmin(1)]

    per_input = (brood, 1, genes.shape[2])
    crossed = (rng.random((brood, 1, 1)) < G["cross"]) & (rng.random(per_input) < 0.5)
    young = np.where(crossed, fathers, mothers)

    strength = np.exp(rng.uniform(np.log(G["lo"]), np.log(G["hi"]), (brood, 1, 1)))
    struck = rng.random(young.shape) < 3 / genes.shape[2]
    change = strength * rng.standard_normal(young.shape) * struck
    young[:, 0] += change[:, 0] * np.exp(young[:, 1]).clip(max=2)
    young[:, 1] += change[:, 1] + strength[:, 0] * rng.standard_normal((brood, 1)) / 2
    return young
