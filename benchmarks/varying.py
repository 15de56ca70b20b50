"""What varying attributes, hoisting and stepped addresses do to operation counts and to time.

python -m benchmarks.varying
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import rewrite_halide as hl
from rewrite_halide import backend
from rewrite_halide.ir import build
from rewrite_halide.ir import nodes as ir
from rewrite_halide.ir.buffers import HostBuffer
from rewrite_halide.ir.contents import statements
from rewrite_halide.ir.definitions import BufferArgument, Program
from rewrite_halide.ir.parser import parse_stmt
from rewrite_halide.ir.traversal import fold
from rewrite_halide.ir.types import F32, I64

from .blur import blur
from .timing import print_table, time_in_turns

sys.path.append(str(Path(__file__).parent.parent / "examples"))
from affine_warp import affine_warp
from colour_gradient import colour_gradient
from perspective_warp import perspective_warp

WIDTH, HEIGHT = 2048, 1024
SHADER_VARIANTS = {"attributes": (), "hoisting only": ("pixel_order",), "neither": ("order",)}
LOOP_VARIANTS = {"hoisting": (), "no hoisting": ("order",)}

# Each output sums some elements that lie on a slanted line.
RECOMPUTED = """
parallel (y, 0, out.extent.1) { for (x, 0, out.extent.0) {
    out[x + y*out.stride.1] = %s
} }
"""
STEPPED = """
parallel (y, 0, out.extent.1) {
    allocate at[int64 * 2]
    at[0] = i64(y*in.stride.1); at[1] = i64(y*out.stride.1)
    for (x, 0, out.extent.0) {
        out[at[1]] = %s
        at[0] = at[0] + i64(step); at[1] = at[1] + 1
    }
}
"""


def operations(f: hl.Func, **keywords: object) -> int:
    """The operators and loads that are written out in the longest innermost loop."""

    def count(node: ir.Node, below: list[int]) -> int:
        return sum(below) + isinstance(node, ir.Op | ir.Load)

    def loops(root: ir.Stmt) -> list[ir.For]:
        return [stmt for stmt in statements(root) if isinstance(stmt, ir.For)]

    kernels = [loop for loop in loops(f.lower(**keywords).statement) if loop.kind is not ir.ForKind.SERIAL]
    return max(fold(loop.body, count) for kernel in kernels for loop in loops(kernel) if not loops(loop.body))


def vignette(pixels: np.ndarray) -> hl.Func:
    """An ordinary loop nest, with work that is the same along a row, and work that is the same everywhere."""
    x, y, spread = hl.Var("x"), hl.Var("y"), hl.Param(hl.Float(32), "spread", 2.0)
    f = hl.Func("vignette")
    f[x, y] = hl.Buffer(pixels)[x, y] * hl.exp(-hl.pow(y / hl.exp(spread * 3), 2.5)) + hl.log(spread) * x
    return f.parallel(y).vectorize(x, 16)


def compare(title: str, f: hl.Func, sizes: list[int], variants: dict[str, tuple[str, ...]], fast_math: bool) -> None:
    expected, rivals = np.asarray(f.interpret(sizes)), {}
    for name, without in variants.items():
        output = hl.Buffer(f.type(), sizes)
        run = partial(f.realize, output, fast_math=fast_math, without=without)
        run()
        np.testing.assert_allclose(np.asarray(output), expected, atol=1 if f.type().is_float() else 0)
        rivals[f"{name} ({operations(f, fast_math=fast_math, without=without)} operations)"] = run
    print(f"\n{title}, {sizes[0]}x{sizes[1]}")
    print_table(time_in_turns(rivals, rest=0.01), next(iter(rivals)))


def compare_stepping(step: int) -> None:
    """The compiler does not step addresses, so both loops are written here in the IR."""
    pixels = np.random.default_rng(0).random((HEIGHT, WIDTH * step + 2), np.float32)
    taps = {
        "recomputed": RECOMPUTED % " + ".join(f"in[x*step + y*in.stride.1 + {tap}]" for tap in range(3)),
        "stepped": STEPPED % " + ".join(f"in[at[0] + {tap}]" for tap in range(3)),
    }
    source, target = (BufferArgument(name, F32, 2) for name in ("in", "out"))
    rivals: dict[str, Callable[[], object]] = {}
    for name, text in taps.items():
        body, output = parse_stmt(text, {"in": F32, "out": F32, "at": I64}), np.zeros((HEIGHT, WIDTH), np.float32)
        program = Program(name, (source,), (target,), (build.variable("step"),), body)
        buffers = {"in": HostBuffer(pixels.T, (0, 0)), "out": HostBuffer(output.T, (0, 0))}
        rivals[name] = partial(backend.build(program, backend.choose_device()).run, buffers, {"step": step})
        rivals[name]()
        np.testing.assert_array_equal(output, sum(pixels[:, tap : tap + WIDTH * step : step] for tap in range(3)))
    print(f"\naddresses that advance by a Param of {step}, {WIDTH}x{HEIGHT}")
    print_table(time_in_turns(rivals, calls=3, rest=0.01), "stepped")


if __name__ == "__main__":
    picture, size = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH), np.uint8), [WIDTH, HEIGHT]
    print(f"on {backend.choose_device()}")
    compare("affine warp", affine_warp(picture), size, SHADER_VARIANTS, fast_math=True)
    compare("perspective warp", perspective_warp(picture), size, SHADER_VARIANTS, fast_math=True)
    compare("colour gradient", colour_gradient(*size), [*size, 3], SHADER_VARIANTS, fast_math=False)
    compare("vignette", vignette(picture), size, LOOP_VARIANTS, fast_math=False)
    compare("blur", blur(hl, picture.astype(np.uint16)), size, LOOP_VARIANTS, fast_math=False)
    compare_stepping(1)
    compare_stepping(3)
