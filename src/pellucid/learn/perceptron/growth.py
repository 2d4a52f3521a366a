"""Automatic sizing: hidden layers double for as long as validation improves."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from pellucid.learn.checkpoint import Journal
from pellucid.learn.data import Data, Job
from pellucid.learn.epochs import CALLBACK, TARGET
from pellucid.learn.inputs import Inputs
from pellucid.learn.perceptron.contrast import contrasted, retrainer
from pellucid.learn.perceptron.state import Perceptron, Settings, widened
from pellucid.learn.perceptron.trainer import R, Trainer, new_perceptron
from pellucid.learn.sizing import Fit, Stage, choose_size
from pellucid.learn.splits import validation_splits
from pellucid.network.graph import Network

_MOST_UNITS = 512  # in a layer


def grow(
    data: Data,
    job: Job,
    settings: Settings,
    journal: Journal,
    inputs: Inputs | None = None,
    depths: tuple[int, ...] = (1, 2),
) -> tuple[Fit, Perceptron]:
    """Search networks with each of these numbers of hidden layers."""
    splits, name = validation_splits(data, job)
    job = replace(job, splits=splits, split_name=name)
    held = [data.take(rows) for _, rows in splits] or [data]
    search = _Search(settings, journal, inputs)
    depths = R.get("depths", depths)
    names = {depth: f"{depth} hidden layer{'s' * (depth > 1)}" for depth in depths}
    families = {names[d]: partial(search.family, d, iter(enumerate(held))) for d in depths}
    fit = choose_size(
        data, job, families, {names[d]: R.get("handicap", 0.02) * (d - 1) for d in depths}
    )
    chosen = next(trial for trial in fit.trials if trial.chosen)
    depth = next(d for d in depths if names[d] == chosen.family)
    return fit, search.nets[depth, chosen.units]


@dataclass
class _Search:
    settings: Settings
    journal: Journal
    inputs: Inputs | None
    nets: dict[tuple[int, int], Perceptron] = field(default_factory=dict)  # by depth and units
    called_off: bool = False

    def family(
        self,
        depth: int,
        splits: Iterator[tuple[int, Data]],
        data: Data,
        job: Job,
        rng: np.random.Generator,
    ) -> Iterator[Stage]:
        """The sizing routine asks for each split in turn. Only the first shows its epochs."""
        index, held = next(splits)
        settings = self.settings
        if index:
            settings = replace(settings, stopping=replace(settings.stopping, callback=None))
            job = replace(job, report=None)
        trainer = Trainer(data, held, settings, job, self.journal, int(rng.integers(2**22)))
        return self._stages(depth, trainer, rng, leads=not index)

    def _stages(
        self, depth: int, trainer: Trainer, rng: np.random.Generator, leads: bool
    ) -> Iterator[Stage]:
        data, settings = trainer.data, trainer.settings
        width = max(R.get("first", 8), 2 ** int(np.log2(data.head.width)))
        net = new_perceptron(data, _shape(width, depth), settings, rng, self.inputs)
        while True:
            net = trainer.train(net, settings.epochs or trainer.epochs)
            units = sum(net.hidden)
            if leads:
                self.nets[depth, units] = net
                self.called_off |= net.reason == CALLBACK
            yield Stage(net.network(settings), units, partial(self._finish, net, trainer))
            width *= 2
            if leads and (self.called_off or net.reason == TARGET or width > _MOST_UNITS):
                return
            net = widened(net, _shape(width, depth), settings, rng)

    def _finish(self, net: Perceptron, trainer: Trainer, data: Data) -> Network:
        settings, place = self.settings, (len(net.hidden), sum(net.hidden))
        if not self.called_off:
            if settings.contrast:
                net = contrasted(net, trainer)
            trainer = Trainer(data, None, settings, trainer.job, self.journal, trainer.seed)
            if net.fixed and settings.classic:
                trainer = retrainer(trainer)
            net = trainer.train(
                net, settings.epochs or int(R.get("fin", 1) * trainer.epochs), R.get("fpace", 0.5)
            )
        self.nets[place] = net
        return net.network(settings)


def _shape(width: int, depth: int) -> tuple[int, ...]:
    return (width, max(8, width // 2))[:depth]
