"""Recast egglog commands so that an iteration costs what is new in it, not what is in the database.

egglog keeps an index only for a whole table. Once a filter has thinned a table, it builds a new index in each
iteration, for each rule. Two things thin tables, and neither survives here:

- Constructors and relations are filtered by a hidden `subsumed` column. Functions are not. So a relation becomes a
  function to Unit, and each constructor gets a mirror: a function that actions fill and queries read.
- A join on a number, a string or a constant selects much of a table. So atoms are joined on classes alone, and the
  other equalities are tested afterwards.
"""

from __future__ import annotations

from collections.abc import Iterator

from .sexpressions import Expression, is_variable, write
from .staging import Stager

MIRROR = "*"
_PLAIN_SORTS = ("i64", "String", "Unit")


def _is_lookup(sorts: list[str]) -> bool:
    """Whether a table of these sorts is a small one, of facts about types or operators."""
    return sorts[0] == "String" and set(sorts) <= set(_PLAIN_SORTS)


class Tuner:
    def __init__(self) -> None:
        self._sorts: dict[str, list[str]] = {}  # of each table's inputs and output
        self._constructors: set[str] = set()
        self._stager = Stager(self._sorts)

    def recast(self, command: Expression) -> list[Expression]:
        return [new for staged in self._stager.stage(command) for new in self._command(staged)]

    def branch(self, name: str = "") -> Tuner:
        """One that goes on from here. Branches of different names can load into one database."""
        other = Tuner()
        other.learn_from(self)
        other._stager = self._stager.branch(other._sorts, name)
        return other

    def learn_from(self, other: Tuner) -> None:
        """Take note of the tables that another has declared."""
        self._sorts |= other._sorts
        self._constructors |= other._constructors

    def arity(self, table: str) -> int:
        return len(self._sorts[table.removesuffix(MIRROR)]) - 1

    def is_lookup(self, table: str) -> bool:
        return _is_lookup(self._sorts[table.removesuffix(MIRROR)])

    def _command(self, command: Expression) -> Iterator[Expression]:
        match command:
            case ["relation", name, columns]:
                yield from self._command(["function", name, columns, "Unit", ":no-merge"])
            case ["function", name, columns, sort, *_]:
                self._sorts[name] = [*columns, sort]
                yield command
            case ["constructor", name, columns, sort, *_]:
                yield from (command, self._mirror(name, columns, sort))
            case ["datatype", *datatype]:
                yield from (command, *self._mirrors_of(datatype))
            case ["datatype*", *datatypes]:
                yield from (command, *(mirror for datatype in datatypes for mirror in self._mirrors_of(datatype)))
            case ["rule", query, actions, *options]:
                made: dict[str, str] = {}
                steps = [step for action in actions for step in self._action(action, made)]
                yield ["rule", _Query(self._sorts, self._constructors, query).facts(), steps, *options]
            case [head, *_] if head in ("union", "set") or head in self._sorts:
                yield from self._action(command, None)
            case _:
                yield command

    def _mirrors_of(self, datatype: Expression) -> list[Expression]:
        sort, *variants = datatype
        return [self._mirror(name, columns, sort) for name, *columns in variants]

    def _mirror(self, name: str, columns: list[str], sort: str) -> Expression:
        self._constructors.add(name)
        self._sorts[name] = [*columns, sort]
        # When two rows collide, the constructor's own table merges their outputs.
        return ["function", name + MIRROR, columns, sort, ":merge", "old"]

    def _action(self, action: Expression, made: dict[str, str] | None) -> list[Expression]:
        """`made` names the terms that a rule has built so far. Outside a rule, a name would be a costly global."""
        if action[0] == "subsume":
            head, *operands = action[1]
            return [["delete", [head + MIRROR, *operands]]]
        steps: list[Expression] = []

        def build(part: Expression) -> Expression:
            if isinstance(part, str) or not part:
                return part
            head, *operands = part
            term = [head, *map(build, operands)]
            if head not in self._constructors:
                return term
            mirror = [head + MIRROR, *term[1:]]
            if made is None:
                steps.append(["set", mirror, term])
                return term
            if (text := write(term)) not in made:
                made[text] = f"made{len(made)}"
                steps.extend((["let", made[text], term], ["set", mirror, made[text]]))
            return made[text]

        built = build(action)
        if action[0] not in self._constructors:
            steps.append(["set", built, []] if action[0] in self._sorts else built)
        return steps


