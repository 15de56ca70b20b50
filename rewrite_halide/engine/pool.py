"""Databases with the analyses loaded, reused from run to run."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from ..rules.model import Instance
from .database import Database
from .program import program
from .rule_compiler import compile_instance

# A push copies every rule, and gets slower with each push before it.
_MOST_RUNS, _MOST_RULES = 60, 1000


class Loaded:
    def __init__(self) -> None:
        self.database = Database(program().tuner)
        # egglog 14 needs one run before the first push.
        self.database.run_as_written(*program().commands, "(run nothing 1)")
        self.runs = 0
        # An instance's number names its egglog rule, `#n`, and its rule sets, `ask-n` and `rewrite-n`.
        self.numbers: dict[Instance, int] = {}

    def load(self, instance: Instance) -> None:
        number = self.numbers[instance] = len(self.numbers)
        self.database.run(f"(ruleset ask-{number}) (ruleset rewrite-{number})", *compile_instance(instance, number))


class _Idle(threading.local):
    """egglog allows a database only to the thread that made it."""

    def __init__(self) -> None:
        self.databases: list[Loaded] = []


_idle = _Idle()


@contextmanager
def borrowed(instances: Iterable[Instance]) -> Iterator[Loaded]:
    """An empty database that has these rules."""
    loaded = _idle.databases.pop() if _idle.databases else Loaded()
    for instance in instances:
        if instance not in loaded.numbers:
            loaded.load(instance)
    loaded.database.run_as_written("(push)")
    yield loaded
    loaded.runs += 1
    if loaded.runs < _MOST_RUNS and len(loaded.numbers) < _MOST_RULES:
        loaded.database.run_as_written("(pop)")
        _idle.databases.append(loaded)
