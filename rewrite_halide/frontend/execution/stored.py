"""Compiled pipelines in the disk cache."""

from __future__ import annotations

import sys
from importlib.metadata import version
from pathlib import PurePath
from typing import NamedTuple

from ...backend.emitted import RECORD_CLASSES, Emitted
from ...disk_cache import Entry, source_digest
from ...ir.nodes import Expr
from ...ir.records import from_json, to_json
from ..options import Options

MinsAndExtents = tuple[tuple[Expr, Expr], ...]
_UNSTORABLE = object()


class Stored(NamedTuple):
    emitted: Emitted
    output_regions: tuple[MinsAndExtents, ...]


def entry_for(*key: object, shelf: str = "pipelines") -> Entry:
    """The key is nested tuples and dataclasses of nodes and plain values. The compiler's version is added."""
    if any(part is _UNSTORABLE for part in key):
        return Entry(shelf, None)
    code = source_digest("**/*.py", "schedule/**/*.toml", "rules/**/*.rules", "rules/**/*.egg").hex()
    return Entry(shelf, to_json((code, version("egglog"), sys.version_info[:2], key)).encode())


def options_key(options: Options) -> object:
    """A rule file may move. Its stem names its rule set."""
    if options.search and options.search.has_functions:
        return _UNSTORABLE
    files = tuple((PurePath(path).stem, content.hex()) for path, content in options.rule_files)
    return options._replace(rule_files=()), files


def recall(entry: Entry) -> Stored | None:
    body = entry.read()
    return None if body is None else Stored(*from_json(body, RECORD_CLASSES))


def remember(entry: Entry, stored: Stored) -> None:
    entry.write(to_json(tuple(stored)).encode())
