"""Handing a table's batches to a Dask cluster."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def connected(scheduler: str | None, shared: Path | None) -> Iterator[None]:
    """Make the cluster, if there is one, Dask's default. Its workers must see the `shared` file."""
    if scheduler is None:
        yield
        return
    from distributed import Client

    try:
        client = Client(scheduler, timeout=10)
    except OSError:
        raise ValueError(f"No Dask scheduler answers at {scheduler}; check the address.") from None
    with client:
        if not client.scheduler_info()["workers"]:
            raise ValueError(f"The scheduler at {scheduler} has no workers; start some first.")
        if shared and not all(client.run(os.path.exists, shared, on_error="ignore").values()):
            raise ValueError(
                "The workers cannot see this machine's temporary folder, which holds the table's "
                "batches. Set TMPDIR to a folder that they share."
            )
        yield


def as_tasks(readers: Sequence[Callable[[], Any]]) -> list[Any]:
    """Each reader gives a batch. A task whose worker is lost runs again on another."""
    from dask import delayed

    return [delayed(reader, name=f"batch-{os.urandom(8).hex()}")() for reader in readers]
