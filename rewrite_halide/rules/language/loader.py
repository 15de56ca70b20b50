"""Reads rule files."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path, PurePath
from typing import Any

from ...ir.errors import HalideError
from ...ir.limits import MAX_RULE_WORDS
from ...ir.text.tokens import END, MARKS, ParseError, Tokens, is_name
from ...ir.types import Type
from .analyses import confined, read_analysis
from .lines import Bounds, HalideRewrite, Line, Operator, Rewrite, is_taken
from .model import BoundsLine, Meaning, OperatorLine, Rule, Settings, Stage
from .settings import KEYWORDS, read_setting
from .unread import Found, NoCounterpart, Unread, accepted
from .wildcard_types import Overloads

__all__ = ["load_rules", "parse_files", "parse_rules", "read_files"]

_NAME = re.compile(r"\s*(bounds\s+)?([\w.-]+)\s*:")
_LONG = 4000  # characters; a shorter file is read sooner than it is looked up
_PRELUDE = Path(__file__).parent.parent / "library" / "scalar" / "fixed_point.rules"


def load_rules(*paths: str | os.PathLike[str], is_trusted: bool = False) -> list[Rule]:
    """The rules of some files, in order. Raises HalideError, which lists every mistake of every file."""
    return accepted(read_files(*paths, is_trusted=is_trusted))


def parse_rules(text: str, file: str = "<rules>", *, is_trusted: bool = False) -> list[Rule]:
    """The rules of a text, in order. `file` names it in errors, and its stem names the rule set.

    A text that `is_trusted` has no mistakes, so a line's types are found only when they are needed.
    """
    return accepted(_lines_of(text, file, is_trusted))


def parse_files(texts: Iterable[tuple[str, str]]) -> list[Rule]:
    """As `load_rules`, for files that are already read: each is a text and its file's name."""
    return accepted(line for text, file in texts for line in _lines_of_file(text, file, False))


def read_files(*paths: str | os.PathLike[str], is_trusted: bool = False) -> list[Rule | Unread]:
    """Each rule in order, or why it can't be read."""
    lines: list[Rule | Unread] = []
    for file in (os.fspath(path) for path in paths):
        try:
            text = Path(file).read_text(encoding="utf-8-sig", errors="replace")
        except OSError as error:
            lines.append(Unread(None, file, None, HalideError(f"cannot read {file}: {error.strerror}")))
        else:
            lines += _lines_of_file(text, file, is_trusted)
    return lines


def _lines_of(text: str, file: str, is_trusted: bool) -> tuple[Rule | Unread, ...]:
    text, reader = re.sub(r"\r\n?", "\n", re.sub(f"[{MARKS}]", "", text)), _Reader(file, is_trusted)
    lines: Iterable[Rule | Unread | None]
    if not is_trusted and (borrowed := _foreign_rules(text, file)) is not None:
        lines = map(reader.foreign, borrowed)
    else:
        lines = (reader.own(number, line) for number, line in enumerate(text.split("\n"), 1))
    found = tuple(filter(None, lines))
    if any(isinstance(line, Rule) for line in found):
        return found
    return tuple(replace(line, is_skipped=False) for line in found if isinstance(line, Unread))  # nothing would run


@lru_cache(maxsize=64)
def _remembered(text: str, file: str, is_trusted: bool) -> tuple[Rule | Unread, ...]:
    if is_trusted or len(text) < _LONG:
        return _lines_of(text, file, is_trusted)
    from .listings import Listing

    listing = Listing(text, file)
    if (lines := listing.recall(_unparsed)) is None:
        listing.remember(lines := _lines_of(text, file, False))
    return lines


def _unparsed(source: str) -> dict[str, Any]:
    """The fields of a rewrite that need its text read, which is left until one of them is used."""
    return {
        "types": _Types(lambda: _read_again(source).types, lambda type_: type_ in _read_again(source).types),
        "unfit_types": _Types(lambda: _read_again(source).unfit_types),
        "instances_at": _Portable(lambda type_: _read_again(source).instances_at(type_), source),
    }


def _lines_of_file(text: str, file: str, is_trusted: bool) -> tuple[Rule | Unread, ...]:
    """A file is read once, unless it names an analysis, whose own file may have changed."""
    return (_lines_of if re.search(r'analysis\s+"', text) else _remembered)(text, file, is_trusted)


def _foreign_rules(text: str, file: str) -> Iterator[Found] | None:
    from .foreign import egg_rules, halide_rules, is_cpp, is_egg  # which the built-in rules need not wait for

    return halide_rules(text, file) if is_cpp(text, file) else egg_rules(text, file) if is_egg(text, file) else None


