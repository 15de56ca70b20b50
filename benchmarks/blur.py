"""A 3x3 blur with clamped edges: one script under Halide and under rewrite_halide, and a plain OpenCL kernel.

python -m benchmarks.blur
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import halide
import numpy as np
import pyopencl as cl

import rewrite_halide
from rewrite_halide.backend import Device, choose_device

from .timing import print_table, time_in_turns

WIDTH, HEIGHT = 4096, 2048

PIXEL_KERNEL = """
#define CLAMP(v, size) ((v) < 0 ? 0 : (v) < (size) ? (v) : (size) - 1)
#define AT(x, y) in[CLAMP(y, height) * width + CLAMP(x, width)]
#define THIRD(a, b, c) ((ushort)(a + b + c) / 3)
#define ROW(y) THIRD(AT(x - 1, y), AT(x, y), AT(x + 1, y))
__kernel void blur(__global const ushort *restrict in, __global ushort *restrict out, int width, int height) {
    const int x = get_global_id(0), y = get_global_id(1);
    out[y * width + x] = THIRD(ROW(y - 1), ROW(y), ROW(y + 1));
}
"""


def blur(hl: Any, pixels: np.ndarray) -> Any:
    x, y, yo, yi = hl.Var("x"), hl.Var("y"), hl.Var("yo"), hl.Var("yi")
    edge = hl.BoundaryConditions.repeat_edge(hl.Buffer(pixels))
    a, b = hl.Func("a"), hl.Func("b")
    a[x, y] = (edge[x - 1, y] + edge[x, y] + edge[x + 1, y]) / 3
    b[x, y] = (a[x, y - 1] + a[x, y] + a[x, y + 1]) / 3
    b.split(y, yo, yi, 32).parallel(yo).vectorize(x, 32)
    return b


def pixel_kernel(device: Device, pixels: np.ndarray, out: np.ndarray) -> Callable[[], None]:
    """A bare launch, with a work-item for each pixel, on buffers that are made once."""
    context = cl.Context([device.handle])
    queue, kernel = cl.CommandQueue(context), cl.Program(context, PIXEL_KERNEL).build().blur
    source, target = (cl.Buffer(context, cl.mem_flags.USE_HOST_PTR, hostbuf=array) for array in (pixels, out))
    height, width = pixels.shape

    def launch() -> None:
        kernel(queue, (width, height), None, source, target, np.int32(width), np.int32(height)).wait()

    launch()
    cl.enqueue_copy(queue, out, target)
    return launch


def compare(device: Device, width: int, height: int, calls: int) -> None:
    pixels = np.random.default_rng(0).integers(0, 1 << 16, (height, width), np.uint16)
    outputs = [np.zeros_like(pixels) for _ in range(4)]
    ours = blur(rewrite_halide, pixels)
    rivals = {
        "rewrite_halide": partial(ours.realize, rewrite_halide.Buffer(outputs[0])),
        "Halide 21": partial(blur(halide, pixels).realize, halide.Buffer(outputs[1])),
        "without partitioning": partial(ours.realize, rewrite_halide.Buffer(outputs[2]), without="likely"),
        "a work-item a pixel": pixel_kernel(device, pixels, outputs[3]),
    }
    for (name, run), output in zip(rivals.items(), outputs, strict=True):
        run()
        np.testing.assert_array_equal(output, outputs[0], f"{name} differs from rewrite_halide")
    rivals["copy"] = partial(np.copyto, outputs[3], pixels)
    print(f"\n{width}x{height} uint16, on {device}")
    print_table(time_in_turns(rivals, calls=calls, rest=0.01), "rewrite_halide")


if __name__ == "__main__":
    compare(choose_device(), WIDTH, HEIGHT, calls=3)
