"""Reads rule files."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path, PurePath
from typing import Any

from ...ir.errors import HalideError
from ...ir.limits import MAX_RULE_WORDS
from ...ir.text.tokens import END, MARKS, Tokens, is_name
from ...ir.types import Type
from .egg import egg_rule_lines, is_egg
from .lines import Bounds, Line, Operator, Rewrite, is_taken
from .model import BoundsLine, Meaning, OperatorLine, Rule, Settings, Stage
from .settings import KEYWORDS, read_setting
from .wildcard_types import Overloads

__all__ = ["load_rules", "parse_rules"]

_NAME = re.compile(r"\s*(bounds\s+)?([\w.-]+)\s*:")
_PRELUDE = Path(__file__).parent.parent / "library" / "scalar" / "fixed_point.rules"


def load_rules(path: str | os.PathLike[str], *, is_trusted: bool = False) -> list[Rule]:
    """The rules of a file, in order. Raises HalideError at the first mistake."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise HalideError(f"cannot read {path}: {error.strerror}") from None
    return parse_rules(text, os.fspath(path), is_trusted=is_trusted)


def parse_rules(text: str, file: str = "<rules>", *, is_trusted: bool = False) -> list[Rule]:
    """The rules of a text, in order. `file` names it in errors, and its stem names the rule set.

    A text that `is_trusted` has no mistakes, so a line's types are found only when they are needed.
    """
    text = re.sub(r"\r\n?", "\n", re.sub(f"[{MARKS}]", "", text))
    rules: list[Rule] = []
    first_lines: dict[str, Rule] = {}
    operators, settings = _Operators(), Settings()
    for number, line in egg_rule_lines(text, file) if is_egg(text) else enumerate(text.split("\n"), 1):
        named = _NAME.match(line)
        if not named and line.lstrip().startswith(("rewrite", "//")):  # C++, which has comments of its own
            line = line.partition("//")[0]
        tokens = Tokens(line, file, number, MAX_RULE_WORDS)
        if not named and tokens.next in KEYWORDS:
            settings = read_setting(tokens, settings)
        elif tokens.next != END:
            rules.append(rule := _read_line(tokens, named, operators, settings, is_trusted))
            first = first_lines.setdefault(rule.name, rule)
            if first is not rule and not (isinstance(first, OperatorLine) and isinstance(rule, OperatorLine)):
                raise tokens.error(f"line {first.line} already has a rule called {rule.name}", 0)
            if isinstance(rule, OperatorLine):
                if not is_trusted and (problem := operators.clash(rule)):
                    raise tokens.error(problem, 1)
                operators.define(rule)
    return rules


def _read_line(
    tokens: Tokens, named: re.Match[str] | None, operators: _Operators, settings: Settings, is_trusted: bool
) -> Rule:
    rule_set = PurePath(tokens.file).stem
    line: Line[Any]
    if named:
        name, start = named[2], named.end()
        tokens.at = next(at for at, word in enumerate(tokens.words) if word[0] == ":") + 1
        line = (Bounds if named[1] else Rewrite)(tokens, operators)
    elif tokens.next == "operator" and is_name(name := tokens.words[1]):
        if is_taken(name) or not (name.isascii() and name.isidentifier()):
            cause = "already has a meaning in rules" if is_taken(name) else "must be ASCII letters, digits and _"
            raise tokens.error(f"the name {name} {cause}", 1)
        tokens.at, start = 2, tokens.offset(2)
        line = Operator(tokens, operators)
    elif tokens.next == "rewrite":
        name, start, line = f"{rule_set}:{tokens.first_line}", 0, Rewrite(tokens, operators)
    else:
        raise tokens.error("a rule starts with its name and a colon, as in `add_zero: x + 0 => x`")
    if not is_trusted:
        line.validate()
    if line.has_binder:
        if others := sorted((settings.stages or set()) - {Stage.ALGEBRA}):
            cause = f"a rule with a reduction runs only in the stage algebra, but this is under `stage {others[0]}`"
            raise tokens.error(f"{cause}; put `stage algebra` above it", 0)
        settings = replace(settings, stages=frozenset({Stage.ALGEBRA}))

    text = re.sub(r"""(`[^`]*`|"(?:[^"\\]|\\.)*")|#.*""", r"\1", tokens.text[start:]).strip()
    own = {Bounds: f"bounds _: {text}", Operator: f"operator {name}{text}"}.get(type(line), f"_: {text}")
    source = operators.source_of(tokens.first_line, own, line.mentioned)
    place = name, rule_set, text, tokens.file, tokens.first_line, _Types(lambda: line.is_real)
    known: dict[str, Any] = {"unfit_types": _Types(lambda: line.unfit_types), "settings": settings, "source": source}
    known |= {
        "roots": line.roots,
        "converts": line.converts,
        "has_shape": line.has_shape,
        "has_binder": line.has_binder,
    }
    at = _Portable(line, source)
    if isinstance(line, Operator):
        cost = 1 if line.cost is None else line.cost
        return OperatorLine(*place, **known, meanings_at=at, opencl=line.opencl, cost=cost)
    return BoundsLine(*place, **known, bounds_at=at) if isinstance(line, Bounds) else Rule(*place, at, **known)


