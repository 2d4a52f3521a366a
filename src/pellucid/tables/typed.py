"""The formats that name and type their own columns: Parquet, JSON Lines, ARFF and LIBSVM."""

import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from pellucid.errors import setting
from pellucid.tables.layout import names_of
from pellucid.tables.source import Source, next_block
from pellucid.tables.table import (
    BATCH_CELLS,
    ROW,
    Table,
    check_width,
    counted,
    merged_numbers,
    short,
    stripped,
)

_NOT_FINITE = re.compile(r'("(?:\\.|[^"\\\n])*")|NaN|-?Infinity')
_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_ARFF_WORD = re.compile(rf"{_QUOTED}|%.*|[{{}}]|[^\s,{{}}%]+|(?<=,)(?=\s*,)")
_KEEL = re.compile(r"(?im)^@(inputs|outputs?)\s|^@attribute.*\s(real|integer) *\[")
_LIBSVM_LINE = (
    r"(?i)^\s*[-+.,\de]*(\s*qid:\d+)?"
    r"((^|\s+)\d{1,18}:[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf))*\s*$"
)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


def open_parquet(source: Source) -> Table:
    """A file, or a folder of parts. The keys of folders such as site=north become first columns."""
    files = _parquet_parts(source.path) if source.path.is_dir() else [source.path]
    scan = pl.scan_parquet(files, glob=False, hive_partitioning=files[0].parent != source.path)
    own = pl.read_parquet_schema(files[0])
    keys = [x.partition("=")[0] for x in files[0].relative_to(source.path).parts[:-1] if "=" in x]
    stored = [*(key for key in keys if key not in own), *own]
    scan = scan.select(pl.nth(list(map(scan.collect_schema().names().index, stored))))
    scan = scan.select(pl.exclude(r"^__index_level_\d+__$"))  # row labels that have no name
    stored = scan.collect_schema().names()
    names = names_of(stored)
    labels = json.loads(pl.read_parquet_metadata(files[0]).get("pandas", "{}"))
    index = [x for x, y in zip(names, stored, strict=True) if y in labels.get("index_columns", ())]
    count = scan.select(pl.len()).collect().item()
    step = 8 * BATCH_CELLS // max(1, len(names))  # long, since each slice decodes whole row groups

    def read(_: Collection[str]) -> Iterator[pl.DataFrame]:
        slices = (scan.slice(start, step).collect() for start in range(0, count, step))
        return source.numbered(
            names, (x for part in slices for x in part.iter_slices(step // 8 + 1))
        )

    return Table(names, read, index=index)


def _parquet_parts(folder: Path) -> list[Path]:
    """In order, with part 2 before part 10."""
    parts = [
        path
        for path in folder.rglob("*")
        if path.suffix in (".parquet", ".parq", ".pq")
        and path.is_file()
        and not any(name.startswith(("_", ".")) for name in path.relative_to(folder).parts)
    ]
    if not parts:
        raise ValueError(f"{folder} is a folder with no Parquet files; give the table's files.")
    return sorted(parts, key=lambda path: re.sub(r"\d+", lambda x: x[0].zfill(20), str(path)))


def open_json_lines(source: Source) -> Table:
    def blocks() -> Iterator[bytes]:
        with source.text() as stream:
            while block := next_block(stream):
                if "NaN" in block or "Infinity" in block:  # as Python writes them
                    block = _NOT_FINITE.sub(lambda found: found[1] or f'"{found[0]}"', block)
                yield from [block.encode()] if block.strip() else []

    keys: dict[str, set[pl.DataType]] = {}
    for block in blocks():
        try:
            found = pl.scan_ndjson(block, infer_schema_length=None).collect_schema()
        except pl.exceptions.PolarsError:
            _refuse_bad_line(source)
            raise
        for key, kind in found.items():
            keys.setdefault(key, set()).update({kind} - {pl.Null()})
        check_width(len(keys))
    names, schema = names_of(list(keys)), {key: _json_type(kinds) for key, kinds in keys.items()}
    texts = dict.fromkeys((key for key in schema if schema[key] == pl.String), pl.Float64)

    def frame(block: bytes) -> pl.DataFrame:
        cells = pl.read_ndjson(block, schema=schema)
        mixed = {x: kind for x, kind in texts.items() if cells[x].str.contains(r"\d\.\d{3}$").any()}
        typed = pl.read_ndjson(block, schema=mixed, ignore_errors=True) if mixed else ()
        return cells.with_columns(merged_numbers(cells[x.name], x) for x in typed)

    return Table(names, lambda _: source.numbered(names, map(frame, blocks())))


def _json_type(kinds: set[pl.DataType]) -> pl.DataType:
    if kinds == {pl.Int64(), pl.Float64()}:
        return pl.Float64()
    own = [kind for kind in kinds if kind.is_nested() or (kind.is_numeric() and len(kinds) == 1)]
    return own[0] if own else pl.String()


def _refuse_bad_line(source: Source) -> None:
    import msgspec

    with source.text() as stream:
        for number, line in enumerate(stream, 1):
            try:
                msgspec.json.decode(_NOT_FINITE.sub('""', line).strip() or "{}", type=dict)
            except msgspec.MsgspecError, RecursionError:
                raise ValueError(
                    f"Line {number} is not one JSON object: {short(line.strip())!r}. Correct it."
                ) from None


def open_arff(source: Source) -> Table:
    """Weka's format, dense or sparse. Rows are numbered by their lines; weights are passed over."""
    with source.text() as stream:
        text = stream.read()
    if _KEEL.search(text):
        raise ValueError("This is a KEEL file, which cannot be read; save it as CSV or ARFF.")
    lines = ((n, _arff_words(x)) for n, x in enumerate(text.split("\n"), 1) if not source.drops(n))
    attributes = []
    for number, words in lines:
        keyword = words[0].lower() if words else ""
        if keyword == "@data":
            break
        if keyword == "@attribute":
            if len(words) < 3 or words[2].lower() == "relational":
                raise ValueError(f"Line {number} of the ARFF file is not a plain attribute.")
            attributes.append(words[1:])
    check_width(len(attributes))
    zeros = [words[2] if words[1] == "{" and words[2:] else "0" for words in attributes]
    rows = {number: _arff_row(number, words, zeros) for number, words in lines if words}
    if not attributes or not rows:
        raise ValueError("The ARFF file is empty: it needs attributes, and rows under @data.")
    names, columns = names_of([_unquoted(words[0]) for words in attributes]), []
    for name, words, cells in zip(names, attributes, zip(*rows.values(), strict=True), strict=True):
        texts = pl.Series(name, [None if x == "?" else _unquoted(x) for x in cells], pl.String)
        if words[1].lower() in ("numeric", "real", "integer"):
            texts = merged_numbers(texts, texts.cast(pl.Float64, strict=False))
        columns.append(texts.cast(pl.Categorical) if words[1] == "{" else texts)
    frame = stripped(pl.DataFrame([*columns, pl.Series(ROW, list(rows))]))
    return Table(names, lambda _: iter([frame]))


def _arff_words(line: str) -> list[str]:
    words = _ARFF_WORD.findall(line)
    return words[:-1] if words and words[-1].startswith("%") else words


def _unquoted(word: str) -> str:
    if word[:1] not in ("'", '"'):
        return word
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), word[1:-1])


