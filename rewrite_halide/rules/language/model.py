"""A rule as data."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from ...ir.nodes import Call, CallKind, Expr, Node, Variable
from ...ir.types import Type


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
    types: tuple[Type | None, ...]  # each `Instance.type` that it claims
    # Building expressions costs more than reading the rule, and most runs need few of the types.
    instances_at: Callable[[Type | None], tuple[Instance, ...]] = field(compare=False, repr=False)
    unfit_types: tuple[Type, ...] = ()  # in a class that it names, but ill typed there

    @cached_property
    def instances(self) -> tuple[Instance, ...]:
        """One for each type. `<=>` gives two, with all those from left to right first."""
        return tuple(chain.from_iterable(zip(*map(self.instances_at, self.types), strict=True)))


CONSTANT_WILDCARD = re.compile(r"c[0-9]+")


def is_constant_wildcard(node: Node) -> bool:
    return isinstance(node, Variable) and CONSTANT_WILDCARD.fullmatch(node.name) is not None


def folded(expr: Expr) -> Expr:
    """`fold(expr)`."""
    return Call(expr.type, "fold", (expr,), CallKind.INTRINSIC)


def is_fold(node: Node) -> bool:
    return isinstance(node, Call) and node.kind is CallKind.INTRINSIC and node.name == "fold"
