"""Proposes rules for conditions that stay unknown."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import NamedTuple, Unpack

from ...engine import Engine
from ...ir.nodes import Const, Expr, Op, Variable
from ...ir.printer import to_infix
from ...ir.traversal import inline_lets
from ...reasoning import Options, Question, Reasoner
from ...rules.language import parse_rules
from ...setting_checks import checked, positive
from .subgoals import Equality, equalities, parts_of, size_of

SECONDS = 30.0
_MOST_PARTS, _MOST_SUBGOALS, _MOST_RULES = 300, 6, 3


@dataclass(frozen=True)
class Suggestion:
    rule: str  # a line of a rule file
    subgoal: str  # the case that it was made from
    query: str

    def __str__(self) -> str:
        return f"# {self.subgoal}\n{self.rule}"


class Finding(NamedTuple):
    suggestions: list[Suggestion]
    remark: str | None  # why the query stays unknown


class Suggester(Reasoner):
    def examine_all(self, questions: Sequence[Question], seconds: float = SECONDS) -> Iterator[Finding]:
        """A rule that was proposed for one query counts as part of the library for those after it."""
        checked("seconds", seconds, {"seconds": positive})
        kept: list[Suggestion] = []
        for question, verdict in zip(questions, self.prove_all(questions), strict=True):
            question = Question(*map(inline_lets, question))
            self._deadline = time.monotonic() + seconds
            try:
                is_known = verdict is not None or (kept and self._decides(kept, question))
                finding = Finding([], None) if is_known else self._examine(question, kept)
            except TimeoutError:
                finding = Finding([], f"no rule was found in {seconds:g} seconds")
            kept += finding.suggestions
            yield finding

    def _examine(self, question: Question, kept: list[Suggestion]) -> Finding:
        condition, assumption = question
        parts = parts_of(condition, assumption)
        if any(not isinstance(part, Op | Variable | Const) or part.type.is_vector for part in parts):
            return Finding([], "rules can't mention loads, calls or vectors")
        if size_of(condition) > _MOST_PARTS:
            return Finding([], f"it has more than {_MOST_PARTS} operators and operands, which is the limit")
        engine = self._with(kept)
        (simplified,) = engine.simplify_all([condition], assumption, exact_integers=True)
        subgoals = equalities([condition, simplified], assumption)
        whole = [each for each in subgoals if each.lhs in (condition, simplified) and isinstance(each.rhs, Const)]
        if not whole:
            return Finding([], "it depends on its variables, so no rule can decide it")

        found: list[Suggestion] = []
        tried: set[Equality] = set()
        for subgoal in chain(islice(self._failing(engine, subgoals, assumption), _MOST_SUBGOALS), whole):
            if subgoal in tried:
                continue
            tried.add(subgoal)
            if suggestion := self._suggestion(subgoal, question, kept + found):
                found.append(suggestion)
                if self._decides(kept + found, question):
                    for each in found[:-1]:
                        if self._decides(kept + (others := [other for other in found if other != each]), question):
                            found = others
                    return Finding(found, None)
        return Finding([], "no rule was found that the checker proves and that decides it")

    def _suggestion(self, subgoal: Equality, question: Question, known: list[Suggestion]) -> Suggestion | None:
        """The library fails on an instance of the rule, so it doesn't derive the rule."""
        from .generalising import rules_for  # which loads the checker

        engine, assumption = self._with(known), question.assumption
        if not any(self._failing(engine, [subgoal], assumption)):
            return None
        rules = rules_for(subgoal, lambda some: engine.prove_all(some, assumption), self._deadline)
        for text in islice(rules, _MOST_RULES):
            assert isinstance(subgoal.lhs, Op)
            name = f"{subgoal.lhs.op}_{hashlib.sha256(text.encode()).hexdigest()[:6]}"
            suggestion = Suggestion(f"{name}: {text}", " => ".join(map(to_infix, subgoal)), to_infix(question.expr))
            if not any(self._failing(self._with([*known, suggestion]), [subgoal], assumption)):
                return suggestion
        return None

    def _failing(self, engine: Engine, subgoals: Sequence[Equality], assumption: Expr) -> Iterator[Equality]:
        """A failed proof is dear, so each is tried only when the subgoals before it have led nowhere."""
        for subgoal, is_equal in zip(subgoals, engine.equal_all(subgoals, assumption), strict=True):
            self._seconds_left()
            is_truth = subgoal.rhs.type.is_bool and isinstance(subgoal.rhs, Const)
            if not is_equal and not (is_truth and engine.prove_all([subgoal.lhs], assumption) != [None]):
                yield subgoal

    def _decides(self, suggestions: list[Suggestion], question: Question) -> bool:
        return self._with(suggestions).prove_all([question.expr], question.assumption) != [None]

    def _with(self, suggestions: list[Suggestion]) -> Engine:
        added = [rule for each in suggestions for rule in parse_rules(each.rule, "suggested")]
        book = self.engine.book
        limits = replace(self.engine.limits, seconds=self._seconds_left())
        return Engine([*self._rules, *added], fast_math=book.fast_math, without=book.without, limits=limits)

    def _seconds_left(self) -> float:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return left


def suggest(
    conditions: str | Iterable[str], *, seconds: float = SECONDS, **options: Unpack[Options]
) -> list[Suggestion]:
    """Proved rules that the library doesn't derive, and that decide unknown conditions. `seconds` is for each."""
    suggester = Suggester(**options)
    listed = [conditions] if isinstance(conditions, str) else conditions
    questions = [suggester.question(text, is_condition=True) for text in listed]
    return [suggestion for finding in suggester.examine_all(questions, seconds) for suggestion in finding.suggestions]
