"""A second-order recursive blur of float32 colour: down and up the columns, then transposed, twice."""

from typing import Any

import numpy as np

from ...arrays import blank, scene
from .inputs import Size, image, param

REAL, SMALL = Size(2560, 1536), Size(150, 70)


def build(hl: Any, size: Size, by_hand: bool) -> tuple[Any, np.ndarray]:
    x, y, c, xi, yi, strip, task = (hl.Var(name) for name in ("x", "y", "c", "xi", "yi", "strip", "task"))
    photo = image(hl, "photo", scene(np.float32, 3, size.height, size.width))
    pole = param(hl, "pole", 0.7)

    def blurred_and_transposed(name: str, source: Any, rows: Any) -> Any:
        scan, turned = hl.Func(f"{name}_scan"), hl.Func(name)
        r = hl.RDom([(2, rows - 2)], f"{name}_row")
        scan[x, y, c] = source[x, y, c]
        for row, step in ((r.x, 1), (rows - 1 - r.x, -1)):
            earlier = 2 * pole * scan[x, row - step, c] - pole * pole * scan[x, row - 2 * step, c]
            scan[x, row, c] = (1 - pole) * (1 - pole) * scan[x, row, c] + earlier
        turned[x, y, c] = scan[y, x, c]

        if by_hand:
            turned.compute_root().split(y, strip, y, 64).tile(x, y, xi, yi, 16, 16).reorder(xi, yi, x, y)
            turned.fuse(strip, c, task).parallel(task).vectorize(xi)
            scan.compute_at(turned, task).vectorize(x, 16)
            for number in range(2):
                scan.update(number).reorder(x, r.x).vectorize(x, 16).unroll(x)
        return turned

    sideways = blurred_and_transposed("sideways", photo, photo.height())
    return blurred_and_transposed("upright", sideways, photo.width()), blank(np.float32, 3, size.height, size.width)
