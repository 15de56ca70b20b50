"""Smaller versions of a pipeline's script. It is cut as Python syntax, so any script will do."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any


def smaller_scripts(source: str) -> Iterator[str]:
    return _cut(source, _earlier_outputs, _fewer_statements, _smaller_expressions, _smaller_numbers)


def smaller_formulas(source: str) -> Iterator[str]:
    first = _earlier_outputs, _fewer_entries, _fewer_statements
    return _cut(source, *first, _smaller_expressions, _smaller_numbers, _shorter_domains)


def _cut(source: str, *kinds: Callable[[ast.AST], Iterator[None]]) -> Iterator[str]:
    tree = ast.parse(source)
    for cuts in kinds:
        for _ in cuts(tree):  # each changes the tree for as long as it is suspended
            yield without_unused(ast.unparse(tree))


@contextmanager
def _changed(node: ast.AST, field: str, value: Any) -> Iterator[None]:
    old = getattr(node, field)
    setattr(node, field, value)
    yield
    setattr(node, field, old)


def _funcs(tree: ast.AST) -> list[str]:
    """All that is read at coordinates."""
    names = [node.value for node in ast.walk(tree) if isinstance(node, ast.Subscript)]
    return list(dict.fromkeys(name.id for name in names if isinstance(name, ast.Name)))


def _earlier_outputs(tree: ast.AST) -> Iterator[None]:
    for result in (node for node in ast.walk(tree) if isinstance(node, ast.Return)):
        for name in _funcs(tree) if isinstance(result.value, ast.Tuple) else ():
            output, *rest = result.value.elts  # type: ignore[union-attr]
            if name < ast.unparse(output):
                with _changed(result, "value", ast.Tuple([ast.Name(name), *rest])):
                    yield


def _fewer_entries(tree: ast.AST) -> Iterator[None]:
    """Of the lists that are returned: outputs, runs, and inputs to cut."""
    for result in (node for node in ast.walk(tree) if isinstance(node, ast.Return)):
        for entries in [node for node in ast.walk(result) if isinstance(node, ast.List)]:
            for index in [i for i, entry in enumerate(entries.elts) if not isinstance(entry, ast.Tuple)]:
                with _changed(entries, "elts", entries.elts[:index] + entries.elts[index + 1 :]):
                    yield


def _fewer_statements(tree: ast.AST) -> Iterator[None]:
    for block in [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.If)]:
        body = block.body
        for size in (len(body), 4, 1) if isinstance(block, ast.If) else (1,):
            for start in reversed(range(0, len(body), size)):
                rest = body[:start] + body[start + size :]
                if rest and not _is_needed(body[start]):
                    with _changed(block, "body", rest):
                        yield


def _is_needed(statement: ast.stmt) -> bool:
    """A name's declaration goes with its last use."""
    is_declaration = isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name)
    return is_declaration or isinstance(statement, ast.Return)


def _parts(node: ast.expr) -> Sequence[ast.expr]:
    """What could stand in its place."""
    match node:
        case ast.BinOp():
            return node.left, node.right
        case ast.UnaryOp():
            return (node.operand,)
        case ast.Call(func=ast.Attribute(attr=name)) if name.islower() and name != "array":
            return [arg for arg in node.args if not isinstance(arg, ast.Constant)]
        case ast.Tuple():
            return node.elts
    return ()


def _smaller_expressions(tree: ast.AST) -> Iterator[None]:
    definitions = [node for node in ast.walk(tree) if isinstance(node, ast.Assign | ast.AugAssign)]
    for parent in [node for definition in definitions for node in ast.walk(definition)]:
        for field, value in ast.iter_fields(parent):
            if isinstance(value, ast.expr) and field != "slice":
                for part in _parts(value):
                    with _changed(parent, field, part):
                        yield
            for index, item in enumerate(value if isinstance(value, list) else ()):
                for part in _parts(item) if not isinstance(parent, ast.List) else ():
                    with _changed(parent, field, [*value[:index], part, *value[index + 1 :]]):
                        yield


def _smaller_numbers(tree: ast.AST) -> Iterator[None]:
    """Those of the region."""
    return _halved([node for node in ast.walk(tree) if isinstance(node, ast.Return)])


def _shorter_domains(tree: ast.AST) -> Iterator[None]:
    return _halved([node for node in ast.walk(tree) if isinstance(node, ast.Call) and "RDom" in ast.unparse(node.func)])


def _halved(parts: Sequence[ast.AST]) -> Iterator[None]:
    for part in parts:
        for node in ast.walk(part):
            if isinstance(node, ast.Constant) and isinstance(node.value, int) and node.value > 1:
                for smaller in sorted({1, node.value // 2, node.value - 1}):
                    with _changed(node, "value", smaller):
                        yield


def _subject(statement: ast.stmt) -> str | None:
    """The name that a statement defines, updates or calls a method of."""
    node: ast.AST = statement
    while not isinstance(node, ast.Name):
        match node:
            case ast.Assign(targets=[part]) | ast.AugAssign(target=part) | ast.Call(func=part):
                node = part
            case ast.Expr(value=part) | ast.Attribute(value=part) | ast.Subscript(value=part):
                node = part
            case _:
                return None
    return node.id


def without_unused(source: str) -> str:
    tree = ast.parse(source)
    blocks = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.If)]
    simple = [statement for block in blocks for statement in block.body if not isinstance(statement, ast.If)]
    used: set[str | None] = {None}
    while new := {n.id for s in simple if _subject(s) in used for n in ast.walk(s) if isinstance(n, ast.Name)} - used:
        used |= new
    for block in blocks[::-1]:
        block.body = [each for each in block.body if _subject(each) in used and getattr(each, "body", True)]
    return ast.unparse(tree)
