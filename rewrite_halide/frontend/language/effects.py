"""Expressions that do something besides giving a value."""

from __future__ import annotations

from collections.abc import Sequence

from ...ir import build, effects, nodes
from ...ir.errors import HalideError
from ...ir.messages import printed
from ...ir.names import escaped
from ...ir.types import F32
from .expr import Expr, ExprLike, Type, ir_type, node_of, text_of, to_expr, type_of, uses_of, wrap


def undef(type: Type) -> Expr:
    """A value that is never stored."""
    return wrap(effects.undef(ir_type(type)))


def _condition(function: str, condition: ExprLike) -> Expr:
    if not type_of(condition).is_bool:
        raise HalideError(f"{function}: the condition {text_of(condition)} must be a bool, not {type_of(condition)}")
    return to_expr(condition)


def _word(arg: ExprLike | str) -> str | nodes.Expr:
    if isinstance(arg, str):
        return escaped(arg)
    node = node_of(arg)
    # Halide gives a constant no exponent, even a float64.
    return printed(node.value, F32) if isinstance(node, nodes.Const) and node.type.is_float else node


def _effect(name: str, condition: Expr, args: Sequence[ExprLike | str], start: str, end: str) -> Expr:
    if not args or isinstance(args[0], str):
        raise HalideError("print and require give the first of their values, so that must be an expression")
    words = [part for arg in args for part in (" ", _word(arg))][1:]
    effect = effects.Effect(name, node_of(condition), build.message(*filter(None, [escaped(start), *words, end])))
    return wrap(effect.around(node_of(args[0])), uses_of([condition, *(a for a in args if not isinstance(a, str))]))


def print(*args: ExprLike | str) -> Expr:
    """The first argument. Wherever it is evaluated, all are written to standard output as one line."""
    return print_when(True, *args)


def print_when(condition: ExprLike, *args: ExprLike | str) -> Expr:
    """As `print`, but silent where the condition is false."""
    return _effect(effects.PRINT, _condition("print_when", condition), args, "", "\n")


def require(condition: ExprLike, value: ExprLike, *args: ExprLike | str) -> Expr:
    """The value. Wherever it is evaluated and the condition is false, the run fails with all the arguments."""
    start = f"Requirement Failed: ({text_of(condition)}) "
    return _effect(effects.FAIL, ~_condition("require", condition), [value, *args], start, "")


def memoize_tag(result: ExprLike, *cache_key_values: ExprLike) -> Expr:
    """The result: no Func is memoized, so the keys have nothing to tell apart."""
    for key in cache_key_values:
        node_of(key)
    return to_expr(result)
