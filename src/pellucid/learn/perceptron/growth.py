"""Automatic sizing: hidden layers double for as long as validation improves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pellucid.learn.data import Data, Job
from pellucid.learn.engine.checkpoint import Checkpoint
from pellucid.learn.engine.epochs import CALLBACK
from pellucid.learn.inputs import Inputs
from pellucid.learn.perceptron.contrast import contrasted
from pellucid.learn.perceptron.state import Perceptron, Settings, new_perceptron
from pellucid.learn.perceptron.trainer import PerceptronTrainer
from pellucid.learn.perceptron.tuning import TUNING
from pellucid.learn.search.sizing import Fit, Stage, choose_size
from pellucid.learn.search.splits import validation_splits
from pellucid.network.graph import Network

_ROOMY = 32  # units; narrower layers get stuck too often to show that growth is over
_SHARE, _LEAST = 0.02, 0.001  # what a doubling must take off the validation error


class Shape(NamedTuple):
    """A family of networks. A second hidden layer is half as wide as the first."""

    depth: int
    width: int  # to begin with
    alpha_scale: float  # a factor on `alpha`

    @property
    def name(self) -> str:
        return f"{self.depth} hidden layer{'s' * (self.depth > 1)}"

    def hidden(self, width: int) -> tuple[int, ...]:
        return (width, max(2, width // 2))[: self.depth]


# Noisy tables want a smooth network, and clean ones a sharp one.
SHAPES = (Shape(1, 32, 4.0), Shape(2, 32, 1.0))


def grow(
    data: Data,
    job: Job,
    settings: Settings,
    checkpoint: Checkpoint,
    inputs: Inputs | None,
    shapes: Sequence[Shape],
) -> Fit:
    splits, name = validation_splits(data, job)
    job = replace(job, splits=splits, split_name=name)
    held = [data.take(rows) for _, rows in splits] or [data]
    search = _Search(settings, checkpoint, inputs)
    families = {s.name: partial(search.family, s, iter(enumerate(held))) for s in shapes}
    fit = choose_size(data, job, families)
    chosen = next(trial for trial in fit.trials if trial.chosen)
    net = search.finished[-1] if fit.refitted else search.nets[chosen.family, chosen.units]
    return fit._replace(state=net)


@dataclass
class _Search:
    settings: Settings
    checkpoint: Checkpoint
    inputs: Inputs | None
    nets: dict[tuple[str, int], Perceptron] = field(default_factory=dict)  # by family and units
    finished: list[Perceptron] = field(default_factory=list)
    stopped: bool = False

    def family(
        self,
        shape: Shape,
        splits: Iterator[tuple[int, Data]],
        data: Data,
        job: Job,
        rng: np.random.Generator,
    ) -> Iterator[Stage]:
        """The sizing routine asks for each split in turn. Only the first shows its epochs."""
        index, held = next(splits)
        settings = replace(self.settings, alpha=self.settings.alpha * shape.alpha_scale)
        if index:
            settings = replace(settings, stopping=replace(settings.stopping, callback=None))
            job = replace(job, report=None)
        trainer = PerceptronTrainer(
            data, held, settings, job, self.checkpoint, int(rng.integers(2**22))
        )
        return self._stages(shape, trainer, rng, leads=not index)

    def _stages(
        self, shape: Shape, trainer: PerceptronTrainer, rng: np.random.Generator, leads: bool
    ) -> Iterator[Stage]:
        """Each size keeps the curves but not the weights, which would hold it in a rut."""
        data, settings, inputs = trainer.data, trainer.settings, self.inputs
        width = max(shape.width, 2 ** int(np.log2(data.head.width)))
        if budget := trainer.job.max_bytes:  # at a byte a weight, with room to double
            width = min(width, max(2, budget // (4 * (len(data.usable) + data.head.width + 2))))
        width, before = min(width, settings.widest), np.inf
        widest = min(settings.widest, max(_ROOMY, 2 * len(data) ** 0.5))
        while True:
            net = new_perceptron(data, shape.hidden(width), settings, rng, inputs)
            net = trainer.train(net, trainer.epochs)
            place, error = (shape.name, sum(net.hidden)), net.history[-1, 3]
            if leads:
                self.nets[place] = net
                self.stopped |= net.reason == CALLBACK
            yield Stage(net.network(settings), place[1], partial(self._finish, place, trainer))
            stalled = width >= _ROOMY and before - error < _SHARE * error + _LEAST
            if leads and (self.stopped or stalled or 2 * width > widest):
                return
            inputs, width, before = net.inputs, 2 * width, error

    def _finish(self, place: tuple[str, int], trainer: PerceptronTrainer, data: Data) -> Network:
        net, settings = self.nets[place], trainer.settings
        if not self.stopped:
            if settings.contrast is not False:
                net = contrasted(net, trainer)
            trainer = PerceptronTrainer(
                data, None, settings, trainer.job, self.checkpoint, trainer.seed
            )
            net = trainer.train(net, 2 * trainer.epochs, TUNING.finishing_rate)
        self.finished.append(net)
        return net.network(settings)
