"""An egglog database, with the differences between egglog 13.2 and 14 kept here."""

from __future__ import annotations

import os
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from itertools import count
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from ...process import keep_for_good
from .bindings import egglog_bindings
from .sexpressions import read, write
from .tuning import MIRROR, Tuner

_alive: WeakValueDictionary[int, Database] = WeakValueDictionary()
_held: list[object] = []

# A forked child would hang if it freed one of its parent's. It frees those of other threads before any of its hooks.
if sys.platform != "win32":
    os.register_at_fork(
        before=lambda: _held.extend(reference() for reference in _alive.valuerefs()),
        after_in_parent=_held.clear,
        after_in_child=lambda: keep_for_good(list(_held)),
    )


class Database:
    def __init__(self, tuner: Tuner) -> None:
        bindings = egglog_bindings()
        # Version 14 would split a query of five atoms into parts, and compute each part whole.
        is_14 = hasattr(bindings.Rule, "no_decomp")
        options: dict[str, Any] = {"no_decomp": True} if is_14 else {}
        # Version 13.2 gives whole milliseconds as microseconds.
        self._time_scale = 1 if is_14 else 1000
        self.seconds: dict[str, float] | None = None  # set it to have each rule's time added up
        self._graph = bindings.EGraph(**options)
        _alive[id(self)] = self
        self._tuner = tuner
        self._combinations: dict[tuple[str, ...], str] = {}
        self._outer_combinations = self._combinations
        self._erasable: set[str] = set()
        self._inserted: dict[str, int] = {}  # the columns of each relation that `insert` filled
        self.run_as_written("(ruleset nothing) (ruleset erase)")

    def run(self, *commands: str) -> list[Any]:
        return self.run_as_written(
            *(write(new) for text in commands for command in read(text) for new in self._tuner.recast(command))
        )

    def run_as_written(self, *commands: str) -> list[Any]:
        # One command at a time: egglog 13.2 takes quadratic time to parse a long text.
        parsed = [command for text in commands for command in self._graph.parse_program(text)]
        return list(self._graph.run_program(*parsed))

    def combined(self, rulesets: Iterable[str]) -> str:
        """The name of one rule set that holds all of these."""
        members = tuple(rulesets)
        if members not in self._combinations:
            name = self._combinations[members] = f"combined-{len(self._combinations)}"
            self.run_as_written(f"(unstable-combined-ruleset {name} nothing {' '.join(members)})")
        return self._combinations[members]

    def push(self) -> None:
        self._outer_combinations = dict(self._combinations)
        self.run_as_written("(push)")

    def pop(self) -> None:
        self._combinations = self._outer_combinations
        self.run_as_written("(pop)")

    def erase(self) -> None:
        """Delete all rows but the facts about types and operators."""
        for table in self._filled() - self._erasable:
            self._erasable.add(table)
            columns = range(self._inserted.get(table) or self._tuner.arity(table))
            row = write([table, *(f"c{column}" for column in columns)])
            self.run_as_written(f"(rule ((= output {row})) ((delete {row})) :ruleset erase)")
        self.run_as_written("(run erase 1)")
        assert not self._filled(), "a row that stayed would pass for a fact about the next run's terms"

    def _filled(self) -> set[str]:
        sizes = self.run_as_written("(print-size)")[0].sizes
        return {
            table for table, size in sizes if size and (table in self._inserted or not self._tuner.is_lookup(table))
        }

    def insert(self, relation: str, rows: str) -> None:
        """Add tab-separated rows."""
        self._inserted[relation] = rows.partition("\n")[0].count("\t") + 1 if rows else 0
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "rows.tsv")
            path.write_text(rows, encoding="ascii")
            self.run_as_written(f'(input {relation} "{path.as_posix()}")')

    def step(self, command: str, matches: Counter[str]) -> tuple[int, bool]:
        """Run rules, counting matches by rule. Gives their total, and whether the last iteration changed anything."""
        report = self.run_as_written(command)[0].report
        found = {rule: number for rule, number in report.num_matches_per_rule.items() if number}
        matches.update(found)
        if self.seconds is not None:
            for rule, spent in report.search_and_apply_time_per_rule.items():
                self.seconds[rule] = self.seconds.get(rule, 0) + spent.total_seconds() * self._time_scale
        iterations = report.iterations
        return sum(found.values()), bool(iterations and iterations[-1].rule_set_report.changed)

    def sizes(self) -> dict[str, int]:
        return {name: size for name, size in self.run_as_written("(print-size)")[0].sizes if not name.endswith(MIRROR)}

    def size(self, table: str) -> int:
        return int(self.run_as_written(f"(print-size {table})")[0].size)

    def numbers(self, function: str) -> list[tuple[int, int]]:
        """The rows of a function from i64 to i64, at far less cost than a snapshot."""
        (printed,) = self.run_as_written(f"(print-function {function})")
        termdag = printed.termdag
        return [
            (int(termdag.to_string(call)[len(function) + 2 : -1]), int(termdag.to_string(output)))
            for call, output in printed.terms
        ]

    def snapshot(self) -> Snapshot:
        return Snapshot(self._graph)


class Snapshot:
    """The tables at one moment. A class of any sort is an integer."""

    def __init__(self, graph: Any) -> None:
        self._tables = graph.freeze().functions
        self._readers: dict[str, Callable[[Any], Any]] = {
            "i64": _Memo(graph.value_to_i64).__getitem__,
            "String": _Memo(graph.value_to_string).__getitem__,
        }
        self._class_of: Callable[[Any], Any] = defaultdict[Any, int](count().__next__).__getitem__

    def rows(self, table: str) -> Iterable[tuple[Any, ...]]:
        """Each row's inputs, then its output."""
        found = self._tables[table]
        sorts = (*found.input_sorts, found.output_sort)
        readers = [self._readers.get(sort, self._class_of) for sort in sorts]
        return [
            tuple([read(cell) for read, cell in zip(readers, (*row.inputs, row.output), strict=True)])
            for row in found.rows
        ]


class _Memo(dict[Any, Any]):
    def __init__(self, compute: Callable[[Any], Any]) -> None:
        self._compute = compute

    def __missing__(self, key: Any) -> Any:
        value = self[key] = self._compute(key)
        return value
