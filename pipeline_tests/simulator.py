"""Lowered programs on Oclgrind, which reports races, divergent barriers and accesses out of bounds.

It takes the place of the OpenCL library, so it needs a process of its own, which runs this module.
"""

import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

needs_oclgrind = pytest.mark.skipif(not shutil.which("oclgrind"), reason="install the package oclgrind")


def under_oclgrind(*arguments, input=b""):
    """What Python writes to standard output, and Oclgrind's report."""
    command = ["oclgrind", "--data-races", "--max-errors", "3", "--num-threads", "1"]
    root = Path(__file__).parent.parent
    command += [sys.executable, *arguments]
    done = subprocess.run(command, input=input, capture_output=True, cwd=root, env=os.environ | {"PYOPENCL_CTX": ""})
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout, done.stderr.decode()


def simulate(jobs):
    """A job is a program, its buffers and its params. Gives the buffers of each after its run, and the report."""
    results, report = under_oclgrind("-m", __name__, input=pickle.dumps(jobs))
    return pickle.loads(results), report


if __name__ == "__main__":
    from rewrite_halide import backend

    jobs, device = pickle.load(sys.stdin.buffer), backend.choose_device("oclgrind")
    for program, buffers, params in jobs:
        backend.build(program, device).run(buffers, params)
    pickle.dump([buffers for _, buffers, _ in jobs], sys.stdout.buffer)
