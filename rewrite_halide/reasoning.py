"""Prove, simplify and explain expressions that are given as text. The command line is built on this."""

from __future__ import annotations

import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict, TypeVar, Unpack, cast

from .check import require_sound
from .engine import Engine, Limits
from .engine.reductions import LawEngine
from .engine.saturation import named_analysis_rules
from .extract import SIZE
from .ir.build import all_of, const, constant_of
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
from .workers import borrowed_worker

if TYPE_CHECKING:
    from .derivations import Derivation, Reason, Unsoundness, Verification

__all__ = [
    "Explanation",
    "Limits",
    "NamedRule",
    "Question",
    "Reasoner",
    "explain",
    "list_rules",
    "prove",
    "simplify",
    "why",
]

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


class _NamedStep(NamedRule):
    """A step of an analysis, with words for its text."""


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
    derivation: Derivation
    unsoundness: Unsoundness | None = None

    @property
    def steps(self) -> list[dict[str, str]]:
        """From the input to the result: each `term`, and what it came `by`."""
        return self.derivation.listed()

    @property
    def verification(self) -> Verification:
        return self.derivation.verification

    def to_json(self) -> dict[str, Any]:
        found = {"result": self.result, "needs": [rule._asdict() for rule in self.rules], **self.derivation.to_json()}
        return found | (self.unsoundness.to_json() if self.unsoundness else {})

    def to_html(self) -> str:
        from .derivations import as_page

        return as_page(self.steps[0]["term"], self._repr_html_())

    def _repr_html_(self) -> str:
        from .derivations import as_html

        return as_html(self.derivation, self.result, self._needs(), self._alarm())

    def _alarm(self) -> str:
        aside = "\n  the steps below do not rest on that" * (not self.verification.doubts)
        return f"{self.unsoundness}{aside}" if self.unsoundness else ""

    def _needs(self) -> list[str]:
        """The steps of one analysis share a line."""
        steps: dict[str, list[str]] = defaultdict(list)
        for rule in self.rules:
            if isinstance(rule, _NamedStep):
                steps[rule.text].append(rule.name)
        lines = [str(rule) for rule in self.rules if not isinstance(rule, _NamedStep)]
        return lines + [f"{', '.join(names)}: {words}" for words, names in steps.items()]

    def __str__(self) -> str:
        head = self._alarm() or "\n  ".join([self.result, *self._needs()])
        return f"{head}\n\n{self.derivation}"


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
    verify: bool


