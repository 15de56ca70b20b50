"""Which rules an iteration applies."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from ...plugins import Plugin
from ...rules.language import Rule
from ...workers import ask
from ..settings import Settings

# In a worker's settings, it stands for a user's function that can't leave the parent process.
IN_PARENT = "in the parent"


class Turn(NamedTuple):
    """What a user's scheduler is asked."""

    starts_phase: bool
    iteration: int
    matches: dict[str, int]


class UserScheduler:
    """A function is called as it is. A class gets a new instance for each phase and pulse, which is called."""

    def __init__(self, plugin: Plugin) -> None:
        self._plugin = self._current = plugin

    def __call__(self, turn: Turn) -> set[str]:
        plugin = self._plugin
        if turn.starts_phase and isinstance(plugin.function, type):
            self._current = Plugin(plugin.kind, plugin(), plugin.name)
        answer = self._current(turn.iteration, dict(turn.matches))
        if isinstance(answer, str) or not isinstance(answer, Iterable):
            raise plugin.refusal(f"gave {repr(answer)[:80]}; expected the names of the rules to apply")
        names = Plugin(plugin.kind, list, plugin.name)(answer)  # a generator runs only now
        for name in (name for name in names if not isinstance(name, str) or name not in turn.matches):
            raise plugin.refusal(f"chose {repr(name)[:80]}, which is not one of the rules that it was offered")
        return set(names)


class Scheduler:
    """Plain scheduling applies every rule. Back-off is egg's: a rule with too many matches is banned for a while,
    and each ban doubles both its limit and its next ban.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings, self._is_new = settings, True
        self._bans: Counter[Rule] = Counter()
        self._banned_for: Counter[Rule] = Counter()  # iterations
        kind = settings.scheduler
        self._users: Callable[[Turn], set[str]] | None = (
            UserScheduler(kind) if isinstance(kind, Plugin) else ask if kind == IN_PARENT else None
        )

    def choose(self, iteration: int, matches: Mapping[Rule, int]) -> set[Rule]:
        if self._users:
            by_name = Counter[str]()
            for rule in sorted(matches, key=lambda rule: rule.name):
                by_name[rule.name] += matches[rule]
            names, self._is_new = self._users(Turn(self._is_new, iteration, dict(by_name))), False
            return {rule for rule in matches if rule.name in names}
        if self._settings.scheduler == "plain":
            return set(matches)
        self._banned_for -= Counter(self._banned_for.keys())
        for rule, count in matches.items():
            if rule not in self._banned_for and count > self._settings.match_limit << self._bans[rule]:
                self._banned_for[rule] = self._settings.ban_length << self._bans[rule]
                self._bans[rule] += 1
        return matches.keys() - self._banned_for.keys()

    def skip_lull(self) -> None:
        """Nothing else has work to do, so go forward to when the first ban ends."""
        self._banned_for -= Counter(dict.fromkeys(self._banned_for, min(self._banned_for.values(), default=0)))
