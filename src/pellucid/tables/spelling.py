"""Labels and categories that are written in more than one way."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

_WHOLE = re.compile(r"\+?(-?\d+)(?:[.,]0+)?")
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


def unify(counts: Mapping[str, int], match_case: bool) -> dict[str, str]:
    """Map each spelling to the commonest of those that fold alike."""
    commonest: dict[str, str] = {}
    return {
        text: commonest.setdefault(folded(text, match_case), _standard(text))
        for text in sorted(counts, key=lambda text: (-counts[text], text))
    }


def finder(known: Sequence[str]) -> Callable[[str], int | None]:
    """A function that gives a text's index in `known`, by the closest spelling that is unique."""
    ways: list[Callable[[str], str]] = [str, lambda text: folded(text, True), folded]
    indices = []
    for way in ways:
        times = Counter(keys := list(map(way, known)))
        indices.append({key: k for k, key in enumerate(keys) if times[key] == 1})

    def find(text: str) -> int | None:
        found = (index.get(way(text)) for way, index in zip(ways, indices, strict=True))
        return next((k for k in found if k is not None), None)

    return find


def _standard(text: str) -> str:
    return re.sub(r"^([+-]?\d+)[.,]0+$", r"\1", tidy(text))
