"""No program makes a kernel touch memory outside its buffers."""

import ctypes
import mmap
import re

import numpy as np
import pytest

import rewrite_halide as hl
from pipeline_tests.hostile import HOSTILE, SIZE, TOP, data, param, table
from pipeline_tests.simulator import needs_oclgrind, under_oclgrind

x, y, outer, inner = hl.vars("x y outer inner")


@needs_oclgrind
def test_hostile_programs_stay_inside_on_a_simulated_gpu():
    output, report = under_oclgrind("-m", "pipeline_tests.hostile")
    lines = output.decode().splitlines()
    assert report == "" and len(lines) == len(HOSTILE)
    refused = [line for line in lines if "is refused" in line]
    assert len(refused) == 6 and all(re.search("overflow int|too small|no bounds", line) for line in refused)


def test_data_that_does_not_overflow_is_right_beside_data_that_does():
    values = np.asarray(data()).astype(np.int64)
    found, fits = np.asarray(HOSTILE["a square"]()()), values**2 <= TOP
    assert (found[fits] == 100 + np.minimum(values[fits] ** 2, 9)).all()
    assert ((found >= 100) & (found <= 109)).all()


def is_confined(index, **keywords):
    f = hl.Func("f")
    f[x] = table(2000)[index]
    return "host.zero" in repr(f.compute_root().lower(**keywords).statement)


def test_only_a_coordinate_in_doubt_pays_for_a_clamp():
    byte, word = hl.i32(data(np.uint8)[x]), data()[x]
    assert not any(map(is_confined, [2 * x + 1, byte * 4 + x, hl.clamp(word, 0, 9), (x + 1) % param(7)]))
    assert is_confined(hl.clamp(word + 1, 0, 9))
    assert not is_confined(hl.i32(x * 0.3)) and is_confined(hl.i32(x * 0.3), fast_math=True)


def fenced(shape, at_end):
    """An array of int32 that touches a page which may not be read or written."""
    size, page = 4 * int(np.prod(shape)), mmap.PAGESIZE
    room = -(-size // page) * page
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
    for start in 0, page + room:
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + start), page, 0) == 0
    return memory[page + (room - size) * at_end :][:size].view(np.int32).reshape(shape)


READS = {
    "dense": lambda image, u, v: image[u, v] + image[u + 2, v + 1],
    "strided": lambda image, u, v: image[2 * (u - image.dim(0).min()) + image.dim(0).min(), v],
    "halved": lambda image, u, v: image[(u - image.dim(0).min()) / 2 + image.dim(0).min(), v],
    "edges": lambda image, u, v: hl.BoundaryConditions.repeat_edge(image)[u - 3, v + 2],
    "mirrored": lambda image, u, v: hl.BoundaryConditions.mirror_image(image)[u + 3, v - 2],
}
WIDTHS = {"dense": SIZE + 5, "strided": 2 * SIZE + 5, "halved": SIZE // 2 + 2}


@pytest.mark.parametrize("read", READS)
def test_far_mins_and_odd_strides_at_the_edge_of_a_page(read):
    image, f, g = hl.ImageParam(hl.Int(32), 2, "image"), hl.Func("f"), hl.Func("g")
    g[x, y] = READS[read](image, x, y)
    f[x, y] = g[x, y] * 3
    f.split(y, outer, inner, 2, hl.TailStrategy.GuardWithIf).parallel(outer).vectorize(x, 8)
    g.compute_at(f, outer).vectorize(x, 4, hl.TailStrategy.GuardWithIf)
    for mins, rows, at_end in ([TOP - 99, -TOP + 99], 1, True), ([-TOP + 99, TOP - 99], -1, False):
        pixels, result = fenced((6, WIDTHS.get(read, 11)), at_end)[::rows], fenced((5, SIZE + 3), at_end)[::rows]
        pixels[...] = np.random.default_rng(0).integers(0, 999, pixels.shape)
        image.set(hl.Buffer(pixels).translated(mins))
        expected = hl.Buffer(hl.Int(32), [SIZE + 3, 5]).translated(mins)
        f.interpret(expected)
        f.realize(hl.Buffer(result).translated(mins))
        np.testing.assert_array_equal(result, expected)
