"""A rule as a query, and what its wildcards stand for in a match."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple, cast

from ...ir import build
from ...ir.nodes import Call, Const, Expr, Load, Node, Op, Reduce, Variable
from ...ir.traversal import children, walk, with_children
from ...ir.types import I32
from ...rules.language import Instance, is_constant_wildcard, is_fold
from ..direct.constants import computed
from .coordinates import ZERO, Linear, linear, tidied, written
from .graph import Atom, Graph, head_of, operands
from .scope import Scope


class Function(NamedTuple):
    """What `f` of `f(r)` stands for."""

    parameters: tuple[Variable, ...]
    body: Expr


class Binding(NamedTuple):
    terms: dict[Expr, Expr]  # of the wildcards; and of the left side's bound variables
    functions: dict[str, Function]


class NoResult(Exception):
    """A side can't be built from a match. The text says why."""


class _Leaf(NamedTuple):
    pattern: Expr
    column: int
    bound: Mapping[Expr, int]  # the column of each variable that is bound around it


def _is_function(node: Node) -> bool:
    return type(node) is Call and not is_fold(node)


class Law:
    def __init__(self, instance: Instance) -> None:
        self.instance, self.width = instance, 0
        self.atoms: list[Atom] = []
        self._leaves: list[_Leaf] = []
        self._variables: dict[Expr, int] = {}
        self._enter(instance.lhs, {})
        # Those that bind a wildcard come before those that only use one.
        self._leaves.sort(key=lambda leaf: (_is_function(leaf.pattern), not _is_plain(leaf)))

    def _enter(self, pattern: Expr, bound: Mapping[Expr, int]) -> int:
        if pattern in bound:
            return bound[pattern]
        column, self.width = self.width, self.width + 1
        if type(pattern) is Reduce:
            variable, inner, self.width = build.variable(pattern.name), self.width, self.width + 1
            self._variables.setdefault(variable, inner)
            ends = self._enter(pattern.min, bound), self._enter(pattern.extent, bound)
            body = self._enter(pattern.body, {**bound, variable: inner})
            self.atoms.append(Atom(column, head_of(pattern), (inner, *ends, body)))
        elif type(pattern) is Op:
            self.atoms.append(Atom(column, head_of(pattern), tuple(self._enter(arg, bound) for arg in pattern.args)))
        else:
            self._leaves.append(_Leaf(pattern, column, bound))
        return column

    @cached_property
    def substitutes(self) -> bool:
        """Whether its right side takes a body at other points, or over another range, than its left side does."""
        return any(places != self._places.get(name) for name, places in _places(self.instance.rhs).items())

    @cached_property
    def _places(self) -> dict[str, set[tuple[Expr, ...]]]:
        return _places(self.instance.lhs)

    def bound(self, match: Sequence[Expr], graph: Graph) -> Binding | None:
        """None if a wildcard does not fit what it met."""
        scope = graph.scope
        binding = Binding({pattern: match[column] for pattern, column in self._variables.items()}, {})
        for pattern, column, bound in self._leaves:
            term, around = match[column], {variable: match[place] for variable, place in bound.items()}
            if type(pattern) is Const:
                fits = term is pattern
            elif type(pattern) is Variable:
                fits = scope.counters(term).isdisjoint(around.values())
                fits &= type(term) is Const or not is_constant_wildcard(pattern)
                fits &= binding.terms.setdefault(pattern, term) is term
            else:
                fits = _matches(pattern, term, around, binding, graph)
            if not fits:
                return None
        return binding


law_of = lru_cache(maxsize=4096)(Law)


def _is_plain(leaf: _Leaf) -> bool:
    args = children(leaf.pattern)
    return len(set(args)) == len(args) and all(arg in leaf.bound for arg in args)


def _places(side: Expr) -> dict[str, set[tuple[Expr, ...]]]:
    """For each function wildcard, its arguments and the ranges of the variables among them."""
    found: dict[str, set[tuple[Expr, ...]]] = {}
    for call, ranges in calls_under(side, {}):
        found.setdefault(call.name, set()).add(tuple(end for arg in call.args for end in (arg, *ranges.get(arg, ()))))
    return found


Ranges = Mapping[Expr, tuple[Expr, Expr]]


def calls_under(pattern: Node, ranges: Ranges) -> Iterator[tuple[Call, Ranges]]:
    """Each use of a function wildcard, with the mins and extents of the variables around it."""
    if _is_function(pattern):
        yield cast(Call, pattern), ranges
    if type(pattern) is Reduce:
        yield from calls_under(pattern.body, {**ranges, build.variable(pattern.name): (pattern.min, pattern.extent)})
    else:
        for part in children(pattern):
            yield from calls_under(part, ranges)


def _matches(pattern: Expr, term: Expr, around: Mapping[Expr, Expr], binding: Binding, graph: Graph) -> bool:
    """Of a function wildcard or a load, which is a function of its index that only a load can be."""
    if type(pattern) is Load:
        is_load = type(term) is Load and term.type is pattern.type and term.predicate is pattern.predicate
        if not is_load:
            return False
        index = build.variable("index.0")
        buffer = Function((index,), with_children(term, [index, pattern.predicate]))
        if binding.functions.setdefault(pattern.name, buffer) != buffer:
            return False
        if type(pattern.index) is Variable and pattern.index not in around:
            binding.terms.setdefault(pattern.index, cast(Load, term).index)
    elif type(pattern) is Call and not is_fold(pattern) and pattern.name not in binding.functions:
        function = _function(pattern.args, term, around, binding, graph.scope)
        if function is not None:
            binding.functions[pattern.name] = function
        return function is not None
    if not all(type(node) is not Variable or node in binding.terms for node in walk(pattern)):
        return False
    try:
        again = Builder(binding._replace(terms={**binding.terms, **around}), graph.scope, {}).built(pattern)
    except NoResult:
        return False
    is_outside = graph.scope.counters(term).isdisjoint(set(around.values()) - graph.scope.counters(again))
    return is_outside and (graph.find(again) is term or tidied(again) is tidied(term))


