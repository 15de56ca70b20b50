"""Finds that an e-graph or a result is wrong, and which unchecked rules made it so."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np

from ..check.reports import Value
from ..engine import Engine
from ..engine.encoding import EXPORTED_TABLES, Exported, Tables, Terms
from ..engine.reductions import has_reductions
from ..engine.saturation import Equality
from ..engine.screening.samples import Samples
from ..extract import SIZE
from ..ir import build
from ..ir.errors import InternalError
from ..ir.nodes import FALSE, TRUE, Const, Expr, Node
from ..ir.printer import to_infix
from ..ir.traversal import children, count_nodes, fold, inline_lets
from ..rules.language import Rule
from .engines import apart, shown_equal, without
from .judging import Judgement, Status, judge, refutations
from .spellings import MOST_NODES_AT_ONCE, Spellings, scope_of

AUDITED_TABLES = (*EXPORTED_TABLES, "lower", "upper")
_MOST_SUSPECTS = 12  # pairs of terms that go to z3
_NO_RULE = "no added rule is to blame, so this is a fault of rewrite_halide. Please report it"


@dataclass(frozen=True)
class Unsoundness:
    claim: str  # what was derived, and is false
    judgement: Judgement
    guilty: Mapping[Rule, str]  # each with its own counterexample, if it is known to have one
    collapse: str | None = None  # what became of the e-graph, if it contradicts itself
    report: str | None = None  # on the steps that were checked

    @property
    def counterexample(self) -> Mapping[str, Value]:
        return self.judgement.values

    @property
    def rules(self) -> tuple[str, ...]:
        return tuple(rule.name for rule in self.guilty)

    @property
    def lines(self) -> list[str]:
        lines = [f"derived: {self.claim}", f"counterexample: {self.judgement.counterexample}"]
        lines += [f"the e-graph collapsed: {self.collapse}"] * bool(self.collapse)
        for rule, counterexample in self.guilty.items():
            lines += [f"guilty: {rule.file}:{rule.line}: {rule}", *[f"    {counterexample}"] * bool(counterexample)]
        return lines + [_NO_RULE] * (not self.guilty) + (self.report or "").splitlines()

    def to_json(self) -> dict[str, Any]:
        values = {
            name: str(value) if isinstance(value, float) and not math.isfinite(value) else value
            for name, value in self.counterexample.items()
        }
        return {
            "status": "unsound",
            "claim": self.claim,
            "counterexample": values,
            "rules": list(self.rules),
            "detail": "\n".join(self.lines),
        }

    def __str__(self) -> str:
        return "\n  ".join(["unsound", *self.lines])


class UnsoundError(InternalError):
    """Something false was derived; `found` says what, and by which rules. As no refusal, it sets off no fallback."""

    def __init__(self, found: Unsoundness, task: str = "") -> None:
        super().__init__(f"{task}: {found}" if task else str(found))
        self.found, self.task = found, task

    def __reduce__(self) -> tuple[Any, ...]:
        return UnsoundError, (self.found, self.task)


class Grown(NamedTuple):
    """The e-graph of one question."""

    tables: Tables  # with the `AUDITED_TABLES`
    terms: Terms
    root: int
    fired: Collection[str]


class _Fault(NamedTuple):
    equality: Equality
    judgement: Judgement
    collapse: str | None = None


def audit(
    grown: Grown, unchecked: Sequence[Rule], again: Callable[[Collection[Rule]], Grown], *, fast_math: bool = False
) -> Unsoundness | None:
    """`again` grows the same graph without some of the unchecked rules."""
    suspects = [rule for rule in unchecked if rule.name in grown.fired]
    if not suspects or not (fault := _fault_in(grown, fast_math)):
        return None
    guilty = blamed(suspects, lambda dropped: _fault_in(again(dropped), fast_math) is not None, unchecked)
    return Unsoundness(claim_of(fault.equality), fault.judgement, guilty, fault.collapse)


def audit_result(
    before: Expr, after: Expr, assumption: Expr, suspects: Sequence[Rule], *, fast_math: bool = False
) -> Unsoundness | None:
    """For a result whose e-graph is gone. Each suspect that is false counts as guilty."""
    if not suspects:
        return None
    (judgement,) = judge([equality := Equality(before, after, assumption, (), fast_math)])
    if judgement.status is not Status.FALSE:
        return None
    return Unsoundness(claim_of(equality), judgement, blamed(suspects, lambda _: True, suspects))


def audit_question(
    engine: Engine, expr: Expr, result: Expr | None, assumption: Expr, unchecked: Sequence[Rule]
) -> Unsoundness | None:
    """Checks the e-graph of an expression, and then the result that the engine gave, which may rest on cases."""
    expr, assumption = inline_lets(expr), inline_lets(assumption)

    def grown(engine: Engine) -> Grown:
        terms = Terms()
        root = terms.context(scope_of(assumption)).add(expr)
        with engine.run(terms) as run:
            run.rewrite()
            snapshot = run.snapshot()
            tables = _Copy({table: snapshot.rows(table) for table in AUDITED_TABLES})
        return Grown(tables, terms, root, +run.report.matches)

    fast_math = engine.book.fast_math
    found = None
    if not has_reductions(expr, assumption) and count_nodes(expr) <= MOST_NODES_AT_ONCE:
        found = audit(grown(apart(engine)), unchecked, lambda some: grown(without(engine, some)), fast_math=fast_math)
    if found or result is None or result is expr:
        return found
    (judgement,) = judge([equality := Equality(expr, result, assumption, (), fast_math)])
    if judgement.status is not Status.FALSE:
        return None
    return Unsoundness(claim_of(equality), judgement, guilty_of(engine, equality, unchecked))


def guilty_of(engine: Engine, equality: Equality, unchecked: Sequence[Rule]) -> dict[Rule, str]:
    """The rules by which the engine shows a false equality."""

    def is_shown(other: Engine) -> bool:
        return shown_equal(other, [equality[:2]], equality.assumption)[0]

    is_shown(whole := apart(engine))
    fired = whole.fired
    suspects = [rule for rule in unchecked if fired[rule.name]]
    return blamed(suspects, lambda some: is_shown(without(engine, some)), unchecked) if suspects else {}


class _Copy(dict[str, Any]):
    def rows(self, table: str) -> Any:
        return self[table]


def blamed(
    suspects: Sequence[Rule], fails_without: Callable[[Collection[Rule]], bool], unchecked: Sequence[Rule]
) -> dict[Rule, str]:
    """The false rules that do the harm alone; or if none does, those that it does not come about without."""
    found = refutations(suspects) or dict.fromkeys(suspects, "")
    if len(found) == 1 and all(found.values()):
        return found
    alone = [rule for rule in found if fails_without([other for other in found if other is not rule])]
    guilty = alone if all(found.values()) else []
    guilty = guilty or [rule for rule in found if not fails_without([rule])]
    return {rule: found[rule] for rule in guilty or (found if not fails_without(unchecked) else ())}


def claim_of(equality: Equality) -> str:
    given = "" if equality.assumption is TRUE else f", where {to_infix(equality.assumption)}"
    return f"{to_infix(equality.before)}  is  {to_infix(equality.after)}{given}"


def _fault_in(grown: Grown, fast_math: bool) -> _Fault | None:
    graph = Spellings(Exported(grown.tables, grown.terms, SIZE))
    scope, numbers = next(member for member in grown.terms.members if member[1])
    assumption, given = build.all_of(scope.assumptions), {number: node for node, number in numbers.items()}
    if not isinstance(root := given.get(grown.root), Expr):  # a statement, whose contexts each assume their own
        return _fault_in_statement(graph, fast_math)
    eclass = graph.exported.class_of[grown.root]
    inputs = [cast(Expr, node) for number, node in given.items() if graph.exported.class_of[number] == eclass]
    collapses = dict(_collapses(graph, grown.tables))
    pairs = [(root, other) for other in (graph.best[eclass], *_constants(graph, eclass)[:2], *inputs)]
    pairs += _disagreements(graph, graph.usual, scope.assumptions)[:_MOST_SUSPECTS] + list(collapses)[:1]
    equalities = [Equality(*pair, assumption, (root,), fast_math) for pair in dict.fromkeys(pairs)]
    return _first_false(equalities, next(iter(collapses.values()), None))


def _fault_in_statement(graph: Spellings, fast_math: bool) -> _Fault | None:
    equalities: list[Equality] = []
    for scope, numbers in graph.exported.terms.members:
        parts = {part for node in numbers for part in children(node)}
        tops = {cast(Expr, node): graph.exported.class_of[n] for node, n in numbers.items() if node not in parts}
        assumption = build.all_of(scope.assumptions)
        equalities += [Equality(top, graph.best[c], assumption, tuple(tops), fast_math) for top, c in tops.items()]
    return _first_false(equalities, None)


def _first_false(equalities: Sequence[Equality], collapse: str | None) -> _Fault | None:
    asked = [each for each in equalities if each.before is not each.after]
    faults = (_Fault(*pair, collapse) for pair in zip(asked, judge(asked), strict=True))
    return next((fault for fault in faults if fault.judgement.status is Status.FALSE), None)


def _constants(graph: Spellings, eclass: int) -> list[Expr]:
    return [graph.term(node) for node in graph.graph[eclass] if node.data[0] == "Const"]


def _collapses(graph: Spellings, tables: Tables) -> Iterator[tuple[tuple[Expr, Expr], str]]:
    """Each is right only where the assumptions contradict each other."""
    for eclass in graph.usual:
        if len(constants := sorted(_constants(graph, eclass), key=lambda each: abs(cast(Const, each).value))) > 1:
            yield (constants[0], constants[1]), f"{to_infix(constants[1])} = {to_infix(constants[0])}"
    upper = dict(tables.rows("upper"))
    for eclass, low in tables.rows("lower"):
        if low > upper.get(eclass, low) and eclass in graph.usual:
            yield (TRUE, FALSE), f"the bounds of {to_infix(graph.usual[eclass])} hold no value"


def _disagreements(graph: Spellings, classes: Collection[int], assumptions: Sequence[Expr]) -> list[tuple[Expr, Expr]]:
    """Pairs of scalar terms of one class that differ at a sample point, the smallest first."""
    found = []
    has_vectors: dict[Node, bool] = {}
    with np.errstate(all="ignore"):
        samples = Samples().assuming([each for each in assumptions if not _has_vectors(each, has_vectors)])
        for eclass in classes:
            usual = graph.usual[eclass]
            for term in map(graph.term, graph.nodes(eclass)):
                if term is not usual and not _has_vectors(term, has_vectors) and not _has_vectors(usual, has_vectors):
                    left, right = samples.of(usual), samples.of(term)
                    if ((left != right) & ((left == left) | (right == right))).any():
                        found.append((usual, term))
    return sorted(found, key=lambda pair: count_nodes(*pair))


def _has_vectors(term: Expr, memo: dict[Node, bool]) -> bool:
    return fold(term, lambda node, below: any(below) or cast(Expr, node).type.is_vector, memo)
