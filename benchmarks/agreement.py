"""When a result counts as the same as Halide's."""

from __future__ import annotations

import numpy as np

TOLERANCE = 1e-5  # for floats, as a share of the largest expected magnitude; integers must be equal


def relative_error(found: np.ndarray, expected: np.ndarray) -> float:
    """The largest difference, as a share of the largest expected magnitude."""
    return float(np.abs(np.subtract(found, expected, dtype=np.float64)).max() / np.abs(expected).max())


def mismatch(found: np.ndarray, expected: np.ndarray) -> str | None:
    """How the two results differ, if they do."""
    if np.array_equal(found, expected):
        return None
    if expected.dtype.kind != "f":
        return f"{np.count_nonzero(found != expected)} of {expected.size} elements differ"
    error = relative_error(found, expected)
    return None if error <= TOLERANCE else f"an element is off by {error:.1e} of the largest"
