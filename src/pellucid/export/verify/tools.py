"""Calling compilers and simulators."""

import shutil
import subprocess
from pathlib import Path


class Broken(Exception):
    """The export does not build or does not run."""


def find(name: str, purpose: str) -> str:
    if not (path := shutil.which(name)):
        raise FileNotFoundError(f"{name} was not found; install it to {purpose}.")
    return str(Path(path).absolute())


def call(folder: str | Path, *command: str | Path) -> str:
    """Run a command in the folder, and give its standard output."""
    done = subprocess.run(
        command,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        said = (done.stderr or done.stdout).strip().splitlines()[:12]
        ending = f"{Path(command[0]).name} failed, with exit code {done.returncode}."
        raise Broken("\n".join([ending, *said]))
    return done.stdout
