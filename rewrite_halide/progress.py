"""A line on the terminal that says what a long compilation is doing."""

from __future__ import annotations

import shutil
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

QUIET_SECONDS = 2.0
_REDRAW_SECONDS = 0.25


class _Line:
    """It is drawn by a thread, since one step of egglog or of a driver can take many seconds."""

    def __init__(self, subject: str, terminal: TextIO) -> None:
        self.step = ""
        self._subject, self._terminal, self._ended = subject, terminal, threading.Event()
        self._thread = threading.Thread(target=self._draw, name="compile progress", daemon=True)
        self._thread.start()

    def _draw(self) -> None:
        started, width, pause = time.monotonic(), 0, QUIET_SECONDS
        with suppress(OSError, ValueError):  # the terminal has gone
            while not self._ended.wait(pause):
                text = f"{self._subject} ({time.monotonic() - started:.0f} s): {self.step}"
                text = "".join(filter(str.isprintable, text))[: shutil.get_terminal_size().columns - 1]
                width, pause = max(width, len(text)), _REDRAW_SECONDS
                print(text.ljust(width), end="\r", file=self._terminal, flush=True)
            if width:
                print(" " * width, end="\r", file=self._terminal, flush=True)

    def erase(self) -> None:
        self._ended.set()
        self._thread.join()


class _Compilation(threading.local):
    subject: str | None = None
    stage = ""
    line: _Line | None = None


_current = _Compilation()


@contextmanager
def watching(subject: str, verb: str = "compiling") -> Iterator[None]:
    """Show the steps that this thread announces, if they last. Until the first step, this costs next to nothing."""
    if _current.subject is not None:
        yield
        return
    _current.subject, _current.stage = f"{verb} {subject}", ""
    try:
        yield
    finally:
        _current.subject = None
        erase()


def announce(step: str) -> None:
    if _current.line is None and _current.subject is not None and sys.stderr and sys.stderr.isatty():
        _current.line = _Line(_current.subject, sys.stderr)
    if _current.line:
        _current.line.step = ", ".join(filter(None, [_current.stage, step]))


def begin(stage: str) -> None:
    """The steps that follow are shown as parts of this."""
    _current.stage = stage
    announce("")


def erase() -> None:
    """Make way for other output."""
    line, _current.line = _current.line, None
    if line:
        line.erase()
