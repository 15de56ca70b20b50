"""What a pipeline's script uses, and whether that is still the same.

A dependency is named `kind:what`:

    file:lib/taps.py   a file, or the names in a folder, by its path from the script's folder, so that a study can move
    here:data.csv      the same, where the script gave a path from the current folder
    import:scipy       where a top-level module is found, and all of it if it is installed
    variable:SIZE      an environment variable
"""

from __future__ import annotations

import hashlib
import os
import site
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import all_suffixes
from importlib.util import source_from_cache
from pathlib import Path
from types import FrameType
from typing import Any

Used = dict[str, str | None]  # each dependency's fingerprint, which is None for one that is absent

_OURS = os.path.join(Path(__file__).parents[2], "")
_PACKAGES = tuple(os.path.join(each, "") for each in (*site.getsitepackages(), site.getusersitepackages()))
_INSTALLED = (*_PACKAGES, os.path.join(sysconfig.get_path("stdlib"), ""))
_NOT_DATA = ("/proc/", "/sys/", "/dev/")


def fingerprint(name: str, script: Path, environment: Mapping[str, str], search_path: Sequence[str]) -> str | None:
    kind, _, what = name.partition(":")
    if kind == "variable":
        return _digest([environment[what]]) if what in environment else None
    if kind == "import":
        return _digest(_places_of(what, script, search_path))
    (path,) = files_among([name], script)
    try:
        if path.is_dir():
            return _digest(sorted(set(os.listdir(path)) - {"__pycache__"}))
        return _content(path) if path.is_file() else None
    except OSError:
        return None


def files_among(names: Iterable[str], script: Path) -> Iterator[Path]:
    for kind, _, what in (name.partition(":") for name in names):
        if kind in ("file", "here"):
            yield script.parent / what if kind == "file" else Path(what)


def _places_of(module: str, script: Path, search_path: Sequence[str]) -> Iterator[str]:
    folders = dict.fromkeys(os.path.abspath(each) for each in (str(script.parent), *search_path))
    for path in (Path(folder, module + suffix) for folder in folders for suffix in ("", *all_suffixes())):
        if os.path.exists(path) and str(path).startswith(_INSTALLED):
            for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
                if file.is_file() and "__pycache__" not in file.parts:  # its binaries are too large to read each time
                    yield f"{file.name} {_content(file) if file.suffix == '.py' else file.stat().st_size}"
        elif os.path.exists(path):
            yield _file_name(path, script)


def _file_name(path: str | Path, script: Path) -> str:
    """Links are kept where they can be, since one may later lead elsewhere."""
    path, folder = Path(path).absolute(), script.parent
    if path.is_relative_to(folder):
        return f"file:{path.relative_to(folder)}"
    return f"file:{os.path.relpath(path.resolve() if '..' in path.parts else path, folder.resolve())}"


def _content(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:20]


def _digest(parts: Iterable[str]) -> str:
    return hashlib.sha256(ascii(list(parts)).encode()).hexdigest()[:20]


@contextmanager
def watched(script: Path, report: Callable[[Used], object]) -> Iterator[None]:
    """Report each dependency just before it is used. The hooks stay, so this is for a process that runs one script."""
    watcher = _Watcher(script, report)

    class Environment(type(os.environ)):  # type: ignore[misc]
        def __getitem__(self, name: str) -> Any:
            watcher.on_variable(name)
            return super().__getitem__(name)

    watcher.note(_file_name(script, script))
    os.environ.__class__ = Environment
    sys.meta_path.insert(0, watcher)
    sys.addaudithook(watcher.on_event)
    sys.dont_write_bytecode = True
    try:
        yield
    finally:
        watcher.is_on = False


class _Watcher:
    def __init__(self, script: Path, report: Callable[[Used], object]) -> None:
        self.is_on = True
        self._script, self._report = script, report
        self._environment, self._search_path, self._folder = dict(os.environ), list(sys.path), os.getcwd()
        self._seen: set[str] = set()
        self._noting = threading.local()

    @property
    def _is_listening(self) -> bool:
        return self.is_on and not getattr(self._noting, "is_busy", False)

    def note(self, name: str) -> None:
        if name not in self._seen:
            self._seen.add(name)
            self._noting.is_busy = True  # a fingerprint opens files too
            try:
                self._report({name: fingerprint(name, self._script, self._environment, self._search_path)})
            finally:
                self._noting.is_busy = False

    def find_spec(self, module: str, folders: Sequence[str] | None, target: object = None) -> None:
        """It finds nothing, and notes where a module is sought, since one that is added there changes the result."""
        if not self._is_listening or module.partition(".")[0] in sys.stdlib_module_names:
            return
        if any(map(_is_ours, _library_frames())):
            return
        if folders is None:
            self.note(f"import:{module}")
            folders = [each for each in sys.path if each not in (*self._search_path, str(self._script.parent))]
        for folder in folders:
            stem = os.path.join(folder, module.rpartition(".")[2])
            if not os.path.abspath(stem).startswith((*_INSTALLED, _OURS)):
                self.note(_file_name(f"{stem}.py", self._script))
                self.note(_file_name(os.path.join(stem, "__init__.py"), self._script))

    def on_variable(self, name: str) -> None:
        """Libraries read many that change from one shell to the next, so only the script's own and Halide's count."""
        callers = map(_module_of, _library_frames())
        if self._is_listening and (name.startswith("HL_") or {*callers} <= {"os", "collections.abc"}):
            self.note(f"variable:{name}")

    def on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "import" and arguments[1]:  # of an extension module, which is loaded without being opened
            event, arguments = "open", (arguments[1], "r", os.O_RDONLY)
        if event not in ("open", "os.listdir", "os.scandir", "sqlite3.connect") or isinstance(arguments[0], int):
            return
        given = os.fsdecode(arguments[0] or ".")
        path = os.path.abspath(given)
        if not self._is_listening or path.startswith((*_INSTALLED, _OURS, *_NOT_DATA)):
            return
        with suppress(ValueError):
            # Bytecode misses an edit that keeps the size, within a second. Without it, Python reads the source.
            if path.endswith(".pyc") and (source := source_from_cache(path)):
                if source.startswith((*_INSTALLED, _OURS)):
                    return
                raise FileNotFoundError(path)
        is_from_here = not os.path.isabs(given) and os.getcwd() == self._folder
        name = f"here:{given}" if is_from_here else _file_name(given, self._script)
        flags = arguments[2] if event == "open" else os.O_RDONLY
        if flags & (os.O_TRUNC | os.O_EXCL):
            self._seen.add(name)  # what it reads there later is its own work
        elif not flags & os.O_WRONLY and _is_for_the_script(is_listing=event.startswith("os.")):
            self.note(name)


def _is_for_the_script(is_listing: bool) -> bool:
    """Not so are our caches, a library's settings as it is imported, and Python's search of folders for a module."""
    frames = list(_library_frames())
    if frames and _module_of(frames[0]).startswith(("importlib._bootstrap", "importlib.metadata")):
        return not is_listing
    return not any(_is_ours(frame) or frame.f_code.co_name == "<module>" for frame in frames)


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _is_ours(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(_OURS) and frame.f_code.co_filename != f"{_OURS}imageio.py"


def _library_frames() -> Iterator[FrameType]:
    """The calls between a hook and the user's nearest line, the innermost first."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_filename.startswith((*_INSTALLED, _OURS, "<frozen")):
        if frame.f_code.co_filename != __file__:
            yield frame
        frame = frame.f_back
