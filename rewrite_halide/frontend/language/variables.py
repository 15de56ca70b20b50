"""Var, and the variables and ranges that expressions are over."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...ir import build, nodes
from ...ir.definitions import ReductionVariable
from ...ir.errors import HalideError
from ...ir.limits import MAX_DIMENSIONS, require_at_most
from ...ir.names import escaped
from ...ir.schedule import OUTERMOST
from ...ir.traversal import walk
from ..offered import HalideClass
from .entities import Entity, checked_label, fresh_name, shown
from .expr import Expr, ExprLike, Operand, index, node_of, text_of, uses_of, wrap


class Var(Operand):
    """Two Vars with one name are the same Var."""

    __slots__ = ("_name",)

    def __init__(self, name: str = "") -> None:
        self._name = escaped(name) if checked_label(name) else fresh_name("v")

    def _as_expr(self) -> Expr:
        return wrap(build.variable(self._name))

    def name(self) -> str:
        return shown(self._name)

    def same_as(self, other: Var) -> bool:
        return self._name == other._name

    def is_implicit(self) -> bool:
        return implicit_index(self._name) >= 0

    def implicit_index(self) -> int:
        return implicit_index(self._name)

    def is_placeholder(self) -> bool:
        return self._name == "_"

    @staticmethod
    def implicit(n: int) -> Var:
        return Var(f"_{n}")

    @staticmethod
    def outermost() -> Var:
        return Var(OUTERMOST)

    def __str__(self) -> str:
        return self.name()

    def __repr__(self) -> str:
        return f"<halide.Var {self.name()!r}>"


def var_named(name: str) -> Var:
    """The Var that the IR knows by `name`."""
    var = Var("_")
    var._name = name
    return var


def implicit_index(name: str) -> int:
    return int(name[1:]) if re.fullmatch("_(0|[1-9][0-9]?)", name) else -1


def vars(names: str) -> tuple[Var, ...]:
    """A Var for each word."""
    return tuple(Var(name) for name in names.split())


def coordinates(key: ExprLike | Sequence[ExprLike], dimensions: int, callee: str) -> list[Expr]:
    """What is between brackets, as int32s, with `_` standing for as many implicit Vars as fill `dimensions`."""
    args = list(key) if isinstance(key, Sequence) else [key]
    gaps = [position for position, arg in enumerate(args) if isinstance(arg, Var) and arg.is_placeholder()]
    if gaps[1:]:
        raise HalideError(f"the arguments of {callee} have more than one placeholder _")
    if gaps:
        args[gaps[0] : gaps[0] + 1] = map(Var.implicit, range(dimensions - len(args) + 1))
    return [index(arg, f"argument {position} of {callee}") for position, arg in enumerate(args)]


def variables_in(*values: ExprLike) -> list[str]:
    """The Vars and RVars, in order of first use. Params and the shapes of images are left out."""
    fixed = {variable for entity in uses_of(values) for variable in entity.fixed_variables()}
    return [node.name for node in walk(*map(node_of, values)) if isinstance(node, nodes.Variable) and node not in fixed]


def fixed_value(value: ExprLike, role: str, may_load: bool = True) -> Expr:
    """An int32 that is known before the pipeline's loops run."""
    expr = index(value, role)
    calls = [node for node in walk(node_of(expr)) if isinstance(node, nodes.Call)]
    if any(call.kind is nodes.CallKind.INTRINSIC for call in calls):
        raise HalideError(
            f"{role} cannot hold print, require, undef or a random number. Pipeline.add_requirement checks Params"
        )
    if moving := variables_in(expr) + [c.name for c in calls if not (may_load and c.kind is nodes.CallKind.IMAGE)]:
        raise HalideError(f"{role} is {text_of(expr)}, which depends on {shown(moving[0])}: use constants and Params")
    return expr


class Range(HalideClass):
    min: Expr
    extent: Expr

    def __init__(self, min: ExprLike | tuple[ExprLike, ExprLike] | None = None, extent: ExprLike | None = None) -> None:
        low, extent = min if isinstance(min, tuple) else (min, extent)
        self.min, self.extent = Expr(low), Expr(extent)


RangeLike = Range | Sequence[ExprLike | None]


def ranges(region: Sequence[RangeLike], role: str) -> list[Range]:
    if isinstance(region, Sequence) and all(
        isinstance(item, Range) or (isinstance(item, Sequence) and len(item) == 2) for item in region
    ):
        return [item if isinstance(item, Range) else Range(*item) for item in region]
    raise HalideError(f"{role} must be a list of (min, extent) pairs, not {region!r}")


class Domain(Entity):
    def __init__(self, label: str, region: Sequence[Range]) -> None:
        super().__init__(label)
        require_at_most(len(region), MAX_DIMENSIONS, f"RDom {label}", "dimensions")
        variables, bounds = [], []
        for dimension, axis in enumerate(region):
            low = fixed_value(axis.min, f"the min of dimension {dimension} of RDom {label}")
            extent = fixed_value(axis.extent, f"the extent of dimension {dimension} of RDom {label}")
            name = self.name.replace("$", f"${'xyzw'[dimension] if dimension < 4 else f'd{dimension}'}$")
            variables.append(ReductionVariable(name, node_of(low), node_of(extent)))
            bounds += [low, extent]
        self.variables = tuple(variables)
        self.uses = uses_of(bounds)
        self.conditions: list[Expr] = []
        self.is_used = False


def domains_in(*values: ExprLike) -> list[Domain]:
    """In order of first use."""
    owners = {v.name: domain for domain in uses_of(values) if isinstance(domain, Domain) for v in domain.variables}
    return list(dict.fromkeys(owners[name] for name in variables_in(*values) if name in owners))
