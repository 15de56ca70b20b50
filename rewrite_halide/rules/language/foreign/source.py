"""C++ or Rust as words and bracketed groups, which is all the syntax that finding rules takes."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Sequence

from ....ir.limits import MAX_RULE_DEPTH
from ....ir.text.tokens import ParseError

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_WORDS = r"""
    r\#+"(?s:.*?)"\#+ | r?"(?:[^"\\]|\\(?s:.))*+" | '(?:[^'\\\n]|\\.)' | \.?[0-9](?:[eE][-+]|[\w.])*+
    | \$?\w+(?:::\w+)*+ | <=> | => | -> | [<>=!]= | << | >> | && | \|\| | \S"""


class Item:
    """A word, or an opening bracket with what it holds."""

    __slots__ = ("end", "is_group", "items", "offset", "word")

    def __init__(self, word: str, offset: int, items: Items = ()) -> None:
        self.word, self.offset, self.items, self.is_group = word, offset, items, word in _CLOSERS
        self.end: int | None = offset  # where it is closed, if it is


Items = Sequence[Item]


class Source:
    def __init__(self, text: str, file: str) -> None:
        self.text, self.file = text, file
        self._starts = [0, *(match.end() for match in re.finditer("\n", text))]

    def items(self, ignored: str) -> list[Item]:
        """Without comments, and what the pattern `ignored` matches. An unpaired bracket spoils only its own block."""
        top: list[Item] = []
        open_ = [(Item("{", 0), top)]
        pattern = rf"{ignored} | [ \t]*+ (?: //.* | /\*(?s:.*?)(?:\*/|\Z) | {ignored} | ({_WORDS}) | $)"
        for match in re.finditer(pattern, self.text, re.X | re.M):
            if (word := match[1]) is None:
                continue
            if word not in (")", "]", "}"):
                open_[-1][1].append(item := Item(word, match.start(1)))
                if item.is_group:
                    open_.append((item, []))
                    item.items, item.end = open_[-1][1], None
                continue
            while word == "}" and open_[-1][0].word != "{":
                open_.pop()
            if open_[1:] and word == _CLOSERS[open_[-1][0].word]:
                open_.pop()[0].end = match.start(1)
        return top

    def may_hold(self, group: Item, word: str) -> bool:
        return self.text.find(word, group.offset, group.end) >= 0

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
                if item.end is None:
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
    words: list[Item] = []
    for item in items:
        if item.is_group:
            words += words_in(item.items)
        else:
            words.append(item)
    return words


def mapped(items: Items, change: Callable[[Item], Items]) -> list[Item]:
    """With each word replaced."""
    return [
        new
        for item in items
        for new in ([Item(item.word, item.offset, mapped(item.items, change))] if item.is_group else change(item))
    ]


def text_of(items: Items) -> str:
    text, is_tight, follows_operand = "", True, False
    for item in items:
        word = item.word
        is_attached = is_tight or word in (".", "->", ",") or (item.is_group and follows_operand)
        text += word if is_attached else " " + word
        if item.is_group:
            text += text_of(item.items) + _CLOSERS[word]
        is_tight = word in (".", "->", "!", "~") or (word == "-" and not follows_operand)
        follows_operand = item.is_group or word[-1].isalnum()
    return text
