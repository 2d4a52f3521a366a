"""Growing a prototype network: start with a cluster a class, then split where rows are wrong."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.utils.extmath import randomized_svd

from pellucid.kernels.moments import group_sums
from pellucid.learn.data import Data, Job, Stream
from pellucid.learn.engine.losses import guessing_loss
from pellucid.learn.inputs import Inputs
from pellucid.learn.lookups import with_lookups
from pellucid.learn.prototype.drift import Drift, find_drift
from pellucid.learn.prototype.rare import rare_boosts
from pellucid.learn.prototype.state import PrototypeState
from pellucid.learn.prototype.trainer import PrototypeTrainer, Survey
from pellucid.learn.prototype.tuning import RECIPES, TUNING, Recipe
from pellucid.learn.search.screening import screened_inputs
from pellucid.learn.search.sizing import Fit, Stage, choose_size
from pellucid.network.graph import Network
from pellucid.network.layers import Array
from pellucid.network.record import Trial

_EXACT_AXES = 100  # inputs; past this, a randomised method finds the principal axes sooner
_LEAST_SHARE = 0.5  # of one row


def fit_refined(data: Data, job: Job) -> Fit:
    return with_lookups(_fit, data, job)


def _fit(data: Data, job: Job) -> Fit:
    drift = find_drift(data, job)
    families = {recipe.name: partial(_grow, recipe, drift) for recipe in RECIPES}
    return choose_size(data, job, families, {recipe.name: recipe.handicap for recipe in RECIPES})


def _grow(
    recipe: Recipe, drift: Drift | None, data: Data, job: Job, rng: np.random.Generator
) -> Iterator[Stage]:
    inputs, boosts = screened_inputs(data, recipe.knots, TUNING.evenness), rare_boosts(data)

    def trainer_on(
        rows: Data, inputs: Inputs, teacher: Network | None, rng: np.random.Generator
    ) -> PrototypeTrainer:
        rows = drift.widened(rows, teacher, rng) if drift else rows
        return PrototypeTrainer(rows, boosts, inputs, job, rng)

    trainer = trainer_on(data, inputs, None, rng)
    state = _start(recipe, trainer, inputs)
    step = (
        recipe.noise_step
        * (min(len(inputs), 256) / 16) ** 0.3
        * (len(data) / 200) ** -recipe.noise_fade
    )
    trials: list[Trial] = []
    teacher: Network | None = None

    def noisier(state: PrototypeState, fitted: float, stage: int) -> PrototypeState:
        """More input noise if this stage overfits, unless growing still pays."""
        loss, before = trials[stage].loss, trials[stage - 1].loss
        excess = max(0.0, 1 - (fitted + 1e-3) / (loss + 1e-3) / TUNING.overfit)
        paying = stage and loss < TUNING.paying * before
        added = step * excess * (TUNING.paying_noise if paying else 1.0)
        return replace(state, input_noise=state.input_noise + added)

    def finish(
        state: PrototypeState, fitted: float, stage: int, teacher: Network | None, all_: Data
    ) -> Network:
        trainer = trainer_on(all_, state.inputs, teacher, job.rng(Stream.FINISHING))
        state = trainer.train(trainer.sharpen(noisier(state, fitted, stage)), TUNING.finishing_rate)
        return _pruned(state, trainer.survey(state)).network(boosts)

    while True:
        state = trainer.train(trainer.sharpen(state))
        survey, stage, count = trainer.survey(state), len(trials), len(state.classes)
        network, fitted = state.network(boosts), survey.loss
        yield Stage(network, count, partial(finish, state, fitted, stage, teacher), trials.append)
        room = 0.97 * (job.max_bytes or math.inf) / max(1, trials[-1].size_bytes)
        if room < 1.1:
            return
        state = _split(noisier(state, fitted, stage), survey, int(count * min(2, room)), rng)
        if not stage or trials[-1].loss > TUNING.stalled * trials[-2].loss:
            # A column that was no use to fewer clusters, as in XOR, gets another chance.
            least = TUNING.revived_root
            state = replace(state, shared=state.shared.clip(least), roots=state.roots.clip(least))
        if drift:
            # Where classes part cleanly, a copy that has crossed the border would only blur it.
            if stage and trials[-1].loss < TUNING.clean * guessing_loss(data):
                teacher = network
            trainer = trainer_on(data, state.inputs, teacher, rng)


def _start(recipe: Recipe, trainer: PrototypeTrainer, inputs: Inputs) -> PrototypeState:
    """A cluster at each class's mean. A projection starts on the principal axes."""
    classes = np.arange(trainer.n_classes)
    noise = recipe.noise * (max(trainer.n_rows, 50) / 200) ** -0.7

    def placed(centres: Array, projection: Array, variance: float) -> PrototypeState:
        shared, roots = np.ones(centres.shape[1]), np.ones(centres.shape)
        sizes = np.tile([-math.log(max(variance, 1.0)), 0.0], (len(classes), 1))
        return PrototypeState(
            inputs, inputs.rises, projection, shared, classes, centres, roots, sizes, noise
        )

    unprojected = np.empty((0, len(inputs)), np.float32)
    survey = trainer.survey(placed(np.zeros((len(classes), len(inputs))), unprojected, 1.0))
    rows = np.arange(len(survey.own))
    centres = _means(survey.places, rows, survey.own, survey.weights, len(classes))
    if not recipe.projected:
        return placed(centres, unprojected, survey.places[:2000].var(0).sum())
    spreads = [(x - x.mean(0)) / len(x) ** 0.5 for x in (survey.places[:2000], centres)]
    dimensions = min(len(inputs), max(16, min(3 * len(classes), 32)))
    variances, axes = _leading_axes(np.vstack(spreads), dimensions)
    projection = axes / (variances[:, None] + 0.1) ** 0.25
    return placed(centres @ projection.T, projection, dimensions)


