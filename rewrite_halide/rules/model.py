"""A rule as data."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ..ir.nodes import Call, CallKind, Expr, Node, Variable
from ..ir.types import Type


@dataclass(frozen=True)
class Instance:
    """A rule at one choice of types, as ordinary scalar expressions whose variables are the wildcards."""

    type: Type | None  # of the wildcards that the pattern leaves open, if there are any
    lhs: Expr
    rhs: Expr
    guard: Expr  # TRUE if there is none
    is_real: bool = False  # true of the reals only, so for fast math only


@dataclass(frozen=True)
class Rule:
    name: str
    rule_set: str  # its file's stem
    text: str  # as written, without the name or a comment
    file: str
    line: int
    instances: tuple[Instance, ...]  # one for each type; `<=>` gives two, one each way


def is_constant_wildcard(node: Node) -> bool:
    return isinstance(node, Variable) and re.fullmatch(r"c[0-9]+", node.name) is not None


def folded(expr: Expr) -> Expr:
    """`fold(expr)`."""
    return Call(expr.type, "fold", (expr,), CallKind.INTRINSIC)


def is_fold(node: Node) -> bool:
    return isinstance(node, Call) and node.kind is CallKind.INTRINSIC and node.name == "fold"
