"""Running kernels side by side. Results come back in task order, whatever the thread count."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

# One for each pool that this thread works in, set when the pool's owner has stopped waiting.
_cancellations: ContextVar[tuple[threading.Event, ...]] = ContextVar("cancellations", default=())


def raise_if_cancelled() -> None:
    """End a task whose result nobody awaits, as after Ctrl-C, which only the main thread gets."""
    if any(event.is_set() for event in _cancellations.get()):
        raise CancelledError


def thread_count(n_jobs: int | None) -> int:
    """Read `n_jobs`: None or -1 is every core this process may use, -2 all but one, and so on."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, (cores or 1) + 1 + (n_jobs or -1))


@contextmanager
def threaded_map(n_jobs: int | None, n_tasks: int) -> Iterator[Callable[..., Iterator[Any]]]:
    """A `map` whose threads last for the block and no longer, so that `fork` stays safe."""
    threads = min(thread_count(n_jobs), n_tasks)
    if threads <= 1:
        yield map
        return
    cancelled = threading.Event()
    watched = (*_cancellations.get(), cancelled)
    pool = ThreadPoolExecutor(threads, initializer=_cancellations.set, initargs=(watched,))
    try:
        yield pool.map
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


def in_threads(
    function: Callable[[Task], Result], tasks: Iterable[Task], n_jobs: int | None
) -> list[Result]:
    tasks = list(tasks)
    with threaded_map(n_jobs, len(tasks)) as each:
        return list(each(function, tasks))
