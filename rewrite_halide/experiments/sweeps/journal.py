"""The results on disk: one JSON object a line, only ever appended."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path

from ...ir.errors import HalideError
from ..egraphs.egraph import RESULT_VERSION
from .trials import Row

_ROW_START = b'{"version":'


class Journal:
    """It is locked while it is open, so that two runs can't both do a trial."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("a+b", buffering=0)
        except OSError as error:
            raise HalideError(f"cannot write {path}: {error.strerror}") from None
        try:
            self._lock()
            self.rows = self._read()
        except BaseException:
            self.close()
            raise

    def append(self, row: Row) -> None:
        pending = json.dumps(row).encode() + b"\n"
        try:
            while pending:
                pending = pending[self._file.write(pending) :]
            os.fsync(self._file.fileno())
        except OSError as error:
            raise HalideError(f"cannot write {self._path}: {error.strerror}") from None
        self.rows.append(row)

    def close(self) -> None:
        self._file.close()

    def _lock(self) -> None:
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise HalideError(f"another run is writing {self._path}") from None

    def _read(self) -> list[Row]:
        self._file.seek(0)
        content = self._file.read()
        *lines, unfinished = content.split(b"\n")
        rows = [self._row(line, number) for number, line in enumerate(lines, 1) if line.strip()]
        try:
            rows.append(self._row(unfinished, len(lines) + 1))
            self._file.write(b"\n")
        except _Damaged:  # a kill came in the middle of a line, so its trial is not done
            if not _ROW_START.startswith(unfinished.strip(b" \t\r\0")[: len(_ROW_START)]):
                raise
            self._file.truncate(len(content) - len(unfinished))
        return rows

    def _row(self, line: bytes, number: int) -> Row:
        try:
            row = json.loads(line)
        except ValueError:
            row = None
        if not isinstance(row, dict) or not {"version", "key"} <= row.keys():
            raise _Damaged(f"{self._path}:{number}: this is not a row of results; delete the line to redo its trial")
        if row["version"] != RESULT_VERSION:
            found = f"this row has version {row['version']}, and this release reads {RESULT_VERSION}"
            raise HalideError(f"{self._path}:{number}: {found}; choose another output folder")
        return row


class _Damaged(HalideError):
    pass
