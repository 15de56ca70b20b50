"""IR to egglog terms."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from typing import Any, NamedTuple, cast

from ...ir import build
from ...ir.nodes import NO_OP, TRUE, Const, Expr, Load, Node, Op, Shuffle, Stmt, Variable
from ...ir.traversal import children, unwind, walk, with_children
from .operations import Operation, operation_of, operations_of
from .schema import OWN_TABLE, STATEMENTS, pattern_of, table_of
from .scope import OPEN_SCOPE, Scope
from .vectors import as_slice, context_with, interleaving, word_of

_LANE_LEVEL = 0xFFF  # the lane is the innermost loop, so a sum is spelled with its broadcasts together
_ANY_INDEX = build.variable("")


class Row(NamedTuple):
    kind: str
    context: int = 0
    type: str = "none"
    operator: str = "none"
    number: int = 0
    operands: tuple[int, ...] = ()


class Terms:
    """A batch of terms for one run. A term's number is the index of its row."""

    def __init__(self) -> None:
        self.rows: list[Row] = []
        self.operations: set[Operation] = set()
        self.contexts = 0
        self.has_assumptions = False
        # Variables, and nodes with placeholders for children: what egglog knows only by number.
        self.fields: dict[Node, int] = {}
        # Terms that a user's data may flow into, as opposed to loop counters and shapes.
        self.data: list[int] = []
        self.members: list[tuple[Scope, dict[Node, int]]] = []  # each context's scope, and its terms' numbers
        self._free: dict[Node, frozenset[Variable]] = {}

    def context(self, scope: Scope = OPEN_SCOPE, about: Iterable[Expr] | None = None) -> Context:
        """A new context. With `about`, it assumes only what bears on those expressions."""
        context = Context(self, scope)
        for assumption in scope.assumptions if about is None else scope.bearing_on(about, self._free):
            self.mark("assumed", context.add(assumption), context.number)
            self.has_assumptions = True
        return context

    def mark(self, label: str, term: int, number: int = 0) -> None:
        """Add to the relation `mark`."""
        self.append(Row("mark", operator=label, number=number, operands=(term,)))

    def marked(self, label: str) -> set[int]:
        return {row.operands[0] for row in self.rows if row.kind == "mark" and row.operator == label}

    def append(self, row: Row) -> int:
        self.rows.append(row)
        return len(self.rows) - 1

    def add_stmt(self, root: Stmt, scope: Scope = OPEN_SCOPE) -> int:
        """Each statement's expressions get their own context, so no load is taken for one after a store."""

        def visit(stmt: Stmt, scope: Scope) -> Generator[Any, int, int]:
            parts = children(stmt)
            context = self.context(scope, [part for part in parts if isinstance(part, Expr)])
            if stmt is NO_OP:
                return self.append(Row("Skip", context.number))
            operands = []
            for position, part in enumerate(parts):
                if isinstance(part, Stmt):
                    operands.append((yield visit(part, scope.of_part(stmt, position))))
                elif isinstance(part, Expr):
                    operands.append(context.add(part))
            kind = type(stmt).__name__ if isinstance(stmt, STATEMENTS) else "Other"
            return self.append(self.row_with_fields(kind, context.number, stmt, operands))

        return unwind(visit(root, scope))

    def row_with_fields(self, kind: str, context: int, node: Node, operands: list[int]) -> Row:
        placeholders = [Variable(part.type, "") if isinstance(part, Expr) else NO_OP for part in children(node)]
        number = self.fields.setdefault(with_children(node, placeholders), len(self.fields))
        operands = [self.listed(operands)] if kind == "Other" else operands
        type_ = node.type.short_name if isinstance(node, Expr) else "none"
        return Row(kind, context, type_, number=number, operands=tuple(operands))

    def listed(self, operands: list[int]) -> int:
        chain = self.append(Row("Nil"))
        for operand in reversed(operands):
            chain = self.append(Row("Cons", operands=(operand, chain)))
        return chain

    def text(self) -> str:
        """The rows of the relation `row`."""
        return "".join(
            f"{row.kind}\t{index}\t{row.context}\t{row.type}\t{row.operator}\t{row.number}\t{a}\t{b}\t{c}\n"
            for index, row in enumerate(self.rows)
            for a, b, c, *_ in [(*row.operands, 0, 0, 0)]
        )