def _function(
    args: Sequence[Expr], term: Expr, around: Mapping[Expr, Expr], binding: Binding, scope: Scope
) -> Function | None:
    """The f for which `f(args)` is the term. Each argument is an offset plus or minus one bound variable."""
    parameters: dict[Variable, Expr] = {}
    for arg in args:
        form = linear(arg)
        own = [atom for atom in form.multiples if not around.keys().isdisjoint(walk(atom))]
        if len(own) != 1 or own[0] not in around or abs(sign := form.multiples[own[0]]) != 1:
            return None
        variable, offset = cast(Variable, around[own[0]]), written(form.plus(Linear({own[0]: sign}), -1))
        if type(offset) is Variable and offset not in binding.terms and sign == 1:
            found = _offset_of(variable, term, set(around.values()), is_constant_wildcard(offset), scope)
            if found is None:
                return None
            binding.terms[offset] = found
        if variable in parameters or any(type(n) is Variable and n not in binding.terms for n in walk(offset)):
            return None
        shift = linear(Builder(binding, scope, {}).built(offset))
        parameters[variable] = written(ZERO.plus(Linear({variable: 1}).plus(shift, -1), sign))
    if not scope.counters(term).isdisjoint(set(around.values()) - parameters.keys()):
        return None
    moved: dict[Expr, Expr] = {variable: value for variable, value in parameters.items() if value is not variable}
    return Function(tuple(parameters), _substituted(term, moved, scope))


def _offset_of(variable: Variable, term: Expr, bound: set[Expr], is_constant: bool, scope: Scope) -> Expr | None:
    """What the first coordinate that has a variable adds to it."""
    places = (cast(Expr, arg) for node in walk(term) if type(node) in (Call, Load) for arg in children(node))
    forms = (linear(place) for place in (*places, term) if place.type is I32)
    form = next((each for each in forms if each.multiples.get(variable) == 1), ZERO)
    outside = bound | scope.binders(term)
    atoms = {a: n for a, n in form.multiples.items() if not is_constant and outside.isdisjoint(scope.counters(a))}
    return written(Linear(atoms, form.constant)) if atoms or form.constant else None


def _substituted(body: Expr, values: Mapping[Expr, Expr], scope: Scope) -> Expr:
    if not values:
        return body
    if not scope.binders(body).isdisjoint(node for term in (*values, *values.values()) for node in walk(term)):
        raise NoResult("a variable would be bound by another reduction")
    return tidied(body, values)


Binders = dict[tuple[object, ...], Variable]  # those that laws have made, so that a match gives one term each time


class Called(NamedTuple):
    """A use of a function wildcard."""

    name: str
    args: Sequence[Expr]
    around: Sequence[Reduce]  # in the pattern
    term: Expr


class Builder:
    """Builds the sides of a law, and keeps what their reductions and their function wildcards became."""

    def __init__(self, binding: Binding, scope: Scope, binders: Binders) -> None:
        self._binding, self._scope, self._binders = binding, scope, binders
        self.reductions: dict[Expr, Expr] = {}
        self.calls: list[Called] = []

    def built(self, pattern: Expr, bound: Mapping[Expr, Expr] = {}, around: tuple[Reduce, ...] = ()) -> Expr:
        if type(pattern) is Variable:
            return bound.get(pattern) or self._outside(self._binding.terms[pattern], bound)
        if type(pattern) is Reduce:
            return self._reduction(pattern, bound, around)
        parts = [self.built(cast(Expr, part), bound, around) for part in children(pattern)]
        if is_fold(pattern):
            return parts[0]
        if type(pattern) is Call or type(pattern) is Load:
            parameters, body = self._binding.functions[pattern.name]
            self._outside(body, {name: each for name, each in bound.items() if each not in parameters})
            values: dict[Expr, Expr] = {p: arg for p, arg in zip(parameters, parts, strict=False) if p is not arg}
            self.calls.append(
                Called(pattern.name, parts[: len(parameters)], around, _substituted(body, values, self._scope))
            )
            return self.calls[-1].term
        if type(pattern) is Op and all(type(part) is Const for part in parts):
            if (value := computed(pattern.op, pattern.type, cast("list[Const]", parts))) is None:
                raise NoResult("its constants overflow")
            return value
        return with_children(pattern, parts)

    def _outside(self, term: Expr, bound: Mapping[Expr, Expr]) -> Expr:
        if not self._scope.counters(term).isdisjoint(bound.values()):
            raise NoResult("a variable would be bound by another reduction")
        return term

    def _reduction(self, pattern: Reduce, bound: Mapping[Expr, Expr], around: tuple[Reduce, ...]) -> Expr:
        name = operands(pattern)[0]
        start, extent = (tidied(self.built(end, bound, around)) for end in (pattern.min, pattern.extent))
        variable = cast("Variable | None", self._binding.terms.get(name))
        if variable is None or self._scope.ranges[variable] != (start, extent):
            matched = (term for term in self._binding.terms.values() if term in self._scope.ranges)
            if (key := (*matched, name, start, extent)) not in self._binders:
                self._binders[key] = self._scope.binder(start, extent)
            variable = self._binders[key]
        body = self.built(pattern.body, {**bound, name: variable}, (*around, pattern))
        if variable in self._scope.binders(body):
            raise NoResult("a variable would be bound by another reduction")
        found = self.reductions[pattern] = build.reduction(pattern.op, variable.name, start, extent, body)
        return found
