"""One question with its rules and settings, in a form that can go to another process."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ...check import require_sound
from ...engine.encoding import OPEN_SCOPE, Scope, Terms
from ...engine.queries import expose_lets
from ...engine.reductions import has_reductions
from ...engine.saturation import Rulebook, rulebook
from ...engine.saturation.choices import chosen_rules
from ...engine.screening import possible_truths
from ...ir.errors import HalideError
from ...ir.nodes import TRUE, Expr
from ...ir.parser import parse_expr, parse_stmt
from ...ir.printer import to_text
from ...ir.text.prefix import as_infix
from ...ir.traversal import free_variables, inline_lets
from ...ir.types import BOOL
from ...reasoning import Reasoner
from ...rules import library
from ...rules.language import Rule, load_rules
from ...rules.language.analyses import AnalysisLine
from ...rules.library import builtin_rules
from ...setting_checks import nearest
from ..settings import Phase, Settings


class Encoded(NamedTuple):
    terms: Terms
    root: int
    goal: int | None  # the term that the root should be shown to equal
    may_be_decided: bool  # it is a condition, and no two samples disagree on it


@dataclass(frozen=True)
class Query:
    """In the IR's exact text form, which unlike a pickle has no limit on depth."""

    text: str
    assumption: str = "true"
    goal: str | None = None
    is_statement: bool = False

    def encode(self) -> Encoded:
        terms = Terms()
        if self.is_statement:
            return Encoded(terms, terms.add_stmt(expose_lets(parse_stmt(self.text))), None, False)
        expr, assumption = inline_lets(parse_expr(self.text)), inline_lets(parse_expr(self.assumption))
        context = terms.context(OPEN_SCOPE if assumption is TRUE else Scope(assumptions=(assumption,)))
        root = context.add(expr)
        goal = None if self.goal is None else context.add(inline_lets(parse_expr(self.goal)))
        hopes = possible_truths(expr, assumption) if expr.type == BOOL else []
        for truth in hopes:
            terms.mark("goal", root, int(truth))
        return Encoded(terms, root, goal, bool(hopes))


def read_query(
    text: str,
    assume: str | Iterable[str] = (),
    goal: str | None = None,
    *,
    file: str = "<expression>",
    line: int = 1,
    is_condition: bool = False,
) -> Query:
    expr, assumption = Reasoner(assume=assume).question(text, is_condition=is_condition, file=file, line=line)
    _refuse_reductions(f"{file}:{line}", expr, assumption)
    if goal is None:
        return Query(to_text(expr), to_text(assumption))
    types = {variable.name: variable.type for part in (assumption, expr) for variable in free_variables(part)}
    target = parse_expr(as_infix(goal, "<goal>"), types, file="<goal>")
    _refuse_reductions("<goal>", target)
    if target.type != expr.type:
        raise HalideError(f"the expression has type {expr.type}, but the goal has type {target.type}")
    return Query(to_text(expr), to_text(assumption), to_text(target))


def _refuse_reductions(place: str, *exprs: Expr) -> None:
    if has_reductions(*exprs):
        raise HalideError(
            f"{place}: the workbench's e-graph holds no reductions. prove, simplify and explain take them"
        )


@dataclass(frozen=True)
class Job:
    query: Query
    settings: Settings
    added: tuple[Rule, ...]  # those of `settings.rules`, so that a worker needs no access to the files


def added_rules(settings: Settings) -> tuple[Rule, ...]:
    """Read and check the rule files, and the names that the settings mention."""
    added = tuple(load_rules(*settings.rules))
    rulebook_of(settings, added)
    known = {name for rule in (*builtin_rules(), *added) for name in (rule.name, rule.rule_set)}
    for name in (name for phase in settings.phases for name in phase.rules if name not in known):
        raise HalideError(f"there is no rule or rule set {name!r} to run in a phase{nearest(name, known)}")
    if added and settings.check_rules:
        require_sound(added)
    return added


def files_read(settings: Settings, added: Sequence[Rule]) -> list[Path]:
    """The user's files, and the built-in rules and analyses, by paths that outlast a change of folder."""
    return [*own_files(settings, added), *library.files()]


def own_files(settings: Settings, added: Sequence[Rule]) -> list[Path]:
    analyses = (Path(line.file).parent / line.path for line in added if isinstance(line, AnalysisLine))
    code = filter(None, (plugin.file for plugin in settings.plugins))
    return [Path(path).absolute() for paths in (settings.rules, analyses, code) for path in paths]


def rulebook_of(settings: Settings, added: Sequence[Rule]) -> Rulebook:
    chosen = chosen_rules(
        added, settings.without, has_builtin_rules=settings.builtin_rules, is_baseline=settings.baseline
    )
    return rulebook(*chosen, settings.fast_math)


def rules_of(phase: Phase, rules: Iterable[Rule]) -> set[Rule]:
    return {rule for rule in rules if not phase.rules or {rule.name, rule.rule_set} & {*phase.rules}}
