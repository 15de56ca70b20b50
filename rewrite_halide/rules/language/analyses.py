"""The line `analysis "FILE.egg"`: a user's analysis in egglog's language, whose tables the guards below it may call."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path, PurePath
from typing import Any, TypeGuard

from ...ir.errors import HalideError
from ...ir.nodes import TRUE, Call, CallKind, Expr, Node, Op, Variable
from ...ir.traversal import walk
from ...ir.types import BOOL, I32, SCALAR_TYPES, Type
from .lines import is_taken
from .model import Instance, Meaning, OperatorLine, Rule, Settings, Stage

_QUOTED = r'"(?:[^"\\]|\\.)*"'
# In a rule's `source` the file's text follows its name, so that a key changes with it and a worker needs no file.
_LINE = re.compile(rf'\s*analysis\s+"([^"]+)"(?:\s+({_QUOTED}))?\s*(?:#.*)?')
_WORD = re.compile(r'"[^"]*"|;.*|[()]|[^\s();]+')
# A table's name in egglog ends in a digest of its file, so that it meets no built-in one, nor one of an older version.
_TABLE = re.compile(r".*-[0-9a-f]{12}")
_ONLY_SIMPLIFY = frozenset([Stage.SIMPLIFY])


@dataclass(frozen=True, kw_only=True)
class AnalysisLine(Rule):
    path: str  # as written
    # Each with its line in that file: the declarations of its tables, and its rules, as nested lists of words.
    commands: tuple[tuple[int, Any], ...] = field(compare=False, repr=False)
    tables: tuple[OperatorLine, ...] = field(compare=False, repr=False)  # those that a guard can call

    def __str__(self) -> str:
        return f"analysis {self.text}"


def read_analysis(line: str, file: str, number: int) -> AnalysisLine | None:
    """None for a line of another kind."""
    if not (found := _LINE.fullmatch(line)):
        return None
    path = found[1]
    try:
        text = json.loads(found[2]) if found[2] else Path(file).parent.joinpath(path).read_text("utf-8-sig")
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise HalideError(f"{file}:{number}: cannot read the analysis {path}: {cause}") from None
    commands = list(_commands(text, path))
    digest = hashlib.sha256(text.encode()).hexdigest()[:12]
    declared = [command for _, command in commands if command[0] != "rule"]
    names = {command[1]: f"{command[1]}-{digest}" for command in declared}
    place: Any = PurePath(file).stem, f'"{path}"', file, number
    tables = []
    for kind, name, columns, *rest in declared:
        if set(columns) == {"Node"} and (kind == "relation" or rest[0] == "i64"):
            if is_taken(word := name.replace("-", "_")):
                raise HalideError(f"{path}: the name {word} already has a meaning in rules, so call the table another")
            at = partial(_meanings, names[name], len(columns), BOOL if kind == "relation" else I32)
            tables.append(OperatorLine(word, *place, SCALAR_TYPES, meanings_at=at, opencl=None, cost=0))  # type: ignore[arg-type, misc]
    return AnalysisLine(  # type: ignore[misc]
        PurePath(path).stem,
        *place,
        (None,),  # type: ignore[arg-type]
        settings=Settings(_ONLY_SIMPLIFY),
        source=f'analysis "{path}" {json.dumps(text)}',
        path=path,
        commands=tuple((at, _renamed(command, names)) for at, command in commands),
        tables=tuple(tables),
    )


def with_analyses_inside(text: str, file: str) -> str:
    """A rule file's text, which now holds that of each analysis that it names."""
    lines = re.split(r"\r\n?|\n", text)
    return "\n".join(own.source if (own := read_analysis(line, file, n)) else line for n, line in enumerate(lines, 1))


def analyses_of(rule: Rule) -> tuple[AnalysisLine, ...]:
    """Those that a line rests on. An analysis rests on itself."""
    return _analyses_in(rule.source) if "analysis " in rule.source else ()


