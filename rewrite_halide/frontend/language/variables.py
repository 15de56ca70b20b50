"""Var, RVar and RDom."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ...ir import build, nodes
from ...ir.definitions import ReductionVariable
from ...ir.errors import HalideError
from ...ir.limits import MAX_DIMENSIONS, require_at_most
from ...ir.names import escaped
from ...ir.schedule import OUTERMOST
from ...ir.traversal import walk
from ..offered import HalideClass
from .entities import Entity, checked_label, fresh_name, shown
from .expr import Expr, ExprLike, Operand, index, node_of, text_of, to_expr, type_of, uses_of, wrap

if TYPE_CHECKING:
    from .images import Image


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
        return f"<Var {self.name()!r}>"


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
    inputs = {entity.name for entity in uses_of(values) if not isinstance(entity, Domain)}
    found = (node.name for node in walk(*map(node_of, values)) if isinstance(node, nodes.Variable))
    return [name for name in found if name.partition(".")[0] not in inputs]


def fixed_value(value: ExprLike, role: str) -> Expr:
    """An int32 that is known before the pipeline runs."""
    expr = index(value, role)
    calls = [node.name for node in walk(node_of(expr)) if isinstance(node, nodes.Call)]
    if moving := variables_in(expr) + calls:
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


class RVar(Operand):
    """A dimension of an RDom, or the name of a loop that a schedule makes out of one."""

    __slots__ = ("_domain", "_name")
    _name: str

    def __init__(self, name: str | RDom = "") -> None:
        self._domain: Domain | None = None
        if isinstance(name, RDom):
            self._domain, self._name = name._domain, name._only_variable()._name
        else:
            self._name = escaped(name) if checked_label(name) else fresh_name("r")

    def _variable(self) -> tuple[ReductionVariable, frozenset[Entity]]:
        if self._domain is None:
            raise HalideError(f"RVar {self.name()} belongs to no RDom, so it can only name a loop in a schedule")
        return next(v for v in self._domain.variables if v.name == self._name), self._domain.uses | {self._domain}

    def _as_expr(self) -> Expr:
        variable, uses = self._variable()
        return wrap(build.variable(variable.name), uses)

    def name(self) -> str:
        return shown(self._name)

    def min(self) -> Expr:
        variable, uses = self._variable()
        return wrap(variable.min, uses)

    def extent(self) -> Expr:
        variable, uses = self._variable()
        return wrap(variable.extent, uses)

    def __repr__(self) -> str:
        return f"<RVar {self.name()!r}>"


def rvars_of(domain: Domain) -> list[RVar]:
    rvars = [RVar("_") for _ in domain.variables]
    for rvar, variable in zip(rvars, domain.variables, strict=True):
        rvar._domain, rvar._name = domain, variable.name
    return rvars


class RDom(Operand):
    """A box of points that an update visits in order, x fastest."""

    __slots__ = ("_domain",)

    def __init__(self, region: Sequence[RangeLike] | Image, name: str = "") -> None:
        from .images import Image  # which imports this module

        axes = ranges(region._region() if isinstance(region, Image) else region, "the region of an RDom")
        if not axes:
            raise HalideError("an RDom needs at least one dimension")
        self._domain = Domain(checked_label(name) or "r", axes)

    def _only_variable(self) -> RVar:
        if len(self) != 1:
            raise HalideError(f"RDom {self._domain.label} has {len(self)} dimensions: pick one, with .x or .y")
        return self[0]

    def _as_expr(self) -> Expr:
        return to_expr(self._only_variable())

    def where(self, predicate: ExprLike) -> None:
        """Skip the points at which the predicate is false."""
        label = self._domain.label
        if self._domain.is_used:
            raise HalideError(f"RDom {label} cannot be given another predicate: a definition already uses it")
        if not type_of(predicate).is_bool:
            raise HalideError(f"the predicate of RDom {label} must be a bool, not {type_of(predicate)}")
        self._domain.conditions.append(to_expr(predicate))

    def defined(self) -> bool:
        return True

    def same_as(self, other: RDom) -> bool:
        return self._domain is other._domain

    def dimensions(self) -> int:
        return len(self)

    def __len__(self) -> int:
        return len(self._domain.variables)

    def __iter__(self) -> Iterator[RVar]:
        return iter(rvars_of(self._domain))

    def __getitem__(self, dimension: int) -> RVar:
        if not 0 <= dimension < len(self):
            raise HalideError(f"RDom {self._domain.label} has no dimension {dimension}: it has {len(self)}")
        return rvars_of(self._domain)[dimension]

    x = property(lambda self: self[0])
    y = property(lambda self: self[1])
    z = property(lambda self: self[2])
    w = property(lambda self: self[3])

    def __repr__(self) -> str:
        axes = ", ".join(f"({text_of(rvar.min())}, {text_of(rvar.extent())})" for rvar in self)
        return f"<RDom {self._domain.label!r} [{axes}]>"


VarOrRVar = Var | RVar | RDom


def loop_variable(var: VarOrRVar) -> Var | RVar:
    if not isinstance(var, VarOrRVar):
        raise HalideError(f"a schedule names loops by Var or RVar, not by {var!r}")
    return var._only_variable() if isinstance(var, RDom) else var
