"""One script, run under real Halide, in the interpreter and on the device."""

import halide
import numpy as np

import rewrite_halide

STRICT = halide.Target("host-strict_float")


def arrays(result):
    return [np.asarray(buffer) for buffer in (result if isinstance(result, tuple | list) else [result])]


def assert_equal(found, expected):
    found, expected = arrays(found), arrays(expected)
    assert len(found) == len(expected)
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def assert_as_in_halide(script):
    """`script(hl)` gives a Func and its sizes."""
    func, sizes = script(halide)
    expected = func.realize(sizes, STRICT)
    func, sizes = script(rewrite_halide)
    assert_equal(func.interpret(sizes), expected)
    assert_equal(func.realize(sizes), expected)
