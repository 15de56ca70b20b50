"""Compute egglog's evaluated constructors without unions.

An analysis declares a constructor `:unextractable` to say that it only stands for a value, as `(Sum 1 f 1 g)` stands
for a list of terms, and its rules union it with that value. But after any union egglog rescans every table. Here the
value goes into a function, and an action that needs one is split in two rules: the first makes the call and saves
its variables in a row, and the second goes on from that row when the value is there.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from .sexpressions import Expression, is_variable, parts, write

VALUE = "!"


class Stager:
    def __init__(self, sorts: Mapping[str, Sequence[str]]) -> None:
        self._sorts = sorts  # of each table's inputs and output, as declared so far
        self._evaluated: set[str] = set()
        self._rules_seen = 0
        self._name = ""

    def branch(self, sorts: Mapping[str, Sequence[str]], name: str) -> Stager:
        other = Stager(sorts)
        other._evaluated, other._rules_seen, other._name = set(self._evaluated), self._rules_seen, name
        return other

    def stage(self, command: Expression) -> Iterator[Expression]:
        match command:
            case ["constructor", name, _, sort, ":unextractable"]:
                self._evaluated.add(name)
                yield from (command, ["function", name + VALUE, [sort], sort, ":merge", "old"])
            case ["rule", [["=", str(call), [head, *operands]], *rest], [["union", result, value]], *options] if (
                head in self._evaluated and result == call
            ):
                query = [["=", call, [head, *operands]], *map(self._reading_values, rest)]
                yield from self._rules(query, [["set", [head + VALUE, call], value]], options)
            case ["rule", query, actions, *options]:
                yield from self._rules(list(map(self._reading_values, query)), actions, options)
            case _:
                yield command

    def _is_call(self, part: Expression) -> bool:
        return isinstance(part, list) and bool(part) and part[0] in self._evaluated

    def _has_call(self, part: Expression) -> bool:
        return any(map(self._is_call, parts(part)))

    def _reading_values(self, part: Expression) -> Expression:
        if isinstance(part, str):
            return part
        new = [self._reading_values(inner) for inner in part]
        return [part[0] + VALUE, new] if self._is_call(part) else new

    def _rules(self, query: Expression, actions: Expression, options: list[str]) -> Iterator[Expression]:
        calls: dict[str, tuple[str, Expression]] = {}
        number = self._rules_seen = self._rules_seen + 1

        def with_values(part: Expression) -> Expression:
            if self._is_call(part) and not any(map(self._has_call, part[1:])):
                return calls.setdefault(write(part), (f"value{number}-{len(calls)}", part))[0]
            return part if isinstance(part, str) else [with_values(inner) for inner in part]

        later = [with_values(action) for action in actions if self._has_call(action)]
        if not later:
            yield ["rule", query, actions, *options]
            return
        sorts = self._variable_sorts([query, actions])
        operands = [word for part in parts(later) if isinstance(part, list) for word in part[1:]]
        saved = [word for word in dict.fromkeys(filter(is_variable, operands)) if word in sorts]
        waiting = f"waiting{self._name}{number}"
        yield ["relation", waiting, [*map(sorts.get, saved), *(self._sorts[c[0]][-1] for _, c in calls.values())]]
        now = [action for action in actions if not self._has_call(action)]
        yield ["rule", query, [*now, [waiting, *saved, *(call for _, call in calls.values())]], *options]
        resumed = [[waiting, *saved, *(f"{value}-call" for value, _ in calls.values())]]
        resumed += [["=", value, [call[0] + VALUE, f"{value}-call"]] for value, call in calls.values()]
        renamed = [f'{word[:-1]} resumed"' if word.startswith('"') else word for word in options]
        yield from self._rules(resumed, later, renamed)

    def _variable_sorts(self, rule: Expression) -> dict[str, str]:
        """A variable that no table holds comes from arithmetic."""
        applications = [part for part in parts(rule) if isinstance(part, list) and part and isinstance(part[0], str)]
        sorts = {word: "i64" for part in applications for word in part[1:] if is_variable(word)}
        for head, *operands in applications:
            if head in self._sorts:
                sorts |= {w: s for w, s in zip(operands, self._sorts[head], strict=False) if is_variable(w)}
            elif head == "=":
                for word, term in (operands, operands[::-1]):
                    if is_variable(word) and isinstance(term, list) and term[0] in self._sorts:
                        sorts[word] = self._sorts[term[0]][-1]
        return sorts
