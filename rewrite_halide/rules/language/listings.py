"""What is known of the rewrites of a long file, kept on disk, so that a later process reads only those that it uses."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import astuple
from functools import cache
from pathlib import PurePath
from typing import Any

from ...disk_cache import Entry, source_digest
from .model import Aim, Rule, Settings, Stage, Wildcard
from .unread import NoCounterpart, Unread

_PLAIN_FIELDS = ("name", "text", "line", "source", "has_shape", "has_binder", "converts", "has_exact_floats")


class Listing:
    def __init__(self, text: str, file: str) -> None:
        code = source_digest("ir/**/*.py", "rules/language/**/*.py", "rules/**/fixed_point.rules")
        self._file, self._entry = file, Entry("listings", code + json.dumps([PurePath(file).name, text]).encode())

    def remember(self, lines: Sequence[Rule | Unread]) -> None:
        """Only a file of rewrites with no mistake is kept."""
        if all(line.is_skipped if isinstance(line, Unread) else type(line) is Rule for line in lines):
            self._entry.write(json.dumps(list(map(_row, lines)), default=sorted).encode())

    def recall(self, unparsed: Callable[[str], dict[str, Any]]) -> tuple[Rule | Unread, ...] | None:
        """`unparsed` gives the other fields of a rule, from its source."""
        if (body := self._entry.read()) is None:
            return None
        lines: list[Rule | Unread] = []
        file, rule_set = self._file, PurePath(self._file).stem
        for row in json.loads(body):
            if "cause" in row:
                error = NoCounterpart(row["cause"], file, *row["place"])
                lines.append(Unread(row["name"], file, row["line"], error, is_skipped=True))
                continue
            row["skeletons"] = tuple(
                tuple([Wildcard(*symbol) if type(symbol) is list else symbol for symbol in skeleton])
                for skeleton in row["skeletons"]
            )
            row |= {"settings": _settings(row["settings"]), "roots": frozenset(row["roots"])}
            lines.append(Rule(rule_set=rule_set, file=file, **row, **unparsed(row["source"])))
        return tuple(lines)


def _row(line: Rule | Unread) -> dict[str, Any]:
    if isinstance(line, Unread):
        return {"name": line.name, "line": line.line, "cause": line.cause, "place": line.error.args[2:]}
    fields = {name: getattr(line, name) for name in (*_PLAIN_FIELDS, "roots", "skeletons")}
    return fields | {"settings": _text_of(line.settings)}


@cache
def _text_of(settings: Settings) -> str:
    return json.dumps(astuple(settings), default=sorted)


@cache
def _settings(text: str) -> Settings:
    stages, devices, rounds, is_nonlinear, fallbacks, aims = json.loads(text)
    stages = stages and frozenset(map(Stage, stages))
    return Settings(stages, frozenset(devices), rounds, is_nonlinear, fallbacks, frozenset(map(Aim, aims)))
