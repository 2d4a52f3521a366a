"""The arguments and options that commands share."""

from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter, validators

from pellucid.tables import options


def panel(title: str) -> Parameter:
    """Spread a dataclass's fields into options, under a title. Their docstrings are the help."""
    return Parameter(name="*", group=Group.create_ordered(title))


def switch(name: str, text: str) -> Parameter:
    return Parameter(name, help=text, negative=())


def argument(name: str, text: str) -> Parameter:
    return Parameter(name, help=text, allow_leading_hyphen=False)


def output_path(text: str) -> Parameter:
    return Parameter(["--output", "-o"], help=text)


POSITIVE = Parameter(validator=validators.Number(gte=1))
_DATA = argument("DATA", "A table, or - for standard input.")
DataFile = Annotated[Path, _DATA]
OptionalDataFile = Annotated[Path | None, _DATA]
ModelFile = Annotated[Path, argument("MODEL", "A model file from `fit`.")]
Json = Annotated[bool, switch("--json", "Print the figures as JSON.")]
Seed = Annotated[
    int, Parameter(help="The same seed gives the same result.", validator=validators.Number(gte=0))
]
Jobs = Annotated[int | None, Parameter(help="Threads; every core by default.")]
Roles = Annotated[options.Roles, panel("Columns, by name or by position from 1")]
Reading = Annotated[options.Reading, panel("Reading the file")]