def _leading_axes(x: Array, count: int) -> tuple[Array, Array]:
    """The largest sums of squares along any axes, and those axes, one a row."""
    if x.shape[1] > _EXACT_AXES:
        _, lengths, axes = randomized_svd(x, count, n_iter=2, random_state=0)
        return lengths**2, axes
    squares, axes = np.linalg.eigh(x.T @ x)
    return squares[::-1][:count].clip(0), axes.T[::-1][:count]


def _split(
    state: PrototypeState, survey: Survey, most: int, rng: np.random.Generator
) -> PrototypeState:
    """Drop clusters that win no row, and add one for each of the worst confusions between two."""
    weights, own, rival, right, places = survey
    count = len(state.classes)
    alive = _one_a_class(state, np.bincount(own, right > 0.3, count))

    # A hopeless row counts less.
    row_error = weights * (1 - right) * (right + 0.01) ** 0.3 + 1e-20
    rows = np.flatnonzero(row_error > min(0.004, row_error.max() / 2))
    pairs, group = np.unique(own[rows] * count + rival[rows], return_inverse=True)
    heaviest = np.argsort(-np.bincount(group, row_error[rows]), kind="stable")
    chosen = heaviest[: min(count, most - alive.sum())]
    # A few rows weigh most in a seed, since the mean of them all may be the parent's own centre.
    uneven = row_error[rows] * rng.random(len(rows)) ** (2 + np.bincount(group)[group] / 8)
    seeds = _means(places, rows, group, uneven, len(pairs))[chosen]

    grown = state.select(np.append(np.flatnonzero(alive), pairs[chosen] // count))
    new = slice(alive.sum(), None)
    grown.centres[new] += TUNING.seed_pull * (seeds - grown.centres[new])
    grown.roots[new] += TUNING.root_pull * (np.sqrt((state.roots**2).mean(0)) - grown.roots[new])
    return grown.select(np.argsort(grown.classes, kind="stable"))


def _pruned(state: PrototypeState, survey: Survey) -> PrototypeState:
    """Drop the clusters that, over all rows, take next to no probability."""
    count = len(state.classes)
    shares = np.bincount(survey.own, survey.right, count)
    shares += np.bincount(survey.rival, 1 - survey.right, count)
    return state.select(np.flatnonzero(_one_a_class(state, shares * (shares > _LEAST_SHARE))))


def _one_a_class(state: PrototypeState, merits: Array) -> Array:
    """Which clusters have any merit. A class with no such cluster keeps its first."""
    kept = merits > 0
    kept[np.searchsorted(state.classes, np.setdiff1d(state.classes, state.classes[kept]))] = True
    return kept


def _means(places: Array, rows: Array, groups: Array, weights: Array, count: int) -> Array:
    weights = (weights / np.bincount(groups, weights).clip(1e-30)[groups]).astype(np.float32)
    return group_sums(places[rows] * weights[:, None], groups, count)
