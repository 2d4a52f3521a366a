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
from pellucid.learn.search.splits import validation_splits
from pellucid.learn.teaching import Distillation, Teacher, lesson_from, teachers_of
from pellucid.network.cards import build_network, count_lines
from pellucid.network.graph import Network
from pellucid.network.layers import Array, Dense
from pellucid.network.record import Trial

_DISTILLATION = Distillation(teacher_share=0.5, padded_rows=2000, padding_weight=2.0)


def fit_scorecard(
    data: Data,
    job: Job,
    max_lines: int,
    directions: Mapping[int, int],
    teachers: Sequence[Teacher] | None = None,
    fewest: bool = False,
) -> Fit:
    """Cards of up to `max_lines`, and if `fewest`, no more than validation can tell are needed.

    `directions` are by column. `teachers` are as `teachers_of` gives them; by default, the
    prototype network teaches classes on all but large tables.
    """
    if teachers is None:
        teachers = _own_teachers(data, job) if wants_teacher(data) else ()
    writer = _Writer(data, job, directions)
    if teachers and _outdone(teachers, writer):
        teachers = ()
    sizes = validated = _sizes(max_lines, data, job)
    if not fewest and not job.max_bytes:  # one smaller size will show if the cap is too many
        sizes = sizes[-TUNING.capped_sizes :]
        validated = [sizes[0], sizes[-1]]

    def finish(draft: Draft, size: int, whole: Data) -> Network:
        problem = writer.problem(whole, teachers[-1] if teachers else None, TUNING.finishing_rows)
        draft = problem.draft(draft.owners, draft.terms, draft.points).with_noise_measured()
        return writer.network(resized(draft.refitted(2), size, job, TUNING.finishing_cycles))

    def stages(part: Data, teacher: Teacher | None, job: Job) -> Iterator[Stage]:
        draft = writer.problem(part, teacher, TUNING.search_rows).blank()
        for size in sizes:
            draft = resized(draft, size, job)
            if size in validated:
                network = writer.network(draft)
                yield Stage(network, count_lines(network), partial(finish, draft, size))

    def pick(_: list[Trial], scores: list[Array], validation: Data) -> int:
        if not fewest:
            return as_good_as_best(scores, validation, TUNING.clearly_worse, TUNING.margin)[-1]
        return as_good_as_best(scores, validation, TUNING.standard_errors, TUNING.margin)[0]

    in_turn = iter(teachers)  # the family is called once for each split, in order
    families = {"cards": lambda part, job, _: stages(part, next(in_turn, None), job)}
    return writer.in_points(_or_blank(choose_size(data, job, families, pick=pick), writer))


class _Writer:
    """Poses rows of one table as problems, and writes their drafts as networks.

    Those networks count in logits, since different splits may choose different scales of points.
    """

    def __init__(self, data: Data, job: Job, directions: Mapping[int, int]) -> None:
        self.data, self.job, self.directions = data, job, directions
        self.room = max(TUNING.least_rows, TUNING.most_cells // len(data.usable))
        most = min(self.room, TUNING.finishing_rows)
        self.features = plan_features(data.sample(most, job.rng(Stream.SCORECARD)))
        self.worths: list[tuple[Network, float]] = []  # of a point

    def problem(self, part: Data, teacher: Teacher | None, most_rows: int) -> Problem:
        rng = self.job.rng(Stream.TEACHING)
        lesson = lesson_from(
            part.sample(min(self.room, most_rows), rng), teacher, _DISTILLATION, rng
        )
        return Problem.of(lesson, self.features, self.directions)

    def network(self, draft: Draft) -> Network:
        sheet, worth = rounded_cards(draft, self.data)
        network = _scaled(build_network(sheet, self.data.columns, self.data.head), worth)
        self.worths.append((network, worth))
        return network

    def in_points(self, fit: Fit) -> Fit:
        """The fit, on the scale of the cards that were kept."""
        worth = next(worth for network, worth in self.worths if network is fit.network)
        lines = count_lines(fit.network)
        return fit._replace(
            network=_scaled(fit.network, 1 / worth),
            scores=fit.scores / worth,
            sharpness=worth,
            trials=tuple(structs.replace(x, units=lines) if x.chosen else x for x in fit.trials),
            fold_networks=(),
        )


def _or_blank(fit: Fit, writer: _Writer) -> Fit:
    """Cards with no lines, if those that were grown validate no better."""
    blank = writer.network(writer.problem(writer.data, None, TUNING.search_rows).blank())
    validation = writer.data.take(fit.rows)
    scores = blank.outputs(validation.values)
    if as_good_as_best([scores, fit.scores], validation, 0, 0)[0]:
        return fit
    return fit._replace(network=blank, scores=scores, trials=())


def _outdone(teachers: Sequence[Teacher], writer: _Writer) -> bool:
    """Whether a few untaught lines beat the teachers, who would then only blur sharp limits."""
    data, job = writer.data, writer.job
    splits = validation_splits(data, job)[0]
    if not splits:
        return True
    size = max(TUNING.untaught_lines, 2 * data.head.width)
    taught, untaught = [], []
    for (train, held), teacher in zip(splits, teachers, strict=False):
        draft = writer.problem(data.take(train), None, TUNING.untaught_rows).blank()
        untaught.append(writer.network(resized(draft, size, job)).outputs(data.values[held]))
        taught.append(np.log(teacher(data.values[held]) + 1e-12))
    validation = data.take(np.concatenate([held for _, held in splits]))
    scores = [np.vstack(taught), np.vstack(untaught)]
    return as_good_as_best(scores, validation, TUNING.outdone_errors, 0) == [1]


def _scaled(network: Network, factor: float) -> Network:
    dense, minimum = network.layers
    assert isinstance(dense, Dense)
    layers = Dense(dense.weights * factor, dense.bias * factor), minimum
    return Network(network.n_columns, network.inputs, layers)


def usual_cap(data: Data) -> int:
    return max(TUNING.most_lines, TUNING.lines_an_answer * data.head.width)


def wants_teacher(data: Data) -> bool:
    return data.classifies and len(data) <= TUNING.taught_rows


def _own_teachers(data: Data, job: Job) -> list[Teacher]:
    halfway = (monotonic() + job.deadline) / 2
    free = replace(job, max_bytes=None, max_features=None, deadline=halfway, report=None)
    return teachers_of([fit_refined(data, free)], data)


def _sizes(max_lines: int, data: Data, job: Job) -> list[int]:
    """The numbers of lines to try."""
    width = data.head.width
    sizes = [max_lines]
    least = max(1, width - 1) if job.max_bytes else max(TUNING.fewest_lines, width)
    while least <= (smaller := int(np.rint(sizes[0] / TUNING.growth))) < sizes[0]:
        sizes.insert(0, smaller)
    return sizes
