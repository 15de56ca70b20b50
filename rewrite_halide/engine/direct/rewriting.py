"""Builds terms, and rewrites each as it is built.

A scalar takes the most particular line that matches, so those lines must lead to a normal form. A vector takes the
line that makes it cheapest, if any makes it cheaper.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, cast

from ...ir import build
from ...ir.limits import MAX_LANES
from ...ir.nodes import FALSE, TRUE, Call, Const, Expr, Load, Node, Op, Selected, Shuffle, Variable
from ...ir.operators import OPERATORS
from ...ir.traversal import children, fold, walk
from ...ir.types import Type
from ...rules.language import Rule, Stage, is_fold
from ...rules.library import builtin_rules
from .constants import computed, value_of
from .matching import Binding, head_of, interleaving
from .tables import Rewrite, key_of, tables

_DEEPEST = 32  # rewrites inside each other
_CLOSED = frozenset(("add", "sub", "mul", "div", "min", "max"))
_MOST_STEPS = 2000  # for one term
_MOST_REMEMBERED = 200_000


class _Inapplicable(Exception):
    """A right side that cannot be built: a fold overflows, or it would gather."""


class _Search:
    """The rewriting of one term. Lines that undo each other, or grow without end, are cut short."""

    __slots__ = ("cuts", "open", "steps")

    def __init__(self) -> None:
        self.open: list[Expr] = []
        self.steps = self.cuts = 0


class Rewriter:
    """The lines of one stage. Operators on constants are always computed."""

    def __init__(
        self, rules: Sequence[Rule], device: str = "cpu", fast_math: bool = False, stage: Stage = Stage.DIRECT
    ) -> None:
        self._choice = tuple(rules), device, fast_math
        self.tables, self._stage = tables(*self._choice), stage
        self.fired: Counter[str] = Counter()
        # Told of each rewrite: the rule, both terms, where they are equal, and whether math is fast.
        self.witness: Callable[[str, Expr, Expr, Expr, bool], None] | None = None
        self.remembered: dict[object, Any] = {}  # what was built, by what it was built from
        self._costs: dict[Node, int] = {}

    def at(self, stage: Stage) -> Rewriter:
        """One for another stage, which adds to the same counts."""
        other = Rewriter(*self._choice, stage)
        other.fired, other.witness = self.fired, self.witness
        return other

    def op(self, name: str, *args: Expr) -> Expr:
        """An operator, on operands that are rewritten already. A scalar beside a vector is broadcast."""
        found: Expr | None = self.remembered.get((name, args))
        if found is None:
            found = self.remembered[name, args] = self._operator(name, None, args, _Search())
        return found

    def cast(self, type_: Type, value: Expr) -> Expr:
        return value if value.type.element == type_.element else self._operator("cast", type_, (value,), _Search())

    def rewritten(self, term: Expr) -> Expr:
        """The term, of which only the top is looked at."""
        return self._rewritten(term, _Search())

    def alternatives(self, term: Expr, inner: Rewriter) -> Iterator[tuple[Expr, Expr]]:
        """The right side and the guard of every line that matches. `inner` builds what is below their tops."""
        for rule, instance, match in self.tables.rewrites(self._stage, key_of(term), False):
            for binding in match(term, {}):
                try:
                    guard = inner._built(instance.guard, binding, _Search())
                    if guard is not FALSE:
                        found = inner._top_as_written(instance.rhs, binding)
                        self._count(rule.name, term, found, guard)
                        yield found, guard
                except _Inapplicable:
                    pass

    def _count(self, name: str, term: Expr, found: Expr, guard: Expr = TRUE) -> None:
        self.fired[name] += 1
        if self.witness:
            self.witness(name, term, found, guard, self._choice[2])

    def _top_as_written(self, pattern: Expr, binding: Binding) -> Expr:
        if not isinstance(pattern, Op):
            return self._built(pattern, binding, _Search())
        return Op(pattern.type, pattern.op, tuple(self._built(arg, binding, _Search()) for arg in pattern.args))

    def _operator(self, name: str, type_: Type | None, args: Sequence[Expr], search: _Search) -> Expr:
        """`type_` is given for a conversion."""
        lanes, scalars = max([arg.type.lanes for arg in args]), args
        if lanes > 1:
            scalars = [uniform(arg) for arg in args]
            if not any(arg.type.is_vector for arg in scalars):
                return build.broadcast(self._operator(name, type_, scalars, search), lanes)
        elif type(args[-1]) is Const and all(type(arg) is Const for arg in args):
            result = type_ or cast(Type, OPERATORS[name].result(args[-1].type))  # type: ignore[misc]
            if (value := computed(name, result, cast("Sequence[Const]", args))) is not None:
                return value
        elif type(args[0]) is Const and args[0].type in OPERATORS[name].commutes_on:
            args = args[::-1]
        if name in _CLOSED and args[0].type is args[1].type:  # the commonest, which need no checks
            return self._rewritten(Op(args[0].type, name, tuple(args)), search)
        return self._rewritten(
            Op(type_.with_lanes(lanes), name, tuple(args)) if type_ else build.op(name, *args), search
        )

    def _rewritten(self, term: Expr, search: _Search) -> Expr:
        found: Expr | None = self.remembered.get(term)
        if found is not None:
            return found
        is_shaped = (term.type.is_vector or type(term) is Shuffle) and self._stage is not Stage.EMIT
        rewrites = self.tables.rewrites(self._stage, key_of(term), is_shaped)
        if not rewrites:
            return term
        search.steps += 1
        if term in search.open or len(search.open) >= _DEEPEST or search.steps > _MOST_STEPS:
            search.cuts += 1
            return term
        search.open.append(term)
        cuts, found = search.cuts, (self._cheapest if is_shaped else self._first)(term, rewrites, search)
        search.open.pop()
        if len(self.remembered) > _MOST_REMEMBERED:
            self.remembered.clear()
            self._costs.clear()
        if search.cuts == cuts:
            self.remembered[term] = found
        return found

    def _first(self, term: Expr, rewrites: Sequence[Rewrite], search: _Search) -> Expr:
        for rule, instance, match in rewrites:
            for binding in match(term, {}):
                if instance.guard is TRUE or value_of(instance.guard, binding) is TRUE:
                    try:
                        found = self._built(instance.rhs, binding, search)
                    except _Inapplicable:
                        return term
                    self._count(rule.name, term, found)
                    return found
        return term

    def _cheapest(self, term: Expr, rewrites: Sequence[Rewrite], search: _Search) -> Expr:
        best, name = term, None
        if type(term) is Load and not _may_have_phases(term.index):
            rewrites = [each for each in rewrites if type(cast(Load, each[1].lhs).index) is not Variable]
        for rule, instance, match in rewrites:
            assert instance.shape
            conditions = instance.shape.given, instance.guard, instance.shape.owed
            for binding in match(term, {}):
                if all(value_of(condition, binding) is TRUE for condition in conditions):
                    try:
                        found = build.broadcast(self._built(instance.rhs, binding, search), term.type.lanes)
                    except _Inapplicable:
                        continue
                    if self._cost(found) < self._cost(best):
                        best, name = found, rule.name
        if name:
            self._count(name, term, best)
        return best

    def _built(self, pattern: Expr, binding: Binding, search: _Search) -> Expr:
        if isinstance(pattern, Const | Variable):
            return pattern if isinstance(pattern, Const) else cast(Expr, binding[pattern])
        if is_fold(pattern):
            return _constant(pattern, binding)
        if isinstance(pattern, Op):
            args = [self._built(arg, binding, search) for arg in pattern.args]
            return self._operator(pattern.op, None if OPERATORS[pattern.op].result else pattern.type, args, search)
        if isinstance(pattern, Selected):
            return build.selected(pattern.instruction, *(binding[parameter] for parameter in pattern.args))
        if isinstance(pattern, Load):
            index = self._built(pattern.index, binding, search)
            if index.type.is_vector and head_of(index) not in ("ramp", "broadcast"):
                raise _Inapplicable
            return self._rewritten(build.load(pattern.type, binding[pattern.name], index), search)
        return self._rewritten(self._vector(pattern, binding, search), search)

    def _vector(self, pattern: Expr, binding: Binding, search: _Search) -> Expr:
        if isinstance(pattern, Shuffle):
            return build.shuffle([self._built(part, binding, search) for part in pattern.vectors], pattern.indices)
        assert isinstance(pattern, Call)
        if pattern.name == "interleave":
            vectors = [self._built(part, binding, search) for part in pattern.args]
            lanes = _within_limit(max(vector.type.lanes for vector in vectors), len(vectors))
            return build.shuffle([build.broadcast(each, lanes) for each in vectors], interleaving(len(vectors), lanes))
        first = self._built(pattern.args[0], binding, search)
        lanes = _within_limit(int(_constant(pattern.args[-1], binding).value))
        if pattern.name == "slice":
            start, stride = (int(_constant(number, binding).value) for number in pattern.args[1:3])
            return build.shuffle([first], [start + lane * stride for lane in range(lanes)])
        if pattern.name == "broadcast" or (lanes == 1 and not first.type.is_float):
            return build.broadcast(first, lanes)
        if lanes == 1:
            raise _Inapplicable
        return build.ramp(first, self._built(pattern.args[1], binding, search), lanes)

    def _cost(self, term: Expr) -> int:
        """Roughly, the vector instructions. Scalars are free, since there is one for all the lanes."""

        def combine(node: Node, below: list[int]) -> int:
            assert isinstance(node, Expr)
            if not (node.type.is_vector or isinstance(node, Shuffle)):
                return 0
            if not isinstance(node, Load):
                return {"broadcast": 1, "ramp": 2}.get(head_of(node), 3) + sum(below)
            if head_of(node.index) not in ("ramp", "broadcast"):
                return 8 * node.type.lanes + below[0]
            is_dense = head_of(node.index) == "ramp" and build.constant_of(cast(Expr, children(node.index)[1])) == 1
            return 3 if is_dense else 4 * node.type.lanes

        return fold(term, combine, self._costs)


def _may_have_phases(index: Expr) -> bool:
    """Only then is a line that matches every load worth its search."""
    nodes = walk(index, below=lambda node: children(node) if type(node) is Op and node.type.is_vector else ())
    heads = {head_of(node) for node in cast(Iterator[Expr], nodes) if node.type.is_vector}
    return "load" not in heads and not heads.isdisjoint(("div", "mod"))


def uniform(term: Expr) -> Expr:
    """The scalar that a broadcast spreads. Any other term is given back."""
    return term.args[0] if type(term) is Op and term.op == "broadcast" else term


def _constant(pattern: Expr, binding: Binding) -> Const:
    if (value := value_of(pattern, binding)) is None:
        raise _Inapplicable
    return value


def _within_limit(lanes: int, copies: int = 1) -> int:
    if lanes * copies > MAX_LANES:
        raise _Inapplicable
    return lanes


_current: ContextVar[Rewriter | None] = ContextVar("rewriter", default=None)


def current_rewriter() -> Rewriter:
    """That of the compilation in progress, and else one with the built-in rules."""
    return _current.get() or _builtin_rewriter()


@cache
def _builtin_rewriter() -> Rewriter:
    return Rewriter(builtin_rules())


@contextmanager
def rewriting_with(rewriter: Rewriter) -> Iterator[Rewriter]:
    token = _current.set(rewriter)
    try:
        yield rewriter
    finally:
        _current.reset(token)
