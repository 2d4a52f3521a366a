"""How a message names a setting, so that Python and the command line each show their own form."""

import re
from collections.abc import Callable
from types import EllipsisType

_SETTING = re.compile(r"`([a-z][a-z_]*)(?:=([^`]*))?`")


def setting(name: str, value: object | EllipsisType = ...) -> str:
    """A keyword argument for an error, a notice or a note: `target`, or `missing=-200`."""
    return f"`{name}`" if value is ... else f"`{name}={value!r}`"


def reword(message: str, word: Callable[[str, str | None], str | None]) -> str:
    """Put `word(name, value)` in the place of each setting for which it gives any."""
    return _SETTING.sub(lambda found: word(found[1], found[2]) or found[0], message)
