"""Pictures as Halide scripts expect them: with the channel first in NumPy, and so last in a Buffer."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

__all__ = ["imread", "imwrite"]

_MOST_CHANNELS = 4


def imread(uri: Any, format: str | None = None, **keywords: Any) -> NDArray[Any]:
    from imageio import v2

    pixels = np.asarray(v2.imread(uri, format, **keywords))
    return np.ascontiguousarray(np.moveaxis(pixels, 2, 0)) if pixels.ndim == 3 else pixels


def imwrite(uri: Any, im: ArrayLike, format: str | None = None, **keywords: Any) -> None:
    """Of an array or a Buffer. The channel may be NumPy's first axis or its last."""
    from imageio import v2

    pixels = np.asarray(im)
    is_planar = pixels.ndim == 3 and pixels.shape[2] > _MOST_CHANNELS
    v2.imwrite(uri, np.moveaxis(pixels, 0, 2) if is_planar else pixels, format, **keywords)
