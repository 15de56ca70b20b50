"""A Func whose aligned region has a constant extent in each tile reads no more than those tiles."""

import numpy as np

import rewrite_halide as hl


def test_rounding_up_aligned_bounds_reads_nothing_more():
    x, y, yo, yi = (hl.Var(name) for name in ("x", "y", "yo", "yi"))
    rows = np.arange(48 * 8, dtype=np.int32).reshape(48, 8)
    pixels, even, ends, result = hl.Buffer(rows), hl.Func("even"), hl.Func("ends"), hl.Func("result")
    even[x, y] = pixels[x, 2 * y]
    ends[x, y] = even[x, y / 8 * 8] + even[x, y / 8 * 8 + 7]
    result[x, y] = ends[x, y / 2]
    result.bound(y, 0, result.output_buffer().height() / 16 * 16).split(y, yo, yi, 16)
    ends.compute_at(result, yo).align_bounds(y, 8).split(y, yo, yi, 8, hl.TailStrategy.RoundUp)
    even.compute_at(ends, yo)
    output = np.zeros_like(rows)
    result.realize(hl.Buffer(output))
    assert np.array_equal(output, np.repeat(rows[::16] + rows[14::16], 16, axis=0))
