"""What can be set for one run. A setting has one name in Python, in a config file and, with hyphens, as a flag."""

from __future__ import annotations

import difflib
import math
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from ..extract.costs import COST_MODELS, CostModel
from ..extract.extractors import EXTRACTORS
from ..ir.errors import HalideError
from ..ir.operators import OPERATORS

# Gives the value as it is kept, or raises ValueError with what was expected.
Check = Callable[[Any], Any]


class Phase(NamedTuple):
    rules: tuple[str, ...] = ()  # names of rules and rule sets; none stands for all
    iterations: int | None = None  # without a number it runs until it saturates

    def __str__(self) -> str:
        return ",".join(self.rules or ["all"]) + (f":{self.iterations}" if self.iterations else "")


class NodeInfo(NamedTuple):
    """What a cost function is told of a node."""

    op: str  # "add", "select", "const", "var" and so on
    type: str  # of its result's elements: "i32", "f32", "bool"; "none" for a statement
    constants: tuple[int | float | None, ...]  # for each operand, its value if it is a constant


Cost = CostModel | Callable[[NodeInfo], float]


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


def one_of(choices: Iterable[str]) -> Check:
    def check(value: Any) -> Any:
        if not isinstance(value, str) or value not in choices:
            raise ValueError("one of " + ", ".join(map(repr, choices)))
        return value

    return check


def texts(value: Any) -> tuple[str, ...]:
    listed = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(each, str | os.PathLike) for each in listed):
        raise ValueError("text in quotes, or a list of texts")
    return tuple(map(os.fspath, listed))


def _switch(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError("true or false")
    return value


def _names(value: Any) -> tuple[str, ...]:
    return tuple(name for each in texts(value) for name in each.replace(",", " ").split())


def _phases(value: Any) -> tuple[Phase, ...]:
    return tuple(map(_phase, value if type(value) in (list, tuple) else [value])) or (Phase(),)


def _phase(value: Any) -> Phase:
    if isinstance(value, str):
        names, colon, digits = value.rpartition(":")
        value = (
            {"rules": names, "iterations": int(digits)} if colon and digits.strip().isdecimal() else {"rules": value}
        )
    if not isinstance(value, Mapping) or value.keys() - Phase._fields:
        raise ValueError('phases such as "minmax,selects:3", or {rules = ["minmax"], iterations = 3}')
    rules, count = _names(value.get("rules", ())), value.get("iterations")
    return Phase(() if "all" in rules else rules, None if count is None else whole(1)(count))


def _cost(value: Any) -> Cost:
    if callable(value):
        return value  # type: ignore[no-any-return]
    if not isinstance(value, Mapping):
        return COST_MODELS[one_of(COST_MODELS)(value)]
    known = {*OPERATORS, "const", "var", "default"}
    if unknown := value.keys() - known:
        raise ValueError(f"costs by operator, but there is no {min(unknown)!r}{nearest(min(unknown), known)}")
    if not all(type(price) in (int, float) and 0 <= price < math.inf for price in value.values()):
        raise ValueError("costs that are numbers, zero or more")
    return CostModel({**COST_MODELS["size"].operators, **value}, {}, value.get("default", 1))


def _setting(default: Any, check: Check) -> Any:
    return field(default_factory=lambda: default, metadata={"check": check})


@dataclass(frozen=True)
class Settings:
    rules: tuple[str, ...] = _setting((), texts)
    builtin_rules: bool = _setting(True, _switch)
    check_rules: bool = _setting(True, _switch)
    without: tuple[str, ...] = _setting((), _names)
    fast_math: bool = _setting(False, _switch)
    phases: tuple[Phase, ...] = _setting((Phase(),), _phases)
    scheduler: str = _setting("backoff", one_of(("plain", "backoff")))
    match_limit: int = _setting(1000, whole(1))
    ban_length: int = _setting(5, whole(1))
    stop_at_goal: bool = _setting(True, _switch)
    pulse: int = _setting(0, whole(0))
    max_iterations: int = _setting(10, whole(0))
    max_nodes: int = _setting(20_000, whole(1))
    max_seconds: float | None = _setting(None, positive)
    max_megabytes: int = _setting(1200, whole(200))
    cost: Cost = _setting(COST_MODELS["size"], _cost)  # noqa: RUF009
    extractor: str = _setting("greedy", one_of(EXTRACTORS))
    extractor_seconds: float = _setting(10.0, positive)
    seed: int = _setting(0, whole(0, 2**31 - 1))


SETTINGS: dict[str, Check] = {each.name: each.metadata["check"] for each in fields(Settings)}


def checked(name: str, value: Any, checks: Mapping[str, Check] = SETTINGS) -> Any:
    if name not in checks:
        raise HalideError(f"there is no setting {name!r}{nearest(name, checks) or '; use ' + ', '.join(checks)}")
    try:
        return checks[name](value)
    except ValueError as error:
        raise HalideError(f"{name} is {repr(value)[:80]}; expected {error}") from None


def settings_of(given: Mapping[str, Any]) -> Settings:
    """None stands for the default."""
    return Settings(**{k: checked(k, v) for k, v in given.items() if v is not None or k not in SETTINGS})


def nearest(name: str, known: Iterable[str]) -> str:
    return "".join(f"; did you mean {match!r}?" for match in difflib.get_close_matches(name, sorted(known), 1))
