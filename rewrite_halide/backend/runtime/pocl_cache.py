"""Vouches for the files that PoCL keeps of a program. PoCL loads them unchecked, and a damaged one kills the process.

Each build is of a copy of the program with a random name, so PoCL gives it a folder that no other has had. Our own
cache records that name with the digests of the folder's files. The copy is used again only while they all match.
"""

from __future__ import annotations

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

from ...disk_cache import Entry
from ..drivers.pocl_folder import current_folder, is_writable_folder, keeps_programs, remove_after


class ProgramCopy:
    def __init__(self, key: bytes) -> None:
        self._entry = Entry("kernels", os.fsencode(current_folder()) + b"\0" + key)
        self._name, self._digests = f"copy_{os.urandom(16).hex()}", dict[str, str]()
        self._folder: Path | None = None
        if keeps_programs() and (record := self._entry.read()):
            name, place, digests = json.loads(record)
            with suppress(OSError):
                if _digests_in(current_folder() / place) == digests:
                    self._name, self._folder, self._digests = name, current_folder() / place, digests

    @property
    def suffix(self) -> str:
        """The OpenCL C that makes the source this copy."""
        return f"\n__kernel void {self._name}(void) {{}}\n"

    def record(self) -> None:
        """After the build, and after each launch for which PoCL may have made machine code."""
        if not keeps_programs():
            return
        with suppress(OSError):
            is_new, self._folder = self._folder is None, self._folder or self._find()
            digests = _digests_in(self._folder) | self._digests
            if digests != self._digests:
                self._digests, place = digests, str(self._folder.relative_to(current_folder()))
                if not self._entry.write(json.dumps([self._name, place, digests]).encode()) and is_new:
                    remove_after(self, self._folder)  # nobody will know its name

    def _find(self) -> Path:
        """PoCL names the folder by a hash of its own making, two levels down."""
        for prefix in _newest_first(current_folder()):
            for folder in _newest_first(prefix):
                with suppress(OSError):
                    if self._name.encode() in (folder / "program.bc").read_bytes():
                        return folder
        raise FileNotFoundError(self._name)


def _newest_first(parent: Path) -> list[Path]:
    times = {}
    for entry in os.scandir(parent):
        with suppress(OSError):  # another process has removed it
            if entry.is_dir():
                times[Path(entry.path)] = entry.stat().st_mtime_ns
    return sorted(times, key=times.__getitem__, reverse=True)


def _digests_in(folder: Path) -> dict[str, str]:
    paths = list(folder.rglob("*"))
    if not all(map(is_writable_folder, [folder, *filter(Path.is_dir, paths)])):
        raise PermissionError(folder)
    files = (path for path in paths if path.suffix in (".bc", ".so"))
    return {str(file.relative_to(folder)): hashlib.sha256(file.read_bytes()).hexdigest() for file in files}
