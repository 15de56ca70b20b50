"""The arguments that decide how far a pipeline's loops run and where it reads. The others only enter values."""

from __future__ import annotations

from collections.abc import Iterable

from ....ir.definitions import Pipeline
from ....ir.nodes import Call, CallKind, Expr, Node, Variable
from ....ir.traversal import fold, walk


class Deciders:
    """They are Params, parts of the buffers' shapes, and loads at fixed places, in an order that never changes."""

    def __init__(self, pipeline: Pipeline) -> None:
        shapes = (each.shape for each in (*pipeline.images, *pipeline.output_buffers))
        self._arguments = frozenset(pipeline.params).union(*shapes)
        self._is_fixed: dict[Node, bool] = {}
        stages = [stage for function in pipeline.functions for stage in function.stages]
        self.of_domains = self._in(end for stage in stages for v in stage.domain for end in (v.min, v.extent))
        calls = _calls(expr for stage in stages for expr in stage.expressions)
        self.loads = [term for term in self._in(calls) | self.of_domains if isinstance(term, Call)]  # also in values
        places = [arg for call in calls for arg in call.args]
        places += [part for stage in stages for part in (*stage.args, stage.predicate)]
        self.all = self.of_domains | self._in([*places, *self._values_behind(places, pipeline)])

    def _in(self, exprs: Iterable[Expr]) -> dict[Expr, None]:
        leaves = (node for node in walk(*exprs) if isinstance(node, Variable | Call))
        return dict.fromkeys(leaf for leaf in leaves if self._fixed(leaf))

    def _fixed(self, term: Expr) -> bool:
        def combine(node: Node, below: list[bool]) -> bool:
            if isinstance(node, Variable):
                return node in self._arguments
            return all(below) and not (isinstance(node, Call) and node.kind is not CallKind.IMAGE)

        return fold(term, combine, self._is_fixed)

    def _values_behind(self, places: list[Expr], pipeline: Pipeline) -> list[Expr]:
        """Of the Funcs that are read in coordinates, and of those that they read, up to those that hold data."""
        functions = {function.name: function for function in pipeline.functions}
        reads = {name: _calls(e for stage in f.stages for e in stage.expressions) for name, f in functions.items()}
        with_data = {image.name for image in pipeline.images}
        for name in functions:
            if any(call.name in with_data and not self._fixed(call) for call in reads[name]):
                with_data.add(name)
        wanted = {call.name for call in _calls(places)}
        for name in reversed(functions):
            if name in wanted:
                wanted.update(call.name for call in reads[name] if call.name not in with_data)
        return [value for name, f in functions.items() if name in wanted for value in f.stages[0].values]


def _calls(exprs: Iterable[Expr]) -> list[Call]:
    return [node for node in walk(*exprs) if isinstance(node, Call) and node.kind is not CallKind.INTRINSIC]
