"""The IR's lane-by-lane operators in terms of C's. Those that C defines only in part come from `definitions.rules`."""

from __future__ import annotations

from itertools import chain
from typing import cast

from ...interpreter import evaluate
from ...ir.approximations import OPERAND, meaning_of
from ...ir.errors import HalideError
from ...ir.nodes import Const, Expr, Node, Op
from ...ir.operators import APPROXIMATIONS
from ...ir.traversal import children, fold, free_variables
from ...ir.types import F32, F64, I32, Type
from ...rules.language import DIVISIONS, SHIFTS, Stage, needs_definition
from ...rules.library import builtin_rules
from . import elementary
from .dialect import C, signed
from .library import builtin
from .rounding import rounded
from .terms import Term, c_type

_RING = {"add": "+", "sub": "-", "mul": "*"}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_BITWISE = {"and": "&", "or": "|", "bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^"}
_BUILTIN_NAMES = {"round": "rint", "count_leading_zeros": "clz", "abs": "fabs"}


def apply(c: C, name: str, source: Type, result: Type, args: list[Term]) -> Term:
    """`source` and `result` are the element types of the last operand and of the result."""
    if source.is_bool:  # masks may differ in width
        args = [c.convert(arg, args[-1].type) for arg in args]
    a, b = args[0], args[-1]
    if _needs_definition(name, source, result, b):
        return _defined(c, name, source, result, args)
    if name in _RING:
        return c.wrapping(a, _RING[name], b)
    if name in _COMPARISONS:
        return c.compare(a, _COMPARISONS[name], b)
    if name in _BITWISE:
        symbol = _BITWISE[name]
        return c.infix(a, symbol * 2 if a.type.is_bool and symbol != "^" else symbol, b)
    if name in APPROXIMATIONS:
        return _approximation(c, name, a)
    match name:
        case "likely" | "likely_if_innermost" | "strict_float":
            return a
        case "not" | "bitwise_not":
            return c.complement(a)
        case "select":
            return c.select(*args)
        case "min" | "max":
            return _extreme(c, name, a, b)
        case "cast":
            return _cast(c, a, source, result.with_lanes(a.type.lanes))
        case "reinterpret":
            return c.reinterpret(a, result.with_lanes(a.type.lanes))
    return _on_floats(c, name, args) if source.is_float else _on_integers(c, name, a, b)


def _needs_definition(name: str, source: Type, result: Type, last: Term) -> bool:
    if not needs_definition(name, source, result):
        return False
    if name in DIVISIONS:
        return source.is_signed or not last.integer
    return name not in SHIFTS or last.integer is None or not 0 <= last.integer < source.bits


def _definition(c: C, name: str, source: Type, result: Type) -> tuple[Op, Expr]:
    lines = (rule for rule in builtin_rules() if rule.settings.runs_in(Stage.DEFINE) and name in rule.roots)
    instances = (each for rule in lines for type_ in (source, None) for each in rule.instances_at(type_))
    sides = chain(c.added_lines, ((cast(Op, each.lhs), each.rhs) for each in instances))
    return next(each for each in sides if (each[0].op, each[0].args[-1].type, each[0].type) == (name, source, result))


def _defined(c: C, name: str, source: Type, result: Type, args: list[Term]) -> Term:
    lanes = args[0].type.lanes

    def define(c: C, *parameters: Term) -> Term:
        left, right = _definition(c, name, source, result)

        def term(node: Node, operands: list[Term]) -> Term:
            assert isinstance(node, Op | Const)
            if isinstance(node, Const) or not free_variables(node):
                return c.constant(node.type.with_lanes(lanes), evaluate(node).item())
            if (node.op, node.args[-1].type) != (name, source) or not needs_definition(name, source, node.type):
                return apply(c, node.op, node.args[-1].type, node.type, operands)
            return c.convert(operands[0], node.type) if name == "cast" else _on_integers(c, name, *operands)

        if (name, source, result) in c.unfinished:
            cycle = " and ".join(f"{each} of {type_}" for each, type_, _ in c.unfinished)
            raise HalideError(f"the lines of the define stage define {cycle} by each other")
        c.unfinished.append((name, source, result))
        value = fold(right, term, dict(zip(children(left), parameters, strict=True)))
        c.unfinished.pop()
        return value

    type_ = signed(args[0].type) if result.is_bool and lanes > 1 else result.with_lanes(lanes)
    return c.helper(f"to_{c_type(result)}_from" if name == "cast" else f"total_{name}", type_, define, *args)


