"""The built-in rules and analyses."""

from __future__ import annotations

from functools import cache
from pathlib import Path

from ..language.loader import load_rules, parse_rules
from ..language.model import Rule

_FOLDER = Path(__file__).parent
_WRITTEN = {"div": "x / y", "mod": "x % y", "shift_left": "x << y", "shift_right": "x >> y", "cast": "T(x)"}

# In the order in which they declare what later ones use.
ANALYSES = (
    *("terms", "folding", "truth", "intervals", "linear", "inequalities", "questions", "claims", "facts"),
    *("overflow", "statements", "spelling", "pruning", "cases", "likely", "solving", "points", "products"),
    "order",
)


@cache
def builtin_rules() -> tuple[Rule, ...]:
    return tuple(
        rule
        for path in sorted(_FOLDER.glob("[!r]*/*.rules"), key=lambda path: path.name)
        for rule in load_rules(path, is_trusted=True)
    )


@cache
def reduction_laws() -> tuple[Rule, ...]:
    """The rules that recognise associative updates. They run alone."""
    return tuple(load_rules(_FOLDER / "reductions" / "reductions.rules", is_trusted=True))


@cache
def definitions_of(operator: str) -> tuple[Rule, ...]:
    """The lines by which the emitter writes an operator in terms of C's. Only those that are asked for are read."""
    path, start = _FOLDER / "definitions.rules", _WRITTEN.get(operator, f"{operator}(")
    lines = path.read_text(encoding="utf-8").splitlines()
    kept = (line if line.partition(":")[2].lstrip().startswith(start) else "" for line in lines)
    return tuple(parse_rules("\n".join(kept), str(path)))


def analysis_source(name: str) -> str:
    return (_FOLDER.parent / "analyses" / f"{name}.egg").read_text(encoding="utf-8")
