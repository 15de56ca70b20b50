"""The values that a setting of the workbench may have. A compilation takes some of them, under the same names."""

from __future__ import annotations

import difflib
import math
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from .extract import EXTRACTORS, Cost, CostFunction, CostModel
from .extract.costs import COST_MODELS
from .ir.errors import HalideError
from .ir.operators import OPERATORS
from .plugins import Plugin, installed, plugin_of

# Gives the value as it is kept, or raises ValueError with what was expected.
Check = Callable[[Any], Any]


def whole(least: int, most: int = 10**12) -> Check:
    def check(value: Any) -> int:
        if type(value) is not int or not least <= value <= most:
            raise ValueError(f"a whole number from {least} to {most:,}")
        return value

    return check


def positive(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value <= 1e9:
        raise ValueError("a number above 0")
    return float(value)


def text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("text in quotes")
    return value


def texts(value: Any) -> tuple[str, ...]:
    listed = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(each, str | os.PathLike) for each in listed):
        raise ValueError("text in quotes, or a list of texts")
    return tuple(map(os.fspath, listed))


def switch(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError("true or false")
    return value


def one_of(choices: Iterable[str]) -> Check:
    def check(value: Any) -> Any:
        if not isinstance(value, str) or value not in choices:
            raise ValueError("one of " + ", ".join(map(repr, choices)))
        return value

    return check


def ours_or_plugin(kind: str, names: Collection[str]) -> Check:
    def check(value: Any) -> str | Plugin:
        found = value if isinstance(value, str) and value in names else plugin_of(kind, value)
        if found is None:
            listed = ", ".join(map(repr, [*names, *installed(kind)]))
            raise ValueError(f"one of {listed}, or a function, or its place as 'file.py:name' or 'module:name'")
        return found

    return check


def _cost(value: Any) -> Cost:
    if not isinstance(value, Mapping):
        found = ours_or_plugin("cost", COST_MODELS)(value)
        return COST_MODELS[found] if isinstance(found, str) else CostFunction(found)
    known = {*OPERATORS, "const", "var", "load", "default"}
    if unknown := sorted(map(str, value.keys() - known)):
        raise ValueError(f"costs by operator, but there is no {unknown[0]!r}{nearest(unknown[0], known)}")
    if not all(type(price) in (int, float) and -math.inf < price < math.inf for price in value.values()):
        raise ValueError("costs that are finite numbers")
    return CostModel({**COST_MODELS["size"].operators, **value}, {}, value.get("default", 1))


# Those that both the workbench and a compilation take.
SEARCH_CHECKS: dict[str, Check] = {
    "builtin_rules": switch,
    "baseline": switch,
    "max_iterations": whole(0),
    "max_nodes": whole(1),
    "max_seconds": positive,
    "max_megabytes": whole(200),
    "cost": _cost,
    "extractor": ours_or_plugin("extractor", EXTRACTORS),
    "extractor_seconds": positive,
    "seed": whole(0, 2**31 - 1),
}


def checked(name: str, value: Any, checks: Mapping[str, Check]) -> Any:
    if name not in checks:
        raise HalideError(f"there is no setting {name!r}{nearest(name, checks) or '; use ' + ', '.join(checks)}")
    try:
        return checks[name](value)
    except ValueError as error:
        raise HalideError(f"{name} is {repr(value)[:80]}; expected {error}") from None


def nearest(name: str, known: Iterable[str]) -> str:
    return "".join(f"; did you mean {match!r}?" for match in difflib.get_close_matches(name, sorted(known), 1))
