"""What happens when a script uses a part of Halide's API that is missing here, or a name that neither has."""

from __future__ import annotations

import tomllib
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from enum import Enum, EnumType
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from ..ir.errors import HalideError


class NotOffered(HalideError, AttributeError):
    """Also an AttributeError, so that `hasattr` works."""


class Omission(Enum):
    """The parts of Halide that stay out on purpose."""

    AHEAD_OF_TIME = "ahead-of-time compilation"
    EXTERN = "extern functions"
    AUTODIFF = "autodiff"
    SERIALISATION = "serialisation"
    HALF_FLOATS = "16-bit floats"


class StaysOut(NotOffered):
    omission: Omission


def stays_out(name: str, omission: Omission) -> NoReturn:
    error = StaysOut(f"{name} is not offered by rewrite_halide, which leaves out {omission.value}")
    error.omission = omission
    raise error


def not_offered(name: str) -> NoReturn:
    raise NotOffered(f"{name} is not offered by rewrite_halide (docs/api.md lists what is)")


@cache
def missing_names() -> dict[str, list[str]]:
    """The public names of Halide 21 that are not offered, by the module or class that has them."""
    return tomllib.loads(Path(__file__).with_name("not_offered.toml").read_text("utf-8"))


@cache
def omitted_names() -> dict[tuple[str, str], Omission]:
    """Why a name is missing, by its module or class and itself."""
    table = tomllib.loads(Path(__file__).with_name("omissions.toml").read_text("utf-8"))
    return {
        (owner, name): Omission[key]
        for key, groups in table.items()
        for group in groups
        for owner in group["owners"]
        for name in group["names"]
    }


def _no_attribute(owner: str, name: str, offered: Iterable[str]) -> NoReturn:
    """Tell a part of Halide that is missing from a slip of the keyboard."""
    if name.startswith("_"):  # Python and NumPy try these all the time
        raise AttributeError(f"{owner} has no attribute {name!r}")
    if omission := omitted_names().get((owner, name)):
        stays_out(f"{owner}.{name}", omission)
    if name in missing_names().get(owner, ()):
        not_offered(f"{owner}.{name}")
    spellings = {each.lower(): each for each in offered if not each.startswith("_")}
    near = get_close_matches(name.lower(), spellings, 1)
    hint = f". Did you mean {spellings[near[0]]!r}?" if near else ""
    raise AttributeError(f"{owner} has no attribute {name!r}{hint}")


def module_getattr(module: str, offered: Iterable[str]) -> Callable[[str], NoReturn]:
    return lambda name: _no_attribute(module, name, offered)


class HalideClass:
    __slots__ = ()

    if not TYPE_CHECKING:  # or every misspelt attribute would type-check

        def __getattr__(self, name):
            _no_attribute(type(self).__name__, name, dir(type(self)))


class _HalideEnumType(EnumType):
    if not TYPE_CHECKING:

        def __getattr__(cls, name):
            if not name.startswith("_") and name in cls._member_map_:
                return cls._member_map_[name]
            _no_attribute(cls.__name__, name, vars(cls).get("_member_map_", ()))


class HalideEnum(Enum, metaclass=_HalideEnumType):
    pass


def member_name(enum: type[HalideEnum], value: object) -> str:
    if not isinstance(value, enum):
        raise HalideError(f"expected one of {', '.join(map(str, enum))}, not {value!r}")
    return value.name
