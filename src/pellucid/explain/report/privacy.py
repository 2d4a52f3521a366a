"""What a report keeps back, so that it points to no single row."""

from msgspec.structs import replace

from pellucid.network.layers import Array
from pellucid.network.model import Model
from pellucid.network.schema.column import Column, ColumnSummary

FEWEST_ROWS = 5  # behind any range or name that is shown


def has_distinct(values: Array, count: int) -> bool:
    """Whether at least `count` of the rows differ, since copies of one row hide nothing."""
    found = set()
    for row in values:
        found.add(row.tobytes())
        if len(found) >= count:
            return True
    return False


def without_rare_names(model: Model) -> Model:
    """A copy to take words from. A category with few training rows may be a name or an id."""
    record = model.record
    if not model.summaries:
        return model

    def masked(column: Column, summary: ColumnSummary) -> Column:
        names = (
            name if round(share * record.rows) >= FEWEST_ROWS else f"‹rare category #{k + 1}›"
            for k, (name, share) in enumerate(zip(column.categories, summary.shares, strict=True))
        )
        return replace(column, categories=tuple(names)) if column.categories else column

    return replace(model, columns=tuple(map(masked, model.columns, model.summaries, strict=True)))
