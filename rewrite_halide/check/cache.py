"""Verdicts on disk, one file for each rule's text. A missing, damaged or unwritable entry only costs time."""

from __future__ import annotations

import hashlib
import json
import os
import uuid
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from ..rules.model import Rule
from .reports import Counterexample, RuleReport, Verdict


def recall(rule: Rule) -> RuleReport | None:
    path = _entry(rule)
    try:
        seal, _, body = path.read_bytes().partition(b"\n")
    except OSError:
        return None
    if seal != _seal(path, body):
        return None
    verdicts, found = json.loads(body)
    return RuleReport(rule, {type_: Verdict(each) for type_, each in verdicts}, found and Counterexample(**found))


def remember(report: RuleReport) -> None:
    path, found = _entry(report.rule), report.counterexample
    body = json.dumps([list(report.by_type.items()), found and asdict(found)]).encode()
    draft = path.with_suffix(f".{uuid.uuid4().hex}")
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(_seal(path, body) + b"\n" + body)
        draft.replace(path)  # so that another process sees all of it or none


def _entry(rule: Rule) -> Path:
    folder = Path(os.environ.get("REWRITE_HALIDE_CACHE") or user_cache_path("rewrite-halide"))
    return folder / "verdicts" / hashlib.sha256(_checker_digest() + rule.text.encode()).hexdigest()


def _seal(path: Path, body: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + body).hexdigest().encode()


@cache
def _checker_digest() -> bytes:
    """Of the code that gives a rule its meaning and its verdict."""
    package = Path(__file__).parents[1]
    sources = [path for part in ("ir", "interpreter", "rules", "check") for path in (package / part).glob("*.py")]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources))).digest()
