"""Settings from a stored config, with the names that the built-in rules have now."""

from __future__ import annotations

import tomllib
from dataclasses import replace
from functools import cache
from pathlib import Path

from ...rules.language import load_rules
from ..settings import Settings


@cache
def successors() -> dict[str, str]:
    folded = tomllib.loads(Path(__file__).with_name("folded_rules.toml").read_text(encoding="utf-8"))
    return {old: new for new, names in folded.items() for old in names.split()}


def migrated(settings: Settings) -> Settings:
    """A name that one of the config's own rules has stays as it is."""
    if successors().keys().isdisjoint([*settings.without, *(name for each in settings.phases for name in each.rules)]):
        return settings
    own = {rule.name for path in settings.rules for rule in load_rules(path)}

    def current(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name if name in own else successors().get(name, name) for name in names))

    phases = tuple(phase._replace(rules=current(phase.rules)) for phase in settings.phases)
    return replace(settings, without=current(settings.without), phases=phases)
