"""A pipeline's definitions as terms, in which an update over an RDom is a reduction."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import cast

from ...engine.binders import tidied
from ...ir import build
from ...ir.contents import conjuncts
from ...ir.definitions import Definition, Function, Pipeline
from ...ir.nodes import REDUCTIONS, TRUE, Call, CallKind, Const, Expr, Node, Op, Reduce
from ...ir.operators import TAGS
from ...ir.traversal import children, count_nodes, replace, substitute, transform, walk
from ..accesses import calls_in, pure_dimensions
from .knowledge import Knowledge

_LARGEST_UNFOLDED = 120  # nodes of a Func
_MOST_UNFOLDED = 16  # calls, for one Func
# Intrinsics that mark parts of a term while it is put together: the value of a Func, and a condition of `where`.
_NAMED, _GUARD = "named", "guard"


@dataclass
class Root:
    """Terms that are rewritten together: a Func's values, or else those of one of its stages."""

    function: Function
    stage: int | None
    terms: Sequence[Expr] = ()
    members: list[str] = field(default_factory=list)  # the Funcs that only these read, which are unfolded in them
    named: set[Expr] = field(default_factory=set)  # the parts that were Funcs
    guards: set[Expr] = field(default_factory=set)


def _marked(name: str, term: Expr) -> Expr:
    return Call(term.type, name, (term,), CallKind.INTRINSIC)


