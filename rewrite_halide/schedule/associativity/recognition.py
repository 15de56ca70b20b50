"""Recognises an update as `old value ⊕ contribution` for an associative ⊕.

Each known operator is a guess, and the e-graph confirms one by the rules of `reductions.rules`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, permutations, product, starmap
from typing import cast

from ...engine import Engine, Limits
from ...ir import build
from ...ir.definitions import Definition
from ...ir.nodes import Const, Expr, Node, Op
from ...ir.traversal import children, free_variables, walk
from ...ir.traversal import replace as replaced
from ...ir.types import Kind
from ...rules.language import Stage
from ..races import Update
from . import operators, orders
from .operators import Operator, Values

_LIMITS = Limits(rounds=6, nodes=100_000)
_MAX_KEYS = 3  # a value, and two coordinates to break its ties

_Equation = tuple[Expr, Expr]


@dataclass(frozen=True)
class Part:
    """Some elements of a Tuple, in the order in which their operator takes them."""

    elements: tuple[int, ...]
    operator: Operator
    keys: tuple[Expr, ...] = ()  # of a search: what each step compares with the best so far


@dataclass(frozen=True)
class Reduction:
    parts: tuple[Part, ...]

    @property
    def is_commutative(self) -> bool:
        return all(part.operator.is_commutative for part in self.parts)

    @property
    def is_commutative_but_for_ties(self) -> bool:
        return all(part.operator.is_commutative or part.operator.prefers_later for part in self.parts)


@dataclass(frozen=True)
class _Guess:
    part: Part
    needs: list[list[_Equation]]  # it is right if one equation of each list holds


def recognise(func: str, definition: Definition, engine: Engine) -> Reduction | None:
    """None unless each step combines an element with something that no other step can change."""
    update = Update(func, definition)
    args, values = update.definition.args, update.definition.values
    if update.own_loads(*args, *update.conditions):
        return None
    coordinates = [pair for load in update.own_loads(*values) for pair in zip(load.args, args, strict=True)]
    same = [build.eq(read, stored) for read, stored in coordinates if read is not stored]
    if any(update.own_loads(*load.args) for load in update.own_loads(*values)) or (
        same and not all(engine.prove_all(same))
    ):
        return None
    step = _Step(update)
    rules = engine.book.offered
    laws = Engine(rules, fast_math=True, without=engine.book.without, limits=_LIMITS).at(Stage.ASSOCIATIVITY)
    laws.ledger = engine.ledger
    groups = step.groups()
    exact = [step.exact_part(group) for group in groups]
    found = _confirm([[] if part else list(step.guesses(g)) for g, part in zip(groups, exact, strict=True)], laws)
    parts = [first or second for first, second in zip(exact, found, strict=True)]
    if None in parts and groups[1:]:  # the rows of a matrix don't read each other
        parts = _confirm([list(step.product_guesses(range(len(values))))], laws)
    return None if None in parts else Reduction(tuple(cast(list[Part], parts)))


def _confirm(choices: list[list[_Guess]], laws: Engine) -> list[Part | None]:
    """The first right guess of each list."""
    equations = dict.fromkeys(equation for guess in chain(*choices) for equation in chain(*guess.needs))
    open_ = [(left, right) for left, right in equations if left is not right]
    failed = {
        pair for pair, is_equal in zip(open_, laws.equal_all(open_) if open_ else [], strict=True) if not is_equal
    }
    return [
        next((guess.part for guess in guesses if not any(map(failed.issuperset, guess.needs))), None)
        for guesses in choices
    ]


class _Step:
    """An update's values, with a variable for each old value and for each term that doesn't depend on one."""

    def __init__(self, update: Update) -> None:
        values = tuple(map(orders.with_nan_tests, update.definition.values))
        self.counters = set(map(build.variable, update.variables))
        self.old = [build.variable(f"old.{index}", value.type) for index, value in enumerate(values)]
        names: dict[Node, Node] = {load: self.old[load.value_index] for load in update.own_loads(*values)}
        self.inputs = _inputs(values, set(names))
        hidden = [term for term in chain(*self.inputs) if not isinstance(term, Const)]
        # An operator may use one input in two ways, as in min(x, 255 - y) + y, and a cast tells its range.
        hidden = [term.args[0] if _is_widened(term) else term for term in hidden]  # type: ignore[attr-defined]
        names |= {
            term: build.variable(f"input.{index}", term.type)
            for index, term in enumerate(hidden)
            if not (isinstance(term, Op) and all(isinstance(arg, Const) or arg in hidden for arg in term.args))
        }
        self.abstract: Callable[[Expr], Expr] = lambda expr: replaced(expr, names)
        self.new = list(map(self.abstract, values))
        self.reads = [{i for i, old in enumerate(self.old) if old in free_variables(new)} for new in self.new]

    def groups(self) -> list[list[int]]:
        """The elements that read each other."""
        groups: list[set[int]] = []
        for element, reads in enumerate(self.reads):
            joined = {element, *reads}
            joined = joined.union(*(group for group in groups if group & joined))
            groups = [*(group for group in groups if not group & joined), joined]
        return list(map(sorted, groups))

    def exact_part(self, group: Sequence[int]) -> Part | None:
        """A step that tests for NaN means what it says of one, so it is held to operators that say the same."""
        news = [self.new[element] for element in group]
        if not (orders.tests_for_nan(*news) and orders.only_chooses(*news)):
            return None
        right = (g for g in self._nan_guesses(group) if all(any(starmap(orders.are_equal, n)) for n in g.needs))
        return next((guess.part for guess in right), None)

    def _nan_guesses(self, group: Sequence[int]) -> Iterator[_Guess]:
        for key in (element for element in group if self.old[element].type.is_float and self.reads[element]):
            elements = (key, *(element for element in group if element != key))
            for operator in operators.extremes_with_nan([self.old[element].type for element in elements]):
                if group[1:]:
                    yield from (self._search_guess(elements, operator, (term,)) for term in self._offers(key))
                else:
                    yield self._single_guess(key, operator)

    def guesses(self, group: Sequence[int]) -> Iterable[_Guess]:
        if group[1:]:
            return chain(self._search_guesses(group), self.product_guesses(group))
        return self._single_guesses(group[0])

    def _from(self, elements: Sequence[int], start: Values) -> list[Expr]:
        """The elements after one step from other old values."""
        values = {self.old[element]: value for element, value in zip(elements, start, strict=True)}
        return [replaced(self.new[element], values) for element in elements]

    def _offers(self, element: int, *others: int) -> list[Expr]:
        """What one step might offer to an element: the inputs that it shares with some others."""
        type_ = self.old[element].type
        shared = [term for term in self.inputs[element] if all(term in self.inputs[other] for other in others)]
        return [term for term in shared if term.type == type_]

    def _single_guesses(self, element: int) -> Iterator[_Guess]:
        old, new = self.old[element], self.new[element]
        if not self.reads[element]:
            is_fixed = self.counters.isdisjoint(free_variables(self.inputs[element][0]))
            yield _Guess(Part((element,), replace(operators.overwrite(old.type), is_commutative=is_fixed)), [])
            return
        yield from (self._single_guess(element, operator) for operator in operators.primitives(old.type))
        if old.type.kind is Kind.UINT:
            operator = operators.saturating_sum(old.type)
            addends = [build.cast(old.type, self.abstract(term)) for term in self.inputs[element]]
            yield _Guess(Part((element,), operator), [[(new, operator.combine([old], [y])[0]) for y in addends]])

    def _single_guess(self, element: int, operator: Operator) -> _Guess:
        """If step(x ⊕ p) = x ⊕ step(p), then a step combines the old value with step(identity)."""
        old = self.old[element]
        partial = build.variable("partial", old.type)
        (left,) = self._from([element], operator.combine([old], [partial]))
        (right,) = operator.combine([old], self._from([element], [partial]))
        return _Guess(Part((element,), operator), [[(left, right)]])

    def product_guesses(self, group: Sequence[int]) -> Iterator[_Guess]:
        types = {self.old[element].type for element in group}
        for operator in operators.products(types.pop(), len(group)) if len(types) == 1 else ():
            for elements in permutations(group) if len(group) == 2 else [tuple(group)]:
                expected = operator.combine([self.old[e] for e in elements], self._from(elements, operator.identity))
                needs = [[(self.new[e], value)] for e, value in zip(elements, expected, strict=True)]
                yield _Guess(Part(elements, operator), needs)

    def _search_guesses(self, group: Sequence[int]) -> Iterator[_Guess]:
        keys = [key for key in group if any(key in self.reads[other] for other in group if other != key)]
        rest = [element for element in group if element not in keys]
        # An element that no other reads may still break ties, if the first key is a plain min or max.
        orders = [*permutations(keys)] if len(keys) <= _MAX_KEYS else []
        orders += [(*keys, *rest)] if len(group) == 2 and rest else []
        for order in orders:
            if any(self.old[key].type.is_bool for key in order):
                continue
            rest = [element for element in group if element not in order]
            elements = (*order, *rest)
            old = [self.old[element] for element in elements]
            offers = [self._offers(key, elements[-1]) for key in order]
            for operator, offered in product(operators.searches([x.type for x in old], len(order)), product(*offers)):
                yield self._search_guess(elements, operator, offered)

    def _search_guess(self, elements: tuple[int, ...], operator: Operator, keys: tuple[Expr, ...]) -> _Guess:
        assert operator.prefers_later
        wins = operator.prefers_later([self.old[element] for element in elements], list(map(self.abstract, keys)))
        options = [*([term] for term in keys), *map(self._offers, elements[len(keys) :])]
        needs = [
            [(self.new[element], build.select(wins, self.abstract(term), self.old[element])) for term in terms]
            for element, terms in zip(elements, options, strict=True)
        ]
        return _Guess(Part(elements, operator, keys), needs)


def _is_widened(term: Expr) -> bool:
    return isinstance(term, Op) and term.op == "cast" and term.args[0].type.bits < term.type.bits


def _inputs(values: Values, loads: set[Node]) -> list[list[Expr]]:
    """For each value, its largest terms that contain none of the loads. A test for NaN is left open."""
    dependent = set(loads)
    for node in walk(*values):
        if not dependent.isdisjoint(children(node)):
            dependent.add(node)

    def below(node: Node) -> Iterable[Node]:
        is_logic = isinstance(node, Op) and node.op in ("and", "or", "not", "is_nan")
        is_open = node not in loads if node in dependent else is_logic and orders.tests_for_nan(cast(Expr, node))
        return children(node) if is_open else ()

    return [
        [cast(Expr, node) for node in walk(value, below=below) if not (node in dependent or below(node))]
        if value in dependent
        else [value]
        for value in values
    ]
