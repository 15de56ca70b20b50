"""What a repeated `realize` costs at 64x64, against a bare pyopencl launch on buffers that are made once.

python -m benchmarks.launch
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
import pyopencl as cl

import rewrite_halide as hl
from rewrite_halide.backend import choose_device

from .pipelines import blur_u16
from .timing import time_in_turns

SIDE = 64
KERNEL = """
__kernel void add_one(__global const ushort *restrict in, __global ushort *restrict out) {
    const size_t i = get_global_id(1) * get_global_size(0) + get_global_id(0);
    out[i] = in[i] + 1;
}
"""


def bare_launch() -> Callable[[], None]:
    context = cl.Context([choose_device().handle])
    queue, kernel = cl.CommandQueue(context), cl.Program(context, KERNEL).build().add_one
    arrays = (np.zeros((SIDE, SIDE), np.uint16) for _ in range(2))
    buffers = [cl.Buffer(context, cl.mem_flags.USE_HOST_PTR, hostbuf=array) for array in arrays]
    return lambda: kernel(queue, (SIDE, SIDE), None, *buffers).wait()


def main() -> None:
    rivals: dict[str, Callable[[], object]] = {"a bare launch": bare_launch()}
    for title, by_hand in (("a hand schedule", True), ("no schedule", False)):
        blur, output = blur_u16.build(hl, SIDE, SIDE, by_hand)
        rivals[f"{title}, into a Buffer"] = partial(blur.realize, hl.Buffer(output))
        rivals[f"{title}, to sizes"] = partial(blur.realize, [SIDE, SIDE])
    seconds = time_in_turns(rivals, rounds=1000, calls=3)
    for name, taken in seconds.items():
        print(f"{name:32} {taken * 1e6:6.1f} us  {taken / seconds['a bare launch']:.2f}x")


if __name__ == "__main__":
    main()
