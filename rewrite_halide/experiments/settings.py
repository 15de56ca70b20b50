"""What can be set for one run. A setting has one name in Python, in a config file and, with hyphens, as a flag."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from ..extract import SIZE, Cost, Extractor
from ..plugins import Plugin
from ..setting_checks import SEARCH_CHECKS, Check, checked, ours_or_plugin, switch, texts, whole


class Phase(NamedTuple):
    rules: tuple[str, ...] = ()  # names of rules and rule sets; none stands for all
    iterations: int | None = None  # without a number it runs until it saturates

    def __str__(self) -> str:
        return ",".join(self.rules or ["all"]) + (f":{self.iterations}" if self.iterations else "")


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


def _setting(default: Any, check: Check | None = None) -> Any:
    """One with no check of its own is shared with the compiler."""
    return field(default_factory=lambda: default, metadata={"check": check})


@dataclass(frozen=True)
class Settings:
    rules: tuple[str, ...] = _setting((), texts)
    builtin_rules: bool = _setting(True)
    baseline: bool = _setting(False)
    check_rules: bool = _setting(True, switch)
    without: tuple[str, ...] = _setting((), _names)
    fast_math: bool = _setting(False, switch)
    phases: tuple[Phase, ...] = _setting((Phase(),), _phases)
    scheduler: str | Plugin = _setting("backoff", ours_or_plugin("scheduler", ("plain", "backoff")))  # noqa: RUF009
    match_limit: int = _setting(1000, whole(1))
    ban_length: int = _setting(5, whole(1))
    stop_at_goal: bool = _setting(True, switch)
    pulse: int = _setting(0, whole(0))
    max_iterations: int = _setting(10)
    max_nodes: int = _setting(20_000)
    max_seconds: float | None = _setting(None)
    max_megabytes: int = _setting(1200)
    cost: Cost = _setting(SIZE)  # noqa: RUF009
    extractor: Extractor = _setting("greedy")  # noqa: RUF009
    extractor_seconds: float = _setting(10.0)
    seed: int = _setting(0)

    @property
    def plugins(self) -> list[Plugin]:
        parts = self.scheduler, self.extractor, getattr(self.cost, "plugin", None)
        return [part for part in parts if isinstance(part, Plugin)]


SETTINGS: dict[str, Check] = {f.name: f.metadata["check"] or SEARCH_CHECKS[f.name] for f in fields(Settings)}


def settings_of(given: Mapping[str, Any]) -> Settings:
    """None stands for the default."""
    return Settings(**{k: checked(k, v, SETTINGS) for k, v in given.items() if v is not None or k not in SETTINGS})
