"""RDom and RVar."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...ir import build
from ...ir.definitions import ReductionVariable
from ...ir.errors import HalideError
from ...ir.names import escaped
from .entities import Entity, checked_label, fresh_name, shown
from .expr import Expr, ExprLike, Operand, text_of, to_expr, type_of, wrap
from .images import Image
from .variables import Domain, RangeLike, Var, ranges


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


class _NoSuchDimension(HalideError, KeyError):
    """Halide raises a KeyError."""

    __str__ = Exception.__str__  # a KeyError's would quote the message


class RDom(Operand):
    """A box of points that an update visits in order, x fastest."""

    __slots__ = ("_box",)

    def __init__(self, region: Sequence[RangeLike] | Image | None = None, name: str = "") -> None:
        self._box: Domain | None = None
        if region is None:
            return
        axes = ranges(region._region() if isinstance(region, Image) else region, "the region of an RDom")
        if not axes:
            raise HalideError("an RDom needs at least one dimension")
        self._box = Domain(checked_label(name) or "r", axes)

    @property
    def _domain(self) -> Domain:
        if self._box is None:
            raise HalideError("an undefined RDom has no points: give it a list of (min, extent) pairs")
        return self._box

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
        return self._box is not None

    def same_as(self, other: RDom) -> bool:
        return self._box is other._box

    def dimensions(self) -> int:
        return len(self)

    def __len__(self) -> int:
        return len(self._domain.variables)

    def __iter__(self) -> Iterator[RVar]:
        return iter(rvars_of(self._domain))

    def __getitem__(self, dimension: int) -> RVar:
        if not 0 <= dimension < len(self):
            raise _NoSuchDimension(f"RDom {self._domain.label} has no dimension {dimension}: it has {len(self)}")
        return rvars_of(self._domain)[dimension]

    x = property(lambda self: self[0])
    y = property(lambda self: self[1])
    z = property(lambda self: self[2])
    w = property(lambda self: self[3])

    def __repr__(self) -> str:
        if not self.defined():
            return "<halide.RDom RDom()>"
        axes = ", ".join(f"({text_of(rvar.min())}, {text_of(rvar.extent())})" for rvar in self)
        return f"<RDom {self._domain.label!r} [{axes}]>"


VarOrRVar = Var | RVar | RDom


def loop_variable(var: VarOrRVar) -> Var | RVar:
    if not isinstance(var, VarOrRVar):
        raise HalideError(f"a schedule names loops by Var or RVar, not by {var!r}")
    return var._only_variable() if isinstance(var, RDom) else var
