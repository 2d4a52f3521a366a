"""Opening a table. Its content, not its name, tells its format."""

import io
import re
from collections.abc import Collection, Iterator
from pathlib import Path

import polars as pl

from pellucid.tables.layout import HEAD_ROWS, names_of
from pellucid.tables.options import Reading
from pellucid.tables.source import Source, next_block, not_text
from pellucid.tables.table import BATCH_CELLS, ROW, Table, check_width, damaged, short, stripped
from pellucid.tables.text import open_text

_LIBSVM = re.compile(r"[+-]?[\d.]+([ \t]+\d+:[-+.\deE]+)*\s*(#.*\s*)?")
_NOT_FINITE = re.compile(r'("(?:\\.|[^"\\\n])*")|NaN|-?Infinity')
_CLOCK = re.compile(r"\S+\s+\d\d:\d\d\s*")


def open_table(path: Path, reading: Reading, expected: Collection[str] = ()) -> Table:
    """`expected` holds the names that the caller will look for, if it knows any."""
    try:
        return _open(Source(path, reading), expected)
    except pl.exceptions.PolarsError as error:
        raise damaged(error) from None


def _open(source: Source, expected: Collection[str]) -> Table:
    if source.magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from pellucid.tables.excel import open_excel

        return open_excel(source, expected)
    if source.magic.startswith((b"PAR1\x15", b"PAR1\x19")):
        return _open_parquet(source)
    with source.text() as stream:
        head = io.StringIO(next_block(stream, 2**19))
    if head.getvalue().count("\0") > len(head.getvalue()) // 3:
        raise not_text(source.reading)
    lines = head.readlines()
    content = [line.strip() for line in lines if line.strip() and line[0] not in "%#"][:HEAD_ROWS]
    start = "".join(content[:2]).replace(" ", "")
    if start.lower().startswith("@relation"):
        return _open_arff(source)
    if start.startswith('{"') or sum(line.startswith('{"') for line in content) > len(content) / 2:
        return _open_json_lines(source)
    if start.startswith("[{"):
        raise ValueError("The file is one JSON array; save it as JSON Lines, one object a line.")
    pairs = [line for line in content if ":" in line and not _CLOCK.fullmatch(line)]
    if pairs and all(map(_LIBSVM.fullmatch, content[:5])):
        return _open_libsvm(source, expected)
    if _is_fann(content):
        raise ValueError("This is a FANN training file, which cannot be read; save it as CSV.")
    return open_text(source, lines[:HEAD_ROWS], expected)


def _is_fann(lines: list[str]) -> bool:
    """Three counts, and then inputs and outputs on alternate lines."""
    counts = re.fullmatch(r"\d+\s+(\d+)\s+(\d+)", lines[0]) if len(lines) > 2 else None
    widths = [str(len(line.split())) for line in lines[1:]]
    return bool(
        counts
        and set(widths) != {"3"}
        and all(width == counts[1 + k % 2] for k, width in enumerate(widths))
    )


def _numbered(
    source: Source, names: list[str], frames: Iterator[pl.DataFrame]
) -> Iterator[pl.DataFrame]:
    """Number the rows of a format that has types of its own."""
    start = 1
    for frame in frames:
        frame.columns = names
        frame = frame.with_columns(pl.int_range(start, start + len(frame)).alias(ROW))
        yield source.without_dropped(stripped(frame))
        start += len(frame)


