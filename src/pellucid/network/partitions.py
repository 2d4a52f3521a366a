"""Dask DataFrames, without importing Dask until one appears."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])


def is_partitioned(table: Any) -> bool:
    return hasattr(type(table), "map_partitions")


def as_batches(X: Any, y: Any, groups: Any) -> list[Any]:
    """One delayed (X, y, groups) a partition."""
    import dask

    parts = [X, y] if groups is None else [X, y, groups]
    if not all(is_partitioned(part) and part.npartitions == X.npartitions for part in parts):
        raise ValueError("y and groups must be Dask columns with the same partitions as X.")
    return list(map(dask.delayed, zip(*(part.to_delayed() for part in parts), strict=True)))


def by_partition(method: Method) -> Method:
    """Let a `Model` method take a Dask DataFrame, and give a lazy one (or a Series) back."""

    @wraps(method)
    def either(model: Any, X: Any, n_jobs: int | None = None) -> Any:
        if not hasattr(type(X), "map_partitions"):
            return method(model, X, n_jobs)
        from dask.dataframe.utils import make_meta

        empty = make_meta(X)
        name = method.__name__
        return X.map_partitions(_answer, model, name, meta=_answer(empty, model, name))

    return cast(Method, either)


def _answer(part: Any, model: Any, name: str) -> Any:
    import pandas

    out = getattr(model, name)(part, 1)  # Dask gives each partition one thread
    if out.ndim == 1:
        return pandas.Series(out, part.index, name="status" if name == "status" else "prediction")
    head = model.head
    return pandas.DataFrame(out, part.index, list(getattr(head, "labels", None) or head.names))
