"""Vector quantisation (Moody and Darken, 1989): centres by k-means, widths from their spacing."""

import numpy as np

from pellucid.kernels.nearest import nearest_centres
from pellucid.learn.data import Job
from pellucid.learn.rbf.units import PlacingRows, Units, best_stretch, spacing


def quantise(
    sample: PlacingRows, count: int, rough: bool, job: Job, rng: np.random.Generator
) -> Units:
    x, shares = sample.x, sample.shares
    centres = x[sample.draw(count, rng)].astype(np.float64)
    cells, weighted = np.arange(x.shape[1]), (x * shares[:, None]).ravel()
    before = np.inf
    for _ in range(3 if rough else 50):
        winners, distances = nearest_centres(x, centres)
        places = (winners[:, None] * len(cells) + cells).ravel()
        sums = np.bincount(places, weighted, centres.size).reshape(centres.shape)
        mass = np.bincount(winners, shares, count)
        centres = sums / mass.clip(1e-300)[:, None]
        if (idle := mass == 0).any():
            centres[idle] = x[sample.draw(idle.sum(), rng, shares * distances)]
        if (spread := float(shares @ distances)) >= 0.9999 * before or job.out_of_time:
            break
        before = spread
    units = Units(centres, spacing(centres, 2, sample.radius))
    return units if rough else best_stretch(sample, units)
