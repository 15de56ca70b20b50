"""What happens when a script uses a part of Halide's API that is missing here."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, EnumType
from typing import TYPE_CHECKING, NoReturn

from ..ir.errors import HalideError


class NotOffered(HalideError, AttributeError):
    """Also an AttributeError, so that `hasattr` works."""


def not_offered(name: str) -> NoReturn:
    raise NotOffered(f"{name} is not offered by rewrite_halide (docs/api.md lists what is)")


def module_getattr(module: str) -> Callable[[str], NoReturn]:
    return lambda name: not_offered(f"{module}.{name}")


class HalideClass:
    __slots__ = ()

    if not TYPE_CHECKING:  # or every misspelt attribute would type-check

        def __getattr__(self, name):
            not_offered(f"{type(self).__name__}.{name}")


class _HalideEnumType(EnumType):
    if not TYPE_CHECKING:

        def __getattr__(cls, name):
            if not name.startswith("_") and name in cls._member_map_:
                return cls._member_map_[name]
            not_offered(f"{cls.__name__}.{name}")


class HalideEnum(Enum, metaclass=_HalideEnumType):
    pass


def member_name(enum: type[HalideEnum], value: object) -> str:
    if not isinstance(value, enum):
        raise HalideError(f"expected one of {', '.join(map(str, enum))}, not {value!r}")
    return value.name
