"""A choice of rules and analyses, loaded into egglog once and reused from run to run."""

from __future__ import annotations

import re
import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache

from ..ir.errors import HalideError
from ..ir.nodes import Expr, Node
from ..ir.traversal import walk
from ..ir.types import BOOL, Type
from ..rules.library import ANALYSES, analysis_source, builtin_rules
from ..rules.model import Rule
from .database import Database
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
            label = [":name", f'"{analysis} {index}"'] if command[0] == "rule" and not name else []
            for tuned in tuner.recast(command + label):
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
        self._lock = threading.Lock()
        self._database: Database | None = None
        self._runs = 0
        self._types: set[Type] = set()
        self._loaded: set[tuple[int, Type | None]] = set()

    def rule_name(self, label: str) -> str | None:
        """The rule that an egglog rule stands for, unless it is a question or a small step of an analysis."""
        if found := re.fullmatch(r"#(\d+) .*", label):
            return self.rules[int(found[1])].name
        return label if label in analysis_rule_names() else None

    @contextmanager
    def opened(self, types: Collection[Type]) -> Iterator[Database]:
        """An empty database that has the rules for terms of these types."""
        with self._lock:
            database, self._database = self._database, None
            if database is None or self._runs >= _RUNS_PER_DATABASE:
                database, self._runs, self._types, self._loaded = self._new_database(), 0, set(), set()
            self._load_rules(database, types)
            self._runs += 1
            database.run("(push)")
            yield database
            database.run("(pop)")
            self._database = database

    def _new_database(self) -> Database:
        tuner, program = _program(self.without & {*ANALYSES, *analysis_rule_names()})
        database = Database(tuner)
        database.run_as_written(*program, "(run terms 1)")  # egglog 14 needs one run before the first push
        return database

    def _load_rules(self, database: Database, types: Collection[Type]) -> None:
        """Load each rule at a type when a term, or a rule's result, first has that type."""
        seen = self._types
        if seen.issuperset(types):
            return
        seen.update((BOOL, *types))
        for index, rule in enumerate(self.rules):
            for type_ in rule.types:
                if (type_ is None or type_ in seen) and (index, type_) not in self._loaded:
                    self._load_rule(database, index, type_)

    def _load_rule(self, database: Database, index: int, type_: Type | None) -> None:
        self._loaded.add((index, type_))
        rule = self.rules[index]
        # A built-in file that is named after an analysis runs with it, not in every round of rewriting.
        is_analysis = rule.rule_set in ANALYSES and rule in builtin_rules()
        ruleset = f"{rule.rule_set}-merges" if is_analysis else "rewrite"
        for direction, instance in enumerate(rule.instances_at(type_)):
            if self.fast_math or not instance.is_real:
                database.run(*compile_instance(instance, f"#{index} {type_} {direction}", ruleset))
                made = walk(instance.rhs, instance.guard) if self._types >= _types_in(walk(instance.lhs)) else ()
                self._load_rules(database, _types_in(made))


def _types_in(nodes: Iterable[Node]) -> set[Type]:
    return {node.type for node in nodes if isinstance(node, Expr)}


@lru_cache(maxsize=16)
def rulebook(rules: tuple[Rule, ...], without: frozenset[str], fast_math: bool) -> Rulebook:
    return Rulebook(rules, without, fast_math)
