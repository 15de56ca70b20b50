"""The folder in which PoCL builds and keeps machine code. PoCL aborts the process if a write there fails."""

from __future__ import annotations

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

LEAST_FREE_BYTES = 32 << 20
_PROBE_BYTES = 64 << 10


class _Choice:
    folder: Path | None = None


_chosen = _Choice()


def keeps_programs() -> bool:
    """Whether a later process will find what is built now."""
    return _chosen.folder in (None, _usual_folder()) and _is_caching()


def current_folder() -> Path:
    return _chosen.folder or _usual_folder()


def choose_folder() -> None:
    """Before PoCL starts: if its usual folder is of no use, point it at a temporary one. This sets a variable."""
    _chosen.folder = _usual_folder()
    if is_usable(_chosen.folder):
        return
    for parent in (None, "/dev/shm"):
        with suppress(OSError):
            folder = Path(tempfile.mkdtemp(prefix="rewrite-halide-", dir=parent))
            remove_after(None, folder)
            if is_usable(folder):
                _chosen.folder = folder
                os.putenv("POCL_CACHE_DIR", folder)
                return


def is_usable(folder: Path) -> bool:
    """Whether PoCL can write a library there, and load it."""
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as probe:  # a quota does not show in the free space
            probe.write(bytes(_PROBE_BYTES))
        is_executable = not hasattr(os, "ST_NOEXEC") or not os.statvfs(folder).f_flag & os.ST_NOEXEC
        has_room = shutil.disk_usage(folder).free >= LEAST_FREE_BYTES
        return is_executable and has_room and all(map(is_writable_folder, folder.glob("??")))
    except OSError:
        return False


def is_writable_folder(path: Path) -> bool:
    return path.is_dir() and os.access(path, os.R_OK | os.W_OK | os.X_OK)


def remove_after(owner: object, folder: Path) -> None:
    """Remove the folder when its owner is freed, or else when this process ends."""
    from multiprocessing.util import Finalize  # unlike atexit, it also runs in a worker, and never in a later fork

    Finalize(owner, shutil.rmtree, (folder, True), exitpriority=0)


def _is_caching() -> bool:
    return os.environ.get("POCL_KERNEL_CACHE", "1").startswith("1")


def _usual_folder() -> Path:
    """As PoCL finds it."""
    if folder := os.environ.get("POCL_CACHE_DIR"):
        return Path(folder)
    home = Path(os.environ["HOME"], ".cache") if "HOME" in os.environ else Path("/tmp")
    return Path(os.environ.get("XDG_CACHE_HOME") or home, "pocl", "kcache" if _is_caching() else "uncached")
