"""Decides a `bounds` line."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ...ir import build, traversal
from ...ir.nodes import FALSE, Const, Expr, Op, Variable
from ...rules.language import Bound, end_of, is_constant_wildcard
from ..cases import Case, Refutation, as_text, place_of, values_of
from ..scalars.claims import Points, point_of
from ..scalars.proofs import BIT_STEPS, FLOAT_STEPS, INTEGER_STEPS, QUICK, THOROUGH
from ..scalars.search import smallest
from ..scalars.unbounded import evaluate_unbounded
from ..smt.bits import APPROXIMATE, BitVectors, Floats
from ..smt.encoding import Encoding, Theory, all_of
from ..smt.monotone import MonotoneIntegers
from ..smt.rounding import RoundedReals
from ..smt.solver import Answer, Solver
from .claims import BoundsClaim

_ORDER_STEPS = 2_000_000  # for linear questions, whose steps are short


class _Question:
    """Whether a goal can fail, in one encoding."""

    def __init__(self, claim: BoundsClaim, goal: Expr, solver: Solver, *theories: type[Theory]) -> None:
        self._solver, self.encoding = solver, Encoding(theories[0], theories[1])
        term = self.encoding.term
        self._broken = term(build.and_(claim.given, build.not_(goal)))
        if theories[0] is BitVectors:  # a wrapped value says nothing of the true one
            self._broken = f"(or {self._broken} (and {term(claim.given)} {self.encoding.fails(claim.pattern)}))"
        self._wanted = {each.name: (each.type, term(each)) for each in claim.wildcards}

    def ask(self, steps: int, *conditions: str) -> Answer:
        return self._solver.ask(self.encoding, all_of([self._broken, *conditions]), steps, self._wanted)


class BoundsCase(Case):
    def __init__(self, bound: Bound) -> None:
        self._bound, self.claim = bound, BoundsClaim(bound)
        self.choices, self.nodes = bound.choices, self.claim.nodes

    def decide(self, solver: Solver, is_patient: bool) -> Refutation | bool:
        claim = self.claim
        # NumPy's exp may dip where the axioms say that it doesn't, so there the solver speaks first.
        is_exact = not any(isinstance(node, Op) and node.op in APPROXIMATE for node in self.nodes)
        if is_exact and (found := self._refutation(claim.random_points(128))):
            return found
        is_proved = True
        for goal in claim.goals.values():
            for attempt, answer in enumerate(self._answers(goal, solver, is_patient)):
                if answer.is_impossible:
                    break
                suspects = [point_of(claim.wildcards, answer.model)] if answer.model else []
                suspects += [claim.random_points(2048, 1)] if attempt == 0 else []
                if found := self._first_of(filter(None, suspects)):
                    return found
            else:
                is_proved = False
        return is_proved

    def search(self) -> Refutation | None:
        return self._first_of(self.claim.random_points(8192, seed) for seed in range(2, 10))

    def never_applies(self, solver: Solver) -> str | None:
        if self.claim.applies(self.claim.random_points(128)).any():
            return None
        is_never = any(answer.is_impossible for answer in self._answers(FALSE, solver, is_patient=False))
        return "its guard can never hold" if is_never else None

    def _answers(self, goal: Expr, solver: Solver, is_patient: bool) -> Iterator[Answer]:
        """Whether the goal can fail, in one encoding after another."""
        by_order = _Question(self.claim, goal, solver, MonotoneIntegers, RoundedReals)
        yield by_order.ask(_ORDER_STEPS)
        details = by_order.encoding.script.details
        if details and goal is not FALSE:
            yield self._by_cases(goal, by_order, solver)
        by_bits = _Question(self.claim, goal, solver, BitVectors, Floats)
        for effort in (QUICK, THOROUGH)[: 1 + is_patient]:
            if details:
                yield by_order.ask(INTEGER_STEPS * effort, *details)
            yield by_bits.ask((FLOAT_STEPS if any(node.type.is_float for node in self.nodes) else BIT_STEPS) * effort)

    def _by_cases(self, goal: Expr, by_order: _Question, solver: Solver) -> Answer:
        """Where a constant has few values at which the goal might fail, each makes its products and shifts exact."""
        side = next(side for side, each in self.claim.goals.items() if each is goal)
        for constant in filter(is_constant_wildcard, self.claim.operands):
            for value in (values := self._few_values(constant, by_order)) or ():
                claim = BoundsClaim(_specialised(self._bound, constant, value))
                answer = _Question(claim, claim.goals[side], solver, MonotoneIntegers, RoundedReals).ask(_ORDER_STEPS)
                if not answer.is_impossible:
                    return Answer(model=None if answer.model is None else {**answer.model, constant.name: value})
            if values is not None:
                return Answer(is_impossible=True)
        return Answer()

    def _few_values(self, constant: Variable, by_order: _Question) -> list[int] | None:
        term = by_order.encoding.term(constant)
        if not constant.type.is_integer or not by_order.ask(_ORDER_STEPS, f"(> (abs {term}) 64)").is_impossible:
            return None
        values = np.arange(max(constant.type.lowest, -64), 65).astype(constant.type.dtype)
        return list(map(int, values[evaluate_unbounded(self.claim.given_of(constant), {constant.name: values})[0]]))

    def _first_of(self, batches: Iterable[Points]) -> Refutation | None:
        return next(filter(None, map(self._refutation, batches)), None)

    def _refutation(self, points: Points) -> Refutation | None:
        claim = self.claim
        for side, end in claim.ends.items():
            if (point := smallest(claim.wildcards, points, partial(claim.breaks, side))) is not None:
                value, limit = (as_text(evaluate_unbounded(each, point)[0][0]) for each in (claim.pattern, end))
                said = f"the result is {value}, but the {side} end is {limit}"
                return Refutation(values_of(point), place_of(point) + said)
        return None


def _specialised(bound: Bound, constant: Variable, value: int) -> Bound:
    values = {each: Const(each.type, value) for each in (constant, end_of(constant, "lo"))}
    parts = {name: getattr(bound, name) for name in ("lhs", "low", "high", "guard")}
    return replace(bound, **{name: part and traversal.replace(part, values) for name, part in parts.items()})