@lru_cache(maxsize=256)
def _analyses_in(source: str) -> tuple[AnalysisLine, ...]:
    return tuple(filter(None, (read_analysis(line, "<rules>", 1) for line in source.split("\n"))))


def is_analysis_call(node: Node) -> TypeGuard[Call]:
    return isinstance(node, Call) and node.kind is CallKind.INTRINSIC and _TABLE.fullmatch(node.name) is not None


def confined(rule: Rule) -> Rule:
    """A rule that calls an analysis runs only where that does: in the simplifier's e-graph, on whole statements."""
    if not analyses_of(rule):
        return rule
    if type(rule) is not Rule or rule.has_shape or rule.has_binder:
        cause: str | None = "only a rewrite with no vectors, loads or reductions can call an analysis"
    elif not rule.settings.runs_in(Stage.SIMPLIFY):
        cause = "an analysis runs only in the stage simplify"
    else:
        cause = next(filter(None, map(_misuse, rule.instances_at(rule.types[0]))), None)
    if cause:
        raise HalideError(f"{rule.file}:{rule.line}: {cause}")
    return replace(rule, settings=replace(rule.settings, stages=_ONLY_SIMPLIFY, rounds=None))


def _misuse(instance: Instance) -> str | None:
    if any(map(is_analysis_call, walk(instance.lhs, instance.rhs))):
        return "only a guard can call an analysis"
    matched, nodes = set(walk(instance.lhs)), list(walk(instance.guard))
    if not all(matched.issuperset(node.args) for node in nodes if is_analysis_call(node)):
        return "an analysis can be asked only about parts of the left side"
    others = (arg for node in nodes if isinstance(node, Op) and node.op != "and" for arg in node.args)
    if any(is_analysis_call(part) for arg in others for part in walk(arg) if _is_condition(part)):
        return "a relation says only what is known to hold, so it can be joined to the rest of a guard only by &&"
    return None


def _is_condition(node: Node) -> bool:
    return isinstance(node, Expr) and node.type.is_bool


def _meanings(table: str, arity: int, result: Type, type_: Type | None) -> tuple[Meaning, ...]:
    assert type_
    parameters = tuple(Variable(type_, f"x{place}") for place in range(arity))
    return (Meaning(type_, parameters, Call(result, table, parameters, CallKind.INTRINSIC), TRUE),)


def _commands(text: str, path: str) -> Iterator[tuple[int, Any]]:
    stack: list[list[Any]] = []
    first = 0
    for found in _WORD.finditer(text):
        word = found[0]
        first = first if stack else text.count("\n", 0, found.start()) + 1
        if word[0] == ";":
            continue
        if word == "(":
            stack.append([])
        elif not stack or len(stack) > 100 or word == "panic":
            raise HalideError(f"{path}:{first}: an analysis cannot have {word[:40]} here")
        elif word != ")":
            stack[-1].append(word)
        elif stack[1:]:
            stack[-2].append(stack.pop())
        else:
            yield first, _checked(stack.pop(), f"{path}:{first}")
    if stack:
        raise HalideError(f"{path}:{first}: this ( is never closed")


def _checked(command: list[Any], place: str) -> list[Any]:
    """A table's rows last only as long as the terms that they are about, so its first column is a term."""
    match command:
        case ["rule", [*facts], [*actions], *_] if all(isinstance(each, list) and each for each in facts + actions):
            return command[:3]
        case ["relation", str(), ["Node", *sorts]] | ["function", str(), ["Node", *sorts], str(), ":merge", _]:
            if all(isinstance(each, str) for each in sorts):
                return command
    forms = "(relation NAME (Node ...)), (function NAME (Node ...) SORT :merge ...) or (rule (FACTS) (ACTIONS))"
    raise HalideError(f"{place}: expected {forms}")


def _renamed(part: Any, names: dict[str, str]) -> Any:
    if isinstance(part, str) or not part:
        return part
    at = int(part[0] in ("relation", "function"))
    return [names.get(p, p) if n == at and isinstance(p, str) else _renamed(p, names) for n, p in enumerate(part)]
