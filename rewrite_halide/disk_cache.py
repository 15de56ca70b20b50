"""Results on disk, a file each, shared by all processes. A missing, damaged or unwritable entry only costs time."""

from __future__ import annotations

import hashlib
import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

from platformdirs import user_cache_dir

from .process import truth_of

MOST_BYTES = 128 << 20  # on each shelf
_ENTRY = re.compile(r"[0-9a-f]{64}(\.[0-9a-f]{16})?")  # or its draft
_TRIMS = 64  # of a shelf, while one process fills it
_room: dict[Path, int] = {}  # the bytes that may be written to a shelf before it is trimmed again


class Entry:
    """The place of one result on a shelf, which is a folder for results of one kind. With no key it has none."""

    def __init__(self, shelf: str, key: bytes | None) -> None:
        setting = os.environ.get("REWRITE_HALIDE_CACHE", "")
        folder = user_cache_dir("rewrite-halide") if not setting or truth_of(setting) else setting
        self._name = hashlib.sha256(key or b"").hexdigest()
        is_off = key is None or truth_of(setting) is False
        # As text, since making a Path takes longer than reading a small entry, and a rule file has thousands.
        self._path = None if is_off else os.path.join(os.path.expanduser(folder), shelf, self._name)

    def read(self) -> bytes | None:
        if self._path is None:
            return None
        try:
            with open(self._path, "rb", buffering=0) as file:
                seal, _, body = file.read().partition(b"\n")
        except OSError:
            return None
        with suppress(OSError):
            os.utime(self._path)  # which puts it last in line for removal
        return body if seal == self._seal(body) else None

    def write(self, body: bytes) -> bool:
        """Says whether it was kept."""
        if self._path is None:
            return False
        draft = Path(f"{self._path}.{os.urandom(8).hex()}")
        shelf = draft.parent
        with suppress(OSError):
            shelf.mkdir(0o700, parents=True, exist_ok=True)
            try:
                draft.write_bytes(self._seal(body) + b"\n" + body)
                draft.replace(self._path)  # so that another process sees all of it or none
            finally:
                draft.unlink(missing_ok=True)
            _room[shelf] = _room.get(shelf, 0) - len(body)
            if _room[shelf] < 0:
                _room[shelf] = min(_trim(shelf), MOST_BYTES // _TRIMS)
            return True
        return False

    def _seal(self, body: bytes) -> bytes:
        return hashlib.sha256(self._name.encode() + body).hexdigest().encode()


def _trim(shelf: Path) -> int:
    """Keep the entries that were used last, and give the bytes to spare. Another process may be removing the same."""
    entries = []
    for file in os.scandir(shelf):
        with suppress(OSError):
            if _ENTRY.fullmatch(file.name):
                entries.append((file.stat().st_mtime_ns, file.stat().st_size, file.path))
    kept = 0
    for _, size, path in sorted(entries, reverse=True):
        kept += size
        if kept > MOST_BYTES:
            with suppress(OSError):
                os.unlink(path)
    return MOST_BYTES - kept


@cache
def source_digest(*patterns: str) -> bytes:
    """Of some files of this package. It serves as their version, and changes with any edit."""
    paths = sorted(path for pattern in patterns for path in Path(__file__).parent.glob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths if path.is_file())).digest()
