"""The compilers and simulators that the tests of exports call."""

import os
import shutil
import subprocess

import pytest

STRICT = ["-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror"]


def need(*tools):
    for tool in tools:
        if not shutil.which(tool):
            give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            give_up(f"{tool} is not installed")


def shell(*command, cwd=None):
    """Everything that a command prints. It must succeed."""
    need(str(command[0]))
    done = subprocess.run(
        command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr
