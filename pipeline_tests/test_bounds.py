"""How much of an input a coordinate needs, and the errors when there is too little, or no limit."""

import numpy as np
import pytest

import rewrite_halide as hl
from property_tests.lowered_statements import Interpreted

SIZE = 8


def reading(coordinate, low, high):
    """A Func that reads, at the coordinate, an input that covers [low, high]."""
    x, p, r = hl.Var("x"), hl.Param(hl.Int(32), "p"), hl.RDom([(0, 20)], "r")
    p.set(3)
    names = {"hl": hl, "x": x, "p": p, "r": r}
    for name in ("uint8", "int8", "uint16", "int32", "uint32", "uint64", "float32"):
        names[name] = hl.Buffer((np.arange(SIZE) * 37 - 100).astype(name))[x]
    stored, table, out = (
        hl.Func("stored"),
        hl.Buffer(np.arange(low, high + 1, dtype=np.int32), "table"),
        hl.Func("out"),
    )
    stored[x] = hl.clamp(names["int32"], 2, 5)
    table.set_min([low])
    index, *conditions = np.atleast_1d(np.array(eval(coordinate, names | {"stored": stored.compute_root()[x]}), object))
    for condition in conditions:
        r.where(condition)
    out[x] = 0
    out[x] += table[index] + (r.x if conditions else 0)
    return out.compute_root()


NEEDS = {
    "x - 1": (-1, 6),
    "p - 2 * x": (-11, 3),
    "x * p": (0, 21),
    "(x - 4) / p": (-2, 1),
    "x % p": (0, 2),
    "x >> 1": (0, 3),
    "2 * x - x": (0, 7),
    "x / 2 * 2 + x % 2": (0, 7),
    "x / 2 + x % 2 * 2": (0, 5),
    "hl.i32(hl.abs(x - 5))": (0, 5),
    "hl.select(p > 0, x, x + 100)": (0, 7),
    "hl.select(x < 8, x, x + 100)": (0, 7),
    "hl.select(x < 7, x, x + 100)": (0, 107),
    "hl.i32(hl.u8(x + 200))": (200, 207),
    "hl.i32(hl.u8(x + 250))": (0, 255),
    "hl.i32(hl.u8(x) - 1)": (0, 255),
    "hl.i32(hl.i8(x * 20))": (-128, 127),
    "hl.i32(hl.floor(x * 0.75 - 1))": (-1, 4),
    "hl.i32(uint8)": (0, 255),
    "hl.i32(int8) / 16 + x": (-8, 14),
    "hl.i32(uint16 >> 12)": (0, 15),
    "int32 & 7": (0, 7),
    "hl.clamp(int32, -p, p)": (-3, 3),
    "hl.clamp(hl.i32(uint16) * (p * 10000), 0, 9)": (0, 9),
    "hl.i32(hl.min(uint32, hl.u32(9)))": (0, 9),
    "hl.i32(hl.min(uint64, hl.u64(9)))": (0, 9),
    "hl.i32(hl.clamp(float32, 0.0, 1.0) * 9)": (0, 9),
    "stored": (2, 5),
    "[r.x, r.x < p]": (0, 2),
    "[r.x, 2 * r.x + 1 >= 8]": (4, 19),
    "[r.x, ~(r.x > x)]": (0, 7),
}


@pytest.mark.parametrize("coordinate", NEEDS)
def test_the_region_needed_is_exactly(coordinate):
    low, high = NEEDS[coordinate]
    out = reading(coordinate, low, high)
    np.testing.assert_array_equal(Interpreted(out, [SIZE]).outputs[0], out.interpret([SIZE]))
    with pytest.raises(hl.HalideError, match=rf"table is too small.*\[{low}, {high}\].*\[{low + 1}, {high}\]"):
        Interpreted(reading(coordinate, low + 1, high), [SIZE])


@pytest.mark.parametrize("coordinate", ["int32", "hl.max(int32, 0)", "hl.i32(float32)", "hl.min(hl.i32(uint32), 5)"])
def test_a_coordinate_without_bounds_is_refused(coordinate):
    with pytest.raises(hl.HalideError, match="out reads table at a coordinate that has no bounds, in dimension 0"):
        reading(coordinate, 0, 9).realize([SIZE])


def test_coordinates_that_overflow_are_refused_before_anything_runs():
    with pytest.raises(hl.HalideError, match="coordinates of out overflow int32"):
        reading("hl.clamp(x * p * 200_000_000, 0, 9)", 0, 9).realize([SIZE])


def test_storage_beyond_the_limit_is_refused():
    x, y, f, g = hl.Var("x"), hl.Var("y"), hl.Func("f"), hl.Func("g")
    f[x, y] = x + y
    g[x] = f[x * 10_000, x * 10_000]
    f.compute_root()
    with pytest.raises(hl.HalideError, match="f needs storage for 70001 x 70001 elements"):
        g.realize([SIZE])


def test_a_resampled_producer_can_be_computed_in_tiles():
    x, xo, xi, f, g = hl.Var("x"), hl.Var("xo"), hl.Var("xi"), hl.Func("f"), hl.Func("g")
    scale = hl.Param(hl.Float(32), "scale")
    scale.set(0.7)
    f[x] = x * x
    g[x] = f[hl.i32(hl.floor(x * scale))]
    f.compute_at(g.split(x, xo, xi, 4), xo)
    assert np.asarray(g.realize([SIZE])).tolist() == [0, 0, 1, 4, 4, 9, 16, 16]


@pytest.mark.parametrize(
    ("source", "last", "scale", "entries"),
    [
        ("arithmetic", 99, "param", 100),  # so that no read needs a clamp
        ("arithmetic", 99, "constant", 16),
        ("arithmetic", 9999, "param", 16),
        ("image", 99, "param", 16),
    ],
)
def test_a_short_table_is_computed_as_far_as_its_clamp_allows(source, last, scale, entries):
    x, p = hl.Var("x"), hl.Param(hl.Int(32), "p")
    p.set(3)
    level, table, out = hl.Func("level"), hl.Func("table"), hl.Func("out")
    level[x] = hl.clamp(hl.Buffer(np.arange(SIZE, dtype=np.int32) * 2 - 3)[x], 0, 5)
    table[x] = x * x if source == "arithmetic" else hl.Buffer(np.arange(16, dtype=np.int32) ** 2)[x]
    out[x] = table[hl.clamp(level[x] * (p if scale == "param" else 3), 0, last)]
    level.compute_root()
    table.compute_root()
    run = Interpreted(out, [SIZE])
    assert run.stores["table"] == entries
    assert run.outputs[0].tolist() == [0, 0, 9, 81, 225, 225, 225, 225]
