"""A C export laid out as an Arduino library."""

import dataclasses

from msgspec.structs import replace

from pellucid.export import probes
from pellucid.export.bundle import Export
from pellucid.export.render import render


def as_library(made: Export) -> Export:
    """The sources move to `src`, beside `library.properties` and an example sketch."""
    model, name, integers = made.check.model, made.check.name, made.check.integers
    row = probes.self_test_rows(model)[0]
    context = {"whole": integers is not None, "row": row.tolist(), "integers": integers}
    files = {
        "library.properties": render("library.properties", model, name),
        **{f"src/{file}": content for file, content in made.files.items()},
        f"examples/{name}_example/{name}_example.ino": render("sketch.ino", model, name, **context),
    }
    return dataclasses.replace(made, check=replace(made.check, sources="src"), files=files)
