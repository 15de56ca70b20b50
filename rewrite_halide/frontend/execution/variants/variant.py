"""What a pipeline is compiled for."""

from __future__ import annotations

from typing import NamedTuple

from ....ir.nodes import Call, Expr
from .layouts import KnownShapes

Number = int | float


class Variant(NamedTuple):
    """Its code is right for every run that has its `layout` and its `constants`.

    With long rows it may refuse such a run, though. A *careful* variant, which is one without, then decides.
    """

    layout: KnownShapes
    constants: tuple[tuple[Expr, Number], ...] = ()  # Params, parts of shapes, and loads at fixed places
    usual: tuple[tuple[str, Number], ...] = ()  # these four are as in a Target
    candidate: int = 0
    is_plain: bool = False
    has_long_rows: bool = False

    @property
    def rests_on_contents(self) -> bool:
        """Whether other buffers of the same shapes may need other code."""
        return any(isinstance(term, Call) for term, _ in self.constants)
