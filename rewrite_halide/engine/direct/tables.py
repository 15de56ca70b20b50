"""Lines by the terms that they may match. Their order depends on their text alone."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from ...ir import build
from ...ir.nodes import Const, Expr, Instruction, Load, Node, Op, Variable
from ...ir.operators import OPERATORS
from ...ir.traversal import children, free_variables, walk
from ...ir.types import SCALAR_TYPES, Type
from ...rules.language import (
    Bound,
    BoundsLine,
    Instance,
    OperatorLine,
    Rule,
    Stage,
    is_constant_wildcard,
    is_fold,
    vector_form,
)
from .matching import MIRRORED, Matcher, head_of, matcher

Key = tuple[str, Type, Type]  # what a term starts with, its element type, and that of its last operand
_ORDER = (None, *SCALAR_TYPES)


def key_of(term: Expr) -> Key:
    return head_of(term), term.type.element, (term.args[-1] if type(term) is Op else term).type.element


class Rewrite(NamedTuple):
    rule: Rule
    instance: Instance
    match: Matcher


class Bounding(NamedTuple):
    rule: Rule
    bound: Bound
    match: Matcher


class Tables:
    def __init__(self, rules: tuple[Rule, ...], device: str, fast_math: bool) -> None:
        self._rules = sorted((rule for rule in rules if device in rule.settings.devices), key=lambda rule: rule.source)
        self._fast_math = fast_math
        self.rewrites: Callable[[Stage, Key, bool], list[Rewrite]] = cache(self._rewrites)
        self.bounds: Callable[[Key], list[Bounding]] = cache(self._bounds)

    def _starting_with(self, head: str) -> Iterator[Rule]:
        heads = {"", head, MIRRORED.get(head), *(("slice", "interleave") if head == "shuffle" else ())}
        return (rule for rule in self._rules if not heads.isdisjoint(rule.roots))

    def _rewrites(self, stage: Stage, key: Key, is_shaped: bool) -> list[Rewrite]:
        """Those of vectors and loads, or the others. The most particular patterns come first."""
        found, mirrors = [], stage is not Stage.LIMITS
        for rule in self._starting_with(key[0]):
            if isinstance(rule, OperatorLine) and stage is Stage.EMIT and stage in (rule.settings.stages or ()):
                offers = (each for each in _offers(rule, key) if self._fast_math or not each.is_real)
                found += [Rewrite(rule, each, matcher(each.lhs)) for each in offers if _fits(each.lhs, key)]
            elif (
                type(rule) is Rule
                and rule.has_shape == is_shaped
                and rule.settings.runs_in(stage)
                and (rule.settings.stages or (is_shaped and stage is Stage.DIRECT))
            ):
                for each in (each for type_ in _types(rule, key) for each in rule.instances_at(type_)):
                    is_on = bool(each.shape) == is_shaped and (self._fast_math or not each.is_real)
                    if is_on and _fits(each.lhs, key) and (stage is Stage.LIMITS or _adds_no_overflow(each)):
                        found.append(Rewrite(rule, each, matcher(each.lhs, each.shape, mirrors=mirrors)))
        return sorted(found, key=lambda rewrite: -_particulars(rewrite.instance.lhs))

    def _bounds(self, key: Key) -> list[Bounding]:
        """Those that others fall back on come last."""
        lines = (rule for rule in self._starting_with(key[0]) if isinstance(rule, BoundsLine))
        found = [
            Bounding(line, bound, matcher(bound.lhs))
            for line in lines
            if line.settings.runs_in(Stage.DIRECT)
            for type_ in _types(line, key)
            for bound in line.bounds_at(type_)
            if _fits(bound.lhs, key)
        ]
        return sorted(found, key=lambda each: each.rule.settings.fallbacks)


tables = lru_cache(maxsize=16)(Tables)


def _types(rule: Rule, key: Key) -> Iterable[Type | None]:
    """A line whose wildcards have another type than its top operator must convert between them."""
    return rule.types if rule.converts else (each for each in _ORDER if each in (None, *key[1:]) and each in rule.types)


def _offers(line: OperatorLine, key: Key) -> Iterator[Instance]:
    """Each meaning becomes the instruction, unless its text could see an overflow that the meaning hides."""
    for meaning in (each for type_ in _types(line, key) for each in line.meanings_at(type_)):
        is_exact = not any(isinstance(node, Op) and node.type.is_index for node in walk(meaning.value))
        if line.opencl and is_exact and free_variables(meaning.value) == set(meaning.parameters):
            instruction = Instruction(line.name, meaning.parameters, meaning.value, line.opencl)
            selected = build.selected(instruction, *meaning.parameters)
            yield Instance(None, meaning.value, selected, meaning.guard, meaning.is_real)


def _fits(pattern: Expr, key: Key) -> bool:
    head, *types = key_of(pattern)
    return key[0] in (head, MIRRORED.get(head), "shuffle" * (head in ("slice", "interleave"))) and (*types,) == key[1:]


def _adds_no_overflow(instance: Instance) -> bool:
    """New sums and products may wrap on the way to a result that fits, but no other operator may see one."""
    given, new = set(walk(instance.lhs)), set[Node]()
    for node in walk(instance.rhs, below=lambda node: () if node in given or is_fold(node) else children(node)):
        if node in given or is_fold(node):
            continue
        is_ring = isinstance(node, Op) and node.op in ("add", "sub", "mul")
        is_fed = not new.isdisjoint(children(node))
        if is_fed and isinstance(node, Op) and not is_ring:
            return False
        is_made = is_fed or is_ring or vector_form(node) == "ramp"
        if is_made and isinstance(node, Expr) and node.type.is_index and not isinstance(node, Load):
            new.add(node)
    return True


def _particulars(pattern: Expr) -> int:
    """Each operator, constant and repeat in it narrows what it matches."""
    nodes = list(walk(pattern))
    uses = sum(len(node.args) for node in nodes if isinstance(node, Op) and node.op in OPERATORS)
    plain = [node for node in nodes if isinstance(node, Variable)]
    return (
        2 * (uses + sum(isinstance(n, Const) for n in nodes)) - len(plain) + 2 * sum(map(is_constant_wildcard, plain))
    )
