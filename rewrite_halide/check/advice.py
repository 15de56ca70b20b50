"""What would help the solver with a tested rule. A change is offered only after the changed rule has been proved."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial, reduce

from ..ir import build
from ..ir.nodes import TRUE, Expr, Op, Variable
from ..ir.operators import OPERATORS
from ..ir.traversal import free_variables
from ..ir.types import Type
from ..rules.language import BoundsLine, Instance, Rule
from .bounds.case import BoundsCase
from .cases import Case
from .reductions.laws import Law
from .reductions.search import LONGEST
from .reports import RuleReport, Verdict
from .scalars.claims import Claim
from .smt.bits import APPROXIMATE
from .smt.solver import Solver
from .soundness import can_fire, cases_of, is_proved

_LIMITS = (32767, 255, 15)  # on the size of a wildcard, the most useful first
_BIT_OPERATORS = {name for name in OPERATORS if name.startswith(("bitwise", "shift", "count", "popcount"))}
_FLOAT_ARITHMETIC = {"add", "sub", "mul", "div", "mod", "fma", "sqrt"}

_IN_STEPS = "try smaller rules that give the same result in steps, or numbers in place of wildcards"
_IN_PARTS = "try a line for each operator of the pattern, or a guard that leaves a constant values from -64 to 64"
_BY_LEMMAS = "try a step of its proof as a line above it: the proof of a law may use the proved lines before it"
_UNTRIED = f"no counterexample was found at extents up to {LONGEST:,}, but it may fail at a longer one"

_Ranges = dict[str, tuple[int, int]]  # by wildcard


def advice_on(report: RuleReport, solver: Solver) -> tuple[str, ...]:
    """`solver` is the one that gave up."""
    rule = report.rule
    verdicts = dict(zip(rule.types, report.by_type.values(), strict=True))
    proved = tuple(type_ for type_, verdict in verdicts.items() if type_ and verdict is Verdict.PROVED)
    unproved = [case for type_, some in cases_of(rule).items() if type_ not in proved for case in some]
    advice = list(_obstacles(unproved))
    if rule.has_binder:
        advice.append(_UNTRIED)
    if solver.ran_out_of_time:
        advice.append("the solver ran out of time, so it may get further on a less busy machine")
    remedies = [*_fewer_types(rule, proved), *_bounded_wildcards(rule), *_real_reading(rule)]
    if not remedies and not any(_operators(case) & APPROXIMATE for case in unproved):
        remedies = [_IN_PARTS if isinstance(rule, BoundsLine) else _BY_LEMMAS if rule.has_binder else _IN_STEPS]
    return (*advice, *remedies)


def _operators(case: Case) -> set[str]:
    return {node.op for node in case.nodes if isinstance(node, Op)}


def _obstacles(cases: list[Case]) -> Iterator[str]:
    found: dict[str, set[str]] = defaultdict(set)
    for case in cases:
        for node in case.nodes:
            if isinstance(node, Op) and (obstacle := _obstacle(node, case)):
                found[obstacle].add(OPERATORS[node.op].symbol or node.op)
    return (obstacle.format(", ".join(f"`{name}`" for name in sorted(names))) for obstacle, names in found.items())


def _obstacle(node: Op, case: Case) -> str | None:
    varies, operand = [bool(free_variables(arg)) for arg in node.args], node.args[-1].type
    if node.op in APPROXIMATE and case.is_real:
        return "the solvers know only some identities of {}"
    if node.op in APPROXIMATE and isinstance(case, BoundsCase):
        return "each device rounds {} in its own way, so the solver assumes little or nothing of the values"
    if node.op in APPROXIMATE:
        return "each device rounds {} in its own way, so the solver assumes nothing of the values"
    if operand.is_float and not case.is_real and node.op in _FLOAT_ARITHMETIC:
        return "the solver works out {} on floats bit by bit, which is slow"
    if (node.op == "mul" and all(varies)) or (node.op in ("div", "mod") and varies[1]):
        return "{} by a wildcard is non-linear, which is hard for the solver; a number in its place is easier"
    if node.op in _BIT_OPERATORS and not operand.is_bool and _operators(case) & {"mul", "div", "mod"}:
        return "beside {} the solver may have to multiply and divide bit by bit, which is slow on wide types"
    return None


def _fewer_types(rule: Rule, proved: tuple[Type, ...]) -> Iterator[str]:
    if proved and is_proved(replace(rule, types=proved)):
        yield f"it is proved if it claims only `for {', '.join(each.short_name for each in proved)}`"


def _bounded_wildcards(rule: Rule) -> Iterator[str]:
    types: dict[str, list[Type]] = defaultdict(list)
    for instance in (each for each in rule.instances if not each.shape):
        for wildcard in _wildcards(instance):
            types[wildcard.name].append(wildcard.type)
    integers = {name: each for name, each in sorted(types.items()) if all(type_.is_integer for type_ in each)}
    for limit in _LIMITS if integers else ():
        ranges = {
            name: (max(-limit, *(t.lowest for t in each)), min(limit, *(t.highest for t in each)))
            for name, each in integers.items()
        }
        bounded = _changed(rule, partial(_within, ranges))
        if is_proved(bounded, is_patient=limit == _LIMITS[-1]) and can_fire(bounded):
            guard = " && ".join(f"{low} <= {name} && {name} <= {high}" for name, (low, high) in ranges.items())
            how = "the guard `if {}`" if rule.instances[0].guard is TRUE else "`&& {}` after its guard"
            yield f"it is proved with {how.format(guard)}, and then fires only where those bounds are known"
            return


def _wildcards(instance: Instance) -> list[Variable]:
    """Those worth a bound. Of a law, they are its extents."""
    law = Law.of(instance)
    return law.sizes if law.reductions else Claim.of(instance).wildcards


def _within(ranges: _Ranges, instance: Instance) -> Instance:
    wildcards = {each.name: each for each in _wildcards(instance)}
    conditions: list[Expr] = [] if instance.guard is TRUE else [instance.guard]
    for name, (low, high) in ranges.items():
        conditions += [build.op("le", low, wildcards[name]), build.op("le", wildcards[name], high)]
    return replace(instance, guard=reduce(partial(build.op, "and"), conditions))


def _real_reading(rule: Rule) -> Iterator[str]:
    is_exact_float = all(each.type and each.type.is_float and not each.is_real for each in rule.instances)
    if (
        rule.instances
        and is_exact_float
        and is_proved(_changed(rule, lambda instance: replace(instance, is_real=True)))
    ):
        yield "it is proved `for real`, and then fires only under fast math"


def _changed(rule: Rule, change: Callable[[Instance], Instance]) -> Rule:
    return replace(rule, instances_at=lambda type_: tuple(map(change, rule.instances_at(type_))))
