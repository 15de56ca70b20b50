"""Checks all that a task took from the engine, so that the analyses need not be trusted."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from .. import progress
from ..check import Verdict, check_rules
from ..engine import Engine
from ..engine.encoding import conjuncts
from ..engine.saturation import Equality, Ledger, Source
from ..ir import build
from ..ir.nodes import Load, Variable
from ..ir.traversal import free_variables, walk
from ..ir.traversal import replace as swapped
from ..rules.language import BoundsLine, OperatorLine, Rule
from .engines import apart
from .judging import Judgement, Status, judge, refutations
from .nearest import shown
from .search import derive
from .steps import Derivation, Verification, checked
from .unsoundness import UnsoundError, Unsoundness, claim_of, guilty_of

_T = TypeVar("_T")
_MOST_DERIVED = 20  # of the claims that z3 does not verify whole


def verified(engine: Engine, work: Callable[[], _T], unchecked: Sequence[Rule], task: str) -> tuple[_T, Verification]:
    """Raises UnsoundError if a step is false, and warns if one stays unknown."""
    engine.ledger = ledger = Ledger()
    result = work()
    progress.announce(f"verifying {len(ledger.entries)} steps")
    judgements = dict(zip(ledger.entries, judge(list(ledger.entries)), strict=True))
    doubtful = sorted(
        (each for each, found in judgements.items() if found.status is not Status.VERIFIED),
        key=lambda each: judgements[each].status is not Status.FALSE,
    )
    report = Verification(verified=len(judgements) - len(doubtful))
    for index, equality in enumerate(doubtful):
        source, judgement = ledger.entries[equality], judgements[equality]
        report += _looked_into(engine if index < _MOST_DERIVED else None, equality, source, judgement, unchecked)
    fired = engine.fired
    suspects = [rule for rule in unchecked if fired[rule.name]]
    if doubtful and (judgement := judgements[first := doubtful[0]]).status is Status.FALSE:
        guilty = _guilty(engine, first, ledger.entries[first], suspects)
        raise UnsoundError(Unsoundness(*_in_short(first, judgement), guilty, report=str(report)), task)
    report += _of_lines_without_steps(suspects, task)
    if report.unknown or report.false:
        progress.erase()
        warnings.warn(f"{task}: {report}", RuntimeWarning, stacklevel=1)
    return result, report


def _looked_into(
    engine: Engine | None, equality: Equality, source: Source, judgement: Judgement, unchecked: Sequence[Rule]
) -> Verification:
    """A derivation's steps are smaller than the claim, so they may be verified, or show which of them is false."""
    if engine and source.book:
        derivation = derive(apart(engine).with_book(source.book), *equality[:3])
        (derivation,) = checked([replace(derivation, given=equality.given)], unchecked)
        if bool((found := derivation.verification).false) == (judgement.status is Status.FALSE):
            return replace(found, doubts=tuple(f"{doubt}, in {source.what}" for doubt in found.doubts))
    elif engine and judgement.status is Status.UNKNOWN and all(rule.name != source.what for rule in unchecked):
        return Verification(verified=1)  # the direct matcher applied a proved line, and no analysis took part
    return Verification.of(
        [judgement.status],
        [f"{judgement.status}: {shown(equality.before)} => {shown(equality.after)}, by {source.what}"],
    )


def _in_short(equality: Equality, judgement: Judgement) -> tuple[str, Judgement]:
    """A false claim, with letters for its loads and no assumption about other things, if it stays false so."""
    loads = [node for node in walk(equality.before) if isinstance(node, Load) and node in set(walk(equality.after))]
    letters = {load: Variable(load.type, f"load{number}") for number, load in enumerate(loads, 1)}
    before, after = (swapped(side, letters) for side in equality[:2])
    used = free_variables(before) | free_variables(after)
    assumption = build.all_of(part for part in conjuncts(equality.assumption) if used & free_variables(part))
    (found,) = judge([short := Equality(before, after, assumption, (), equality.fast_math)])
    if found.status is not Status.FALSE:
        return claim_of(equality), judgement
    legend = (f"; {letter.name} is {shown(load)}" for load, letter in letters.items() if letter in used)
    return claim_of(short) + "".join(legend), found


def _guilty(engine: Engine, equality: Equality, source: Source, suspects: Sequence[Rule]) -> dict[Rule, str]:
    if not suspects:
        return {}
    if not source.book:
        return refutations([rule for rule in suspects if rule.name == source.what] or suspects)
    return guilty_of(engine.with_book(source.book), equality, suspects)


def _of_lines_without_steps(suspects: Sequence[Rule], task: str) -> Verification:
    """A `bounds` line, a law or an operator's text leaves no pair of terms to check, so the line itself is."""
    lines = [rule for rule in suspects if isinstance(rule, BoundsLine | OperatorLine) or rule.has_binder]
    reports = check_rules(lines, warnings=False) if lines else []
    statuses = {Verdict.PROVED: Status.VERIFIED, Verdict.DISPROVED: Status.FALSE}
    doubts = (str(each) for each in reports if each.verdict is not Verdict.PROVED)
    found = Verification.of((statuses.get(each.verdict, Status.UNKNOWN) for each in reports), doubts)
    if false := {each.rule: str(each.counterexample) for each in reports if each.counterexample}:
        first = next(each for each in reports if each.counterexample)
        assert first.counterexample
        judgement = Judgement(Status.FALSE, first.counterexample.values, first.counterexample.description)
        raise UnsoundError(Unsoundness(str(first.rule), judgement, false, report=found.headline), task)
    return found


def fault_in(engine: Engine, derivation: Derivation, unchecked: Sequence[Rule]) -> Unsoundness | None:
    """What a false step of a checked derivation comes to."""
    if not (false := [step for step in derivation.steps if step.judgement.status is Status.FALSE]):
        return None
    whole = derivation.equality(derivation.start, derivation.steps[-1].term)
    (judgement,) = judge([whole])
    if judgement.status is not Status.FALSE:
        whole, judgement = derivation.equality(false[0].before, false[0].after), false[0].judgement
    used = [step.application.rule for step in false if step.application and step.application.rule in unchecked]
    guilty = {rule: refutations([rule]).get(rule, "") for rule in used}
    guilty = guilty or guilty_of(engine, whole, unchecked)
    return Unsoundness(claim_of(whole), judgement, guilty)
