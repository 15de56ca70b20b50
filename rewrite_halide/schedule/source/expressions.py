"""Expressions as Python that gives the same types and values. A long or shared part gets a line of its own."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, cast

import numpy as np

from ...ir import build
from ...ir.effects import PRINT, is_effect, is_undef
from ...ir.names import as_typed
from ...ir.nodes import TRUE, Call, Const, Expr, Node, Op, StringImm, Variable
from ...ir.operators import OPERATORS
from ...ir.text.terms import BITWISE
from ...ir.traversal import children, fold, walk
from ...ir.types import F32, HANDLE, I32, Type
from .identifiers import quoted

_LONGEST, _LONGEST_REPEATED = 72, 24  # characters of a part that has no name
_COMPARISON, _BITWISE, _SUM, _PRODUCT, _UNARY, _ATOM = range(6)
_RANKS = {_COMPARISON: ("eq", "ne", "lt", "le", "gt", "ge"), _SUM: ("add", "sub"), _PRODUCT: ("mul", "div", "mod")}
# Each operator's symbol, and its precedence in Python.
_INFIX = {name: (symbol, _BITWISE) for symbol, (_, name) in BITWISE.items()}
_INFIX |= {"or": ("|", _BITWISE), "and": ("&", _BITWISE)}
_INFIX |= {name: (OPERATORS[name].symbol or "", rank) for rank, names in _RANKS.items() for name in names}


class _Text(NamedTuple):
    code: str
    precedence: int = _ATOM

    def at_least(self, precedence: int) -> str:
        return self.code if self.precedence >= precedence else f"({self.code})"


def type_source(type_: Type) -> str:
    kind = "Float" if type_.is_float else "Int" if type_.is_signed else "UInt"
    return "hl.Bool()" if type_.is_bool else f"hl.{kind}({type_.bits})"


class Spelling:
    """The code of some expressions, which have no lets.

    `leaf` gives that of a variable, or of a call from that of its coordinates. `named` gives some code a name.
    """

    def __init__(
        self, roots: Sequence[Expr], leaf: Callable[[Variable | Call, str], str], named: Callable[[str], str]
    ) -> None:
        self._leaf, self._named = leaf, named
        self._uses = Counter([*roots, *(part for node in walk(*roots) for part in children(node))])
        self._texts: dict[Node, _Text] = {}

    def __call__(self, expr: Expr) -> str:
        """As an argument, where a bare number is an int32 or a float32."""
        fold(expr, self._text, self._texts)
        return self._argument(expr, is_root=True)

    def coordinates(self, args: Sequence[Expr]) -> str:
        return ", ".join(map(self, args)) or "()"

    def _argument(self, expr: Expr, is_root: bool = False) -> str:
        if isinstance(expr, Const) and expr.type in (I32, F32):
            return _number(expr)
        return (self._texts[expr] if is_root else self._part(expr)).code

    def _arguments(self, exprs: Sequence[Expr]) -> str:
        return ", ".join(map(self._argument, exprs))

    def _part(self, expr: Expr) -> _Text:
        if len(self._texts[expr].code) > _LONGEST and children(expr):
            self._texts[expr] = _Text(self._named(self._texts[expr].code))
        return self._texts[expr]

    def _text(self, node: Node, _: object) -> _Text:
        match node:
            case Const():
                maker = "Expr" if node.type.is_bool else node.type.short_name
                return _Text(f"hl.{maker}({_number(node)})")
            case StringImm():
                return _Text(quoted(as_typed(node.value)))
            case Variable():
                return _Text(self._leaf(node, ""))
            case Call() if node.type == HANDLE:
                return _Text("")  # its effect spells it
            case Op():
                text = self._operator(node)
            case _:
                text = _Text(self._call(cast(Call, node)))
        return _Text(self._named(text.code)) if self._uses[node] > 1 and len(text.code) > _LONGEST_REPEATED else text

    def _call(self, call: Call) -> str:
        if not (is_effect(call) or is_undef(call)):
            return self._leaf(call, self._arguments(call.args) or "()")
        if not call.args:
            return f"hl.undef({type_source(call.type)})"
        value, condition, message = call.args
        words = ", ".join([self._argument(value), *self._words(cast(Call, message).args, call.name == PRINT)])
        if call.name == PRINT:
            return f"hl.print({words})" if condition is TRUE else f"hl.print_when({self._argument(condition)}, {words})"
        if isinstance(condition, Op) and condition.op == "not":
            return f"hl.require({self._argument(condition.args[0])}, {words})"
        return f"hl.require(~{self._part(condition).at_least(_UNARY)}, {words})"

    def _words(self, parts: Sequence[Expr], is_printed: bool) -> Iterator[str]:
        """Those that follow the value in a message. A space comes before each, and an empty one has only that."""
        codes = [self._argument(part) for part in (parts[1:-1] if is_printed else parts[2:])]
        for code, following in zip(codes, [*codes[1:], '" "'], strict=False):
            if code == '" "':
                yield '""' if following == code else following

    def _operator(self, node: Op) -> _Text:
        args, first = node.args, node.args[0]
        if node.op in _INFIX:
            return self._infix(node)
        match node.op:
            case "not" | "bitwise_not":
                return _Text(f"~{self._part(first).at_least(_UNARY)}", _UNARY)
            case "cast" if node.type.is_bool:
                return _Text(f"{self._part(first).at_least(_SUM)} != 0", _COMPARISON)
            case "cast":
                return _Text(f"hl.{node.type.short_name}({self._part(first).code})")
            case "reinterpret":
                return _Text(f"hl.reinterpret({type_source(node.type)}, {self._argument(first)})")
            case "fma":  # Halide's Python has none, so only a rule can have made it, out of just this
                return fold(build.add(build.mul(*args[:2]), args[2]), self._text, self._texts)
            case "max" if isinstance(first, Op) and first.op == "min" and self._uses[first] == 1:
                return _Text(f"hl.clamp({self._arguments([first.args[0], args[1], first.args[1]])})")
        return _Text(f"hl.{node.op.replace('approximate_', 'fast_')}({self._arguments(args)})")

    def _infix(self, node: Op) -> _Text:
        (symbol, precedence), (a, b) = _INFIX[node.op], node.args
        # Comparisons don't chain here, and few recall how the operators on bits rank.
        left = {_COMPARISON: _SUM, _BITWISE: _UNARY}.get(precedence, precedence)
        is_shift = node.op.startswith("shift")
        if _may_be_bare(b) and not (is_shift and cast(Const, b).value < 0):
            operands = self._part(a).at_least(left), _number(cast(Const, b))
        else:
            is_bare = _may_be_bare(a) and not is_shift
            first = _number(cast(Const, a)) if is_bare else self._part(a).at_least(left)
            operands = first, self._part(b).at_least(max(left, precedence + 1))
        return _Text(f" {symbol} ".join(operands), precedence)


def _may_be_bare(operand: Expr) -> bool:
    """Whether Python's number takes the right type beside an expression."""
    if not isinstance(operand, Const):
        return False
    return operand.type == F32 or (operand.type.is_integer and I32.lowest <= operand.value <= I32.highest)


def _number(constant: Const) -> str:
    value = constant.value
    if not constant.type.is_float:
        return str(bool(value) if constant.type.is_bool else int(value))
    if not math.isfinite(value):
        return f'float("{value}")'
    shortest = float(str(np.dtype(constant.type.dtype).type(value)))
    return repr(shortest if build.const(constant.type, shortest) is constant else float(value))
