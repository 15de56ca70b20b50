"""Compiled pipelines in the disk cache."""

from __future__ import annotations

import sys
from importlib.metadata import version
from typing import NamedTuple

from ...backend.emitted import RECORD_CLASSES, Emitted
from ...disk_cache import Entry, source_digest
from ...ir.nodes import Expr
from ...ir.records import from_json, to_json

MinsAndExtents = tuple[tuple[Expr, Expr], ...]


class Stored(NamedTuple):
    emitted: Emitted
    output_regions: tuple[MinsAndExtents, ...]


def entry_for(*key: object) -> Entry:
    """The key is nested tuples and dataclasses of nodes and plain values. The compiler's version is added."""
    code = source_digest("**/*.py", "rules/**/*.rules", "rules/**/*.egg").hex()
    return Entry("pipelines", to_json((code, version("egglog"), sys.version_info[:2], key)).encode())


def recall(entry: Entry) -> Stored | None:
    body = entry.read()
    return None if body is None else Stored(*from_json(body, RECORD_CLASSES))


def remember(entry: Entry, stored: Stored) -> None:
    entry.write(to_json(tuple(stored)).encode())
