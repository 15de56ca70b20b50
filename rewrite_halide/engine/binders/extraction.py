"""The equal term that takes the least work, where a part may be stored, or be computed from its neighbour.

A part's work is its price times the count of its evaluations. In its place that count is the product of the loops
around it. Stored, it is the number of points of its shape.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple, Protocol, cast

from ...extract.costs import TypedCosts
from ...ir import build
from ...ir.contents import conjuncts
from ...ir.nodes import Call, Const, Expr, Load, Op, Reduce, Variable
from ...ir.traversal import children, unwind, walk, with_children
from ...ir.types import I32, Type
from .laws import Builder, calls_under
from .saturation import Saturation, Step
from .shapes import Use
from .wrapping import Exactness, is_ring

_SURE_GAIN = 2  # evaluations for each point, above which a reduction is always stored
_STORE = 2  # loads


class Prices(NamedTuple):
    """In plain operators on 32 bits."""

    costs: TypedCosts
    func: float = 0  # for each Func, so that a slight gain makes none
    dense: Variable | None = None  # the counter that vectors run along
    step: float = 0  # for each point that follows from the last
    serial_step: float = 0  # the same, along the dense counter

    def load(self, type_: Type) -> float:
        return self.costs.unit(type_) / self.costs.unit(I32)

    def operator(self, name: str, result: Type, last: Expr) -> float:
        constant = int(last.value) if type(last) is Const and last.type.is_integer else None
        return self.costs.cost(name, result, last.type, constant) / self.costs.unit(I32)


class Funcs(Protocol):
    """What makes Funcs of terms, and gives calls in their place."""

    def called(self, term: Expr) -> Expr:
        """With a call for each reduction."""

    def stored(self, term: Expr) -> Expr: ...

    def running(self, term: Expr, from_neighbour: Expr) -> Expr: ...


@dataclass(frozen=True, eq=False)
class Choice:
    work: float
    parts: Sequence[Choice]
    make: Callable[[Sequence[Expr], Funcs], Expr]  # from the parts' terms
    laws: frozenset[str] = frozenset()
    stored: Use | None = None  # if it becomes a Func

    def term(self, funcs: Funcs, known: dict[Choice, Expr]) -> Expr:
        """Its term. Those of its parts are kept in `known`."""

        def made(choice: Choice) -> Generator[Any, Expr, Expr]:
            if choice not in known:
                parts = []
                for part in choice.parts:
                    parts.append((yield made(part)))
                known[choice] = choice.make(parts, funcs)
            return known[choice]

        return unwind(made(self))


Paid = Mapping[Expr, tuple[Use, Expr]]  # by shape, a use and its call, of each Func that is computed anyway
_Search = Generator[Any, Any, Choice | None]


def _cheapest(choices: Iterable[Choice | None]) -> Choice | None:
    return min(filter(None, choices), key=lambda choice: choice.work, default=None)


class Extractor:
    """`may_store` says which terms can be Funcs."""

    def __init__(self, saturation: Saturation, prices: Prices, may_store: Callable[[Expr], bool], paid: Paid) -> None:
        self._saturation, self._graph, self._scope = saturation, saturation.graph, saturation.scope
        self._prices, self._may_store, self._paid = prices, cache(may_store), paid
        self._points = cache(lambda term: self._scope.points(saturation.use(term).args))
        self._exactness = Exactness(self._graph, saturation.exact, saturation.is_portable)
        self._guards = set(map(self._graph.find, saturation.guards))
        self._known: dict[tuple[object, ...], Choice | None] = {}
        self._open: set[Expr] = set()

    def best(self, term: Expr, count: float) -> Choice | None:
        """For so many evaluations. None if no term of the class can be a definition."""
        return unwind(self._best(term, count, self._dense_loop(term)))

    def _dense_loop(self, term: Expr) -> tuple[Variable, ...]:
        return tuple(self._scope.counters(term) & {self._prices.dense})

    def _best(self, term: Expr, count: float, loops: tuple[Variable, ...]) -> _Search:
        term, scope = self._graph.find(term), self._scope
        while loops and loops[-1] not in scope.counters(term):  # it is hoisted
            count, loops = count / max(scope.sizes[loops[-1]], 1), loops[:-1]
        if term in self._open:
            return None
        if (key := (term, count, loops)) not in self._known:
            self._open.add(term)
            self._known[key] = yield self._anywhere(term, count, loops)
            self._open.remove(term)
        return self._known[key]

    def _anywhere(self, term: Expr, count: float, loops: tuple[Variable, ...]) -> _Search:
        if not (isinstance(term, Op | Reduce) and self._may_store(term)):
            return cast("Choice | None", (yield self._in_place(term, count, loops)))
        if not self._scope.binders(term):
            found = yield self._in_place(term, count, loops)
            if not found or found.work <= count * self._prices.load(term.type) + self._prices.func:
                return cast("Choice | None", found)
            return _cheapest([found, (yield self._elsewhere(term, count))])
        stored = yield self._elsewhere(term, count)
        if stored and _SURE_GAIN * self._points(term) < count:
            return cast(Choice, stored)  # which spares a search in each nest of loops
        return _cheapest([(yield self._in_place(term, count, loops)), stored])

    def _in_place(self, term: Expr, count: float, loops: tuple[Variable, ...]) -> _Search:
        choices = []
        for node in self._graph.members(term):
            if not isinstance(node, Op | Reduce):
                choices.append(self._leaf(node, count))
            elif self._is_allowed(node, term) and not self._is_guard(node):
                is_loop = isinstance(node, Reduce)
                search = (
                    self._reduction(cast(Reduce, node), count, loops)
                    if is_loop
                    else self._operator(cast(Op, node), count, loops)
                )
                choices.append((yield search))
        return _cheapest(choices)

    def _leaf(self, node: Expr, count: float) -> Choice:
        loads = [part.type for part in walk(node) if isinstance(part, Call | Load)]
        laws = self._saturation.laws.get(node, frozenset())
        return Choice(count * sum(map(self._prices.load, loads)), (), lambda *_: node, laws)

    def _is_allowed(self, node: Op | Reduce, term: Expr) -> bool:
        scope, find = self._scope, self._graph.find
        inside = frozenset().union(*(scope.counters(find(cast(Expr, part))) for part in children(node)))
        if type(node) is Reduce:
            variable = build.variable(node.name)
            is_domain = not (scope.counters(node.min) or scope.counters(node.extent)) and variable in inside
            if scope.has_loops and not is_domain:
                return False
            inside -= {variable}
        return inside <= scope.counters(term) and self._exactness.allows(node)

    def _is_guard(self, node: Expr) -> bool:
        """Whether it is a select that only a reduction's predicate can stand for, since that evaluates one arm."""
        if not (self._guards and type(node) is Op and node.op == "select"):
            return False
        return not self._guards.isdisjoint(map(self._graph.find, conjuncts(self._graph.find(node.args[0]))))

    def _operator(self, node: Op, count: float, loops: tuple[Variable, ...], arm: Choice | None = None) -> _Search:
        """An `arm` is the choice for the first arm of a select."""
        parts = []
        for place, arg in enumerate(node.args):
            parts.append(arm if arm and place == 1 else (yield self._best(arg, count, loops)))
            if parts[-1] is None:
                return None
        is_address = self._scope.has_loops and node.args[-1].type is I32 and not self._scope.reads(node)
        price = 0 if is_address and is_ring(node) else self._prices.operator(node.op, node.type, node.args[-1])
        work = count * price + sum(part.work for part in set(parts))
        return Choice(
            work, parts, lambda args, _: with_children(node, args), self._saturation.laws.get(node, frozenset())
        )

    def _reduction(self, node: Reduce, count: float, loops: tuple[Variable, ...]) -> _Search:
        variable = build.variable(node.name)
        steps = count * self._scope.sizes[variable]
        body = yield self._body(node.body, build.identity(node.op, node.type), steps, (*loops, variable))
        if body is None:
            return None
        work = body.work + steps * self._prices.operator(node.op, node.type, node.body)
        laws = self._saturation.laws.get(node, frozenset())
        return Choice(work, [body], lambda parts, _: self._scope.reduction(node, parts[0]), laws)

    def _body(self, term: Expr, identity: Expr, count: float, loops: tuple[Variable, ...]) -> _Search:
        choices = [(yield self._best(term, count, loops))]
        if (term := self._graph.find(term)) not in self._open:
            self._open.add(term)
            for node in filter(self._is_guard, self._graph.members(term)):
                assert type(node) is Op
                is_predicate = node.args[2] is identity and self._is_allowed(node, term)
                if is_predicate and (arm := (yield self._body(node.args[1], identity, count, loops))):
                    choices.append((yield self._operator(node, count, loops, arm)))
            self._open.remove(term)
        return _cheapest(choices)

    def _elsewhere(self, term: Expr, count: float) -> _Search:
        """As a Func; or as a shift of the term on which the laws have worked."""
        saturation, prices = self._saturation, self._prices
        use, loads = saturation.use(term), count * prices.load(term.type)
        if use.shape in self._paid:
            source, made = self._paid[use.shape]
            return Choice(loads, (), lambda *_: source.at(made, use.args))
        home = saturation.homes.get(use.shape, term) if saturation.is_portable else term
        if self._graph.find(home) is not term and self._graph.find(home) in self._open:
            return None
        points, sharers = self._points(term), saturation.sharers.get(use.shape, 1)
        is_own = self._graph.find(home) is term

        def moved(found: Expr) -> Expr:
            return found if is_own else saturation.use(home).at(found, use.args)

        self._open.add(self._graph.find(home))
        choices = []
        if (
            not is_own
            and _SURE_GAIN * points >= count
            and (found := (yield self._in_place(self._graph.find(home), count, self._dense_loop(home))))
        ):
            choices.append(Choice(found.work, [found], lambda parts, _: moved(parts[0])))
        is_worth = points < count * sharers or self._graph.find(home) in self._steps
        if is_worth and (found := (yield self._func(self._graph.find(home), points))):
            work = loads + (found.work + prices.func + points * _STORE * prices.load(term.type)) / sharers
            choices.append(Choice(work, [found], lambda parts, funcs: moved(funcs.stored(parts[0])), stored=use))
        if not is_own:
            self._open.remove(self._graph.find(home))
        return _cheapest(choices)

    @cached_property
    def _steps(self) -> dict[Expr, list[Step]]:
        found: dict[Expr, list[Step]] = {}
        for term, steps in self._saturation.steps.items():
            found.setdefault(self._graph.find(term), []).extend(steps)
        return found

    def _func(self, term: Expr, points: float) -> _Search:
        if (key := (term, points)) not in self._known:
            choices = [(yield self._in_place(term, points, self._dense_loop(term)))]
            for step in sorted(self._steps.get(term, ()), key=lambda step: step.is_descending):
                choices.append((yield self._running(step, points)))
            self._known[key] = _cheapest(choices)
        return self._known[key]

    def _running(self, step: Step, points: float) -> _Search:
        """Both sides get one choice for each body, so that the step reads what the definition does."""
        (terms, functions), prices, (left, right) = (
            step.binding,
            self._prices,
            (step.law.instance.lhs, step.law.instance.rhs),
        )
        above = [node for node in walk(left, right) if any(calls_under(node, {})) and type(node) is not Call]
        exact = [*terms.values(), *(() if all(map(is_ring, above)) else (each.body for each in functions.values()))]
        if not all(map(self._exactness.of, exact)):
            return None
        uses = [call.name for call, ranges in calls_under(right, {}) if not ranges]
        parts = []
        for name, function in functions.items():
            parts.append((yield self._best(function.body, points * (uses.count(name) + 0.25), ())))
        if None in parts:
            return None

        def make(bodies: Sequence[Expr], funcs: Funcs) -> Expr:
            bodies = list(map(funcs.called, bodies))
            chosen = {
                name: each._replace(body=body) for (name, each), body in zip(functions.items(), bodies, strict=True)
            }
            builder = Builder(step.binding._replace(functions=chosen), self._scope, {})
            return funcs.running(builder.built(left), builder.built(right))

        price = (len(uses) + 1) * prices.load(left.type)
        price += prices.serial_step if step.use.pivots[step.slot] is prices.dense else prices.step
        return Choice(points * price + sum(part.work for part in parts), parts, make, step.laws)
