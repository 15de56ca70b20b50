"""Extracted terms as definitions. Each reduction and each stored part becomes a Func, and one shape has one Func."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial, reduce
from math import inf
from typing import NamedTuple, cast

from ...engine.binders import Use, linear, tidied, use_of, written
from ...ir import build, traversal
from ...ir.definitions import Definition, Function, Recurrence, ReductionVariable
from ...ir.nodes import Call, Const, Expr, Node, Op, Reduce, Variable
from ...ir.schedule import FuncSchedule, Loop, StageSchedule
from ...ir.types import Type
from ..accesses import calls_in, map_function
from .knowledge import Knowledge
from .terms import Root
from .unsigned import is_wrapped, low_bits, without_overflow

_MOST_WRITTEN_OUT = 4  # steps of a reduction


class _Nest(NamedTuple):
    """Reductions directly inside each other, which are one update."""

    loops: list[Reduce]  # outermost first
    conditions: list[Expr]
    body: Expr


class _Made(NamedTuple):
    name: str
    type: Type
    first: Use
    order: Sequence[int]  # the slot of each of its Vars

    def call(self, use: Use) -> Expr:
        """The first use is at the Func's own Vars, but for the counters that move them."""
        zeros: dict[Expr, Expr] = dict.fromkeys((*self.first.pivots, *self.first.others), build.i32(0))
        args = (linear(use.args[n]).plus(linear(tidied(self.first.args[n], zeros)), -1) for n in self.order)
        return build.cast(use.term.type, Call(self.type, self.name, tuple(map(written, args))))


