"""Processor time and memory to compile and run very long programs, each in a process with 2 GB.

python -m benchmarks.long_programs [PROGRAM SIZE]
"""

from __future__ import annotations

import os
import resource
import subprocess
import sys
import time

import numpy as np

import rewrite_halide as hl

SIZES = {"sum": (2_500, 10_000), "chain": (500, 2_000), "funcs": (500, 2_000)}


def defined(program: str, size: int) -> hl.Func:
    x, pixels = hl.Var("x"), hl.Buffer(np.arange(size + 64, dtype=np.uint32))
    value = pixels[x]
    for step in range(1, size):
        value = value + pixels[x + step] if program == "sum" else (value ^ (value >> 3)) * 5 + step
        if program == "funcs":
            value = hl.lambda_func(x, value)[x]
    return hl.lambda_func(x, value)


def measure(program: str, size: int) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (2_000_000 << 10,) * 2)
    start = time.process_time()
    f = defined(program, size)
    found, seconds = f.realize([64]), time.process_time() - start
    np.testing.assert_array_equal(found, f.interpret([64]))
    print(f"{program} of {size}: {seconds:.1f} s, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB")


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(sys.argv[1], int(sys.argv[2]))
    else:
        cold = os.environ | {"REWRITE_HALIDE_CACHE": "off", "POCL_KERNEL_CACHE": "0", "PYOPENCL_NO_CACHE": "1"}
        for name, sizes in SIZES.items():
            for each in sizes:
                subprocess.run([sys.executable, "-m", __spec__.name, name, str(each)], env=cold, check=True)
