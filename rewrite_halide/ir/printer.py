"""Writes the text form of expressions and statements."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from .build import const, constant_of
from .nodes import (
    NO_OP,
    REDUCTIONS,
    TRUE,
    Allocate,
    AssertStmt,
    Atomic,
    Block,
    Call,
    CallKind,
    Const,
    Evaluate,
    Expr,
    For,
    ForKind,
    Free,
    IfThenElse,
    Let,
    LetStmt,
    Load,
    MemoryType,
    Node,
    Op,
    Partition,
    Prefetch,
    ProducerConsumer,
    Provide,
    Realize,
    Reduce,
    Selected,
    Shuffle,
    Stmt,
    Store,
    StringImm,
    Variable,
)
from .text.terms import BARE_INTRINSICS, BINARY, BITWISE, NAMED_CONSTANTS, UNARY_PRECEDENCE, builtin_call
from .text.tokens import NAME, is_name, type_named
from .traversal import children, inline_lets, walk
from .types import BOOL, F32, HANDLE, I32, Type

__all__ = ["to_infix", "to_text"]

# Text to write, or a node to expand. The number beside an expression is the least precedence
# that it may have without parentheses, and that beside a statement is its depth.
_Piece = str | tuple[Node, int]

_KEYWORDS = {
    *("let", "if", "else", "assert", "produce", "consume", "allocate", "free", "realize", "prefetch"),
    *("atomic", "predicate", "block", "reinterpret", *ForKind, *NAMED_CONSTANTS),
}
_SYMBOLS = {name: (symbol, precedence) for symbol, (precedence, name) in BINARY.items()}
_REDUCTION_WORDS = {operator: word for word, operator in REDUCTIONS.items()}
_COMPARISON = range(BINARY["=="][0], BINARY["<"][0] + 1)
_BARE, _ENCLOSED = 0, UNARY_PRECEDENCE
_DEEPEST_INDENT = 100


def to_text(node: Node) -> str:
    """Halide's text form, which `parse_expr` or `parse_stmt` reads back as the same node."""
    return _Printer(node, for_people=False).write((node, 0 if isinstance(node, Stmt) else _ENCLOSED))


def to_infix(expr: Expr) -> str:
    """An expression as one would type it: no lets, few parentheses, and no type on a bool variable."""
    expr = inline_lets(expr)
    return _Printer(expr, for_people=True).write((expr, _BARE))


def _name(name: str, *, called: bool = False) -> str:
    plain = re.fullmatch(NAME, name) and is_name(name) and name not in _KEYWORDS and not type_named(name)
    if plain and not (called and builtin_call(name)):
        return name
    return "`" + json.dumps(name, ensure_ascii=not name.isprintable())[1:-1].replace("`", r"\u0060") + "`"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable())


def _digits(constant: Const) -> str:
    if constant.type != F32:
        return repr(constant.value if constant.type.is_float else int(constant.value))
    shortest = str(np.float32(constant.value))
    # The parser rounds to float64 first, which in rare cases takes the shortest digits to the next float32.
    return (shortest if const(F32, float(shortest)) is constant else repr(constant.value)) + "f"


def _listed(exprs: Iterable[Expr], separator: str = ", ", precedence: int = _BARE) -> list[_Piece]:
    pieces: list[_Piece] = []
    for expr in exprs:
        pieces += [separator, (expr, precedence)]
    return pieces[1:]


def _worth_labelling(nodes: Sequence[Node]) -> set[Node]:
    """The large shared nodes, if writing each use in full would take far more text than there are nodes."""
    limit = 10_000 + 20 * len(nodes)
    sizes: dict[Node, int] = {}
    uses: Counter[Node] = Counter()
    for node in nodes:
        below = children(node)
        sizes[node] = min(limit, 1 + sum(sizes[child] for child in below))
        uses.update(below)
    return {node for node in nodes if uses[node] > 1 and sizes[node] > 8} if sizes[nodes[-1]] == limit else set()


def _named_types(node: Node) -> Iterable[tuple[str, Type]]:
    match node:
        case Let() | LetStmt():
            yield node.name, node.value.type
        case Variable() | Load() | Call() | Allocate():
            yield node.name, node.type
        case Realize():
            yield node.name, node.types[0]


