"""Checkpoints: a record of where each training run of a fit has got to.

A fit is a fixed sequence of runs. A resumed fit goes through the same sequence, and each run takes
up its entry, so that finished runs cost nothing and the result is that of an unbroken fit.
One checkpoint may span several fits in a row.
"""

import hashlib
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import msgspec
import numpy as np

from pellucid.files import replacing
from pellucid.network.layers import Array

_MAGIC = b"pellucid-checkpoint 1\n"  # then the SHA-256 of the rest, which is MessagePack
_SAVE_SECONDS = 60

type Run = tuple[Array, Array, Array, str]  # state, best values, history, why it ended


class _Content(msgspec.Struct):
    fits: list[tuple[str, dict[str, str]]]  # each one's data and settings
    runs: dict[str, tuple[bytes, bytes, bytes, str]]


class Checkpoint:
    """Without a `path` it records nothing."""

    def __init__(self, path: str | os.PathLike[str] | None = None, resume: bool = False) -> None:
        self.path = None if path is None else Path(path)
        self.runs: dict[str, Run] = {}
        self.n_fits = 0  # begun by this process
        self._fits: list[tuple[str, dict[str, str]]] = []
        self._owned = resume
        self._saved, self._lock = time.monotonic(), threading.Lock()
        if resume:
            self._read()
        elif self.path and self.path.exists() and not _is_checkpoint(self.path):
            raise ValueError(f"{path} exists and is not a checkpoint; choose another name.")
        elif self.path and not self.path.parent.is_dir():
            raise ValueError(f"The folder {self.path.parent} does not exist; create it first.")

    @staticmethod
    def current() -> Checkpoint:
        """The checkpoint whose `keeping` block this thread is in, or else a blank one."""
        return _kept.get(None) or Checkpoint()

    def begin(self, data: str, settings: dict[str, str]) -> None:
        """Say what is fitted next, and refuse a checkpoint that comes from anything else."""
        if self.n_fits == len(self._fits):
            self._fits.append((data, settings))
        old_data, old = self._fits[self.n_fits]
        self.n_fits += 1
        remedy = "Resume with those, or delete it and start afresh."
        if changed := [name for name in old | settings if old.get(name) != settings.get(name)]:
            name = changed[0]
            raise ValueError(
                f"The checkpoint {self.path} comes from other settings: {name} was "
                f"{old.get(name)}, and is now {settings.get(name)}. {remedy}"
            )
        if old_data != data:
            raise ValueError(f"The checkpoint {self.path} comes from other data. {remedy}")

    def note(self, key: str, run: Run) -> None:
        self.runs[key] = run
        if time.monotonic() > self._saved + _SAVE_SECONDS:
            self._write()

    @contextmanager
    def keeping(self) -> Iterator[None]:
        """Save if the block is interrupted, and delete the checkpoint once it completes."""
        token = _kept.set(self)
        try:
            yield
        except KeyboardInterrupt:
            self._write()
            raise
        finally:
            _kept.reset(token)
        if self.path and self._owned:
            self.path.unlink(missing_ok=True)

    def _write(self) -> None:
        if not (self.path and self.runs):
            return
        with self._lock:
            self._saved, self._owned = time.monotonic(), True
            runs = {
                key: (state.tobytes(), best.tobytes(), history.tobytes(), reason)
                for key, (state, best, history, reason) in self.runs.copy().items()
            }
            body = msgspec.msgpack.encode(_Content(self._fits, runs))
            with replacing(self.path) as stream:
                stream.writelines([_MAGIC, hashlib.sha256(body).digest(), body])

    def _read(self) -> None:
        if self.path is None:
            raise ValueError("resume=True needs the path of a checkpoint.")
        remedy = "Start afresh without resuming."
        if not self.path.is_file():
            raise ValueError(f"There is no checkpoint at {self.path}. {remedy}")
        try:
            whole = self.path.read_bytes()[len(_MAGIC) :] if _is_checkpoint(self.path) else b""
            if hashlib.sha256(whole[32:]).digest() != whole[:32]:
                raise ValueError
            content = msgspec.msgpack.decode(whole[32:], type=_Content)
            for key, (state, best, history, reason) in content.runs.items():
                values = np.frombuffer(best, np.float32)
                rows = np.frombuffer(state, np.float32).reshape(-1, len(values))
                self.runs[key] = rows, values, np.frombuffer(history).reshape(-1, 4), reason
        except ValueError, msgspec.MsgspecError:
            raise ValueError(f"{self.path} is damaged or is not a checkpoint. {remedy}") from None
        self._fits = content.fits


_kept: ContextVar[Checkpoint] = ContextVar("checkpoint")


def _is_checkpoint(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return stream.read(len(_MAGIC)) == _MAGIC