class Definitions:
    def __init__(self, scope: Knowledge) -> None:
        self._scope = scope
        self.functions: dict[str, Function] = {}  # producers first
        self._made: dict[Expr, _Made] = {}

    def begin(self, root: Root) -> None:
        self._root, self._done = root, dict[Node, Expr]()

    def changed(self, function: Function, terms: Sequence[Expr]) -> Function:
        """The Func with these terms for the root's."""
        values, stage = (
            tuple(without_overflow(tidied(self.called(term)), self._scope) for term in terms),
            self._root.stage,
        )
        if stage is None:
            return replace(function, stages=(replace(function.stages[0], values=values),))
        stages = function.stages
        return replace(function, stages=(*stages[:stage], replace(stages[stage], values=values), *stages[stage + 1 :]))

    def called(self, term: Expr) -> Expr:
        done = self._done

        def parts(node: Node) -> Sequence[Node]:
            if node in done or type(node) is Call:
                return ()
            return (
                (*(nest := self._nest(node)).conditions, nest.body)
                if type(node) is Reduce
                else traversal.children(node)
            )

        for node in cast("list[Expr]", list(traversal.walk(term, below=parts))):
            if node in done:
                continue
            new = [done[part] for part in parts(node)]
            if type(node) is Reduce:
                done[node] = self._reduction(traversal.replace(node, dict(zip(parts(node), new, strict=True))))
            elif type(node) is Op and node.op == "add" and self._is_empty(node.args[1]):
                done[node] = new[0]
            else:
                done[node] = traversal.with_children(node, new) if new else node
        return done[term]

    def _is_empty(self, term: Expr) -> bool:
        return (
            type(term) is Reduce
            and term.op == "add"
            and term.extent is build.i32(0)
            and self._scope.regroups(term.type)
        )

    def _nest(self, outer: Reduce) -> _Nest:
        loops, conditions, body = [outer], [], outer.body
        identity = build.identity(outer.op, outer.type)
        while self._scope.regroups(outer.type) and not self._is_short(outer):
            if (
                type(body) is Op
                and body.op == "select"
                and body.args[2] is identity
                and self._is_predicate(body, loops)
            ):
                conditions.append(body.args[0])
                body = body.args[1]
            elif type(body) is Reduce and body.op == outer.op:
                loops.append(body)
                body = body.body
            else:
                break
        return _Nest(loops, conditions, body)

    def _is_predicate(self, select: Op, loops: Sequence[Reduce]) -> bool:
        """A select keeps vectors whole, so it stays one unless it was a `where`, or cuts the loop short."""
        test = select.args[0]
        is_end = type(test) is Op and test.op == "le" and build.variable(loops[-1].name) in test.args
        return bool(self._root.guards) or (is_end and not self._scope.reads(test))

    def _is_short(self, term: Reduce) -> bool:
        is_guarded = self._root.guards and type(term.body) is Op and term.body.op == "select"
        is_few = type(term.extent) is Const and term.extent.value <= _MOST_WRITTEN_OUT
        return is_few and self._scope.regroups(term.type) and not is_guarded

    def _reduction(self, term: Reduce) -> Expr:
        if not self._is_short(term):
            return self._func(term)
        points = (build.add(term.min, n) for n in range(int(cast(Const, term.extent).value)))
        values = [tidied(term.body, {build.variable(term.name): point}) for point in points]
        return reduce(partial(build.op, term.op), values) if values else build.identity(term.op, term.type)

    def stored(self, term: Expr) -> Expr:
        term = self.called(term)
        inner = cast(Op, term).args[0] if is_wrapped(term) else term
        return term if type(inner) in (Call, Const) else self._func(term)

    def running(self, term: Expr, from_neighbour: Expr) -> Expr:
        direct, step = self.called(term), self.called(from_neighbour)
        call = cast(Op, direct).args[0] if is_wrapped(direct) else direct
        made = next((each for each in self._made.values() if type(call) is Call and each.name == call.name), None)
        if made is None or self.functions[made.name].recurrence:
            return direct
        assert type(call) is Call
        function, use = self.functions[made.name], use_of(call, self._scope)
        point = list(map(build.variable, function.vars))
        # Each coordinate of the call is one slot, so this moves the step to the Func's own Vars.
        gaps = [linear(slot).plus(linear(arg), -1) for slot, arg in zip(use.args, call.args, strict=False)]
        if len(use.args) != len(point) or any(self._scope.counters(written(gap)) for gap in gaps):
            return direct
        step = use.at(step, [written(linear(var).plus(gap)) for var, gap in zip(point, gaps, strict=True)])
        own = [each for each in calls_in([step]) if each.name == made.name]
        moves = {
            d: linear(arg).plus(linear(point[d]), -1)
            for each in own
            for d, arg in enumerate(each.args)
            if arg is not point[d]
        }
        if len(own) == len(moves) == 1 and all(not m.multiples and abs(m.constant) == 1 for m in moves.values()):
            ((axis, move),) = moves.items()
            step = without_overflow(step, self._scope)
            step = step if step.type is made.type else low_bits(step)
            self.functions[made.name] = replace(
                function, recurrence=Recurrence(function.vars[axis], step, move.constant > 0)
            )
        return direct

    def _func(self, term: Expr) -> Expr:
        use = use_of(term, self._scope)
        if use.shape not in self._made:
            self._made[use.shape] = self._define(use)
        return self._made[use.shape].call(use)

    def _define(self, use: Use) -> _Made:
        scope, owner = self._scope, self._root.function
        name = f"{owner.name}.part{sum(each.origin == owner.name for each in self.functions.values()) + 1}"
        known, places = set(map(build.variable, owner.vars)), scope.places(use.term)
        ranks = [min(places.get(each, inf) for each in scope.counters(arg)) for arg in use.args]
        sizes = [scope.sizes[pivot] for pivot in use.pivots]
        # Of the slots that move one dimension, the longest takes its place, and the others go last.
        is_lesser = [
            any(r == rank and n > size for r, n in zip(ranks, sizes, strict=True))
            for rank, size in zip(ranks, sizes, strict=True)
        ]
        order = sorted(range(len(ranks)), key=lambda n: (is_lesser[n], ranks[n]))
        point = tuple(
            use.pivots[n] if use.pivots[n] in known else scope.counter(f"{name}.i{d}") for d, n in enumerate(order)
        )
        values: dict[Expr, Expr] = dict.fromkeys(use.others, build.i32(0))
        term = tidied(use.term, values | {use.pivots[n]: var for n, var in zip(order, point, strict=True)})
        if type(term) is Reduce:
            stages = self._updates(name, point, term)
        else:
            value = without_overflow(term, scope)
            stages = (_pure(point, low_bits(value) if is_wrapped(value) else value),)
        function = self.functions[name] = Function(name, tuple(var.name for var in point), stages, origin=owner.name)
        scope.learn(function)
        return _Made(name, function.types[0], use, order)

    def _updates(self, name: str, point: tuple[Variable, ...], term: Reduce) -> tuple[Definition, ...]:
        scope, (loops, conditions, body) = self._scope, self._nest(term)
        domain = [ReductionVariable(f"{name}.r{n}", each.min, each.extent) for n, each in enumerate(reversed(loops))]
        names: dict[Expr, Expr] = {
            build.variable(each.name): scope.counter(rvar.name)
            for each, rvar in zip(reversed(loops), domain, strict=True)
        }
        value, *conditions = (without_overflow(tidied(part, names), scope) for part in (body, *conditions))
        value = low_bits(value) if term.type.is_index and term.op in ("add", "mul") else value
        schedule = StageSchedule((*(Loop(r.name, is_reduction=True) for r in domain), *(Loop(v.name) for v in point)))
        total = build.op(term.op, Call(value.type, name, point), value)
        update = Definition(point, (total,), schedule, tuple(domain), build.all_of(conditions))
        return _pure(point, build.identity(term.op, value.type)), update


def without_copies(functions: Sequence[Function], outputs: Collection[str]) -> list[Function]:
    """Where a user's Func only repeats a new one, that takes its name and its place."""
    by_name, names = {function.name: function for function in functions}, dict[str, str]()
    for function in functions:
        (value, *others), point = function.stages[0].values, function.stages[0].args
        is_copy = type(value) is Call and value.args == point and not (others or function.stages[1:])
        source = by_name.get(cast(Call, value).name) if is_copy and not function.origin else None
        if source and source.origin == function.name:
            # A recurrence can then run in an output's own memory. Any other Func would only be copied there again.
            has_step = source.recurrence is not None and source.vars == function.vars
            if has_step if function.name in outputs else function.schedule == FuncSchedule():
                names[source.name] = function.name

    def redirect(node: Node) -> Node:
        return replace(node, name=names[node.name]) if type(node) is Call and node.name in names else node

    kept = (
        map_function(f, lambda e: traversal.transform(e, redirect)) for f in functions if f.name not in names.values()
    )

    def placed(source: Function) -> Function:
        return replace(
            by_name[names[source.name]], vars=source.vars, stages=source.stages, recurrence=source.recurrence
        )

    return [placed(f) if f.name in names else f for f in kept] if names else [*functions]


def _pure(point: tuple[Variable, ...], value: Expr) -> Definition:
    return Definition(point, (value,), StageSchedule(tuple(Loop(var.name) for var in point)))
