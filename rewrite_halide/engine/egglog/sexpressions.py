"""egglog's syntax, as nested lists."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

Expression = Any  # a word, or a list of expressions

_WORD = re.compile(r'"[^"]*"|;.*|[()]|[^\s();]+')


def read(text: str) -> list[Expression]:
    stack: list[list[Expression]] = [[]]
    for word in _WORD.findall(text):
        if word == "(":
            stack.append([])
        elif word == ")":
            finished = stack.pop()
            stack[-1].append(finished)
        elif word[0] != ";":
            stack[-1].append(word)
    return stack[0]


def write(expression: Expression) -> str:
    return expression if isinstance(expression, str) else f"({' '.join(map(write, expression))})"


def parts(expression: Expression) -> Iterator[Expression]:
    yield expression
    if isinstance(expression, list):
        for inner in expression:
            yield from parts(inner)


def is_variable(expression: Expression) -> bool:
    return isinstance(expression, str) and not re.fullmatch(r'-?[0-9]+|".*"', expression)
