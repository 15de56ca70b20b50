"""What the programs have in common."""

from collections.abc import Callable
from functools import reduce
from operator import add
from typing import Any

from ..large.programs.inputs import Size, image, param

__all__ = ["FULL_HD", "TINY", "Size", "image", "in_strips", "padded", "param", "taps"]

FULL_HD, TINY = Size(1920, 1080), Size(270, 70)


def in_strips(hl: Any, output: Any, lanes: int, rows: int = 32) -> tuple[Any, Any]:
    """Schedules parallel strips of vectorized rows. It gives the Vars of a strip and of a row."""
    (x, y, *_), strip, row = output.args(), hl.Var("strip"), hl.Var("row")
    output.split(y, strip, row, rows).parallel(strip).vectorize(x, lanes)
    return strip, row


def padded(edge: Any, output: Any, strip: Any, row: Any = None) -> None:
    """Stores a boundary condition for each strip, so that no window clamps. With a `row`, it slides."""
    edge.store_at(output, strip).compute_at(output, strip if row is None else row).vectorize(edge.args()[0], 32)


def taps(term: Callable[[int], Any], radius: int, join: Callable[[Any, Any], Any] = add) -> Any:
    """A window along one axis, unrolled."""
    return reduce(join, map(term, range(-radius, radius + 1)))
