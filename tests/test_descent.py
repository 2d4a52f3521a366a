"""The descent engine against plain NumPy."""

import signal
import threading

import numpy as np
import polars  # noqa: F401  (its own handler of Ctrl-C restarts interrupted waits)
import pytest
from numpy.testing import assert_allclose

from pellucid.kernels import perceptron
from pellucid.kernels.threads import in_threads
from pellucid.learn.data import Job
from pellucid.learn.engine.descent import Block, Parameters, Shards, TrainingRun, descend

ADAM = perceptron.EpochConfig(1, 1, False, 0, adaptive=True, momentum=0.0, noise=0.0, n_noisy=0)


def test_adam_with_its_penalties_rates_and_bounds():
    rng = np.random.default_rng(0)
    x, anchor = rng.normal(size=(2, 70))
    rate, ridge, lasso = rng.uniform(0, 2, (3, 70)) * (rng.random((3, 70)) < 0.7)
    x = x.clip(-1, 1.5)
    block = Block(x, rate=rate, lower=-1, upper=1.5, anchor=anchor, ridge=ridge, lasso=lasso)
    parameters, mean, square = Parameters(x=block), 0, 0
    for step, summed in enumerate(rng.normal(0, 8, (12, 70)), 1):
        parameters.gradient("x")[:] = summed
        perceptron.update(parameters.state, ADAM, step, np.float32(0.05), 8)
        slope = summed / 8 + ridge * (x - anchor) + lasso * np.sign(x) / (1 + abs(x) / 0.1)
        mean, square = 0.9 * mean + 0.1 * slope, 0.99 * square + 0.01 * slope**2
        move = mean / (1 - 0.9**step) / np.sqrt(square / (1 - 0.99**step))
        x = (x - 0.05 * rate * move).clip(-1, 1.5)
        assert_allclose(parameters.view("x"), x, atol=1e-5)
        assert not parameters.gradient("x").any()


def test_shards_start_alike_and_end_at_their_mean():
    parameters = Parameters(x=Block(np.ones(3)))
    shards = Shards(parameters, 3, n_jobs=2)
    for expected in (2, 4):
        shards.run(lambda shard, own: own.view("x").__imul__(shard + 1))
        assert parameters.view("x").tolist() == [expected] * 3


def test_ctrl_c_stops_descents_in_nested_threads():
    main, interrupted, rounds = threading.get_ident(), threading.Lock(), []

    class Endless(TrainingRun):
        parameters, n_rounds = Parameters(x=Block(np.ones(3))), 5000

        def advance(self, first, count):
            rounds.append(first)
            if first == 50 and interrupted.acquire(blocking=False):
                signal.pthread_kill(main, signal.SIGINT)
            threading.Event().wait(0.001)
            return np.nan

    def two_descents(_):
        return in_threads(lambda run: descend(run, Job()), [Endless(), Endless()], 2)

    before = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        in_threads(two_descents, range(2), 2)
    assert max(rounds) < 2500 and threading.active_count() == before
