"""Says whether a rule had an effect on an expression or a pipeline, and if not, why."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, cast

from ..engine import Engine, Limits, Report, Stop
from ..engine.encoding import Scope
from ..engine.queries import expose_lets
from ..engine.reductions import has_reductions
from ..engine.screening import Shells
from ..ir import build
from ..ir.errors import HalideError
from ..ir.nodes import Allocate, Expr, For, Node, ProducerConsumer, Realize, Stmt
from ..ir.traversal import children, count_nodes, inline_lets, walk, with_children
from ..rules.language import OperatorLine, Rule, Stage
from ..rules.library import builtin_rules
from .engines import apart, only, without
from .laws import in_the_algebra, unapplied
from .nearest import nearest, shown
from .obstacles import Cause, Obstacle, Site, is_law, patterns_of, without_a_match
from .spellings import MOST_NODES_AT_ONCE, scope_of

Passes = Sequence[tuple[str, Stmt]]

_MOST_SITES = 4
_MORE_ROUNDS = 16
_PASSES_BEFORE = {Stage.SIMPLIFY: ("unroll", "partition"), Stage.SELECT: ("vectorize",)}


@dataclass(frozen=True)
class Reason:
    rule: str
    cause: Cause
    matches: int
    details: tuple[str, ...]

    @property
    def has_effect(self) -> bool:
        return self.cause is Cause.EFFECT

    def to_json(self) -> dict[str, Any]:
        return {"rule": self.rule, "reason": self.cause.value, "matches": self.matches, "details": list(self.details)}

    def __str__(self) -> str:
        outcome = "it had an effect" if self.has_effect else self.cause.value
        return "\n  ".join([f"{self.rule}: {outcome}", *self.details, f"matches: {self.matches}"])


def why_in_expression(
    engine: Engine, name: str, expr: Expr, assumption: Expr, answer: Callable[[Engine], str]
) -> Reason:
    """`answer` proves or simplifies the expression."""
    if not (rules := _named(engine, name)):
        return _switched_off(name)
    if has_reductions(expr, assumption):
        return _among_reductions(engine, rules, expr, answer)
    if not any(rule.settings.runs_in(Stage.SIMPLIFY) for rule in rules):
        return Reason(name, Cause.STAGE, 0, (f"{_stages(rules)}, and an expression is rewritten in simplify",))
    expr, scope = inline_lets(expr), scope_of(inline_lets(assumption))
    result, matches = answer(whole := apart(engine)), whole.fired[name]
    if matches and (other := answer(without(engine, rules))) != result:
        details = [f"with it: {result}", f"without it: {other}"]
        if (found := _obstacle(Site(apart(engine), expr, scope, is_exact=False), rules)).cause is Cause.OVERFLOW:
            details += ["in a pipeline, where integers can overflow, it would have none:", *found.lines]
        return Reason(name, Cause.EFFECT, matches, tuple(details))
    found = _obstacle(Site(apart(engine), expr, scope, is_exact=True), rules)
    if found.cause is Cause.EFFECT or (matches and not _is_rewrite(rules)):
        found = Obstacle(Cause.NEEDLESS, (*found.lines[:1], f"but the result is {result} without it too"))
    found = _held_back(whole, name) or _with_more_rounds(whole, rules, answer) or found
    return Reason(name, found.cause, matches, found.lines)


def _among_reductions(engine: Engine, rules: Sequence[Rule], expr: Expr, answer: Callable[[Engine], str]) -> Reason:
    name, result = rules[0].name, answer(whole := apart(engine))
    if not (matches := whole.fired[name]):
        found = unapplied(whole, rules[0], [expr])
        return Reason(name, found.cause, 0, found.lines)
    if (other := answer(without(engine, rules))) != result:
        return Reason(name, Cause.EFFECT, matches, (f"with it: {result}", f"without it: {other}"))
    return Reason(name, Cause.NEEDLESS, matches, (f"the result is {result} without it too",))


def why_in_pipeline(
    engine: Engine, name: str, lower: Callable[[Engine], Passes], passes: Passes, reports: Sequence[Report]
) -> Reason:
    """`passes` and `reports` are what `lower` gave with such an engine."""
    if not (rules := _named(engine, name)):
        return _switched_off(name)
    if not any(engine.book.device in rule.settings.devices for rule in rules):
        devices = ", ".join(sorted({device for rule in rules for device in rule.settings.devices}))
        return Reason(name, Cause.DEVICE, 0, (f"it is for {devices}, and this compile is for {engine.book.device}",))
    if all(rule.settings.stages == frozenset([Stage.DEFINE]) for rule in rules):
        return Reason(name, Cause.STAGE, 0, (f"{_stages(rules)}, after lowering, as the OpenCL C is written",))
    (whole := apart(engine)).reports = list(reports)
    matches = whole.fired[name]
    if matches and (others := lower(without(engine, rules)))[-1][1] is not passes[-1][1]:
        return Reason(name, Cause.EFFECT, matches, _difference(passes, others))
    if all(map(is_law, rules)):
        found = in_the_algebra(whole, rules)
        return Reason(name, found.cause, matches, found.lines)
    found = _held_back(whole, name) or _in_statements(engine, rules, passes)
    if found.cause is Cause.EFFECT or (matches and found.cause in (Cause.NO_MATCH, Cause.TYPE)):
        found = _past_the_site(rules, matches, found)
    is_brief = any(rule.settings.rounds and rule not in builtin_rules() for rule in rules)
    if engine.limits != Limits() or (is_brief and found.cause is Cause.NO_MATCH):
        found = _with_more_rounds(whole, rules, lambda other: lower(other)[-1][1]) or found
    return Reason(name, found.cause, matches, found.lines)


def _named(engine: Engine, name: str) -> list[Rule]:
    """The lines of that name that are switched on."""
    known = {rule.name for rule in engine.book.offered} | engine.book.without
    if not isinstance(name, str) or name not in known:
        near = "".join(f"; did you mean {each!r}?" for each in get_close_matches(str(name), known, 1))
        raise HalideError(f"there is no rule {name!r}{near or '; the rules command lists them'}")
    return [rule for rule in engine.book.rules if rule.name == name]


def _switched_off(name: str) -> Reason:
    return Reason(name, Cause.SWITCHED_OFF, 0, ("it is among the rules and rule sets of `without`",))


def _stages(rules: Sequence[Rule]) -> str:
    stages = [stage for stage in Stage if any(stage in (rule.settings.stages or ()) for rule in rules)]
    return f"it runs in the stage{'s' * (len(stages) > 1)} {', '.join(stages)}"


def _is_rewrite(rules: Sequence[Rule]) -> bool:
    return all(type(rule) is Rule for rule in rules)


def _obstacle(site: Site, rules: Sequence[Rule]) -> Obstacle:
    return max(map(site.obstacle, rules), key=lambda found: found.rank)


def _held_back(engine: Engine, name: str) -> Obstacle | None:
    for report in engine.reports:
        if name in report.cut_short:
            said = f"rewriting stopped at the {report.stop}, after {report.rounds} rounds, while it still had matches"
            return Obstacle(Cause.LIMIT, (said,))
    return None


def _with_more_rounds(engine: Engine, rules: Sequence[Rule], answer: Callable[[Engine], object]) -> Obstacle | None:
    """Whether the rule has an effect once the limits that stopped a run are lifted."""
    stopped = [report for report in engine.reports if report.stop not in (Stop.SATURATED, Stop.GOAL)]
    if not stopped or (engine.limits == Limits() and any(report.cut_short for report in stopped)):
        return None
    patient, name = apart(engine), rules[0].name
    patient.limits = Limits(rounds=max(report.rounds for report in stopped) + _MORE_ROUNDS)
    result = answer(patient)
    if not patient.fired[name] or answer(without(patient, rules)) == result:
        return None
    said = f"rewriting stopped at the {stopped[0].stop}, after {stopped[0].rounds} rounds"
    gives = f", and gives {result}" if isinstance(result, str) else ""
    return Obstacle(Cause.LIMIT, (said, f"with up to {patient.limits.rounds} rounds it has an effect{gives}"))


def _difference(passes: Passes, others: Passes) -> tuple[str, ...]:
    ours: Node
    theirs: Node
    name, ours, theirs = next((a[0], a[1], b[1]) for a, b in zip(passes, others, strict=False) if a[1] is not b[1])
    while len(parts := children(theirs)) == len(children(ours)) and with_children(ours, parts) is theirs:
        differing = [pair for pair in zip(children(ours), parts, strict=True) if pair[0] is not pair[1]]
        if isinstance(ours, Expr) and differing[1:]:
            break
        ours, theirs = differing[0]
    first = f"the statement first differs after the pass {name!r}"
    return first, f"with it: {shown(ours)}", f"without it: {shown(theirs)}"


def _in_statements(engine: Engine, rules: Sequence[Rule], passes: Passes) -> Obstacle:
    """Saturates the few expressions that come nearest to the left side, each under the loops around it."""
    stages = [stage for stage in _PASSES_BEFORE if any(rule.settings.runs_in(stage) for rule in rules)]
    if any(rule.has_shape or isinstance(rule, OperatorLine) for rule in rules):
        stages = stages and list(_PASSES_BEFORE)
    wanted = {name for stage in stages for name in _PASSES_BEFORE[stage]}
    sites = dict(site for name, stmt in passes if name in wanted or not wanted for site in _sites(stmt))
    patterns = [pattern for rule in rules for pattern in patterns_of(rule)]
    near = {expr: like for expr in sites if (like := nearest(patterns, cast(Iterator[Expr], walk(expr))))}
    ranked = sorted(near, key=lambda expr: (near[expr].rank, -count_nodes(expr)), reverse=True)
    if not ranked or not _is_rewrite(rules):
        return without_a_match(rules[0], [near[expr].term for expr in ranked[:1]], engine.book.fast_math)
    asked = only(engine, dict.fromkeys([*engine.book.running, *rules]))
    found = []
    for expr in ([expr for expr in ranked if not near[expr].differences] or ranked)[:_MOST_SITES]:
        part = expr if count_nodes(expr) <= MOST_NODES_AT_ONCE else near[expr].term
        found.append(_obstacle(Site(asked, part, sites[expr], is_exact=False), rules))
    return max(found, key=lambda each: each.rank)


def _sites(root: Stmt) -> Iterator[tuple[Expr, Scope]]:
    """The host's checks, around the rest, are not rewritten."""

    def is_host(node: Node) -> bool:
        return isinstance(node, Stmt) and not isinstance(node, Allocate | For | ProducerConsumer | Realize)

    outermost = walk(root, below=lambda node: children(node) if is_host(node) else ())
    body = build.block(*(node for node in outermost if isinstance(node, Stmt) and not is_host(node)))
    for shell in Shells(expose_lets(body)):
        exprs = (inline_lets(part) for part in children(shell.stmt) if isinstance(part, Expr))
        yield from ((expr, shell.scope) for expr in exprs if expr.type.short_name != "handle")


def _past_the_site(rules: Sequence[Rule], matches: int, found: Obstacle) -> Obstacle:
    """For a rule that nothing stops in an expression taken alone."""
    lines = found.lines if found.cause is Cause.EFFECT else ()
    if matches:
        said = "the statement comes out the same without it"
        return Obstacle(Cause.NEEDLESS, (*lines, f"but {said}" if lines else f"it was applied, but {said}"))
    if not _is_rewrite(rules):
        return Obstacle(Cause.NEEDLESS, (*lines, "but the compiler had no use for it there"))
    if not any(rule.settings.runs_in(Stage.SIMPLIFY) for rule in rules):
        return Obstacle(Cause.STAGE, (*lines, f"but {_stages(rules)}, which did not meet that term, or passed it over"))
    said = "but the screen, which reads terms as they are written, kept that from the e-graph"
    return Obstacle(Cause.SCREEN, (*lines, said, "it passes all that a rule with no `rounds` setting may match"))
