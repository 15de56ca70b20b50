"""Run time against the width of a window, for an int32 sum and a maximum of 1920x1080 uint8 pixels."""

from __future__ import annotations

import argparse
import sys
from functools import partial

import numpy as np
from scipy import ndimage

import rewrite_halide as hl

from ..arrays import blank, dark_noise
from ..tables import print_markdown
from ..timing import time_in_turns
from .parts import FULL_HD

AXES = {"across": (0,), "down": (1,), "square": (0, 1)}
WIDTHS = (9, 31, 101, 301, 1001)
_LONGEST = 0.25  # seconds, after which wider windows are left out


def window(operator: str, axes: tuple[int, ...], width: int, pixels: np.ndarray) -> hl.Func:
    x, y, r = hl.Var("x"), hl.Var("y"), hl.RDom([(-(width // 2), width)] * len(axes), "r")
    point, f = [x + 0, y + 0], hl.Func(operator)
    for index, axis in enumerate(axes):
        point[axis] += r[index]
    value = hl.BoundaryConditions.repeat_edge(hl.Buffer(pixels))[point]
    f[x, y] = hl.sum(hl.i32(value)) if operator == "sum" else hl.maximum(value)
    return f


def expected(operator: str, axes: tuple[int, ...], width: int, pixels: np.ndarray) -> np.ndarray:
    for axis in axes:
        if operator == "sum":
            means = ndimage.uniform_filter1d(pixels, width, 1 - axis, np.float64, "nearest")
            pixels = np.rint(means * width).astype(np.int32)
        else:
            pixels = ndimage.maximum_filter1d(pixels, width, 1 - axis, mode="nearest")
    return pixels


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.formulas.widths", description=__doc__)
    parser.add_argument("--widths", nargs="+", type=int, default=WIDTHS, metavar="N")
    widths = sorted(parser.parse_args().widths)
    pixels, rows = dark_noise(200, FULL_HD.height, FULL_HD.width), []
    for operator in ("sum", "maximum"):
        for shape, axes in AXES.items():
            print(f"measuring {operator}, {shape}", file=sys.stderr)
            times: list[float] = []
            for width in widths:
                right = expected(operator, axes, width, pixels)
                output = blank(right.dtype.type, *right.shape)
                run = partial(window(operator, axes, width, pixels).realize, hl.Buffer(output))
                times += time_in_turns({operator: run}, rounds=7).values()
                if not np.array_equal(output, right):
                    sys.exit(f"the {operator} of {width} {shape} differs from SciPy's")
                if times[-1] > _LONGEST:
                    break
            cells = [f"{seconds * 1e3:.2f}" for seconds in times] + [""] * (len(widths) - len(times))
            rows.append([f"{operator}, {shape}", *cells])
    print_markdown(["Run time, ms", *map(str, widths)], rows)
    return 0


if __name__ == "__main__":
    sys.exit(main())
