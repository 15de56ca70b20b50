"""The parts of the analyses that are loaded only for terms that need them: lanes, `bounds` lines and seeds."""

from __future__ import annotations

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from ...ir.nodes import Op
from ...ir.types import BOOL, Type
from ...rules.language import Bound, BoundsLine, Instance, Rule, Stage
from ...rules.language.analyses import AnalysisLine
from ...rules.library import analysis_source, builtin_rules
from ..direct import Rewriter
from ..egglog import read, write
from ..encoding import (
    VECTORS,
    Operation,
    Template,
    Terms,
    conjuncts,
    end_templates,
    fitting_template,
    is_constant,
    is_for_egglog,
    lane_by_lane_rules,
    operation_of,
    operations_in,
    with_consequences,
)
from .books import Rulebook
from .seeds import seed

_MIRRORED = {"lt": "gt", "le": "ge"}
# What `products.egg` puts in the class of each, at an index type.
_AS_ARITHMETIC = {"shift_left": "mul", "shift_right": "div", "bitwise_and": "mod"}


class Supplement(NamedTuple):
    """Rules that join a group of a schedule, or with no group, declarations and facts."""

    group: str | None
    commands: tuple[str, ...]
    line: str | None = None  # the name of the `bounds` line or the user's analysis that it comes from
    place: str | None = None  # in a user's file

    def label(self, ruleset: str, place: int = 0) -> str:
        """The name of one of its rules, which starts with that of its analysis."""
        return f"{str(self.group).partition('-')[0]} {ruleset} {place}"

    def commands_for(self, ruleset: str) -> Iterator[str]:
        if not self.group:
            yield from self.commands
            return
        yield f"(ruleset {ruleset})"
        for place, rule in enumerate(self.commands):
            yield f'{rule[:-1]} :ruleset {ruleset} :name "{self.label(ruleset, place)}")'


class Supplied(NamedTuple):
    supplements: tuple[Supplement, ...]
    fired: Counter[str]  # the lines that gave seeds


def supply(
    book: Rulebook, terms: Terms, *, rewrites: bool = True, bounds: bool = True, may_compare: bool = False
) -> Supplied:
    """What these terms need, and with `rewrites` what the rules may make of them. It adds their seeds to the terms.

    Without `bounds`, the run will not come to the analysis `intervals`. With `may_compare`, a rule that joins it later
    may have a guard on floats, and seeds can't be added then.
    """
    operations, bounds = frozenset(terms.operations), bounds and "intervals" not in book.lacking
    if rewrites:
        operations = operations.union(*(_made_by(entry.instance) for entry in book.applicable(operations)))
    whole = _whole(book)
    found, results = _for_operations(whole, operations, bounds)
    found += _for_added_analyses(whole)
    # Most pipelines cast floats to integers, and few gain from the bounds of those.
    is_asked = any(type_.is_integer for type_ in results) and bool(terms.marked("goal") or terms.marked("bounds"))
    if not (bounds and (BOOL in results or is_asked or may_compare)):
        return Supplied(found, Counter())
    rewriter = Rewriter(_with_builtin_bounds(whole), book.device or "cpu")
    seed(terms, rewriter)
    return Supplied((*found, *_for_seeds()), rewriter.fired)


def supply_for(book: Rulebook, operations: frozenset[Operation], instances: Iterable[Instance]) -> Iterable[Supplement]:
    """What these rules need besides, when they join a run."""
    operations = operations.union(*map(_made_by, instances))
    return _for_operations(_whole(book), operations, "intervals" not in book.lacking)[0]


@lru_cache(maxsize=64)
def _whole(book: Rulebook) -> Rulebook:
    """The book that this one may be a part of. They have the same `bounds` lines, and so share what is compiled."""
    return book.at(book.stage)


@lru_cache(maxsize=4096)
def _made_by(instance: Instance) -> frozenset[Operation]:
    guards = (part for part in conjuncts(instance.guard) if not is_constant(part))
    return operations_in(instance.rhs).union(*map(operations_in, guards))


@lru_cache(maxsize=1024)
def _for_operations(
    book: Rulebook, operations: frozenset[Operation], bounds: bool
) -> tuple[tuple[Supplement, ...], set[Type]]:
    """Also the types that floats may be turned into."""
    arithmetic = {(_AS_ARITHMETIC[op], t, t) for op, t, _ in operations if op in _AS_ARITHMETIC and t.is_index}
    possible = with_consequences(operations | arithmetic)
    found = [*(_for_vectors() if VECTORS in possible else ())]
    for operation in sorted(possible, key=str):
        found += (each for needs, some in _for_bounds(book, operation, bounds) if needs <= possible for each in some)
    return tuple(dict.fromkeys(found)), {result for _, result, operand in possible if operand.is_float}