class _Printer:
    def __init__(self, root: Node, *, for_people: bool) -> None:
        nodes = list(walk(root))
        self.for_people, self.in_statement = for_people, isinstance(root, Stmt)
        self.to_label = _worth_labelling(nodes)
        self.labels: dict[Node, str] = {}
        # A bare name is int32, unless the text gives that name another type somewhere.
        self.types_of: dict[str, set[Type]] = {}
        for node in nodes:
            for name, type_ in _named_types(node):
                self.types_of.setdefault(name, set()).add(type_)

    def write(self, start: _Piece) -> str:
        written: list[str] = []
        pending = [start]
        while pending:
            piece = pending.pop()
            if isinstance(piece, str):
                written.append(piece)
            else:
                pending += reversed(self._expand(*piece))
        return "".join(written)

    def _expand(self, node: Node, level: int) -> list[_Piece]:
        is_new = node not in self.labels
        label = self.labels.setdefault(node, f"@{len(self.labels) + 1}") if node in self.to_label else None
        if isinstance(node, Expr):
            if label is None:
                return self._expr(node, level)
            return [f"{label}=(", *self._expr(node, _BARE), ")"] if is_new else [label]
        indent = " " * min(level, _DEEPEST_INDENT)
        if label is None:
            return self._stmt(node, level)
        return (
            [f"{indent}{label}={{\n", *self._stmt(node, level + 1), indent, "}\n"] if is_new else [f"{indent}{label}\n"]
        )

    def _only(self, name: str, type_: Type) -> bool:
        return self.types_of.get(name, {type_}) == {type_}

    def _stated(self, type_: Type, name: str) -> str:
        return "" if type_ == I32 and self._only(name, I32) else f"({type_})"

    def _exact(self, expr: Expr) -> _Piece:
        """An operand in a place where a bare number would be read as something else."""
        return f"({expr.type}){_digits(expr)}" if isinstance(expr, Const) else (expr, _BARE)

    def _expr(self, expr: Expr, least: int) -> list[_Piece]:
        match expr:
            case Op():
                return self._operator(expr, least)
            case Const():
                if expr.type.is_bool and self.for_people:
                    return ["true" if expr.value else "false"]
                return [_digits(expr) if expr.type == I32 or expr.type.is_float else self._exact(expr)]
            case Variable():
                if self.for_people and self._only(expr.name, BOOL):
                    return [_name(expr.name)]
                return [self._stated(expr.type, expr.name), _name(expr.name)]
            case StringImm():
                return [_quoted(expr.value)]
            case Load():
                load: list[_Piece] = [
                    self._stated(expr.type, expr.name),
                    _name(expr.name),
                    "[",
                    (expr.index, _BARE),
                    "]",
                ]
                return load if constant_of(expr.predicate) else ["(", *load, " if ", (expr.predicate, _ENCLOSED), ")"]
            case Call():
                element = f"[{expr.value_index}]" if expr.value_index else ""
                return [self._callee(expr), "(", *_listed(expr.args), ")", element]
            case Let():
                return [f"(let {_name(expr.name)} = ", (expr.value, _ENCLOSED), " in ", (expr.body, _ENCLOSED), ")"]
            case Reduce():
                return [
                    f"{_REDUCTION_WORDS[expr.op]}({_name(expr.name)}, ",
                    *_listed((expr.min, expr.extent, expr.body)),
                    ")",
                ]
            case Selected(instruction=instruction):
                if self.for_people:
                    return [instruction.name, "(", *_listed(expr.args), ")"]
                names = ", ".join(_name(parameter.name) for parameter in instruction.parameters)
                texts = map(_quoted, (names, to_text(instruction.meaning), instruction.opencl))
                operands = (piece for arg in expr.args for piece in (", ", self._exact(arg)))
                return [f"({expr.type})operator::{_name(instruction.name)}(", ", ".join(texts), *operands, ")"]
            case Shuffle():
                lanes = "".join(f", {index}" for index in expr.indices)
                *others, last = expr.vectors
                return ["shuffle(", *_listed(others), ", " * bool(others), self._exact(last), lanes, ")"]
        raise TypeError(f"cannot print a {type(expr).__name__}")

    def _callee(self, call: Call) -> str:
        if call.kind is CallKind.FUNC:
            stated = self._stated(call.type, call.name) if self.in_statement else f"({call.type})"
            return stated + _name(call.name, called=True)
        if call.kind is CallKind.INTRINSIC:
            is_fold = call.name == "fold" and [arg.type for arg in call.args] == [call.type]
            if is_fold or (call.name in BARE_INTRINSICS and call.type == HANDLE):
                return call.name
        return f"({call.type}){call.kind}::{_name(call.name)}"

    def _operator(self, expr: Op, least: int) -> list[_Piece]:
        args = expr.args
        symbol, precedence = _SYMBOLS.get(expr.op, ("", 0))
        if symbol in BITWISE and (expr.type.is_bool or not self.for_people):
            symbol = ""
        if symbol:
            left = precedence
            if symbol in BITWISE or not self.for_people:
                left = _ENCLOSED
            elif precedence in _COMPARISON:
                left = BINARY["+"][0]
            pieces: list[_Piece] = [
                (args[0], left),
                symbol if symbol in "*/" else f" {symbol} ",
                (args[1], max(left, precedence + 1)),
            ]
            return pieces if precedence >= least else ["(", *pieces, ")"]
        match expr.op:
            case "not":
                return ["!", (args[0], _ENCLOSED)]
            case "cast":
                return [f"{expr.type}(", self._exact(args[0]), ")"]
            case "reinterpret":
                return [f"reinterpret<{expr.type}>(", (args[0], _BARE), ")"]
            case "broadcast":
                return [f"x{expr.type.lanes}(", (args[0], _BARE), ")"]
            case "ramp":
                return ["ramp(", *_listed(args), f", {expr.type.lanes})"]
        return [f"{expr.op}(", *_listed(args), ")"]

    def _stmt(self, stmt: Node, depth: int) -> list[_Piece]:
        indent = " " * min(depth, _DEEPEST_INDENT)

        def braced(body: Stmt) -> list[_Piece]:
            return [" {\n", (body, depth + 1), indent, "}\n"]

        match stmt:
            case Block():
                if len(stmt.stmts) == 1:
                    return [indent, "block {\n", *self._sequence(stmt, depth + 1), indent, "}\n"]
                return self._sequence(stmt, depth)
            case LetStmt():
                return [f"{indent}let {_name(stmt.name)} = ", (stmt.value, _BARE), "\n", (stmt.body, depth)]
            case AssertStmt():
                return [indent, "assert(", *_listed((stmt.condition, stmt.message)), ")\n"]
            case ProducerConsumer():
                return [
                    indent,
                    "produce " if stmt.is_producer else "consume ",
                    _name(stmt.name),
                    *braced(stmt.body),
                ]
            case For():
                partition = "" if stmt.partition is Partition.Auto else f" partition {stmt.partition.name}"
                bounds = _listed((stmt.min, stmt.extent))
                return [f"{indent}{stmt.kind} ({_name(stmt.name)}, ", *bounds, ")", partition, *braced(stmt.body)]
            case Store() | Provide():
                if constant_of(stmt.predicate):
                    return [indent, *self._assignment(stmt), "\n"]
                return [
                    indent,
                    "predicate (",
                    (stmt.predicate, _BARE),
                    f")\n {indent}",
                    *self._assignment(stmt),
                    "\n",
                ]
            case Allocate():
                extents = [" * " * bool(stmt.extents), *_listed(stmt.extents, " * ", _ENCLOSED)]
                new = [" custom_new { ", *_listed([stmt.new_expr]), " }"] if stmt.new_expr else []
                head = f"{indent}allocate {_name(stmt.name)}[{stmt.type}"
                return [head, *extents, "]", *_placement(stmt), *new, "\n", (stmt.body, depth)]
            case Free():
                return [f"{indent}free {_name(stmt.name)}\n"]
            case Realize():
                return [indent, "realize ", *_region(stmt), *_placement(stmt), *braced(stmt.body)]
            case Prefetch():
                return [indent, "prefetch ", *_region(stmt), "\n"]
            case IfThenElse():
                return self._branches(stmt, depth, indent)
            case Evaluate():
                return [indent, (stmt.value, _BARE), "\n"]
            case Atomic():
                return [f"{indent}atomic ({_name(stmt.name)})", *braced(stmt.body)]
        raise TypeError(f"cannot print a {type(stmt).__name__}")

    def _sequence(self, block: Block, depth: int) -> list[_Piece]:
        indent = " " * min(depth, _DEEPEST_INDENT)
        pieces: list[_Piece] = []
        for index, stmt in enumerate(block.stmts, 1):
            # Braces keep a let from reaching over the statements after it, and a block from merging with this one.
            if isinstance(stmt, Block) or (isinstance(stmt, LetStmt | Allocate) and index < len(block.stmts)):
                pieces += [indent, "{\n", (stmt, depth + 1), indent, "}\n"]
            else:
                pieces.append((stmt, depth))
        return pieces

    def _assignment(self, stmt: Store | Provide) -> list[_Piece]:
        if isinstance(stmt, Store):
            value = (stmt.value, _BARE) if self._only(stmt.name, stmt.value.type) else self._exact(stmt.value)
            return [_name(stmt.name), "[", (stmt.index, _BARE), "] = ", value]
        values = _listed(stmt.values) if len(stmt.values) == 1 else ["{", *_listed(stmt.values), "}"]
        return [_name(stmt.name, called=True), "(", *_listed(stmt.args), ") = ", *values]

    def _branches(self, stmt: IfThenElse, depth: int, indent: str) -> list[_Piece]:
        pieces: list[_Piece] = [indent]
        while True:
            pieces += ["if (", (stmt.condition, _BARE), ") {\n", (stmt.then_case, depth + 1), indent, "}"]
            rest = stmt.else_case
            if not isinstance(rest, IfThenElse) or rest in self.to_label:
                return [*pieces, "\n"] if rest is NO_OP else [*pieces, " else {\n", (rest, depth + 1), indent, "}\n"]
            pieces.append(" else ")
            stmt = rest


def _placement(stmt: Allocate | Realize) -> list[_Piece]:
    memory = "" if stmt.memory is MemoryType.Auto else f" in {stmt.memory.name}"
    return [memory] if stmt.condition is TRUE else [memory, " if ", (stmt.condition, _ENCLOSED)]


def _region(stmt: Realize | Prefetch) -> list[_Piece]:
    types = "" if stmt.types == (I32,) else f"<{', '.join(map(str, stmt.types))}>"
    pieces: list[_Piece] = [_name(stmt.name), types, "("]
    for index, interval in enumerate(zip(stmt.mins, stmt.extents, strict=True)):
        pieces += [", [" if index else "[", *_listed(interval), "]"]
    return [*pieces, ")"]
