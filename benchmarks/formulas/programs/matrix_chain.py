"""(A B) C in float32, where A and C are tall and B is wide, so that A (B C) takes a sixteenth of the work."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...arrays import blank, noise
from ..parts import Size, image

REAL, SMALL, LIBRARY = Size(128, 2048), Size(32, 64), "numpy"


def _matrices(size: Size) -> list[np.ndarray]:
    tall = size.height, size.width
    return [noise(np.float32, *shape, seed=seed) for seed, shape in enumerate((tall, tall[::-1], tall))]


def _product(hl: Any, name: str, left: Any, right: Any, length: int) -> tuple[Any, Any]:
    x, y = hl.Var("x"), hl.Var("y")
    k, product = hl.RDom([(0, length)], f"{name}_k"), hl.Func(name)
    product[x, y] = hl.f32(0)
    product[x, y] += left[k.x, y] * right[x, k.x]
    return product, k


def _in_registers(hl: Any, product: Any, k: Any, right: Any) -> Any:
    """Schedules tiles of 16x4 sums, each column of which packs its part of the right matrix. It gives their Func."""
    (x, y), xi, yi, stored = product.args(), hl.Var("xi"), hl.Var("yi"), product.in_()
    stored.compute_root().tile(x, y, xi, yi, 16, 4).reorder(y, x).vectorize(xi).unroll(yi).parallel(x)
    packed = right.in_()
    packed.compute_at(stored, x).vectorize(packed.args()[0])
    product.compute_at(stored, y).vectorize(x).unroll(y)
    product.update().reorder(x, y, k.x).vectorize(x).unroll(y).unroll(k.x, 2)
    return stored


def plain(hl: Any, size: Size, by_hand: bool) -> tuple[Any, np.ndarray]:
    a, b, c = (image(hl, name, matrix) for name, matrix in zip("abc", _matrices(size), strict=True))
    ab, first = _product(hl, "ab", a, b, size.width)
    abc, second = _product(hl, "abc", ab, c, size.height)

    if by_hand:
        _in_registers(hl, ab, first, b)
        abc = _in_registers(hl, abc, second, c)
    return abc, blank(np.float32, size.height, size.width)


def factored(hl: Any, size: Size) -> tuple[Any, np.ndarray]:
    a, b, c = (image(hl, name, matrix) for name, matrix in zip("abc", _matrices(size), strict=True))
    bc, first = _product(hl, "bc", b, c, size.height)
    abc, second = _product(hl, "abc", a, bc, size.width)

    stored = _in_registers(hl, bc, first, c)
    return _in_registers(hl, abc, second, stored), blank(np.float32, size.height, size.width)


def library(numpy: Any, size: Size) -> Callable[[], np.ndarray]:
    matrices, output = _matrices(size), blank(np.float32, size.height, size.width)
    return lambda: numpy.linalg.multi_dot(matrices, out=output)
