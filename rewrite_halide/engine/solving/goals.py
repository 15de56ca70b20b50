"""Asks `solving.egg` for the values of a loop's counter at which a condition holds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

from ...ir import build
from ...ir.nodes import Expr, Node, Op, Variable
from ...ir.traversal import fold, unwind
from ...ir.types import I64
from ..egglog import Snapshot
from ..encoding import Context, Scope, Terms
from ..queries import Engine
from .counter_sets import EVERYWHERE, NOWHERE, CounterSet
from .polynomials import not_negative

_GOALS = ("Meet", "Join", "Settled", "Given", "GivenForm", "From", "Until", "Strided", "Curve")
_FORMS = ("Zero", "Term", "Leaf", "Quotient", "Pick", "Least", "When")


class InnerLoop(NamedTuple):
    counter: Variable
    first: Expr
    last: Expr


@dataclass(frozen=True)
class Question:
    """A scalar condition, without tags or lets. What it reads from memory is the same in every iteration."""

    condition: Expr
    counter: Variable
    inner_loops: tuple[InnerLoop, ...] = ()  # outermost first


class Solution(NamedTuple):
    """Where a condition holds in all iterations of the inner loops, and where it fails in all.

    `holds` is its inner interval, and what `fails` leaves out is its outer interval. Between them nothing is known.
    """

    holds: CounterSet
    fails: CounterSet
    shared: CounterSet  # part of `holds`, and one set for all the conditions that differ only by a constant


def solve(engine: Engine, questions: Sequence[Question]) -> dict[Question, Solution]:
    terms = Terms()
    nests: dict[tuple[Variable, tuple[InnerLoop, ...]], list[Question]] = defaultdict(list)
    for question in dict.fromkeys(questions):
        nests[question.counter, question.inner_loops].append(question)
    if not nests:
        return {}
    contexts = {nest: _pose(terms, *nest, [each.condition for each in asked]) for nest, asked in nests.items()}
    with engine.run(terms, rewrites=False, analyses=("terms", "linear", "solving")) as run:
        answers = _Answers(run.snapshot())
    solutions: dict[Question, Solution] = {}
    for nest, (context, levels) in contexts.items():
        reader = _Reader(answers, nest[0], context, levels)
        solutions |= {question: reader.solution(question.condition) for question in nests[nest]}
    if engine.ledger:
        for question, solution in solutions.items():
            inside = [build.and_(build.le(low, each), build.le(each, high)) for each, low, high in question.inner_loops]
            for values, truth in zip(solution, (True, False, True), strict=True):
                if values != NOWHERE:
                    where = build.all_of([values.has(question.counter), *inside])
                    engine.ledger.decided(engine.book, "a loop's cut", question.condition, truth, where)
    return solutions


def _pose(
    terms: Terms, counter: Variable, inner_loops: Sequence[InnerLoop], conditions: Sequence[Expr]
) -> tuple[Context, dict[Node, int]]:
    """Also gives the level of each term, as `solving.egg` counts them."""
    counters = [counter, *(loop.counter for loop in inner_loops)]
    context = terms.context(reduce(Scope.binding, (each.name for each in counters), Scope()))
    for condition in conditions:
        terms.mark("solve", context.add(condition))
    terms.mark("counter", context.add(counter))
    for loop in inner_loops:
        number = context.add(loop.counter)
        for label, part in zip(("inner", "first", "last"), loop, strict=True):
            terms.mark(label, context.add(part), number)
    levels: dict[Node, int] = {each: level for level, each in enumerate(counters, 1)}
    for node, number in context.numbers.items():
        level = fold(node, lambda _, below: max(below, default=0), levels)
        terms.mark("level", number, level)
    return context, levels


class _Answers:
    def __init__(self, snapshot: Snapshot) -> None:
        self.class_of_number = {row[0]: row[1] for row in snapshot.rows("Input")}
        self.asked = {row[:2]: row[2] for row in snapshot.rows("HasValue")}
        self.nodes: dict[int, tuple[Any, ...]] = {
            row[-1]: (table, *row[:-1]) for table in _GOALS + _FORMS for row in snapshot.rows(table)
        }
        self.grounds: dict[int, list[int]] = defaultdict(list)
        for table in ("follows", "shown-by", "given-by"):
            for goal, ground, *_ in snapshot.rows(table):
                self.grounds[goal].append(ground)
        inequalities = {row[:2]: row[2] for row in snapshot.rows("NonNegative")}
        strictest = {form: inequalities[form, offset] for form, offset in snapshot.rows("strictest")}
        self.strictest = {goal: strictest[form] for goal, form, *_ in snapshot.rows("states")}


class _Unwritable(Exception):
    """A bound that has no int64 term which is safe from overflow."""


class _Wide(NamedTuple):
    term: Expr
    magnitude: int  # the most that it can be


_Writing = Generator[Any, _Wide, _Wide]  # for `unwind`, since atoms nest as deeply as the program's terms


class _Reader:
    """Reads the solved goals of one context. A goal that no rule solved is known to hold nowhere."""

    def __init__(self, answers: _Answers, counter: Variable, context: Context, levels: dict[Node, int]) -> None:
        self._answers, self._counter = answers, counter
        self._class_of = {node: answers.class_of_number[number] for node, number in context.numbers.items()}
        # A class may hold terms that the loops change. Only the others are in scope where the bounds are computed.
        nodes = [node for node in reversed(self._class_of) if isinstance(node, Expr)]
        self._fixed = {self._class_of[node]: node for node in nodes if levels[node] == 0}
        self._changing = {self._class_of[node]: node for node in nodes if levels[node] == 1}
        self._sets: dict[int, CounterSet] = {}
        self._atoms: dict[int, _Wide] = {}

    def solution(self, condition: Expr) -> Solution:
        # With the rules switched off there are no goals.
        yes, no = (self._answers.asked.get((self._class_of[condition], truth), -1) for truth in (1, 0))
        holds, fails, shared = (unwind(self._where(goal)) for goal in (yes, no, self._answers.strictest.get(yes, yes)))
        return Solution(holds, fails, holds if shared == NOWHERE else shared)

    def _where(self, goal: int) -> Generator[Any, CounterSet, CounterSet]:
        if goal not in self._sets:
            self._sets[goal] = NOWHERE  # a goal is no ground for itself
            match self._answers.nodes.get(goal):
                case ("Meet", first, second):
                    found = (yield self._where(first)) & (yield self._where(second))
                case ("Join", first, second):
                    found = (yield self._where(first)) | (yield self._where(second))
                case None:
                    found = NOWHERE
                    for ground in self._answers.grounds[goal]:
                        found = found if found != NOWHERE else (yield self._where(ground))
                case solved:
                    try:
                        found = self._solved(solved)
                    except _Unwritable:
                        found = NOWHERE
            self._sets[goal] = found
        return self._sets[goal]

    def _solved(self, goal: tuple[Any, ...]) -> CounterSet:
        match goal:
            case ("Settled", margin):
                return EVERYWHERE if margin >= 0 else NOWHERE
            case ("Given", condition, truth):
                return CounterSet(provided=self._term(condition) if truth else build.not_(self._term(condition)))
            case ("GivenForm", form, offset):
                return CounterSet(provided=build.ge(unwind(self._form(form, offset)).term, 0))
            case ("From", *quotient):
                return CounterSet(start=unwind(self._quotient(*quotient)).term)
            case ("Until", *quotient):
                return CounterSet(end=unwind(self._quotient(*quotient)).term)
            case ("Strided", sign, factor, form, offset):
                stride, (rest, magnitude) = build.cast(I64, self._term(factor)), unwind(self._form(form, offset))
                if self._term(factor).type == I64 or magnitude > I64.highest // 2:
                    raise _Unwritable
                if sign > 0:
                    start = build.div(build.sub(build.sub(stride, 1), rest), stride)
                    return CounterSet(start=start, provided=build.gt(stride, 0))
                return CounterSet(end=build.add(build.div(rest, stride), 1), provided=build.gt(stride, 0))
        _, form, offset = goal
        addends = [build.const(I64, offset)]
        for coefficient, atom in self._addends(form):
            kind, eclass, *_ = self._node(atom)
            if kind != "Leaf" or eclass not in self._changing:
                return NOWHERE
            addends.append(build.mul(build.cast(I64, self._changing[eclass]), coefficient))
        return not_negative(reduce(build.add, addends), self._counter)

    def _term(self, eclass: int) -> Expr:
        if eclass not in self._fixed:
            raise _Unwritable
        return self._fixed[eclass]

    def _addends(self, form: int) -> Iterator[tuple[int, int]]:
        while (node := self._node(form))[0] == "Term":
            _, coefficient, atom, form = node
            yield coefficient, atom

    def _form(self, form: int, offset: int) -> _Writing:
        added: list[Expr] = []
        subtracted: list[Expr] = []
        magnitude = abs(offset)
        for coefficient, atom in self._addends(form):
            term, most = yield self._atom(atom)
            magnitude += abs(coefficient) * most
            if magnitude > I64.highest:
                raise _Unwritable
            multiple = term if abs(coefficient) == 1 else build.mul(term, abs(coefficient))
            (added if coefficient > 0 else subtracted).append(multiple)
        if not added:
            return _Wide(reduce(build.sub, subtracted, build.const(I64, offset)), magnitude)
        total = reduce(build.sub, subtracted, reduce(build.add, added))
        return _Wide((build.add if offset > 0 else build.sub)(total, abs(offset)) if offset else total, magnitude)

    def _quotient(self, form: int, offset: int, divisor: int) -> _Writing:
        if self._node(form) == ("Zero",):
            return (yield self._form(form, offset // divisor))
        term, magnitude = yield self._form(form, offset)
        return _Wide(term if divisor == 1 else build.div(term, divisor), magnitude // divisor + 1)

    def _atom(self, atom: int) -> _Writing:
        if atom not in self._atoms:
            match self._node(atom):
                case ("Quotient", *quotient):
                    wide = yield self._quotient(*quotient)
                case ("Pick", choice, first, second, offset):
                    a, b = (yield self._form(first, 0)), (yield self._form(second, offset))
                    _, *condition = self._node(choice)
                    term = build.op("select" if condition else "min", *map(self._term, condition), a.term, b.term)
                    wide = _Wide(term, max(a.magnitude, b.magnitude))
                case leaf:
                    term = self._term(leaf[1])
                    source = term.args[0] if isinstance(term, Op) and term.op == "cast" else term
                    bits = min(term.type.bits, source.type.bits if source.type.is_integer else 64)
                    wide = _Wide(build.cast(I64, term), 1 << bits)
            self._atoms[atom] = wide
        return self._atoms[atom]

    def _node(self, eclass: int) -> tuple[Any, ...]:
        """A run that met a limit may have left a form unevaluated."""
        if eclass not in self._answers.nodes:
            raise _Unwritable
        return self._answers.nodes[eclass]
