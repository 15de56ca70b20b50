"""Finds a derivation of a result. egglog keeps no proofs, so the rules that it needed are applied again, one at a time.

A move applies a rule to some spelling of a part of the term, which the analyses provide. The search takes the
smallest term first, and ends at one from which the analyses alone reach the result.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple, cast

from ..engine import Engine
from ..engine.reductions import has_reductions
from ..ir import build
from ..ir.nodes import Expr, Node, Op, Reduce, Variable
from ..ir.printer import to_infix
from ..ir.traversal import children, count_nodes, fold, free_variables, inline_lets, walk, with_children
from ..ir.traversal import replace as swapped
from ..rules.language import BoundsLine, Rule
from .analyses import in_words, small_steps
from .applications import Application, applications
from .engines import apart, as_term, minimal, only, shown_equal
from .nearest import shown
from .reductions import derive_by_laws
from .spellings import MOST_NODES_AT_ONCE, Spellings, saturated, scope_of
from .steps import Derivation, Step

_MOST_TERMS, _MOVES_PER_TERM = 64, 12
_NEW_RULE = 4  # in nodes: each of the rules is needed, so the first use of one is progress
_RESPELLING = 2 * _NEW_RULE + 1  # so a rule that matches as written goes first, needed or not


class _Move(NamedTuple):
    site: Expr  # a part of the term
    spelled: Expr  # that part, spelled so that the rule matches inside it
    rewritten: Expr
    application: Application

    def on(self, term: Expr, new: Expr | None = None) -> Expr:
        """Fast math stops at a strict_float."""
        walls = (node for node in walk(term) if isinstance(node, Op) and node.op == "strict_float")
        kept: dict[Node, Node] = {wall: wall for wall in walls} if self.application.instance.is_real else {}
        return cast(Expr, fold(term, with_children, kept | {self.site: new or self.rewritten}))


def derive(
    engine: Engine, start: Expr, result: Expr, assumption: Expr, needed: Sequence[Rule] | None = None
) -> Derivation:
    """The steps are not checked yet. `needed` has the lines without which the engine does not give the result."""
    start, assumption = inline_lets(start), inline_lets(assumption)
    if has_reductions(start, assumption):
        found = derive_by_laws(engine, start, result, assumption, needed)
        return replace(found, steps=tuple(part for step in found.steps for part in _in_parts(engine, step, assumption)))
    if count_nodes(start) > MOST_NODES_AT_ONCE:
        whole = Step(result, start, result, "the rules and the analyses, on a term too long to take apart")
        return Derivation(start, (whole,) * (result is not start), assumption, engine.book.fast_math)
    fired = _fired(engine, start, result, assumption) if needed is None or needed else []
    if needed is None:
        needed = minimal(
            fired, lambda kept: _reaches(engine, [r for r in fired if r in kept], start, result, assumption)
        )
    rules = [rule for rule in needed if type(rule) is Rule]
    if (steps := _Search(engine, rules, fired, result, assumption).steps(start)) is None:
        # Both ends may have been rewritten to one term, or the result to the input.
        if (back := _Search(engine, rules, fired, start, assumption).steps(result)) is not None:
            steps = _reversed(result, back)
        else:
            steps = [Step(result, start, result, f"the analyses together with {', '.join(r.name for r in rules)}")]
    lines = [line for line in needed if isinstance(line, BoundsLine)]
    steps = in_words(engine, _without_loops(start, steps), assumption, lines)
    return Derivation(start, tuple(steps), assumption, engine.book.fast_math)


def _in_parts(engine: Engine, step: Step, assumption: Expr) -> Sequence[Step]:
    """A step among reductions that only rewrites scalars, inside or around them, has a derivation of its own."""
    before, after, path = step.before, step.after, list[tuple[Expr, int]]()
    while has_reductions(before) and len(parts := children(after)) == len(children(before)):
        places = [place for place, part in enumerate(children(before)) if part is not parts[place]]
        if with_children(before, parts) is not after or len(places) != 1:
            break
        if isinstance(before, Reduce) and places == [2]:
            if (counter := build.variable(before.name)) in free_variables(assumption):
                break
            within = build.le(before.min, counter), build.lt(counter, build.add(before.min, before.extent))
            assumption = build.all_of([assumption, *within])
        path.append((before, places[0]))
        before, after = cast(Expr, children(before)[places[0]]), cast(Expr, parts[places[0]])
    reductions = [node for node in walk(before, after, assumption) if isinstance(node, Reduce)]
    names = {node: Variable(node.type, f"reduction.{number}") for number, node in enumerate(reductions)}
    before, after, assumption = (swapped(each, names) for each in (before, after, assumption))
    if step.term is not step.after or not shown_equal(engine, [(before, after)], assumption)[0]:
        return [step]
    steps, last = [], step.before
    for part in derive(engine, before, after, assumption).steps:
        term, by = swapped(part.term, {name: node for node, name in names.items()}), part.by
        for above, place in reversed(path):
            term = with_children(above, [*children(above)[:place], term, *children(above)[place + 1 :]])
        for node, name in reversed(names.items()):
            by = by.replace(name.name, shown(node))
        steps.append(Step(term, last, term, by))
        last = term
    return steps


def _reaches(engine: Engine, rules: Sequence[Rule], start: Expr, result: Expr, assumption: Expr) -> bool:
    return shown_equal(only(engine, rules), [(start, result)], assumption)[0]


def _fired(engine: Engine, start: Expr, result: Expr, assumption: Expr) -> list[Rule]:
    """The rewrites that match on the way."""
    shown_equal(whole := apart(engine), [(start, result)], assumption)
    matches = whole.fired
    return [rule for rule in engine.book.running if type(rule) is Rule and matches[rule.name]]


def _reversed(start: Expr, steps: Sequence[Step]) -> list[Step]:
    terms = [start, *(step.term for step in steps)]
    turned = (
        Step(term, step.after, step.before, step.by and f"{step.by}, undone", step.application)
        for term, step in zip(terms, steps, strict=False)
    )
    return list(turned)[::-1]


def _by(used: Application) -> str:
    conditions = " && ".join(to_infix(each) for each in used.conditions.values() if each)
    said = [f"with {used.substitution}"] * bool(used.substitution) + [f"since {conditions}"] * bool(conditions)
    return ", ".join([used.rule.name + " from right to left" * used.instance.is_reversed, *said])


def _without_loops(start: Expr, steps: Sequence[Step]) -> list[Step]:
    kept: list[Step] = []
    for step in steps:
        terms = [start, *(each.term for each in kept)]
        kept = kept[: terms.index(step.term)] if step.term in terms else [*kept, step]
    return kept


class _Search:
    """`rules` are needed. The `others` may shorten a term as it is written, which saves respelling it for those."""

    def __init__(
        self, engine: Engine, rules: Sequence[Rule], others: Sequence[Rule], result: Expr, assumption: Expr
    ) -> None:
        self._bare, self._whole = only(engine), apart(engine)
        self._rules, self._result, self._assumption = rules, result, assumption
        self._instances, self._others = (
            [(rule, each) for rule in some for type_ in rule.types for each in engine.book.instances(rule, type_)]
            for some in (rules, [rule for rule in others if rule not in rules])
        )

    def steps(self, term: Expr) -> list[Step] | None:
        if (moves := self._path(term)) is None:
            return None
        steps: list[Step] = []
        for move in moves:
            respelling = small_steps(self._bare, move.site, move.spelled, self._assumption)
            steps += [replace(step, term=move.on(term, step.term)) for step in respelling]
            used, term = move.application, move.on(term)
            steps.append(Step(term, used.before, cast(Expr, used.after), _by(used), used))
        return steps + small_steps(self._bare, term, self._result, self._assumption)

    def _path(self, start: Expr) -> Sequence[_Move] | None:
        """The moves to a term from which the analyses alone go on."""
        order, seen = count(), {start}
        pending: list[tuple[int, int, Expr, tuple[_Move, ...]]] = [(0, next(order), start, ())]
        for _ in range(_MOST_TERMS if self._instances else 0):
            if not pending:
                break
            *_, term, path = heapq.heappop(pending)
            found: dict[Expr, tuple[_Move, ...]] = {}
            for move in self._moves(term):
                if (new := move.on(term)) not in seen:
                    found.setdefault(new, (*path, move))
            nearest = sorted(found, key=lambda new: self._distance(new, found[new]))[:_MOVES_PER_TERM]
            for new, is_done in zip(nearest, self._are_done(nearest), strict=True):
                if is_done:
                    return found[new]
                seen.add(new)
                heapq.heappush(pending, (self._distance(new, found[new]), next(order), new, found[new]))
        return () if not self._instances or self._are_done([start])[0] else None

    def _distance(self, term: Expr, path: Sequence[_Move]) -> int:
        respelled = sum(move.site is not move.spelled for move in path)
        rules = len({move.application.rule for move in path}.intersection(self._rules))
        return 2 * (count_nodes(term) - _NEW_RULE * rules) + len(path) + _RESPELLING * respelled

    def _are_done(self, terms: Sequence[Expr]) -> list[bool]:
        return shown_equal(self._bare, [(term, self._result) for term in terms], self._assumption)

    def _moves(self, term: Expr) -> list[_Move]:
        graph, _ = saturated(self._bare, [term], scope_of(self._assumption))
        moves = [move for move in self._candidates(term, graph) if move.spelled is not move.rewritten]
        asked = dict.fromkeys(each for move in moves for each in move.application.conditions.values() if each)
        pairs = [(each, as_term(True, each)) for each in asked]
        shown = shown_equal(self._whole, pairs, self._assumption)
        proved = {pair[0] for pair, is_so in zip(pairs, shown, strict=True) if is_so}
        return [move for move in moves if proved.issuperset(move.application.conditions.values())]

    def _candidates(self, term: Expr, graph: Spellings) -> Iterator[_Move]:
        parts = [cast(Expr, part) for part in walk(term) if part in graph.class_of]
        for part in parts:
            for rule, instance in self._instances:
                for used in applications(rule, instance, part):
                    if used.is_possible and used.after:
                        yield _Move(part, part, used.after, used)
            for rule, instance in self._others:
                for used in applications(rule, instance, part):
                    if used.is_possible and used.after and count_nodes(used.after) < count_nodes(part):
                        yield _Move(part, part, used.after, used)
        sites = {graph.class_of[part]: part for part in reversed(parts)}
        via = graph.below(sites)
        for eclass in via:
            for rule, instance in self._instances:
                for used in graph.matches(rule, instance, eclass):
                    if used.is_possible and used.after:
                        top, sides = eclass, [used.before, used.after]
                        while above := via[top]:
                            node, place = above
                            around = [graph.usual[child] for child in node.children]
                            sides = [graph.term(node, [*around[:place], side, *around[place + 1 :]]) for side in sides]
                            top = node.eclass
                        yield _Move(sites[top], sides[0], sides[1], used)
