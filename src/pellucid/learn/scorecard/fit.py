"""Fitting a scorecard: ever more lines, of which validation keeps the fewest that do as well."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from pellucid.learn.data import Data, Job, Stream
from pellucid.learn.prototype.growth import fit_refined
from pellucid.learn.scorecard.draft import Draft, Problem
from pellucid.learn.scorecard.grid import plan_features
from pellucid.learn.scorecard.growth import resized
from pellucid.learn.scorecard.rounding import rounded_cards
from pellucid.learn.scorecard.tuning import TUNING
from pellucid.learn.search.sizing import Fit, Stage, choose_size
from pellucid.learn.teaching import Teacher, lesson_from, teachers_of
from pellucid.network.cards import build_network
from pellucid.network.graph import Network


def fit_scorecard(
    max_lines: int | None, directions: Mapping[int, int], data: Data, job: Job
) -> Fit:
    features = plan_features(data.sample(TUNING.finishing_rows, job.rng(Stream.SCORECARD)))
    teachers = []
    if data.classifies and len(data) <= TUNING.taught_rows:
        teachers = teachers_of(fit_refined(data, replace(job, max_bytes=None, report=None)), data)
    waiting = iter(teachers)

    def pose(part: Data, teacher: Teacher | None, most_rows: int) -> Problem:
        rng = job.rng(Stream.TEACHING)
        lesson = lesson_from(
            part.sample(most_rows, rng), teacher, TUNING.teacher_share, TUNING.padded_rows, rng
        )
        return Problem.of(lesson, features, directions)

    def network_of(draft: Draft) -> Network:
        return build_network(rounded_cards(draft, data), data.columns, data.head)

    def finish(draft: Draft, size: int, whole: Data) -> Network:
        problem = pose(whole, teachers[-1] if teachers else None, TUNING.finishing_rows)
        draft = problem.draft(draft.owners, draft.terms, draft.points).refitted(3)
        return network_of(resized(draft, size, job))

    def stages(part: Data, teacher: Teacher | None, job: Job) -> Iterator[Stage]:
        draft = pose(part, teacher, TUNING.search_rows).blank()
        for size in _sizes(max_lines, data):
            draft = resized(draft, size, job)
            yield Stage(network_of(draft), size, partial(finish, draft, size))

    return choose_size(
        data, job, {"cards": lambda part, job, _: stages(part, next(waiting, None), job)}
    )


def _sizes(max_lines: int | None, data: Data) -> list[int]:
    sizes = [max_lines or max(TUNING.most_lines, 4 * data.head.width)]
    while (smaller := round(sizes[0] / TUNING.growth)) >= max(TUNING.fewest_lines, data.head.width):
        sizes.insert(0, smaller)
    return sizes