class _Types(Sequence[Any]):
    """Some of a line's types, which are found at the first look."""

    def __init__(self, find: Callable[[], Iterable[Type | None]]) -> None:
        self._find = find

    @cached_property
    def _found(self) -> tuple[Type | None, ...]:
        return tuple(self._find())

    def __getitem__(self, index: Any) -> Any:
        return self._found[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._found)

    def __contains__(self, type_: object) -> bool:
        return type_ in self._found

    def __len__(self) -> int:
        return len(self._found)

    def __reduce__(self) -> tuple[object, ...]:
        return tuple, (self._found,)


@dataclass(frozen=True)
class _Portable:
    """What a line says at each type. It goes to another process as its text."""

    line: Line[Any]
    source: str

    def __call__(self, type_: Type | None) -> tuple[Any, ...]:
        return self.line(type_)

    def __reduce__(self) -> tuple[object, ...]:
        return _read_again, (self.source,)


@lru_cache(maxsize=4096)
def _read_again(source: str) -> object:
    rule = parse_rules(source)[-1]
    return getattr(rule, "meanings_at", None) or getattr(rule, "bounds_at", None) or rule.instances_at


class _Operators(Mapping[str, Overloads]):
    """Those that a line may mention: the file's own so far, and Halide's fixed-point operations."""

    def __init__(self) -> None:
        self._own: dict[str, list[OperatorLine]] = {}
        self._needs: dict[int, dict[int, str]] = {}  # for each line, those that it rests on

    def source_of(self, number: int, text: str, mentioned: Iterable[str]) -> str:
        """A line, after the file's definitions of the operators that it mentions."""
        needs = self._needs[number] = {number: text}
        for other in (line for name in mentioned for line in self._own.get(name, ())):
            needs |= self._needs[other.line]
        return "\n".join(needs[each] for each in sorted(needs))

    def define(self, line: OperatorLine) -> None:
        self._own.setdefault(line.name, []).append(line)

    def clash(self, line: OperatorLine) -> str | None:
        """What is wrong with it beside the other lines of its name, if anything is."""
        for other in self._own.get(line.name, ()):
            if not _overloads([other]).keys().isdisjoint(_overloads([line])):
                return f"line {other.line} already defines {line.name} for one of these types"
            if len({len(meaning.parameters) for meaning in _overloads([other, line]).values()}) > 1:
                return f"line {other.line} gives {line.name} another number of parameters"
        return None

    def __contains__(self, name: object) -> bool:
        return name in self._own or name in _prelude()

    def __getitem__(self, name: str) -> Overloads:
        return _overloads(self._own.get(name) or _prelude_lines(name))

    def __iter__(self) -> Iterator[str]:
        return iter(_prelude() | self._own)

    def __len__(self) -> int:
        return len(_prelude() | self._own)


def _overloads(lines: Sequence[OperatorLine]) -> dict[Type | None, Meaning]:
    """By the type that each leaves open, or else by that of its last parameter. The first choice of types counts."""
    meanings = [meaning for line in lines for type_ in line.types for meaning in line.meanings_at(type_)]
    return {meaning.type or meaning.parameters[-1].type: meaning for meaning in reversed(meanings)}


@cache
def _prelude() -> dict[str, str]:
    """The lines that define each name. They mention only names that come before."""
    lines: dict[str, str] = {}
    for found in re.finditer(r"(?m)^operator (\w+).*\n", _PRELUDE.read_text(encoding="utf-8")):
        lines[found[1]] = lines.get(found[1], "") + found[0]
    return lines


@cache
def _prelude_lines(name: str) -> list[OperatorLine]:
    return [
        rule for rule in parse_rules(_prelude()[name], str(_PRELUDE), is_trusted=True) if isinstance(rule, OperatorLine)
    ]
