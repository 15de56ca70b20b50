"""The conditions of a new process's first `realize`."""

from __future__ import annotations

import compileall
from pathlib import Path

# Halide's floats follow the rules of fast math unless it is told otherwise.
REALIZE_KEYWORDS = {"halide": {}, "rewrite_halide": {"fast_math": True}}


def caches_in(folder: str) -> dict[str, str]:
    """The environment that puts our cache, pyopencl's and PoCL's in the folder."""
    variables = ("REWRITE_HALIDE_CACHE", "POCL_CACHE_DIR", "XDG_CACHE_HOME")
    return {variable: f"{folder}/{variable}" for variable in variables}


def compile_bytecode() -> None:
    """An installed package has its bytecode, whatever the state of the caches."""
    compileall.compile_dir(Path(__file__).parent.parent / "rewrite_halide", quiet=1)
