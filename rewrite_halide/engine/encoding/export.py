"""A saturated database as a plain graph, holding only the nodes that are safe to extract."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from math import inf
from typing import Any, Protocol

from ...extract import Choice, CostModel, ENode, Graph
from .schema import COLUMNS, OWN_TABLE
from .terms import Row, Terms
from .vectors import lanes_in

_OPERATOR_OF = {table: name for name, table in OWN_TABLE.items()}
_INDEX_TYPES = ("i32", "i64")

# The device wraps these, so an overflow in an operand of one cancels out if the result fits.
_RING = ("add", "sub", "mul", "broadcast")

# A vector operator costs so many scalar ones: more than two, so that it gives way to one on a ramp's base and stride.
_VECTOR = 2.5
_STRIDED, _GATHERED_LANE = 2, 2  # in dense loads

# Among equal costs: fewer nodes, constants on the right, the input's own spelling, then its order of operands.
_NODE, _CONSTANT_FIRST, _NEW, _SWAPPED = 1e-4, 1e-5, 1e-6, 1e-7

EXPORTED_TABLES = (*COLUMNS, "Input", "Cons", "Skip", "fits")


class Tables(Protocol):
    """A snapshot, or a copy of its `EXPORTED_TABLES`."""

    def rows(self, table: str) -> Iterable[tuple[Any, ...]]: ...


class Exported:
    """The classes of a run. Each node's `data` is its table, its type, and its number if it has one.

    `given` is the last resort of every extractor. It has one of the input's own nodes for each class of the input, so
    it is acyclic and overflows no more than the input. Its nodes are in `graph` and in `without_overflow`, wherever
    the run stopped.
    """

    def __init__(self, snapshot: Tables, terms: Terms, costs: CostModel) -> None:
        self.snapshot, self.terms = snapshot, terms
        self.class_of: dict[int, int] = dict(snapshot.rows("Input"))
        self.graph: Graph = defaultdict(list)
        self.given: Choice = {}
        self.weights: dict[ENode, float] = {}  # how many times its operator's cost each node of a vector costs
        constants = {row[-1]: row[2] for row in snapshot.rows("Const")}
        load_factors = {
            eclass: 1 if constants[stride] == 1 else _STRIDED
            for *_, stride, eclass in snapshot.rows("Ramp")
            if stride in constants
        }
        given = self._given_nodes()
        position = {eclass: number for number, eclass in sorted(self.class_of.items(), reverse=True)}
        for eclass, lanes, key in self._keys():
            table, type_, op, number, operands = key
            is_first = given.get((eclass, key))
            weight = 1.0
            if lanes > 1:
                weight = _VECTOR * (eclass not in constants or table != "Broadcast")
                weight *= load_factors.get(operands[0], _GATHERED_LANE * lanes) if table == "Load" else 1
            cost = weight * costs.cost(op, bool(operands) and operands[-1] in constants) + _NODE
            cost += _CONSTANT_FIRST * (len(operands) == 2 and operands[0] in constants) + _NEW * (is_first is None)
            if len(operands) == 2 and is_first is None:
                cost += _SWAPPED * (position.get(operands[0], 0) > position.get(operands[1], inf))
            node = ENode(eclass, op, operands, cost, (table, type_, number))
            self.graph[eclass].append(node)
            if lanes > 1:
                self.weights[node] = weight
            if is_first:
                self.given[eclass] = node

    def without_overflow(self, *, variables_are_exact: bool, types: Collection[str] = _INDEX_TYPES) -> Graph:
        """Drop each node that could see an overflow, in one of `types`, that the input doesn't have.

        Sums and products of coordinates and shapes may wrap on the way to a result that fits.
        With `variables_are_exact`, anything goes that reads no memory.
        """
        # A run that met a limit may not have come to `overflow.egg`. The input fits by its contract.
        fitting = {row[0] for row in self.snapshot.rows("fits")} | self.given.keys()
        risky = {eclass for eclass, nodes in self.graph.items() if eclass not in fitting and nodes[0].data[1] in types}
        sources = [n for n in self.terms.data if not variables_are_exact or self.terms.rows[n].kind != "Var"]
        loads = [row[-1] for row in self.snapshot.rows("Load")]  # a rule may have built some
        never = risky & self._dependents([*(self.class_of[number] for number in sources), *loads])

        def is_safe(node: ENode) -> bool:
            forbidden = never if variables_are_exact or node.op in _RING else risky
            return forbidden.isdisjoint(node.children)

        return {eclass: list(filter(is_safe, nodes)) for eclass, nodes in self.graph.items()}

    def _dependents(self, sources: Iterable[int]) -> set[int]:
        users: dict[int, list[int]] = defaultdict(list)
        for eclass, nodes in self.graph.items():
            for node in nodes:
                for child in node.children:
                    users[child].append(eclass)
        reached = set(sources)
        pending = list(reached)
        while pending:
            fresh = set(users[pending.pop()]) - reached
            reached |= fresh
            pending += fresh
        return reached

    def _keys(self) -> Iterable[tuple[int, int, tuple[Any, ...]]]:
        """Each node's class, lanes and key. A scalar leaf among vectors is left to the broadcast in its class."""
        cells = {row[-1]: row[:-1] for row in self.snapshot.rows("Cons")}
        fields: list[Any] = list(self.terms.fields)
        for _, eclass in self.snapshot.rows("Skip"):
            yield eclass, 1, ("Skip", "none", "const", 0, ())
        for table, columns in COLUMNS.items():
            op, number = _OPERATOR_OF.get(table, table.lower()), 0
            for context, type_, *operands, eclass in self.snapshot.rows(table):
                if columns[0] == "n" or table == "Shuffle":
                    number = operands.pop(0)
                elif columns[0] == "o":
                    op = operands.pop(0)
                if columns[-1] == "l":
                    chain = operands.pop()
                    while chain in cells:
                        head, chain = cells[chain]
                        operands.append(head)
                lanes = lanes_in(context)
                if lanes == 1 or not (table == "Const" or (table == "Var" and not fields[number].type.is_vector)):
                    yield eclass, lanes, (table, type_, op, number, tuple(operands))

    def _given_nodes(self) -> dict[tuple[int, tuple[Any, ...]], bool]:
        """The input's nodes, as `_keys` gives them, and whether each is the first of its class.

        The operands of a first node came before it, so following first nodes never leads round a cycle.
        """
        rows, seen = self.terms.rows, set()
        given: dict[tuple[int, tuple[Any, ...]], bool] = {}
        for number, eclass in sorted(self.class_of.items()):
            field: int | str
            kind, _, type_, operator, field, operands = rows[number]
            if COLUMNS.get(kind, "").endswith("l"):
                operands = tuple(_listed(rows, operands[0]))
            if kind == "Shuffle":
                operator, field = "none", operator
            op = {"Skip": "const"}.get(kind, kind.lower()) if operator == "none" else operator
            key = (eclass, (kind, type_, op, field, tuple([self.class_of[operand] for operand in operands])))
            given[key] = given.get(key) or eclass not in seen
            seen.add(eclass)
        return given


def _listed(rows: list[Row], chain: int) -> Iterable[int]:
    while rows[chain].operands:
        head, chain = rows[chain].operands
        yield head
