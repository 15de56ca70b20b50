"""Which rules an iteration applies."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from ...rules.language import Rule
from ..settings import Settings


class Scheduler:
    """Plain scheduling applies every rule. Back-off is egg's: a rule with too many matches is banned for a while,
    and each ban doubles both its limit and its next ban.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._bans: Counter[Rule] = Counter()
        self._banned_for: Counter[Rule] = Counter()  # iterations

    def choose(self, matches: Mapping[Rule, int]) -> set[Rule]:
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
