"""Reading and writing the user's files."""

from __future__ import annotations

import os
from pathlib import Path

from ..ir.errors import HalideError

PathLike = str | os.PathLike[str]


def read_text(path: PathLike) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise HalideError(f"cannot read {path}: {error.strerror}") from None


def write_text(path: PathLike, text: str, encoding: str = "utf-8") -> None:
    try:
        Path(path).write_text(text, encoding=encoding, errors="replace", newline="")
    except OSError as error:
        raise HalideError(f"cannot write {path}: {error.strerror}") from None


def numbered_queries(path: PathLike) -> list[tuple[int, str]]:
    """The lines of an expression file that are neither blank nor comments."""
    lines = enumerate(read_text(path).split("\n"), 1)
    return [(number, line) for number, line in lines if line.strip() and not line.lstrip().startswith(("#", ";"))]
