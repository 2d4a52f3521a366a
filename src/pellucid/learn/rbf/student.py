"""Distillation: one radial network that learns to answer as a committee of models does."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from pellucid.learn.data import Data, Job, Stream
from pellucid.learn.lookups import plan_lookups
from pellucid.learn.rbf.growth import MOST_UNITS, RadialLearner
from pellucid.learn.rbf.kmeans import quantise
from pellucid.learn.rbf.refine import RadialState, Refiner
from pellucid.learn.rbf.start import RadialForm, empty_state
from pellucid.learn.rbf.tuning import tuning_for
from pellucid.learn.search.sizing import Fit, Stage, choose_size
from pellucid.learn.teaching import Distillation, Teacher, lesson_from
from pellucid.network.graph import Network
from pellucid.network.layers import Array
from pellucid.network.record import Trial

_DISTILLATION = Distillation(teacher_share=0.6, padded_rows=6000, padding_weight=1.0)
_LEARNER = RadialLearner(quantise, "gaussian", refine=True)


def fit_student(untaught: Fit, teachers: Sequence[Teacher], data: Data, job: Job) -> Fit:
    """A network of the form that the `untaught` radial one chose, and twice its units if they fit.

    `teachers` are as `teachers_of` gives them.
    """
    like = next(trial for trial in untaught.trials if trial.chosen)
    form = RadialForm(projected=like.family.endswith("projection"))
    sizes = [like.units, 2 * like.units] if 2 * like.units <= MOST_UNITS else [like.units]
    lookups, encoded = plan_lookups(data, job)

    def lesson(part: Data, teacher: Teacher) -> tuple[Data, Array]:
        """Teachers read the table's own columns, and the student reads any lookups of them."""
        own = part.values[:, : len(data.columns)]
        part = replace(data, values=own, target=part.target, weights=part.weights)
        values, targets, weights, *_ = lesson_from(
            part, teacher, _DISTILLATION, job.rng(Stream.TEACHING)
        )
        target = targets.argmax(1) if data.classifies else targets.astype(np.float32)
        rows = replace(data, values=values, target=target, weights=weights / weights.mean())
        return lookups.encoded(rows), targets

    def finish(state: RadialState, whole: Data) -> Network:
        rows, targets = lesson(whole, teachers[-1])
        refiner = Refiner(rows, state.inputs, job, job.rng(Stream.FINISHING), targets)
        return refiner.train(state, tuning_for(data).taught_effort).network()

    def stages(part: Data, teacher: Teacher, job: Job, rng: np.random.Generator) -> Iterator[Stage]:
        rows, targets = lesson(part, teacher)
        state = empty_state(part, _LEARNER.basis, form, rng)
        refiner = Refiner(rows, state.inputs, job, rng, targets)
        for effort, count in enumerate(sizes, 1):
            state = refiner.train(_LEARNER.enlarged(state, count, rows, job, rng), effort)
            yield Stage(state.network(), count, partial(finish, state))

    def largest(trials: list[Trial], *_: object) -> int:
        return len(trials) - 1

    in_turn = iter(teachers)  # the family is called once for each split, in order
    families = {"taught": lambda part, job, rng: stages(part, next(in_turn), job, rng)}
    return lookups.fit(partial(choose_size, families=families, pick=largest), encoded, data, job)
