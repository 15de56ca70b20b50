"""Decides equalities with the interpreter and z3, as the rule checker does. No analysis of the engine takes part."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import TYPE_CHECKING

import numpy as np

from ..check.cases import Refutation, as_text
from ..check.reports import Value
from ..check.scalars.claims import Claim, Points, select_points
from ..check.scalars.proofs import QUICK, Finding, decide
from ..check.scalars.search import random_points
from ..check.smt.solver import Solver
from ..engine.reductions import Atoms, has_reductions
from ..engine.saturation import Equality
from ..interpreter import evaluate_each
from ..ir.names import as_typed
from ..ir.nodes import TRUE, Const, Expr, Node, Op, Variable
from ..ir.printer import to_infix
from ..ir.records import from_json, to_json
from ..ir.traversal import transform, walk
from ..ir.types import F32, F64
from ..rules.language import Rule
from ..workers import borrowed_worker
from .scalars import Unknowns, lane_by_lane
from .trials import counterexample_to

if TYPE_CHECKING:
    from ..ir.buffers import Array

_LAST_EFFORT = 5
# Under fast math, rounding may move a value so far, and so many of the ordinary points further still.
_ROUNDING, _ILL_CONDITIONED, _ORDINARY_POINTS = 1e-3, 0.125, 512


class Status(StrEnum):
    VERIFIED = "verified"
    UNKNOWN = "unknown"
    FALSE = "false"


@dataclass(frozen=True)
class Judgement:
    status: Status
    values: Mapping[str, Value] = field(default_factory=dict, hash=False)  # at which a false one fails
    counterexample: str = ""  # those values, and what goes wrong at them


VERIFIED, UNKNOWN = Judgement(Status.VERIFIED), Judgement(Status.UNKNOWN)


def judge(equalities: Sequence[Equality]) -> list[Judgement]:
    """z3 runs in a child process, as it does for the checker."""
    if not equalities:
        return []
    with borrowed_worker() as worker:
        return worker.call(_judge_here, to_json(tuple(map(tuple, equalities))))


def sampled(equality: Equality) -> Judgement:
    """By the interpreter alone, which verifies nothing but equal terms."""
    return _Judge(None).judged(equality)


def refutations(rules: Sequence[Rule]) -> dict[Rule, str]:
    """The counterexample of each line that the checker finds one for at once."""
    with borrowed_worker() as worker:
        found = worker.call(_refute_here, list(rules))
    return {rule: text for rule, text in zip(rules, found, strict=True) if text}


def _judge_here(text: str) -> list[Judgement]:
    judge_ = _Judge(Solver())
    return [judge_.judged(Equality(*parts)) for parts in from_json(text)]


def _refute_here(rules: Sequence[Rule]) -> list[str | None]:
    from ..check.soundness import cases_of

    def refuted(rule: Rule) -> str | None:
        solver = Solver()
        for type_, cases in cases_of(rule).items():
            for case in cases:
                if isinstance(found := case.decide(solver, False), Refutation):
                    return f"for {type_.short_name} {found.description}" if type_ else found.description
        return None

    return list(map(refuted, rules))


class _Judge:
    def __init__(self, solver: Solver | None) -> None:
        self._solver = solver
        self._found: dict[tuple[Claim, bool], Finding] = {}

    def judged(self, equality: Equality) -> Judgement:
        if has_reductions(*equality[:3]):
            return self._with_reductions(equality)
        worst = VERIFIED
        for lane in lane_by_lane(equality):
            if (found := self._scalar(lane)).status is Status.FALSE:
                return found
            worst = worst if found is VERIFIED else found
        return worst

    def _with_reductions(self, equality: Equality) -> Judgement:
        if found := counterexample_to(equality):
            return Judgement(Status.FALSE, *found)
        before, after, assumption = Atoms(equality[:3]).hidden()
        hidden = Equality(before, after, assumption, (), equality.fast_math)
        if self.judged(hidden).status is Status.VERIFIED:
            return VERIFIED
        from .induction import is_proved_by_induction

        return VERIFIED if self._solver and is_proved_by_induction(equality, self._solver) else UNKNOWN

    def _scalar(self, equality: Equality) -> Judgement:
        """Two stronger claims come first. They are smaller, and recur. Only the claim as made can be false."""
        before, after, assumption, given, fast_math = equality
        if before is after:
            return VERIFIED
        shared = set(walk(before)).intersection(node for node in walk(after) if isinstance(node, Op))
        attempts = (
            Unknowns([before, after, TRUE], hidden=shared),
            Unknowns([before, after, assumption]),
            exact := Unknowns([before, after, assumption, *given], is_exact=True),
        )
        for unknowns in attempts if self._solver else [exact]:
            left, right, guard, *fitting = unknowns.exprs
            claim = Claim(left, right, guard, tuple(dict.fromkeys([guard, *fitting])))
            key = claim, unknowns is exact
            if key not in self._found:
                is_loose = fast_math and any(node.type.is_float for node in claim.nodes)
                self._found[key] = (self._on_reals if is_loose else self._examined)(*key)
            if (found := self._found[key]).is_proved:
                return VERIFIED
        return _refutation(claim, found, exact) if found.point is not None and exact.is_exact else UNKNOWN

    def _examined(self, claim: Claim, is_last: bool) -> Finding:
        from ..check.scalars.case import examine, plainest

        points = random_points(claim, 512)
        if claim.run(points).refutes.any():
            found = Finding(point=points)
        elif not self._solver:
            return Finding()
        elif not is_last:
            return decide(claim, self._solver, QUICK)
        elif (found := examine(claim, self._solver, is_patient=False)).point is None and not found.is_proved:
            found = decide(claim, self._solver, _LAST_EFFORT)
        return replace(found, point=plainest(claim, found)) if is_last else found

    def _on_reals(self, claim: Claim, is_last: bool) -> Finding:
        """Fast math mixes identities of the reals with folds that round, so either reading verifies a claim."""
        if point := _beyond_rounding(claim):
            return Finding(point=point)
        if not self._solver:
            return Finding()
        from ..check.scalars.reals import decide_real

        if not claim.run(random_points(claim, 512)).refutes.any() and decide(claim, self._solver, QUICK).is_proved:
            return Finding(is_proved=True)
        real = replace(claim, is_real=True)
        # On the reals 0.1f is a tenth, but an analysis that widens it takes the value that it has.
        widened = replace(real, lhs=transform(claim.lhs, _widened), rhs=transform(claim.rhs, _widened))
        return Finding(any(decide_real(each, self._solver).is_proved for each in dict.fromkeys((real, widened))))


def _widened(node: Node) -> Node:
    return Op(F32, "cast", (Const(F64, node.value),)) if isinstance(node, Const) and node.type == F32 else node


def _beyond_rounding(claim: Claim) -> Points | None:
    random = np.random.default_rng(0)
    points = {
        each.name: (random.integers(-40, 40, _ORDINARY_POINTS) / (4 if each.type.is_float else 1))
        .astype(np.float64 if each.type.is_float else np.int64)
        .astype(each.type.dtype)
        for each in claim.wildcards
    }
    outcome = claim.run(points)
    left, right = outcome.left.astype(np.float64), outcome.right.astype(np.float64)
    counted = outcome.applies & ~outcome.right_overflows & np.isfinite(left) & np.isfinite(right)
    apart: Array = counted & ~np.isclose(left, right, _ROUNDING, _ROUNDING)
    if apart.sum() <= _ILL_CONDITIONED * counted.sum():
        return None
    return select_points(points, [int(np.argmax(apart))]) or {"": np.zeros(1)}


def _refutation(claim: Claim, found: Finding, unknowns: Unknowns) -> Judgement:
    assert found.point is not None
    outcome, used = claim.run(found.point), set(walk(claim.lhs, claim.rhs, claim.guard))
    values = {
        _label(leaf): evaluate_each(term, found.point)[0].item()
        for leaf, term in unknowns.leaves.items()
        if term in used
    }
    right = as_text(outcome.right[0])
    if found.unbounded_right is not None:
        exact = bool(found.unbounded_right) if claim.rhs.type.is_bool else found.unbounded_right
        right = f"{as_text(exact)} on unbounded integers"
    place = ", ".join(f"{name} = {as_text(value)}" for name, value in values.items())
    sides = f"the first is {as_text(outcome.left[0])}, but the second is {right}"
    return Judgement(Status.FALSE, values, f"at {place}, {sides}" if place else sides)


def _label(leaf: Expr) -> str:
    return as_typed(leaf.name) if isinstance(leaf, Variable) else to_infix(leaf)


def worst_of(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=list(Status).index, default=Status.VERIFIED)
