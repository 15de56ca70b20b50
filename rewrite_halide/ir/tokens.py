"""The words of the text form, and errors that point at one of them."""

from __future__ import annotations

import json
import re
import unicodedata
from functools import lru_cache
from itertools import islice

from .errors import HalideError
from .types import BOOL, HANDLE, SCALAR_TYPES, Type

END = ""
NAME = r"[^\W\d][\w.$]*"
_TOKEN = re.compile(
    rf"""[(),\n] | {NAME}
    | 0[xX]\w* | \.?[0-9](?:[eE][-+]|[\w.])*
    | "(?:[^"\\\n]|\\.)*" | `[^`\n]*` | @[0-9]+ | \#.*
    | <=> | => | [<>=!]= | << | >> | && | \|\| | :: | \S""",
    re.VERBOSE,
)
_ELEMENTS = {name: type_ for type_ in (*SCALAR_TYPES, HANDLE) for name in (str(type_), type_.short_name)}
_ELEMENTS["u1"] = BOOL
del _ELEMENTS["handle"]
_PUNCTUATION = "+-*/%<>=!&|^~()[]{},:;"
_SHOWN = 60  # characters of a long line, on each side of the caret


class ParseError(HalideError):
    """A mistake at a place in some text. Lines and columns count from 1."""

    def __init__(self, cause: str, file: str, line: int, column: int, source_line: str) -> None:
        super().__init__(cause, file, line, column, source_line)
        self.cause, self.file, self.line, self.column, self.source_line = cause, file, line, column, source_line

    def __str__(self) -> str:
        before, after = self.source_line[: self.column - 1], self.source_line[self.column - 1 :]
        before = before if len(before) <= 2 * _SHOWN else "..." + before[-_SHOWN:]
        after = after if len(after) <= 2 * _SHOWN else after[:_SHOWN] + "..."
        margin = "".join(char if char == "\t" else " " for char in before)
        shown = "".join(char if char.isprintable() or char == "\t" else "?" for char in before + after)
        return f"{self.file}:{self.line}:{self.column}: {self.cause}\n    {shown}\n    {margin}^"


@lru_cache(maxsize=4096)
def type_named(word: str) -> Type | None:
    """The type spelt `uint8`, `u8`, `bool` or `uint8x16`."""
    element, separator, lanes = word.partition("x")
    if element not in _ELEMENTS or (separator and not re.fullmatch("[1-9][0-9]{0,4}", lanes)):
        return None
    return _ELEMENTS[element].with_lanes(int(lanes or 1))


def is_name(word: str) -> bool:
    return word[:1].isalpha() or word[:1] == "_" or (word[:1] == "`" and len(word) > 1)


class Tokens:
    """A cursor over the words of a text. Places are word numbers; columns are found only for an error."""

    def __init__(self, text: str, file: str, first_line: int = 1) -> None:
        self.text, self.file, self.first_line = text, file, first_line
        self.words: list[str] = _TOKEN.findall(text)
        if "#" in text:
            self.words = [word for word in self.words if word[0] != "#"]
        self.words += [END] * 4  # room to look ahead
        self.at = 0

    @property
    def next(self) -> str:
        return self.words[self.at]

    def accept(self, word: str) -> bool:
        found = self.words[self.at] == word
        self.at += found
        return found

    def expect(self, *words: str) -> None:
        for word in words:
            if not self.accept(word):
                raise self.unexpected(_describe(word))

    def skip_newlines(self) -> None:
        while self.accept("\n"):
            pass

    def take_name(self) -> str:
        word = self.next
        if not is_name(word):
            raise self.unexpected("a name")
        name = self.unquote(self.at) if word[0] == "`" else word
        self.at += 1
        return name

    def take_type(self) -> Type:
        type_ = type_named(self.next)
        if type_ is None:
            raise self.unexpected("a type such as uint8 or f32")
        self.at += 1
        return type_

    def unquote(self, at: int) -> str:
        try:
            return str(json.loads(f'"{self.words[at][1:-1]}"'))
        except ValueError:
            raise self.error("this quoted text has a bad escape or a control character", at) from None

    def offset(self, at: int) -> int:
        """Where in the text a word starts. The end is just after the last word."""
        end = 0
        words = (match for match in _TOKEN.finditer(self.text) if match[0][0] != "#")
        for index, match in enumerate(islice(words, at + 1)):
            if index == at:
                return match.start()
            end = end if match[0] == "\n" else match.end()
        return end

    def unexpected(self, wanted: str) -> ParseError:
        word = self.next
        if word in ('"', "`"):
            return self.error(f"this {word} is never closed")
        if (
            len(word) == 1
            and word != "\n"
            and word not in _PUNCTUATION
            and not is_name(word)
            and word not in "0123456789"
        ):
            name = unicodedata.name(word, "control character")
            shown = f"{word} " if word.isprintable() else ""
            return self.error(f"unexpected character {shown}(U+{ord(word):04X} {name}); expected {wanted}")
        return self.error(f"expected {wanted}, but found {_describe(word)}")

    def error(self, cause: str, at: int | None = None) -> ParseError:
        offset = self.offset(self.at if at is None else at)
        start = self.text.rfind("\n", 0, offset) + 1
        line = self.first_line + self.text.count("\n", 0, start)
        source_line = self.text[start:].partition("\n")[0].rstrip("\r")
        return ParseError(cause, self.file, line, offset - start + 1, source_line)


def _describe(word: str) -> str:
    return {END: "the end", "\n": "the end of the line"}.get(word, f"'{word[:40]}'")
