"""Checks one line at each of its types."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..ir.traversal import children, walk
from ..ir.types import I32, Type
from ..rules.language import BoundsLine, Instance, OperatorLine, Rule, Stage
from ..rules.language.analyses import analyses_of
from .analyses import report_on_trust
from .bounds.case import BoundsCase
from .cases import Case, Refutation
from .operators.bench import Bench
from .operators.case import OperatorCase
from .reductions.case import LawCase
from .reductions.lemmas import Lemmas
from .reductions.products import ProductCase, has_wrapping_product
from .reports import Counterexample, RuleReport, Verdict
from .scalars.case import ScalarCase
from .scalars.claims import may_overflow
from .scalars.definitions import DefinitionCase
from .smt.solver import Solver
from .vectors.case import VectorCase


def check_rule(
    rule: Rule,
    *,
    warnings: bool = True,
    solver: Solver | None = None,
    device: str | None = None,
    earlier: Sequence[Rule] = (),
) -> RuleReport:
    """The verdict, with the warnings that need no other rule. A law may use the `earlier` lines that are proved."""
    if analyses_of(rule):
        return report_on_trust(rule)
    solver = solver or Solver()
    cases = cases_of(rule, device, earlier)
    by_type: dict[Type | None, Verdict] = {}
    counterexamples: dict[Type | None, Counterexample] = {}
    for type_ in _narrowest_first(rule):
        by_type[type_] = Verdict.PROVED
        for case in cases[type_]:
            # Once a proof of the whole rule is out of reach, a long search for one at a wider type buys little.
            found = case.decide(solver, is_patient=set(by_type.values()) == {Verdict.PROVED}) or case.search()
            if isinstance(found, Refutation):
                by_type[type_] = Verdict.DISPROVED
                values = {**found.values, **{letter: each.short_name for letter, each in case.choices}}
                counterexamples[type_] = Counterexample(values, _name(type_), _scope(type_, case) + found.description)
                break
            if not found:
                by_type[type_] = Verdict.TESTED
    shown = counterexamples.get(I32) or next(iter(counterexamples.values()), None)
    remarks = (*_narrower_than_written(rule), *_warnings(cases, solver)) if warnings and not shown else ()
    obstacles = dict.fromkeys(case.obstacle for some in cases.values() for case in some if case.obstacle)
    return RuleReport(rule, {_name(type_): by_type[type_] for type_ in cases}, shown, remarks, tuple(obstacles))


def is_proved(rule: Rule, *, is_patient: bool = True, earlier: Sequence[Rule] = ()) -> bool:
    """Whether `check_rule` proves it. This stops at the first doubt, and without patience gives up sooner."""
    if analyses_of(rule):
        return False
    solver, cases = Solver(), cases_of(rule, earlier=earlier)
    return all(case.decide(solver, is_patient) is True for type_ in _narrowest_first(rule) for case in cases[type_])


def can_fire(rule: Rule) -> bool:
    solver = Solver()
    return not all(case.never_applies(solver) for some in cases_of(rule).values() for case in some)


def cases_of(rule: Rule, device: str | None = None, earlier: Sequence[Rule] = ()) -> dict[Type | None, Sequence[Case]]:
    if rule.has_binder:
        lemmas = Lemmas(rule, earlier, lambda line, before: is_proved(line, earlier=before))
        return {type_: [LawCase(each, lemmas) for each in rule.instances_at(type_)] for type_ in rule.types}
    if isinstance(rule, OperatorLine):
        bench = Bench(rule, device)
        return {type_: [OperatorCase(each, bench) for each in rule.meanings_at(type_)] for type_ in rule.types}
    if isinstance(rule, BoundsLine):
        return {type_: [BoundsCase(bound) for bound in rule.bounds_at(type_)] for type_ in rule.types}
    cases = {type_: _rewrite_cases(rule.instances_at(type_)) for type_ in rule.types}
    for type_ in rule.types if rule.settings.runs_in(Stage.DEFINE) else ():
        cases[type_] += map(DefinitionCase, rule.instances_at(type_))
    return {**cases}


def _rewrite_cases(instances: Sequence[Instance]) -> list[Case]:
    distinct: dict[object, Instance] = {}
    for instance in instances:
        distinct.setdefault(_what_it_claims(instance), instance)
    return [
        (VectorCase if each.shape else ProductCase if has_wrapping_product(each) else ScalarCase)(each)
        for each in distinct.values()
    ]


def _what_it_claims(instance: Instance) -> object:
    """The two directions claim the same unless one side can fail where the other doesn't."""
    sides = instance.lhs, instance.rhs
    is_symmetric = not (instance.is_real or instance.shape or any(map(may_overflow, walk(*sides, instance.guard))))
    return frozenset(sides) if is_symmetric else sides, instance.guard, instance.is_real


def _narrowest_first(rule: Rule) -> list[Type | None]:
    return sorted(rule.types, key=lambda each: each.bits if each else 0)


def _name(type_: Type | None) -> str | None:
    return type_.short_name if type_ else None


def _scope(type_: Type | None, case: Case) -> str:
    chosen = ", ".join(f"{letter} = {each.short_name}" for letter, each in case.choices)
    return (f"for {type_.short_name} " if type_ else "") + (f"with {chosen} " if chosen else "")


def _narrower_than_written(rule: Rule) -> Iterator[str]:
    if rule.unfit_types:
        yield f"it does not fit {', '.join(each.short_name for each in rule.unfit_types)}, so it never fires there"
    for is_reversed, side in enumerate(("left", "right")):
        matched = [each.lhs for each in rule.instances if each.is_reversed == is_reversed]
        if matched and not any(map(children, matched)):
            yield f"its {side} side has no operator to match, so it never fires from the {side}"


def _warnings(cases: dict[Type | None, Sequence[Case]], solver: Solver) -> tuple[str, ...]:
    every = [(type_, case) for type_, some in cases.items() for case in some]
    if every and all(case.never_applies(solver) for _, case in every):
        return (f"{every[0][1].never_applies(solver)}, so it never fires",)
    for type_, case in every:
        if caution := case.caution():
            return (_scope(type_, case) + caution,)
        if where := case.new_overflow(solver):
            return (f"it can introduce overflow: {_scope(type_, case)}{where}",)
    return ()