class _Query:
    def __init__(self, sorts: dict[str, list[str]], constructors: set[str], facts: list[Expression]) -> None:
        self._sorts, self._constructors = sorts, constructors
        self._atoms: list[tuple[str, list[Expression]]] = []  # a table, and its cells with the output last
        self._tests: list[Expression] = []
        self._outputs: dict[str, Expression] = {}
        self._names = 0
        for fact in facts:
            match fact:
                case ["=", other, atom] if self._is_atom(atom):
                    self._flatten(atom, self._flatten(other))
                case ["=", atom, other] if self._is_atom(atom):
                    self._flatten(atom, self._flatten(other))
                case _ if self._is_atom(fact):
                    self._flatten(fact)
                case _:
                    self._tests.append(self._flatten(fact))

    def facts(self) -> list[Expression]:
        singletons = {cells[0] for _, cells in self._atoms if len(cells) == 1}
        groups = self._joined_by_classes(singletons)
        owners: dict[str, list[int]] = {}
        facts, equalities = [], []
        # Tables without classes come last, so that it is they that are cut loose.
        for index, (table, cells) in sorted(enumerate(self._atoms), key=lambda atom: self._is_lookup(atom[1][0])):
            kept, is_loose = [], self._is_lookup(table) and len(self._atoms) > 2
            for cell, sort in zip(cells, self._sorts[table], strict=True):
                if not is_variable(cell):
                    is_tested = True
                elif sort in _PLAIN_SORTS:
                    earlier = owners.setdefault(cell, [])
                    is_tested = groups[index] in earlier or (is_loose and bool(earlier))
                    earlier.append(groups[index])
                else:
                    # egglog 13.2 can match a deleted row to an atom that has one variable twice, and then panics.
                    is_tested = cell in kept or (cell in singletons and len(cells) > 1)
                kept.append(self._fresh() if is_tested else cell)
                if is_tested:
                    equalities.append(["value-eq", kept[-1], cell])
            facts.append(["=", kept[-1], [table + MIRROR * (table in self._constructors), *kept[:-1]]])
        return facts + equalities + self._tests

    def _is_atom(self, part: Expression) -> bool:
        return isinstance(part, list) and bool(part) and part[0] in self._sorts

    def _is_lookup(self, table: str) -> bool:
        return _is_lookup(self._sorts[table])

    def _fresh(self) -> str:
        self._names += 1
        return f"cell{self._names}"

    def _flatten(self, part: Expression, output: Expression | None = None) -> Expression:
        if isinstance(part, str) or not part:
            return part
        term = [part[0], *map(self._flatten, part[1:])]
        if not self._is_atom(part):
            return term
        if output is None and write(term) in self._outputs:
            return self._outputs[write(term)]
        output = self._outputs[write(term)] = output or self._fresh()
        self._atoms.append((term[0], [*term[1:], output]))
        return output

    def _joined_by_classes(self, singletons: set[str]) -> list[int]:
        """For each atom, a number that it shares with those it is joined to."""
        groups = list(range(len(self._atoms)))
        holder: dict[str, int] = {}
        for index, (table, cells) in enumerate(self._atoms):
            for cell, sort in zip(cells, self._sorts[table], strict=True):
                if sort not in _PLAIN_SORTS and is_variable(cell) and cell not in singletons:
                    joined, own = groups[holder.setdefault(cell, index)], groups[index]
                    groups = [joined if group == own else group for group in groups]
        return groups
