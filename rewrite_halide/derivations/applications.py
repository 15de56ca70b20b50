"""A rule applied to one concrete term."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import cast

from ..engine.direct import Binding, interleaving, matcher
from ..engine.direct.constants import value_of
from ..engine.encoding import conjuncts, is_constant
from ..ir import build
from ..ir.instructions import on_lanes
from ..ir.nodes import FALSE, TRUE, Call, Const, Expr, Load, Node, Shuffle, Variable
from ..ir.printer import to_infix
from ..ir.traversal import fold, walk
from ..rules.language import Instance, Rule, is_fold, vector_form
from ..rules.language.analyses import is_analysis_call


class _Overflow(Exception):
    pass


@dataclass(frozen=True, eq=False)
class Application:
    rule: Rule
    instance: Instance
    binding: Binding
    before: Expr

    @cached_property
    def after(self) -> Expr | None:
        """None if a fold overflows."""
        found = self.filled(self.instance.rhs)
        return found and build.broadcast(found, self.before.type.lanes)

    @cached_property
    def failed_constants(self) -> list[Expr]:
        """The parts of the guard, as patterns, that its constants make false."""
        parts = conjuncts(self.instance.guard)
        return [part for part in parts if is_constant(part) and value_of(part, self.binding) is not TRUE]

    @property
    def overflowing_constants(self) -> list[Expr]:
        """The parts of the guard and the folds, as patterns, whose constants overflow."""
        if any(value_of(part, self.binding) is FALSE for part in self.failed_constants):
            return []
        folds = (cast(Expr, node) for node in walk(self.instance.guard, self.instance.rhs) if is_fold(node))
        return [part for part in (*self.failed_constants, *folds) if value_of(part, self.binding) is None]

    @cached_property
    def lookups(self) -> list[Expr]:
        """The parts of the guard that call a user's analysis, which only the e-graph can answer."""
        return [part for part in conjuncts(self.instance.guard) if any(map(is_analysis_call, walk(part)))]

    @cached_property
    def conditions(self) -> dict[Expr, Expr | None]:
        """The other parts of the guard, each with what it asks of the terms."""
        parts = (part for part in conjuncts(self.instance.guard) if part not in self.lookups)
        return {part: self.filled(part) for part in parts if not is_constant(part)}

    @property
    def is_possible(self) -> bool:
        return not self.failed_constants and all(self.conditions.values()) and self.after is not None

    @property
    def substitution(self) -> str:
        pairs = (
            (key.name, to_infix(value)) if isinstance(key, Variable) else (key, value)
            for key, value in self.binding.items()
        )
        return ", ".join(f"{name} = {value}" for name, value in pairs if not name.startswith("lanes("))

    def filled(self, pattern: Expr) -> Expr | None:
        try:
            return fold(pattern, self._built, {})
        except _Overflow:
            return None

    def _built(self, node: Node, parts: list[Expr]) -> Expr:
        if isinstance(node, Variable):
            return cast(Expr, self.binding[node])
        if isinstance(node, Load):
            return build.load(node.type, self.binding[node.name], parts[0])
        if isinstance(node, Shuffle):
            return build.shuffle(parts, node.indices)
        if is_fold(node):
            return self._constant(cast(Expr, node))
        if not (isinstance(node, Call) and (form := vector_form(node))):
            return on_lanes(node, parts)
        if form == "interleave":
            lanes = max(part.type.lanes for part in parts)
            return build.shuffle([build.broadcast(part, lanes) for part in parts], interleaving(len(parts), lanes))
        lanes = int(self._constant(node.args[-1]).value)
        if form == "slice":
            first, stride = (int(self._constant(number).value) for number in node.args[1:3])
            return build.shuffle(parts[:1], [first + lane * stride for lane in range(lanes)])
        return (
            build.ramp(parts[0], parts[1], lanes) if form == "ramp" and lanes > 1 else build.broadcast(parts[0], lanes)
        )

    def _constant(self, pattern: Expr) -> Const:
        if (value := value_of(pattern, self.binding)) is None:
            raise _Overflow
        return value


def applications(rule: Rule, instance: Instance, term: Expr) -> Iterator[Application]:
    """Each way in which the left side matches the term, as it is written or commuted."""
    for binding in matcher(instance.lhs, instance.shape)(term, {}):
        if not instance.shape or value_of(instance.shape.given, binding) is TRUE:
            yield Application(rule, instance, binding, term)


def replays(application: Application, before: Expr, after: Expr) -> bool:
    """Whether matching the rule afresh takes one term to the other, under the same conditions."""
    return not application.lookups and any(
        each.is_possible and each.after is after and each.conditions == application.conditions
        for each in applications(application.rule, application.instance, before)
    )
