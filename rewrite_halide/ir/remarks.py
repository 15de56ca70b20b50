"""What passes say, as they decide, of the loops that they leave scalar or serial. A profile shows it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# A loop by its variable, a stage by its Func and index, or None for any stage of which nothing else is said.
Subject = str | tuple[str, int] | None
Remarks = dict[Subject, str]

_collected: ContextVar[Remarks | None] = ContextVar("remarks", default=None)


def remark(subject: Subject, reason: str, *, unless_said: bool = False) -> None:
    """As a rule, it replaces an earlier remark on the subject."""
    if (remarks := _collected.get()) is not None and not (unless_said and subject in remarks):
        remarks[subject] = reason


@contextmanager
def collecting_remarks() -> Iterator[Remarks]:
    remarks: Remarks = {}
    token = _collected.set(remarks)
    try:
        yield remarks
    finally:
        _collected.reset(token)
