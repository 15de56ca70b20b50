"""A tile behind a mirror or a repeat computes only its own neighbourhood."""

import numpy as np
import pytest

import rewrite_halide as hl
from property_tests.lowered_statements import Interpreted

INSIDE = 6 * 12  # the points that the six tiles away from the edges need


@pytest.mark.parametrize(
    ("boundary", "mode", "at_the_edges"),
    [("mirror_image", "symmetric", 2 * 10), ("mirror_interior", "reflect", 2 * 10), ("repeat_image", "wrap", 2 * 64)],
)
def test_a_tile_needs_its_neighbourhood(boundary, mode, at_the_edges):
    x, xo, xi, width = hl.Var("x"), hl.Var("xo"), hl.Var("xi"), hl.Param(hl.Int(32), "width")
    f, g = hl.Func("f"), hl.Func("g")
    f[x] = x * x
    bounded = getattr(hl.BoundaryConditions, boundary)(f, [(0, width)])
    g[x] = bounded[x - 2] + bounded[x + 2] * 3
    f.compute_at(g.split(x, xo, xi, 8), xo)
    for points in (3, 64):  # the first is mirrored many times over
        width.set(points)
        run, padded = Interpreted(g, [64]), np.pad(np.arange(points) ** 2, (2, 66), mode)
        np.testing.assert_array_equal(run.outputs[0], padded[:64] + padded[4:68] * 3)
    assert run.stores["f"] == INSIDE + at_the_edges