def _open_parquet(source: Source) -> Table:
    scan = pl.scan_parquet(source.path, glob=False, hive_partitioning=False)
    scan = scan.select(pl.exclude(r"^__index_level_\d+__$"))  # the row labels of pandas
    names = names_of(scan.collect_schema().names())
    count = scan.select(pl.len()).collect().item()
    step = 8 * BATCH_CELLS // max(1, len(names))  # long, since each slice decodes whole row groups

    def read(_: Collection[str]) -> Iterator[pl.DataFrame]:
        slices = (scan.slice(start, step).collect() for start in range(0, count, step))
        frames = (part for frame in slices for part in frame.iter_slices(step // 8 + 1))
        return _numbered(source, names, frames)

    return Table(names, read)


def _open_json_lines(source: Source) -> Table:
    def blocks() -> Iterator[bytes]:
        with source.text() as stream:
            while block := next_block(stream):
                if "NaN" in block or "Infinity" in block:  # as Python writes them
                    block = _NOT_FINITE.sub(lambda found: found[1] or f'"{found[0]}"', block)
                yield from [block.encode()] if block.strip() else []

    keys: dict[str, pl.DataType] = {}
    for block in blocks():
        try:
            keys |= pl.scan_ndjson(block, infer_schema_length=None).collect_schema()
        except pl.exceptions.PolarsError:
            _refuse_bad_line(source)
            raise
        check_width(len(keys))
    names = names_of(list(keys))
    schema = {key: kind if kind.is_nested() else pl.String() for key, kind in keys.items()}

    def read(_: Collection[str]) -> Iterator[pl.DataFrame]:
        return _numbered(source, names, (pl.read_ndjson(b, schema=schema) for b in blocks()))

    return Table(names, read)


def _refuse_bad_line(source: Source) -> None:
    import msgspec

    with source.text() as stream:
        for number, line in enumerate(stream, 1):
            try:
                msgspec.json.decode(_NOT_FINITE.sub('""', line).strip() or "{}", type=dict)
            except (msgspec.MsgspecError, RecursionError):
                raise ValueError(
                    f"Line {number} is not one JSON object: {short(line.strip())!r}. Correct it."
                ) from None


def _open_arff(source: Source) -> Table:
    import arff

    with source.text() as stream:
        text = stream.read()
    if re.search(r"(?im)^@(inputs|outputs?)\s|^@attribute.*\s(real|integer) *\[", text):
        raise ValueError("This is a KEEL file, which cannot be read; save it as CSV or ARFF.")
    text = re.sub(r"(?im)^(@attribute\s+(?:'.*?'|\S+)\s+)date\b.*$", r"\1string", text)
    try:
        content = arff.loads(text)
    except arff.ArffException as error:
        raise ValueError(f"The ARFF file cannot be read: {error}") from None
    columns = []
    for j, (_, kind) in enumerate(content["attributes"]):
        dtype = pl.Categorical if isinstance(kind, list) else pl.String
        cells = [None if row[j] is None else str(row[j]) for row in content["data"]]
        columns.append(pl.Series(str(j), cells, dtype))
    names = names_of([name for name, _ in content["attributes"]])
    return Table(names, lambda _: _numbered(source, names, iter([pl.DataFrame(columns)])))


def _open_libsvm(source: Source, expected: Collection[str]) -> Table:
    """Features are named after their indices. One that a file never mentions is zero."""
    from sklearn.datasets import load_svmlight_file

    with source.text() as stream:
        text = stream.read()
    try:
        matrix, _ = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"The LIBSVM file cannot be read: {error}.") from None
    labels = pl.Series("label", re.findall(r"(?m)^[ \t]*([^#\s]+)", text))  # +1 stays +1
    wanted = [int(name[8:]) for name in expected if re.fullmatch(r"feature_\d+", name)]
    first = 0 if 0 in wanted or 0 in matrix.indices else 1
    width = max(matrix.shape[1], max(wanted, default=0) + 1)
    check_width(width - first + 1)
    matrix.resize(len(labels), width)
    names = [*(f"feature_{j}" for j in range(first, width)), "label"]
    step = BATCH_CELLS // width

    def frames() -> Iterator[pl.DataFrame]:
        for start in range(0, len(labels), step):
            block = matrix[start : start + step, first:].toarray()
            yield pl.DataFrame(block, orient="row").with_columns(labels[start : start + step])

    return Table(names, lambda _: _numbered(source, names, frames()))
