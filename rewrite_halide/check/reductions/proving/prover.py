"""The search for a proof. Each step leaves smaller goals, and z3 settles those that need no more."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from enum import IntEnum
from itertools import count, product
from typing import cast

from ....ir.build import all_of
from ....ir.nodes import TRUE, Call, Const, Expr, Op, Reduce, Variable
from ....ir.traversal import children, replace, substitute, walk
from ...smt.solver import Solver
from .facts import Facts
from .fibres import Fibres
from .goals import Goal
from .questions import has_floats, is_impossible
from .terms import (
    INTEGER,
    ONE,
    ZERO,
    add,
    between,
    body_at,
    constant,
    has_binder,
    implies,
    is_extreme,
    is_number,
    is_op,
    le,
    linear_in,
    lt,
    names_in,
    not_,
    number,
    outermost,
    peeled,
    polynomial,
    same,
    sub,
    tidy,
    unbound,
)

Given = tuple[Expr, ...]
_DEPTH, _LONGEST_STEP, _FACTS_IN_A_QUESTION = 4, 4, 20


class Effort(IntEnum):
    """How many questions a proof may put to z3. A long one counts as several."""

    GLANCE = 30  # with no induction, and few facts
    BRIEF = 40
    FULL = 150


class _OutOfQuestions(Exception):
    pass


def proves(goal: Goal, solver: Solver, effort: Effort) -> bool:
    if goal not in solver.proved and (goal, effort) not in solver.unproved:
        prover = _Prover(goal, solver, effort)
        with suppress(_OutOfQuestions, RecursionError):
            if all(prover.equal(goal.given, *equation, _DEPTH) for equation in goal.equations):
                solver.proved.add(goal)
        solver.unproved.add((goal, effort))
    return goal in solver.proved


class _Prover:
    def __init__(self, goal: Goal, solver: Solver, effort: Effort) -> None:
        self._ranges, self._solver, self._questions_left = goal.ranges, solver, int(effort)
        self._is_glance = effort is Effort.GLANCE
        self._names = count()
        self._tried: set[tuple[Given, Expr, Expr]] = set()  # and failed, or still being tried

    def _fresh(self) -> Variable:
        return Variable(INTEGER, f"`{next(self._names)}")

    def equal(self, given: Given, left: Expr, right: Expr, depth: int) -> bool:
        """Whether the sides are equal wherever all that is given holds."""
        left, right = tidy(left), tidy(right)
        if left is right:
            return True
        if (key := (given, left, right)) in self._tried:
            return False
        self._tried.add(key)
        if not depth or not (has_binder(left) or has_binder(right)):
            is_proved = self._settles(given, same(left, right))
        else:
            steps = [self._by_dividend, self._by_bounds, self._by_fibres, self._by_facts, self._by_operands]
            steps += [] if self._is_glance else [self._by_induction, self._by_more_facts]
            is_proved = any(step(given, left, right, depth - 1) for step in steps)
        if is_proved:
            self._tried.remove(key)
        return is_proved

    def _settles(self, given: Sequence[Expr], claim: Expr, rounds: int = 3, reads_bits: bool = True) -> bool:
        """Whether z3 proves the claim from the facts of so many rounds. It may take floats bit by bit in the second."""
        if (claim := tidy(claim)) is TRUE:
            return True
        facts, asked = Facts([*given, not_(claim)], self._ranges, self._fresh), None
        for done in range(1 if self._is_glance else rounds):
            statements, as_bits = facts.grow(is_wide=done > 0), reads_bits and done == 1 and has_floats(claim)
            if (statements != asked or as_bits) and self._is_impossible(asked := statements, as_bits):
                return True
        return False

    def _is_impossible(self, statements: list[Expr], as_bits: bool = False) -> bool:
        self._questions_left -= 1 + len(statements) // _FACTS_IN_A_QUESTION
        if self._questions_left < 0:
            raise _OutOfQuestions
        return is_impossible(statements, self._solver, as_bits)

    def _by_bounds(self, given: Given, left: Expr, right: Expr, depth: int) -> bool:
        """Finds totals that are too small to wrap."""
        unwrapped: dict[Expr, Expr] = {}
        for node in walk(left, right, below=unbound) if self._ranges else ():
            if is_op(node, "mod") and node.type is INTEGER and has_binder(node) and isinstance(node.args[1], Const):
                total, span = node.args
                facts = Facts([*given, not_(between(ZERO, total, sub(span, ONE)))], self._ranges, self._fresh)
                if self._is_impossible(facts.with_bounds()):
                    unwrapped[node] = total
        return bool(unwrapped) and self.equal(given, _swapped(left, unwrapped), _swapped(right, unwrapped), depth + 1)

    def _by_facts(self, given: Given, left: Expr, right: Expr, depth: int) -> bool:
        return self._settles(given, same(left, right), 1 if _extents(left, right) else 3, False)

    def _by_more_facts(self, given: Given, left: Expr, right: Expr, depth: int) -> bool:
        return bool(_extents(left, right)) and self._settles(given, same(left, right), 2, False)

    def _by_dividend(self, given: Given, left: Expr, right: Expr, depth: int) -> bool:
        return is_op(left, "mod") and right is ZERO and self.equal(given, left.args[0], ZERO, depth + 1)

    def _by_fibres(self, given: Given, left: Expr, right: Expr, depth: int) -> bool:
        for name in ("add", "mul") if is_number(left) else ():
            if any(isinstance(each, Reduce) and each.op == name for each in _summands(left) + _summands(right)):
                fibres = Fibres(name, self._fresh, lambda known, claim: self._settles([*given, *known], claim, 2))
                for equations in fibres.reductions_of(left, right):
                    if all(self.equal(given, *equation, depth) for equation in equations):
                        return True
        return False

    def _by_operands(self, given: Given, left: Expr, right: Expr, depth: int) -> bool:
        """Finds parts that are equal because their operands are."""
        atoms = [each for each in dict.fromkeys(_atoms(left) + _atoms(right)) if has_binder(each)]
        twins: dict[Expr, Expr] = {}
        for position, atom in enumerate(atoms):
            for other in (each for each in atoms[:position] if each not in twins):
                if (equations := self._operands(atom, other)) and all(
                    self.equal((*given, *known), a, b, depth + 1) for known, a, b in equations
                ):
                    twins[atom] = other
                    break
        return bool(twins) and self.equal(given, _swapped(left, twins), _swapped(right, twins), depth)

    def _operands(self, first: Expr, second: Expr) -> list[tuple[Given, Expr, Expr]]:
        """Equations that make the two equal, each with what it may assume."""
        if isinstance(first, Reduce) and isinstance(second, Reduce) and first.op == second.op:
            step = self._fresh()
            within = tidy(between(ZERO, step, sub(first.extent, ONE)))
            bodies = (body_at(each, add(each.min, step)) for each in (first, second))
            # Nothing is said of an empty minimum, so it may be taken to be 0.
            return [((), first.extent, second.extent), ((within,), next(bodies), next(bodies))]
        if _head(first) != _head(second) or not isinstance(first, Op | Call):
            return []
        pairs = list(zip(first.args, cast(Op, second).args, strict=True))
        known: list[Given] = [()] * len(pairs)
        if is_op(first, "select"):
            known = [(), (first.args[0],), (tidy(not_(first.args[0])),)]
        return [(facts, *pair) for facts, pair in zip(known, pairs, strict=True)]

    def _by_induction(self, given: Given, left: Expr, right: Expr, depth: int) -> bool:
        for stride, (extent, name, direction) in product((1, 2), list(_measures(left, right))):
            if stride > 1 and not any(is_op(node, "mod", "div") for node in walk(*given, *_extents(left, right))):
                break
            earlier = {name: sub(Variable(INTEGER, name), number(direction * stride))}
            if self._inducts(given, left, right, depth, extent, earlier):
                return True
        return False

    def _inducts(
        self, given: Given, left: Expr, right: Expr, depth: int, extent: Expr, earlier: dict[str, Expr]
    ) -> bool:
        """`earlier` makes the extent less, so while that is positive the goal may be assumed there."""
        applied = tidy(all_of(substitute(each, earlier) for each in given if names_in(each) & earlier.keys()))
        was_left, was_right = (tidy(substitute(side, earlier)) for side in (left, right))
        later = (*given, tidy(lt(ZERO, extent)))
        opened = {fold: self._opened(later, fold, earlier) for fold in outermost(left, right) if _is_fold(fold)}
        new_left, new_right = (_swapped(side, opened) for side in (left, right))
        assumed = implies(applied, same(was_left, was_right))
        if not self._settles([*later, assumed], same(new_left, new_right)):
            # What a step adds to each side may need an induction of its own.
            gains = (sub(new_left, was_left), sub(new_right, was_right))
            is_nested = is_number(left) and any(map(has_binder, map(tidy, gains)))
            if not (is_nested and depth and self.equal((*later, applied), *gains, depth - 1)):
                return False
            if not self.equal((*later, tidy(not_(applied))), new_left, new_right, 0):
                return False
        return self.equal((*given, tidy(le(extent, ZERO))), left, right, min(depth, 1))

    def _opened(self, given: Given, fold: Reduce, earlier: dict[str, Expr]) -> Expr:
        """The fold with the steps peeled off that it gains over the earlier one, as far as it surely has them."""
        gained = constant(tidy(sub(fold.extent, substitute(fold.extent, earlier)))) or 0
        result: Expr = fold
        for _ in range(int(min(gained, _LONGEST_STEP))):
            if tidy(lt(ZERO, fold.extent)) not in given and not self._settles(given, lt(ZERO, fold.extent), 1):
                break
            result = _swapped(result, {fold: peeled(fold)})
            fold = Reduce(fold.type, fold.op, fold.name, fold.min, tidy(sub(fold.extent, ONE)), fold.body)
        return result


def _is_fold(binder: Reduce) -> bool:
    return not (is_extreme(binder) or binder.type.is_bool)


def _swapped(term: Expr, changes: dict[Expr, Expr] | dict[Reduce, Expr]) -> Expr:
    return tidy(replace(term, changes))


def _head(term: Expr) -> object:
    return (
        type(term),
        term.type,
        getattr(term, "op", None) or getattr(term, "name", None),
        [cast(Expr, each).type for each in children(term)],
    )


def _atoms(term: Expr) -> list[Expr]:
    return [atom for atoms in polynomial(term) for atom in atoms] if is_number(term) else [term]


def _summands(term: Expr) -> list[Expr]:
    """The atoms, and those of the branches of selects and of integers that were made real."""
    found = _atoms(term)
    for atom in found:
        if is_op(atom, "select", "cast") and is_number(atom.args[-1]):
            found += (each for arg in atom.args[atom.op == "select" :] for each in _atoms(arg))
    return found


def _extents(left: Expr, right: Expr) -> list[Expr]:
    return list(dict.fromkeys(each.extent for each in outermost(left, right) if _is_fold(each)))


def _measures(left: Expr, right: Expr) -> Iterator[tuple[Expr, str, int]]:
    """An extent, a variable in it, and the way in which that moves as the extent grows."""
    taken: set[str] = set()
    for extent in _extents(left, right):
        for name in sorted(names_in(extent) - taken):
            if (line := linear_in(name, extent)) and (slope := constant(line[0])):
                taken.add(name)
                yield extent, name, 1 if slope > 0 else -1
