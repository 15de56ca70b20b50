"""Finds the `rewrite(...)` calls of Halide's C++, each with the conditions under which it is reached."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import PurePath

from ....ir.text.tokens import ParseError
from ..unread import Found
from .halide_conditions import Reach, for_list
from .halide_patterns import Call
from .source import Item, Items, Source, split

_SUFFIXES = (".cpp", ".cc", ".cxx", ".h", ".hpp", ".inc")
_OWN_LINE = re.compile(r"=>|^\s*(?:(?:bounds\s+)?[\w.-]+\s*:\s*rewrite|operator\s)|\)[ \t]*for\s+\w", re.M)
_SIGN = re.compile(
    r"""^\#include\s*[<"] | IRMatcher::rewriter | EVAL_IN_LAMBDA | /\* | [(&|][ \t]*rewrite\( | \bif\s*\(
    | ^\s*rewrite\(.*(?<!\)),[ \t]*$ | ^\s*rewrite\((?:[^()\n]|\([^()\n]*\))*,[ \t]*$""",
    re.X | re.M,
)
# A macro's body is read as code, and so is each arm of a conditional but that of `#if 0`.
_DIRECTIVE = r"^[ \t]*\#[ \t]*(?: if[ \t]+0\b(?s:.*?)^[ \t]*\#[ \t]*(?:endif|else|elif).* | define | .*) | \\$"


def is_cpp(text: str, file: str) -> bool:
    """Whether it is more than a list of calls, one a line, which the rule language reads itself."""
    if "rewrite" not in text:
        return PurePath(file).suffix in _SUFFIXES and "#include" in text
    code = re.sub(r"(?s:/\*.*?\*/)|//.*|#(?!include).*", lambda match: "/*" * (match[0][1:2] == "*"), text)
    return not _OWN_LINE.search(code) and (PurePath(file).suffix in _SUFFIXES or bool(_SIGN.search(code)))


def halide_rules(text: str, file: str) -> Iterator[Found]:
    if "rewrite" not in text:
        return
    source, counts = Source(text, file), Counter[int]()
    stem = PurePath(file).stem
    limits = cache(lambda reach, compares: reach.limits(source, compares))  # most calls share theirs with others
    for name, arguments, reach in sorted(_calls(source), key=lambda call: call[0].offset):
        counts[line := source.line_of(name)] += 1
        label = f"{stem}:{line}" + f".{counts[line]}" * (counts[line] > 1)
        try:
            call = Call(source, arguments, reach.operands)
            types, guards = limits(reach, call.compares)
            yield Found(line, label, f"{call.text(guards)} for {for_list(tuple(types))}")
        except ParseError as error:
            yield Found(line, label, error)


def translated_line(line: str) -> str | None:
    """A line in Halide's spelling, with the words of Halide's matcher put into those of the rule language."""
    source = Source(line, "")
    items = source.items(r"\#.*")
    if [item.word for item in items[:2]] != ["rewrite", "("]:
        return None
    try:
        return Call(source, items[1], {}).text([]) + (" " + line[items[2].offset :] if items[2:] else "")
    except ParseError:
        return None


def _calls(source: Source) -> Iterator[tuple[Item, Item, Reach]]:
    pending: list[tuple[Items, bool, Reach]] = [(source.items(_DIRECTIVE), True, Reach())]
    while pending:
        items, is_block, outer = pending.pop()
        for part, reach in _statements(items, outer) if is_block else [(items, outer)]:
            for term, reached in _terms(part, reach):
                for before, item in zip([None, *term], term, strict=False):
                    if item.word == "(" and before and before.word == "rewrite" and _is_rule(item, term):
                        yield before, item, reached
                    # In a call too, since one that is never closed swallows those after it.
                    if item.is_group and source.may_hold(item, "rewrite"):
                        pending.append((item.items, item.word == "{", reached))


def _is_rule(arguments: Item, term: Items) -> bool:
    """And not the declaration of a function of that name, or a call of some object's."""
    at = term.index(arguments)
    lead = term[at - 2].word if at > 1 else ""
    return not (lead in (".", "->") or (lead.isidentifier() and lead not in ("return", "else") and not lead.isupper()))


def _statements(items: Items, reach: Reach) -> Iterator[tuple[Items, Reach]]:
    """The parts of a block: its statements, and the conditions of its `if`s."""
    at, own, failed = 0, reach, reach
    while at < len(items):
        if items[at].word == "else":
            at, own = at + 1, failed
        elif items[at].word == "if" and (test := items[at + 1 : at + 2]) and test[0].word == "(":
            yield test, own
            at, own, failed = at + 2, own.given(test), own.given(test, holds=False)
        else:
            end = next((n for n in range(at, len(items)) if items[n].word in (";", "{")), len(items) - 1) + 1
            yield items[at:end], own
            at, own = end, (reach := reach.after(items[at:end]))


def _terms(items: Items, reach: Reach) -> Iterator[tuple[Items, Reach]]:
    """The operands of `||` and `&&`. Of those before it, a term is told only the ones joined to it by `&&`."""
    for alternative in split(items, ("||", ",", "=", "return")):
        reached = reach
        for term in split(alternative, ("&&",)):
            yield term, reached
            reached = reached.given(term)
