"""Networks of a given size or of ever larger sizes, with or without refinement."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pellucid.learn.data import Data, Job, Stream, targets_of
from pellucid.learn.engine.losses import best_sharpness, softmax
from pellucid.learn.finish.compact import compact
from pellucid.learn.inputs import plan_inputs
from pellucid.learn.lookups import with_lookups
from pellucid.learn.rbf.refine import RadialState, Refiner
from pellucid.learn.rbf.start import RadialForm, empty_state
from pellucid.learn.rbf.tuning import tuning_for
from pellucid.learn.rbf.units import Basis, Placer, PlacingRows, solve_output
from pellucid.learn.search.sizing import Fit, Stage, choose_size, in_sample
from pellucid.network.graph import Network
from pellucid.network.layers import Dense

_SEARCH_ROWS = 4000  # that place units which will not be refined
_ROUGH_ROWS = 500  # that place units which will
MOST_UNITS = 256
_FEW_ROWS = 4000
_ROWS_PER_UNIT = 10  # at least, past the first size


@dataclass(frozen=True)
class RadialLearner:
    place: Placer
    basis: Basis
    refine: bool

    def fit(self, data: Data, job: Job, count: int | None) -> Fit:
        """A network of `count` units, or of the size that validates best."""
        return with_lookups(partial(self._fit, count), data, job)

    def _fit(self, count: int | None, data: Data, job: Job) -> Fit:
        if count is not None:
            build = self._refined if self.refine else self._placed
            return in_sample(compact(build(count, job, data), data, job.max_bytes), data, job)
        if not self.refine:
            return choose_size(data, job, {"columns": self._placed_stages})
        families = {name: partial(self._grown, form) for name, form in _forms(data).items()}
        return choose_size(data, job, families, {"projection": 0.02})

    def _placed(self, count: int, job: Job, data: Data) -> Network:
        """The search alone, under a least-squares output layer."""
        inputs, rng = plan_inputs(data), job.rng(Stream.FINISHING, count)

        def sample(part: Data) -> PlacingRows:
            return PlacingRows(
                inputs.apply(part.values), targets_of(part), part.weights, self.basis
            )

        few = data.sample(max(_SEARCH_ROWS, 10 * count), rng)
        units = self.place(sample(few), count, False, job, rng)
        output = solve_output(sample(data), units)[0]
        if data.classifies:  # scores of 0 to 1 give flat probabilities, which hide rounding's harm
            scores = sample(few).answers(units).T @ output.weights.T + output.bias
            sharpness = best_sharpness(scores, few)
            output = Dense(sharpness * output.weights, sharpness * output.bias)
        return Network(inputs.n_columns, inputs.coded(), units.layers(self.basis, output))

    def _placed_stages(self, data: Data, job: Job, _: np.random.Generator) -> Iterator[Stage]:
        for count in _sizes(data, job):
            build = partial(self._placed, count, job)
            yield Stage(build(data), count, build)

    def _refined(self, count: int, job: Job, data: Data) -> Network:
        rng = job.rng(Stream.FINISHING)
        state = empty_state(data, self.basis, RadialForm(False), rng)
        state = self.enlarged(state, count, data, job, rng)
        effort = tuning_for(data).given_size_effort
        return Refiner(data, state.inputs, job, rng).train(state, effort).network()

    def _grown(
        self, form: RadialForm, data: Data, job: Job, rng: np.random.Generator
    ) -> Iterator[Stage]:
        """Each size keeps the units of the last, and places the new ones where those fail."""
        state = empty_state(data, self.basis, form, rng)
        refiner = Refiner(data, state.inputs, job, rng)
        for count in _sizes(data, job):
            state = refiner.train(self.enlarged(state, count, data, job, rng))
            yield Stage(state.network(), count, partial(_finish, state, job))

    def enlarged(
        self, state: RadialState, count: int, data: Data, job: Job, rng: np.random.Generator
    ) -> RadialState:
        """Add units up to `count`, placed by the metric that the old ones have learnt."""
        old = state.layers
        new = count - len(old.gains)
        few = data.sample(max(_ROUGH_ROWS, 16 * new), rng)
        x, targets, weights = state.inputs.apply(few.values), targets_of(few), few.weights
        x = x @ old.projection.T if len(old.projection) else x
        metric = np.ones(x.shape[1])
        if len(old.gains):
            metric = np.sqrt((old.roots**2).mean(0)) + 0.01
            outputs = state.network().outputs(few.values)
            if data.classifies:
                weights = weights * (1.001 - (softmax(outputs) * targets).sum(1))
            else:
                targets = targets - outputs
        sample = PlacingRows((x * metric).astype(np.float32), targets, weights, self.basis)
        units = self.place(sample, new, True, job, rng)
        # A narrow unit has hardly any gradient, so widths keep only their proportions.
        proportions = (units.widths / np.exp(np.log(units.widths).mean())).clip(0.5, 2)
        widths = proportions * sample.radius * count**-0.25
        layers = old._replace(
            centres=np.vstack([old.centres, units.centres / metric]),
            roots=np.vstack([old.roots, metric / widths]),
            gains=np.append(old.gains, np.zeros(new)),
            weights=np.hstack([old.weights, np.zeros((len(old.bias), new))]),
        )
        return replace(state, layers=layers)


def _forms(data: Data) -> dict[str, RadialForm]:
    """A few rows can be fitted too well to show a quantity's noise, so some forms assume it."""
    forms = {"columns": RadialForm(False), "projection": RadialForm(True)}
    if not data.classifies and len(data) < _FEW_ROWS:
        forms |= {
            "smoothed columns": RadialForm(False, 0.3),
            "smoothed projection": RadialForm(True, 2.0),
        }
    return forms


def _finish(state: RadialState, job: Job, data: Data) -> Network:
    tuning = tuning_for(data)
    refiner = Refiner(data, state.inputs, job, job.rng(Stream.FINISHING))
    shards = 2 if len(data) >= tuning.sharded_rows else 1
    return refiner.train(state, tuning.finishing_effort, shards).network()


def _sizes(data: Data, job: Job) -> Iterator[int]:
    count = max(tuning_for(data).first_units, data.head.width)
    if job.max_bytes is not None:
        count = int(np.clip(job.max_bytes // (8 * (len(data.usable) + data.head.width)), 1, count))
    yield count
    most = min(max(MOST_UNITS, 4 * data.head.width), len(data) // _ROWS_PER_UNIT)
    while (count := 2 * count) <= most:
        yield count
