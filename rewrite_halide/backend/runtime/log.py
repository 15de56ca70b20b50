"""The log of one launch: what its kernel prints, and the assertion that fails in it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl

from ... import progress
from ...ir.buffers import Array
from ...ir.errors import HalideError
from ..messages import HEADER_ROWS, Message
from .connection import Connection

_MOST_WORDS = 1 << 22


class Log:
    """It lies on the device, and only the rows that were written come back."""

    def __init__(self, messages: Sequence[Message], connection: Connection) -> None:
        self._messages, self._queue = messages, connection.queue
        self._width = 1 + max(len(message.types) for message in messages)
        self._room = 0 if all(message.is_failure for message in messages) else _MOST_WORDS // self._width
        self._buffer: Any = connection.pool.allocate(8 * self._width * (HEADER_ROWS + self._room))
        cl.enqueue_fill_buffer(self._queue, self._buffer, np.zeros(1, np.uint32), 0, 8)

    @property
    def arguments(self) -> list[Any]:
        return [self._buffer, np.uint32(self._width), np.uint32(HEADER_ROWS + self._room)]

    def report(self, is_quiet: bool) -> None:
        """Once the kernel has ended: print the lines, and raise the failure."""
        lines, failed = map(int, self._rows(1)[0, :1].view(np.uint32))
        lines = 0 if is_quiet else lines
        rows = self._rows(HEADER_ROWS + min(lines, self._room))
        progress.erase()
        for row in rows[HEADER_ROWS:]:
            print(self._in_words(row), end="")
        if lines > self._room:
            print(f"(only the first {self._room} lines of this kernel are shown)")
        if failed:
            raise HalideError(self._in_words(rows[1]))

    def _rows(self, count: int) -> Array:
        rows = np.empty((count, self._width), np.uint64)
        cl.enqueue_copy(self._queue, rows, self._buffer)
        return rows

    def _in_words(self, row: Array) -> str:
        message = self._messages[int(row[0])]
        words = zip(row[1:], message.types, strict=False)
        return message.in_words((word.astype(f"u{max(8, t.bits) // 8}").view(t.dtype) for word, t in words))
