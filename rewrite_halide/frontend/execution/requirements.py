"""What `Pipeline.add_requirement` and `Pipeline.assume` state of a pipeline's arguments."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from ...backend.messages import Message
from ...ir import build, nodes
from ...ir.buffers import Array
from ...ir.errors import HalideError
from ...ir.messages import message_parts
from ...ir.names import escaped
from ...ir.traversal import walk
from ..language.entities import Entity, shown
from ..language.expr import Expr, ExprLike, node_of, text_of, uses_of
from ..language.variables import variables_in


@dataclass(frozen=True)
class Condition:
    test: nodes.Expr
    message: nodes.Expr

    def in_words(self, evaluate: Callable[[Sequence[nodes.Expr]], list[Array]]) -> str:
        parts = message_parts(self.message)
        values = evaluate([part for part in parts if not isinstance(part, str)])
        return Message.of(parts, is_failure=False).in_words(value.item() for value in values)


class Requirements(Entity):
    def __init__(self) -> None:
        super().__init__("requirements")
        self.conditions: list[Condition] = []
        self.uses: frozenset[Entity] = frozenset()
        self.assumed: dict[str, int | float] | None = None

    def assume(self, values: Mapping[str, int | float]) -> None:
        self.assumed = {**(self.assumed or {}), **values}
        self.revision += 1

    def add(self, condition: ExprLike, args: Sequence[ExprLike | str]) -> None:
        test, parts = Expr(condition), [arg if isinstance(arg, str) else Expr(arg) for arg in args]
        exprs = [test, *(part for part in parts if not isinstance(part, str))]
        if not node_of(test).type.is_bool:
            raise HalideError(f"a requirement is a condition, but {text_of(test)} has type {test.type()}")
        for expr in exprs:
            calls = [node for node in walk(node_of(expr)) if isinstance(node, nodes.Call)]
            if moving := variables_in(expr) + [call.name for call in calls if call.kind is nodes.CallKind.FUNC]:
                raise HalideError(
                    f"a requirement is checked before any loop runs, but {text_of(expr)} depends on {shown(moving[0])}"
                )
        words = [word for part in parts for word in (" ", escaped(part) if isinstance(part, str) else node_of(part))]
        self.conditions.append(Condition(node_of(test), build.message("Requirement Failed: (false)", *words)))
        self.uses |= uses_of(exprs)
        self.revision += 1
