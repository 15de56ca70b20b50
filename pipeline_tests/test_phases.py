"""Remainders that the start of a tile settles, and vectors that are computed phase by phase, as in a mosaic."""

import numpy as np
import pytest

import rewrite_halide as hl
from pipeline_tests.peers import assert_equal
from rewrite_halide.ir import nodes as ir
from rewrite_halide.ir.traversal import walk

x, xi = hl.Var("x"), hl.Var("xi")


def mosaic(period, alignment):
    """The output starts at any multiple of `alignment`, and reads a mosaic on both sides."""
    corner, sites, output = hl.Param(hl.Int(32), "corner"), hl.Func("sites"), hl.Func("output")
    sites[x] = hl.select(x % period == 0, x * x, 7 - x)
    output[x] = sites[x - 1] + sites[x + 1]
    output.bound(x, corner / alignment * alignment, output.output_buffer().width())
    sites.compute_root().split(x, x, xi, period, hl.TailStrategy.RoundUp).unroll(xi)
    return output, corner


def choices_of_site(statement):
    stored = [node.value for node in walk(statement) if isinstance(node, ir.Store) and node.name == "sites"]
    assert stored
    return [node for node in walk(*stored) if isinstance(node, ir.Op) and node.op == "select"]


@pytest.mark.parametrize(("period", "alignment"), [(2, 2), (3, 6), (2, 3), (4, 2)])
def test_a_phase_is_settled_only_if_every_start_has_the_same(period, alignment):
    output, corner = mosaic(period, alignment)
    for start in range(-2 * alignment, 2 * alignment, alignment):
        corner.set(start + 1)
        found = hl.Buffer(np.zeros(11, np.int32))
        found.set_min([start])
        output.realize(found)
        at = np.arange(start - 1, start + 12, dtype=np.int32)
        sites = np.where(at % period == 0, at * at, 7 - at)
        assert_equal(found, sites[:-2] + sites[2:])
    assert bool(choices_of_site(output.lower().statement)) == bool(alignment % period)


def test_arithmetic_on_halved_coordinates_is_interleaved_once():
    a, b = (hl.Buffer(np.random.default_rng(seed).integers(0, 256, 80, np.uint8)) for seed in range(2))
    start, f = hl.Param(hl.Int(32)), hl.Func("f")
    at, weight = x + hl.clamp(start, 0, 9), hl.u16((x + hl.clamp(start, 0, 9)) % 2 * 2 + 1)
    doubled = hl.u8((hl.u16(a[at / 2]) * weight + hl.u16(a[at / 2 + 1]) * (4 - weight)) / 4)
    f[x] = hl.select(at % 2 == 0, doubled, b[at / 2] - a[at / 2]) + b[x]
    f.bound(x, 0, 64).vectorize(x, 32)
    for value in (0, 3):
        start.set(value)
        assert_equal(f.realize([64]), f.interpret([64]))
    assert sum(isinstance(node, ir.Shuffle) for node in walk(f.lower().statement)) == 1
