"""Reads an experiment's TOML file."""

from __future__ import annotations

import json
import math
import re
import tomllib
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path
from random import Random
from typing import Any, get_args

from ...frontend.options import Schedule
from ...ir.errors import HalideError
from ...plugins import anchored
from ...rules.language import Rule
from ...setting_checks import SEARCH_CHECKS, Check, checked, one_of, positive, text, texts, whole
from ..files import PathLike, read_text
from ..saturation.jobs import added_rules, own_files
from ..settings import SETTINGS, Settings, settings_of
from .generators import GENERATORS
from .inputs import TABLES, Input, Listed, expression_input, graph_inputs, lines_of, rows_of
from .migration import migrated

CONFIG_VERSION = 1
_MOST_TRIALS = 1_000_000
_FOR_COMPILING = {*SEARCH_CHECKS, "rules", "check_rules", "without", "fast_math"}
_MAY_NAME_A_SCRIPT = ("cost", "extractor", "scheduler")


@dataclass(frozen=True)
class Variant:
    name: str
    given: dict[str, Any]  # the settings as written
    settings: Settings
    added: tuple[Rule, ...]
    folder: Path  # that its paths start from

    @property
    def keywords(self) -> dict[str, Any]:
        """For a compilation. What the config doesn't set stays as the compiler has it, and not as `saturate` does."""
        stated = self.given.keys() & SEARCH_CHECKS.keys() - {"max_megabytes"}  # that one is for the whole worker
        return {name: anchored(self.given[name], self.folder) for name in stated} | {
            "rules": [str(Path(path).absolute()) for path in self.settings.rules],
            "check_rules": False,  # reading the config has done that
            "without": self.settings.without,
            "fast_math": self.settings.fast_math,
        }


@dataclass(frozen=True)
class Config:
    path: Path
    text: str
    title: str
    timeout: float
    rounds: int  # of timing
    inputs: list[Input]
    variants: list[Variant]
    files: list[Path]  # itself, and those that it names


