"""Matches the left side of a line against one term, with no e-graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from ...ir.build import constant_of
from ...ir.nodes import Call, Const, Expr, Load, Op, Shuffle, Variable
from ...ir.operators import OPERATORS
from ...ir.types import I32
from ...rules.language import ONE_LANE, Shape, count_of, is_constant_wildcard, vector_form

# A term for each wildcard and count of lanes, and a name for each buffer's name.
Binding = dict[Any, Any]
Matcher = Callable[[Expr, Binding], Sequence[Binding]]

MIRRORED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}


def head_of(term: Expr) -> str:
    """What a term or a pattern starts with, as `Rule.roots` says it."""
    if isinstance(term, Op):
        return term.op
    return "load" if isinstance(term, Load) else "shuffle" if isinstance(term, Shuffle) else vector_form(term) or ""


def interleaving(vectors: int, lanes: int) -> tuple[int, ...]:
    """The picks that take a lane from each vector in turn."""
    return tuple(which * lanes + lane for lane in range(lanes) for which in range(vectors))


@lru_cache(maxsize=8192)
def matcher(pattern: Expr, shape: Shape | None = None, *, mirrors: bool = True) -> Matcher:
    """Called with a term and a binding so far, it gives each way to extend that. Commuted forms come last.

    It does not test `shape.given`. Without `mirrors`, `a > b` does not match `b < a`.
    """
    match = _node_matcher(pattern, shape, mirrors)
    is_scalar = isinstance(pattern, Const) or is_constant_wildcard(pattern)
    if not (is_scalar or (shape and shape.lanes[pattern] is ONE_LANE)):
        return match

    def scalar(term: Expr, binding: Binding) -> Sequence[Binding]:
        if term.type.lanes == 1:
            return match(term, binding)
        return match(term.args[0], binding) if type(term) is Op and term.op == "broadcast" else ()

    return scalar


def _node_matcher(pattern: Expr, shape: Shape | None, mirrors: bool) -> Matcher:
    def parts(patterns: Sequence[Expr]) -> Callable[[Sequence[Expr], Binding], Sequence[Binding]]:
        return _in_turn([matcher(part, shape, mirrors=mirrors) for part in patterns])

    if isinstance(pattern, Const):
        return lambda term, binding: (binding,) if term is pattern else ()
    if isinstance(pattern, Variable):
        return _wildcard(pattern, shape)
    if isinstance(pattern, Op):
        return _operator(pattern, parts(pattern.args), mirrors)
    if isinstance(pattern, Load):
        index, name = parts([pattern.index]), pattern.name

        def load(term: Expr, binding: Binding) -> Sequence[Binding]:
            if type(term) is not Load or term.type.element != pattern.type or constant_of(term.predicate) != 1:
                return ()
            return index([term.index], {**binding, name: term.name}) if binding.get(name) in (None, term.name) else ()

        return load
    if isinstance(pattern, Shuffle):
        vectors, picks = parts(pattern.vectors), (pattern.indices, len(pattern.vectors))
        return lambda term, binding: (
            vectors(term.vectors, binding)
            if type(term) is Shuffle and (term.indices, len(term.vectors)) == picks and _are_alike(term, pattern, shape)
            else ()
        )
    assert isinstance(pattern, Call)
    values = parts(pattern.args[: _values_in(pattern)])

    def form(term: Expr, binding: Binding) -> Sequence[Binding]:
        if (found := _as_form(term, pattern)) is None:
            return ()
        binding = dict(binding)
        for count, number in zip(pattern.args[_values_in(pattern) :], found[1], strict=True):
            count = count.args[0] if isinstance(count, Op) else count  # a wildcard of another type is cast
            value = Const(count.type, number)
            known = count if isinstance(count, Const) else binding.setdefault(count, value)
            if known is not value or count.type.wrap(number) != number:
                return ()
        return values(found[0], binding)

    return form


def _are_alike(term: Shuffle, pattern: Shuffle, shape: Shape | None) -> bool:
    """A scalar operand of a shuffle is one lane, and is not broadcast."""
    pairs = zip(term.vectors, pattern.vectors, strict=True)
    return not any(shape and shape.lanes[part] is ONE_LANE and vector.type.is_vector for vector, part in pairs)


def _values_in(form: Call) -> int:
    return {"ramp": 2, "interleave": len(form.args)}.get(form.name, 1)


def _as_form(term: Expr, form: Call) -> tuple[Sequence[Expr], Sequence[int]] | None:
    """The term's values and numbers, if it has that vector form."""
    if type(term) is Op:
        return (term.args, [term.type.lanes]) if term.op == form.name else None
    if type(term) is not Shuffle:
        return None
    vectors, picks = term.vectors, term.indices
    if form.name == "slice" and len(vectors) == 1:
        stride = picks[1] - picks[0] if picks[1:] else 1
        is_even = all(pick == picks[0] + lane * stride for lane, pick in enumerate(picks))
        return (vectors, [picks[0], stride, len(picks)]) if is_even else None
    if form.name == "interleave" and len(vectors) == len(form.args) and len({each.type for each in vectors}) == 1:
        return (vectors, []) if picks == interleaving(len(vectors), vectors[0].type.lanes) else None
    return None


def _in_turn(matchers: Sequence[Matcher]) -> Callable[[Sequence[Expr], Binding], Sequence[Binding]]:
    def match(terms: Sequence[Expr], binding: Binding) -> Sequence[Binding]:
        found: Sequence[Binding] = (binding,)
        for each, term in zip(matchers, terms, strict=True):
            found = each(term, found[0]) if len(found) == 1 else [new for old in found for new in each(term, old)]
        return found

    return match


def _wildcard(wildcard: Variable, shape: Shape | None) -> Matcher:
    type_, needs_constant = wildcard.type, is_constant_wildcard(wildcard)
    count = shape.lanes[wildcard] if shape else None

    def match(term: Expr, binding: Binding) -> Sequence[Binding]:
        if wildcard in binding:
            return (binding,) if binding[wildcard] is term else ()
        if term.type.element != type_ or (needs_constant and type(term) is not Const):
            return ()
        if count is None or count is ONE_LANE:
            return ({**binding, wildcard: term},)
        lanes = Const(I32, term.type.lanes)
        if isinstance(count, Const) and count is not lanes:
            return ()
        return ({**binding, wildcard: term, count_of(wildcard.name): lanes},)

    return match


def _operator(pattern: Op, operands: Callable[[Sequence[Expr], Binding], Sequence[Binding]], mirrors: bool) -> Matcher:
    name, type_ = pattern.op, pattern.type
    commutes = pattern.args[-1].type in OPERATORS[name].commutes_on
    mirrored = MIRRORED.get(name) if mirrors else None

    def match(term: Expr, binding: Binding) -> Sequence[Binding]:
        if type(term) is not Op or (term.op != name and term.op != mirrored) or term.type.element != type_:
            return ()
        args = term.args
        if term.op != name:
            return operands(args[::-1], binding)
        found = operands(args, binding)
        return (*found, *operands(args[::-1], binding)) if commutes and args[0] is not args[1] else found

    return match
