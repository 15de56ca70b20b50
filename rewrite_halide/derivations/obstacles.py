"""What kept a rule from changing one expression, found by following its matches through the e-graph."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple, cast

from ..engine import Engine, Stop
from ..engine.encoding import Scope, depends_on_range
from ..engine.screening.left_sides import is_scaling
from ..extract import ENode, extract_dag
from ..extract.graph import chosen_classes
from ..ir import build
from ..ir.nodes import Expr, Node, Op, Variable
from ..ir.traversal import children, replace, walk
from ..ir.types import SCALAR_TYPES
from ..rules.language import BoundsLine, OperatorLine, Rule, Stage
from .applications import Application, applications
from .engines import as_term, only
from .nearest import as_written, nearest, shown
from .spellings import saturated

_MOST_MATCHES = 200
_NOISE = 0.005  # less than this tells costs apart only to break ties
_NOT_FAST = "but it is true of the reals only, and fast math is off"


class Cause(StrEnum):
    """In the order in which a match meets them."""

    SWITCHED_OFF = "switched off"
    DEVICE = "device"
    STAGE = "stage"
    NO_MATCH = "no match"
    TYPE = "type"
    FAST_MATH = "fast math"
    GUARD = "guard"
    NEEDLESS = "needless"
    COST = "cost"
    OVERFLOW = "overflow"
    LIMIT = "limit"
    SCREEN = "screen"
    EFFECT = "effect"


class Obstacle(NamedTuple):
    cause: Cause
    lines: tuple[str, ...]
    nearness: int = 0  # of a term that does not match

    @property
    def rank(self) -> tuple[int, int]:
        return list(Cause).index(self.cause), self.nearness


def is_law(rule: Rule) -> bool:
    return rule.has_binder or rule.settings.stages == frozenset([Stage.ALGEBRA])


def patterns_of(rule: Rule) -> list[Expr]:
    if isinstance(rule, BoundsLine):
        return [bound.lhs for type_ in rule.types for bound in rule.bounds_at(type_)]
    if isinstance(rule, OperatorLine):
        return [meaning.value for type_ in rule.types for meaning in rule.meanings_at(type_)]
    return [instance.lhs for instance in rule.instances]


def without_a_match(rule: Rule, terms: Sequence[Expr], fast_math: bool) -> Obstacle:
    """For a line that was applied to none of the terms. EFFECT says that nothing in a term stood in its way."""
    patterns = patterns_of(rule)
    if not (found := nearest(patterns, terms)):
        cause = "there is no operator here" if any(map(children, patterns)) else "its left side has no operator"
        return Obstacle(Cause.NO_MATCH, (f"{cause}, so nothing is near",), -1000)
    own = [each for each in rule.instances if each.lhs.type == found.term.type.element]
    if found.differences:
        is_off = bool(own) and not fast_math and all(each.is_real for each in own)
        lines = (*found.differences, *["and at that type it needs fast math, which is off"] * is_off)
        return Obstacle(Cause.NO_MATCH, (f"nearest: {shown(found.term)}", *lines), found.rank[1])
    alike = f"{shown(found.term)} has the form of the left side"
    used = {(node.name, node.type) for node in walk(*patterns) if isinstance(node, Variable)}
    for wildcard, term in found.bound:
        if (wildcard.name, term.type.element) not in used:
            allowed = ", ".join(each.short_name for each in SCALAR_TYPES if (wildcard.name, each) in used)
            misfit = f"{wildcard.name} = {shown(term)} is {term.type.short_name}, and the rule takes only {allowed}"
            return Obstacle(Cause.TYPE, (alike, f"but {misfit}"))
    types = {(wildcard.name, term.type.element) for wildcard, term in found.bound}
    fitting = [
        each
        for each in own
        if types <= {(node.name, node.type) for node in walk(each.lhs) if isinstance(node, Variable)}
    ]
    if fitting and not fast_math and all(each.is_real for each in fitting):
        return Obstacle(Cause.FAST_MATH, (alike, _NOT_FAST))
    if (fitting and is_law(rule)) or not rule.instances:
        return Obstacle(Cause.EFFECT, (alike,))
    return Obstacle(Cause.TYPE, (alike, "but its types or its lanes are in no combination that the rule is for"))


class Site:
    """An expression, saturated as the engine would. With `is_exact`, its integers cannot overflow."""

    def __init__(self, engine: Engine, expr: Expr, scope: Scope, *, is_exact: bool) -> None:
        self._engine, self._expr, self._assumption = engine, expr, build.all_of(scope.assumptions)
        self._graph, self._report = saturated(engine, [expr], scope)
        self._root, exported = self._graph.class_of[expr], self._graph.exported
        self._safe = exported.without_overflow(variables_are_exact=is_exact)
        self._choice = extract_dag(self._safe, [self._root], exported.given)
        self._kept = self._graph.terms_of(self._choice)

    def obstacle(self, rule: Rule) -> Obstacle:
        """Of the match that came furthest."""
        matches = list(self._matches(rule))[:_MOST_MATCHES]
        if not matches:
            patterns = patterns_of(rule)[:1]
            spelled = [
                term for eclass in self._classes for p in patterns for term in self._graph.spelled_like(eclass, p)
            ]
            return without_a_match(rule, [*self._parts, *spelled], self._engine.book.fast_math)
        asked = dict.fromkeys(each for used, _ in matches for each in used.conditions.values() if each)
        pairs = [(each, as_term(True, each)) for each in asked]
        holds = self._engine.equal_all(pairs, self._assumption) if pairs else []
        proved = {each for each, is_shown in zip(asked, holds, strict=True) if is_shown}
        found = [(used, self._obstacle(used, eclass, proved)) for used, eclass in matches]
        used, best = max(found, key=lambda pair: pair[1].rank)
        lines = (f"it matches {shown(used.before)}" + f", with {used.substitution}" * bool(used.binding), *best.lines)
        if best.cause is Cause.GUARD:
            lines += self._of_guard(used, proved)
        return best._replace(lines=lines)

    @cached_property
    def _parts(self) -> list[Expr]:
        return [cast(Expr, part) for part in walk(self._expr) if part in self._graph.class_of]

    @cached_property
    def _classes(self) -> list[int]:
        return list(self._graph.below([self._root]))

    def _matches(self, rule: Rule) -> Iterator[tuple[Application, int]]:
        for part in self._parts:
            for instance in rule.instances:
                yield from ((used, self._graph.class_of[part]) for used in applications(rule, instance, part))
        for eclass in self._classes:
            for instance in rule.instances:
                yield from ((used, eclass) for used in self._graph.matches(rule, instance, eclass))

    def _obstacle(self, used: Application, eclass: int, proved: set[Expr]) -> Obstacle:
        instance, kept = used.instance, self._kept.get(eclass, used.before)
        nodes = used.after and self._graph.nodes_of(used.after)
        is_applied = bool(nodes and used.after and nodes[used.after].eclass == eclass)
        if instance.is_real and not self._engine.book.fast_math:
            return Obstacle(Cause.FAST_MATH, (_NOT_FAST,))
        if self._is_linear(used):
            return Obstacle(Cause.NO_MATCH, ("but under `nonlinear` it leaves a product by a constant alone",), 1000)
        if overflowing := used.overflowing_constants:
            return Obstacle(Cause.OVERFLOW, (f"but {as_written(overflowing[0])} overflows there",))
        if used.failed_constants or not proved.issuperset(used.conditions.values()):
            return Obstacle(Cause.GUARD, ())
        assert used.after
        if is_applied and nodes:
            return self._in_extraction(used.after, nodes, eclass)
        if used.lookups:
            return Obstacle(Cause.GUARD, ())
        if instance.is_real and any(isinstance(node, Op) and node.op == "strict_float" for node in self._parts):
            return Obstacle(Cause.FAST_MATH, ("but fast math stops at strict_float",))
        if build.constant_of(kept) is not None or eclass in map(self._graph.class_of.get, children(used.before)):
            return Obstacle(Cause.NEEDLESS, (f"but that is known to be {shown(kept)} without it",))
        if depends_on_range(instance) and (risky := [each for each in used.binding.values() if self._is_risky(each)]):
            return Obstacle(Cause.OVERFLOW, (f"but its proof needs {shown(risky[0])} to fit, and that may overflow",))
        if self._report.stop is Stop.SATURATED:
            return Obstacle(Cause.GUARD, ())
        stop = f"the {self._report.stop}, after {self._report.rounds} rounds"
        return Obstacle(Cause.LIMIT, (f"but rewriting stopped at {stop}, before it was applied there",))

    def _is_linear(self, used: Application) -> bool:
        if not used.rule.settings.is_nonlinear:
            return False
        bound = set(used.binding.values())
        above = walk(used.before, below=lambda node: () if node in bound else children(node))
        scalings = sum(is_scaling(node) for node in above if node not in bound)
        return scalings > sum(map(is_scaling, walk(used.instance.lhs)))

    def _is_risky(self, term: object) -> bool:
        return isinstance(term, Op) and term.type.is_index and self._graph.class_of.get(term) not in self._fitting

    @cached_property
    def _fitting(self) -> set[int]:
        return {row[0] for row in self._graph.exported.snapshot.rows("fits")}

    def _in_extraction(self, after: Expr, nodes: dict[Node, ENode], eclass: int) -> Obstacle:
        """The right side is in the graph. What its wildcards matched is priced in its cheapest spelling."""
        kept = self._kept.get(eclass, self._graph.best[eclass])
        inner = {part: self._kept[node.eclass] for part, node in nodes.items() if self._is_settled(part, node, eclass)}
        offered = replace(after, {part: term for part, term in inner.items() if part is not after})
        nodes = self._graph.nodes_of(offered) or nodes
        theirs, ours = _cost(nodes), _cost(self._graph.nodes_of(kept) or {})
        if nodes.get(offered) is self._choice.get(eclass) and eclass in chosen_classes(self._choice, [self._root]):
            return Obstacle(Cause.EFFECT, (f"and gives {shown(offered)}, which is the cheapest",))
        unsafe = [part for part, node in nodes.items() if node not in self._safe[node.eclass]]
        if unsafe and theirs <= ours + _NOISE:
            risky = next((each for each in children(unsafe[0]) if self._is_risky(each)), unsafe[0])
            said = f"but {shown(cast(Expr, risky))} may overflow where the input does not: no bounds show that it fits"
            return Obstacle(Cause.OVERFLOW, (f"and gives {shown(offered)}", said))
        lines = [f"and gives {shown(offered)}, at cost {theirs:g}", f"but {shown(kept)} was kept, at cost {ours:g}"]
        if abs(theirs - ours) <= _NOISE:
            lines.append("of equal costs, the term with fewer nodes wins, and then the one that was written")
        elif theirs < ours:
            lines.append("since the rest of the expression shares parts of that, and they are paid for once")
        if eclass not in chosen_classes(self._choice, [self._root]):
            whole = self._kept[self._root]
            cost = _cost(self._graph.nodes_of(whole) or {})
            lines[1:] = [f"but {shown(whole)} was kept, at cost {cost:g}, and has no use for that part"]
            return Obstacle(Cause.NEEDLESS, tuple(lines))
        return Obstacle(Cause.COST, tuple(lines))

    def _is_settled(self, part: Node, node: ENode, eclass: int) -> bool:
        is_given = (
            part is self._graph.usual[node.eclass] or build.constant_of(self._graph.best[node.eclass]) is not None
        )
        return is_given and node.eclass != eclass and node.eclass in self._kept

    def _of_guard(self, used: Application, proved: set[Expr]) -> tuple[str, ...]:
        lines = [f"but {as_written(part)} is false there" for part in used.failed_constants]
        open_ = {part: each for part, each in used.conditions.items() if each and each not in proved}
        open_ = open_ or ({} if lines else {part: each for part, each in used.conditions.items() if each})
        verdicts = only(self._engine, self._engine.book.running).prove_all(list(open_.values()), self._assumption)
        remarks = {
            None: "",
            False: ", and is false",
            True: ": it is true, but only a longer proof than a guard gets shows it",
        }
        for (part, each), verdict in zip(open_.items(), verdicts, strict=True):
            lines.append(f"but {as_written(part)} is not proved, which there is {shown(each)}{remarks[verdict]}")
        return tuple(lines) or ("but the analysis that its guard calls has not shown what it asks",)


def _cost(nodes: dict[Node, ENode]) -> float:
    return round(sum(node.cost for node in set(nodes.values())), 2)
