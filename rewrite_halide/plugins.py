"""A user's function in the place of a part of ours: given as it is, or by an entry point's name or reference."""

from __future__ import annotations

import os
import pkgutil
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from .ir.errors import HalideError
from .ir.locks import fork_safe_lock

# The compiler asks its questions on several threads, which a user's function need not expect.
_one_at_a_time = fork_safe_lock()


class Plugin:
    """It equals another of the same function. Only one with a `reference` can go to another process."""

    def __init__(self, kind: str, function: Callable[..., Any], reference: str | None = None) -> None:
        self.kind, self.function, self.reference = kind, function, reference
        self.name = reference or str(getattr(function, "__name__", type(function).__name__))
        # Each look at a method makes a new object, and a callable object may have no hash.
        self._identity = id(getattr(function, "__self__", None)), id(getattr(function, "__func__", function))

    def __call__(self, *arguments: Any) -> Any:
        try:
            with _one_at_a_time:
                return self.function(*arguments)
        except Exception as error:
            raise self.refusal(f"raised {type(error).__name__}: {error}") from error

    def refusal(self, cause: str) -> HalideError:
        return HalideError(f"the {self.kind} {self.name} {cause}")

    @property
    def file(self) -> Path | None:
        """Where its code is."""
        if script := _script_of(self.reference or ""):
            return Path(script)
        path = getattr(sys.modules.get(getattr(self.function, "__module__", "")), "__file__", None)
        return Path(path) if path else None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Plugin) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def __reduce__(self) -> tuple[Any, ...]:
        assert self.reference, "a function that has no reference stays in its process"
        return plugin_of, (self.kind, self.reference)


def plugin_of(kind: str, given: object) -> Plugin | None:
    """Of a callable, `file.py:name`, `module:name`, or the name of an entry point in `rewrite_halide.{kind}s`."""
    if callable(given):
        return given if isinstance(given, Plugin) else Plugin(kind, given)
    if not isinstance(given, str):
        return None
    reference = anchored(given, Path()) if ":" in given else _entry_points(kind, *sys.path).get(given)
    if reference is None:
        return None
    try:
        if script := _script_of(reference):
            found = getattr(_module_from(script, Path(script).read_bytes()), reference.rpartition(":")[2])
        else:
            found = pkgutil.resolve_name(reference)
    except Exception as error:
        raise HalideError(f"cannot load the {kind} {given}: {type(error).__name__}: {error}") from error
    if not callable(found):
        raise HalideError(f"the {kind} {given} is {repr(found)[:60]}, which cannot be called")
    plugin = Plugin(kind, found, reference)
    plugin.name = given
    return plugin


def anchored(given: Any, folder: Path) -> Any:
    """A reference to a script, with its path taken from this folder. Any other value is given back."""
    return os.path.abspath(folder / given) if isinstance(given, str) and _script_of(given) else given


def installed(kind: str) -> list[str]:
    return sorted(_entry_points(kind, *sys.path))


def _script_of(reference: str) -> str | None:
    place = reference.rpartition(":")[0]
    return place if place.endswith(".py") else None


@lru_cache(maxsize=8)
def _entry_points(kind: str, *search_path: str) -> dict[str, str]:
    return {each.name: f"{each.module}:{each.attr or ''}" for each in entry_points(group=f"rewrite_halide.{kind}s")}


@lru_cache(maxsize=32)
def _module_from(path: str, source: bytes) -> ModuleType:
    """An edited script gives new functions, and so nothing that was made with the old ones is reused."""
    module = sys.modules[path] = ModuleType(path)  # where a dataclass looks for its module
    module.__file__ = path
    sys.path.insert(0, folder := os.path.dirname(path))
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    finally:
        with suppress(ValueError):
            sys.path.remove(folder)
    return module
