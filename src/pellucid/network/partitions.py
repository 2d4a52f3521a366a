"""Dask DataFrames, without importing Dask until one appears."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, cast

_Y, _GROUPS = "\0y", "\0groups"  # names that no column of X has


def is_partitioned(table: Any) -> bool:
    dask = sys.modules.get("dask.dataframe")
    return dask is not None and isinstance(table, dask.DataFrame | dask.Series)


def as_batches(X: Any, y: Any, groups: Any) -> list[Any]:
    """One delayed (X, y, groups) a partition.

    They are joined into one frame first. Apart, each would run a shuffle upstream for itself, and
    get its rows in another order.
    """
    import dask

    parts = [X, y] if groups is None else [X, y, groups]
    if not all(is_partitioned(part) and part.npartitions == X.npartitions for part in parts):
        raise ValueError("y and groups must be Dask columns with the same partitions as X.")
    targets = [y] if y.ndim == 1 else [y[name] for name in y.columns]
    extra = {f"{_Y}{k}": target for k, target in enumerate(targets)}
    joined = X.assign(**extra, **({} if groups is None else {_GROUPS: groups}))
    names = dict(zip(extra, (target.name for target in targets), strict=True))
    split = dask.delayed(_split)
    return [split(part, X.shape[1], names, y.ndim == 1) for part in joined.to_delayed()]


def _split(part: Any, width: int, names: dict[str, Any], flat: bool) -> tuple[Any, ...]:
    y = part[list(names)].rename(columns=names)
    return part.iloc[:, :width], y.iloc[:, 0] if flat else y, part.get(_GROUPS)


def by_partition[Method: Callable[..., Any]](method: Method) -> Method:
    """Let a `Model` method take a Dask DataFrame, and give a lazy one (or a Series) back."""

    @wraps(method)
    def either(model: Any, X: Any, *arguments: Any, **keywords: Any) -> Any:
        if not is_partitioned(X):
            return method(model, X, *arguments, **keywords)
        from dask.dataframe.utils import make_meta

        given = dict(zip(method.__code__.co_varnames[2:], arguments, strict=False)) | keywords
        call = model, method.__name__, given | {"n_jobs": 1}  # Dask gives a partition one thread
        return X.map_partitions(_answer, *call, meta=_answer(make_meta(X), *call))

    return cast(Method, either)


def _answer(part: Any, model: Any, name: str, keywords: dict[str, Any]) -> Any:
    import pandas

    out = getattr(model, name)(part, **keywords)
    if out.ndim == 1:
        return pandas.Series(out, part.index, name="prediction" if name == "predict" else name)
    names = list(getattr(model.head, "labels", model.head.names))
    if name == "predict_interval":
        ends = ["lower", "upper"]
        names = [f"{end}_{x}" for x in names for end in ends] if names[1:] else ends
    return pandas.DataFrame(out.reshape(len(out), len(names)), part.index, names)