class Reasoner:
    """The built-in rules, with those of the files in `rules` and less the rules and rule sets in `without`.

    Each answer holds wherever all of `assume` does. Variables that nothing declares are int32.
    With `verify`, each answer is derived and its steps are checked, and `verification` counts them.
    Under that or unchecked rules, an answer that rests on something false raises UnsoundError.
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
        verify: bool = False,
    ) -> None:
        paths = [rules] if isinstance(rules, str | os.PathLike) else rules
        added = load_rules(*paths)
        if checked_switch("check_rules", check_rules) and added:
            require_sound(added)
        self._unchecked, self._verify = () if check_rules else tuple(added), checked_switch("verify", verify)
        self.verification: Verification | None = None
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
        found = self._sound(self.outcomes(conditions, is_condition=True))
        return [None if each is None else bool(constant_of(each)) for each in found]

    def simplify_all(self, exprs: Iterable[str | Question]) -> list[str]:
        """For each expression, the equal one with the fewest operators that was found."""
        return [to_infix(each) for each in self._sound(self.outcomes(exprs)) if each]

    def outcomes(
        self, given: Iterable[str | Question], *, is_condition: bool = False
    ) -> list[Expr | Unsoundness | None]:
        """The simplest term of each, or for conditions the truth value. One that is unsound hides no other."""
        questions = [self.question(q, is_condition=is_condition) if isinstance(q, str) else q for q in given]
        results = self._each(partial(_results, self.engine, is_condition), questions)
        if not (self._verify or self._unchecked):
            return [*results]
        with reporting_bugs("checking the answers"):
            faults = self._faults(dict(zip(questions, results, strict=True)))
        return [faults.get(question) or result for question, result in zip(questions, results, strict=True)]

    def _faults(self, results: dict[Question, Expr | None]) -> dict[Question, Unsoundness | None]:
        from .derivations import Verification, checked, derive, fault_in

        faults = {question: self._audit(question, result) for question, result in results.items()}
        if self._verify:
            answered = {question: result for question, result in results.items() if result}
            derivations = [derive(self.engine, expr, result, given) for (expr, given), result in answered.items()]
            self.verification = self.verification or Verification()
            for question, derivation in zip(answered, checked(derivations, self._unchecked), strict=True):
                self.verification += derivation.verification
                faults[question] = faults[question] or fault_in(self.engine, derivation, self._unchecked)
        return faults

    def _audit(self, question: Question, result: Expr | None) -> Unsoundness | None:
        from .derivations import audit_question

        expr, assumption = question
        return audit_question(self.engine, expr, result, assumption, self._unchecked) if self._unchecked else None

    def _sound(self, outcomes: Sequence[Expr | Unsoundness | None]) -> list[Expr | None]:
        for outcome in outcomes:
            if not isinstance(outcome, Expr | None):
                from .derivations import UnsoundError

                raise UnsoundError(outcome)
        return cast("list[Expr | None]", outcomes)

    @reporting_bugs("explaining")
    def explain(self, expr: str) -> Explanation:
        """A condition that can be decided is proved, and anything else is simplified. Each step is checked."""
        from .derivations import analysis_in_words, checked, derive, fault_in, minimal

        with borrowed_worker() as worker:
            worker.start()  # z3's process loads while the steps are found
        question, whole = self.question(expr), self._engine()
        is_proof = question.expr.type.element == BOOL and bool(_result(self.engine, True, question))
        result = _result(whole, is_proof, question)
        assert result
        named, matches = {rule.name: rule for rule in self.list_rules()}, whole.fired
        needed = minimal(
            [name for name in named if matches[name]],
            lambda kept: _result(self._engine(named.keys() - kept), is_proof, question) is result,
        )
        lines = [rule for rule in whole.book.rules if rule.name in needed]
        (derivation,) = checked([derive(whole, question.expr, result, question.assumption, lines)], self._unchecked)
        rules = tuple(
            _NamedStep(name, rule.rule_set, analysis_in_words(rule.rule_set))
            if all(line.name != name for line in lines)
            else rule
            for name in needed
            for rule in [named[name]]
        )
        fault = self._audit(question, result) or fault_in(whole, derivation, self._unchecked)
        return Explanation("unsound" if fault else as_answer(result, is_proof), rules, derivation, fault)

    @reporting_bugs("finding why")
    def why(self, rule: str, expr: str) -> Reason:
        """Whether a rule has an effect on proving or simplifying an expression, and if not, why."""
        from .derivations import why_in_expression

        question = self.question(expr)

        def answer(engine: Engine) -> str:
            verdict = _result(engine, True, question) if question.expr.type.element == BOOL else None
            return as_answer(verdict or _result(engine, False, question), bool(verdict))

        return why_in_expression(self.engine, rule, *question, answer)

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
        return LawEngine(rules, fast_math=self._fast_math, without=without, limits=self._limits, costs=SIZE)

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

    def _each(self, ask: Callable[[list[Expr], Expr], Sequence[_T]], questions: Sequence[Question]) -> list[_T]:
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


def _results(engine: Engine, is_proof: bool, exprs: Sequence[Expr], assumption: Expr) -> Sequence[Expr | None]:
    if not is_proof:
        return engine.simplify_all(exprs, assumption, exact_integers=True)
    verdicts = zip(exprs, engine.prove_all(exprs, assumption), strict=True)
    return [None if verdict is None else const(expr.type, verdict) for expr, verdict in verdicts]


def _result(engine: Engine, is_proof: bool, question: Question) -> Expr | None:
    return _results(engine, is_proof, [question.expr], question.assumption)[0]


def as_answer(result: Expr | None, is_proof: bool) -> str:
    """A result as the commands print it."""
    return "unknown" if result is None else str(bool(constant_of(result))).lower() if is_proof else to_infix(result)


def prove(condition: str, **options: Unpack[Options]) -> bool | None:
    """True if the condition holds for all values, False if for none, and None if neither was shown."""
    return Reasoner(**options).prove_all([condition])[0]


def simplify(expr: str, **options: Unpack[Options]) -> str:
    """The equal expression with the fewest operators that was found."""
    return Reasoner(**options).simplify_all([expr])[0]


def explain(expr: str, **options: Unpack[Options]) -> Explanation:
    """The result of proving or simplifying, a minimal set of named rules that gives it, and a checked derivation."""
    return Reasoner(**options).explain(expr)


def why(rule: str, expr: str, **options: Unpack[Options]) -> Reason:
    """Whether a rule has an effect on proving or simplifying the expression, and if not, why."""
    return Reasoner(**options).why(rule, expr)


def list_rules(*words: str, rules: _Path | Iterable[_Path] = ()) -> list[NamedRule]:
    """The rules whose name, rule set or text has each of the words."""
    known = Reasoner(rules=rules, check_rules=False).list_rules()
    return [rule for rule in known if all(any(word in part for part in rule) for word in words)]
