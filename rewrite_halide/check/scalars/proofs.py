"""Proves or refutes a claim with z3, trying one encoding after another."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ...ir import build
from ...ir.nodes import Expr, Variable
from ...ir.traversal import walk
from ...ir.types import Type
from ...rules.language import is_constant_wildcard
from ..smt.bits import BitVectors, Floats
from ..smt.encoding import Encoding, Theory, all_of
from ..smt.numbers import Integers, LooseIntegers, OpaqueFloats, Reals
from ..smt.solver import Answer, Number, Solver
from .claims import Claim, Points
from .lemmas import division_lemmas, remainder_lemmas

# z3 takes about a million steps a second on integers, and several million on bits.
QUICK, _PER_CASE, THOROUGH = 1, 5, 20
INTEGER_STEPS, BIT_STEPS, FLOAT_STEPS = 100_000, 400_000, 1_500_000
_MOST_CASES = 128
_COSTLY = frozenset(("mul", "div", "mod", "fma", "sqrt"))
_ON_BITS = {"bitwise_and", "bitwise_or", "bitwise_xor", "popcount", "count_leading_zeros", "count_trailing_zeros"}
_RIGHT_SIDE = "the right side"  # a key in a model that no wildcard can have


@dataclass(frozen=True)
class Finding:
    """With neither a proof nor a point, the solver gave up."""

    is_proved: bool = False
    point: Points | None = None
    unbounded_right: Number | None = None  # where the sides differ only as the right one overflows


@dataclass(frozen=True)
class _Attempt:
    integers: type[Theory]
    steps: int
    hidden: frozenset[str] = frozenset()
    lemmas: tuple[Expr, ...] = ()
    floats: type[Theory] = Floats


class Question:
    """A claim in one encoding."""

    def __init__(self, claim: Claim, solver: Solver, attempt: _Attempt, effort: int) -> None:
        self.claim, self.solver, self.steps = claim, solver, attempt.steps * effort
        floats = Reals if claim.is_real else attempt.floats
        self.encoding = encoding = Encoding(attempt.integers, floats, attempt.hidden)
        self.wraps = attempt.integers is BitVectors
        self.applies = f"(and {_guard_holds(claim, encoding)} (not {encoding.fails(*claim.in_range)}))"
        self.guard_fails = encoding.fails(claim.guard)
        self.right_fails = encoding.fails(claim.rhs)
        self.differ = f"(distinct {encoding.term(claim.lhs)} {encoding.term(claim.rhs)})"
        if not self.wraps:
            for lemma in (*remainder_lemmas(claim), *attempt.lemmas):
                encoding.script.assume(encoding.term(lemma))

    def ask(self, *conditions: str) -> Answer:
        """Can these hold where the rule applies?"""
        shown: dict[str, Expr] = {each.name: each for each in self.claim.wildcards} | {_RIGHT_SIDE: self.claim.rhs}
        wanted: Mapping[str, tuple[Type, str]] = {key: (e.type, self.encoding.term(e)) for key, e in shown.items()}
        return self.solver.ask(self.encoding, all_of([self.applies, *conditions]), self.steps, wanted)

    def point(self, answer: Answer) -> Points | None:
        return None if answer.model is None else self.claim.point(answer.model)


def _guard_holds(claim: Claim, encoding: Encoding) -> str:
    conditions = map(encoding.term, claim.conditions)
    if isinstance(encoding.integers, BitVectors):  # a condition that wraps may hold, whatever its bits say
        conditions = map("(or {} {})".format, conditions, map(encoding.fails, claim.conditions))
    return all_of(conditions)


def questions(claim: Claim, solver: Solver, effort: int = QUICK) -> Iterator[Question]:
    """The claim in each encoding that may settle it, the likeliest first."""
    types = {node.type for node in claim.nodes}
    has_floats, has_index = any(each.is_float for each in types), any(each.is_index for each in types)
    bits = [_Attempt(BitVectors, FLOAT_STEPS if has_floats else BIT_STEPS)]
    integers = [_Attempt(LooseIntegers, INTEGER_STEPS), _Attempt(Integers, INTEGER_STEPS)]
    if lemmas := tuple(division_lemmas(claim)):
        integers.insert(1, _Attempt(LooseIntegers, INTEGER_STEPS, lemmas=lemmas))
    if claim.is_real:
        attempts = integers[-1:]
    elif has_floats:
        structural = [_Attempt(BitVectors, BIT_STEPS, _COSTLY | {"add", "sub"})] * (effort == QUICK)
        moved = [_Attempt(LooseIntegers, INTEGER_STEPS, floats=OpaqueFloats)] * has_index  # as between lanes
        attempts = moved + structural + bits + integers[-1:] * has_index
    elif (has_index or claim.operators & {"div", "mod"}) and not claim.operators & _ON_BITS:
        attempts = integers + bits
    else:
        attempts = bits + integers
    return (Question(claim, solver, attempt, effort) for attempt in attempts)


def decide(claim: Claim, solver: Solver, effort: int) -> Finding:
    """A point that it gives has been through the interpreter."""
    beyond_range = Finding()
    for question in questions(claim, solver, effort):
        # A wrapped value says nothing of the true one, so bit-vectors prove only what cannot overflow.
        answer = question.ask(f"(or {question.right_fails} {question.differ})" if question.wraps else question.differ)
        if answer.is_impossible:
            return Finding(is_proved=True)
        if answer.model is None or (point := question.point(answer)) is None:
            continue
        outcome = claim.run(point)
        if outcome.guard_overflows[0] or (outcome.applies[0] and outcome.right_overflows[0]):
            if question.encoding.script.is_exact and not question.wraps:
                unbounded = answer.model[_RIGHT_SIDE] if outcome.right_overflows[0] else None
                beyond_range = Finding(point=point, unbounded_right=unbounded)
            in_range = f"(not (or {question.right_fails} {question.guard_fails}))"
            point = question.point(question.ask(question.differ, in_range))
        if point is not None and claim.run(point).refutes[0]:
            return Finding(point=point)
        if beyond_range.point is not None:
            break
    return beyond_range


def decide_by_cases(claim: Claim, solver: Solver) -> Finding:
    """Where the guard leaves a constant few values, such as the powers of two, take them one by one."""
    for constant in filter(is_constant_wildcard, walk(claim.guard)):
        assert isinstance(constant, Variable)
        if (values := _admitted_values(claim, constant, solver)) is None:
            continue
        for value in values:
            found = decide(claim.specialised({constant: build.const(constant.type, value)}), solver, _PER_CASE)
            if found.point is not None:
                point = claim.point({name: each.item() for name, each in found.point.items()} | {constant.name: value})
                return Finding(point=point, unbounded_right=found.unbounded_right)
            if not found.is_proved:
                break
        else:
            return Finding(is_proved=True)
    return Finding()


def _admitted_values(claim: Claim, constant: Variable, solver: Solver) -> list[Number] | None:
    encoding = Encoding(BitVectors, Floats)
    conditions = [_guard_holds(claim, encoding), f"(not {encoding.fails(*claim.guard_constants)})"]
    values: list[Number] = []
    while len(values) <= _MOST_CASES:
        wanted = {constant.name: (constant.type, encoding.term(constant))}
        answer = solver.ask(encoding, all_of(conditions), BIT_STEPS, wanted)
        if answer.model is None:
            return values if answer.is_impossible else None
        values.append(answer.model[constant.name])
        conditions.append(
            f"(distinct {encoding.term(constant)} {encoding.term(build.const(constant.type, values[-1]))})"
        )
    return None