class Lifting:
    def __init__(self, pipeline: Pipeline, scope: Knowledge) -> None:
        self._pipeline, self._scope = pipeline, scope
        self._functions = {f.name: f for f in pipeline.functions if may_change(f) and f.name not in pipeline.kept}
        self._values: dict[str, tuple[Expr, ...] | None] = {}
        self._calls = Counter(output.name for output in pipeline.outputs for _ in range(2))
        for function in pipeline.functions:
            calls = calls_in(expr for stage in function.stages for expr in stage.expressions)
            self._calls.update(call.name for call in calls if call.name != function.name)

    def roots(self) -> list[Root]:
        """Producers first."""
        roots, unfolded = list[Root](), set[str]()
        for function in reversed(self._functions.values()):
            if function.name in unfolded:
                continue
            if (values := self._values_of(function)) is not None:
                found = [self._root(Root(function, None), values)]
            else:
                stages = reversed([*enumerate(function.stages)])
                found = [self._root(Root(function, n), stage.values) for n, stage in stages if self._is_plain(stage)]
            roots += found
            unfolded.update(name for root in found for name in root.members)
        return roots[::-1]

    def _is_plain(self, stage: Definition) -> bool:
        """Whether a part of it can be computed apart. Under a predicate, that may read what the stage does not."""
        return stage.predicate is TRUE or self._scope.may_assume

    def _root(self, root: Root, values: Sequence[Expr]) -> Root:
        def unmarked(node: Node) -> Node:
            if type(node) is Call and node.kind is CallKind.INTRINSIC and node.name in (_NAMED, _GUARD):
                (root.named if node.name == _NAMED else root.guards).add(node.args[0])
                return node.args[0]
            return node

        budget = iter(range(_MOST_UNFOLDED))
        has_loops = bool(root.function.stages[1:])
        root.terms = [transform(self._unfolded(v, root, budget), unmarked) if has_loops else v for v in values]
        return root

    def _unfolded(self, term: Expr, root: Root, budget: Iterator[int]) -> Expr:
        """With the definitions of the Funcs that the laws could see into, in the place of their calls."""
        shared: set[Node] = set()  # the calls that have come from Funcs with other readers
        while calls := self._to_unfold(term, shared):
            values: dict[Expr, Expr] = {}
            for call in calls:
                if next(budget, None) is None:
                    return replace(term, values)
                function = self._functions[call.name]
                value = cast(tuple[Expr, ...], self._values_of(function))[call.value_index]
                value = tidied(
                    self._scope.renamed(value), dict(zip(map(build.variable, function.vars), call.args, strict=True))
                )
                values[call] = _marked(_NAMED, value)
                if self._calls[call.name] == 1 and call not in shared:
                    root.members.append(call.name)
                else:
                    shared.update(calls_in([value]))
            term = replace(term, values)
        return term

    def _to_unfold(self, term: Expr, shared: set[Node]) -> list[Call]:
        """A weight, a factor of a product of matrices or an inner reduction has a coordinate that only RVars move."""
        scope, found = self._scope, dict[Call, None]()
        for outer in (node for node in walk(term, below=_operands) if type(node) is Reduce):
            near = set(walk(outer.body, below=lambda node, op=outer.op: _operands(node) if _is_near(node, op) else ()))  # type: ignore[misc]
            for call in (node for node in walk(outer.body, below=_operands) if type(node) is Call):
                function = self._functions.get(call.name) if call.kind is CallKind.FUNC else None
                values = function and not any(map(scope.reads, call.args)) and self._values_of(function)
                if not values or count_nodes(value := values[call.value_index]) > _LARGEST_UNFOLDED:
                    continue
                counters = list(map(scope.counters, call.args))
                is_wanted = any(each and each <= scope.ranges.keys() for each in counters)
                if scope.binders(value):
                    is_wanted &= self._calls[call.name] == 1 and call in near and call not in shared
                    is_wanted &= all(len(each) <= 1 for each in counters)
                    is_wanted &= all(node.op == outer.op for node in walk(value) if type(node) is Reduce)
                if is_wanted or (type(value) is Op and value.op == "cast" and type(value.args[0]) is Call):
                    found[call] = None
        return list(found)

    def _values_of(self, function: Function) -> tuple[Expr, ...] | None:
        """None unless each update works on one point, and is a reduction or has no domain."""
        if function.name not in self._values:
            self._values[function.name] = self._after_updates(function)
        return self._values[function.name]

    def _after_updates(self, function: Function) -> tuple[Expr, ...] | None:
        values, point = function.stages[0].values, function.stages[0].args
        own = [Call(type_, function.name, point, value_index=n) for n, type_ in enumerate(function.types)]
        for stage in function.stages[1:]:
            reads = {call for call in calls_in(stage.expressions) if call.name == function.name}
            if len(pure_dimensions(function, stage)) < len(point) or not reads <= set(own):
                return None
            if not stage.domain and stage.predicate is TRUE:
                values = tuple(replace(value, dict(zip(own, values, strict=True))) for value in stage.values)
                continue
            if not self._is_domain(stage) or reads.intersection(calls_in([stage.predicate])):
                return None
            reduced = [self._reduced(*each, stage, reads) for each in zip(own, values, stage.values, strict=True)]
            if None in reduced:
                return None
            values = cast(tuple[Expr, ...], tuple(reduced))
        return values

    def _is_domain(self, stage: Definition) -> bool:
        """One that may be empty is taken to have points, if a run in which it has none can be refused."""
        ends = [end for rvar in stage.domain for end in (rvar.min, rvar.extent)]
        extents = [tidied(rvar.extent) for rvar in stage.domain]
        are_known = self._scope.may_assume or all(type(tidied(end)) is Const for end in ends)
        if not (stage.domain and are_known and self._is_plain(stage)) or calls_in(ends):
            return False
        reading = [part for part in conjuncts(stage.predicate) if calls_in([part])]
        return not reading[1:] and all(self._scope.usual(extent) > 0 for extent in extents)

    def _reduced(self, own: Call, first: Expr, value: Expr, stage: Definition, reads: set[Call]) -> Expr | None:
        """The value of one element after a stage. Floats keep their order, but for fast math."""
        if value is own:
            return first
        regroups, guards = (
            self._scope.regroups(own.type),
            [_marked(_GUARD, each) for each in conjuncts(stage.predicate)],
        )
        conditions = []
        if regroups and type(value) is Op and value.op == "select" and value.args[2] is own:
            conditions, value = [value.args[0]], value.args[1]
        steps: list[tuple[str, Expr]] = []
        while type(value) is Op and value.op in (*REDUCTIONS.values(), "sub"):
            left, right = value.args
            if own in walk(right) and value.op != "sub" and (regroups or value.op in ("add", "mul")):
                left, right = right, left
            steps.insert(0, (value.op, right))
            value = left
        kinds = {"add" if name == "sub" else name for name, _ in steps}
        if value is not own or len(kinds) != 1 or reads.intersection(calls_in([*conditions, *(t for _, t in steps)])):
            return None
        (kind,), (joint, body) = kinds, steps[0]
        identity = build.identity(kind, own.type)
        for name, term in steps[1:]:
            body = build.op(name if joint != "sub" else "add" if name == "sub" else "sub", body, term)
        is_in_order = not (steps[1:] or stage.domain[1:] or guards) and joint == kind and first is identity
        if not (regroups or is_in_order):
            return None
        for condition in (*conditions, *([build.all_of(guards)] if guards else ())):
            body = build.select(condition, body, identity)
        for rvar in stage.domain:
            start, extent = tidied(rvar.min), tidied(rvar.extent)
            variable = self._scope.binder(start, extent)
            body = build.reduction(kind, variable.name, start, extent, substitute(body, {rvar.name: variable}))
        return body if first is identity and joint == kind else build.op(joint, first, body)


def may_change(function: Function) -> bool:
    nodes = walk(*(expr for stage in function.stages for expr in stage.expressions))
    is_special = any(
        (type(node) is Op and node.op == "strict_float") or (type(node) is Call and node.kind is CallKind.INTRINSIC)
        for node in nodes
    )
    return not (is_special or function.recurrence or function.schedule.is_traced)


def _operands(node: Node) -> Sequence[Node]:
    """Coordinates are left as they are."""
    return () if type(node) is Call and node.kind is not CallKind.INTRINSIC else children(node)


def _is_near(node: Node, operator: str) -> bool:
    """Whether a law can bring a reduction below this node together with one above it."""
    return not isinstance(node, Op | Reduce) or node.op in ("add", "sub", "mul", "div", "select", operator, *TAGS)
