"""The rules that can't be read, and what becomes of the rest."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...ir.errors import HalideError
from ...ir.text.tokens import ParseError
from .model import Rule

_MOST_SHOWN = 5  # of the skipped rules, in a warning


class NoCounterpart(ParseError):
    """No mistake: the other tool's rule says something that the IR or the rule language lacks."""


class Found(NamedTuple):
    """A rule in another tool's file."""

    line: int
    name: str
    text: str | ParseError  # in the rule language, without the name


@dataclass(frozen=True)
class Unread:
    """A rule or a setting that can't be read; or a whole file, which has no line."""

    name: str | None
    file: str
    line: int | None
    error: HalideError
    is_skipped: bool = False  # it is no mistake, but another tool's rule with no counterpart here

    @property
    def cause(self) -> str:
        return self.error.cause if isinstance(self.error, ParseError) else str(self.error)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.name}: skipped: {self.cause}" if self.is_skipped else str(self.error)


class Mistakes(ParseError):
    """Several mistakes. Its place is that of the first that has one."""

    def __init__(self, errors: Sequence[HalideError]) -> None:
        placed = (error.args for error in errors if isinstance(error, ParseError))
        super().__init__(*next(placed, (str(errors[0]), "", 1, 1, "")))
        self.errors = errors

    def __reduce__(self) -> tuple[object, ...]:
        return Mistakes, (self.errors,)

    def __str__(self) -> str:
        return "\n".join([f"the rules have {len(self.errors)} mistakes:", *map(str, self.errors)])


def accepted(lines: Iterable[Rule | Unread]) -> list[Rule]:
    """The rules. Raises HalideError, which lists every mistake, if there is any."""
    lines = list(lines)
    unread = [line for line in lines if isinstance(line, Unread)]
    if errors := [each.error for each in unread if not each.is_skipped]:
        raise Mistakes(errors) if errors[1:] else errors[0].with_traceback(None)
    if unread:
        more = ["`rewrite-halide check` lists the others"] * (len(unread) > _MOST_SHOWN)
        heading = f"going on without {len(unread)} of {len(lines)} rules:"
        warnings.warn("\n".join([heading, *map(str, unread[:_MOST_SHOWN]), *more]), RuntimeWarning, stacklevel=3)
    return [line for line in lines if isinstance(line, Rule)]
