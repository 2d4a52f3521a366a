"""Fitting a scorecard: ever more lines, among which validation chooses."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from time import monotonic

import numpy as np
from msgspec import structs

from pellucid.learn.data import Data, Job, Stream
from pellucid.learn.prototype.growth import fit_refined
from pellucid.learn.scorecard.draft import Draft, Problem
from pellucid.learn.scorecard.grid import plan_features
from pellucid.learn.scorecard.growth import resized
from pellucid.learn.scorecard.rounding import rounded_cards
from pellucid.learn.scorecard.tuning import TUNING
from pellucid.learn.search.parity import as_good_as_best
from pellucid.learn.search.sizing import Fit, Stage, choose_size
from pellucid.learn.teaching import Teacher, lesson_from, teachers_of
from pellucid.network.cards import build_network, count_lines
from pellucid.network.graph import Network
from pellucid.network.layers import Array, Dense
from pellucid.network.record import Trial


def fit_scorecard(
    data: Data,
    job: Job,
    max_lines: int | None,
    directions: Mapping[int, int],
    teachers: Sequence[Teacher] | None = None,
) -> Fit:
    """Cards of up to `max_lines`, or else of the fewest lines that validate as well as any.

    `directions` are by column. `teachers` are as `teachers_of` gives them; by default, the
    prototype network teaches classes on all but large tables.
    """
    if teachers is None:
        teachers = _own_teachers(data, job) if wants_teacher(data) else ()
    room = max(TUNING.least_rows, TUNING.most_cells // len(data.usable))
    rng = job.rng(Stream.SCORECARD)
    features = plan_features(data.sample(min(room, TUNING.finishing_rows), rng))

    sizes = validated = _sizes(max_lines, data, job)
    if max_lines and not job.max_bytes:  # one smaller size will show if the cap is too many
        sizes = sizes[-TUNING.capped_sizes :]
        validated = [sizes[0], sizes[-1]]
    worths: list[tuple[Network, float]] = []

    def pose(part: Data, teacher: Teacher | None, most_rows: int) -> Problem:
        rng = job.rng(Stream.TEACHING)
        lesson = lesson_from(part.sample(min(room, most_rows), rng), teacher, rng)
        return Problem.of(lesson, features, directions)

    def network_of(draft: Draft) -> Network:
        """In logits, since the cards of different splits may count on different scales."""
        sheet, worth = rounded_cards(draft, data)
        network = _scaled(build_network(sheet, data.columns, data.head), worth)
        worths.append((network, worth))
        return network

    def finish(draft: Draft, size: int, whole: Data) -> Network:
        problem = pose(whole, teachers[-1] if teachers else None, TUNING.finishing_rows)
        draft = problem.draft(draft.owners, draft.terms, draft.points).with_noise_measured()
        return network_of(resized(draft.refitted(2), size, job, TUNING.finishing_cycles))

    def stages(part: Data, teacher: Teacher | None, job: Job) -> Iterator[Stage]:
        draft = pose(part, teacher, TUNING.search_rows).blank()
        for size in sizes:
            draft = resized(draft, size, job)
            if size in validated:
                network = network_of(draft)
                yield Stage(network, count_lines(network), partial(finish, draft, size))

    def pick(_: list[Trial], scores: list[Array], validation: Data) -> int:
        if max_lines:
            return as_good_as_best(scores, validation, TUNING.clearly_worse, TUNING.margin)[-1]
        return as_good_as_best(scores, validation, TUNING.standard_errors, TUNING.margin)[0]

    in_turn = iter(teachers)  # the family is called once for each split, in order
    families = {"cards": lambda part, job, _: stages(part, next(in_turn, None), job)}
    fit = choose_size(data, job, families, pick=pick)
    lines = count_lines(fit.network)
    trials = (structs.replace(x, units=lines) if x.chosen else x for x in fit.trials)
    worth = next(worth for network, worth in worths if network is fit.network)
    in_points = _scaled(fit.network, 1 / worth), fit.rows, fit.scores / worth
    return Fit(*in_points, fit.split, tuple(trials), refitted=fit.refitted, sharpness=worth)


def _scaled(network: Network, factor: float) -> Network:
    dense, minimum = network.layers
    assert isinstance(dense, Dense)
    layers = Dense(dense.weights * factor, dense.bias * factor), minimum
    return Network(network.n_columns, network.inputs, layers)


def wants_teacher(data: Data) -> bool:
    return data.classifies and len(data) <= TUNING.taught_rows


def _own_teachers(data: Data, job: Job) -> list[Teacher]:
    halfway = (monotonic() + job.deadline) / 2
    free = replace(job, max_bytes=None, max_features=None, deadline=halfway, report=None)
    return teachers_of(fit_refined(data, free), data)


def _sizes(max_lines: int | None, data: Data, job: Job) -> list[int]:
    """The numbers of lines to try."""
    width = data.head.width
    sizes = [max_lines or max(TUNING.most_lines, TUNING.lines_an_answer * width)]
    fewest = max(1, width - 1) if job.max_bytes else max(TUNING.fewest_lines, width)
    while fewest <= (smaller := int(np.rint(sizes[0] / TUNING.growth))) < sizes[0]:
        sizes.insert(0, smaller)
    return sizes
