"""The classes of equal terms, which egglog keeps and searches.

An e-node is known by a term that it stands for. So a law that substitutes into a body does so in one term of the
body's class, and no substitution is ever a node.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, cast

from ...ir import build
from ...ir.nodes import TRUE, Expr, Node, Op, Reduce
from ...ir.operators import OPERATORS
from ...ir.traversal import walk
from ..egglog import Database, Tuner
from .scope import Scope

_WIDTH = 4  # the operands of a reduction: its variable, min, extent and body
_SCHEMA = (
    "(sort T)",
    "(constructor Term (i64) T)",
    "(constructor Node (i64 T T T T) T)",
    "(relation New (i64 i64 i64 i64 i64 i64))",
    "(relation Same (i64 i64))",
    "(ruleset enter)",
    "(ruleset search)",
    "(rule ((New n h a b c d)) ((union (Term n) (Node h (Term a) (Term b) (Term c) (Term d)))) :ruleset enter)",
    "(rule ((Same a b)) ((union (Term a) (Term b))) :ruleset enter)",
)


def head_of(term: Op | Reduce) -> Hashable:
    return type(term), term.op, term.type, operands(term)[-1].type


def operands(term: Op | Reduce) -> tuple[Expr, ...]:
    return term.args if isinstance(term, Op) else (build.variable(term.name), term.min, term.extent, term.body)


def _orders(term: Op | Reduce, parts: tuple[Expr, ...]) -> Iterator[tuple[Expr, ...]]:
    yield parts
    if type(term) is Op and parts[-1].type in OPERATORS[term.op].commutes_on:
        yield parts[::-1]


class Atom(NamedTuple):
    """A node of a pattern. Its class and those of its operands are columns of a match."""

    column: int
    head: Hashable
    operands: tuple[int, ...]


class Graph:
    """It holds the operators in and above reductions. What has none, and uses no variable of one, is a leaf."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.numbers: dict[Expr, int] = {TRUE: 0}  # of the terms, in the order of their coming
        self.heads: dict[Hashable, int] = {}
        self._new: list[Sequence[int]] = []
        self._same: list[Sequence[int]] = []
        self._queries = 0
        self._classes: dict[Expr, Expr] = {}  # the term that stands for the class of each
        self._members: dict[Expr, list[Expr]] = {}
        self._nodes: dict[Hashable, Expr] = {}  # the first term of each head and classes of operands
        self._by_id: dict[int, Expr] = {}

    @cached_property
    def _database(self) -> Database:
        database = Database(Tuner())
        database.run_as_written(*_SCHEMA)
        return database

    def parts(self, node: Node) -> tuple[Expr, ...]:
        """A term's operands, unless it is a leaf."""
        if type(node) is not Op and type(node) is not Reduce:
            return ()
        is_inside = self.scope.binders(node) or any(each in self.scope.ranges for each in self.scope.counters(node))
        return operands(node) if is_inside else ()

    def add(self, term: Expr) -> list[Expr]:
        """Gives the terms that are new."""
        numbers, new = self.numbers, []
        for node in cast("Iterator[Expr]", walk(term, below=lambda node: () if node in numbers else self.parts(node))):
            if node not in numbers:
                number = numbers[node] = len(numbers)
                new.append(node)
                if parts := self.parts(node):
                    assert isinstance(node, Op | Reduce)
                    head, padding = self.heads.setdefault(head_of(node), len(self.heads)), [0] * (_WIDTH - len(parts))
                    self._new += [(number, head, *map(numbers.__getitem__, o), *padding) for o in _orders(node, parts)]
                else:
                    self._same.append((number, number))
        return new

    def unite(self, first: Expr, second: Expr) -> bool:
        """Whether they were apart at the last search."""
        if self.find(first) is self.find(second):
            return False
        self._same.append((self.numbers[first], self.numbers[second]))
        return True

    def watch(self, atoms: Sequence[Atom], width: int) -> int:
        """Have each search look for a pattern. Gives its number."""
        self._queries += 1
        facts = []
        for atom in atoms:
            unused = [f"u{atom.column}_{n}" for n in range(len(atom.operands), _WIDTH)]
            cells = " ".join([*(f"v{column}" for column in atom.operands), *unused])
            facts.append(f"(= v{atom.column} (Node {self.heads[atom.head]} {cells}))")
        name, columns = f"Match{self._queries}", " ".join(f"v{column}" for column in range(width))
        self._database.run_as_written(
            f"(relation {name} ({'T ' * width}))", f"(rule ({' '.join(facts)}) (({name} {columns})) :ruleset search)"
        )
        return self._queries

    def search(self, queries: Iterable[int] = ()) -> list[list[tuple[Expr, ...]]]:
        """Take in what was added and united. Gives the matches of some patterns, in an order that never varies."""
        database = self._database
        for relation, rows in (("New", self._new), ("Same", self._same)):
            if rows:
                database.insert(relation, "".join("\t".join(map(str, row)) + "\n" for row in rows))
                rows.clear()
        database.run_as_written("(run enter 1)", "(run search 1)")
        snapshot, terms = database.snapshot(), list(self.numbers)
        classes: dict[int, list[Expr]] = defaultdict(list)
        for number, class_id in sorted(snapshot.rows("Term")):
            classes[class_id].append(terms[number])
        self._by_id = {class_id: min(members, key=self._rank) for class_id, members in classes.items()}
        self._classes = {term: self._by_id[class_id] for class_id, members in classes.items() for term in members}
        self._members, self._nodes = defaultdict(list), {}
        for term in self._classes:
            if parts := tuple(map(self.find, self.parts(term))):
                assert isinstance(term, Op | Reduce)
                keys = [(head_of(term), order) for order in _orders(term, parts)]
                if keys[0] in self._nodes:
                    continue
                self._nodes |= dict.fromkeys(keys, term)
            self._members[self._classes[term]].append(term)
        found = ([tuple(map(self._by_id.__getitem__, row[:-1])) for row in snapshot.rows(f"Match{n}")] for n in queries)
        return [sorted(rows, key=lambda row: [self.numbers[term] for term in row]) for rows in found]

    def _rank(self, term: Expr) -> tuple[int, bool]:
        return len(self.scope.counters(term)), type(term) in (Op, Reduce)

    def find(self, term: Expr) -> Expr:
        """The term that stands for a class: the first of those with the fewest counters."""
        return self._classes.get(term, term)

    def members(self, term: Expr) -> Sequence[Expr]:
        """A term for each node of a class."""
        return self._members.get(self.find(term)) or (term,)

    def node(self, atom: Atom, match: Sequence[Expr]) -> Expr:
        return self._nodes[atom.head, tuple(match[column] for column in atom.operands)]
