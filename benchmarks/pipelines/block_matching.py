"""For each 16x16 block of a uint8 frame, which of 9x9 motions gives the least sum of absolute differences."""

from typing import Any

import numpy as np

from ..arrays import blank, noise

SIZE, REACH = 16, 4


def build(hl: Any, width: int, height: int, by_hand: bool) -> tuple[Any, np.ndarray]:
    column, row, i, dx, dy = (hl.Var(name) for name in ("column", "row", "i", "dx", "dy"))
    before = hl.Buffer(noise(np.uint8, height, width))
    after = hl.Buffer(noise(np.uint8, height + 2 * REACH, width + 2 * REACH, seed=1))  # with a margin
    down, across = hl.RDom([(0, SIZE)], "down"), hl.RDom([(0, SIZE)], "across")
    motion = hl.RDom([(0, 2 * REACH + 1)] * 2, "motion")
    columns, cost, best, moved = (hl.Func(name) for name in ("columns", "cost", "best", "moved"))

    y = row * SIZE + down.x
    columns[i, row, dx, dy] = hl.u16(0)
    columns[i, row, dx, dy] += hl.u16(hl.absd(before[i, y], after[i + dx, y + dy]))
    cost[column, row, dx, dy] = hl.u16(0)
    cost[column, row, dx, dy] += columns[column * SIZE + across.x, row, dx, dy]
    best[column, row] = hl.argmin(cost[column, row, motion.x, motion.y])
    moved[column, row] = hl.u8(best[column, row][0] + best[column, row][1] * (2 * REACH + 1))

    if by_hand:
        group, member, line = hl.Var("group"), hl.Var("member"), hl.Var("line")
        moved.split(column, group, member, 4).parallel(row)
        cost.compute_at(moved, group).vectorize(column, 4)
        cost.update().unroll(across.x).unroll(column, 4)
        columns.compute_at(cost, dx).vectorize(i, 64)
        columns.update().split(i, line, i, 64).reorder(i, down.x, line).vectorize(i).unroll(down.x)
    return moved, blank(np.uint8, height // SIZE, width // SIZE)
