"""What the cells of a text column stand for: which are gaps, and which spell the same thing."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping

import numpy as np
import polars as pl

from pellucid.tables.notation import BOOLEANS, GAPS, NUMBER_GAPS
from pellucid.tables.numbers import is_number, marker_values
from pellucid.tables.spelling import folded, standard
from pellucid.tables.table import notice

_PLAIN_GAPS = {"NA", "N/A", "NaN", "nan", "NULL"}  # unlike "None" and "-", which may be answers
_CHANCE = 1e-3  # that spellings of one thing seem to behave differently
_BINS = 4
_FEWEST_EXPECTED = 2  # rows in a cell of a contingency table, for its chi-square to be trusted


def gaps_among(
    name: str, cells: Collection[str], missing: Collection[str], among_numbers: Collection[str]
) -> set[str]:
    """`missing` are the user's markers, and `among_numbers` the gaps of the file's numbers."""
    if missing:
        values = marker_values(list(missing))
        numbers = pl.Series(list(cells), dtype=pl.String).cast(pl.Float64, strict=False)
        return {
            x for x, number in zip(cells, numbers, strict=True) if x in missing or number in values
        }
    words = {cell for cell in cells if cell.lower() in NUMBER_GAPS}
    rest = [cell for cell in cells if cell not in words]
    if rest[1:] and all(is_number(x) or x.lower() in BOOLEANS for x in rest):
        counts = all(map(is_number, rest))  # "None" may then be the count of nothing
        return {word for word in words if not (counts and word.lower() == "none")}
    shared = set()
    if not all(len(x) == 2 and x.isupper() for x in rest):  # as in EU, AS and NA
        shared = words & _PLAIN_GAPS.intersection(among_numbers)
    for gap in sorted(shared):
        notice(f"Read {gap!r} in {name!r} as a gap, as among the numbers. `missing='?'` keeps it.")
    return shared | words.intersection(GAPS)


def usual_spellings(
    counts: Mapping[str, int], apart: Callable[[list[str]], bool]
) -> dict[str, str]:
    """Map each cell to the commonest that folds alike. `apart` may say that case matters."""
    alike = defaultdict(list)
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        alike[folded(text)].append(text)
    spellings = {}
    for texts in alike.values():
        cased = len({folded(text, match_case=True) for text in texts}) > 1 and apart(texts)
        commonest: dict[str, str] = {}
        for text in texts:
            spellings[text] = commonest.setdefault(folded(text, cased), standard(text))
    return spellings


def behave_differently(spellings: pl.Series, others: pl.DataFrame) -> bool:
    """Whether any of the other columns depends on the spelling, by a chi-square test."""
    from scipy.special import chdtrc

    codes = spellings.rank("dense").to_numpy().astype(np.intp) - 1
    for other in others if len(codes) else ():
        levels = other.rank("dense" if other.dtype == pl.String else "min").fill_null(0).to_numpy()
        if other.dtype != pl.String and other.n_unique() > _BINS:
            levels = levels.astype(np.int64) * _BINS // (len(levels) + 1)
        levels = np.unique(levels, return_inverse=True)[1]
        found = np.zeros((codes.max() + 1, levels.max() + 1))
        np.add.at(found, (codes, levels), 1)
        expected = np.outer(found.sum(1), found.sum(0)) / len(codes)
        misfit = ((found - expected) ** 2 / expected.clip(_FEWEST_EXPECTED)).sum()
        freedom = (found.shape[0] - 1) * (found.shape[1] - 1)
        if freedom and chdtrc(freedom, misfit) < _CHANCE / others.width:
            return True
    return False
