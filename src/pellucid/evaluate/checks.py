"""Whether a good score rests on one column: a leak, or the name of a subject."""

from collections.abc import Callable
from dataclasses import replace

from pellucid.errors import setting
from pellucid.evaluate.examples import Examples, numbered
from pellucid.evaluate.scores import shown
from pellucid.network.record import Score, SideScore
from pellucid.tables.patterns import identifying_shares, single_column_scores
from pellucid.tables.table import listed

# Scores the same estimator on other examples, or gives None if that can't be done now.
Rescore = Callable[[Examples], Score | None]

_STRONG = 0.7  # the share of the baseline's error that a score must remove to look like a leak
_NEARLY = 0.06  # what a column alone may lack of the score, as a share of the baseline's error
_MATTERS = 0.1  # the same, for what the score must lose without it
_IDENTIFIES = 0.2  # the least share of the target's variance that a subject's name explains


def side_scores(
    examples: Examples, score: Score, rescore: Rescore, random_folds: bool
) -> tuple[list[SideScore], list[str]]:
    """The scores that put this one in its place, and a note on each."""
    found = [_without(examples, score, rescore)]
    if random_folds:
        found.append(_unseen(examples, score, rescore))
    return [side for side, _ in found if side], [note for _, note in found if note]


def _without(examples: Examples, score: Score, rescore: Rescore) -> tuple[SideScore | None, str]:
    gain = score.gain(score.value)
    if examples.values is None or gain < _STRONG:
        return None, ""
    alone = single_column_scores(examples.values, examples.truth).tolist()
    places = [j for j, value in enumerate(alone) if score.gain(value) >= gain - _NEARLY]
    if not 0 < len(places) < len(alone):
        return None, ""
    names = tuple(examples.names[j] for j in places)
    gives, it = ("gives", "it") if len(names) == 1 else ("each give", "them")
    found = f"{listed(names)} alone {gives} about this score"
    advice = f"That is fine if you will know {it} when you predict; if not, leave {it} out."
    if (other := rescore(examples.without(places))) is None:
        return None, f"{found}. {advice}"
    if score.gain(other.value) > gain - _MATTERS:
        return None, ""
    side = SideScore("without", names, other.value, other.interval)
    return side, f"{found}. Without {it}, the score is {shown(other)}. {advice}"


def _unseen(examples: Examples, score: Score, rescore: Rescore) -> tuple[SideScore | None, str]:
    if examples.values is None or not score.beats_baseline or len(examples.columns) < 2:
        return None, ""
    categories = [column.kind == "category" for column in examples.columns]
    shares = identifying_shares(examples.values, categories, examples.truth)
    place = int(shares.argmax())
    if shares[place] < max(_IDENTIFIES, score.gain(score.value) / 2):
        return None, ""
    name = examples.names[place]
    other = rescore(replace(examples, groups=numbered(examples.column(place))))
    if other is None or other.value >= (score.interval or (score.value,))[0]:
        return None, ""
    return SideScore("unseen", (name,), other.value, other.interval), (
        f"The score rests on {name!r}. On values of it that training never saw, it is "
        f"{shown(other)}. If new rows will bring new values, as new patients or machines do, that "
        f"is the figure to trust: pass {setting('groups', name)}."
    )
