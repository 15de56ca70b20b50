"""Gathers and strided accesses of neighbouring elements, which a CPU takes as runs and transposes."""

import numpy as np
import pytest

import rewrite_halide as hl
from property_tests.lowered_statements import Interpreted
from rewrite_halide.ir import nodes as ir
from rewrite_halide.ir.traversal import inline_lets, walk
from rewrite_halide.lowering.vector import run_in

x, y, xi, yi = (hl.Var(name) for name in ("x", "y", "xi", "yi"))
SHAPES = [(np.uint8, 32, 16), (np.int8, 8, 2), (np.int16, 16, 8), (np.float32, 16, 4), (np.uint64, 4, 2)]


def noise(dtype, *shape):
    return np.random.default_rng(0).integers(0, 100, shape).astype(dtype)


def runs(pipeline, kind):
    accesses = (node for node in walk(inline_lets(pipeline.lower().statement)) if isinstance(node, kind))
    return {(run.first.type.lanes, run.length) for access in accesses if (run := run_in(access.index))}


@pytest.mark.parametrize("kind", [ir.Load, ir.Store])
def test_an_unrolled_tile_is_transposed_in_registers(kind):
    outputs, arrays = [], [noise(dtype, 64, 64) for dtype, _, _ in SHAPES]
    for array, (_, lanes, rows) in zip(arrays, SHAPES, strict=True):
        outputs.append(turned := hl.Func())
        turned[x, y] = hl.Buffer(array)[y, x]
        along, across = (x, y) if kind is ir.Load else (y, x)
        turned.bound(x, 0, 64).bound(y, 0, 64).tile(along, across, xi, yi, lanes, rows).vectorize(xi).unroll(yi)
    pipeline = hl.Pipeline(outputs)
    for result, array in zip(pipeline.realize([64, 64]), arrays, strict=True):
        assert np.array_equal(result, array.T)
    assert runs(pipeline, kind) == {shape[1:] for shape in SHAPES}


def test_neighbours_in_a_table_are_gathered_together_up_to_its_last_element():
    places, f, values, expected = np.uint8(np.arange(64) * 85), hl.Func("f"), [], []
    for dtype, taps in ((np.float32, 2), (np.uint8, 3), (np.int16, 4), (np.float64, 2), (np.int32, 7)):
        table = noise(dtype, 255 + taps)
        entries, first = hl.Buffer(table), hl.i32(hl.Buffer(places)[x])
        values.append(sum(entries[first + n] * (n + 2) for n in range(taps)))
        expected.append(sum(table[np.int32(places) + n] * dtype(n + 2) for n in range(taps)))
    f[x] = tuple(values)
    f.bound(x, 0, 64).vectorize(x, 16)
    for results in (f.realize([64]), Interpreted(f, [64], optimised=True).outputs):
        assert all(map(np.array_equal, results, expected))
    assert runs(f, ir.Load) == {(16, 2), (16, 4)}


def test_a_loop_along_the_runs_is_unrolled_at_any_extent():
    image, start, count, f = hl.ImageParam(hl.Float(32), 2), hl.Param(hl.Int(32)), hl.Param(hl.Int(32)), hl.Func("f")
    r = hl.RDom([(start, count)])
    f[y] = 0.0
    f[y] = f[y] * 2 + image[r.x, y]
    f.bound(y, 0, 16).update().split(y, y, yi, 8).reorder(yi, r.x).vectorize(yi)
    rows = noise(np.float32, 16, 12)[::-1]
    image.set(hl.Buffer(rows))
    for taps in (-5, 0, 3, 4, 11):
        start.set(1), count.set(taps)
        assert np.array_equal(f.realize([16]), rows[:, 1 : 1 + max(taps, 0)] @ 2.0 ** np.arange(taps)[::-1])
    assert runs(f, ir.Load) == {(8, 4)}


def test_stores_whose_runs_overlap_keep_their_order():
    step, f, r = hl.Param(hl.Int(32)), hl.Func("f"), hl.RDom([(0, 8), (0, 4)])
    f[x] = -1
    f[r.x * step + r.y + 40] = r.x + r.y * 10
    f.update().allow_race_conditions().vectorize(r.x).unroll(r.y)
    for value in (-4, -3, 0, 1, 3, 5):
        step.set(value)
        assert np.array_equal(f.realize([80]), f.interpret([80]))
    assert runs(f, ir.Store) == {(8, 4)}


def test_a_scan_across_the_lanes_rows_reads_what_it_has_just_stored():
    rows, f, r = noise(np.int32, 8, 9), hl.Func("f"), hl.RDom([(1, 8)])
    f[x, y] = hl.Buffer(rows)[x, y]
    f[r.x, y] += f[r.x - 1, y]
    f.bound(y, 0, 8).update().reorder(y, r.x).vectorize(y).unroll(r.x)
    assert np.array_equal(f.realize([9, 8]), rows.cumsum(1))


def test_a_scatter_finds_its_places_in_vectors_and_stores_in_order():
    tones, count, f = hl.Buffer(noise(np.float32, 30)), hl.Param(hl.Int(32)), hl.Func("f")
    r = hl.RDom([(1, count)])
    place = hl.clamp(hl.i32(tones[r.x] * 0.05 + 0.5), 0, 4)
    f[x] = 0.0
    f[place] = f[place] * 0.5 + tones[r.x - 1] * tones[r.x] + f[0] + r.x
    f.bound(x, 0, 5).compute_root()
    for extent in (0, 7, 8, 29):
        count.set(extent)
        assert np.array_equal(f.realize([5]), f.interpret([5]))
    assert any(isinstance(node, ir.Load) and node.type.is_vector for node in walk(f.lower().statement))
