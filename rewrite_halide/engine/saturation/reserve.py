"""Rules that egglog gets only once their left sides match, so that those that match nothing cost next to nothing.

Their skeletons are the paths of one tree, which is walked along the terms or the e-graph.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from ...ir.locks import fork_safe_lock
from ...ir.nodes import Const, Expr, Op, Shuffle
from ...ir.operators import OPERATORS
from ...ir.types import Type
from ...rules.language import (
    MIRROR_IMAGES,
    Instance,
    Rule,
    Skeleton,
    Wildcard,
    skeleton_of,
    symbol_of_number,
    symbol_of_operator,
)
from ..egglog import MIRROR, Snapshot
from ..encoding import COLUMNS, TYPES, Operation, constant_of, operation_of, operations_in
from .regroupings import only_regroups


class Class(NamedTuple):
    """Equal terms, as far as a skeleton can tell them apart."""

    constant: int | float | None
    operators: dict[str, list[tuple[Any, ...]]]  # the classes of the operands of each, by its symbol


_lock = fork_safe_lock()  # a tree grows as types turn up
_LEAF = Class(None, {})
_Root = tuple[Operation, tuple[Any, ...]]


class Graph(NamedTuple):
    classes: Mapping[int, Class]
    roots: list[_Root]
    types: frozenset[Type]

    @staticmethod
    def of(snapshot: Snapshot) -> Graph:
        """The nodes that rules can match, which leaves out those that pruning has hidden."""
        classes: dict[int, Class] = defaultdict(lambda: _LEAF)
        type_of = {eclass: TYPES[name] for eclass, _, name, _ in snapshot.rows("typed") if name in TYPES}
        for _, name, pattern, eclass in snapshot.rows("Const" + MIRROR):
            classes[eclass] = Class(constant_of(TYPES[name], pattern).value, {})
        roots: list[_Root] = []
        for table in (table for table, columns in COLUMNS.items() if re.fullmatch("o?x+", columns)):
            own = None if "o" in COLUMNS[table] else table.lower()
            for _, name, *cells, eclass in snapshot.rows(table + MIRROR):
                operator, operands = (own, tuple(cells)) if own else (cells[0], tuple(cells[1:]))
                if operator not in MIRROR_IMAGES and operands[-1] in type_of:
                    if classes[eclass] is _LEAF:
                        classes[eclass] = Class(None, {})
                    classes[eclass].operators.setdefault(symbol_of_operator(operator), []).append(operands)
                    roots.append(((operator, TYPES[name], type_of[operands[-1]]), operands))
        return Graph(classes, roots, frozenset(type_of.values()))


class _Branch:
    __slots__ = ("above", "ends", "lines", "next", "wildcards")

    def __init__(self, above: _Branch | None) -> None:
        self.above = above
        self.next: dict[str | int, _Branch] = {}  # by operator or number
        self.wildcards: dict[Wildcard, _Branch] = {}
        self.lines: list[tuple[Rule, bool | Instance]] = []  # that end here: a direction of a rule, or one instance
        self.ends = 0  # the branches with lines, here and below


class Reserve:
    def __init__(self, rules: Collection[Rule], fast_math: bool, is_large: bool = False) -> None:
        self.rules, self._fast_math = rules, fast_math
        self.is_large = is_large
        self._top = _Branch(None)
        self._typed: set[Type | None] = set()  # at which the rules that have no skeleton of their own are in the tree
        self._instances: dict[Hashable, list[tuple[Instance, Rule]]] = {}
        self._starts: dict[Operation, bool] = {}
        for rule in rules:
            for is_reversed, skeleton in enumerate(rule.skeletons):
                self._insert(skeleton, rule, bool(is_reversed))

    def __bool__(self) -> bool:
        return bool(self.rules)

    def at(self, term: Op, types: frozenset[Type]) -> list[tuple[Instance, Rule]]:
        """Those that may match a term as it is written, or commuted. `types` are those near its top."""
        terms = _Terms()
        roots = [(operation_of(term), row) for row in terms[term].operators[symbol_of_operator(term.op)]]
        with _lock:
            return self._matching(terms, roots, types)

    def in_graph(self, graph: Graph) -> list[tuple[Instance, Rule]]:
        """Those that may match somewhere in an e-graph."""
        with _lock:
            found = self._matching(*graph)
        operations = {operation for operation, _ in graph.roots}
        return [(instance, rule) for instance, rule in found if operations_in(instance.lhs) <= operations]

    def has_unbounded_at(self, operation: Operation) -> bool:
        """Whether a rule with no `rounds` setting has this at the top of its left side, and wildcards of its types."""
        with _lock:
            if operation not in self._starts:
                self._starts[operation] = any(rule.settings.rounds is None for rule in self._starting_with(operation))
            return self._starts[operation]

    def _starting_with(self, operation: Operation) -> Iterator[Rule]:
        types = frozenset(operation[1:])
        self._know(types)
        pending = list(filter(None, [self._top.next.get(symbol_of_operator(operation[0]))]))
        for branch in pending:
            pending += [*branch.next.values(), *branch.wildcards.values()]
            yield from (rule for _, rule in self._ending_at(branch, operation, types))

    def _insert(self, skeleton: Skeleton, rule: Rule, which: bool | Instance) -> None:
        branch = self._top
        for symbol in skeleton:
            edges: dict[Any, _Branch] = branch.wildcards if type(symbol) is Wildcard else branch.next
            branch = edges.get(symbol) or edges.setdefault(symbol, _Branch(branch))
        above = None if branch.lines else branch
        branch.lines.append((rule, which))
        while above:
            above.ends, above = above.ends + 1, above.above

    def _know(self, types: frozenset[Type]) -> None:
        for type_ in {None, *types} - self._typed:
            for rule in (rule for rule in self.rules if not rule.skeletons and type_ in rule.types):
                for instance in (each for each in rule.instances_at(type_) if isinstance(each.lhs, Op)):
                    self._insert(skeleton_of(instance.lhs), rule, instance)
            self._typed.add(type_)

    def _ending_at(self, branch: _Branch, operation: Operation, types: frozenset[Type]) -> list[tuple[Instance, Rule]]:
        if (key := (branch, operation, types)) not in self._instances:
            self._instances[key] = [
                (instance, rule)
                for rule, which in branch.lines
                for type_ in (None, *(sorted(types, key=str) if rule.converts else dict.fromkeys(operation[1:])))
                if self._fast_math or rule.has_exact_floats or not (type_ and type_.is_float)  # known without building
                if type_ in rule.types
                for instance in rule.instances_at(type_)
                if which is instance or which is instance.is_reversed
                if isinstance(instance.lhs, Op) and operation_of(instance.lhs) == operation
                if instance.lhs is not instance.rhs and (self._fast_math or not instance.is_real)
                if not (self.is_large and only_regroups(instance))
            ]
        return self._instances[key]

    def _matching(
        self, classes: Mapping[Any, Class], roots: Iterable[_Root], types: frozenset[Type]
    ) -> list[tuple[Instance, Rule]]:
        self._know(types)
        searches: dict[Operation, _Search] = {}
        for operation, operands in roots:
            if branch := self._top.next.get(symbol_of_operator(operation[0])):
                search = searches.get(operation) or searches.setdefault(operation, _Search(classes))
                search.follow(branch, operands, ())
        return [
            each
            for operation, search in searches.items()
            for branch in search.reached
            for each in self._ending_at(branch, operation, types)
        ]


class _Search:
    """For the terms of one operation. It leaves a branch alone once all the ends below it are reached."""

    def __init__(self, classes: Mapping[Any, Class]) -> None:
        self._classes = classes
        self.reached: dict[_Branch, None] = {}
        self._counts: Counter[_Branch] = Counter()
        self._spent: set[_Branch] = set()

    def follow(self, branch: _Branch, pending: tuple[Any, ...], bound: tuple[Any, ...]) -> None:
        if branch in self._spent:
            return
        if branch.lines and branch not in self.reached:
            self._reach(branch)
        if not pending:
            return
        eclass, rest = pending[0], pending[1:]
        constant, operators = self._classes[eclass]
        for (number, is_constant), below in branch.wildcards.items():
            if number < len(bound):
                if bound[number] == eclass:
                    self.follow(below, rest, bound)
            elif constant is not None or not is_constant:
                self.follow(below, rest, (*bound, eclass))
        if edges := branch.next:
            if constant is not None and (value := symbol_of_number(constant)) is not None and value in edges:
                self.follow(edges[value], rest, bound)
            for operator, rows in operators.items():
                for operands in rows if operator in edges else ():
                    self.follow(edges[operator], operands + rest, bound)

    def _reach(self, end: _Branch) -> None:
        self.reached[end] = None
        branch: _Branch | None = end
        while branch:
            self._counts[branch] += 1
            if self._counts[branch] == branch.ends:
                self._spent.add(branch)
            branch = branch.above


class _Terms(dict[Expr, Class]):
    """Each term as a class, with the other spellings that `terms.egg` gives it."""

    def __missing__(self, term: Expr) -> Class:
        found = Class(term.value, {}) if isinstance(term, Const) else _LEAF
        if isinstance(term, Op):
            commutes = term.args[-1].type in OPERATORS[term.op].commutes_on
            rows = [term.args[::-1]] if term.op in MIRROR_IMAGES else [term.args, *[term.args[::-1]] * commutes]
            found = Class(None, {symbol_of_operator(term.op): rows})
            if term.op == "broadcast":
                found = found._replace(constant=self[term.args[0]].constant)
        elif isinstance(term, Shuffle) and len(term.vectors) == 1:
            found = Class(None, {"shuffle": [term.vectors]})
        self[term] = found
        return found
