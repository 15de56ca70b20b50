"""Coordinates whose bounds need more than one operator at a time: bit operations, conditions and shifts."""

import numpy as np
import pytest

import rewrite_halide as hl

x, y = hl.Var("x"), hl.Var("y")


def squares_at(coordinate, size):
    h, f = hl.Func("h"), hl.Func("f")
    h[x] = x * x
    f[x] = h[coordinate]
    h.compute_root()
    return np.asarray(f.realize([size])).tolist()


def test_bit_operations_keep_bounds():
    assert squares_at(hl.clamp(x, 0, 6) & ~1, 6) == [0, 0, 4, 4, 16, 16]
    assert squares_at(((x - 3) | 1) + (x ^ 3) + ~x, 4) == [(((n - 3) | 1) + (n ^ 3) + ~n) ** 2 for n in range(4)]


def needed(coordinate, size, where=None):
    """The least and greatest element that a pipeline asks of its input."""
    table, out, r = hl.Buffer(np.zeros(1, np.int32), "table"), hl.Func("out"), hl.RDom([(0, 4)])
    table.set_min([-1000])
    if where:
        r.where(where(r.x))
    out[x, y] = 0
    out[x, r.x] = table[coordinate(r.x)]
    with pytest.raises(hl.HalideError, match="table is too small") as raised:
        out.compute_root().realize([size, 4])
    return tuple(map(int, str(raised.value).partition("read over [")[2].partition("]")[0].split(", ")))


@pytest.mark.parametrize(
    ("coordinate", "where", "size", "ends"),
    [
        (lambda r: x - r, lambda r: x >= r, 12, (0, 11)),
        (lambda r: x + 1 - r, lambda r: r < x, 12, (2, 12)),
        (lambda r: 2 * r - x, lambda r: x <= 2 * r, 12, (0, 6)),
        (lambda r: hl.select(x < 6, x, 5), None, 12, (0, 5)),
        (lambda r: hl.select(x - r < 0, 0, hl.select(x - r > 7, 7, x - r)), None, 12, (0, 7)),
        (lambda r: hl.select(x < 6, x, 11 - x), None, 12, (0, 5)),
        (lambda r: hl.select(x % 2 == 1, x - 1, x), None, 12, (0, 10)),
        (lambda r: hl.select((x & 1) == 0, x, x + 1), None, 11, (0, 10)),
        (lambda r: hl.select(x % 4 == 0, x, x + 4 - x % 4), None, 8, (0, 8)),
        (lambda r: hl.select(x % 3 != 0, x / 3 + 1, x / 3), None, 7, (0, 2)),
    ],
)
def test_conditions_narrow_what_is_read(coordinate, where, size, ends):
    assert needed(coordinate, size, where) == ends


def test_a_where_lets_a_difference_run():
    image, f, r = hl.Buffer(np.arange(12, dtype=np.int32)), hl.Func("f"), hl.RDom([(0, 4)])
    r.where(x >= r.x)
    f[x, y] = -1
    f[x, r.x] = image[x - r.x]
    assert np.asarray(f.realize([12, 4])).tolist() == [[max(i - j, -1) for i in range(12)] for j in range(4)]


def test_a_shift_is_a_stride():
    def kernel(coordinate):
        image, f = hl.ImageParam(hl.UInt(8), 1, "image"), hl.Func("f")
        image.set(hl.Buffer(np.arange(64, dtype=np.uint8)))
        f[x] = image[coordinate]
        f.vectorize(x, 16)
        assert np.asarray(f.realize([32])).tolist() == list(range(1, 64, 2))
        return f.lower().statement

    assert kernel((x << 1) + 1) is kernel(x * 2 + 1)


def test_a_shift_that_wraps_under_a_remainder_still_wraps():
    wrapped = (np.arange(8, dtype=np.int32) << 30) % 7
    assert squares_at((x << 30) % 7, 8) == (wrapped**2).tolist()
