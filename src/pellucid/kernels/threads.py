"""Running kernels side by side. Results come back in task order, whatever the thread count."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextvars import ContextVar

_WAIT_SECONDS = 0.1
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
    return max(1, (os.process_cpu_count() or 1) + 1 + (n_jobs or -1))


def in_threads[Task, Result](
    function: Callable[[Task], Result], tasks: Iterable[Task], n_jobs: int | None
) -> list[Result]:
    """A `map` whose threads last no longer than the call, so that `fork` stays safe."""
    tasks = list(tasks)
    threads = min(thread_count(n_jobs), len(tasks))
    if threads <= 1:
        return list(map(function, tasks))
    cancelled = threading.Event()
    watched = (*_cancellations.get(), cancelled)
    pool = ThreadPoolExecutor(threads, initializer=_cancellations.set, initargs=(watched,))
    try:
        return [_awaited(future) for future in [pool.submit(function, task) for task in tasks]]
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


def _awaited[Result](future: Future[Result]) -> Result:
    """Ctrl-C would not end an untimed wait once Polars, which has its own handler, is loaded."""
    while not future.done():
        wait([future], _WAIT_SECONDS)
    return future.result()