class _Reader:
    """Of the lines of one file, in turn."""

    def __init__(self, file: str, is_trusted: bool) -> None:
        self._file, self._rule_set, self._is_trusted = file, PurePath(file).stem, is_trusted
        self._operators, self._settings = _Operators(), Settings()
        self._first_lines: dict[str, Rule] = {}

    def own(self, number: int, line: str) -> Rule | Unread | None:
        named = _NAME.match(line)
        if not named and line.lstrip().startswith(("rewrite", "//")):  # C++, which has comments of its own
            line = line.partition("//")[0]
        try:
            return self._read(number, line, named)
        except HalideError as error:
            from .foreign import translated_line

            start = named.end() if named else 0
            if translated := translated_line(line[start:]):
                with suppress(HalideError):
                    return self._read(number, f"{line[:start]} {translated}", named)
            return Unread(named and named[2], self._file, number, error)

    def foreign(self, found: Found) -> Rule | Unread:
        number, name, text = found
        try:
            if isinstance(text, ParseError):
                raise text
            tokens = Tokens(text, self._file, number, MAX_RULE_WORDS)
            return self._added(self._rule(name, 0, HalideRewrite(tokens, self._operators)), tokens)
        except ParseError as error:
            return Unread(name, self._file, number, error, isinstance(error, NoCounterpart))

    def _read(self, number: int, text: str, named: re.Match[str] | None) -> Rule | None:
        if analysis := read_analysis(text, self._file, number):
            self._operators.source_of(number, analysis.source, ())
            for table in analysis.tables:
                self._operators.define(table)
            return analysis
        tokens, operators = Tokens(text, self._file, number, MAX_RULE_WORDS), self._operators
        line: Line[Any]
        if named:
            name, start = named[2], named.end()
            tokens.at = next(at for at, word in enumerate(tokens.words) if word[0] == ":") + 1
            line = (Bounds if named[1] else HalideRewrite if tokens.next == "rewrite" else Rewrite)(tokens, operators)
        elif tokens.next in KEYWORDS:
            self._settings = read_setting(tokens, self._settings)
            return None
        elif tokens.next == END:
            return None
        elif tokens.next == "operator" and is_name(name := tokens.words[1]):
            if is_taken(name) or not (name.isascii() and name.isidentifier()):
                cause = "already has a meaning in rules" if is_taken(name) else "must be ASCII letters, digits and _"
                raise tokens.error(f"the name {name} {cause}", 1)
            tokens.at, start = 2, tokens.offset(2)
            line = Operator(tokens, operators)
        elif tokens.next == "rewrite":
            name, start, line = f"{self._rule_set}:{number}", 0, HalideRewrite(tokens, operators)
        else:
            raise tokens.error("a rule starts with its name and a colon, as in `add_zero: x + 0 => x`")
        return self._added(confined(self._rule(name, start, line)), tokens)

    def _added(self, rule: Rule, tokens: Tokens) -> Rule:
        first = self._first_lines.setdefault(rule.name, rule)
        if first is not rule and not (isinstance(first, OperatorLine) and isinstance(rule, OperatorLine)):
            raise tokens.error(f"line {first.line} already has a rule called {rule.name}", 0)
        if isinstance(rule, OperatorLine):
            if not self._is_trusted and (problem := self._operators.clash(rule)):
                raise tokens.error(problem, 1)
            self._operators.define(rule)
        return rule

    def _rule(self, name: str, start: int, line: Line[Any]) -> Rule:
        """`start` is where the text after the name begins."""
        tokens, settings, operators, rule_set = line.tokens, self._settings, self._operators, self._rule_set
        if not self._is_trusted:
            line.validate()
        if line.has_binder:
            if others := sorted((settings.stages or set()) - {Stage.ALGEBRA, Stage.QUESTIONS}):
                cause = f"a rule with a reduction runs only in the stage algebra, but this is under `stage {others[0]}`"
                raise tokens.error(f"{cause}; put `stage algebra` above it", 0)
            settings = replace(settings, stages=settings.stages or frozenset({Stage.ALGEBRA}))

        text = re.sub(r"""(`[^`]*`|"(?:[^"\\]|\\.)*")|#.*""", r"\1", tokens.text[start:]).strip()
        own = {Bounds: f"bounds _: {text}", Operator: f"operator {name}{text}"}.get(type(line), f"_: {text}")
        source = operators.source_of(tokens.first_line, own, line.mentioned)
        place = name, rule_set, text, tokens.file, tokens.first_line, _Types(lambda: line.is_real, line.fits)
        known: dict[str, Any] = {
            "unfit_types": _Types(lambda: line.unfit_types),
            "settings": settings,
            "source": source,
        }
        known |= {
            "roots": line.roots,
            "skeletons": () if self._is_trusted else line.skeletons,
            "converts": line.converts,
            "has_exact_floats": line.has_exact_floats,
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

    def __init__(self, find: Callable[[], Iterable[Type | None]], has: Callable[[Any], bool] | None = None) -> None:
        self._find, self._has = find, has or (lambda type_: type_ in self._found)
        self._answers: dict[object, bool] = {}

    @cached_property
    def _found(self) -> tuple[Type | None, ...]:
        return tuple(self._find())

    def __getitem__(self, index: Any) -> Any:
        return self._found[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._found)

    def __contains__(self, type_: object) -> bool:
        if type_ not in self._answers:
            self._answers[type_] = self._has(type_)
        return self._answers[type_]

    def __len__(self) -> int:
        return len(self._found)

    def __reduce__(self) -> tuple[object, ...]:
        return tuple, (self._found,)


@dataclass(frozen=True)
class _Portable:
    """What a line says at each type. It goes to another process as its text."""

    line: Callable[[Type | None], tuple[Any, ...]]
    source: str

    def __call__(self, type_: Type | None) -> tuple[Any, ...]:
        return self.line(type_)

    def __reduce__(self) -> tuple[object, ...]:
        return _meaning_of, (self.source,)


@lru_cache(maxsize=16384)
def _read_again(source: str) -> Rule:
    return parse_rules(source, is_trusted=True)[-1]


def _meaning_of(source: str) -> object:
    rule = _read_again(source)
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
