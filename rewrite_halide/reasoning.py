"""Prove, simplify and explain expressions that are given as text. The command line is built on this."""

from __future__ import annotations

import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypedDict, TypeVar, Unpack

from .check import require_sound
from .engine import Engine, Limits
from .engine.saturation import named_analysis_rules
from .extract import SIZE
from .ir.build import all_of
from .ir.errors import HalideError, reporting_bugs
from .ir.nodes import TRUE, Expr
from .ir.parser import parse_expr
from .ir.printer import to_infix
from .ir.text.prefix import as_infix
from .ir.text.tokens import is_blank
from .ir.traversal import free_variables
from .ir.types import BOOL, I32, Type
from .process import checked_switch, is_switched_on
from .rules.language import BoundsLine, OperatorLine, Rule, load_rules
from .rules.library import builtin_rules

__all__ = ["Explanation", "Limits", "NamedRule", "Question", "Reasoner", "explain", "list_rules", "prove", "simplify"]

_T = TypeVar("_T")
_Path = str | os.PathLike[str]


class NamedRule(NamedTuple):
    name: str
    rule_set: str
    text: str  # in the rule language, or for a step of an analysis in egglog's

    def __str__(self) -> str:
        return f"{self.name}: {self.text}"


class _NamedBounds(NamedRule):
    def __str__(self) -> str:
        return f"bounds {super().__str__()}"


class _NamedOperator(NamedRule):
    def __str__(self) -> str:
        return f"operator {self.name}{self.text}"


def _named(line: Rule) -> NamedRule:
    """A line of a rule file, which prints as a user would write it."""
    kind = (
        _NamedBounds
        if isinstance(line, BoundsLine)
        else _NamedOperator
        if isinstance(line, OperatorLine)
        else NamedRule
    )
    return kind(line.name, line.rule_set, " ".join(line.text.split()))


@dataclass(frozen=True)
class Explanation:
    result: str
    rules: tuple[NamedRule, ...]  # together they give the result, and without any one of them they don't

    def __str__(self) -> str:
        return "\n".join([self.result, *(f"  {rule}" for rule in self.rules)])


class Question(NamedTuple):
    expr: Expr
    assumption: Expr


class Options(TypedDict, total=False):
    assume: str | Iterable[str]
    rules: _Path | Iterable[_Path]
    check_rules: bool
    without: str | Iterable[str]
    fast_math: bool | None
    limits: Limits | None


