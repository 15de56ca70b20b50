"""A choice of rules and analyses, loaded into egglog once and reused from run to run."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from queue import Empty, SimpleQueue

from ..ir.errors import HalideError
from ..ir.types import SCALAR_TYPES, Type
from ..rules.library import ANALYSES, analysis_source, builtin_rules
from ..rules.model import Instance, Rule
from .database import Database
from .operations import Operation, operations_in, with_consequences
from .rule_compiler import compile_instance
from .schema import INPUT_RELATION, input_commands, table_facts
from .sexpressions import Expression, read, write
from .tuning import Tuner

# Without these no term has a type, and extraction can't tell what is safe.
_ESSENTIAL = ("terms", "overflow")
OPTIONAL_ANALYSES = tuple(name for name in ANALYSES if name not in _ESSENTIAL)

# A push gets slower with each one before it.
_RUNS_PER_DATABASE = 40


@cache
def _commands(analysis: str) -> list[Expression]:
    return read(analysis_source(analysis))


def _option(command: Expression, name: str) -> str | None:
    return command[command.index(name) + 1].strip('"') if name in command else None


@cache
def analysis_rule_names() -> dict[str, str]:
    """The analysis that each named egglog rule is in."""
    return {
        name: analysis
        for analysis in ANALYSES
        for command in _commands(analysis)
        if (name := _option(command, ":name"))
    }


def _with_unions_apart(command: Expression, name: str) -> Iterator[Expression]:
    """A rule's other actions need not wait for its unions."""
    if command[0] != "rule":
        yield command
        return
    _, query, actions, *options = command
    ruleset = [":ruleset", _option(options, ":ruleset")] if ":ruleset" in options else []
    unions = [action for action in actions if action[0] == "union"]
    others = [action for action in actions if action[0] != "union"]
    for group, label in zip(filter(None, (unions, others)), (name, f"{name} rest"), strict=False):
        yield ["rule", query, group, ":name", f'"{label}"', *ruleset]


@lru_cache(maxsize=16)
def _program(without: frozenset[str]) -> tuple[Tuner, list[str]]:
    """The analyses as egglog runs them. Each is two rule sets: its rules that merge classes, and its other steps."""
    tuner, program = Tuner(), [INPUT_RELATION, "(ruleset ask)", "(ruleset rewrite)"]
    for analysis in ANALYSES:
        program += [f"(ruleset {analysis}-steps)", f"(ruleset {analysis}-merges)"]
        for index, command in enumerate(_commands(analysis)):
            name = _option(command, ":name")
            if command[0] == "rule" and {analysis, name} & without:
                continue
            for part in _with_unions_apart(command, name or f"{analysis} {index}"):
                for tuned in tuner.recast(part):
                    if tuned[0] == "rule" and ":ruleset" not in tuned:
                        merges = any(action[0] == "union" for action in tuned[2])
                        tuned += [":ruleset", f"{analysis}-{'merges' if merges else 'steps'}"]
                    program.append(write(tuned))
        program.append(f"(unstable-combined-ruleset {analysis} {analysis}-steps {analysis}-merges)")
    for text in (*input_commands(), *table_facts()):
        program += map(write, tuner.recast(*read(text)))
    return tuner, program


class Rulebook:
    def __init__(self, rules: tuple[Rule, ...], without: frozenset[str], fast_math: bool) -> None:
        known = {*OPTIONAL_ANALYSES, *analysis_rule_names()}
        known.update(name for rule in (*rules, *builtin_rules()) for name in (rule.name, rule.rule_set))
        if unknown := sorted(without - known):
            sets = ", ".join(sorted({*OPTIONAL_ANALYSES, *(rule.rule_set for rule in rules)}))
            raise HalideError(f"there is no rule or rule set {unknown[0]!r} to switch off; the sets are {sets}")
        self.rules = tuple(rule for rule in rules if not {rule.name, rule.rule_set} & without)
        self.without, self.fast_math = without, fast_math
        self.has_added_rules = not set(self.rules) <= set(builtin_rules())
        self._idle: SimpleQueue[_Loaded] = SimpleQueue()

    def rule_name(self, label: str) -> str | None:
        """The rule that an egglog rule stands for, unless it is a question or a small step of an analysis."""
        if found := re.fullmatch(r"#(\d+) .*", label):
            return self.rules[int(found[1])].name
        return label if label in analysis_rule_names() else None

    @contextmanager
    def opened(self, operations: Collection[Operation]) -> Iterator[Database]:
        """An empty database, for one thread, with the rules that terms of these operations can set off."""
        try:
            loaded = self._idle.get_nowait()
        except Empty:
            loaded = _Loaded(self)
        loaded.allow(operations)
        loaded.database.run_as_written("(push)")
        yield loaded.database
        loaded.runs += 1
        if loaded.runs < _RUNS_PER_DATABASE:
            loaded.database.run_as_written("(pop)")
            self._idle.put(loaded)


class _Loaded:
    """Every rule costs time in every iteration, so it is loaded only once its pattern's operations can occur."""

    def __init__(self, book: Rulebook) -> None:
        tuner, program = _program(book.without & {*ANALYSES, *analysis_rule_names()})
        self.database = Database(tuner)
        self.database.run_as_written(*program, "(run terms 1)")  # egglog 14 needs one run before the first push
        self.runs = 0
        self._book = book
        self._possible: set[Operation] = set()
        self._types: set[Type | None] = set()
        self._waiting: list[tuple[int, int, Instance, set[Operation]]] = []

    def allow(self, operations: Collection[Operation]) -> None:
        while fresh := with_consequences({*operations, *self._possible}) - self._possible:
            self._possible |= fresh
            for type_ in (None, *SCALAR_TYPES):
                if type_ not in self._types and any(type_ in (None, *operation[1:]) for operation in fresh):
                    self._types.add(type_)
                    self._waiting += self._instances_at(type_)
            ready = [entry for entry in self._waiting if entry[3] <= self._possible]
            self._waiting = [entry for entry in self._waiting if not entry[3] <= self._possible]
            for index, direction, instance, _ in ready:
                self._load(index, direction, instance)
            operations = operations_in(*(side for *_, each, _ in ready for side in (each.rhs, each.guard)))

    def _instances_at(self, type_: Type | None) -> Iterator[tuple[int, int, Instance, set[Operation]]]:
        for index, rule in enumerate(self._book.rules):
            for direction, instance in enumerate(rule.instances_at(type_) if type_ in rule.types else ()):
                if self._book.fast_math or not instance.is_real:
                    yield index, direction, instance, operations_in(instance.lhs)

    def _load(self, index: int, direction: int, instance: Instance) -> None:
        rule = self._book.rules[index]
        # A built-in file that is named after an analysis runs with it, not in every round of rewriting.
        is_analysis = rule.rule_set in ANALYSES and rule in builtin_rules()
        ruleset = f"{rule.rule_set}-merges" if is_analysis else "rewrite"
        self.database.run(*compile_instance(instance, f"#{index} {instance.type} {direction}", ruleset))


@lru_cache(maxsize=16)
def rulebook(rules: tuple[Rule, ...], without: frozenset[str], fast_math: bool) -> Rulebook:
    return Rulebook(rules, without, fast_math)
