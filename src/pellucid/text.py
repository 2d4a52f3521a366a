"""Spelling things for people. A user's text stays text, in a terminal and in Markdown."""

import re
from collections.abc import Iterable, Sequence

# What a terminal would act on: control characters, and those that reorder text.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MARKUP = re.compile(r"[\\`*_{}\[\]<>|&~$#!:@]|(?<=www)\.")


def plain(text: object) -> str:
    """A user's text on one line, with control characters spelt out."""
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def escape_markdown(text: object) -> str:
    """Text that Markdown shows as it is: no emphasis, markup, link, formula or end of cell."""
    return _MARKUP.sub(r"\\\g<0>", plain(text))


def fenced(code: str, language: str) -> str:
    """A Markdown code block, whose fence is longer than any run of backticks inside it."""
    longest = max(map(len, re.findall("`+", code)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}{language}\n{code}\n{fence}"


def percent(share: float, places: int = 1) -> str:
    """Only all is 100%, and only none is 0%."""
    if share in (0, 1):
        return f"{share:.0%}"
    step = 10.0 ** -(places + 2)
    if share > 1 - step / 2:
        return f">{1 - step:.{places}%}"
    return f"<{step:.{places}%}" if share < step / 2 else f"{share:.{places}%}"


def counted(count: int, noun: str, plural: str = "") -> str:
    """Such as "1 row", "1,200 rows" or "3 classes"."""
    plural = plural or noun + ("es" if noun.endswith("s") else "s")
    return f"{count:,} {noun if count == 1 else plural}"


def aligned(rows: Iterable[Sequence[object]], left: int = 1) -> list[str]:
    """A table's lines, with the first `left` columns flush left. No cell is cut or wrapped."""
    from rich.cells import cell_len

    table = [list(map(plain, row)) for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    lines = []
    for row in table:
        pads = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = [cell + pads[j] if j < left else pads[j] + cell for j, cell in enumerate(row)]
        lines.append("  ".join(cells).rstrip())
    return lines
