"""Input and output for the examples. Each takes a picture's path, and makes up a picture without one."""

import sys

import imageio.v3 as iio
import numpy as np


def grey_picture() -> np.ndarray:
    if sys.argv[1:]:
        return iio.imread(sys.argv[1], mode="L")
    y, x = np.mgrid[-240:240, -320:320]
    rings = 110 + 30 * np.cos((x * x + y * y) / 900)
    return (rings + np.random.default_rng(0).normal(0, 6, rings.shape)).astype(np.uint8)


def save(name: str, pixels: np.ndarray) -> None:
    iio.imwrite(name, pixels)
    print(f"wrote {name}")
