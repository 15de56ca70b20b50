"""Inline reductions. Each is an anonymous Func, of the expression's free variables, with one update."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any, Protocol

from ...ir import build, traversal
from ...ir.errors import HalideError
from .definitions import FuncState
from .domains import RDom, rvars_of
from .entities import checked_label
from .expr import Expr, ExprLike, arithmetic, convert, node_of, to_expr, type_of, wrap
from .functions import select
from .variables import Domain, Var, domains_in, var_named, variables_in

# From the expression and the domain: the first values, and the update as a function of the values so far.
_Recipe = Callable[[Expr, Domain], tuple[list[Expr], Callable[[list[Expr]], list[Expr]]]]


class _Reduction(Protocol):
    def __call__(self, *args: RDom | ExprLike | str, **keywords: RDom | ExprLike | str) -> Any: ...


def _domain_of(expr: Expr, name: str) -> Domain:
    domains = domains_in(expr)
    if not domains:
        raise HalideError(f"the expression given to {name} uses no reduction domain: use an RDom in it")
    if domains[1:]:
        labels = " and ".join(", ".join(rvar.name() for rvar in rvars_of(domain)) for domain in domains)
        raise HalideError(
            f"the expression given to {name} uses multiple reduction domains, {labels}: pass one of them first"
        )
    return domains[0]


def _reduce(recipe: _Recipe, rdom: RDom | None, expr: Expr, name: str) -> tuple[list[Expr], Domain]:
    domain = _domain_of(expr, name) if rdom is None else rdom._domain
    own = {variable.name for variable in domain.variables}
    free = [name for name in variables_in(expr, *domain.conditions) if name not in own]
    # Other domains' RVars become the Func's pure Vars.
    others = {rvar._name: rvar for other in domains_in(expr) if other is not domain for rvar in rvars_of(other)}
    args = [Var() if name in others else var_named(name) for name in free]
    renamed = {build.variable(name): node_of(arg) for name, arg in zip(free, args, strict=True)}
    first, update = recipe(wrap(traversal.replace(node_of(expr), renamed), expr._uses), domain)
    func = FuncState(name)
    func.define(args, first)
    func.define(args, update(func.call(args)))
    if func.domains[1] is None:
        problem = f"the expression given to {name} doesn't use RDom {domain.label}, so as in Halide it counts only once"
        warnings.warn(problem, RuntimeWarning, stacklevel=4)
    return func.call([others[name] if name in others else var_named(name) for name in free]), domain


def _reduction(default_name: str, recipe: _Recipe, result: Callable[[list[Expr], Domain], Any]) -> _Reduction:
    def implicit(expr: ExprLike, name: str = default_name) -> Any:
        return result(*_reduce(recipe, None, to_expr(expr), checked_label(name) or default_name))

    def explicit(rdom: RDom, expr: ExprLike, name: str = default_name) -> Any:
        if not isinstance(rdom, RDom):
            raise HalideError(f"{default_name} takes an expression, or an RDom and an expression, not {rdom!r} first")
        return result(*_reduce(recipe, rdom, to_expr(expr), checked_label(name) or default_name))

    def reduction(*args: Any, **keywords: Any) -> Any:
        operands = [arg for arg in (*args, *keywords.values()) if not isinstance(arg, str)]
        if len(operands) not in (1, 2):
            raise HalideError(f"{default_name} takes an expression, or an RDom and an expression")
        return explicit(*args, **keywords) if operands[1:] else implicit(*args, **keywords)

    reduction.__name__ = reduction.__qualname__ = default_name
    reduction.__doc__ = f"`{default_name}([rdom,] expr, name={default_name!r})`"
    return reduction


def _fold(name: str, operator: str, identity: Callable[[Expr], Expr]) -> _Reduction:
    def recipe(expr: Expr, domain: Domain) -> tuple[list[Expr], Callable[[list[Expr]], list[Expr]]]:
        return [identity(expr)], lambda so_far: [arithmetic(operator, so_far[0], expr)]

    return _reduction(name, recipe, lambda values, domain: values[0])


def _search(name: str, beats: str, worst: Callable[[Expr], Expr]) -> _Reduction:
    """Gives the coordinates of the first best point, then its value."""

    def recipe(expr: Expr, domain: Domain) -> tuple[list[Expr], Callable[[list[Expr]], list[Expr]]]:
        rvars = rvars_of(domain)
        first, point = [*(rvar.min() for rvar in rvars), worst(expr)], [*map(to_expr, rvars), expr]
        if not domain.conditions:
            return first, lambda so_far: list(select(arithmetic(beats, expr, so_far[-1]), point, so_far))

        # A predicate may exclude the corner, so the first point that it lets in must win even a tie with `worst`.
        def update(so_far: list[Expr]) -> list[Expr]:
            is_better = arithmetic(beats, expr, so_far[-2]) | (~so_far[-1] & (expr == so_far[-2]))
            return list(select(is_better, [*point, True], so_far))

        return [*first, to_expr(False)], update

    return _reduction(name, recipe, lambda values, domain: tuple(values[: len(domain.variables) + 1]))


def _lowest(expr: Expr) -> Expr:
    return expr.type().min()


def _highest(expr: Expr) -> Expr:
    return expr.type().max()


sum = _fold("sum", "add", lambda expr: convert(type_of(expr), 0))
product = _fold("product", "mul", lambda expr: convert(type_of(expr), 1))
maximum = _fold("maximum", "max", _lowest)
minimum = _fold("minimum", "min", _highest)
argmax = _search("argmax", "gt", _lowest)
argmin = _search("argmin", "lt", _highest)
