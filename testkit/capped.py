"""Runs a function in a process with a cap on memory and CPU time, to test a limit at its real size."""

import resource
import runpy
import subprocess
import sys
from pathlib import Path

_MEMORY_BYTES = 1500 << 20
_CPU_SECONDS = 90


def run_capped(function):
    """`function` stands at the top level of its file, and takes no arguments."""
    command = [sys.executable, "-m", __name__, function.__code__.co_filename, function.__name__]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-2000:]


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (_CPU_SECONDS,) * 2)
    runpy.run_path(sys.argv[1])[sys.argv[2]]()
