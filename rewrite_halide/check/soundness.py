"""Checks one rule at each of its types."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ..ir.buffers import Array
from ..ir.nodes import TRUE
from ..ir.traversal import children
from ..ir.types import I32, Type
from ..rules.language.model import Rule
from .claims import Claim, Points, may_overflow
from .proofs import QUICK, THOROUGH, Finding, decide, decide_by_cases, questions
from .reports import Counterexample, RuleReport, Verdict
from .search import every_point, point_count, random_points, search_with_hypothesis, smallest
from .smt_bits import APPROXIMATE
from .smt_numbers import LooseIntegers
from .solver import Solver

_FEW_POINTS, _MANY_POINTS = 1 << 17, 1 << 25  # two and three 8-bit wildcards, and a bool


def check_rule(rule: Rule, *, warnings: bool = True, solver: Solver | None = None) -> RuleReport:
    """The verdict, with the warnings that need no other rule."""
    solver = solver or Solver()
    claims = _claims_by_type(rule)
    by_type: dict[Type | None, Verdict] = {}
    counterexamples: dict[Type | None, Counterexample] = {}
    for type_ in _narrowest_first(rule):
        by_type[type_] = Verdict.PROVED
        for backwards, claim in enumerate(claims[type_]):
            # Once a proof of the whole rule is out of reach, a long search for one at a wider type buys little.
            found = _examine(claim, solver, is_patient=set(by_type.values()) == {Verdict.PROVED})
            if not (found.is_proved or found.point is not None or claim.is_real):
                found = Finding(point=search_with_hypothesis(claim))
            if found.point is not None:
                by_type[type_] = Verdict.DISPROVED
                counterexamples[type_] = _counterexample(claim, found, type_, bool(backwards))
                break
            if not found.is_proved:
                by_type[type_] = Verdict.TESTED
    shown = counterexamples.get(I32) or next(iter(counterexamples.values()), None)
    remarks = (*_narrower_than_written(rule), *_warnings(claims, solver)) if warnings and not shown else ()
    return RuleReport(rule, {_name(type_): by_type[type_] for type_ in claims}, shown, remarks)


def is_proved(rule: Rule, *, is_patient: bool = True) -> bool:
    """Whether `check_rule` proves it. This stops at the first doubt, and without patience gives up sooner."""
    solver, claims = Solver(), _claims_by_type(rule)
    return all(_examine(c, solver, is_patient).is_proved for type_ in _narrowest_first(rule) for c in claims[type_])


def can_fire(rule: Rule) -> bool:
    solver = Solver()
    return not all(_never_applies(Claim.of(instance), solver) for instance in rule.instances)


def _narrowest_first(rule: Rule) -> list[Type | None]:
    return sorted(rule.types, key=lambda each: each.bits if each else 0)


def _claims_by_type(rule: Rule) -> dict[Type | None, list[Claim]]:
    return {type_: _claims(rule, type_) for type_ in rule.types}


def _claims(rule: Rule, type_: Type | None) -> list[Claim]:
    claims = [Claim.of(instance) for instance in rule.instances_at(type_)]
    is_symmetric = not claims[0].is_real and not any(map(may_overflow, claims[0].nodes))
    return claims[:1] if is_symmetric else claims


def _examine(claim: Claim, solver: Solver, is_patient: bool) -> Finding:
    if claim.is_real:
        from .reals import decide_real  # sympy is slow to import

        return decide_real(claim, solver)
    points = random_points(claim)
    if claim.run(points).refutes.any():
        return Finding(point=points)
    attempts: tuple[Callable[[], Finding], ...] = (
        lambda: _exhaust(claim, _FEW_POINTS),
        lambda: decide(claim, solver, QUICK),
        lambda: _exhaust(claim, _MANY_POINTS),
        lambda: decide_by_cases(claim, solver) if is_patient else Finding(),
        lambda: decide(claim, solver, THOROUGH) if is_patient else Finding(),
    )
    for attempt in attempts:
        found = attempt()
        if found.is_proved or found.point is not None:
            return found
    return Finding()


def _exhaust(claim: Claim, limit: int) -> Finding:
    if point_count(claim) > limit:
        return Finding()
    # Each device has its own sin and exp, so what holds of the interpreter's is no proof.
    is_proof = not claim.operators & APPROXIMATE
    for points in every_point(claim):
        outcome = claim.run(points)
        if outcome.refutes.any():
            return Finding(point=points)
        is_proof &= not (outcome.applies & outcome.right_overflows | outcome.guard_overflows).any()
    return Finding(is_proof)


def _counterexample(claim: Claim, found: Finding, type_: Type | None, backwards: bool) -> Counterexample:
    point = found.point
    assert point is not None
    if found.unbounded_right is None and not claim.is_real:
        point = smallest(claim, point, lambda points: claim.run(points).refutes) or point
    outcome = claim.run(point)
    start, goal = _text(outcome.left[0]), _text(outcome.right[0])
    if found.unbounded_right is not None:
        exact = bool(found.unbounded_right) if claim.rhs.type.is_bool else found.unbounded_right
        goal = f"{_text(exact)} on unbounded integers, where it overflows"
    left, right = (goal, start) if backwards else (start, goal)
    description = f"{_where(point, type_)}the left side is {left}, but the right side is {right}"
    if outcome.guard_overflows[0]:
        description += "; the guard holds on unbounded integers, where it overflows"
    values = {name: each.item() for name, each in point.items()}
    return Counterexample(values, _name(type_), description + " (from right to left)" * backwards)


def _name(type_: Type | None) -> str | None:
    return type_.short_name if type_ else None


def _where(point: Points, type_: Type | None) -> str:
    values = ", ".join(f"{name} = {_text(each[0])}" for name, each in point.items())
    return (f"for {type_.short_name} " if type_ else "") + (f"at {values}, " if values else "")


def _text(value: object) -> str:
    return str(value).lower()


def _narrower_than_written(rule: Rule) -> Iterator[str]:
    if rule.unfit_types:
        yield f"it does not fit {', '.join(each.short_name for each in rule.unfit_types)}, so it never fires there"
    for backwards, side in enumerate(("left", "right")[: len(rule.instances_at(rule.types[0]))]):
        if not any(children(rule.instances_at(type_)[backwards].lhs) for type_ in rule.types):
            yield f"its {side} side has no operator to match, so it never fires from the {side}"


def _warnings(claims: dict[Type | None, list[Claim]], solver: Solver) -> tuple[str, ...]:
    every = [(type_, claim) for type_, both in claims.items() for claim in both]
    if all(_never_applies(claim, solver) for _, claim in every):
        cause = "a fold or the left side always overflows" if every[0][1].guard is TRUE else "its guard can never hold"
        return (f"{cause}, so it never fires",)
    for type_, claim in every:
        if claim.adds_arithmetic and (point := _overflowing_point(claim, solver)) is not None:
            made, kept = ("right", "left") if claim is claims[type_][0] else ("left", "right")
            where = _where(point, type_)
            return (f"it can introduce overflow: {where}the {made} side overflows and the {kept} side does not",)
    return ()


def _never_applies(claim: Claim, solver: Solver) -> bool:
    if not claim.is_real and claim.run(random_points(claim, 256)).applies.any():
        return False
    for question in questions(claim, solver):
        answer = question.ask()
        if answer.is_impossible or (answer.model is not None and question.encoding.script.is_exact):
            return answer.is_impossible
    return False


def _overflowing_point(claim: Claim, solver: Solver) -> Points | None:
    def overflows(points: Points) -> Array:
        outcome = claim.run(points)
        return outcome.applies & outcome.right_overflows

    if (found := smallest(claim, random_points(claim), overflows)) is not None:
        return found
    for question in questions(claim, solver):
        if not isinstance(question.encoding.integers, LooseIntegers):
            answer = question.ask(question.right_fails)
            point = question.point(answer)
            if answer.is_impossible or (point is not None and (found := smallest(claim, point, overflows))):
                break
    return found
