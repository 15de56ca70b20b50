"""What a definition can hold besides arithmetic: `print`, `require` and `undef`, each as an intrinsic.

`print_if(value, condition, message)` and `fail_if(...)` have the value of their first operand. They leave the
expressions before any rule sees them: see `lowering/effects.py` and `interpreter/effects.py`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeGuard, cast

from . import build
from .nodes import FALSE, TRUE, Call, CallKind, Expr, Node, Op
from .traversal import fold, walk, with_children
from .types import Type

PRINT, FAIL, UNDEF = "print_if", "fail_if", "undef"


class Effect(NamedTuple):
    name: str
    condition: Expr
    message: Expr

    def only_if(self, condition: Expr) -> Effect:
        return self._replace(condition=build.all_of([condition, self.condition]))

    def around(self, value: Expr) -> Expr:
        return Call(value.type, self.name, (value, self.condition, self.message), CallKind.INTRINSIC)


Effects = tuple[Effect, ...]


def undef(type_: Type) -> Expr:
    return Call(type_, UNDEF, (), CallKind.INTRINSIC)


def is_undef(node: Node) -> TypeGuard[Call]:
    return type(node) is Call and node.kind is CallKind.INTRINSIC and node.name == UNDEF


def is_effect(node: Node) -> TypeGuard[Call]:
    return type(node) is Call and node.kind is CallKind.INTRINSIC and node.name in (PRINT, FAIL)


def effect_names(exprs: Iterable[Expr]) -> frozenset[str]:
    return frozenset(node.name for node in walk(*exprs) if is_effect(node))


def where_defined(value: Expr) -> Expr:
    """A pure definition's value has `undef` at most as itself, or as the last arm of a select that is itself."""
    if isinstance(value, Op) and value.op == "select" and is_undef(value.args[2]):
        return value.args[0]
    return FALSE if is_undef(value) else TRUE


def split_effects(
    exprs: Iterable[Expr], of_call: Callable[[Call], Iterable[Effect]] = lambda call: ()
) -> tuple[tuple[Expr, ...], Effects]:
    """The expressions without their effects, and those in order, each once. `of_call` gives the effects of a read.

    Every operand is evaluated, but for a message that is not shown and a value that is not stored.
    """

    def combine(node: Node, parts: list[tuple[Expr, Effects]]) -> tuple[Expr, Effects]:
        plain = cast(Expr, with_children(node, [part for part, _ in parts]))
        inner = [effects for _, effects in parts]
        if is_effect(plain):
            value, condition, message = plain.args
            shown = (each.only_if(condition) for each in inner[2] if each not in inner[0] + inner[1])
            return value, _joined([*inner[:2], shown, [Effect(plain.name, condition, message)]])
        if isinstance(plain, Op) and (stored := where_defined(plain)) is not TRUE:
            inner[1] = tuple(each.only_if(stored) for each in inner[1] if each not in inner[0])
        is_read = isinstance(plain, Call) and plain.kind is CallKind.FUNC
        return plain, _joined([*inner, of_call(cast(Call, plain)) if is_read else ()])

    memo: dict[Node, tuple[Expr, Effects]] = {}
    results = [fold(expr, combine, memo) for expr in exprs]
    return tuple(plain for plain, _ in results), _joined(effects for _, effects in results)


def _joined(groups: Iterable[Iterable[Effect]]) -> Effects:
    return tuple(dict.fromkeys(effect for group in groups for effect in group))
