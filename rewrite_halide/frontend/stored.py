"""Compiled pipelines in the disk cache."""

from __future__ import annotations

import io
import pickle
import struct
import sys
from dataclasses import fields, is_dataclass
from importlib.metadata import version
from typing import Any, NamedTuple

from ..backend.emitted import Emitted
from ..disk_cache import Entry, source_digest
from ..ir.nodes import Expr, Node
from ..ir.traversal import children, walk

MinsAndExtents = tuple[tuple[Expr, Expr], ...]


class Stored(NamedTuple):
    emitted: Emitted
    output_region: MinsAndExtents


def entry_for(*key: object) -> Entry:
    """The key is nested tuples and dataclasses of nodes and plain values. The compiler's version is added."""
    code = source_digest("**/*.py", "rules/**/*.rules", "rules/**/*.egg")
    return Entry("pipelines", _spelled((code, version("egglog"), sys.version_info[:2], key)).encode())


def recall(entry: Entry) -> Stored | None:
    body = entry.read()
    return None if body is None else Stored(*pickle.loads(body)[1:])


def remember(entry: Entry, stored: Stored) -> None:
    file = io.BytesIO()
    pickler = pickle.Pickler(file)
    pickler.dispatch_table = {struct.Struct: lambda layout: (struct.Struct, (layout.format,))}
    # With each node's children already written, pickle does not recurse, however deep a term is.
    nodes = list(walk(*(end for ends in stored.output_region for end in ends)))
    pickler.dump((nodes, *stored))
    entry.write(file.getvalue())


def _spelled(key: object) -> str:
    """The same text in every process, with each shared node once."""
    numbers: dict[Node, int] = {}
    table: list[Any] = []

    def plain(value: Any) -> Any:
        if isinstance(value, Node):
            for node in () if value in numbers else walk(value, below=unseen_children):
                table.append((type(node).__name__, *map(plain, node.fields())))
                numbers[node] = len(numbers)
            return [numbers[value]]
        if isinstance(value, tuple):
            return tuple(map(plain, value))
        if isinstance(value, frozenset):
            return sorted(value)
        if is_dataclass(value):
            return (type(value).__name__, *(plain(getattr(value, field.name)) for field in fields(value)))
        return value

    def unseen_children(node: Node) -> list[Node]:
        return [child for child in children(node) if child not in numbers]

    return ascii((plain(key), table))
