"""Names, labels and categories that are written in more than one way."""

import difflib
import re
import unicodedata
from array import array
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import cache, lru_cache

Finder = Callable[[str], int | None]

_WHOLE = re.compile(r"\+?(-?\d+)(?:\.0+|,(?!000$)0+)?")
_DECIMAL = re.compile(r"[+-]?\d+,\d+")


def tidy(text: str) -> str:
    """Text with single spaces, in one Unicode form."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def folded(text: str, match_case: bool = False) -> str:
    """What stays the same across spellings: case, spacing, form and a full stop go; 2.0 is 2."""
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    if whole := _WHOLE.fullmatch(text):
        return whole[1]
    if _DECIMAL.fullmatch(text):
        return text.replace(",", ".")
    return text if match_case else text.casefold().removesuffix(".") or text


def standard(text: str) -> str:
    """The spelling that is kept: tidy, and 2 for 2.0."""
    text = tidy(text)
    return re.split("[.,]", text)[0] if _WHOLE.fullmatch(text) else text


def bare(name: str) -> str:
    """A column's name, folded, and without the # that may open a header."""
    return folded(name.lstrip("# ") or name)


def _number(text: str) -> Hashable:
    """007 is 7, and 0.1 is the same in 32 bits and in 64."""
    fold = folded(text)
    try:
        return int(fold) if _WHOLE.fullmatch(fold) else array("f", [float(fold)])[0]
    except ValueError:
        return {"true": 1, "false": 0}.get(fold, fold)


def _finder(known: Sequence[str], last: Callable[[str], Hashable]) -> Finder:
    ways = (str, lambda text: folded(text, match_case=True), folded, last)

    @cache
    def index(way: Callable[[str], Hashable]) -> dict[Hashable, int]:
        times = Counter(keys := list(map(way, known)))
        return {key: k for k, key in enumerate(keys) if times[key] == 1}

    def find(text: str) -> int | None:
        found = (index(way).get(way(text)) for way in ways)
        return next((k for k in found if k is not None), None)

    return find


@lru_cache(maxsize=1024)
def _cell_finder(known: tuple[str, ...]) -> Finder:
    return _finder(known, _number)


def finder(known: Sequence[str]) -> Finder:
    """A function that gives a cell's index in `known`, by the closest spelling that is unique."""
    return _cell_finder(tuple(known))


def name_finder(names: Sequence[str]) -> Finder:
    """As `finder`, for the names of columns."""
    return _finder(names, bare)


def locate(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    """The position of each wanted name, despite a change of case or padding."""
    if wanted == names:
        return list(range(len(names)))
    exact = set(wanted).intersection(names)
    taken = {j for j, name in enumerate(names) if name in exact}
    find, places = name_finder(names), []
    for name in wanted:
        place = find(name)
        if place is None or (name not in exact and place in taken):
            close = closest(name, [other for j, other in enumerate(names) if j not in taken])
            hint = f"; is it {close!r}?" if close else ", which the model was trained on."
            raise ValueError(f"The table has no column {name!r}{hint}")
        taken.add(place)
        places.append(place)
    return places


def closest(given: str, names: Sequence[str]) -> str | None:
    """The name that a misspelling may stand for."""
    by_fold = {folded(name): name for name in names}
    close = difflib.get_close_matches(folded(given), by_fold, n=1)
    return by_fold[close[0]] if close else None
