"""Calling compilers and simulators."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path


class Broken(Exception):
    """The export does not build or does not run."""


def find(name: str, purpose: str) -> str:
    if not (path := shutil.which(name)):
        raise FileNotFoundError(f"{name} was not found; install it to {purpose}.")
    return str(Path(path).absolute())


def host_compiler() -> list[str]:
    """The command in CC, whose path may hold spaces with or without quotes, or a usual compiler."""
    lexer = shlex.shlex(os.environ.get("CC", ""), posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.quotes = True, "", '"'
    lexer.escape = ""  # a backslash parts a path on Windows
    words = list(lexer) or [next(filter(shutil.which, ("cc", "gcc", "clang")), "cc")]
    count = next((n for n in range(len(words), 0, -1) if shutil.which(" ".join(words[:n]))), 1)
    return [find(" ".join(words[:count]), "run C, or name a compiler in CC"), *words[count:]]


def call(
    folder: str | Path, *command: str | Path, errors_too: bool = False, timeout: float | None = None
) -> str:
    """Run a command in the folder, and give its standard output."""
    tool = Path(command[0]).name
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
        )
    except subprocess.TimeoutExpired:
        raise Broken(f"{tool} was stopped, since it had not ended after {timeout:g} s.") from None
    if done.returncode:
        said = (done.stderr or done.stdout).strip().splitlines()[:12]
        raise Broken("\n".join([f"{tool} failed, with exit code {done.returncode}.", *said]))
    return done.stdout + done.stderr if errors_too else done.stdout
