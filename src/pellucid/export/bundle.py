"""An export: its files, what it costs, and the check file that lets `verify` test it."""

import os
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from pellucid.export.integer.reference import IntegerNetwork
from pellucid.export.names import export_name, quoted
from pellucid.network import file
from pellucid.network.layers import Array, require
from pellucid.network.model import Model
from pellucid.network.record import Record

type Target = Literal["c", "c-int", "verilog", "onnx"]

# Both kinds of C write NAME.c, so one takes the other's place.
_ENDINGS = {"c": "c", "c-int": "c", "verilog": "v", "onnx": "onnx"}
_VERSION = 2  # of check files, and of the functions that `verify` expects an export to have
_STARTS = (  # of every exported file
    b"/* Written by Pellucid from",
    b"// Written by Pellucid from",
    b"# Written by Pellucid from",
    b'{"maker":"Pellucid"',
    b"\x08\x08\x12\x08Pellucid",  # ONNX: the format's version, then the producer's name
)


class Check(msgspec.Struct, frozen=True, tag_field="maker", tag="Pellucid"):
    """What an export must agree with, and synthetic rows of `Model.values` to try it on."""

    target: Target
    name: str
    model: Model
    vectors: Array
    integers: IntegerNetwork | None = None
    cycles: int = 0  # that Verilog takes for a row
    sources: str = ""  # the sub-folder that holds the code
    version: int = _VERSION

    def __post_init__(self) -> None:
        require(self.name == export_name(self.name), "the export's name is not an identifier")
        require(self.vectors.shape[1:] == (len(self.model.columns),), "vectors must fit the model")
        require(len(self.vectors), "there are no vectors")
        require(self.sources in ("", "src"), "the sources are in an unknown place")
        whole = self.target in ("c-int", "verilog")
        require(whole == (self.integers is not None), "the integer network does not fit the target")

    @property
    def export_id(self) -> str:
        """The model's hash, unless the export rounds its numbers and so has one of its own."""
        return self.integers.id if self.integers else self.model.hash

    @property
    def main_file(self) -> str:
        return f"{self.name}.{_ENDINGS[self.target]}"

    def encoded(self) -> bytes:
        """Exports are passed around, so the fit record stays behind."""
        return file.encode(replace(self, model=replace(self.model, record=Record())))


@dataclass(frozen=True, eq=False)
class Export:
    """Generated files, not yet written. Each `to_` function gives one.

    Attributes
    ----------
    check : Check
        What `verify` compares the files with. `check.export_id` names this form of the model.
    files : mapping of str to str or bytes
    figures : mapping of str to float
        What it costs, and how well it agrees with the model.
    summary : list of str
        The figures in words.
    notices : list of str
        What its caller must take care of.

    Examples
    --------
    >>> made = pellucid.export.to_c(pellucid.load("pump.json"), "pump")
    >>> list(made.files)
    ['pump.h', 'pump.c']
    """

    check: Check
    files: Mapping[str, str | bytes]
    figures: Mapping[str, float]
    summary: list[str]
    notices: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"<Export to {self.check.target}: {', '.join(self.files)}>"

    def write(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write the files and the check file. Only an earlier export's files are replaced.

        Parameters
        ----------
        folder : str or path
            It is made if need be.

        Examples
        --------
        >>> made = pellucid.export.to_c(pellucid.load("pump.json"), "pump")
        >>> len(made.write("firmware"))
        3
        """
        folder = Path(folder)
        contents = {**self.files, f"{self.check.main_file}.check.json": self.check.encoded()}
        if folder.exists() and not folder.is_dir():
            raise NotADirectoryError(f"{folder} is a file; give a folder for the export.")
        for path in (folder / name for name in contents):
            if path.exists() and not _is_exported(path):
                raise FileExistsError(
                    f"{path} was not written by Pellucid; move it, or choose another name."
                )
        made = [parent for parent in (folder, *folder.parents) if not parent.exists()]
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".pellucid-", dir=folder) as drafts:
                paths = {Path(drafts, Path(name).name): folder / name for name in contents}
                for draft, content in zip(paths, contents.values(), strict=True):
                    draft.write_bytes(content.encode() if isinstance(content, str) else content)
                for path in paths.values():
                    path.parent.mkdir(parents=True, exist_ok=True)
                return [draft.replace(path) for draft, path in paths.items()]
        except BaseException:
            if made:
                shutil.rmtree(made[-1], ignore_errors=True)
            raise


def _is_exported(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        start = stream.read(40)
    return start.startswith(_STARTS)


def read_checks(folder: str | os.PathLike[str]) -> list[Check]:
    """The check of each export in the folder."""
    paths = sorted(Path(folder).glob("*.check.json"))
    if not paths:
        raise ValueError(f"{folder} holds no export; give the folder that `pellucid export` wrote.")
    return [_read_check(path) for path in paths]


class _Stamp(msgspec.Struct):
    maker: Literal["Pellucid"]
    version: int = 1


def _read_check(path: Path) -> Check:
    text = path.read_bytes()
    try:
        version = file.decode(text, _Stamp).version
        if version == _VERSION:
            return file.decode(text, Check)
    except (msgspec.MsgspecError, ValueError) as error:
        raise ValueError(f"{path} is damaged ({error}); export again.") from None
    raise ValueError(
        f"{path} was written by {'an earlier' if version < _VERSION else 'a newer'} Pellucid. Its "
        "code still works, but to verify it you must export the model again."
    )


def shift_notices(model: Model, header: str) -> list[str]:
    return [
        f"A float cannot resolve the column {quoted(c.name)}: pass (raw - OFFSET) * SCALE, with "
        f"the constants in {header}, and not the raw value."
        for c in model.columns
        if c.shifted
    ]
