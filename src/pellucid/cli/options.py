"""The arguments and options that commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from pellucid.cli.errors import reported
from pellucid.tables.options import Reading as Reading
from pellucid.tables.options import Roles as Roles

_DATA = typer.Argument(metavar="DATA", help="A table, or - for standard input.", show_default=False)

DataFile = Annotated[Path, _DATA]
OptionalDataFile = Annotated[Path | None, _DATA]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file from `fit`.")]
Json = Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")]
Seed = Annotated[int, typer.Option("--seed", min=0, help="The same seed gives the same result.")]
Jobs = Annotated[int | None, typer.Option("--jobs", help="Threads; every core by default.")]


@dataclass(frozen=True)
class Holdout:
    """The held-out score"""

    ordered: Annotated[
        bool | None,
        typer.Option(
            "--ordered/--shuffled",
            help="Score on the last rows, or on random ones. By default, the rows decide.",
        ),
    ] = None
    test: Annotated[Path | None, "Score on this file instead."] = None


def as_command(function: Callable[..., None]) -> Callable[..., None]:
    """Report the function's errors, and spread each dataclass parameter into a panel of options."""
    own = inspect.signature(function).parameters
    groups: dict[str, Any] = {k: p.annotation for k, p in own.items() if is_dataclass(p.annotation)}

    @functools.wraps(function)
    def command(**given: Any) -> None:
        with reported():
            for name, group in groups.items():
                given[name] = group(
                    **{field.name: given.pop(field.name) for field in fields(group)}
                )
            function(**given)

    parameters = [parameter for name, parameter in own.items() if name not in groups]
    parameters += [_option(group, field) for group in groups.values() for field in fields(group)]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def _option(group: type, field: Any) -> inspect.Parameter:
    kind, detail = get_args(field.type)
    option = typer.Option(help=detail) if isinstance(detail, str) else detail
    option.rich_help_panel = group.__doc__
    keyword = inspect.Parameter.KEYWORD_ONLY
    annotation = Annotated[kind, option]  # type: ignore[valid-type]
    return inspect.Parameter(field.name, keyword, default=field.default, annotation=annotation)