class Context:
    """Expressions that are evaluated together, under one set of assumptions. `number` is that of its scalars."""

    def __init__(self, terms: Terms, scope: Scope, *, is_strict: bool = False) -> None:
        self.terms, self.scope, self.is_strict = terms, scope, is_strict
        self.number = terms.contexts
        terms.contexts += 1
        self.numbers: dict[Node, int] = {}
        terms.members.append((scope, self.numbers))
        self._levels: dict[Node, int] = {}

    def add(self, root: Expr) -> int:
        def unseen_parts(node: Node) -> Iterable[Node]:
            return () if node in self.numbers or self._is_wall(node) else _operands(node)

        for node in walk(root, below=unseen_parts):
            if node not in self.numbers:
                assert isinstance(node, Expr)
                self._add_node(node)
        return self.numbers[root]

    def _add_node(self, node: Expr) -> None:
        terms, parts = self.terms, _operands(node)
        home = self
        if self._is_wall(node):
            home = Context(terms, self.scope, is_strict=True)
            home.add(cast(Expr, parts[0]))
        number = self.numbers[node] = terms.append(self._row(node, [home.numbers[part] for part in parts]))
        if isinstance(node, Op) and not node.type.is_vector:
            terms.operations.add(operation_of(node))
        else:
            terms.operations.update(operations_of(node))
        if self.scope.is_data(node):
            terms.data.append(number)
        if node.type.is_float and not self.is_strict:
            terms.mark("inexact", number, self.number)

        bound_at = self.scope.levels.get(node.name, 0) if isinstance(node, Variable) else 0
        level = max((home._levels[part] for part in parts), default=bound_at)
        if node.type.is_vector and not (isinstance(node, Op) and node.op != "ramp"):
            level = _LANE_LEVEL
        self._levels[node] = level
        is_arithmetic = isinstance(node, Const) or (isinstance(node, Op) and node.op in OWN_TABLE and node.op != "cast")
        if node.type.is_integer and not is_arithmetic:
            # A bound variable comes first at its level, below every leaf that depends on it.
            position = 0 if bound_at else min(len(self.numbers), 0xFFFF)
            terms.append(Row("rank", number=(min(level, _LANE_LEVEL) << 16 | position) << 32, operands=(number,)))

    def _row(self, node: Expr, operands: list[int]) -> Row:
        terms, type_, lanes = self.terms, node.type.short_name, node.type.lanes
        context = context_with(self.number, lanes)
        match node:
            case Const():
                return Row("Const", context, type_, number=pattern_of(node))
            case Variable():
                return Row("Var", context, type_, number=terms.fields.setdefault(node, len(terms.fields)))
            case Op(op="broadcast" | "ramp"):
                return Row(node.op.capitalize(), context, type_, number=lanes, operands=tuple(operands))
            case Op():
                return Row(table_of(node.op), context, type_, node.op, operands=tuple(operands))
            case Load() if _is_plain_load(node):
                buffer = terms.fields.setdefault(
                    Load(node.type.element, node.name, _ANY_INDEX, TRUE), len(terms.fields)
                )
                return Row("Load", context, type_, number=buffer, operands=tuple(operands))
            case Shuffle(_, vectors, picks):
                if found := as_slice(len(vectors), picks):
                    return Row("Slice", context, type_, number=found.number, operands=tuple(operands))
                listed, first = (terms.listed(operands),), vectors[0].type
                if all(each.type == first for each in vectors) and picks == interleaving(len(vectors), first.lanes):
                    return Row("Interleave", context, type_, operands=listed)
                return Row("Shuffle", context, type_, word_of(picks), operands=listed)
        return terms.row_with_fields("Other", context, node, operands)

    def _is_wall(self, node: Node) -> bool:
        """Whether the node's operand gets a context of its own: fast math stops at the outermost strict_float."""
        return isinstance(node, Op) and node.op == "strict_float" and not self.is_strict


def _is_plain_load(node: Load) -> bool:
    return build.constant_of(node.predicate) == 1


def _operands(node: Node) -> tuple[Node, ...]:
    return (node.index,) if isinstance(node, Load) and _is_plain_load(node) else children(node)
