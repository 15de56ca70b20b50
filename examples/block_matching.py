"""Where each block of one frame has moved to in the next: a sum nested in an argmin."""

import numpy as np
from pictures import grey_picture

import rewrite_halide as hl


def match_blocks(before: np.ndarray, after: np.ndarray, size: int = 8, reach: int = 4) -> list[np.ndarray]:
    """For each block, its best motion in x and in y, and the sum of absolute differences there."""
    column, row = hl.Var("column"), hl.Var("row")
    first, second = hl.Buffer(before), hl.BoundaryConditions.repeat_edge(hl.Buffer(after))
    block, motion = hl.RDom([(0, size)] * 2, "block"), hl.RDom([(-reach, 2 * reach + 1)] * 2, "motion")

    x, y = column * size + block.x, row * size + block.y
    difference = hl.sum(block, hl.i32(hl.absd(first[x, y], second[x + motion.x, y + motion.y])))
    best = hl.Func("best")
    best[column, row] = hl.argmin(motion, difference)

    best.parallel(row)
    return [np.asarray(part) for part in best.realize([first.width() // size, first.height() // size])]


if __name__ == "__main__":
    frame = grey_picture()
    dx, dy, _ = match_blocks(frame, np.roll(frame, (-2, 3), (0, 1)))
    print(f"moved by (3, -2); the median block moved by ({np.median(dx):.0f}, {np.median(dy):.0f})")
