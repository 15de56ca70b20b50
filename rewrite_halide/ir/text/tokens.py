"""The words of the text form, and errors that point at one of them."""

from __future__ import annotations

import json
import re
import unicodedata
from functools import lru_cache
from itertools import islice

from ..errors import HalideError
from ..limits import MAX_CHARACTERS, MAX_LANES, MAX_WORDS
from ..types import BOOL, HANDLE, SCALAR_TYPES, Type

END = ""
_SUPERSCRIPTS = "\u00b2\u00b3\u00b9\u2070-\u2079"  # so that a square is not taken for a name
NAME = rf"[^\W\d{_SUPERSCRIPTS}](?:[^\W{_SUPERSCRIPTS}]|[.$])*+"
# Editors put these unseen before a comment that runs right to left, and at the start of each of some joined files.
MARKS = "\u200e\u200f\u061c\ufeff"
LANES = "[1-9][0-9]{0,9}"
_TOKEN = re.compile(
    rf"""[(),\n] | {NAME}
    | 0[xX]\w* | \.?[0-9](?:[eE][-+]|[\w.])*+
    | "(?:[^"\\\n]|\\.)*+"? | `[^`\n]*+`? | @[0-9]+ | \#.*
    | <=> | => | [<>=!]= | << | >> | && | \|\| | :: | [^\s{MARKS}]""",
    re.VERBOSE,
)
_ELEMENTS = {name: type_ for type_ in (*SCALAR_TYPES, HANDLE) for name in (str(type_), type_.short_name)}
_ELEMENTS["u1"] = BOOL
del _ELEMENTS["handle"]
_PUNCTUATION = "+-*/%<>=!&|^~()[]{},:;"
_MEANT = {  # what editors and documents put in the place of plain characters
    "-": "\u2212\u2010\u2011\u2013\u2014",
    "*": "\u00d7\u00b7\u2217\u22c5",
    "/": "\u00f7\u2215",
    '"': "\u201c\u201d\u201e",
    "<=": "\u2264",
    ">=": "\u2265",
    "!=": "\u2260",
    "=>": "\u21d2\u2192",
    "<=>": "\u21d4\u2194",
}
_ADVICE = {typed: f"; write {plain}" for plain, characters in _MEANT.items() for typed in characters}
_ADVICE["\ufffd"] = "; save the file as UTF-8"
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
    if element not in _ELEMENTS or (separator and not re.fullmatch(LANES, lanes)):
        return None
    return _ELEMENTS[element].with_lanes(int(lanes or 1))


def is_blank(line: str) -> bool:
    """Whether it holds at most a comment."""
    return bool(re.match(rf"[\s{MARKS}]*+(?:#|//|$)", line))


def is_name(word: str) -> bool:
    return word[:1].isalpha() or word[:1] in ("_", "`")


class Tokens:
    """A cursor over the words of a text. Places are word numbers; columns are found only for an error."""

    def __init__(self, text: str, file: str, first_line: int = 1, most_words: int = MAX_WORDS) -> None:
        self.text, self.file, self.first_line = text, file, first_line
        self.at = 0
        if len(text) > MAX_CHARACTERS:
            raise self.error(f"this text has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}")
        self.words: list[str] = _TOKEN.findall(text)
        if "#" in text:
            self.words = [word for word in self.words if word[0] != "#"]
        if len(self.words) > most_words:
            count = f"{len(self.words):,} names, numbers and symbols"
            raise self.error(f"this text has {count}, and the limit is {most_words:,}")
        if not text.isascii():  # a look-alike would otherwise be reported as some other mistake
            for at, word in enumerate(self.words):
                if len(word) == 1 and not word.isascii() and not is_name(word):
                    raise self.error(_stray(word), at)
        self.words += [END] * 4  # room to look ahead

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
        self.require_lanes(type_.lanes, self.at)
        self.at += 1
        return type_

    def require_lanes(self, lanes: int, at: int) -> None:
        if lanes > MAX_LANES:
            raise self.error(f"this vector has {lanes:,} lanes, and the limit is {MAX_LANES:,}", at)

    def unquote(self, at: int) -> str:
        word = self.words[at]
        if len(word) == 1 or word[0] != word[-1]:
            raise self.error(f"this {word[0]} is never closed", at)
        try:
            return str(json.loads(f'"{word[1:-1]}"'))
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
        if len(word) == 1 and word not in f"\n_{_PUNCTUATION}" and not word.isalnum():
            return self.error(f"{_stray(word)}; expected {wanted}")
        return self.error(f"expected {wanted}, but found {_describe(word)}")

    def error(self, cause: str, at: int | None = None) -> ParseError:
        offset = self.offset(self.at if at is None else at)
        start = self.text.rfind("\n", 0, offset) + 1
        line = self.first_line + self.text.count("\n", 0, start)
        source_line = self.text[start:].partition("\n")[0].rstrip("\r")
        return ParseError(cause, self.file, line, offset - start + 1, source_line)


def look_alike(text: str) -> str | None:
    """The message for the first character that is neither ASCII, a letter nor a space."""
    odd = (char for char in text if not (char.isascii() or char.isalpha() or char.isspace() or char in MARKS))
    return next(map(_stray, odd), None)


def _stray(character: str) -> str:
    name = unicodedata.name(character, "control character")
    shown = f"{character} " if character.isprintable() else ""
    return f"unexpected character {shown}(U+{ord(character):04X} {name}){_ADVICE.get(character, '')}"


def _describe(word: str) -> str:
    return {END: "the end", "\n": "the end of the line"}.get(word, f"'{word[:40]}'")