@lru_cache(maxsize=64)
def _with_builtin_bounds(book: Rulebook) -> tuple[Rule, ...]:
    """Rules that replace the built-in ones still have the built-in `bounds` lines, as they have the analyses."""
    offered = set(book.offered)
    missing = [line for line in builtin_rules() if isinstance(line, BoundsLine) and line not in offered]
    return *book.rules, *(line for line in missing if not {line.name, line.rule_set} & book.without)


@lru_cache(maxsize=64)
def _bounds_lines(book: Rulebook) -> list[BoundsLine]:
    lines = (
        line
        for line in _with_builtin_bounds(book)
        if isinstance(line, BoundsLine)
        and any(map(line.settings.runs_in, (Stage.SIMPLIFY, book.stage)))
        and book.device in (None, *line.settings.devices)
    )
    return sorted(lines, key=lambda line: line.source)


@lru_cache(maxsize=4096)
def _for_bounds(
    book: Rulebook, operation: Operation, with_ends: bool
) -> list[tuple[frozenset[Operation], tuple[Supplement, ...]]]:
    """The rules for terms of one operation, each with the operations that its pattern has."""
    if operation[1].is_float or operation[2].is_float:
        return []
    heads = {"", operation[0], _MIRRORED.get(operation[0])}
    lines = (line for line in _bounds_lines(book) if not heads.isdisjoint(line.roots))
    bounds = [(line, bound) for line in lines for bound in _starting_with(line, operation)]
    templates: dict[Template, tuple[BoundsLine, Bound]] = {}
    for line, bound in bounds if with_ends else ():
        for template in end_templates(bound):
            templates.setdefault(template, (line, bound))
    if fitting := [(found, line, bound) for line, bound in bounds if (found := fitting_template(bound))]:
        (_, template), line, bound = min(fitting, key=lambda each: each[0][0])
        templates[template] = line, bound
    return [(operations_in(bound.lhs), _of_template(line, each)) for each, (line, bound) in templates.items()]


def _starting_with(line: BoundsLine, operation: Operation) -> Iterator[Bound]:
    own: tuple[Type | None, ...] = (None, *operation[1:])
    for type_ in line.types if line.converts else (each for each in line.types if each in own):
        for bound in line.bounds_at(type_):
            if isinstance(bound.lhs, Op) and operation_of(bound.lhs) == operation and is_for_egglog(bound):
                yield bound


def _of_template(line: BoundsLine, template: Template) -> tuple[Supplement, ...]:
    """A table, this type's row, and the rule. Rows outlast a run, so no two lines share a table."""
    group, query, actions, cells, row = template
    table = "bounds-" + hashlib.sha256(repr((line.name, line.source, query, actions)).encode()).hexdigest()[:16]
    sorts = " ".join("String" if cell.startswith('"') else "i64" for cell in row)
    return (
        Supplement(None, (f"(relation {table} ({sorts}))",)),
        Supplement(None, (write([table, *row]),)),
        Supplement(group, (f"(rule ({write([table, *cells])} {query}) ({actions}))",), line.name),
    )


@lru_cache(maxsize=64)
def _for_added_analyses(book: Rulebook) -> tuple[Supplement, ...]:
    """One that is switched off still has its tables, for the guards that call them."""
    found = []
    for line in (rule for rule in book.offered if isinstance(rule, AnalysisLine) and book.stage is Stage.SIMPLIFY):
        for number, command in line.commands:
            text, place = (write(command),), f"{line.path}:{number}"
            if command[0] != "rule":
                found.append(Supplement(None, text, None, place))
            elif line in book.rules:
                merges = any(action[0] == "union" for action in command[2])
                found.append(Supplement(f"folding-{'merges' if merges else 'steps'}", text, line.name, place))
    return tuple({each._replace(place=None): each for each in found}.values())


@cache
def _for_vectors() -> tuple[Supplement, ...]:
    return _grouped("terms", [analysis_source("lanes"), *lane_by_lane_rules()])


@cache
def _for_seeds() -> tuple[Supplement, ...]:
    return _grouped("intervals", [analysis_source("seeds")])


def _grouped(analysis: str, texts: Iterable[str]) -> tuple[Supplement, ...]:
    groups: dict[str | None, list[str]] = defaultdict(list, {None: []})
    for command in (command for text in texts for command in read(text)):
        group = None
        if command[0] == "rule":
            merges = any(action[0] == "union" for action in command[2])
            group = command[4] if command[3:] else f"{analysis}-{'merges' if merges else 'steps'}"
            command = command[:3]
        groups[group].append(write(command))
    return tuple(Supplement(group, tuple(commands)) for group, commands in groups.items() if commands)
