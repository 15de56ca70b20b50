"""C++ or Rust as words and bracketed groups, which is all the syntax that finding rules takes."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from ....ir.limits import MAX_RULE_DEPTH
from ....ir.text.tokens import ParseError

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_WORDS = r"""
    r\#+"(?s:.*?)"\#+ | r?"(?:[^"\\]|\\(?s:.))*+" | '(?:[^'\\\n]|\\.)' | \.?[0-9](?:[eE][-+]|[\w.])*+
    | \$?\w+(?:::\w+)*+ | <=> | => | -> | [<>=!]= | << | >> | && | \|\| | \S"""


@dataclass(slots=True, eq=False)
class Item:
    """A word, or an opening bracket with what it holds."""

    word: str
    offset: int
    items: list[Item] = field(default_factory=list)
    is_closed: bool = True

    @property
    def is_group(self) -> bool:
        return self.word in _CLOSERS


Items = Sequence[Item]


class Source:
    def __init__(self, text: str, file: str) -> None:
        self.text, self.file = text, file
        self._starts = [0, *(match.end() for match in re.finditer("\n", text))]

    def items(self, ignored: str) -> list[Item]:
        """Without comments, and what the pattern `ignored` matches. An unpaired bracket spoils only its own block."""
        open_ = [Item("{", 0)]
        for match in re.finditer(rf"(//.* | /\*(?s:.*?)(?:\*/|\Z) | {ignored}) | {_WORDS}", self.text, re.X | re.M):
            word = match[0]
            if match[1]:
                continue
            if word not in (")", "]", "}"):
                open_[-1].items.append(item := Item(word, match.start(), is_closed=word not in _CLOSERS))
                if item.is_group:
                    open_.append(item)
                continue
            while word == "}" and open_[-1].word != "{":
                open_.pop()
            if open_[1:] and word == _CLOSERS[open_[-1].word]:
                open_.pop().is_closed = True
        return open_[0].items

    def line_of(self, item: Item) -> int:
        return bisect_right(self._starts, item.offset)

    def error(self, cause: str, item: Item, kind: type[ParseError] = ParseError) -> ParseError:
        start = self._starts[(line := self.line_of(item)) - 1]
        text = self.text[start : self._starts[line] - 1 if line < len(self._starts) else None]
        return kind(cause, self.file, line, item.offset - start + 1, text)

    def require_whole(self, group: Item) -> None:
        """That it is closed, and shallow enough to be read by recursion."""
        level = [group]
        for _ in range(2 * MAX_RULE_DEPTH):
            for item in level:
                if not item.is_closed:
                    raise self.error(f"this {item.word} is never closed", item)
            if not (level := [inner for item in level for inner in item.items if inner.is_group]):
                return
        raise self.error(f"this is nested more than {MAX_RULE_DEPTH} deep, which is the limit", group)


def split(items: Items, separators: Collection[str]) -> list[list[Item]]:
    parts: list[list[Item]] = [[]]
    for item in items:
        if item.word in separators:
            parts.append([])
        else:
            parts[-1].append(item)
    return parts


def unwrapped(items: Items) -> Items:
    while len(items) == 1 and items[0].word == "(":
        items = items[0].items
    return items


def words_in(items: Items) -> list[Item]:
    return [word for item in items for word in (words_in(item.items) if item.is_group else [item])]


def mapped(items: Items, change: Callable[[Item], Items]) -> list[Item]:
    """With each word replaced."""
    return [
        new
        for item in items
        for new in ([Item(item.word, item.offset, mapped(item.items, change))] if item.is_group else change(item))
    ]


def text_of(items: Items) -> str:
    text, is_tight = "", True
    for before, item in zip([None, *items], items, strict=False):
        follows_operand = before is not None and (before.is_group or before.word[-1].isalnum())
        is_member = item.word in (".", "->")
        is_attached = is_tight or is_member or item.word == "," or (item.is_group and follows_operand)
        text += " " * (not is_attached) + item.word
        text += text_of(item.items) + _CLOSERS[item.word] if item.is_group else ""
        is_tight = is_member or item.word in ("!", "~") or (item.word == "-" and not follows_operand)
    return text
