"""Scripts that run in a process of their own, as a user's do."""

import os
import subprocess
import sys
import textwrap

import pytest

from rewrite_halide.backend import choose_device

PRELUDE = """
import numpy as np
import rewrite_halide as hl

x = hl.Var("x")

def ramp(step):
    f = hl.Func("ramp")
    f[x] = x * step
    return f.parallel(x)

def values(f, size=4, **keywords):
    return np.asarray(f.realize([size], **keywords)).tolist()
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


def require_pocl():
    if not choose_device().is_pocl_on_cpu:
        pytest.skip("the device is not PoCL's CPU")


def command_for(script, before=""):
    return [sys.executable, "-c", "\n".join([textwrap.dedent(before), PRELUDE, textwrap.dedent(script)])]


def environment_with(variables):
    """None unsets a variable. pyopencl has set PYOPENCL_HOME in the process of the tests."""
    merged = os.environ | {"PYOPENCL_HOME": None} | variables
    return {name: str(value) for name, value in merged.items() if value is not None}


def run_script(script, before="", launcher=(), **variables):
    """What it prints. It must succeed, and write nothing to standard error."""
    command, environment = [*launcher, *command_for(script, before)], environment_with(variables)
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=180)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout.strip()
