"""The built-in rules and analyses."""

from __future__ import annotations

from functools import cache
from pathlib import Path

from ..language import Rule, load_rules

_FOLDER = Path(__file__).parent

# In the order in which they declare what later ones use.
ANALYSES = (
    *("terms", "commutativity", "folding", "truth", "intervals", "linear", "inequalities", "questions", "claims"),
    *("facts", "overflow", "statements", "spelling", "pruning", "cases", "likely", "solving", "points", "products"),
    *("order", "residues"),
)


@cache
def builtin_rules() -> tuple[Rule, ...]:
    paths = sorted(_FOLDER.glob("*/*.rules"), key=lambda path: path.name)
    return tuple(rule for path in paths for rule in load_rules(path, is_trusted=True))


def files() -> list[Path]:
    """Those of the rules and of the analyses."""
    return sorted([*_FOLDER.glob("*/*.rules"), *_FOLDER.parent.glob("analyses/*.egg")])


def analysis_source(name: str) -> str:
    return (_FOLDER.parent / "analyses" / f"{name}.egg").read_text(encoding="utf-8")
