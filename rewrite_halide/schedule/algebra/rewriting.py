"""What the algebra made of a pipeline."""

from __future__ import annotations

from dataclasses import dataclass

from ...ir.definitions import Pipeline
from ...ir.nodes import Expr


@dataclass(frozen=True)
class Rewriting:
    pipeline: Pipeline  # with no schedule. A Func of the user's keeps its name, and a new one has its `origin`
    laws: tuple[str, ...]  # the names of those that led to it
    operations_before: float  # for each point of the outputs, in a usual run
    operations_after: float
    assumed: tuple[Expr, ...] = ()  # conditions on the arguments. The host refuses a run that fails one
