"""Puts the steps together: make terms of the definitions, saturate those that may gain, extract, and write Funcs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from ...engine.binders import Choice, Use
from ...ir.definitions import Function, Pipeline
from ...ir.nodes import Expr
from ...rules.language import Stage
from ..accesses import needed_by
from ..plain import Census
from ..target import Target
from .definitions import Definitions, without_copies
from .exploration import MOST_LEFT, Exploration, may_gain
from .knowledge import Knowledge
from .rewriting import Rewriting
from .siblings import with_siblings_joined
from .terms import Lifting
from .work import operations, shares, work

if TYPE_CHECKING:
    from ...engine import Engine

_SLIGHT = 0.002  # of the pipeline's work
# What a point costs more when it follows from its neighbour, across vectors and along them. That depends on the
# schedule, so there is a form for each guess.
_STEPS = ((1, 16), (32, 32), (1, 1))
_JOINED = "(joined loops)"


class _Form(NamedTuple):
    functions: tuple[Function, ...]
    laws: frozenset[str]
    assumed: tuple[Expr, ...]


def rewritings(pipeline: Pipeline, census: Census, target: Target, engine: Engine) -> list[tuple[Rewriting, Census]]:
    """The best few forms of a pipeline that has no lets. Each takes less work, and reads no more of any image."""
    engine = engine.at(Stage.ALGEBRA)
    if target.overwritten(pipeline) or not any(rule.has_binder for rule in engine.book.running):
        return []
    scope = Knowledge(pipeline, census.usual, engine.book.fast_math, may_assume=target.has_long_rows)
    explored = list(_explored(pipeline, census, scope, target, engine))
    guesses = 0 if not explored else 1 if not any(e.saturation.steps for e in explored) else 2 if target.is_gpu else 3
    forms = {form.functions: form for steps in _STEPS[:guesses] for form in [_form(pipeline, explored, scope, *steps)]}
    found = []
    for functions, laws, assumed in (form for form in forms.values() if form.functions != pipeline.functions):
        own = Census(rewritten := replace(pipeline, functions=functions), target)
        # A bounds query is answered from a variant that refuses nothing, so that one must not read less either.
        reads_alike = own.reads_within(census) and (scope.may_assume or census.reads_within(own))
        if work(own) <= MOST_LEFT * work(census) and reads_alike:
            names = dict.fromkeys([*(rule.name for rule in engine.book.rules if rule.name in laws), *sorted(laws)])
            found.append((Rewriting(rewritten, tuple(names), operations(census), operations(own), assumed), own))
    return found


def _explored(
    pipeline: Pipeline, census: Census, scope: Knowledge, target: Target, engine: Engine
) -> Iterator[Exploration]:
    share, hopeful = shares(census), []
    for root in Lifting(pipeline, scope).roots():
        part = sum(share.get(name, 0) for name in (root.function.name, *root.members))
        if part > _SLIGHT and (entry := census.entries.get(root.function.name)) and may_gain(root, entry, scope):
            hopeful.append((root, entry, part))
    for root, entry, _ in hopeful if sum(part for _, _, part in hopeful) > 1 - MOST_LEFT else ():
        costs = engine.policy.vector_costs(target.kind)
        exploration = Exploration(root, entry, scope, engine.book, costs, engine.limits)
        if exploration.saturation.report.rounds:
            engine.reports.append(exploration.saturation.report)
        yield exploration


def _form(pipeline: Pipeline, explored: Sequence[Exploration], scope: Knowledge, step: float, serial: float) -> _Form:
    definitions, paid = Definitions(scope), dict[Expr, tuple[Use, Expr]]()
    laws, assumed = set[str](), dict[Expr, None]()
    for function in pipeline.functions:
        for each in (each for each in explored if each.root.function.name == function.name):
            if choices := each.choices(step, serial, paid):
                definitions.begin(each.root)
                made: dict[Choice, Expr] = {}
                function = definitions.changed(function, [choice.term(definitions, made) for choice in choices])
                laws.update(*(choice.laws for choice in made))
                assumed |= dict.fromkeys(each.assumed)
                if each.saturation.is_portable:
                    paid |= {choice.stored.shape: (choice.stored, made[choice]) for choice in made if choice.stored}
        definitions.functions[function.name] = function
    outputs = [output.name for output in pipeline.outputs]
    functions = without_copies(needed_by(pipeline.outputs, [*definitions.functions.values()]), outputs)
    joined = with_siblings_joined(functions, {*outputs, *pipeline.kept})
    return _Form(tuple(joined), frozenset([*laws, *[_JOINED] * (len(joined) < len(functions))]), tuple(assumed))