def _table(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError("a table, under a heading in single brackets")
    return value


def _tables(value: Any) -> list[dict[str, Any]]:
    if not isinstance(value, list) or not all(isinstance(each, dict) for each in value):
        raise ValueError("tables, each under a heading in double brackets")
    return value


def _version(value: Any) -> int:
    if value != CONFIG_VERSION:
        raise ValueError(f"{CONFIG_VERSION}, the only version that this release reads")
    return CONFIG_VERSION


def _sizes(value: Any) -> tuple[int, ...]:
    if not isinstance(value, list) or not all(type(size) is int and size > 0 for size in value):
        raise ValueError("a list of sizes, as realize takes them")
    return tuple(value)


def _answers(value: Any) -> str | list[str]:
    if not all(isinstance(each, str | int) for each in (value if isinstance(value, list) else [value])):
        raise ValueError('true, false, "depends" or an expression, or a list of those')
    spelled = [
        str(each).lower() if isinstance(each, int) else each for each in (value if isinstance(value, list) else [value])
    ]
    return spelled if isinstance(value, list) else spelled[0]


_TOP: dict[str, Check] = {
    "version": _version,
    "title": text,
    "seed": SETTINGS["seed"],
    "timeout": positive,
    "rounds": whole(6, 1000),
    "inputs": _tables,
    "settings": _table,
    "sweep": _table,
    "variants": _tables,
}
_SOURCES: dict[str, Check] = {
    "file": text,
    "expressions": texts,
    "generate": one_of(GENERATORS),
    "pipeline": text,
    "graphs": text,
}
_OF_EXPRESSIONS: dict[str, Check] = {"count": whole(1, _MOST_TRIALS), "assume": texts, "expect": _answers}
_OF_PIPELINES: dict[str, Check] = {"sizes": _sizes, "schedule": one_of(get_args(Schedule))}
_INPUT = _SOURCES | _OF_EXPRESSIONS | _OF_PIPELINES


def read_config(path: PathLike) -> Config:
    """Every input and rule file is read and checked, so that a mistake shows before the first trial."""
    return _Reader(Path(path)).config()


class _Reader:
    def __init__(self, path: Path) -> None:
        self.path, self.text = path, read_text(path)
        self.lines = self.text.split("\n")
        self.files = [path]

    def config(self) -> Config:
        top = self.checked(self.parsed(), _TOP)
        if not top.get("inputs"):
            raise HalideError(f"{self.path}: there are no inputs; add [[inputs]] with one of {', '.join(_SOURCES)}")
        seed = top.get("seed", 0)
        inputs = [each for index, table in enumerate(top["inputs"]) for each in self.inputs(table, index, seed)]
        trials = len(inputs) * len(top.get("variants") or [0]) * math.prod(map(len, self.axes(top).values()))
        if not 0 < trials <= _MOST_TRIALS:
            raise HalideError(f"{self.path}: this makes {trials:,} trials; expected 1 to {_MOST_TRIALS:,}")
        title, timeout = top.get("title", self.path.stem), top.get("timeout", 60.0)
        variants = self.variants(top, seed)
        if any(each.is_timed for each in inputs):
            for key in (key for variant in variants for key in variant.given if key not in _FOR_COMPILING):
                with self.at(key):
                    raise HalideError(f"{key} has no meaning in a compilation, and this config times a pipeline")
        named = [*self.files, *(path for each in variants for path in own_files(each.settings, each.added))]
        files = list(dict.fromkeys(path.absolute() for path in named))
        return Config(self.path, self.text, title, timeout, top.get("rounds", 15), inputs, variants, files)

    def parsed(self) -> dict[str, Any]:
        try:
            return tomllib.loads(self.text)
        except RecursionError:
            raise HalideError(f"{self.path}: this is nested too deep") from None
        except ValueError as error:
            place = re.search(r"at line (\d+), column (\d+)", str(error))
            line = self.lines[int(place[1]) - 1] if place else self.text.rstrip().rpartition("\n")[2]
            hint = _stray_in(line, int(place[2]) - 1 if place else len(line))
            raise HalideError(f"{self.path}: this is not TOML: {error}{hint}") from None

    @contextmanager
    def at(self, key: str, table: str = "", index: int | None = None) -> Iterator[None]:
        """Give an error the place of a key. tomllib keeps no lines, so look for it after its table's heading."""
        try:
            yield
        except HalideError as error:
            headings = [n for n, line in enumerate(self.lines) if re.match(rf"\s*\[+\s*{table}\s*\]", line)]
            first = headings[index or 0] if (index or 0) < len(headings) else 0
            pattern = re.compile(rf"[^#]*?(?<![\w-]){re.escape(key)}[\"']?\s*[=\].]")
            line = next((n for n in range(first, len(self.lines)) if key and pattern.match(self.lines[n])), first)
            where = f" in [{table}]," if index is None else f" in [[{table}]] number {index + 1},"
            raise HalideError(f"{self.path}:{line + 1}:{where * bool(table)} {error}") from None

    def checked(self, given: Mapping[str, Any], checks: Mapping[str, Check], *place: Any) -> dict[str, Any]:
        values = {}
        for key, value in given.items():
            with self.at(key, *place):
                if key not in checks and key in (other := SETTINGS if checks is _TOP else _TOP):
                    home = "above the first heading" if other is _TOP else "under [settings]"
                    raise HalideError(f"{key} belongs {home}")
                values[key] = checked(key, self.anchored(key, value), checks)
        return values

    def anchored(self, key: str, value: Any) -> Any:
        return anchored(value, self.path.parent) if key in _MAY_NAME_A_SCRIPT else value

    def inputs(self, table: dict[str, Any], index: int, seed: int) -> list[Input]:
        given = self.checked(table, _INPUT, "inputs", index)
        kinds = [kind for kind in _SOURCES if kind in given]
        with self.at("".join(kinds[-1:]), "inputs", index):
            if len(kinds) != 1:
                raise HalideError(f"expected exactly one of {', '.join(_SOURCES)}")
            kind, value, count = kinds[0], given[kinds[0]], given.get("count")
            allowed = {"pipeline": _OF_PIPELINES.keys(), "graphs": {"count"}}.get(kind, _OF_EXPRESSIONS.keys())
            if others := given.keys() - {kind, *allowed}:
                raise HalideError(f"{min(others)} does not go with {kind}, which takes {', '.join(allowed)}")
            if kind == "pipeline":
                return [self.pipeline(value, given)]
            if kind == "graphs":
                graphs = graph_inputs(value, (self.path.parent / value).absolute())[:count]
                self.files += filter(None, (each.graph for each in graphs))
                return graphs
            # A table is someone else's, so a row that can't be read is a failed trial, and no reason to refuse it all.
            is_table = kind == "file" and Path(value).suffix.lower() in TABLES
            if kind == "file":
                self.files.append(self.path.parent / value)
                listed = list((rows_of if is_table else lines_of)(self.files[-1]))
            else:
                found = islice(GENERATORS[value](Random(seed)), count or 20) if kind == "generate" else value
                listed = [Listed(*each) for each in enumerate(found, 1)]
            source, assume = kind if kind == "expressions" else value, given.get("assume", ())
            listed = _expecting(listed, given.get("expect", ""))[:count]
            return [expression_input(source, each, assume, may_fail=is_table) for each in listed]

    def pipeline(self, value: str, given: Mapping[str, Any]) -> Input:
        script, _, name = value.rpartition(":")
        if not script or not name.isidentifier():
            raise HalideError('expected pipeline = "script.py:name", where name is a Func or returns one')
        if "schedule" in given and "sizes" not in given:
            raise HalideError("schedule is for a pipeline that is timed, so give its sizes too")
        path = (self.path.parent / script).absolute()
        read_text(path)
        self.files.append(path)
        return Input(value, 1, name, script=path, sizes=given.get("sizes"), schedule=given.get("schedule"))

    def axes(self, top: Mapping[str, Any]) -> dict[str, list[Any]]:
        axes: dict[str, list[Any]] = top.get("sweep", {})
        for key, values in axes.items():
            with self.at(key, "sweep"):
                if not isinstance(values, list) or not values:
                    raise HalideError(f"{key} must be a list of the values to try")
        return axes

    def variants(self, top: Mapping[str, Any], seed: int) -> list[Variant]:
        """Each of [[variants]] at each point of [sweep], on top of [settings]."""
        shared, axes = top.get("settings", {}), self.axes(top)
        self.examine(shared, {}, "settings")
        found: dict[str, Variant] = {}
        for index, table in enumerate(top.get("variants") or [{}]):
            own = {key: value for key, value in table.items() if key != "name"}
            self.checked(table, SETTINGS | {"name": text}, "variants", index)
            self.examine(own, shared, "variants", index)
            for key in own.keys() & axes.keys():
                with self.at(key, "variants", index):
                    raise HalideError(f"{key} is set, but it is also in [sweep]")
            for point in (dict(zip(axes, values, strict=True)) for values in product(*axes.values())):
                self.examine(point, shared | own, "sweep")
                name = ", ".join(filter(None, [table.get("name") or _label(own), _label(point)])) or "default"
                with self.at("", *(("variants", index) if table else ("sweep",))):
                    if name in found:
                        raise HalideError(f"two variants are called {name!r}")
                    given = {"seed": seed} | shared | own | point
                    settings = self.settings(given)
                    found[name] = Variant(name, given, settings, added_rules(settings), self.path.parent.absolute())
        return list(found.values())

    def examine(self, own: Mapping[str, Any], others: Mapping[str, Any], *place: Any) -> None:
        """Blame a missing rule file, or a name that no rule has, on the key that gives it."""
        self.checked(own, SETTINGS, *place)
        files = {"rules": own.get("rules", others.get("rules")), "check_rules": False}
        for key in (key for key in ("rules", "without", "phases") if key in own):
            # A name may belong to a rule file that only another table adds.
            if key == "rules" or "rules" not in self.text:
                with self.at(key, *place):
                    added_rules(self.settings(files | {key: own[key]}))

    def settings(self, given: Mapping[str, Any]) -> Settings:
        files = [self.path.parent / path for path in texts(given.get("rules") or ())]
        return migrated(
            settings_of({key: self.anchored(key, value) for key, value in given.items()} | {"rules": files})
        )


def _expecting(listed: list[Listed], expect: str | list[str]) -> list[Listed]:
    """One answer is for all the inputs, and a list has one for each. An input's own answer comes first."""
    answers = expect if isinstance(expect, list) else [expect] * len(listed)
    if len(answers) != len(listed):
        raise HalideError(f"expect lists {len(answers)} answers for {len(listed)} inputs")
    return [
        each._replace(expected=each.expected or answer or None) for each, answer in zip(listed, answers, strict=True)
    ]


def _stray_in(line: str, column: int) -> str:
    """tomllib may stumble far from the character at fault, as at the end of a text with a typographic quote."""
    code = re.sub(r""""[^"]*"|'[^']*'|#.*""", "", line)
    strays = [char for char in line[column : column + 1] + code if not char.isascii()]
    signs = [char for char in strays if not char.isalnum()]
    return "".join(
        f"; the line has U+{ord(char):04X} {unicodedata.name(char, 'control character')}"
        for char in (signs or strays)[:1]
    )


def _label(settings: Mapping[str, Any]) -> str:
    def spelled(value: Any) -> str:
        if isinstance(value, list):
            return "+".join(map(spelled, value)) or "none"
        return (value or "none") if isinstance(value, str) else json.dumps(value)

    return ", ".join(f"{key}={spelled(value)}" for key, value in settings.items())
