"""S-expressions as users of egg write them, such as `(<= (min x y) (+ x 1))`, put into the infix form."""

from __future__ import annotations

import re
from collections.abc import Callable

from ..limits import MAX_CHARACTERS, MAX_DEPTH, MAX_WORDS
from ..nodes import REDUCTIONS
from .terms import BINARY, NAMED_CONSTANTS, builtin_call
from .tokens import MARKS, NAME, ParseError, look_alike, type_named

_WORD = re.compile(rf"[()]|[;#].*|[^\s();#{MARKS}]+")
_SYMBOLS = {symbol: symbol for symbol in BINARY} | {name: symbol for symbol, (_, name) in BINARY.items()}
_SYMBOLS |= {"=": "=="}
_CHAINED = ("+", "-", "*", "/", "&&", "||", "&", "|", "^")
_PREFIXES = {"!": "!", "not": "!", "~": "~", "-": "-", "neg": "-"}
_CALLS = {"if": "select", "ite": "select", "ln": "log"}
_NUMBER = re.compile(r"[-+]?\.?[0-9][\w.+-]*")
# No infix expression starts with an operator that needs a left operand, or with two operands in a row.
_SURELY_PREFIX = re.compile(rf"[\s{MARKS}]*\(\s*(?:[-+*/%<>=&|^!]*[+*/%<>=&|^]\s|(?!let\b)\w+\s+[\w?])")


class NoSuchOperator(ParseError):
    """An s-expression is well formed, but uses an operator that the IR lacks."""


def as_infix(text: str, file: str = "<expression>", line: int = 1) -> str:
    """The text itself, unless it is an s-expression."""
    if not re.match(rf"[\s{MARKS}]*+\(", text) or len(text) > MAX_CHARACTERS:
        return text
    try:
        return prefix_to_infix(text, variable_name, file, line)
    except ParseError:
        if _SURELY_PREFIX.match(text):
            raise
        return text


def variable_name(word: str) -> str:
    """Any symbol can name a variable."""
    name = word.removeprefix("?")
    is_plain = re.fullmatch(NAME, name) and not type_named(name) and name not in ("if", "for", "let", "in")
    return name if is_plain and name not in NAMED_CONSTANTS else f"`{name}`"


def prefix_to_infix(text: str, variable: Callable[[str], str], file: str, line: int) -> str:
    """`variable` spells each symbol that is not a number, or raises ValueError."""

    def error(cause: str, offset: int, kind: type[ParseError] = ParseError) -> ParseError:
        start = text.rfind("\n", 0, offset) + 1
        source = text[start:].partition("\n")[0]
        return kind(cause, file, line + text.count("\n", 0, start), offset - start + 1, source)

    stack: list[tuple[int, list[str]]] = [(0, [])]
    for count, match in enumerate(_WORD.finditer(text)):
        word, at = match[0], match.start()
        try:
            if word[0] in ";#":
                continue
            if count >= MAX_WORDS or len(stack) > MAX_DEPTH + 1:
                raise ValueError(f"the limits are {MAX_WORDS:,} words, nested {MAX_DEPTH:,} deep")
            if not word.isascii() and (problem := look_alike(word)):
                raise ValueError(problem)
            if len(stack) == 1 and (stack[0][1] or word == ")"):
                raise ValueError(f"expected the end, but found '{word[:40]}'")
            if word == "(":
                if len(stack) > 1 and not stack[-1][1]:
                    raise ValueError("expected an operator, but found '('")
                stack.append((at, []))
            elif word == ")":
                at, parts = stack.pop()
                stack[-1][1].append(_applied(*parts))
            else:
                is_operator = len(stack) > 1 and not stack[-1][1]
                stack[-1][1].append(word if is_operator else _atom(word, variable))
        except ValueError as cause:
            raise error(str(cause), at) from None
        except LookupError as cause:
            raise error(str(cause), at, NoSuchOperator) from None
    if len(stack) > 1 or not stack[0][1]:
        raise error("this ( is never closed" if stack[1:] else "expected an expression", stack[-1][0])
    return stack[0][1][0]


def _atom(word: str, variable: Callable[[str], str]) -> str:
    if _NUMBER.fullmatch(word) or word in NAMED_CONSTANTS:
        return word.removeprefix("+")
    if not re.fullmatch(r"(?:\?\w|[^\W\d])[\w.$'-]*", word):
        raise ValueError(f"expected a name or a number, but found '{word[:40]}'")
    return variable(word)


def _applied(head: str = "", *operands: str) -> str:
    head = head.lower()
    if not operands and _NUMBER.fullmatch(head):
        return head
    if head in ("->", "=>", "implies") and len(operands) == 2:
        return f"(!({operands[0]}) || {operands[1]})"
    if head in _PREFIXES and len(operands) == 1:
        return f"({_PREFIXES[head]}({operands[0]}))"
    if symbol := _SYMBOLS.get(head):
        if len(operands) != 2 and not (len(operands) > 2 and symbol in _CHAINED):
            raise ValueError(f"{head} takes 2 operands, not {len(operands)}")
        return f"({f' {symbol} '.join(operands)})"
    name = _CALLS.get(head, head)
    if not operands or not (builtin_call(name) or name in REDUCTIONS):
        raise LookupError(f"there is no operator '{head[:40]}' of {len(operands)} operands")
    return f"{name}({', '.join(operands)})"