def _approximation(c: C, name: str, a: Term) -> Term:
    def define(c: C, operand: Term) -> Term:
        def term(node: Node, operands: list[Term]) -> Term:
            if isinstance(node, Const):
                return c.constant(node.type.with_lanes(a.type.lanes), node.value)
            assert isinstance(node, Op)
            return apply(c, node.op, node.args[-1].type, node.type, operands)

        return fold(meaning_of(name), term, {OPERAND: operand})

    return c.helper(name, a.type, define, a)


def _extreme(c: C, name: str, a: Term, b: Term) -> Term:
    if a.type.is_integer and not c.dialect.native:
        return c.call(a.type, name, a, b)
    symbol = "<" if name == "min" else ">"
    return c.helper(name, a.type, lambda c, a, b: c.select(c.compare(a, symbol, b), a, b), a, b)


def _on_floats(c: C, name: str, args: list[Term]) -> Term:
    a, b = args[0], args[-1]
    rounds_badly = a.type.element == F32 and c.dialect.exact_floats and not c.dialect.rounds_division
    match name:
        case "div" | "sqrt" if rounds_badly and not c.dialect.has_float64:
            return rounded(c, name, args)
        case "div" | "sqrt" if rounds_badly:  # float64 is wide enough for the second rounding to be harmless
            return c.convert(_on_floats(c, name, [c.convert(arg, F64) for arg in args]), F32)
        case "div":
            return c.infix(a, "/", b)
        case "mod":
            return c.infix(a, "-", c.infix(b, "*", builtin(c, "floor", _on_floats(c, "div", args))))
        case "fma" if c.dialect.native and not c.dialect.exact_floats:  # contracted if the CPU can
            return c.infix(c.infix(a, "*", args[1]), "+", b)
    if name in elementary.FUNCTIONS and c.dialect.native and c.dialect.has_float64 and a.type.element == F32:
        return elementary.elementary(c, name, *args)
    return builtin(c, _BUILTIN_NAMES.get(name, name), *args)


def _on_integers(c: C, name: str, a: Term, b: Term) -> Term:
    """C's own operator, for operands on which it is defined."""
    match name:
        case "div" | "mod" if b.integer is None and c.dialect.native and a.type.is_vector:
            quotient = _divided_as_floats(c, a, b)
            return quotient if name == "div" else c.wrapping(a, "-", c.wrapping(quotient, "*", b))
        case "div" | "mod" | "shift_right":
            return c.infix(a, {"div": "/", "mod": "%", "shift_right": ">>"}[name], b)
        case "shift_left":
            return c.wrapping(a, "<<", b)
    return builtin(c, _BUILTIN_NAMES.get(name, name), a)


def _divided_as_floats(c: C, a: Term, b: Term) -> Term:
    """A CPU divides vectors only of floats. They have digits to spare, so no quotient rounds up to a whole."""
    if a.type.bits > (32 if c.dialect.has_float64 else 16):
        return c.infix(a, "/", b)
    real, whole = (F64, a.type) if a.type.bits == 32 else (F32, I32)
    return c.convert(c.convert(c.infix(c.convert(a, real), "/", c.convert(b, real)), whole), a.type)


def _cast(c: C, a: Term, source: Type, target: Type) -> Term:
    if target.is_bool:
        return a if source.is_bool else c.compare(a, "!=", 0)
    if source.is_bool and a.type.is_vector:
        return c.convert(c.infix(c.convert(a, signed(target)), "&", 1), target)
    return c.convert(a, target)
