"""Reading and writing the user's files."""

from __future__ import annotations

import os
import stat
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from ..ir.errors import HalideError
from ..reasoning import holds_expression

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


def require_separate(outputs: Mapping[str, PathLike | None], inputs: Iterable[PathLike]) -> None:
    """Refuse an output that is an input or another output, however the paths are spelled. Keys name the outputs."""
    taken = {_identity(path): f"the input {path}" for path in inputs}
    for name, path in outputs.items():
        if path is not None and (identity := _identity(path)) is not None:
            if identity in taken:
                raise HalideError(f"{name} would write over {taken[identity]}; choose another path")
            taken[identity] = f"the output of {name}"


def _identity(path: PathLike) -> Hashable:
    """What all names of one file share. None for a device or a pipe, where writing loses nothing."""
    resolved = os.path.realpath(path)
    for spelling in (path, resolved):  # the first may lead through a folder that is yet to be made
        with suppress(OSError):
            status = os.stat(spelling)
            return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
    return os.path.normcase(resolved)


def numbered_queries(path: PathLike) -> list[tuple[int, str]]:
    """The lines of an expression file that are neither blank nor comments."""
    lines = enumerate(read_text(path).split("\n"), 1)
    return [(number, line) for number, line in lines if holds_expression(line)]
