"""A matrix product, with a tile of sums that stays in registers."""

import numpy as np

import rewrite_halide as hl


def matrix_product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """`a @ b`. A Buffer's first coordinate is NumPy's last, so it is the column."""
    left, right = hl.Buffer(a), hl.Buffer(b)
    x, y, xi, yi = hl.Var("x"), hl.Var("y"), hl.Var("xi"), hl.Var("yi")
    k = hl.RDom([(0, left.width())], "k")

    sums, product = hl.Func("sums"), hl.Func("product")
    sums[x, y] += left[k, y] * right[x, k]
    product[x, y] = sums[x, y]

    product.tile(x, y, xi, yi, 16, 4).vectorize(xi).unroll(yi).parallel(y)
    sums.compute_at(product, x).vectorize(x).unroll(y)
    sums.update().reorder(x, y, k).vectorize(x).unroll(y)
    return np.asarray(product.realize([right.width(), left.height()]))


if __name__ == "__main__":
    a, b = np.random.default_rng(0).random((2, 512, 512), np.float32)
    print(f"greatest difference from NumPy: {np.abs(matrix_product(a, b) - a @ b).max():.1e}")
