"""Steps between the levels of a pyramid, for floats or for integers with three bits to spare."""

from typing import Any


def halved(hl: Any, name: str, finer: Any, x: Any, y: Any, *others: Any) -> tuple[Any, Any]:
    """The next coarser level, through a 1 3 3 1 filter, and the vertical pass that it reads."""
    rows, coarser = hl.Func(f"{name}_rows"), hl.Func(name)

    def filtered(a: Any, b: Any, c: Any, d: Any) -> Any:
        return (a + d + (b + c) * 3) / 8

    rows[x, y, *others] = filtered(*(finer[x, 2 * y + tap, *others] for tap in range(-1, 3)))
    coarser[x, y, *others] = filtered(*(rows[2 * x + tap, y, *others] for tap in range(-1, 3)))
    return coarser, rows


def doubled(hl: Any, name: str, coarser: Any, x: Any, y: Any, *others: Any) -> Any:
    """The next finer level, interpolated linearly."""
    columns, finer = hl.Func(f"{name}_columns"), hl.Func(name)

    def between(at: Any, before: Any, after: Any) -> Any:
        share = hl.cast(coarser.type(), at % 2 * 2 + 1)
        return (before * share + after * (4 - share)) / 4

    columns[x, y, *others] = between(x, coarser[(x - 1) / 2, y, *others], coarser[(x + 1) / 2, y, *others])
    finer[x, y, *others] = between(y, columns[x, (y - 1) / 2, *others], columns[x, (y + 1) / 2, *others])
    return finer
