"""Databases with the analyses loaded, reused from run to run."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from ...ir.errors import HalideError
from ..egglog import Database
from ..encoding import compile_counter, compile_instance
from .books import Entry
from .program import RarePart, program, rare_program
from .supplements import Supplement

# A database gets slower with each run, and with each rule.
_MOST_WEAR, _WEAR_OF_A_PUSH, _MOST_RULES = 240, 4, 1000


class Loaded:
    def __init__(self) -> None:
        self._tuner = program().tuner.branch()
        self.database = Database(self._tuner)
        # egglog 14 needs one run before the first push.
        self.database.run_as_written(*program().commands, "(run nothing 1)")
        self.wear, self.has_rows = 0, False
        self.rare_parts: list[RarePart] = []
        self.popped_parts: list[RarePart] = []  # which later runs are likely to need again
        # An entry's number names its egglog rule, `#n`, and its rule sets, `ask-n` and `rewrite-n`.
        self.numbers: dict[Entry, int] = {}
        self.counted: set[Entry] = set()  # these also have the rule `@n`, in `count-n`
        self._supplements: dict[object, str] = {}
        self.supplied: dict[str, Supplement] = {}  # those of this run that have rules, by their rule sets

    def supply(self, supplements: Iterable[Supplement]) -> None:
        self.supplied = {}
        for supplement in supplements:
            if (key := supplement[:3]) not in self._supplements:
                ruleset = self._supplements[key] = f"supplement-{len(self._supplements)}"
                try:
                    self.database.run(*supplement.commands_for(ruleset))
                except Exception as error:
                    if not supplement.place:
                        raise
                    cause = str(error).strip().rpartition("\n")[2]
                    raise HalideError(f"{supplement.place}: egglog cannot load this: {cause}") from error
            if supplement.group:
                self.supplied[self._supplements[key]] = supplement

    def load_rare(self, part: RarePart) -> None:
        if part not in self.rare_parts:
            self._tuner.learn_from(rare_program(part).tuner)
            self.database.run_as_written(*rare_program(part).commands)
            self.rare_parts.append(part)

    def load(self, entry: Entry) -> None:
        number = self.numbers[entry] = len(self.numbers)
        rules = compile_instance(entry.instance, number, skips_linear=entry.is_nonlinear)
        self.database.run(f"(ruleset ask-{number}) (ruleset rewrite-{number})", *rules)

    def load_counter(self, entry: Entry) -> None:
        number = self.numbers[entry]
        rules = compile_counter(entry.instance, number, skips_linear=entry.is_nonlinear)
        self.database.run(f"(ruleset count-{number})", *rules)
        self.counted.add(entry)


class _Idle(threading.local):
    """egglog allows a database only to the thread that made it."""

    def __init__(self) -> None:
        self.databases: list[Loaded] = []


_idle = _Idle()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=lambda: _idle.databases.clear())


@contextmanager
def borrowed(
    entries: Iterable[Entry], supplements: Iterable[Supplement], *, counted: bool = False, is_small: bool = False
) -> Iterator[Loaded]:
    """An empty database that has these rules. A run that `is_small` has few terms."""
    loaded = _idle.databases.pop() if _idle.databases else Loaded()
    if loaded.has_rows:  # erased only now, since a process's last run needs no erasing
        loaded.database.erase()
    loaded.supply(supplements)
    for entry in entries:
        if entry not in loaded.numbers:
            loaded.load(entry)
        if counted and entry not in loaded.counted:
            loaded.load_counter(entry)
    # A push copies every rule, which takes longer than a small run. Erasing leaves a large run's tables slow.
    if not is_small:
        for part in loaded.popped_parts:
            loaded.load_rare(part)
        loaded.database.push()
    kept = len(loaded.rare_parts)
    yield loaded
    if not is_small:  # a pop undoes what the run loaded
        loaded.rare_parts, loaded.popped_parts = loaded.rare_parts[:kept], loaded.rare_parts[kept:]
    loaded.wear += 1 if is_small else _WEAR_OF_A_PUSH
    if loaded.wear < _MOST_WEAR and len(loaded.numbers) < _MOST_RULES:
        loaded.has_rows = is_small
        if not is_small:
            loaded.database.pop()
        _idle.databases.append(loaded)