def _arff_row(number: int, words: list[str], zeros: list[str]) -> list[str]:
    if len(words) > 3 and words[-3] == "{":  # the row's weight
        words = words[:-3]
    if words[0] == "{" and words[-1] == "}" and len(words) % 2 == 0:
        given = dict(zip(words[1:-1:2], words[2:-1:2], strict=True))
        words = [given.pop(str(j), zero) for j, zero in enumerate(zeros)] + list(given)
    if len(words) != len(zeros):
        raise ValueError(
            f"Row {number} has {counted(len(words), 'value')}, but the ARFF file has "
            f"{counted(len(zeros), 'attribute')}. Pass {setting('drop_rows', number)} to go on "
            "without it, or correct it."
        )
    return words


def open_libsvm(source: Source) -> Table:
    """Features are named after their indices. One that a file never mentions is zero."""
    with source.text() as stream:
        lines = pl.Series("label", stream.read().split("\n")).str.replace("#.*", "")
    content = lines.str.strip_chars() != ""
    odd = content & ~lines.str.contains(_LIBSVM_LINE)
    if faults := [k + 1 for k in odd.arg_true() if not source.drops(k + 1)]:
        raise ValueError(
            f"Row {faults[0]} of the LIBSVM file is not a label and pairs such as 3:0.5. Pass "
            f"{setting('drop_rows', faults[0])} to go on without it, or correct it."
        )
    numbers = (content & ~odd).arg_true().cast(pl.Int64) + 1
    lines = lines.gather(numbers - 1)
    labels = lines.str.extract(r"^\s*([^\s:]+)(\s|$)")  # +1 stays +1
    if labels.str.contains(",").any():  # each set of labels is one class
        labels = labels.str.replace_all(",", "+").fill_null("no label").cast(pl.Categorical)
    queries = lines.str.extract(r"qid:(\d+)").alias("qid")
    ends = pl.DataFrame([*([queries] if queries.count() else []), labels, numbers.alias(ROW)])
    pairs = (
        lines.str.extract_all(r"\b\d+:\S+")
        .to_frame()
        .with_row_index()
        .explode("label")
        .drop_nulls()
    )
    indices, texts = pairs["label"].str.split_exact(":", 1).struct.unnest()
    rows, places = pairs["index"].to_numpy(), indices.cast(pl.Int64).to_numpy()
    values = texts.cast(pl.Float64).to_numpy()

    wanted = [int(x[8:]) for x in source.expected.names if re.fullmatch(r"feature_\d+", x)]
    first = int(min(places.min(initial=1), *wanted, 1))
    width = int(max(places.max(initial=1), *wanted, 1)) + 1 - first
    check_width(width + 1)
    names, step = [f"feature_{first + j}" for j in range(width)], BATCH_CELLS // width

    def read(_: Collection[str]) -> Iterator[pl.DataFrame]:
        for start in range(0, len(ends), step):
            own = slice(*np.searchsorted(rows, [start, start + step]))
            block = np.zeros((min(step, len(ends) - start), width))
            block[rows[own] - start, places[own] - first] = values[own]
            frame = pl.DataFrame(block, names, orient="row").hstack(ends[start : start + step])
            yield source.without_dropped(frame)

    return Table([*names, *ends.columns[:-1]], read, index=["qid"])
