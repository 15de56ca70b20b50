"""Nodes, and the tuples and dataclasses that hold them, as JSON. Reading it runs no code of the writer's choice."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any

from . import nodes
from .nodes import Instruction, Node
from .traversal import children, walk
from .types import Kind, Type

_SHARED = "#"
_IR_CLASSES: list[type] = [Kind, Type, Instruction]
_IR_CLASSES += [each for each in vars(nodes).values() if isinstance(each, type) and issubclass(each, Node | Enum)]


def to_json(record: object) -> str:
    """The same text in every process. Each node is written once, in a table, so a term may be of any depth."""
    numbers: dict[Node | Type, int] = {}
    table: list[Any] = []

    def unseen_children(node: Node) -> list[Node]:
        return [child for child in children(node) if child not in numbers]

    def add(value: Node | Type, parts: Iterable[Any]) -> None:
        table.append([type(value).__name__, *map(plain, parts)])
        numbers[value] = len(numbers)

    def plain(value: Any) -> Any:
        if isinstance(value, Node | Type):
            if isinstance(value, Type) and value not in numbers:
                add(value, (value.kind, value.bits, value.lanes))
            for node in () if value in numbers else walk(value, below=unseen_children):  # type: ignore[arg-type]
                if node not in numbers:  # an instruction's meaning may have brought it
                    add(node, node.fields())
            return [_SHARED, numbers[value]]
        if isinstance(value, tuple):
            parts: Iterable[Any] = value
        elif isinstance(value, frozenset):
            parts = sorted(value)
        elif isinstance(value, Enum):
            parts = [value.value]
        elif is_dataclass(value):
            parts = (getattr(value, field.name) for field in fields(value))
        else:
            return value
        return [type(value).__name__, *map(plain, parts)]

    root = plain(record)
    return json.dumps([table, root], separators=(",", ":"))


def from_json(text: str | bytes, classes: Iterable[type] = ()) -> Any:
    """The record that `to_json` wrote. Besides the IR's own, it may hold instances of these `classes` only."""
    rows, root = json.loads(text)
    table: list[Any] = []
    makers: dict[str, Callable[..., Any]] = {each.__name__: each for each in (*_IR_CLASSES, *classes)}
    makers |= {_SHARED: table.__getitem__, "tuple": lambda *parts: parts, "frozenset": lambda *parts: frozenset(parts)}

    def made(row: list[Any]) -> Any:
        return makers[row[0]](*[made(part) if type(part) is list else part for part in row[1:]])

    for row in rows:
        table.append(made(row))
    return made(root) if type(root) is list else root
