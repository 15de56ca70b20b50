"""The decorators that give generators their names, and finding a generator by name."""

from __future__ import annotations

from collections import abc
from typing import Any, Unpack

from ...ir.errors import HalideError
from ..execution.callables import Callable
from ..options import Keywords
from ..target import Target
from .context import GeneratorContext
from .instances import Generator, checked_name, checked_settings

_registered: dict[str, type[Generator]] = {}


def _register(name: str, cls: type, **members: Any) -> type[Generator]:
    """A class that is defined again, as in a notebook, takes its own place."""
    identity = {"__module__": cls.__module__, "__qualname__": cls.__qualname__, "__doc__": cls.__doc__}
    if (old := _registered.get(name)) and (old.__module__, old.__qualname__) != (cls.__module__, cls.__qualname__):
        raise HalideError(f"the name {name!r} is taken by the generator {old.__module__}.{old.__qualname__}")
    bases = (cls,) if issubclass(cls, Generator) else (cls, Generator)
    _registered[name] = type(cls.__name__, bases, {"_generator_name": name, **identity, **members})
    return _registered[name]


def generator(name: str = "") -> abc.Callable[[type], type[Generator]]:
    """Makes a class a generator. Its name is the class's unless one is given, after its module's if it is imported."""
    if not isinstance(name, str):
        raise HalideError("generator takes a name or nothing: write @hl.generator(), with the parentheses")

    def decorate(cls: type) -> type[Generator]:
        if not isinstance(cls, type):
            raise HalideError(f"@generator() goes before a class, not before {cls!r}")
        return _register(name or f"{cls.__module__}.{cls.__qualname__}".removeprefix("__main__."), cls)

    return decorate


def alias(**aliases: abc.Mapping[str, Any]) -> abc.Callable[[type[Generator]], type[Generator]]:
    """Gives a generator more names, each with its own generator_params."""

    def decorate(cls: type[Generator]) -> type[Generator]:
        if not getattr(cls, "_generator_name", ""):
            raise HalideError("@alias goes on the line above @generator()")
        for name, settings in aliases.items():
            _register(checked_name(name), cls, _alias_settings=checked_settings(settings))
        return cls

    return decorate


def create_callable_from_generator(
    context: GeneratorContext | Target | None = None,
    name: str = "",
    generator_params: abc.Mapping[str, Any] = {},
    *,
    target: Target | None = None,
    **keywords: Unpack[Keywords],
) -> Callable:
    if name not in _registered:
        raise HalideError(f"there is no generator named {name!r}. The names are: {', '.join(_registered) or 'none'}")
    given: Any = target if context is None else context
    with given if isinstance(given, GeneratorContext) else GeneratorContext(given):
        return _registered[name]._made(generator_params).compile_to_callable(**keywords)