class Reasoner:
    """The built-in rules, with those of the files in `rules` and less the rules and rule sets in `without`.

    Each answer holds wherever all of `assume` does. Variables that nothing declares are int32.
    """

    def __init__(
        self,
        *,
        assume: str | Iterable[str] = (),
        rules: _Path | Iterable[_Path] = (),
        check_rules: bool = True,
        without: str | Iterable[str] = (),
        fast_math: bool | None = None,
        limits: Limits | None = None,
    ) -> None:
        paths = [rules] if isinstance(rules, str | os.PathLike) else rules
        added = [rule for path in paths for rule in load_rules(path)]
        if checked_switch("check_rules", check_rules) and added:
            require_sound(added)
        self._rules = (*builtin_rules(), *added)
        self._without = [name for text in _listed(without) for name in text.replace(",", " ").split()]
        if fast_math is None:
            fast_math = is_switched_on("REWRITE_HALIDE_FAST_MATH")
        self._fast_math, self._limits = checked_switch("fast_math", fast_math), limits
        self._assumptions = [as_infix(text, "<assumption>") for text in _listed(assume)]
        self._declared = _declarations(self._assumed({}))
        self._assumption = self._assumed(self._declared)
        self.engine = self._engine()

    def question(self, text: str, *, is_condition: bool = False, file: str = "<expression>", line: int = 1) -> Question:
        """A type that the expression or the assumptions give a variable holds in both."""
        expr = parse_expr(as_infix(text, file, line), self._declared, file=file, line=line)
        if is_condition and expr.type.element != BOOL:  # a vector of conditions holds if each lane does
            expr = self._condition(expr, text, file, line)
        declared = _declarations(expr) if self._assumptions else {}
        return Question(expr, self._assumed(self._declared | declared) if declared else self._assumption)

    def prove_all(self, conditions: Iterable[str | Question]) -> list[bool | None]:
        """True for a condition that holds for all values, False for none, and None where neither was shown."""
        return self._each(self.engine.prove_all, conditions, is_condition=True)

    def simplify_all(self, exprs: Iterable[str | Question]) -> list[str]:
        """For each expression, the equal one with the fewest operators that was found."""
        found = self._each(lambda some, given: self.engine.simplify_all(some, given, exact_integers=True), exprs)
        return list(map(to_infix, found))

    @reporting_bugs("explaining")
    def explain(self, expr: str) -> Explanation:
        """A condition that can be decided is proved, and anything else is simplified."""
        question = self.question(expr)

        def proof(engine: Engine) -> str | None:
            (verdict,) = engine.prove_all([question.expr], question.assumption)
            return None if verdict is None else str(verdict).lower()

        def simplification(engine: Engine) -> str | None:
            return to_infix(engine.simplify_all([question.expr], question.assumption, exact_integers=True)[0])

        answer = proof if question.expr.type.element == BOOL and proof(self.engine) else simplification
        whole = self._engine()
        result = answer(whole)
        named = {rule.name: rule for rule in self.list_rules()}
        fired = [name for name in named if name in whole.fired]
        needed = _minimal(fired, lambda kept: answer(self._engine(named.keys() - kept)) == result)
        return Explanation(str(result), tuple(named[name] for name in needed))

    def list_rules(self) -> list[NamedRule]:
        """The rules of the rule files, then the named steps of the analyses."""
        written = list(map(_named, self.engine.book.rules))
        steps = [NamedRule(name, *rule) for name, rule in named_analysis_rules().items()]
        return written + [step for step in steps if not {step.name, step.rule_set} & self.engine.book.lacking]

    def _engine(self, also_without: Collection[str] = ()) -> Engine:
        dropped = {rule for rule in self.engine.book.rules if rule.name in also_without} if also_without else ()
        rules = [rule for rule in self._rules if rule not in dropped]
        steps = named_analysis_rules().keys() & also_without
        # Built-in `bounds` lines run unless they are switched off by name.
        without = [*self._without, *steps, *(rule.name for rule in builtin_rules() if rule in dropped)]
        return Engine(rules, fast_math=self._fast_math, without=without, limits=self._limits, costs=SIZE)

    def _assumed(self, types: dict[str, Type]) -> Expr:
        conditions, types = [], dict(types)
        for text in self._assumptions:
            conditions.append(self._condition(parse_expr(text, types, file="<assumption>"), text, "<assumption>", 1))
            types |= _declarations(conditions[-1])
        return all_of(conditions) if conditions else TRUE

    def _condition(self, expr: Expr, text: str, file: str, line: int) -> Expr:
        if expr.type != BOOL:
            raise HalideError(f"{file}:{line}: expected a condition, but {text.strip()[:60]} has type {expr.type}")
        return expr

    def _each(
        self,
        ask: Callable[[list[Expr], Expr], Sequence[_T]],
        given: Iterable[str | Question],
        *,
        is_condition: bool = False,
    ) -> list[_T]:
        questions = [self.question(q, is_condition=is_condition) if isinstance(q, str) else q for q in given]
        groups: dict[Expr, list[Expr]] = defaultdict(list)
        for expr, assumption in questions:
            groups[assumption].append(expr)
        told = self.engine.notice
        with reporting_bugs("answering"):
            answers = {
                (expr, assumption): answer
                for assumption, exprs in groups.items()
                for expr, answer in zip(exprs, ask(exprs, assumption), strict=True)
            }
        if self.engine.notice != told:
            warnings.warn(str(self.engine.notice), RuntimeWarning, stacklevel=1)
        return [answers[question] for question in questions]


def holds_expression(line: str) -> bool:
    """Whether a line of an expression file is neither blank nor a comment, which may also start with egg's `;`."""
    return not is_blank(line.partition(";")[0])


def _listed(texts: str | Iterable[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)


def _declarations(expr: Expr) -> dict[str, Type]:
    return {variable.name: variable.type for variable in free_variables(expr) if variable.type != I32}


def _minimal(candidates: list[str], suffice: Callable[[set[str]], bool]) -> list[str]:
    """Drop runs of candidates, shorter and shorter, until no single one can go."""
    kept, size = candidates, max(1, len(candidates) // 2)
    while True:
        before = len(kept)
        for dropped in [kept[start : start + size] for start in range(0, len(kept), size)]:
            if suffice({*kept} - {*dropped}):
                kept = [name for name in kept if name not in dropped]
        if size == 1 and len(kept) == before:
            return kept
        size = max(1, size // 2)


def prove(condition: str, **options: Unpack[Options]) -> bool | None:
    """True if the condition holds for all values, False if for none, and None if neither was shown."""
    return Reasoner(**options).prove_all([condition])[0]


def simplify(expr: str, **options: Unpack[Options]) -> str:
    """The equal expression with the fewest operators that was found."""
    return Reasoner(**options).simplify_all([expr])[0]


def explain(expr: str, **options: Unpack[Options]) -> Explanation:
    """The result of proving or simplifying, and a minimal set of named rules that gives it."""
    return Reasoner(**options).explain(expr)


def list_rules(*words: str, rules: _Path | Iterable[_Path] = ()) -> list[NamedRule]:
    """The rules whose name, rule set or text has each of the words."""
    known = Reasoner(rules=rules, check_rules=False).list_rules()
    return [rule for rule in known if all(any(word in part for part in rule) for word in words)]
