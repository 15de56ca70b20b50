"""IR to egglog terms."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from typing import Any, NamedTuple

from ...ir.nodes import NO_OP, AssertStmt, Const, Expr, For, IfThenElse, Node, Op, Shuffle, Stmt, Variable
from ...ir.traversal import children, unwind, walk, with_children
from .operations import Operation, operation_of
from .schema import OWN_TABLE, pattern_of, table_of
from .scope import OPEN_SCOPE, Scope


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
        self.vectors: set[int] = set()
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
            kind = type(stmt).__name__ if isinstance(stmt, For | IfThenElse | AssertStmt) else "Other"
            return self.append(self.row_with_fields(kind, context.number, stmt, operands))

        return unwind(visit(root, scope))

    def row_with_fields(self, kind: str, context: int, node: Node, operands: list[int]) -> Row:
        placeholders = [Variable(part.type, "") if isinstance(part, Expr) else NO_OP for part in children(node)]
        number = self.fields.setdefault(with_children(node, placeholders), len(self.fields))
        if kind == "Other":
            chain = self.append(Row("Nil"))
            for operand in reversed(operands):
                chain = self.append(Row("Cons", operands=(operand, chain)))
            operands = [chain]
        type_ = node.type.short_name if isinstance(node, Expr) else "none"
        return Row(kind, context, type_, number=number, operands=tuple(operands))

    def text(self) -> str:
        """The rows of the relation `row`."""
        return "".join(
            f"{row.kind}\t{index}\t{row.context}\t{row.type}\t{row.operator}\t{row.number}\t{a}\t{b}\t{c}\n"
            for index, row in enumerate(self.rows)
            for a, b, c, *_ in [(*row.operands, 0, 0, 0)]
        )


class Context:
    """Expressions that are evaluated together, under one set of assumptions."""

    def __init__(self, terms: Terms, scope: Scope, *, is_strict: bool = False) -> None:
        self.terms, self.scope, self.is_strict = terms, scope, is_strict
        self.number = terms.contexts
        terms.contexts += 1
        self.numbers: dict[Node, int] = {}
        self._levels: dict[Node, int] = {}

    def add(self, root: Expr) -> int:
        def unseen_parts(node: Node) -> Iterable[Node]:
            return () if node in self.numbers or self._is_wall(node) else children(node)

        for node in walk(root, below=unseen_parts):
            if node not in self.numbers:
                assert isinstance(node, Expr)
                self._add_node(node)
        return self.numbers[root]

    def _add_node(self, node: Expr) -> None:
        terms, parts = self.terms, children(node)
        if self._is_wall(node):
            is_strict = self.is_strict or isinstance(node, Op)
            homes = [Context(terms, self.scope, is_strict=is_strict) for _ in parts]
        else:
            homes = [self] * len(parts)
        operands = [
            self.numbers[part] if home is self else home.add(part)  # type: ignore[arg-type]
            for home, part in zip(homes, parts, strict=True)
        ]
        type_ = node.type.short_name
        match node:
            case Const():
                row = Row("Const", self.number, type_, number=pattern_of(node))
            case Variable():
                row = Row("Var", self.number, type_, number=terms.fields.setdefault(node, len(terms.fields)))
            case Op(op="broadcast" | "ramp"):
                row = terms.row_with_fields(node.op.capitalize(), self.number, node, operands)
            case Op():
                row = Row(table_of(node.op), self.number, type_, node.op, operands=tuple(operands))
            case _:
                row = terms.row_with_fields("Other", self.number, node, operands)
        number = self.numbers[node] = terms.append(row)
        if isinstance(node, Op):
            terms.operations.add(operation_of(node))
        if self.scope.is_data(node):
            terms.data.append(number)
        if node.type.is_vector:
            terms.vectors.add(number)
        if node.type.is_float and not self.is_strict:
            terms.mark("inexact", number, self.number)

        bound_at = self.scope.levels.get(node.name, 0) if isinstance(node, Variable) else 0
        level = max((home._levels[part] for home, part in zip(homes, parts, strict=True)), default=bound_at)
        self._levels[node] = level
        is_arithmetic = isinstance(node, Const) or (isinstance(node, Op) and node.op in OWN_TABLE and node.op != "cast")
        if node.type.is_integer and not is_arithmetic:
            # A bound variable comes first at its level, below every leaf that depends on it.
            position = 0 if bound_at else min(len(self.numbers), 0xFFFF)
            terms.append(Row("rank", number=(min(level, 0xFFF) << 16 | position) << 32, operands=(number,)))

    def _is_wall(self, node: Node) -> bool:
        """Whether the node's operands get contexts of their own.

        Lanes change at a shuffle. Fast math stops at the outermost strict_float, so those inside it are no walls.
        """
        return isinstance(node, Shuffle) or (isinstance(node, Op) and node.op == "strict_float" and not self.is_strict)
