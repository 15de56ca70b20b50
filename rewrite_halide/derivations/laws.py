"""What kept a law from changing a pipeline's definitions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import cast

from ..engine import Engine, Stop
from ..ir.nodes import Expr, Node, Op, Reduce, Variable
from ..ir.traversal import children, replace, walk
from ..rules.language import Rule
from .nearest import shown
from .obstacles import Cause, Obstacle, without_a_match


def in_the_algebra(engine: Engine, rules: Sequence[Rule]) -> Obstacle:
    """The engine has the reports of a compile that came out the same without the law."""
    name, runs = rules[0].name, [(report, report.laws) for report in engine.reports if report.laws]
    if not runs:
        said = "laws run only under an automatic schedule, on reductions that are a fair part of the work"
        return Obstacle(Cause.STAGE, (f"{said}, and this compile had none",))
    for report, notes in runs:
        if report.matches[name] and notes.work:
            works = "{:.3g} as written, and {:.3g} in the cheapest form that was found".format(*notes.work)
            return Obstacle(
                Cause.COST,
                (f"it was applied; the cost is {works}", "but the form with the least modelled time does without it"),
            )
    return unapplied(engine, rules[0], [term for _, notes in runs for term in notes.terms])


def unapplied(engine: Engine, law: Rule, exprs: Sequence[Expr]) -> Obstacle:
    """Why the engine's runs on these terms did not apply a law."""
    name, runs = law.name, [(report, report.laws) for report in engine.reports if report.laws]
    for _, notes in runs:
        if name in notes.open_guards:
            return Obstacle(Cause.GUARD, (f"it matches, but {shown(notes.open_guards[name])} is not proved",))
        if refusal := notes.refusals.get(name):
            return Obstacle(Cause.OVERFLOW if "overflow" in refusal else Cause.GUARD, (f"it matches, but {refusal}",))
    found = without_a_match(law, list(cast(Iterator[Expr], walk(*exprs))), engine.book.fast_math)
    if found.cause is not Cause.EFFECT:
        return found
    seen = cast(Iterator[Expr], walk(*_as_laws_see(exprs)))
    if without_a_match(law, list(seen), engine.book.fast_math).cause is Cause.NO_MATCH:
        said = "but it looks into a part that uses no reduction's variable, which only a wildcard can match"
        return Obstacle(Cause.NO_MATCH, (found.lines[0], said))
    stops = [report for report, _ in runs if report.stop is not Stop.SATURATED]
    cause = f"rewriting stopped at the {stops[0].stop}" if stops else "it gave nothing new, or its window is too small"
    return Obstacle(Cause.LIMIT if stops else Cause.NEEDLESS, (found.lines[0], f"but {cause}"))


def _as_laws_see(exprs: Sequence[Expr]) -> list[Expr]:
    """With a variable for each operator that has neither a reduction nor the variable of one below it."""
    nodes, moving = list(walk(*exprs)), set[Node]()
    bound = {node.name for node in nodes if type(node) is Reduce}
    for node in nodes:
        if (
            type(node) is Reduce
            or (type(node) is Variable and node.name in bound)
            or moving.intersection(children(node))
        ):
            moving.add(node)
    fixed = (node for node in nodes if type(node) is Op and node not in moving)
    leaves = {node: Variable(node.type, f"fixed.{number}") for number, node in enumerate(fixed)}
    return [replace(expr, leaves) for expr in exprs]
